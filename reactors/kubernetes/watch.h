#pragma once

#include <optional>
#include <string>

#include "reactors/kubernetes/client.h"

namespace qrmd {

// Follows some objects: lists them, watches from there, and lists again when the server no longer
// remembers where the watch had got to. Every list is consistent, never from a stale cache.
class Watch {
 public:
  // Its functions may set alarms, and may throw a JSON error at a malformed object.
  class Reader {
   public:
    virtual ~Reader() = default;

    virtual void list_begins() = 0;
    virtual void listed(const Json& object) = 0;
    // Not called for a list that fails part-way.
    virtual void list_ends(Instant began) = 0;
    virtual void changed(const Json& object) = 0;
    virtual void deleted(const Json& object) = 0;
    // Called when it changes. Empty once the server answers again.
    virtual void troubled(const std::string& problem) = 0;
  };

  // Small pages keep the daemon's heap small.
  static constexpr int page_size = 20;

  // `kind` is a literal such as "pods", and `selector` a field selector.
  Watch(Client& client, std::string_view kind, const std::string& selector, Reader& reader,
        std::string_view api = "/api/v1");

  // Asks for a list that begins after now.
  void relist();

 private:
  void connect();
  void list(const std::string& page, Instant began);
  std::string read_page(const std::string& body, Instant began);
  void stream();
  bool read_event(std::string_view line);
  void set_trouble(const std::string& problem);
  void note(const Reply& reply);
  void retry(const Reply& reply);

  Client& client_;
  std::string_view kind_;
  std::string path_;
  Reader& reader_;

  std::string version_;  // Where the watch has got to. Empty when a list is needed.
  std::optional<Client::Ticket> streaming_;
  bool relist_wanted_ = false;
  std::optional<std::string> trouble_;
  Backoff backoff_;
  Loop::Alarm reconnect_;
};

}  // namespace qrmd
