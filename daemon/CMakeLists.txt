pkg_check_modules(DAEMON_LIBRARIES REQUIRED IMPORTED_TARGET inih jansson libevent_core libsystemd)

# All but main(), so that tests can link its parts.
add_library(daemon STATIC
    account.c
    allocation.c
    amount.c
    arena.c
    arena_memory.c
    block.c
    budget.c
    buffer.c
    client.c
    closer.c
    command.c
    config.c
    config_file.c
    connection.c
    device.c
    document.c
    event.c
    failure.c
    gpu_list.c
    grace.c
    listener.c
    log.c
    loop.c
    name.c
    name_open.c
    object.c
    options.c
    overlap.c
    plan.c
    pool.c
    publication.c
    reload.c
    replay.c
    reply.c
    request.c
    rings.c
    rows.c
    run.c
    screen.c
    server.c
    service.c
    slab.c
    socket_file.c
    spare_descriptor.c
    statistics.c
    status.c
    stream.c
    stream_work.c
    text.c
    transit.c
    tuner.c
    tuning.c
    tuning_file.c
    tuning_probe.c
    tuning_search.c
    user.c
    view.c
    work.c
    work_copy.c
    work_histogram.c
    work_reduce.c
    worker.c
)
target_link_libraries(daemon PUBLIC compute cpu_backend proto PkgConfig::DAEMON_LIBRARIES
                                    Threads::Threads)
if(TARGET cuda_backend)
    target_link_libraries(daemon PRIVATE cuda_backend)
    target_compile_definitions(daemon PRIVATE GPUOFFLOAD_HAVE_CUDA)
endif()

add_executable(gpuoffloadd main.c)
target_link_libraries(gpuoffloadd PRIVATE daemon)
