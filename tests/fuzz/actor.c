#include "tests/fuzz/actor.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "compute/summary.h"
#include "proto/frame_reader.h"
#include "proto/frame_writer.h"
#include "tests/fuzz/message.h"

#define EXPORTED __attribute__((visibility("default")))
#define ARENA_SIZE 8192

/* The other values of a choice leave a reply alone. */
enum mischief {
    MISCHIEF_SPOIL = 1,
    MISCHIEF_REFUSE,
    MISCHIEF_RETIRE_ARENA,
    MISCHIEF_POSTPONE,
    MISCHIEF_ANOTHER_KIND,
    MISCHIEF_REPEAT,
    MISCHIEF_DESCRIPTOR, /* one too many or too few */
    MISCHIEF_RAW_MESSAGE,
    MISCHIEF_RAW_BYTES,
    MISCHIEF_CHOICES = 32
};

static struct {
    struct choices *choices;
    int fd;
    struct frame_reader reader;
    uint64_t arena;
    WireReply *postponed;
    uint32_t sleeps_until_signal;
    bool has_signal;
} actor = {.fd = -1};

static struct frame_scratch scratch;

void actor_start(struct choices *choices)
{
    actor = (typeof(actor)){choices, -1, {.max_frame = WIRE_MAX_REQUEST_FRAME}};
    messages_clear();
}

void actor_hang_up(void)
{
    if (actor.fd >= 0)
        close(actor.fd);
    actor.fd = -1;
    frame_reader_destroy(&actor.reader);
    frame_scratch_clear(&scratch);
}

static void welcome_fill(WireWelcome *welcome)
{
    welcome->version = WIRE_VERSION;
    welcome->window = 1024 >> choose(actor.choices, 11);
    welcome->n_devices = 2;
    welcome->devices = message_memory(welcome->n_devices * sizeof(WireDevice *));
    for (size_t i = 0; i < welcome->n_devices; i++)
        welcome->devices[i] = MESSAGE_NEW(device);
}

static void reduction_fill(WireReply *reply, const WireReduce *reduce)
{
    if (reduce->flags & WIRE(REDUCE_FLAG__REDUCE_FLAG_PARTIAL)) {
        reply->kind_case = WIRE(REPLY__KIND_PARTIAL);
        reply->partial = (ProtobufCBinaryData){PARTIAL_SIZE, message_memory(PARTIAL_SIZE)};
        return;
    }
    WireResults *results = message_select(reply, WIRE(REPLY__KIND_RESULTS));
    results->n_values = (size_t)__builtin_popcount(reduce->ops);
    results->values = message_memory(results->n_values * sizeof *results->values);
    *results->values = choose_number(actor.choices);
}

static void placement_fill(WirePlacement *placement)
{
    bool is_new = !actor.arena || choose(actor.choices, 2);
    placement->arena = actor.arena += is_new;
    placement->arena_size = is_new ? ARENA_SIZE : 0;
}

static void opened_fill(WireOpened *opened)
{
    WireLayout *layout = opened->layout = MESSAGE_NEW(layout);
    opened->size = UINT64_C(4096) << choose(actor.choices, 52);
    layout->dtype = WIRE(DTYPE__DTYPE_FLOAT32);
    layout->fortran_order = choose_rarely(actor.choices, 2);
    layout->n_shape = choose(actor.choices, 6);
    layout->shape = message_memory(layout->n_shape * sizeof *layout->shape);
    for (size_t axis = 0; axis < layout->n_shape; axis++)
        layout->shape[axis] = choose_number(actor.choices);
}

static WireReply *reply_compose(const WireRequest *request, unsigned kind)
{
    WireReply *reply = MESSAGE_NEW(reply);
    bool is_honest = kind == request->kind_case;
    reply->id = request->id;
    if (request->flags & WIRE(REQUEST_FLAG__REQUEST_FLAG_TIMED) || kind == KIND(RECORD_EVENT)) {
        reply->timing = MESSAGE_NEW(timing);
        reply->timing->finished_ns = choose_number(actor.choices);
    }
    if (kind == KIND(HELLO)) {
        welcome_fill(message_select(reply, WIRE(REPLY__KIND_WELCOME)));
    } else if (kind == KIND(REDUCE) && is_honest) {
        reduction_fill(reply, request->reduce);
    } else if (kind == KIND(ALLOCATE) && (!is_honest || request->allocate->host)) {
        placement_fill(message_select(reply, WIRE(REPLY__KIND_PLACEMENT)));
    } else if (kind == KIND(OPEN)) {
        opened_fill(message_select(reply, WIRE(REPLY__KIND_OPENED)));
    } else if (kind == KIND(STATUS) || kind == KIND(TUNE)) {
        reply->kind_case = WIRE(REPLY__KIND_JSON);
        reply->json = "{}";
    } else if (kind == KIND(IS_CURRENT) || kind == KIND(LEAST_LOADED)) {
        reply->kind_case = WIRE(REPLY__KIND_NUMBER);
    }
    return reply;
}

static int arena_create(void)
{
    int fd = memfd_create("arena", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    require(ftruncate(fd, ARENA_SIZE) == 0);
    if (!choose_rarely(actor.choices, 16))
        require(fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0);
    return fd;
}

static void reply_send(const WireReply *reply, bool with_arena)
{
    struct frame_writer writer = {.max_frame = WIRE_MAX_REPLY_FRAME};
    fast_codec_check_pack(&reply->base);
    require(frame_writer_append(&writer, &reply->base) == 0);
    if (with_arena) {
        int fd = arena_create();
        frame_writer_pass(&writer, actor.fd, fd);
        close(fd);
    }
    frame_writer_flush(&writer, actor.fd);
    frame_writer_destroy(&writer);
}

static void raw_send(bool is_message)
{
    uint8_t frame[6 + 128] = {0, 0, 0, 0, 1 << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED};
    uint8_t size = frame[5] = (uint8_t)choose(actor.choices, 128), *body = frame + 6;
    frame[0] = size + 2;
    choose_bytes(actor.choices, body, size);
    fast_codec_check_unpack(&gpuoffload__wire__reply__descriptor, body, size);
    send(actor.fd, is_message ? frame : body, is_message ? size + 6u : size, MSG_NOSIGNAL);
}

static void notice_send(void)
{
    WireReply *notice = MESSAGE_NEW(reply);
    notice->kind_case = WIRE(REPLY__KIND_ARENA_RETIRED);
    notice->arena_retired = actor.arena - choose(actor.choices, 3);
    reply_send(notice, false);
}

static void request_answer(const WireRequest *request)
{
    enum mischief mischief = choose(actor.choices, MISCHIEF_CHOICES);
    unsigned kind =
        mischief == MISCHIEF_ANOTHER_KIND ? choose(actor.choices, 32) : request->kind_case;
    WireReply *reply = reply_compose(request, mischief == MISCHIEF_REFUSE ? 0 : kind);
    bool with_arena =
        reply->kind_case == WIRE(REPLY__KIND_PLACEMENT) && reply->placement->arena_size;
    if (mischief == MISCHIEF_REFUSE)
        reply->code = 1 + choose(actor.choices, 20);
    for (int more = mischief == MISCHIEF_SPOIL ? 1 + (int)choose(actor.choices, 3) : 0; more > 0;
         more--)
        message_spoil(&reply->base, actor.choices);
    if (mischief == MISCHIEF_RETIRE_ARENA)
        notice_send();
    if (mischief == MISCHIEF_REPEAT)
        reply_send(reply, with_arena);
    if (mischief == MISCHIEF_RAW_MESSAGE || mischief == MISCHIEF_RAW_BYTES)
        raw_send(mischief == MISCHIEF_RAW_MESSAGE);
    else if (mischief == MISCHIEF_POSTPONE)
        actor.postponed = reply;
    else
        reply_send(reply, with_arena != (mischief == MISCHIEF_DESCRIPTOR));
}

bool actor_answer(void)
{
    while (actor.fd >= 0) {
        ProtobufCMessage *message;
        struct error error;
        struct frame_descriptors descriptors;
        int status = frame_reader_next(&actor.reader, &gpuoffload__wire__request__descriptor,
                                       &scratch, &message, &error);
        require_that(status >= 0, "a well-formed request: %s", error.message);
        if (status == 0 && frame_reader_receive(&actor.reader, actor.fd, &descriptors) <= 0)
            return false;
        if (status > 0 && ((const WireRequest *)message)->id != 0) {
            request_answer((const WireRequest *)message);
            return true;
        }
    }
    return false;
}

void actor_signal_sleep(uint32_t number)
{
    actor.sleeps_until_signal = number;
}

bool actor_take_signal(void)
{
    bool had_signal = actor.has_signal;
    actor.has_signal = false;
    return had_signal;
}

EXPORTED int connect(int fd, __CONST_SOCKADDR_ARG addr, socklen_t len)
{
    (void)addr;
    (void)len;
    int ends[2];
    require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0);
    require(dup3(ends[0], fd, O_CLOEXEC) == fd && close(ends[0]) == 0);
    actor.fd = ends[1];
    return 0;
}

/* So that every wait comes to poll(). */
EXPORTED ssize_t recv(int fd, void *buf, size_t n, int flags)
{
    return recvfrom(fd, buf, n, flags | MSG_DONTWAIT, NULL, NULL);
}

/* With nothing left to say, it hangs up: no wait may outlast that. */
EXPORTED int poll(struct pollfd *fds, nfds_t nfds, int timeout)
{
    (void)timeout;
    if (actor.sleeps_until_signal > 0 && --actor.sleeps_until_signal == 0) {
        actor.has_signal = true;
        errno = EINTR;
        return -1;
    }
    int ready;
    while ((ready = (int)syscall(SYS_ppoll, fds, nfds, &(struct timespec){0}, NULL, 0)) == 0) {
        require_that(actor.fd >= 0, "no sleep once the daemon has gone");
        if (actor_answer())
            continue;
        if (actor.postponed)
            reply_send(actor.postponed, false);
        else
            actor_hang_up();
        actor.postponed = NULL;
    }
    return ready;
}

EXPORTED int ppoll(struct pollfd *fds, nfds_t nfds, const struct timespec *timeout,
                   const sigset_t *ss)
{
    (void)timeout;
    (void)ss;
    return poll(fds, nfds, -1);
}
