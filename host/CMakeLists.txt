pkg_check_modules(grpc REQUIRED IMPORTED_TARGET grpc++_unsecure)
pkg_check_modules(protobuf REQUIRED IMPORTED_TARGET protobuf-lite)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)
pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-cpp)
# As shared libraries, these and abseil are 45 files, whose loading would be most of a short
# command's time and of the daemon's resident size.
list(FILTER grpc_LIBRARIES INCLUDE REGEX "^(grpc|gpr|absl)")
set(grpc_archives ${grpc_LIBRARIES} upb address_sorting cares)
list(TRANSFORM grpc_archives REPLACE ".+" "lib\\0.a")
set_property(TARGET PkgConfig::grpc PROPERTY INTERFACE_LINK_LIBRARIES ${grpc_archives} z)
set_property(TARGET PkgConfig::protobuf PROPERTY INTERFACE_LINK_LIBRARIES libprotobuf-lite.a)
find_package(CLI11 REQUIRED)
find_program(PROTOC protoc REQUIRED)

# The messages of every protocol: host/a/b.proto is included as "host/a/b.pb.h".
set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
file(GLOB_RECURSE protos CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} *.proto)
add_library(qrmd_wire STATIC)
foreach(proto IN LISTS protos)
  string(REGEX REPLACE "proto$" "pb" stem ${generated}/${proto})
  add_custom_command(OUTPUT ${stem}.cc ${stem}.h
    COMMAND ${PROTOC} --cpp_out=lite:${generated} ${proto}
    DEPENDS ${PROJECT_SOURCE_DIR}/${proto}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  target_sources(qrmd_wire PRIVATE ${stem}.cc)
endforeach()
target_include_directories(qrmd_wire SYSTEM PUBLIC ${generated})
target_link_libraries(qrmd_wire PUBLIC PkgConfig::protobuf)
# Without it, protobuf's inline code checks itself on every access to a field.
target_compile_definitions(qrmd_wire PUBLIC NDEBUG)

# The demo's pods and the page are carried in the binary: "a/b.c.inc" is a/b.c as a string literal.
foreach(file deploy/sample-pods.yaml host/status/page/index.html host/status/page/page.css
        host/status/page/page.js)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${file})
  file(READ ${PROJECT_SOURCE_DIR}/${file} text)
  file(CONFIGURE OUTPUT ${generated}/${file}.inc CONTENT [[R"embedded(@text@)embedded"
]] @ONLY)
endforeach()

qrmd_library(qrmd_host)
foreach(folder checkpoints config daemon demo doctor dra eviction http manifests migration reload simulate yaml)
  qrmd_optimise_for_size(${folder}/*.cpp)
endforeach()
qrmd_optimise_for_size(completion.cpp main.cpp)
target_link_libraries(qrmd_host
  PUBLIC qrmd_plugins qrmd_metrics qrmd_reactors qrmd_wire
  PRIVATE PkgConfig::grpc PkgConfig::httplib PkgConfig::yaml CLI11::CLI11 spdlog::spdlog
          nlohmann_json::nlohmann_json ${CAF_CORE})

add_executable(qrmd main.cpp)
target_compile_definitions(qrmd PRIVATE QRMD_VERSION="${PROJECT_VERSION}")
target_link_libraries(qrmd PRIVATE qrmd_host qrmd_warnings CLI11::CLI11 spdlog::spdlog)
