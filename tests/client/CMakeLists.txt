add_library(client_support STATIC fake.c probe.c session.c)
target_link_libraries(client_support PUBLIC test_support proto Threads::Threads m)

foreach(suite arguments callbacks connecting crowd failures flow fork interrupts loss partials
              recording replies resources rings threads transfers views)
    add_cmocka_test(client_${suite} SOURCES ${suite}.c LIBRARIES client_support)
endforeach()

# The guide's snippets are static functions, so one that guide.c does not call is a warning.
set(guide ${PROJECT_SOURCE_DIR}/docs/c-guide.md)
add_custom_command(
    OUTPUT guide_snippets.inc
    COMMAND sed -n -f ${CMAKE_CURRENT_SOURCE_DIR}/snippets.sed ${guide}
    DEPENDS ${guide} snippets.sed
    VERBATIM)
add_cmocka_test(client_guide SOURCES guide.c guide_snippets.inc LIBRARIES client_support)
target_include_directories(client_guide PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

add_test(NAME client_interface
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/interface.sh $<TARGET_FILE:gpuoffload>
            ${PROJECT_SOURCE_DIR}/client/include ${CMAKE_C_COMPILER})
set_tests_properties(client_interface PROPERTIES SKIP_RETURN_CODE 77)

label_suites(threads client_callbacks client_flow client_fork client_loss client_rings
             client_threads)
