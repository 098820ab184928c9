/* A ring and a socket together are one stream of bytes, whatever either end does and when. */
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "proto/frame_reader.h"
#include "proto/frame_writer.h"
#include "tests/unit/unit.h"

#define MESSAGES 100000

struct conduit {
    struct ring ring;
    int ends[2];
    struct frame_writer writer;
    struct frame_reader reader;
    struct frame_scratch scratch;
    struct random *meddler; /* lets the sender act just before the socket is read */
    uint64_t written, read, by_ring, by_socket;
};

static struct conduit conduit;

static int conduit_set_up(void **state)
{
    (void)state;
    conduit = (struct conduit){.writer.max_frame = WIRE_MAX_REPLY_FRAME,
                               .reader.max_frame = WIRE_MAX_REPLY_FRAME};
    conduit.reader.ring.ring = &conduit.ring;
    ring_join(&conduit.writer.ring, &conduit.ring);
    return socketpair(AF_UNIX, SOCK_STREAM, 0, conduit.ends);
}

static int conduit_tear_down(void **state)
{
    (void)state;
    frame_writer_destroy(&conduit.writer);
    frame_reader_destroy(&conduit.reader);
    frame_scratch_clear(&conduit.scratch);
    return close(conduit.ends[0]) | close(conduit.ends[1]);
}

/* Now and then a message is too large for the ring, or for the buffers that are kept. */
static bool sender_step(struct random *random)
{
    static uint8_t padding[80000];
    WireReply reply = WIRE(REPLY__INIT);
    if (conduit.written < MESSAGES && frame_writer_pending(&conduit.writer) < sizeof padding) {
        reply.id = ++conduit.written;
        reply.kind_case = WIRE(REPLY__KIND_PARTIAL);
        reply.partial.data = padding;
        reply.partial.len =
            random_between(random, 0, random_one_in(random, 200) ? sizeof padding : 2000);
        if (frame_writer_append(&conduit.writer, &reply.base) < 0)
            return false;
    }
    size_t before = frame_writer_pending(&conduit.writer);
    frame_writer_offer(&conduit.writer);
    size_t left = frame_writer_pending(&conduit.writer);
    conduit.by_ring += before - left;
    if (random_one_in(random, 2))
        return true;
    int status = frame_writer_flush(&conduit.writer, conduit.ends[0]);
    conduit.by_socket += left - frame_writer_pending(&conduit.writer);
    return status == 0 || status == -EAGAIN;
}

ssize_t recvmsg(int fd, struct msghdr *message, int flags)
{
    for (int step = 0; conduit.meddler && step < 2; step++)
        assert_true(sender_step(conduit.meddler));
    return syscall(SYS_recvmsg, fd, message, flags);
}

static bool sender_is_done(void)
{
    return conduit.written == MESSAGES && frame_writer_pending(&conduit.writer) == 0;
}

/* A trusting receiver would never end if the ring were wrongly silent. */
static void receiver_step(struct random *random, bool is_trusting)
{
    struct frame_descriptors descriptors;
    ProtobufCMessage *message;
    struct error error;
    if (!is_trusting || !ring_is_silent(&conduit.reader.ring)) {
        ssize_t size = frame_reader_receive(&conduit.reader, conduit.ends[1], &descriptors);
        assert_true(size > 0 || size == -EAGAIN);
    }
    for (int status;
         (status = frame_reader_next(&conduit.reader, &gpuoffload__wire__reply__descriptor,
                                     &conduit.scratch, &message, &error)) != 0;) {
        assert_int_equal(status, 1);
        assert_int_equal(((WireReply *)message)->id, ++conduit.read);
    }
    if (!random_one_in(random, 8))
        ring_open(&conduit.reader.ring);
    else
        ring_close(&conduit.reader.ring);
}

static void any_interleaving_keeps_the_order(void **state)
{
    (void)state;
    static struct random random = {1};
    conduit.meddler = &random;
    for (int steps = 0; conduit.read < MESSAGES; steps++) {
        assert_true(steps < 20 * MESSAGES);
        if (random_one_in(&random, 3))
            assert_true(sender_step(&random));
        else
            receiver_step(&random, sender_is_done() || random_one_in(&random, 2));
    }
    assert_true(conduit.by_ring > 1000 * RING_CAPACITY && conduit.by_socket > 1000 * RING_CAPACITY);
}

static void *sender_run(void *context)
{
    struct random random = {2};
    while (!sender_is_done() && sender_step(&random))
        sched_yield();
    return context;
}

static void two_threads_keep_the_order(void **state)
{
    (void)state;
    pthread_t sender;
    struct random random = {3};
    assert_int_equal(pthread_create(&sender, NULL, sender_run, NULL), 0);
    while (conduit.read < MESSAGES) {
        receiver_step(&random, true);
        if (ring_is_silent(&conduit.reader.ring))
            sched_yield();
    }
    assert_int_equal(pthread_join(sender, NULL), 0);
    assert_true(conduit.by_ring > 0 && conduit.by_socket > 0);
}

static void it_holds_its_capacity_and_no_more(void **state)
{
    (void)state;
    static uint8_t bytes[RING_CAPACITY + 1];
    struct ring_sender *sender = &conduit.writer.ring;
    struct ring_receiver *receiver = &conduit.reader.ring;
    assert_false(ring_put(sender, bytes, 1));
    ring_open(receiver);
    assert_false(ring_put(sender, bytes, RING_CAPACITY + 1));
    assert_true(ring_put(sender, bytes, RING_CAPACITY));
    assert_false(ring_put(sender, bytes, 1));
    assert_int_equal(ring_take(receiver, bytes, 5), 5);
    assert_true(ring_put(sender, bytes, 5));
    conduit.ring.end += 2;
    assert_int_equal(ring_take(receiver, bytes, sizeof bytes), -EPROTO);
    conduit.ring.end -= 2;
    ring_close(receiver);
    assert_int_equal(ring_take(receiver, bytes, sizeof bytes), RING_CAPACITY);
    assert_false(ring_put(sender, bytes, 1));
}

#define conduit_test(test) cmocka_unit_test_setup_teardown(test, conduit_set_up, conduit_tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        conduit_test(any_interleaving_keeps_the_order),
        conduit_test(two_threads_keep_the_order),
        conduit_test(it_holds_its_capacity_and_no_more),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
