add_pytest(docs_layers test_layers.py)
add_pytest(docs_session test_session.py)

# The manual's own compiler lines cannot link a library that was built with a sanitizer.
if(GPUOFFLOAD_SANITIZE)
    return()
endif()

add_pytest(docs_manual test_manual.py)
