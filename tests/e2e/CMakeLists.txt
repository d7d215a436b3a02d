qrmd_tests(e2e_tests qrmd_host nlohmann_json::nlohmann_json)
add_dependencies(e2e_tests qrmd example-advisor)
qrmd_guest_tests(e2e_tests "DaemonCgroups.ABudget*:ClockJump.*")
