# What every target of ours has in common.

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(nlohmann_json REQUIRED)
find_library(CAF_CORE caf_core REQUIRED)

find_program(CCACHE ccache)
if(CCACHE)
  # Relative paths let one cache serve every checkout.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE})
endif()

add_compile_options(-ffunction-sections -fdata-sections -fstack-protector-strong)
add_link_options(-fuse-ld=mold LINKER:--gc-sections LINKER:--as-needed)

if(QRMD_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_compile_options(${sanitizers} -O0 -gline-tables-only -fsanitize=fuzzer-no-link)
  add_compile_definitions(QRMD_SANITIZE _GLIBCXX_ASSERTIONS)
  add_link_options(${sanitizers})
  add_compile_options(-Wno-deprecated-declarations) # libstdc++ 12 calls its own deprecated code.

  # One precompiled header makes this build three times as quick. The other proves the includes.
  file(CONFIGURE OUTPUT precompiled.cpp CONTENT "")
  add_library(qrmd_precompiled OBJECT ${PROJECT_BINARY_DIR}/precompiled.cpp)
  target_include_directories(qrmd_precompiled PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(qrmd_precompiled PRIVATE spdlog::spdlog)
  target_compile_definitions(qrmd_precompiled PRIVATE GTEST_HAS_PTHREAD=1)
  target_precompile_headers(qrmd_precompiled PRIVATE
    <filesystem> <fstream> <future> <random> <ranges> <set> <thread> <unordered_map>
    <gmock/gmock.h> <nlohmann/json.hpp> <spdlog/spdlog.h> state/dispatcher.h)
endif()

function(qrmd_precompile name)
  if(QRMD_SANITIZE)
    target_precompile_headers(${name} REUSE_FROM qrmd_precompiled)
  endif()
endfunction()

# Placement counts bits all the time, and plain x86-64 has no instruction for it.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 AND NOT QRMD_SANITIZE)
  set(BIT_COUNTING -mpopcnt)
endif()

add_library(qrmd_warnings INTERFACE)
target_compile_options(qrmd_warnings INTERFACE
  -Wall -Wextra -Wpedantic -Wconversion -Wsign-conversion -Wshadow -Wold-style-cast
  -Wnon-virtual-dtor -Woverloaded-virtual -Werror
  # Designated initialisers leave fields at their defaults on purpose.
  -Wno-missing-field-initializers
  # GCC 12 reports overlaps inside std::string that cannot happen (GCC bug 105329).
  $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)

# Makes the current folder's sources into a library.
function(qrmd_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PUBLIC fmt::fmt Threads::Threads PRIVATE qrmd_warnings)
  qrmd_precompile(${name})
endfunction()

# Code is most of the daemon's resident size, so what no admission waits for is built to be small.
function(qrmd_optimise_for_size)
  file(GLOB_RECURSE sources ${ARGN})
  if(CMAKE_BUILD_TYPE STREQUAL Release AND NOT QRMD_SANITIZE)
    set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS -Os)
  endif()
endfunction()
