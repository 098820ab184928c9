foreach(subject amount budget config loop overlap pool text view)
    add_cmocka_test(daemon_${subject} SOURCES ${subject}.c LIBRARIES daemon)
endforeach()
target_compile_definitions(daemon_config PRIVATE
                           EXAMPLE_PATH="${PROJECT_SOURCE_DIR}/systemd/examples/gpuoffload.conf")
target_link_options(daemon_budget PRIVATE LINKER:--wrap=clock_gettime)
