# The programs that scripts/gpu-check runs on a GPU, in build/bench/gpu. See docs/gpu-check.md.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(gpu_arena_proof arena_proof.c fatal.c)
target_link_libraries(gpu_arena_proof PRIVATE cuda_backend)

add_executable(gpu_newcomer newcomer.c fatal.c)
target_link_libraries(gpu_newcomer PRIVATE cuda_backend gpuoffload)

add_executable(gpu_churn churn.c client.c fatal.c)
target_link_libraries(gpu_churn PRIVATE gpuoffload)

add_library(gpu_grid_harness OBJECT campaign.c client.c fatal.c piece.c trial.c)
target_link_libraries(gpu_grid_harness PUBLIC gpuoffload m)

add_executable(gpu_bits bits.c)
target_link_libraries(gpu_bits PRIVATE gpu_grid_harness bench_grid_cases)

set(fatbin ${CMAKE_CURRENT_BINARY_DIR}/ceiling_kernels.fatbin)
nvcc_add_fatbin(${fatbin} ${CMAKE_CURRENT_SOURCE_DIR}/ceiling_kernels.cu)
set_source_files_properties(ceiling.c PROPERTIES
    COMPILE_DEFINITIONS CEILING_IMAGE_PATH="${fatbin}" OBJECT_DEPENDS ${fatbin})
add_library(gpu_ceiling STATIC ceiling.c)
target_link_libraries(gpu_ceiling PUBLIC cuda_backend)

add_executable(gpu_grid grid.c grid_report.c)
target_link_libraries(gpu_grid PRIVATE gpu_grid_harness bench_grid_cases gpu_ceiling)

add_executable(gpu_expressions expressions.c)
target_link_libraries(gpu_expressions PRIVATE gpu_grid_harness bench_grid_cases gpu_ceiling)

add_executable(gpu_search search.c)
target_link_libraries(gpu_search PRIVATE gpu_grid_harness bench_grid_cases gpu_ceiling)

add_library(gpu_benchmark_harness OBJECT client.c fatal.c main.c offloaded.c problem.c process.c row.c)
target_link_libraries(gpu_benchmark_harness PUBLIC gpuoffload m)

add_executable(gpu_benchmarks_rehearsal peer_absent.c)
target_link_libraries(gpu_benchmarks_rehearsal PRIVATE gpu_benchmark_harness)
add_dependencies(gpu_benchmarks_rehearsal gpu_newcomer)

find_library(GPUOFFLOAD_CUDART cudart_static HINTS ${GPUOFFLOAD_CUDA_INCLUDE}/..
             PATH_SUFFIXES lib64 lib)
if(NOT GPUOFFLOAD_CUDART)
    message(STATUS "libcudart_static.a was not found: there is no target gpu_benchmarks")
    return()
endif()

# CUB picks its tuning by the architecture that it was compiled for. There is no PTX, so that a
# newer GPU fails rather than measuring us against an older GPU's tuning.
set(architectures ${GPUOFFLOAD_CUDA_ARCHITECTURES})
if(NOT architectures)
    nvcc_default_architectures(architectures)
endif()
list(TRANSFORM architectures REPLACE ".+" "-gencode=arch=compute_\\0,code=sm_\\0")
set(peer ${CMAKE_CURRENT_BINARY_DIR}/peer.o)
add_custom_command(OUTPUT ${peer}
    COMMAND ${GPUOFFLOAD_NVCC} -c -O3 -DNDEBUG -std=c++17 --threads 0 -Xcompiler -fPIC
            ${architectures} -I${PROJECT_SOURCE_DIR} -o ${peer} ${CMAKE_CURRENT_SOURCE_DIR}/peer.cu
    DEPENDS peer.cu fatal.h problem.h row.h side.h
    COMMENT "Compiling the CUB peers" VERBATIM)

add_executable(gpu_benchmarks EXCLUDE_FROM_ALL ${peer})
target_link_libraries(gpu_benchmarks PRIVATE gpu_benchmark_harness ${GPUOFFLOAD_CUDART} stdc++
                      Threads::Threads rt ${CMAKE_DL_LIBS})
set_target_properties(gpu_benchmarks PROPERTIES LINKER_LANGUAGE C)
add_dependencies(gpu_benchmarks gpu_newcomer)
