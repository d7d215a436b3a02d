# The guest keeps a core busy, and the control plane needs some of another.
add_test(NAME cluster COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run)
set_tests_properties(cluster PROPERTIES TIMEOUT 2400 SKIP_RETURN_CODE 77 RUN_SERIAL ON
  ENVIRONMENT QRMD_BINARY=${PROJECT_BINARY_DIR}/qrmd)
