pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)
qrmd_tests(reactors_tests qrmd_reactors qrmd_plugins PkgConfig::httplib)
