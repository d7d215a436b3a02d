#include "reactors/kubernetes_link.h"

#include <spdlog/spdlog.h>

#include <mutex>
#include <set>

#include "metrics/families.h"
#include "reactors/dra/claim_keeper.h"
#include "reactors/dra/slice_publisher.h"
#include "reactors/pods/annotator.h"
#include "reactors/pods/collector.h"
#include "reactors/reports/node_reporter.h"
#include "reactors/reports/topology_reporter.h"

namespace qrmd {
namespace {

class Link final : public KubernetesLink, private Observer {
 public:
  Link(const Options& options, Dispatcher& dispatcher, prometheus::Registry& registry,
       Readiness& readiness)
      : dispatcher_(dispatcher),
        registry_(registry),
        readiness_(readiness),
        seen_(dispatcher.snapshot()),
        up_(gauge_family(registry, "qrmd_kubernetes_up",
                         "Whether the watch on this node's pods is live.")
                .Add({})),
        client_(loop_, options.cluster, registry),
        pods_(client_, options.node_name, dispatcher,
              {std::bind_front(&Link::pod_changed, this), [this] { watch_changed(); }}),
        node_(client_, options.node_name, [this] { watch_changed(); }),
        claims_(client_, dispatcher, options.node_name),
        claim_keeper_(loop_, claims_, dispatcher, options.settings.grace_period),
        events_(client_, options.node_name, registry),
        collector_({loop_, dispatcher, pods_, node_, events_, cgroups_under(options.cgroup_root),
                    options.settings.grace_period},
                   registry),
        annotator_(client_, dispatcher, pods_) {
    start_reporters(options.settings);
    if (options.serves_claims && !client_.dry_run()) {
      slices_.emplace(client_, dispatcher, node_, options.node_name, readiness);
    }
    show_health();
    dispatcher_.observe(*this);
    loop_.start();
  }
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link() override {
    dispatcher_.forget(*this);
    loop_.stop();
  }

  void reconfigure(const KubernetesSettings& settings) override {
    loop_.post([this, settings] {
      collector_.set_grace(settings.grace_period);
      claim_keeper_.set_interval(settings.grace_period);
      start_reporters(settings);
      watch_changed();
    });
  }
  void notify(Notice notice) override {
    loop_.post([this, notice = std::move(notice)] { events_.write(notice); });
  }
  const PodWatch& pods() const override { return pods_; }
  const dra::ClaimReader& claims() const override { return claims_; }
  void on_pod_change(std::function<void()> listener) override {
    const std::scoped_lock lock{mutex_};
    pod_listener_ = std::move(listener);
  }
  Client& client() override { return client_; }

 private:
  void start_reporters(const KubernetesSettings& settings) {
    if (client_.dry_run()) return;
    node_reporter_.emplace(client_, dispatcher_, pods_, node_, settings, registry_);
    topology_reporter_.reset();
    if (settings.report_topology) topology_reporter_.emplace(client_, dispatcher_, node_, settings);
  }

  std::optional<PodCgroups> cgroups_under(const std::filesystem::path& root) const {
    if (root.empty()) return std::nullopt;
    return PodCgroups{root, seen_->machine()};
  }

  void changed(const SnapshotPtr& /*before*/, const SnapshotPtr& after) override {
    {
      const std::scoped_lock lock{mutex_};
      touched_.insert(after->touched().begin(), after->touched().end());
      latest_ = after;
    }
    // A moment's delay takes a pod's several requests as one change, after they are answered.
    ledger_changed_.set(Steady::now() + Milliseconds{10});
  }

  void granted_again(const PodUid& uid) override {
    loop_.post([this, uid] { collector_.note_granted_again(uid); });
  }

  void refused(const PodIntent& pod, const Refusal& refusal) override {
    notify(refusal_notice(pod, refusal));
    loop_.post([this, pod] { claim_keeper_.pod_refused(pod); });
  }

  void follow_ledger() {
    std::unique_lock lock{mutex_};
    const auto touched = std::exchange(touched_, {});
    const SnapshotPtr before = std::exchange(seen_, latest_);
    lock.unlock();
    // The watched pods were read under the old settings.
    if (&before->machine() != &seen_->machine()) pods_.relist();
    for (Notice& notice : move_notices(*before, *seen_, touched)) events_.write(std::move(notice));
    for (Notice& notice : waiting_notices(*before, *seen_, touched)) {
      events_.write(std::move(notice));
    }
    for (const PodUid& uid : touched) review(uid);
    claim_keeper_.ledger_changed();
    review_reports();
  }

  void pod_changed(const WatchedPod& pod, bool deleted) {
    if (deleted) collector_.note_deleted(pod.uid);
    review(pod.uid);
    claim_keeper_.pod_changed(pod, deleted);
    if (pod.mirror_of) review(*pod.mirror_of);
    if (node_reporter_) node_reporter_->review_soon();
    const std::scoped_lock lock{mutex_};
    if (pod_listener_) pod_listener_();
  }

  void show_health() {
    const auto trouble = pods_.trouble();
    trouble.empty() ? readiness_.recovered("kubernetes")
                    : readiness_.degraded("kubernetes", "the pods are not watched: " + trouble);
    up_.Set(trouble.empty() ? 1 : 0);
  }

  void watch_changed() {
    show_health();
    dispatcher_.snapshot()->pods().for_each([this](const Pod& pod) { review(pod.intent.uid); });
    review_reports();
  }

  void review(const PodUid& uid) {
    collector_.review_soon(uid);
    if (!client_.dry_run()) annotator_.review_soon(uid);
  }

  void review_reports() {
    if (node_reporter_) node_reporter_->review_soon();
    if (topology_reporter_) topology_reporter_->review_soon();
    if (slices_) slices_->review_soon();
  }

  Dispatcher& dispatcher_;
  prometheus::Registry& registry_;
  Readiness& readiness_;
  SnapshotPtr seen_;  // The ledger that moves are measured from.
  prometheus::Gauge& up_;

  std::mutex mutex_;  // For what other threads hand over.
  std::set<PodUid> touched_;
  SnapshotPtr latest_;
  std::function<void()> pod_listener_;

  Loop loop_;
  Client client_;
  PodWatch pods_;
  NodeWatch node_;
  dra::ClaimReader claims_;
  dra::ClaimKeeper claim_keeper_;
  std::optional<dra::SlicePublisher> slices_;
  EventWriter events_;
  Collector collector_;
  Annotator annotator_;
  std::optional<NodeReporter> node_reporter_;
  std::optional<TopologyReporter> topology_reporter_;
  Loop::Alarm ledger_changed_{loop_, [this] { follow_ledger(); }};
};

}  // namespace

std::expected<std::unique_ptr<KubernetesLink>, std::string> KubernetesLink::start(
    const Options& options, Dispatcher& dispatcher, prometheus::Registry& registry,
    Readiness& readiness) {
  const auto& name = options.node_name;
  if (options.cluster.tls && !options.cluster.verify) {
    spdlog::warn("kubernetes: insecure-skip-tls-verify is set, so anyone may pose as the server");
  }
  spdlog::info("kubernetes: following node {} at {}", name, quote(options.cluster.url()));
  try {
    return std::make_unique<Link>(options, dispatcher, registry, readiness);
  } catch (const std::runtime_error& error) {
    return std::unexpected(fmt::format("cannot start the Kubernetes client: {}", error.what()));
  }
}

}  // namespace qrmd
