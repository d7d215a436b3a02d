pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc)
pkg_check_modules(sqlite REQUIRED IMPORTED_TARGET GLOBAL sqlite3)
find_package(ZLIB REQUIRED)

qrmd_library(qrmd_state)
target_link_libraries(qrmd_state PRIVATE
  PkgConfig::hwloc PkgConfig::sqlite ZLIB::ZLIB nlohmann_json::nlohmann_json spdlog::spdlog ${CAF_CORE})
target_compile_options(qrmd_state PRIVATE ${BIT_COUNTING})
