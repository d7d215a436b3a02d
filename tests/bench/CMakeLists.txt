if(QRMD_SANITIZE)
  return()
endif()

find_package(yaml-cpp REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(qrmd_bench ${sources})
target_compile_definitions(qrmd_bench PRIVATE SOURCE_DIR="${SOURCE_DIR_FROM_BUILD}")
target_link_libraries(qrmd_bench PRIVATE qrmd_host qrmd_warnings yaml-cpp GTest::gmock)
add_dependencies(qrmd_bench qrmd)

file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(folder IN LISTS folders)
  cmake_path(GET folder PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
