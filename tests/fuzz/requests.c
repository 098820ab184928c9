/* Sends the daemon raw bytes. The first byte says how they are wrapped, and who sends them. */
#include <endian.h>
#include <string.h>
#include <sys/socket.h>

#include "daemon/request/precheck.h"
#include "tests/fuzz/host.h"
#include "tests/fuzz/peer.h"

enum wrapping {
    AS_REQUEST,
    AS_FRAME,
    AS_STREAM,
    AS_FIRST_BYTES, /* a stream with no greeting before it */
    WRAPPING_END
};

/* Enough to make any request a large one, which the daemon screens before it unpacks it. */
#define PADDING_SIZE 4100

static void header_write(struct peer *peer, size_t size)
{
    peer_write(peer, &(uint32_t){htole32((uint32_t)size)}, sizeof(uint32_t));
}

/* The reply to a last request shows that the daemon has read all before it. */
static void frame_send(struct peer *peer, enum wrapping wrapping, struct choices body)
{
    uint8_t prefix[] = {1 << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED, (body.size & 0x7f) | 0x80,
                        (uint8_t)(body.size >> 7)};
    size_t prefix_size = wrapping == AS_REQUEST ? sizeof prefix : 0;
    header_write(peer, prefix_size + body.size);
    peer_write(peer, prefix, prefix_size);
    peer_write(peer, body.data, body.size);
    peer_send(peer, peer_request(peer, KIND(TUNE_PROGRESS)));
    peers_wait();
}

static void stream_send(struct peer *peer, struct choices bytes)
{
    size_t first = choose(&bytes, 256);
    first = first < bytes.size ? first : bytes.size;
    peer_write(peer, bytes.data, first);
    host_step();
    peer_write(peer, bytes.data + first, bytes.size - first);
    shutdown(peer->fd, SHUT_WR);
    peer_wait_for_close(peer);
}

/* Flags of 0 go in front, many times over, which changes no meaning. */
static struct choices body_pad(struct choices body)
{
    static uint8_t padded[(1 << 14) - 1];
    if (body.size > sizeof padded - PADDING_SIZE)
        return body;
    for (size_t i = 0; i < PADDING_SIZE; i += 2)
        padded[i] = 3 << 3 | PROTOBUF_C_WIRE_TYPE_VARINT;
    memcpy(padded + PADDING_SIZE, body.data, body.size);
    return (struct choices){padded, PADDING_SIZE + body.size};
}

static bool view_is_within_limits(const WireView *view)
{
    return !view || (view->n_shape <= 4 && (!view->n_strides || view->n_strides == view->n_shape));
}

static void screen_compare(struct choices body)
{
    WireRequest envelope;
    struct error error;
    int status =
        request_precheck((struct cursor){body.data, body.data + body.size}, &envelope, &error);
    WireRequest *request = gpuoffload__wire__request__unpack(NULL, body.size, body.data);
    if (!request)
        return;
    if (status == -EINVAL || status == -EOPNOTSUPP)
        require(envelope.id == request->id && envelope.stream == request->stream &&
                envelope.flags == request->flags);
    if (status == 0 && request->kind_case == KIND(FILL))
        require(view_is_within_limits(request->fill->destination));
    gpuoffload__wire__request__free_unpacked(request, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct choices input = {data, size < 1 << 14 ? size : 1 << 14};
    uint32_t mode = choose(&input, WRAPPING_END * PEER_COUNT);
    enum wrapping wrapping = mode % WRAPPING_END;
    fast_codec_check_unpack(&gpuoffload__wire__request__descriptor, input.data, input.size);
    screen_compare(input);
    if (wrapping == AS_REQUEST && size > 0 && data[0] & 0x80)
        input = body_pad(input);
    struct peer *peer = peer_connect(mode / WRAPPING_END);
    if (wrapping != AS_FIRST_BYTES)
        peer_furnish(peer);
    peer->ledger.is_partial = true;
    if (wrapping < AS_STREAM)
        frame_send(peer, wrapping, input);
    else
        stream_send(peer, input);
    peers_finish();
    return 0;
}
