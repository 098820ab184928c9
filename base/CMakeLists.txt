add_library(gpuoffload_base STATIC
    cgroup.c
    error.c
    spinner.c
    utf8.c
)
