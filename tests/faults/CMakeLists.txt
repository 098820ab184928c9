add_pytest(selftest_cpu test_selftest_cpu.py)
if(NOT TARGET simulated_driver)
    return()
endif()

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_executable(fault_client fault_client.c)
target_link_libraries(fault_client PRIVATE gpuoffload)

add_pytest(faults_startup_cuda test_startup.py)
add_pytest(faults_running_cuda test_running.py)
add_pytest(faults_stuck_cuda test_stuck.py)
if(NOT GPUOFFLOAD_SANITIZE) # Python cannot load a library that was built with a sanitizer.
    add_pytest(faults_platforms_cuda test_platforms.py)
    add_pytest(faults_queueing test_queueing.py)
endif()
add_pytest(selftest_cuda test_selftest.py)
add_pytest(gpu_check_cuda test_gpu_check.py)

label_suites(plain_only faults_startup_cuda gpu_check_cuda selftest_cuda)
label_suites(threads faults_running_cuda faults_stuck_cuda)
slow_suites(gpu_check_cuda selftest_cuda)
