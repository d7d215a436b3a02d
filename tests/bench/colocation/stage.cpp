#include "tests/bench/colocation/stage.h"

#include <ctime>
#include <iterator>
#include <sstream>

#include "tests/support/daemon.h"

namespace qrmd::colocation {
namespace {

namespace fs = std::filesystem;

constexpr Bytes memory_for_pods = mib(512);

fs::path beside_us(const std::string& program) {
  return fs::read_symlink("/proc/self/exe").parent_path() / program;
}

// The daemons' folders go in it too, so that the sweeper of the cgroups removes them all.
fs::path make_scratch() {
  auto folder = fs::temp_directory_path() / fmt::format("qrmd-colocation-{}", getpid());
  if (!create_directory(folder)) throw std::runtime_error(folder.string() + " is in the way");
  setenv("TMPDIR", folder.c_str(), 1);  // NOLINT(concurrency-mt-unsafe): no thread has started.
  return folder;
}

}  // namespace

Stage::Stage() : scratch_(make_scratch()), cgroups_(scratch_) {
  const Topology topology = must(Topology::load(""));
  for (const CpuId cpu : topology.cpus()) {
    const bool fits = cpus_.size() < cpu_count && !topology.cores_of(cpus_).contains(cpu);
    (fits ? cpus_ : other_cpus_).insert(cpu);
  }
  if (cpus_.size() < cpu_count) throw std::runtime_error("the benchmark needs two cores");
  for (const auto* name : {"kubepods/burstable", "kubepods/besteffort", "kubepods"}) {
    cgroups_.write(name, "cpuset.cpus", cpus_.list());
  }
  cgroups_.set_memory_limit("kubepods", memory_for_pods);
  for (const auto* name : {"", "kubepods"}) cgroups_.set_shares(name, 1024 * cpu_count);
}

void Stage::start_daemon() {
  daemon_.emplace(beside_us("qrmd"));
  const auto config = daemon_->folder() / "config.yaml";
  std::ofstream{config} << fmt::format("reclaimed: {{cgroup: {}}}\ncpu: {{reserved: '{}'}}\n",
                                       cgroups_.reclaimed_cgroup(), other_cpus_);
  if (const auto started = daemon_->start({"--config", config}); !started) {
    throw std::runtime_error(started.error());
  }
  kubelet_.emplace(daemon_->plugin_dir());
  must(kubelet_->register_plugins());
}

std::string Stage::add_pod(const std::string& uid, Class qos, MilliCpu request) {
  const bool reclaimed = qos == Class::reclaimed;
  const int shares = reclaimed ? 2 : static_cast<int>(request.value * 1024 / 1000);
  if (!reclaimed) cgroups_.set_shares("kubepods/burstable", shares);
  auto pod = cgroups_.add_pod(reclaimed ? "besteffort" : "burstable", uid, shares);
  pods_[pod] = {{uid}, qos};
  const double cpus = static_cast<double>(request.value) / 1000;
  if (kubelet_)
    must(kubelet_->admit(TestPod{uid, reclaimed ? "reclaimed" : "shared", cpus, mib(128)}));
  return pod;
}

void Stage::remove_pod(const std::string& pod) {
  cgroups_.remove(pod);
  if (kubelet_) must(kubelet_->remove(pods_.at(pod).first));
  pods_.erase(pod);
}

void Stage::await_daemon() const {
  if (!daemon_) return;
  const bool any_reclaimed = std::ranges::any_of(
      pods_, [](const auto& pod) { return pod.second.second == Class::reclaimed; });
  const auto watching = [&] {
    const std::string page = fetch(daemon_->address(), "/metrics").value().body;
    return page.contains(fmt::format("\nqrmd_pressure_watched_pods {}\n", pods_.size())) &&
           page.contains(
               fmt::format("\nqrmd_pressure_sensor{{kind=\"ebpf\"}} {:d}\n", any_reclaimed));
  };
  if (eventually(watching)) return;
  throw std::runtime_error("qrmd's probes do not watch the pods:\n" +
                           fetch(daemon_->address(), "/readyz").value().body);
}

std::chrono::nanoseconds Stage::daemon_time() {
  clockid_t clock = 0;
  timespec used{};
  if (daemon_ && clock_getcpuclockid(daemon_->process().id(), &clock) == 0) {
    clock_gettime(clock, &used);
  }
  return std::chrono::seconds{used.tv_sec} + std::chrono::nanoseconds{used.tv_nsec};
}

void Stage::clear() {
  kubelet_.reset();
  if (daemon_) daemon_->process().stop(SIGTERM);
  daemon_.reset();
  while (!pods_.empty()) remove_pod(std::string{pods_.begin()->first});
  const std::string tier = "kubepods/besteffort";
  cgroups_.write(tier, "cpu.idle", 0);
  cgroups_.set_shares(tier, 2);
  cgroups_.set_cpu_limit(tier, std::nullopt);
}

std::unique_ptr<ChildProcess> Stage::run(const std::string& pod, std::vector<std::string> role) {
  const auto output = scratch_ / pods_.at(pod).first.text;
  fs::remove(output);
  role.insert(role.begin(), beside_us("colocation_workload"));
  return std::make_unique<ChildProcess>(cgroups_.inside(pod + "/main", std::move(role)), output);
}

std::vector<double> numbers_from(const ChildProcess& process) {
  std::istringstream text{process.output()};
  return {std::istream_iterator<double>{text}, {}};
}

}  // namespace qrmd::colocation
