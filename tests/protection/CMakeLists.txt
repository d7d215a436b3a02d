qrmd_tests(protection_tests qrmd_host)
add_dependencies(protection_tests qrmd)
# Emulation is too slow for the tests that must catch a throttle within its 20 ms.
qrmd_guest_tests(protection_tests "Probes.TheOffender*:Probes.Waits*")
