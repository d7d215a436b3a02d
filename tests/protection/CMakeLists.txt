qrmd_tests(protection_tests qrmd_host)
add_dependencies(protection_tests qrmd)
# Under emulation each takes a quarter of a minute, and a short throttle is hard to catch.
qrmd_guest_tests(protection_tests "Probes.TheOffender*:Probes.AnOffender*:Probes.AThrottle*:Probes.AWait*:Probes.Waits*:Probes.Reclaim*")
