pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET GLOBAL prometheus-cpp-core)

qrmd_library(qrmd_metrics)
target_link_libraries(qrmd_metrics PUBLIC qrmd_state PkgConfig::prometheus PRIVATE spdlog::spdlog)
