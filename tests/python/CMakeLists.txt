# Under a sanitizer, only the suites that try the extension's C hardest are worth their time.
set(suites core groups lifetimes topk quantiles)
if(NOT GPUOFFLOAD_SANITIZE)
    list(APPEND suites administration aliasing arrays beside_numpy cancelling conversions guide header
                       histogram_types idle_memory laziness long_histograms names numpy_functions
                       operators overlap processes queries real_data reductions search search_service
                       selection streams versions waiting)
    list(APPEND suites interchange table_files times)
    list(APPEND suites histogramdd group_tables computed_extremes)
elseif(NOT GPUOFFLOAD_SANITIZE MATCHES address)
    return()
endif()

foreach(suite IN LISTS suites)
    add_pytest(python_${suite} test_${suite}.py)
    preload_sanitizer(python_${suite})
endforeach()
label_suites(plain_too python_core python_lifetimes)
