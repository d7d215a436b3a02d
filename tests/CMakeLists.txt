find_package(GTest REQUIRED)
include(GoogleTest)

# Makes the current folder's sources into one test program, linked with the given libraries.
function(qrmd_test_program name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name} ${sources})
  # Tests spend their time in our libraries, so optimising them only slows the build.
  target_compile_options(${name} PRIVATE -O0 -Wall -Wextra -Werror -Wno-missing-field-initializers)
  target_compile_definitions(${name} PRIVATE SOURCE_DIR="${SOURCE_DIR_FROM_BUILD}")
  target_link_libraries(${name} PRIVATE ${ARGN} GTest::gmock_main)
  qrmd_precompile(${name})
endfunction()

# The same, with each of its tests run in a process of its own.
function(qrmd_tests name)
  qrmd_test_program(${name} ${ARGN})
  gtest_discover_tests(${name} WORKING_DIRECTORY ${PROJECT_BINARY_DIR} DISCOVERY_MODE PRE_TEST
    PROPERTIES TIMEOUT 300)
endfunction()

# Runs the program's tests that match the filter in the guest too, which has cgroup v2 and two NUMA
# nodes. There, QRMD_GUEST is set in the environment.
add_custom_target(guest_tests)
function(qrmd_guest_tests name filter)
  set_property(TARGET guest_tests APPEND PROPERTY COMMANDS "./${name} --gtest_filter='${filter}'")
endfunction()

file(RELATIVE_PATH SOURCE_DIR_FROM_BUILD ${PROJECT_BINARY_DIR} ${PROJECT_SOURCE_DIR})

file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(folder IN LISTS folders)
  cmake_path(GET folder PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
