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

# Placement counts bits all the time, and plain x86-64 has no instruction for it.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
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
endfunction()
