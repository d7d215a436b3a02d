#include "host/dra/service.h"

#include <spdlog/spdlog.h>

#include <mutex>

#include "host/checkpoints/kubelet_state.h"
#include "host/dra/cdi.h"
#include "host/dra/plugin.pb.h"
#include "state/parsing.h"

namespace qrmd::dra {
namespace {

// In one call. A kubelet sends those of one pod.
constexpr int most_claims = 1024;

std::string method_name(std::string_view version, std::string_view method) {
  return fmt::format("/k8s.io.kubelet.pkg.apis.dra.{}.DRAPlugin/{}", version, method);
}

// Gathers the claims' answers from any thread, and replies with the last.
template <class Reply>
class Answers {
 public:
  Answers(rpc::CallPtr call, int claims) : call_(std::move(call)), missing_(claims) {
    if (claims == 0) call_->reply(reply_);
  }

  void give(const ResourceClaim& claim, auto answer) {
    if (!answer.error().empty()) {
      spdlog::warn("claim {}: {}", quote(claim.name_space + "/" + claim.name), answer.error());
    }
    const std::scoped_lock lock{mutex_};
    (*reply_.mutable_claims())[claim.uid.text] = std::move(answer);
    if (--missing_ == 0) call_->reply(reply_);
  }

 private:
  rpc::CallPtr call_;
  std::mutex mutex_;
  Reply reply_;
  int missing_;
};

template <class Answer>
Answer failed(const std::string& why) {
  Answer answer;
  answer.set_error(why);
  return answer;
}

// The UID becomes part of a file's name, and the names part of a URL's path.
Parsed<void> check_names(const ResourceClaim& claim) {
  for (const auto& [name, longest] :
       {std::pair{claim.uid.text, 128U}, {claim.name_space, 63U}, {claim.name, 253U}}) {
    if (const auto plain = parse_plain_name(name, longest); !plain) return failure(plain);
  }
  return {};
}

class Service : public std::enable_shared_from_this<Service> {
 public:
  Service(Dispatcher& dispatcher, ClaimReader reader, std::filesystem::path cdi_dir,
          std::filesystem::path kubelet_dir)
      : dispatcher_(dispatcher),
        reader_(std::move(reader)),
        cdi_dir_(std::move(cdi_dir)),
        kubelet_dir_(std::move(kubelet_dir)) {}

  template <class Answer>
  using Give = std::function<void(Answer)>;

  void prepare(const ResourceClaim& named, const Give<wire::Prepared>& give) {
    if (const auto sound = check_names(named); !sound) {
      give(failed<wire::Prepared>(sound.error()));
      return;
    }
    // Its container would be told of CPUs that it is never put on.
    if (const auto why = rivalry_in(kubelet_dir_)) {
      give(failed<wire::Prepared>(*why));
      return;
    }
    reader_.read(named, std::bind_front(&Service::submit, shared_from_this(), named.uid, give));
  }

  void unprepare(const ResourceClaim& named, const Give<wire::Unprepared>& give) {
    dispatcher_.submit(Unprepare{named.uid}, [give](const Result<SnapshotPtr>& done) {
      give(done ? wire::Unprepared{} : failed<wire::Unprepared>(done.error().message));
    });
  }

 private:
  void submit(const ClaimUid& uid, const Give<wire::Prepared>& give, Result<ResourceClaim> claim) {
    // What is prepared already does not depend on the API server.
    const auto snapshot = dispatcher_.snapshot();
    if (!claim && claim.error().cause == Cause::internal && snapshot->claims().contains(uid)) {
      claim = snapshot->claims().at(uid);
    }
    if (!claim) {
      give(failed<wire::Prepared>(claim.error().message));
      return;
    }
    // The file is written on the actors' thread, so in the order of the ledger's changes.
    dispatcher_.submit(Prepare{std::move(*claim)},
                       [self = shared_from_this(), uid, give](const Result<SnapshotPtr>& done) {
                         give(done ? self->hand_over(**done, (*done)->claims().at(uid))
                                   : failed<wire::Prepared>(done.error().message));
                       });
  }

  wire::Prepared hand_over(const Snapshot& snapshot, const ResourceClaim& claim) const {
    const auto written = write_cdi_file(cdi_dir_, snapshot.topology(), claim);
    if (!written) return failed<wire::Prepared>(written.error());
    wire::Prepared prepared;
    for (const DomainShare& share : claim.shares) {
      wire::Device& device = *prepared.add_devices();
      // A pod names the request, not the alternative that was chosen for it.
      device.add_request_names(share.request.substr(0, share.request.find('/')));
      device.set_pool_name(reader_.node());
      device.set_device_name(share.device);
      device.add_cdi_device_ids(cdi_id(claim.uid));
      if (!share.share_id.empty()) device.set_share_id(share.share_id);
    }
    return prepared;
  }

  Dispatcher& dispatcher_;
  ClaimReader reader_;
  std::filesystem::path cdi_dir_;
  std::filesystem::path kubelet_dir_;
};

template <class Reply, class Serve>
rpc::Handler for_each_claim(const Serve& serve) {
  return rpc::taking<wire::Claims>([serve](const wire::Claims& request, const rpc::CallPtr& call) {
    if (request.claims_size() > most_claims) {
      call->finish({rpc::Code::resource_exhausted,
                    fmt::format("a call may name {} claims at most", most_claims)});
      return;
    }
    const auto answers = std::make_shared<Answers<Reply>>(call, request.claims_size());
    for (const wire::Claim& claim : request.claims()) {
      const ResourceClaim named{{claim.uid()}, claim.name_space(), claim.name()};
      serve(named, [answers, named](auto answer) { answers->give(named, std::move(answer)); });
    }
  });
}

}  // namespace

rpc::Methods plugin_service(Dispatcher& dispatcher, const ClaimReader& reader,
                            const std::filesystem::path& cdi_dir,
                            const std::filesystem::path& kubelet_dir) {
  const auto service = std::make_shared<Service>(dispatcher, reader, cdi_dir, kubelet_dir);
  rpc::Methods methods;
  for (const auto* version : versions) {
    methods[method_name(version, "NodePrepareResources")] =
        for_each_claim<wire::PrepareReply>(std::bind_front(&Service::prepare, service));
    methods[method_name(version, "NodeUnprepareResources")] =
        for_each_claim<wire::UnprepareReply>(std::bind_front(&Service::unprepare, service));
  }
  return methods;
}

}  // namespace qrmd::dra
