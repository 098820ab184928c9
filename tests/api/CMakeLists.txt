set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

add_library(api_support STATIC array.c client.c reference.c request.c request_random.c)
target_link_libraries(api_support PUBLIC test_support Threads::Threads m)

add_executable(api_conformance conformance.c test_copy.c test_edge.c test_expression.c
               test_histogram.c test_name.c
               test_partial.c test_plan.c test_reduce.c test_refusal.c test_stream.c)
add_executable(api_model model.c model_actor.c model_step.c)
add_executable(api_same_bits same_bits.c)
add_executable(api_cancel cancel.c)
foreach(program api_cancel api_conformance api_model api_same_bits)
    target_link_libraries(${program} PRIVATE api_support)
endforeach()

foreach(backend cpu cuda)
    add_daemon_test(api_conformance_${backend} ${backend} COMMAND $<TARGET_FILE:api_conformance>)
    if(backend STREQUAL cpu OR TARGET simulated_driver)
        add_test(NAME api_cancel_${backend} COMMAND api_cancel ${backend})
        add_test(NAME api_model_${backend} COMMAND api_model ${backend})
        add_test(NAME api_same_bits_${backend} COMMAND api_same_bits ${backend}*)
        set_tests_properties(api_model_${backend} api_same_bits_${backend} PROPERTIES TIMEOUT 900)
    endif()
endforeach()

if(TARGET simulated_driver)
    add_cmocka_test(api_several_gpus_cuda SOURCES several_gpus.c LIBRARIES api_support)
endif()

add_pytest(example_programs test_examples.py)
add_pytest(api_differential test_differential.py)
if(NOT GPUOFFLOAD_SANITIZE)
    add_pytest(api_extremes test_extremes.py)
endif()
preload_sanitizer(api_differential)

label_suites(plain_only api_conformance_cpu api_differential api_same_bits_cuda)
label_suites(plain_too api_same_bits_cpu)
label_suites(threads api_model_cpu api_several_gpus_cuda)
slow_suites(api_conformance_cpu api_conformance_cuda api_differential api_same_bits_cuda)
