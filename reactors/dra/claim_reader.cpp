#include "reactors/dra/claim_reader.h"

#include <nlohmann/json.hpp>

#include "reactors/dra/devices.h"
#include "state/domains.h"

namespace qrmd::dra {
namespace {

// The class of a request, or of one of its alternatives, which is named "request/alternative".
std::string class_of(const Json& claim, const std::string& name) {
  for (const Json& request : claim.value("/spec/devices/requests"_json_pointer, Json{})) {
    const std::string outer = request.at("name");
    if (outer == name) return request.value("/exactly/deviceClassName"_json_pointer, "");
    for (const Json& inner : request.value("firstAvailable", Json{})) {
      if (outer + "/" + inner.value("name", "") == name) return inner.value("deviceClassName", "");
    }
  }
  return {};
}

Result<std::size_t> cpus_sold(const Snapshot& snapshot, const Json& result, Form form,
                              const CpuSet& domain) {
  if (form != Form::shared) return form == Form::whole ? domain.size() : 1;
  const auto consumed = result.value("consumedCapacity", StringMap{});
  const auto amount = consumed.find(capacity_name);
  // A scheduler whose own feature gate is off gives the device to one claim.
  if (amount == consumed.end()) return cpus_for_claims(snapshot).overlap(domain);
  const auto cpus = parse_cpu(amount->second);
  if (cpus && is_whole(*cpus)) return ceil_cpus(*cpus);
  return refuse(Cause::invalid, "it consumes {} CPUs, which is not a whole number above 0",
                quote(amount->second));
}

Result<DomainShare> read_share(const Snapshot& snapshot, const Json& claim, const Json& result) {
  DomainShare share{.request = result.at("request"),
                    .device = result.at("device"),
                    .share_id = result.value("shareID", "")};
  if (result.value("adminAccess", false)) {
    return refuse(Cause::invalid, "request {} has adminAccess, which gives no CPUs",
                  quote(share.request));
  }
  const auto name = DeviceName::parse(share.device);
  const auto domain = parse_domains(snapshot.topology(), name ? fmt::to_string(name->domain) : "");
  if (!domain || domain->empty()) {
    return refuse(Cause::invalid, "this node has no device {}", quote(share.device));
  }
  const auto cpus = cpus_sold(snapshot, result, name->form, *domain);
  if (!cpus) return failure(cpus);
  share.among = *domain;
  share.cpus = *cpus;
  share.whole = *cpus == domain->size() && can_be_whole(snapshot.machine(), *domain);
  if (!share.whole && class_of(claim, share.request) == whole_l3_class) {
    return refuse(Cause::invalid,
                  "request {} is for a whole L3, but has {} of the {} CPUs of domain {}; leave its "
                  "capacity out, or use class {}",
                  quote(share.request), *cpus, domain->size(), name->domain, driver);
  }
  return share;
}

}  // namespace

void ClaimReader::read(ResourceClaim named, Done done) const {
  Call call{"resourceclaims", Verb::get,
            api_path("/apis/resource.k8s.io/v1/namespaces/{}/resourceclaims/{}", named.name_space,
                     named.name)};
  // A copy of the reader goes along, so that the caller need not outlast the reply.
  auto answer = [reader = *this, named = std::move(named),
                 done = std::move(done)](const Reply& reply) {
    Result<ResourceClaim> claim;
    try {
      claim = reader.read_reply(named, reply);
    } catch (const Json::exception& error) {
      claim =
          refuse(Cause::internal, "the API server's reply is malformed: {}", quote(error.what()));
    }
    done(std::move(claim));
  };
  client_.loop().post([&client = client_, call = std::move(call), answer = std::move(answer)] {
    client.send(call, answer);
  });
}

Result<ResourceClaim> ClaimReader::read_reply(ResourceClaim claim, const Reply& reply) const {
  // A server that lacks the whole API answers 404 too, but names no object.
  if (reply.status == 404 && reply.body.contains(R"("resourceclaims")")) {
    return refuse(Cause::stale, "it has been deleted");
  }
  if (!reply.ok()) return refuse(Cause::internal, "it cannot be read: {}", reply.problem);
  const Json object = Json::parse(reply.body);
  if (const std::string uid = object.at("metadata").at("uid"); uid != claim.uid.text) {
    return refuse(Cause::stale, "it has been replaced by one with UID {}", quote(uid));
  }
  for (const Json& user : object.value("/status/reservedFor"_json_pointer, Json{})) {
    if (user.value("resource", "") == "pods") claim.pods.push_back({user.at("uid")});
  }
  const auto snapshot = dispatcher_.snapshot();
  for (const Json& result :
       object.value("/status/allocation/devices/results"_json_pointer, Json{})) {
    if (result.value("driver", "") != driver || result.value("pool", "") != node_) continue;
    auto share = read_share(*snapshot, object, result);
    if (!share) return failure(share);
    claim.shares.push_back(std::move(*share));
  }
  if (claim.shares.empty()) {
    return refuse(Cause::stale, "it is allocated no CPUs of node {}", node_);
  }
  if (claim.pods.empty()) return refuse(Cause::stale, "it is reserved for no pod");
  return claim;
}

}  // namespace qrmd::dra
