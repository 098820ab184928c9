set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)

foreach(example assign event_loop halo nearest plan revenue row_server several_gpus sum)
    add_executable(example_${example} ${example}.c)
    set_target_properties(example_${example} PROPERTIES OUTPUT_NAME ${example})
    target_link_libraries(example_${example} PRIVATE gpuoffload m)
endforeach()

add_subdirectory(mpi)
