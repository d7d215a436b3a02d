# These share one API server, so ctest runs them as one test.
find_package(yaml-cpp REQUIRED)
qrmd_test_program(kubernetes_tests qrmd_host yaml-cpp)
add_dependencies(kubernetes_tests qrmd)
add_test(NAME kubernetes COMMAND kubernetes_tests WORKING_DIRECTORY ${PROJECT_BINARY_DIR})
set_tests_properties(kubernetes PROPERTIES TIMEOUT 900 SKIP_RETURN_CODE 77)
