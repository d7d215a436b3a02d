#pragma once

#include <prometheus/histogram.h>

#include <functional>

#include "host/nri/blind_spell.h"
#include "host/nri/clerk.h"
#include "host/nri/connection.h"
#include "host/nri/replies.h"

namespace qrmd::nri {

namespace wire {
class ConfigureRequest;
class ConfigureResponse;
class Empty;
class StateChange;
class Subject;
class SynchronizeRequest;
}  // namespace wire

// The methods that a runtime calls on its plugin. It never calls the runtime back, since before NRI
// 0.12.1 an unsolicited update can deadlock it. For one thread.
class Service {
 public:
  explicit Service(const Context& context);
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;

  rpc::Outcome<Payload> answer(const Call& call);
  // Forgets what held only for the connection that has ended.
  void disconnected();
  bool synchronized() const { return synchronized_; }

  // To be called after the ledger or a watched pod has changed, and from time to time while behind.
  void review();
  bool behind() const { return clerk_.behind(); }
  // Whether the pod watch shows a container that only a new list can bring in.
  bool needs_a_new_list();

 private:
  struct Method {
    std::function<rpc::Outcome<Payload>(const Payload&)> answer;
    prometheus::Histogram* seconds;
  };

  template <class Asked, class Reply>
  void offer(const std::string& name, rpc::Outcome<> (Service::*handler)(const Asked&, Reply&));
  template <int Event>
  rpc::Outcome<> notified(const wire::Subject& subject, wire::Empty& reply);

  rpc::Outcome<> configure(const wire::ConfigureRequest& request, wire::ConfigureResponse& reply);
  rpc::Outcome<> synchronize(const wire::SynchronizeRequest& request, wire::Updates& reply);
  rpc::Outcome<> create(const wire::Subject& subject, wire::Creation& reply);
  rpc::Outcome<> update(const wire::Subject& subject, wire::Updates& reply);
  rpc::Outcome<> stop(const wire::Subject& subject, wire::Updates& reply);
  rpc::Outcome<> state_changed(const wire::StateChange& change, wire::Empty& reply);

  void note(int event, const wire::Sandbox& sandbox, const wire::Container& container);
  void note_start(const wire::Sandbox& sandbox, const wire::Container& container);
  void heard_of(const wire::Container& container);
  void note_end(const wire::Sandbox& sandbox);
  Member* find(const wire::Sandbox& sandbox, const wire::Container& container);
  bool was_missed(const wire::Sandbox& sandbox, const wire::Container& container);
  RuntimePod& enter(const wire::Sandbox& sandbox);
  ReplyWriter writer() const;
  template <class Reply>
  void add_updates(ReplyWriter now, Reply& reply);

  const Context& context_;
  Roster roster_;
  Clerk clerk_;
  Census census_;
  BlindSpell blind_spell_;
  bool synchronized_ = false;
  std::map<std::string, Method, std::less<>> methods_;
  prometheus::Counter& updates_;
};

}  // namespace qrmd::nri
