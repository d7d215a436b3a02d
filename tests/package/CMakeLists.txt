foreach(script chart command-line deb)
  add_test(NAME package.${script} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script}
    WORKING_DIRECTORY ${PROJECT_BINARY_DIR})
  set_tests_properties(package.${script} PROPERTIES TIMEOUT 300 SKIP_RETURN_CODE 77)
endforeach()
