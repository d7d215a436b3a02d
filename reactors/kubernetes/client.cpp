#include "reactors/kubernetes/client.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "metrics/families.h"
#include "reactors/kubernetes/libcurl.h"
#include "state/refusal.h"

namespace qrmd {
namespace {

struct Method {
  const char* name;
  const char* content_type;
};

// By verb.
constexpr auto methods = std::to_array<Method>({{"GET", "application/json"},
                                                {"POST", "application/json"},
                                                {"PATCH", "application/merge-patch+json"},
                                                {"PATCH", "application/apply-patch+yaml"},
                                                {"DELETE", "application/json"}});

bool printable(char letter) { return letter >= ' ' && letter <= '~'; }

// The server explains a failure in a Status object. A proxy before it may say anything.
std::string explain(int status, const std::string& body) {
  const Json json = Json::parse(body, nullptr, false);
  const auto message = json.find("message");
  std::string text = message != json.end() && message->is_string() ? message->get<std::string>()
                                                                   : std::string{trim(body)};
  std::ranges::replace_if(text, std::not_fn(printable), ' ');
  return fmt::format("status {}: {:.400}", status, text);
}

}  // namespace

std::string escaped(std::string_view text) {
  if (text.empty()) return {};
  const std::unique_ptr<char, void (*)(void*)> result{
      curl().easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl().free};
  if (!result) throw std::bad_alloc();
  return result.get();
}

std::string to_body(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

// One call in flight.
class Client::Transfer {
 public:
  Transfer(Call call, Done done) : call_(std::move(call)), done_(std::move(done)) {}

  CURL* handle() const { return handle_.get(); }
  std::string_view purpose() const { return call_.purpose; }
  const Done& done() const { return done_; }

  std::expected<void, std::string> prepare(const Cluster& cluster) {
    const auto token = cluster.token.read();
    if (!token) return failure(token);
    const auto bearer = trim(*token);
    if (!std::ranges::all_of(bearer, printable)) {
      return std::unexpected("the token is not one line of ASCII");
    }
    if (!bearer.empty()) append(headers_, fmt::format("Authorization: Bearer {}", bearer));
    set_request();
    set_route(cluster);
    set_tls(cluster);
    return {};
  }

  Reply reply(CURLcode result) {
    if (result != CURLE_OK && !ended_by_reader_) {
      if (problem_.empty()) {
        problem_ = error_[0] == 0 ? curl().easy_strerror(result) : error_.data();
      }
      return {.problem = problem_};
    }
    Reply reply{.status = status(), .body = std::move(received_)};
    if (!reply.ok()) reply.problem = explain(reply.status, reply.body);
    return reply;
  }

 private:
  using List = std::unique_ptr<curl_slist, void (*)(curl_slist*)>;

  static void append(List& list, const std::string& item) {
    list.reset(curl().slist_append(list.release(), item.c_str()));
  }

  template <class Value>
  void set(CURLoption option, Value value) {
    curl().easy_setopt(handle(), option, value);
  }

  void set(const Credential& pem, CURLoption file_option, CURLoption text_option) {
    if (!pem.given()) return;
    set(file_option, pem.file.empty() ? nullptr : pem.file.c_str());
    curl_blob blob{const_cast<char*>(pem.text.data()), pem.text.size(), CURL_BLOB_NOCOPY};
    if (pem.file.empty()) set(text_option, &blob);
  }

  void set_request() {
    const Method& method = methods.at(static_cast<std::size_t>(call_.verb));
    set(CURLOPT_CUSTOMREQUEST, method.name);
    append(headers_, "Accept: application/json");
    if (!call_.body.empty()) {
      append(headers_, fmt::format("Content-Type: {}", method.content_type));
      set(CURLOPT_POSTFIELDS, call_.body.c_str());
    }
    set(CURLOPT_HTTPHEADER, headers_.get());
    set(CURLOPT_USERAGENT, "qrmd");
    set(CURLOPT_TIMEOUT_MS, static_cast<long>(call_.timeout.count()));
    set(CURLOPT_ERRORBUFFER, error_.data());
    set(CURLOPT_WRITEDATA, this);
    set(
        CURLOPT_WRITEFUNCTION, +[](char* data, std::size_t, std::size_t size, void* self) {
          return static_cast<Transfer*>(self)->receive({data, size}) ? size : 0;
        });
  }

  void set_route(Cluster cluster) {
    if (!cluster.server_name.empty()) {
      append(route_, fmt::format("::{}:{}", cluster.host, cluster.port));
      set(CURLOPT_CONNECT_TO, route_.get());
      cluster.host = cluster.server_name;
    }
    set(CURLOPT_URL, (cluster.url() + call_.path).c_str());
    set(CURLOPT_PATH_AS_IS, 1L);
    set(CURLOPT_PROXY, cluster.proxy.c_str());
    // Over HTTP/2 a call that times out leaves its dead connection for the next to use.
    set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
    set(CURLOPT_CONNECTTIMEOUT, 10L);
    // A quiet watch must notice a server that vanished.
    set(CURLOPT_TCP_KEEPALIVE, 1L);
    set(CURLOPT_TCP_KEEPIDLE, 30L);
    set(CURLOPT_TCP_KEEPINTVL, 3L);
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_QUICK_EXIT, 1L);  // Or cancelling waits for a name lookup.
  }

  void set_tls(const Cluster& cluster) {
    set(CURLOPT_SSLVERSION, long{CURL_SSLVERSION_TLSv1_2});
    set(CURLOPT_SSL_VERIFYPEER, cluster.verify ? 1L : 0L);
    set(CURLOPT_SSL_VERIFYHOST, cluster.verify ? 2L : 0L);
    set(CURLOPT_CA_CACHE_TIMEOUT, 0L);
    // The cluster's authority replaces the system's, instead of joining them.
    if (cluster.authority.given()) set(CURLOPT_CAPATH, nullptr);
    set(cluster.authority, CURLOPT_CAINFO, CURLOPT_CAINFO_BLOB);
    set(cluster.certificate, CURLOPT_SSLCERT, CURLOPT_SSLCERT_BLOB);
    set(cluster.key, CURLOPT_SSLKEY, CURLOPT_SSLKEY_BLOB);
  }

  int status() const {
    long code = 0;
    curl().easy_getinfo(handle(), CURLINFO_RESPONSE_CODE, &code);
    return static_cast<int>(code);
  }

  bool receive(std::string_view data) {
    const bool streaming = call_.on_line && status() == 200;
    while (!data.empty()) {
      const auto part = data.substr(0, streaming ? data.find('\n') : data.size());
      if (received_.size() + part.size() > largest_reply) {
        problem_ = fmt::format("the reply is larger than {} MiB", largest_reply >> 20);
        return false;
      }
      received_ += part;
      if (part.size() == data.size()) break;
      data.remove_prefix(part.size() + 1);
      ended_by_reader_ = !call_.on_line(std::exchange(received_, {}));
      if (ended_by_reader_) return false;
    }
    return true;
  }

  Call call_;
  Done done_;
  List headers_{nullptr, curl().slist_free_all};
  List route_{nullptr, curl().slist_free_all};
  std::array<char, CURL_ERROR_SIZE> error_{};
  std::string received_;
  std::string problem_;
  bool ended_by_reader_ = false;
  std::unique_ptr<CURL, void (*)(CURL*)> handle_{curl().easy_init(), curl().easy_cleanup};
};

Client::Client(Loop& loop, Cluster cluster, prometheus::Registry& registry)
    : loop_(loop),
      cluster_(std::move(cluster)),
      requests_(
          counter_family(registry, "qrmd_kubernetes_requests_total",
                         "Finished calls to the API server. The code is 0 where none answered.")) {}

Client::~Client() {
  for (const auto& [ticket, transfer] : transfers_) loop_.remove(transfer->handle());
}

Client::Ticket Client::send(Call call, Done done) {
  if (cluster_.dry_run && call.verb != Verb::get) {
    call.path += call.path.contains('?') ? "&dryRun=All" : "?dryRun=All";
  }
  const Ticket ticket = ++last_ticket_;
  transfers_[ticket] = std::make_unique<Transfer>(std::move(call), std::move(done));
  Transfer& transfer = *transfers_[ticket];
  if (const auto prepared = transfer.prepare(cluster_)) {
    loop_.add(transfer.handle(), [this, ticket, &transfer](int result) {
      finish(ticket, transfer.reply(static_cast<CURLcode>(result)));
    });
  } else {
    loop_.post(
        [this, ticket, reply = Reply{.problem = prepared.error()}] { finish(ticket, reply); });
  }
  return ticket;
}

void Client::cancel(Ticket ticket) {
  if (const auto found = transfers_.extract(ticket)) loop_.remove(found.mapped()->handle());
}

void Client::finish(Ticket ticket, const Reply& reply) {
  const auto found = transfers_.extract(ticket);
  if (!found) return;
  const Transfer& transfer = *found.mapped();
  requests_
      .Add({{"purpose", std::string{transfer.purpose()}}, {"code", std::to_string(reply.status)}})
      .Increment();
  transfer.done()(reply);
}

void FailureLog::note(std::string_view doing, const Reply& reply) {
  if (std::exchange(last_status_, reply.status) == reply.status || reply.ok()) return;
  spdlog::warn("kubernetes: cannot {}: {}", doing, reply.problem);
}

}  // namespace qrmd
