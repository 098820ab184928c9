set(comparisons cases.c random_program.c reference.c rig.c runs.c sketch.c trial.c values.c)

add_library(backend_suite STATIC suite.c search_cases.c search_data.c ${comparisons})
target_link_libraries(backend_suite PUBLIC compute PkgConfig::CMOCKA Threads::Threads)

add_executable(backend_cpu cpu.c)
target_link_libraries(backend_cpu PRIVATE backend_suite cpu_backend)
set_target_properties(backend_cpu PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
# A round costs several times as much under a sanitizer, which needs fewer to reach each loop.
set(rounds 50)
if(GPUOFFLOAD_SANITIZE)
    set(rounds 12)
endif()
foreach(isa baseline avx2 avx512)
    add_test(NAME backend_cpu_${isa} COMMAND backend_cpu ${isa} ${rounds})
    set_tests_properties(backend_cpu_${isa} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900)
endforeach()

add_cmocka_test(backend_cpu_device SOURCES cpu_device.c LIBRARIES backend_suite cpu_backend)
add_cmocka_test(backend_cpu_traversals SOURCES cpu_traversals.c LIBRARIES backend_suite cpu_backend)
add_cmocka_test(backend_cpu_find SOURCES cpu_find.c LIBRARIES cpu_backend)
# It includes the loops, and uses only one.
target_compile_options(backend_cpu_find PRIVATE -Wno-unused-function)

# The driver for Arm. Its native build only shows it to the linters.
add_library(backend_cross OBJECT EXCLUDE_FROM_ALL cross.c)
if(NOT GPUOFFLOAD_SANITIZE)
    get_directory_property(options COMPILE_OPTIONS)
    list(FILTER options EXCLUDE REGEX "^-m")
    file(GLOB sources ${PROJECT_SOURCE_DIR}/base/*.c
         ${PROJECT_SOURCE_DIR}/compute/*.c ${PROJECT_SOURCE_DIR}/compute/*/*.c
         ${PROJECT_SOURCE_DIR}/cpu/*.c ${PROJECT_SOURCE_DIR}/cpu/*/*.c)
    add_test(NAME backend_cpu_arm WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run-on-arm ${PROJECT_BINARY_DIR}/tests/backend_cpu_arm
                     ${options} -I${PROJECT_SOURCE_DIR} -D_GNU_SOURCE -DKERNELS=kernels_baseline
                     -DKERNELS_NAME="baseline" -DGPUOFFLOAD_VERSION_TEXT="${PROJECT_VERSION}"
                     cross.c ${comparisons} ${sources})
    set_tests_properties(backend_cpu_arm PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900)
endif()

label_suites(plain_too backend_cpu_baseline backend_cpu_avx2 backend_cpu_avx512 backend_cpu_device
             backend_cpu_traversals)
label_suites(threads backend_cpu_device)
slow_suites(backend_cpu_baseline backend_cpu_avx2 backend_cpu_avx512 backend_cpu_arm)
