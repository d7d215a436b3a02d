pkg_check_modules(curl REQUIRED libcurl)

qrmd_library(qrmd_reactors)
qrmd_optimise_for_size(*.cpp)
# libcurl is loaded on first use (see kubernetes/libcurl.h), so only its headers are needed.
target_include_directories(qrmd_reactors SYSTEM PRIVATE ${curl_INCLUDE_DIRS})
target_link_libraries(qrmd_reactors
  PUBLIC qrmd_state qrmd_metrics nlohmann_json::nlohmann_json
  PRIVATE spdlog::spdlog ${CMAKE_DL_LIBS})
