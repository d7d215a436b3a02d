#pragma once

#include <gmock/gmock.h>
#include <prometheus/registry.h>

#include <atomic>

#include "reactors/cgroups/writer.h"
#include "tests/support/kernel_cgroups.h"
#include "tests/support/test_node.h"

namespace qrmd {

// The real policies, with no actors and no disk.
class NodeDispatcher : public Dispatcher {
 public:
  NodeDispatcher(const std::string& topology, Settings settings)
      : node_(topology, std::move(settings)) {}

  SnapshotPtr snapshot() const override {
    const std::scoped_lock lock{mutex_};
    return std::make_shared<Snapshot>(node_.snapshot);
  }
  void submit(Request request, Done done) override {
    const SnapshotPtr before = snapshot();
    {
      const std::scoped_lock lock{mutex_};
      const auto verdict = node_.apply(request);
      if (verdict != "ok") throw std::runtime_error(verdict);
    }
    if (observer_ != nullptr) observer_->changed(before, snapshot());
    done(snapshot());
  }
  Result<Hints> hints(Resource /*resource*/, const Intent& /*intent*/) override { return {}; }
  void report(const PodIntent& /*pod*/, const Refusal& /*refusal*/) override {}
  void observe(Observer& observer) override { observer_ = &observer; }
  void forget(Observer& /*observer*/) override { observer_ = nullptr; }

 private:
  mutable std::mutex mutex_;
  TestNode node_;
  Observer* observer_ = nullptr;
};

// The writer on the real kernel, planning for CPUs 0 and 1 of node 0. A container's id is "id" and
// its name. Budgets are off until a test turns them on.
class WriterTest : public testing::Test {
 protected:
  static constexpr auto two_cpus = "numa:1(memory=8GiB) core:2 pu:1";
  static constexpr auto guest_machine = "numa:2(memory=8GiB) core:4 pu:1";
  static constexpr auto none = "max 100000";

  void SetUp() override {
    if (!tree.usable()) GTEST_SKIP() << "cgroups cannot be made here";
    tree.make("kubepods/burstable");
    tree.make("kubepods/besteffort");
    if (!cpu_list(tree.cpus("kubepods")).contains(cpu_list("0-1"))) {
      GTEST_SKIP() << "this needs CPUs 0 and 1";
    }
  }

  void start(const std::string& topology = two_cpus, Settings settings = {}) {
    writer.reset();
    if (!node) node.emplace(topology, std::move(settings));
    writer = must(CgroupWriter::start(options, *node, overlay, registry, readiness));
  }
  void apply(Request request) { node->ask(std::move(request)).value(); }

  // Makes the pod's cgroup and its container's, each with the quota, and returns both names.
  std::pair<std::string, std::string> create(const std::string& tier, const std::string& uid,
                                             int quota = -1) const {
    const std::string pod = std::filesystem::path{"kubepods"} / tier / ("pod" + uid);
    for (const auto& name : {pod, pod + "/idmain"}) {
      tree.make(name);
      tree.set_quota(name, quota);
    }
    return {pod, pod + "/idmain"};
  }

  // Returns once the writer knows the pod's cgroup, and has been over it since this was called.
  void await_repair() {
    const auto seen = surveys + 3 * static_cast<int>(node->snapshot()->pods().size());
    ASSERT_TRUE(eventually([&] { return surveys >= seen; }));
  }

  // Summed over all labels.
  double metric(std::string_view name) const {
    double sum = 0;
    for (const auto& family : registry.Collect()) {
      if (family.name != name) continue;
      for (const auto& series : family.metric) sum += series.counter.value + series.gauge.value;
    }
    return sum;
  }

  StringMap runtime_ids(const PodIntent& pod) {
    ++surveys;
    StringMap ids;
    const SnapshotPtr snapshot = node->snapshot();
    if (const Pod* known = snapshot->pods().find(pod.uid)) {
      for (const auto& container : known->containers) ids[container.name] = "id" + container.name;
    }
    return ids;
  }

  KernelCgroups tree;
  std::atomic<int> surveys = 0;
  CgroupWriter::Options options{
      .root = tree.root(),
      .settings = {.cpu_budgets = false,
                   .memory_budgets = false,
                   .repair_interval = std::chrono::milliseconds{100}},
      .container_ids = [this](const PodIntent& pod) { return runtime_ids(pod); }};
  prometheus::Registry registry;
  Readiness readiness;
  ThrottleOverlay overlay;
  std::optional<NodeDispatcher> node;
  std::unique_ptr<CgroupWriter> writer;
};

// For the guest's two nodes of four CPUs.
class NumaWriterTest : public WriterTest {
 protected:
  void SetUp() override {
    WriterTest::SetUp();
    if (!IsSkipped() && tree.cpus("kubepods") + " " + tree.mems("kubepods") != "0-7 0-1") {
      GTEST_SKIP() << "this needs the two NUMA nodes of the guest";
    }
  }
};

inline Admit pinned(const std::string& name, std::string_view cpus) {
  const CpuSet set = cpu_list(cpus);
  return pod(name, with(dedicated(), &Rules::cpus, set), static_cast<double>(set.size()));
}

}  // namespace qrmd
