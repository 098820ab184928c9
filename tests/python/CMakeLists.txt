# Python cannot load a library that was built with a sanitizer.
if(GPUOFFLOAD_SANITIZE)
    return()
endif()

foreach(suite administration arrays conversions guide header lifetimes long_histograms names
              overlap processes real_data reductions streams waiting)
    add_pytest(python_${suite} test_${suite}.py)
endforeach()
