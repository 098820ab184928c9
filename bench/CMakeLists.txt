# scripts/bench builds and runs these.

add_executable(bench_probe probe.c probe_crowd.c probe_daemon.c probe_peers.c)
target_link_libraries(bench_probe PRIVATE gpuoffload)
set_target_properties(bench_probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_library(bench_grid_cases OBJECT grid/cases.c)
target_link_libraries(bench_grid_cases PUBLIC gpuoffload)
add_executable(bench_grid_list grid/list.c)
target_link_libraries(bench_grid_list PRIVATE bench_grid_cases)
set_target_properties(bench_grid_list PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

find_package(OpenMP QUIET COMPONENTS C)
if(OpenMP_C_FOUND)
    # -ffast-math stays off the link line, where it would change the mode of the whole process.
    add_library(bench_peers MODULE peers.c)
    target_compile_options(bench_peers PRIVATE -O3 -march=native -ffast-math)
    target_link_libraries(bench_peers PRIVATE OpenMP::OpenMP_C)
    set_target_properties(bench_peers PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endif()

if(GPUOFFLOAD_HAVE_CUDA)
    add_subdirectory(gpu)
endif()
