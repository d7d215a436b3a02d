qrmd_tests(simulate_tests qrmd_state nlohmann_json::nlohmann_json)
add_dependencies(simulate_tests qrmd)
