pkg_check_modules(GPUOFFLOAD_PROTOBUF_C REQUIRED IMPORTED_TARGET libprotobuf-c)
find_program(GPUOFFLOAD_PROTOC_C protoc-c REQUIRED)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/gpuoffload.pb-c)
add_custom_command(
    OUTPUT ${generated}.c ${generated}.h
    COMMAND ${GPUOFFLOAD_PROTOC_C} --proto_path=${CMAKE_CURRENT_SOURCE_DIR}
            --c_out=${CMAKE_CURRENT_BINARY_DIR} gpuoffload.proto
    DEPENDS gpuoffload.proto
    VERBATIM)

add_library(gpuoffload_proto STATIC
    field.c
    frame_reader.c
    frame_writer.c
    ring.c
    fast_codec.c
    wire.c
    ${generated}.c
)
target_include_directories(gpuoffload_proto SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(gpuoffload_proto PUBLIC gpuoffload_base PkgConfig::GPUOFFLOAD_PROTOBUF_C)
