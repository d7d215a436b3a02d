#pragma once

#include <curl/curl.h>
#include <dlfcn.h>

#include <stdexcept>

namespace qrmd {

// libcurl and the thirty libraries behind it take 4 MiB of resident memory as soon as they are
// mapped. Loading it on first use spares every run and command that has no API server.
struct Libcurl {
  template <class Function>
  Function* find(const char* name) const {
    void* const found = library == nullptr ? nullptr : dlsym(library, name);
    // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps this message for each thread.
    if (found == nullptr) throw std::runtime_error(dlerror());
    return reinterpret_cast<Function*>(found);
  }

  // The OpenSSL flavour, since gRPC has mapped OpenSSL already.
  void* library = dlopen("libcurl.so.4", RTLD_LAZY);

// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member.
#define QRMD_CURL(name) decltype(curl_##name)* name = find<decltype(curl_##name)>("curl_" #name)
  QRMD_CURL(easy_cleanup);
  QRMD_CURL(easy_escape);
  QRMD_CURL(easy_getinfo);
  QRMD_CURL(easy_init);
  QRMD_CURL(easy_setopt);
  QRMD_CURL(easy_strerror);
  QRMD_CURL(free);
  QRMD_CURL(global_init);
  QRMD_CURL(multi_add_handle);
  QRMD_CURL(multi_cleanup);
  QRMD_CURL(multi_info_read);
  QRMD_CURL(multi_init);
  QRMD_CURL(multi_perform);
  QRMD_CURL(multi_poll);
  QRMD_CURL(multi_remove_handle);
  QRMD_CURL(multi_setopt);
  QRMD_CURL(multi_wakeup);
  QRMD_CURL(slist_append);
  QRMD_CURL(slist_free_all);
#undef QRMD_CURL

  CURLcode initialised = global_init(CURL_GLOBAL_DEFAULT);
};

// Throws if the library is not installed.
inline const Libcurl& curl() {
  static const Libcurl loaded;
  return loaded;
}

}  // namespace qrmd
