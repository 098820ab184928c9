add_library(gpuoffload SHARED
    abi.c
    administration.c
    arena.c
    buffer.c
    call.c
    connect.c
    connection.c
    copy.c
    descriptor_queue.c
    device.c
    dispatch.c
    event.c
    flags.c
    link.c
    name.c
    object.c
    operation.c
    partial.c
    plan.c
    reduce.c
    report.c
    result.c
    rings.c
    sized.c
    stream.c
    submission.c
    transfer.c
    view.c
    wait.c
)
add_library(gpuoffload::gpuoffload ALIAS gpuoffload)
target_include_directories(gpuoffload PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(gpuoffload PRIVATE gpuoffload_proto gpuoffload_compute gpuoffload_base
                                         Threads::Threads)

set(version_script ${CMAKE_CURRENT_SOURCE_DIR}/libgpuoffload.map)
target_link_options(gpuoffload PRIVATE LINKER:--version-script=${version_script})
set_target_properties(gpuoffload PROPERTIES
    VERSION ${PROJECT_VERSION}
    SOVERSION 0
    LINK_DEPENDS ${version_script})
