#include "tests/client/fake.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

int fake_set_up_listening(void **state)
{
    struct fake *fake = *state = check_allocate(sizeof *fake);
    snprintf(fake->folder, sizeof fake->folder, "/tmp/gpuoffload-fake-XXXXXX");
    require(mkdtemp(fake->folder));
    snprintf(fake->path, sizeof fake->path, "%s/socket", fake->folder);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path, fake->path, sizeof fake->path);
    fake->socket = -1;
    fake->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    require(bind(fake->listener, (struct sockaddr *)&address, sizeof address) == 0);
    require(listen(fake->listener, 0) == 0);
    fake->reader.max_frame = WIRE_MAX_REQUEST_FRAME;
    fake->writer.max_frame = WIRE_MAX_REPLY_FRAME;
    fake->device = (WireDevice)WIRE(DEVICE__INIT);
    fake->device.backend = "cpu";
    fake->devices[0] = fake->devices[1] = &fake->device;
    fake->welcome = (WireWelcome)WIRE(WELCOME__INIT);
    fake->welcome.version = WIRE_VERSION;
    fake->welcome.window = FAKE_WINDOW;
    fake->welcome.n_devices = FAKE_DEVICES;
    fake->welcome.devices = fake->devices;
    return 0;
}

int fake_set_up(void **state)
{
    fake_set_up_listening(state);
    fake_connect(*state, FAKE_WINDOW);
    return 0;
}

void fake_hang_up(struct fake *fake)
{
    if (fake->socket >= 0)
        close(fake->socket);
    fake->socket = -1;
    frame_reader_destroy(&fake->reader);
    frame_writer_destroy(&fake->writer);
    fake->writer.ring = (struct ring_sender){0};
    frame_scratch_clear(&fake->scratch);
}

static void fake_disconnect(struct fake *fake)
{
    gpuoffload_disconnect(fake->gpu);
    gpuoffload_stream_free(fake->stream);
    gpuoffload_buffer_free(fake->buffer);
    fake->gpu = NULL;
    fake->stream = NULL;
    fake->buffer = NULL;
    fake_hang_up(fake);
}

int fake_tear_down(void **state)
{
    struct fake *fake = *state;
    fake_disconnect(fake);
    close(fake->listener);
    unlink(fake->path);
    rmdir(fake->folder);
    free(fake);
    return 0;
}

static const WireRequest *fake_next(struct fake *fake, int timeout_ms)
{
    for (;;) {
        ProtobufCMessage *message;
        struct error error;
        int status = frame_reader_next(&fake->reader, &gpuoffload__wire__request__descriptor,
                                       &fake->scratch, &message, &error);
        require(status >= 0);
        if (status == 1) {
            fake->frame_count += fake->reader.frame_left == 0;
            const WireRequest *request = (const WireRequest *)message;
            if (fake->knows_rings || request->kind_case != WIRE(REQUEST__KIND_NEW_RINGS))
                return request;
            fake_answer(fake, request->id, -EOPNOTSUPP, "");
            continue;
        }
        if (!fd_is_readable(fake->socket, timeout_ms))
            return NULL;
        struct frame_descriptors descriptors;
        require(frame_reader_receive(&fake->reader, fake->socket, &descriptors) > 0);
    }
}

const WireRequest *fake_take(struct fake *fake, Gpuoffload__Wire__Request__KindCase kind)
{
    const WireRequest *request = fake_next(fake, PATIENCE_MS);
    require(request && request->kind_case == kind);
    return request;
}

bool fake_is_idle(struct fake *fake)
{
    return !fake_next(fake, 0);
}

void fake_send(struct fake *fake, const WireReply *reply, int fd)
{
    require(frame_writer_append(&fake->writer, &reply->base) == 0);
    if (fd) {
        require(frame_writer_pass(&fake->writer, fake->socket, fd) == 0);
        close(fd);
    }
    while (frame_writer_flush(&fake->writer, fake->socket) == -EAGAIN)
        require(poll(&(struct pollfd){fake->socket, POLLOUT}, 1, PATIENCE_MS) == 1);
}

WireReply reply_of(int status, const char *message)
{
    WireReply reply = WIRE(REPLY__INIT);
    reply.code = wire_code_from_errno(status);
    reply.message = (char *)message;
    return reply;
}

void fake_answer(struct fake *fake, uint64_t id, int status, const char *message)
{
    WireReply reply = reply_of(status, message);
    reply.id = id;
    fake_send(fake, &reply, 0);
}

static int fake_give_cues(void *context)
{
    struct fake *fake = context;
    if (fake->socket < 0) {
        require(fd_is_readable(fake->listener, PATIENCE_MS));
        fake->socket = accept4(fake->listener, NULL, NULL, SOCK_CLOEXEC);
    }
    for (struct cue *cue = fake->cues; cue < fake->cues + fake->cue_count;) {
        const WireRequest *request = fake_next(fake, PATIENCE_MS);
        require(request);
        if (request->id == 0)
            continue;
        cue->reply.id = request->id;
        fake_send(fake, &cue->reply, cue->fd);
        cue++;
    }
    return 0;
}

void fake_play(struct fake *fake, const struct cue *cues, size_t count)
{
    require(count <= COUNT_OF(fake->cues));
    memcpy(fake->cues, cues, count * sizeof *cues);
    fake->cue_count = count;
    errand_start(&fake->player, fake_give_cues, fake);
}

void fake_play_one(struct fake *fake, WireReply reply)
{
    fake_play(fake, &(struct cue){reply}, 1);
}

void fake_finish(struct fake *fake)
{
    errand_finish(&fake->player);
}

int fake_greet(struct fake *fake, const struct gpuoffload_connect_options *options)
{
    fake_disconnect(fake);
    WireReply reply = reply_of(0, "");
    reply.kind_case = WIRE(REPLY__KIND_WELCOME);
    reply.welcome = &fake->welcome;
    fake_play_one(fake, reply);
    int status = gpuoffload_connect(options, &fake->gpu);
    fake_finish(fake);
    return status;
}

void fake_connect(struct fake *fake, uint32_t window)
{
    fake->welcome.window = window;
    struct gpuoffload_connect_options options = {.size = sizeof options, .socket = fake->path};
    assert_ok(fake_greet(fake, &options));
    fake_play(fake, (struct cue[]){{reply_of(0, "")}, {reply_of(0, "")}}, 2);
    assert_ok(gpuoffload_stream_new(fake->gpu, 0, &fake->stream));
    assert_ok(gpuoffload_device_buffer_new(fake->gpu, 0, 4096, &fake->buffer));
    fake_finish(fake);
}

int fake_fill(struct fake *fake, const struct gpuoffload_submit *submit)
{
    return gpuoffload_fill(fake->stream, gpuoffload_bytes(fake->buffer, 0, 1), "x", submit);
}

uint64_t fake_fill_and_take(struct fake *fake, const struct gpuoffload_submit *submit)
{
    assert_ok(fake_fill(fake, submit));
    return fake_take(fake, WIRE(REQUEST__KIND_FILL))->id;
}
