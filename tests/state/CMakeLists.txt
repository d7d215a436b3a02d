qrmd_tests(state_tests qrmd_state sqlite3)
