# Boots the guest once for the tests that need cgroup v2 or several NUMA nodes. A folder adds its own
# with `qrmd_guest_tests`.
add_test(NAME guest WORKING_DIRECTORY ${PROJECT_BINARY_DIR} COMMAND_EXPAND_LISTS
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run "$<TARGET_PROPERTY:guest_tests,COMMANDS>")
set_tests_properties(guest PROPERTIES TIMEOUT 1200 SKIP_RETURN_CODE 77)
