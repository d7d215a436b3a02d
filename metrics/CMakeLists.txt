pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET GLOBAL prometheus-cpp-core)
pkg_check_modules(bpf REQUIRED IMPORTED_TARGET libbpf)
find_program(BPF_CLANG NAMES clang-19 clang REQUIRED)
find_program(BPFTOOL bpftool PATHS /usr/sbin REQUIRED)

# The kernel programs become a header that holds their code, "metrics/pressure/probes.skel.h".
# Nothing here reads the kernel of the machine that builds them.
set(generated ${PROJECT_BINARY_DIR}/generated)
set(probes ${generated}/metrics/pressure/probes)
file(MAKE_DIRECTORY ${generated}/metrics/pressure)
add_custom_command(OUTPUT ${probes}.skel.h
  COMMAND ${BPF_CLANG} -target bpf -mcpu=v2 -O2 -g -fdebug-compilation-dir=.
          -Wall -Wextra -Wshadow -Werror -Wno-missing-field-initializers
          -I. -idirafter /usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
          -c metrics/pressure/probes.bpf.c -o ${probes}.debug.o
  # Linking drops the DWARF and keeps the BTF.
  COMMAND ${BPFTOOL} gen object ${probes}.bpf.o ${probes}.debug.o
  COMMAND ${BPFTOOL} gen skeleton ${probes}.bpf.o > ${probes}.skel.h
  DEPENDS pressure/probes.bpf.c pressure/probes_abi.h pressure/kernel_types.h pressure/chores_thread.h
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
add_custom_target(qrmd_probes DEPENDS ${probes}.skel.h)

qrmd_library(qrmd_metrics)
add_dependencies(qrmd_metrics qrmd_probes)
target_include_directories(qrmd_metrics SYSTEM PRIVATE ${generated})
target_link_libraries(qrmd_metrics
  PUBLIC qrmd_state PkgConfig::prometheus PRIVATE PkgConfig::bpf spdlog::spdlog)
