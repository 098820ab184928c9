if(GPUOFFLOAD_CUDA_FATBIN)
    get_filename_component(fatbin ${GPUOFFLOAD_CUDA_FATBIN} ABSOLUTE BASE_DIR ${PROJECT_SOURCE_DIR})
else()
    set(fatbin ${CMAKE_CURRENT_BINARY_DIR}/kernels.fatbin)
    nvcc_add_fatbin(${fatbin} ${CMAKE_CURRENT_SOURCE_DIR}/kernels/module.cu)
endif()

add_library(cuda_backend STATIC
    backend.c
    backlog.c
    copy.c
    driver.c
    gpu.c
    gpu_job.c
    gpu_thread.c
    histogram.c
    job_kinds.c
    kernel.c
    knobs.c
    reduce.c
    reduce_kernel.c
    row_group.c
    selection.c
    slice.c
    strategy.c
)
set_source_files_properties(kernel.c PROPERTIES
    COMPILE_DEFINITIONS KERNEL_IMAGE_PATH="${fatbin}"
    OBJECT_DEPENDS ${fatbin})
target_include_directories(cuda_backend SYSTEM PUBLIC ${GPUOFFLOAD_CUDA_INCLUDE})
target_link_libraries(cuda_backend PUBLIC compute Threads::Threads ${CMAKE_DL_LIBS})
