qrmd_tests(status_tests qrmd_host nlohmann_json::nlohmann_json)
add_dependencies(status_tests qrmd)
