qrmd_tests(simulation_tests qrmd_host PkgConfig::sqlite spdlog::spdlog ${CAF_CORE})
