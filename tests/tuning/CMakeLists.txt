add_cmocka_test(tuning_search SOURCES search.c LIBRARIES daemon)
add_cmocka_test(tuning_library SOURCES library.c LIBRARIES test_support)

add_cmocka_test(tuning_bits_cpu SOURCES bits.c LIBRARIES backend_suite cpu_backend)
target_compile_definitions(tuning_bits_cpu PRIVATE BACKEND=cpu_backend_ops)
add_pytest(tuning_command ../cli/test_tune.py)
add_pytest(tuning_file ../service/test_tuning.py)

if(TARGET simulated_driver)
    add_cmocka_test(tuning_bits_cuda SOURCES bits.c LIBRARIES backend_suite cuda_backend)
    target_compile_definitions(tuning_bits_cuda PRIVATE BACKEND=cuda_backend_ops)
    add_dependencies(tuning_bits_cuda simulated_driver)
    use_simulated_driver(tuning_bits_cuda SMS=1)
    add_pytest(tuning_command_cuda ../cli/test_tune_gpu.py)
endif()

label_suites(plain_only tuning_bits_cuda)
label_suites(threads tuning_library)
