#include "proto/frame_writer.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "proto/fast_codec.h"

#define HEADER_SIZE sizeof(uint32_t)
#define MAX_PREFIX_SIZE 6 /* a tag and a 32-bit varint */
#define FIRST_CAPACITY 1024
#define KEPT_CAPACITY (64u << 10)

static int writer_reserve(struct frame_writer *writer, size_t size)
{
    if (size <= writer->capacity - writer->end)
        return 0;
    if (writer->start > 0 && writer->start >= frame_writer_pending(writer)) {
        memmove(writer->data, writer->data + writer->start, frame_writer_pending(writer));
        writer->frame -= writer->start;
        writer->end -= writer->start;
        writer->start = 0;
    }
    size_t capacity = writer->capacity ? writer->capacity : FIRST_CAPACITY;
    while (capacity - writer->end < size)
        capacity *= 2;
    uint8_t *data = realloc(writer->data, capacity);
    if (!data)
        return -ENOMEM;
    writer->data = data;
    writer->capacity = capacity;
    return 0;
}

int frame_writer_append(struct frame_writer *writer, const ProtobufCMessage *message)
{
    uint8_t packed[FAST_CODEC_ROOM];
    size_t packed_size = fast_codec_pack(message, packed);
    size_t size = packed_size ? packed_size : protobuf_c_message_get_packed_size(message);
    size_t entry = MAX_PREFIX_SIZE + size;
    if (entry > writer->max_frame)
        return -EMSGSIZE;
    int status = writer_reserve(writer, HEADER_SIZE + entry);
    if (status < 0)
        return status;
    if (!writer->frame_is_open ||
        writer->end - writer->frame - HEADER_SIZE + entry > writer->max_frame) {
        writer->frame = writer->end;
        writer->frame_is_open = true;
        writer->end += HEADER_SIZE;
    }
    writer->data[writer->end++] = 1 << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
    for (; size >= 0x80; size >>= 7)
        writer->data[writer->end++] = (uint8_t)(size | 0x80);
    writer->data[writer->end++] = (uint8_t)size;
    memcpy(writer->data + writer->end, packed, packed_size);
    writer->end +=
        packed_size ? packed_size : protobuf_c_message_pack(message, writer->data + writer->end);
    uint32_t header = htole32((uint32_t)(writer->end - writer->frame - HEADER_SIZE));
    memcpy(writer->data + writer->frame, &header, sizeof header);
    return 0;
}

static int writer_send(struct frame_writer *writer, int fd, size_t size, void *control,
                       size_t control_size)
{
    struct iovec bytes = {writer->data + writer->start, size};
    struct msghdr header = {
        .msg_iov = &bytes, .msg_iovlen = 1, .msg_control = control, .msg_controllen = control_size};
    ssize_t sent = sendmsg(fd, &header, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0)
        return errno == EINTR ? -EAGAIN : -errno;
    ring_bypass(&writer->ring, (size_t)sent);
    writer->start += (size_t)sent;
    if (writer->start > writer->frame)
        writer->frame_is_open = false; /* its header has gone out */
    return (size_t)sent == size ? 0 : -EAGAIN;
}

void frame_writer_offer(struct frame_writer *writer)
{
    size_t pending = frame_writer_pending(writer);
    if (pending > 0 && ring_put(&writer->ring, writer->data + writer->start, pending)) {
        writer->start = writer->end = 0;
        writer->frame_is_open = false;
    }
}

int frame_writer_flush(struct frame_writer *writer, int fd)
{
    frame_writer_offer(writer);
    size_t pending = frame_writer_pending(writer);
    int status = pending > 0 ? writer_send(writer, fd, pending, NULL, 0) : 0;
    if (status < 0)
        return status;
    writer->start = writer->end = 0;
    if (writer->capacity > KEPT_CAPACITY)
        frame_writer_destroy(writer);
    return 0;
}

int frame_writer_pass(struct frame_writer *writer, int fd, int passed_fd)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof passed_fd)];
    } control;
    memset(&control, 0, sizeof control);
    control.header.cmsg_len = CMSG_LEN(sizeof passed_fd);
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(&control.header), &passed_fd, sizeof passed_fd);
    return writer_send(writer, fd, 1, &control, sizeof control);
}

void frame_writer_retract(struct frame_writer *writer)
{
    if (writer->frame_is_open)
        writer->end = writer->frame;
    writer->frame_is_open = false;
}

void frame_writer_destroy(struct frame_writer *writer)
{
    free(writer->data);
    *writer = (struct frame_writer){.max_frame = writer->max_frame, .ring = writer->ring};
}
