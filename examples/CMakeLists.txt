add_executable(example-advisor advisor/main.cpp)
target_link_libraries(example-advisor PRIVATE qrmd_host qrmd_warnings)
