find_package(CLI11 REQUIRED)

add_executable(colocation_workload workload.cpp)
target_link_libraries(colocation_workload PRIVATE qrmd_warnings Threads::Threads)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/workload\\.cpp$")
add_executable(colocation_bench ${sources})
target_link_libraries(colocation_bench PRIVATE qrmd_host qrmd_warnings CLI11::CLI11 GTest::gmock)
# It only starts processes and adds up their figures.
target_compile_options(colocation_bench PRIVATE -O0)
add_dependencies(colocation_bench qrmd colocation_workload)
