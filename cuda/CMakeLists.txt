# Each is a file of kernels/ and becomes a CUDA module of its own, so that they compile in parallel.
set(modules reduce evaluate search general histogram group gather copy topk quantile merge)
set(evaluate_options ${GPUOFFLOAD_NVCC_JUMP_TABLES})

set(folder ${CMAKE_CURRENT_BINARY_DIR})
if(GPUOFFLOAD_CUDA_FATBINS)
    get_filename_component(folder ${GPUOFFLOAD_CUDA_FATBINS} ABSOLUTE BASE_DIR ${PROJECT_SOURCE_DIR})
endif()
foreach(module IN LISTS modules)
    list(APPEND fatbins ${folder}/${module}.fatbin)
    if(NOT GPUOFFLOAD_CUDA_FATBINS)
        nvcc_add_fatbin(${folder}/${module}.fatbin ${CMAKE_CURRENT_SOURCE_DIR}/kernels/${module}.cu
                        ${${module}_options})
    endif()
endforeach()
list(JOIN modules "," module_names)

add_library(cuda_backend STATIC
    backend.c
    backlog.c
    chosen_gpus.c
    copy.c
    driver.c
    gather/gather.c
    gpu.c
    gpu_job.c
    gpu_thread.c
    group/group.c
    group/plan.c
    histogram.c
    job_kinds.c
    kernel.c
    knobs.c
    program/evaluate.c
    program/image.c
    program/piece.c
    quantile/quantile.c
    reduce/kernel_choice.c
    reduce/reduce.c
    row_group.c
    search/search.c
    slice.c
    store.c
    strategy.c
    topk/topk.c
)
set_source_files_properties(kernel.c PROPERTIES
    COMPILE_DEFINITIONS "KERNEL_FOLDER=\"${folder}\";KERNEL_MODULES=\"${module_names}\""
    OBJECT_DEPENDS "${fatbins}")
target_include_directories(cuda_backend SYSTEM PUBLIC ${GPUOFFLOAD_CUDA_INCLUDE})
target_link_libraries(cuda_backend PUBLIC compute Threads::Threads ${CMAKE_DL_LIBS})
