qrmd_tests(cgroups_tests qrmd_reactors qrmd_plugins)
qrmd_guest_tests(cgroups_tests "*")
