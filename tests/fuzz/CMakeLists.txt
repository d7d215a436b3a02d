# Each folder of seeds has a fuzzer of its name. Only a sanitized build can link them; any other
# knows how they compile, for clang-tidy.
file(GLOB fuzzers CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/seeds seeds/*)
add_library(fuzz_entry OBJECT EXCLUDE_FROM_ALL entry.cpp)
target_link_libraries(fuzz_entry PUBLIC qrmd_host nlohmann_json::nlohmann_json spdlog::spdlog)
foreach(name IN LISTS fuzzers)
  add_executable(fuzz_${name} ${name}.cpp)
  target_link_libraries(fuzz_${name} PRIVATE fuzz_entry)
  if(NOT QRMD_SANITIZE)
    set_target_properties(fuzz_${name} PROPERTIES EXCLUDE_FROM_ALL ON)
    continue()
  endif()
  qrmd_precompile(fuzz_${name})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  # What a run finds goes into the first folder, and later runs start from it.
  set(corpus ${PROJECT_BINARY_DIR}/corpus/${name})
  file(MAKE_DIRECTORY ${corpus})
  add_test(NAME fuzz.${name} WORKING_DIRECTORY ${PROJECT_BINARY_DIR}
    COMMAND fuzz_${name} -seed=1 -runs=500 -verbosity=0 ${corpus} ${CMAKE_CURRENT_SOURCE_DIR}/seeds/${name})
endforeach()
