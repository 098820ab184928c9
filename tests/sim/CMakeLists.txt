# The simulated driver, build/tests/sim/libcuda.so.1. See docs/internals/simulated-driver.md.

# The interpreter bounds the speed of every CUDA test, so it is optimised in all builds and left
# out of sanitizers. It runs on one thread and checks each address that a kernel gives it.
option(GPUOFFLOAD_SANITIZE_INTERPRETER "Instrument the PTX interpreter too" OFF)
add_library(simulated_device OBJECT
    ptx/access.c
    ptx/collective.c
    ptx/cost.c
    ptx/floating.c
    ptx/forms.c
    ptx/grid.c
    ptx/integer.c
    ptx/lexer.c
    ptx/operands.c
    ptx/program.c
    ptx/races.c
    ptx/select.c
    ptx/symbols.c
    ptx/warp.c
    region.c
)
target_compile_options(simulated_device PRIVATE -O2 -ftree-vectorize -fno-trapping-math -g1)
if(NOT GPUOFFLOAD_SANITIZE_INTERPRETER)
    target_compile_options(simulated_device PRIVATE -fno-sanitize=all)
endif()

add_library(simulated_calls OBJECT
    driver/copy.c
    driver/device.c
    driver/driver.c
    driver/errors.c
    driver/image.c
    driver/mapping.c
    driver/memory.c
    driver/module.c
    driver/obsolete.c
    driver/queue.c
    driver/settings.c
    driver/stream.c
    support.c
)
target_include_directories(simulated_calls SYSTEM PRIVATE ${GPUOFFLOAD_CUDA_INCLUDE})
set_target_properties(simulated_calls PROPERTIES C_VISIBILITY_PRESET default)

function(add_simulated_driver name folder exports)
    set(exports ${CMAKE_CURRENT_SOURCE_DIR}/${exports})
    add_library(${name} SHARED)
    target_link_libraries(${name} PRIVATE simulated_calls simulated_device Threads::Threads m)
    # Its thread may outlast dlclose, which must therefore leave it mapped.
    target_link_options(${name} PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)
    set_target_properties(${name} PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LINK_DEPENDS ${exports}
                          LIBRARY_OUTPUT_DIRECTORY ${folder})
endfunction()

add_simulated_driver(simulated_driver ${CMAKE_CURRENT_BINARY_DIR} exports.map)
add_simulated_driver(simulated_driver_incomplete ${CMAKE_CURRENT_BINARY_DIR}/incomplete
                     incomplete.map)
add_dependencies(simulated_driver simulated_driver_incomplete)

add_subdirectory(checks)
