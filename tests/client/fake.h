/*
 * A daemon played by the test, on a socket of its own, for the replies and the timing that a real
 * one cannot be made to give. The test takes requests and answers them by hand. For a call that
 * blocks, it first scripts the answers, and a thread gives them.
 */
#ifndef TESTS_CLIENT_FAKE_H
#define TESTS_CLIENT_FAKE_H

#include "proto/frame_reader.h"
#include "proto/frame_writer.h"
#include "proto/wire.h"
#include "tests/client/probe.h"

#define FAKE_WINDOW 4096
#define FAKE_DEVICES 2

/* The answer to the next request that has an id. */
struct cue {
    WireReply reply;
    int fd; /* passed with it and then closed, unless 0 */
};

struct fake {
    char folder[32], path[64];
    int listener, socket;
    struct frame_reader reader;
    struct frame_writer writer;
    struct frame_scratch scratch;
    size_t frame_count; /* whole frames taken */
    bool knows_rings;   /* otherwise it refuses them unseen, whenever the library asks */

    struct errand player;
    struct cue cues[2];
    size_t cue_count;

    WireWelcome welcome;
    WireDevice device, *devices[FAKE_DEVICES];

    /* Made by fake_connect(). */
    struct gpuoffload *gpu;
    struct gpuoffload_stream *stream;
    struct gpuoffload_buffer *buffer; /* on a device */
};

/* cmocka fixtures. The first only listens; the second also connects, with FAKE_WINDOW. */
int fake_set_up_listening(void **state);
int fake_set_up(void **state);
int fake_tear_down(void **state);

#define fake_test(test) cmocka_unit_test_setup_teardown(test, fake_set_up, fake_tear_down)
#define listening_test(test)                                                                       \
    cmocka_unit_test_setup_teardown(test, fake_set_up_listening, fake_tear_down)

/* Greets with `welcome` and returns what gpuoffload_connect() did. */
int fake_greet(struct fake *fake, const struct gpuoffload_connect_options *options);

/* Ends any earlier connection, and makes one with a stream and a buffer. */
void fake_connect(struct fake *fake, uint32_t window);

void fake_hang_up(struct fake *fake);

/* The next request, which must be of this kind. It lasts until another is taken. */
const WireRequest *fake_take(struct fake *fake, Gpuoffload__Wire__Request__KindCase kind);

/* Whether no request is waiting. If one is, it is lost. */
bool fake_is_idle(struct fake *fake);

void fake_send(struct fake *fake, const WireReply *reply, int fd);
void fake_answer(struct fake *fake, uint64_t id, int status, const char *message);
WireReply reply_of(int status, const char *message);

/* Between these, a thread answers as scripted. It accepts a client first if there is none. */
void fake_play(struct fake *fake, const struct cue *cues, size_t count);
void fake_play_one(struct fake *fake, WireReply reply);
void fake_finish(struct fake *fake);

/* Submits a small fill. */
int fake_fill(struct fake *fake, const struct gpuoffload_submit *submit);

/* Submits one and takes it. Returns its id. */
uint64_t fake_fill_and_take(struct fake *fake, const struct gpuoffload_submit *submit);

#endif
