# add_pytest(NAME FILE) registers one pytest file as a suite. FILE is relative to the caller's
# folder. A suite whose tests all skipped exits with 77 (see conftest.py), as does one that has no
# interpreter with pytest, NumPy and ml_dtypes.

set(GPUOFFLOAD_PYTHON ${PROJECT_SOURCE_DIR}/build-tools/bin/python CACHE FILEPATH
    "The Python, with the packages of scripts/requirements.txt, for tests")

execute_process(COMMAND ${GPUOFFLOAD_PYTHON} -c "import ml_dtypes, numpy, pytest"
                RESULT_VARIABLE GPUOFFLOAD_PYTEST_MISSING OUTPUT_QUIET ERROR_QUIET)

function(add_pytest name file)
    cmake_path(ABSOLUTE_PATH file)
    if(GPUOFFLOAD_PYTEST_MISSING EQUAL 0)
        add_test(NAME ${name}
                 COMMAND ${GPUOFFLOAD_PYTHON} -B -m pytest -q -rs -p no:cacheprovider ${file}
                 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    else()
        add_test(NAME ${name}
                 COMMAND sh -c "echo \"skipped: $0 lacks pytest, NumPy or ml_dtypes\"; exit 77"
                         ${GPUOFFLOAD_PYTHON})
    endif()
    set_tests_properties(${name} PROPERTIES
        ENVIRONMENT GPUOFFLOAD_BUILD=${PROJECT_BINARY_DIR} SKIP_RETURN_CODE 77 TIMEOUT 900)
endfunction()

# preload_sanitizer(NAME...) lets suites load the library in a sanitized build. Python can do that
# only if the sanitizer's runtime came first.
function(preload_sanitizer)
    if(GPUOFFLOAD_SANITIZE MATCHES "address|thread")
        string(SUBSTRING ${CMAKE_MATCH_0} 0 1 initial)
        execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=lib${initial}san.so
                        OUTPUT_VARIABLE runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
        set_property(TEST ${ARGN} APPEND PROPERTY ENVIRONMENT
                     LD_PRELOAD=${runtime} ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc)
    endif()
endfunction()
