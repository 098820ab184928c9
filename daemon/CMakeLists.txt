pkg_check_modules(DAEMON_LIBRARIES REQUIRED IMPORTED_TARGET inih jansson libevent_core libisal libsystemd)

# All but main(), so that tests can link its parts.
add_library(daemon STATIC
    runtime/hang_pause.c
    runtime/json.c
    runtime/log.c
    runtime/loop.c
    runtime/process_limits.c
    runtime/size_text.c
    runtime/spare_descriptor.c
    runtime/turns.c
    runtime/worker.c
    config/config.c
    config/config_file.c
    config/options.c
    config/user_database.c
    config/warnings.c
    quota/async_close.c
    quota/descriptors_in_flight.c
    quota/loop_time_limit.c
    quota/user.c
    device/arena_memory.c
    device/block.c
    device/byte_copy.c
    device/device.c
    device/pool.c
    device/slab.c
    device/slab_share.c
    session/client.c
    session/connection.c
    session/object.c
    session/reply.c
    session/rings.c
    buffer/arena.c
    buffer/buffer.c
    buffer/failure.c
    buffer/unwritten.c
    buffer/version.c
    check/contents.c
    check/cells.c
    check/outputs.c
    check/overlap.c
    check/program.c
    check/rows.c
    check/view.c
    check/work.c
    run/early_jobs.c
    run/pass.c
    run/run.c
    run/search_queue.c
    run/search_run.c
    job_kinds/copy.c
    job_kinds/fill.c
    job_kinds/gather.c
    job_kinds/group.c
    job_kinds/histogram.c
    job_kinds/quantile.c
    job_kinds/reduce.c
    job_kinds/search.c
    job_kinds/store.c
    job_kinds/table.c
    job_kinds/topk.c
    stream/event.c
    stream/job_operation.c
    stream/plan.c
    stream/plan_replay.c
    stream/statistics.c
    stream/stream.c
    storage/array_file.c
    storage/checksum.c
    storage/disk_job.c
    storage/files.c
    storage/folder.c
    storage/lane.c
    storage/load.c
    storage/manifest.c
    storage/save.c
    storage/scan.c
    storage/storage.c
    name/change.c
    name/draft.c
    name/listing.c
    name/loading.c
    name/name.c
    name/numbering.c
    name/open.c
    name/placement.c
    name/snapshot.c
    tuning/file.c
    tuning/probe.c
    tuning/search.c
    tuning/tuner.c
    tuning/tuning.c
    request/allocate.c
    request/bookkeeping.c
    request/cancel.c
    request/evict.c
    request/hello.c
    request/parse.c
    request/precheck.c
    request/route.c
    request/state.c
    request/status.c
    server/child_process.c
    server/client_lifecycle.c
    server/listener.c
    server/reload.c
    server/server.c
    server/socket_file.c
    server/systemd.c
)
target_link_libraries(daemon PUBLIC compute cpu_backend proto PkgConfig::DAEMON_LIBRARIES
                                    Threads::Threads)
# One process serves every user, so a broken invariant must stop it in a release build too.
target_compile_options(daemon PRIVATE -UNDEBUG)
if(TARGET cuda_backend)
    target_link_libraries(daemon PRIVATE cuda_backend)
    target_compile_definitions(daemon PRIVATE GPUOFFLOAD_HAVE_CUDA)
endif()

add_executable(gpuoffloadd main.c)
target_link_libraries(gpuoffloadd PRIVATE daemon)
