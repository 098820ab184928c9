# An MPI library is not instrumented, and keeps memory until exit.
if(GPUOFFLOAD_SANITIZE)
    return()
endif()

find_package(MPI QUIET COMPONENTS C)
if(MPI_C_FOUND)
    add_executable(mpi_merge merge.c)
    set_target_properties(mpi_merge PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    target_link_libraries(mpi_merge PRIVATE gpuoffload MPI::MPI_C)
endif()

foreach(suite guide merge solver)
    add_pytest(mpi_${suite} test_${suite}.py)
endforeach()
