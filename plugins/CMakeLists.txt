qrmd_library(qrmd_plugins)
target_link_libraries(qrmd_plugins PUBLIC qrmd_state PRIVATE ${CAF_CORE})
target_compile_options(qrmd_plugins PRIVATE ${BIT_COUNTING})
