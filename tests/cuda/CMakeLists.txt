# The CUDA back end on the simulated driver, with settings from docs/internals/simulated-driver.md.
function(use_simulated_driver test)
    list(TRANSFORM ARGN PREPEND GPUOFFLOAD_SIM_ OUTPUT_VARIABLE settings)
    list(APPEND settings LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/tests/sim)
    set_tests_properties(${test} PROPERTIES ENVIRONMENT "${settings}" TIMEOUT 900)
endfunction()

set(libraries backend_suite cuda_backend)
add_cmocka_test(cuda_backlog SOURCES backlog.c LIBRARIES cuda_backend)
add_cmocka_test(cuda_devices SOURCES devices.c LIBRARIES ${libraries})
add_cmocka_test(cuda_groups SOURCES groups.c group_problem.c launches.c
                LIBRARIES ${libraries} cpu_backend)
add_cmocka_test(cuda_indices SOURCES indices.c formula.c LIBRARIES ${libraries})
add_cmocka_test(cuda_kernels SOURCES kernels.c launches.c quantile_problem.c search_problem.c
                LIBRARIES ${libraries})
add_cmocka_test(cuda_programs SOURCES programs.c formula.c launches.c LIBRARIES ${libraries})
add_cmocka_test(cuda_search SOURCES search.c search_problem.c launches.c LIBRARIES ${libraries})
add_cmocka_test(cuda_slices SOURCES slices.c launches.c LIBRARIES ${libraries})
use_simulated_driver(cuda_devices)
use_simulated_driver(cuda_groups SMS=1 DELAY_US=0)
use_simulated_driver(cuda_indices)
use_simulated_driver(cuda_kernels SMS=1)
use_simulated_driver(cuda_programs SMS=1 DELAY_US=0)
use_simulated_driver(cuda_search SMS=1 DELAY_US=0)
use_simulated_driver(cuda_slices SMS=1 FLOAT64_RATIO=64)

add_executable(cuda_budgets budgets/cases.c budgets/file.c budgets/grid.c budgets/groups.c budgets/main.c
               budgets/medians.c budgets/searches.c formula.c launches.c quantile_problem.c search_problem.c)
target_link_libraries(cuda_budgets PRIVATE ${libraries})
target_compile_definitions(cuda_budgets PRIVATE HAS_JUMP_TABLES=$<BOOL:${GPUOFFLOAD_NVCC_JUMP_TABLES}>)
set_target_properties(cuda_budgets PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_test(NAME cuda_budgets COMMAND cuda_budgets ${CMAKE_CURRENT_SOURCE_DIR}/budgets.txt)
use_simulated_driver(cuda_budgets SMS=1 DELAY_US=0)
add_custom_target(record_cuda_budgets
    COMMAND ${CMAKE_COMMAND} -E env LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/tests/sim
            GPUOFFLOAD_SIM_SMS=1 GPUOFFLOAD_SIM_DELAY_US=0
            $<TARGET_FILE:cuda_budgets> ${CMAKE_CURRENT_SOURCE_DIR}/budgets.txt --record
    DEPENDS cuda_budgets VERBATIM)

add_executable(cuda_suite suite.c)
target_link_libraries(cuda_suite PRIVATE ${libraries})
set_target_properties(cuda_suite PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

function(add_cuda_suite name rounds slice_bytes seed)
    add_test(NAME ${name} COMMAND cuda_suite ${rounds} ${slice_bytes})
    use_simulated_driver(${name} SEED=${seed} ${ARGN})
    set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT BACKEND_SUITE_SEED=${seed}000)
endfunction()

add_cuda_suite(cuda_suite_least_slices 12 1 1 SMS=2 CAPABILITY=75 QUEUE_DEPTH=4)
add_cuda_suite(cuda_suite_small_slices 24 65536 2 SMS=1 DEVICES=2 UNUSABLE_DEVICE=0)
add_cuda_suite(cuda_suite_many_processors 24 1048576 3 SMS=132 DEVICES=2)

foreach(program cuda_budgets cuda_devices cuda_groups cuda_indices cuda_kernels cuda_programs
                cuda_slices cuda_search cuda_suite)
    add_dependencies(${program} simulated_driver)
endforeach()

label_suites(plain_only cuda_budgets cuda_kernels cuda_programs)
label_suites(threads cuda_backlog cuda_devices cuda_suite_least_slices)
