qrmd_tests(host_tests qrmd_host nlohmann_json::nlohmann_json)
