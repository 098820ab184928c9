foreach(subject config loop loop_time_limit overlap pool size_text turns utf8 view)
    add_cmocka_test(daemon_${subject} SOURCES ${subject}.c LIBRARIES daemon)
endforeach()
target_compile_definitions(daemon_config PRIVATE
                           EXAMPLE_PATH="${PROJECT_SOURCE_DIR}/systemd/examples/gpuoffload.conf")
target_link_options(daemon_loop_time_limit PRIVATE LINKER:--wrap=clock_gettime)
target_link_options(daemon_turns PRIVATE LINKER:--wrap=clock_gettime)
