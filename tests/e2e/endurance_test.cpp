#include <random>

#include "tests/support/daemon.h"
#include "tests/support/rounds.h"

// The real daemon under a load that goes on and on.

namespace qrmd::qrm {
namespace {

class Endurance : public DaemonTest {
 protected:
  Endurance() {
    flags["--topology"] = large_machine;
    capped = false;
  }
};

// Admits and removes pods of its own until the daemon dies, and remembers what it was told.
class Churner {
 public:
  explicit Churner(unsigned id) : id_(id), random_(id) {}

  void run(Kubelet& kubelet, std::atomic<int>& acknowledged) {
    while (step(kubelet)) ++acknowledged;
  }

  // Takes its pods out of the listing. The one that was in hand at the kill may be there or not.
  void check(Kubelet& kubelet, std::map<PodUid, Assignments>& listed) {
    for (const auto& [uid, given] : held_) {
      ASSERT_TRUE(listed.contains(uid)) << uid << " was lost";
      EXPECT_EQ(listed.extract(uid).mapped(), given) << uid;
    }
    listed.erase(in_hand_);
    must(kubelet.remove(in_hand_));
  }

 private:
  bool step(Kubelet& kubelet) {
    in_hand_ = {fmt::format("pod-{}-{}", id_, random_() % 25)};
    if (held_.erase(in_hand_) > 0) return kubelet.remove(in_hand_).has_value();
    const double cpus = 1 + static_cast<double>(random_() % 3);
    const auto given = kubelet.admit(TestPod{in_hand_.text, "dedicated", cpus, mib(64)}.bound());
    if (given) held_[in_hand_] = *given;
    return given.has_value();
  }

  unsigned id_;
  std::mt19937 random_;
  std::map<PodUid, Assignments> held_;
  PodUid in_hand_;
};

TEST_F(Endurance, SigkillsUnderLoadLoseNoGrantAndGiveNoneTwice) {
  std::array churners{Churner{0}, Churner{1}, Churner{2}};
  for (unsigned life = 0; life < rounds("QRMD_KILLS", 10) && !HasFailure(); ++life) {
    SCOPED_TRACE(life);
    std::atomic<int> acknowledged = 0;
    std::vector<std::jthread> clients;
    for (auto& churner : churners)
      clients.emplace_back([&] { churner.run(*kubelet, acknowledged); });
    EXPECT_TRUE(eventually([&] { return acknowledged >= 10; }));
    daemon.process().stop(SIGKILL);
    clients.clear();

    start();
    auto listed = node();
    CpuSet taken;
    for (const auto& [uid, containers] : listed) {
      EXPECT_FALSE(taken.meets(containers.at("main").cpus)) << uid;
      taken |= containers.at("main").cpus;
    }
    for (auto& churner : churners) churner.check(*kubelet, listed);
    EXPECT_THAT(listed, testing::IsEmpty()) << "a removed pod came back";
  }
  EXPECT_THAT(daemon.process().output(), testing::Not(testing::HasSubstr("damaged")));
}

class Soak : public Endurance {
 protected:
  struct Footprint {
    std::int64_t heap_kib;
    std::int64_t descriptors;
    std::int64_t store_kib;
    std::int64_t series;
  };

  // Every pod has a name of its own, and goes 250 admissions later.
  void churn_until(unsigned end) {
    const std::array levels{"shared", "shared", "reclaimed", "shared", "dedicated"};
    for (; next_ < end; ++next_) {
      if (next_ >= 250) must(kubelet->remove({fmt::format("pod-{:09}", next_ - 250)}));
      const unsigned kind = next_ % 5;
      const TestPod pod{fmt::format("pod-{:09}", next_), levels.at(kind), kind == 4 ? 2 : 0.25,
                        mib(64)};
      admit(pod);
    }
  }

  Footprint footprint() {
    namespace fs = std::filesystem;
    const auto series = std::ranges::count(get("/metrics").body, '\n');
    std::uintmax_t store = 0;
    for (const auto& file : fs::directory_iterator{daemon.state_dir()}) {
      if (file.is_regular_file()) store += file.file_size();
    }
    const fs::directory_iterator open{fmt::format("/proc/{}/fd", daemon.process().id())};
    const Footprint now{memory_of(daemon.process().id(), "RssAnon").value >> 10,
                        std::distance(begin(open), end(open)),
                        static_cast<std::int64_t>(store >> 10), series};
    fmt::print("after {} pods: heap {} KiB, {} descriptors, store {} KiB, {} lines of metrics\n",
               next_, now.heap_kib, now.descriptors, now.store_kib, now.series);
    return now;
  }

 private:
  unsigned next_ = 0;
};

TEST_F(Soak, LeavesMemoryDescriptorsStoreAndSeriesFlat) {
  if (sanitized) GTEST_SKIP() << "a sanitizer holds freed memory back";
  const unsigned pods = rounds("QRMD_SOAK_PODS", 1500);
  churn_until(std::max(pods / 10, 750U));
  const Footprint warm = footprint();
  churn_until(pods);
  const Footprint last = footprint();
  EXPECT_LE(last.heap_kib, warm.heap_kib + 2048);
  EXPECT_LE(last.descriptors, warm.descriptors + 1) << "the scrape's may still be closing";
  EXPECT_LE(last.store_kib, warm.store_kib + 128);
  EXPECT_EQ(last.series, warm.series);
}

}  // namespace
}  // namespace qrmd::qrm
