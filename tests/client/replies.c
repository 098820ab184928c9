/* Replies that are late, damaged or impossible, and the arenas that good ones bring. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/client/fake.h"

#define ARENA_SIZE (64 << 10)

static int arena_file(off_t size, int seals)
{
    int fd = memfd_create("fake", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    require(fd > 0 && ftruncate(fd, size) == 0 && fcntl(fd, F_ADD_SEALS, seals) == 0);
    return fd;
}

struct offer {
    uint64_t arena, offset, arena_size;
    int fd;
    const WireReply *pinning; /* the answer to pin_arena, if one is expected */
};

static int allocate(struct fake *fake, uint64_t size, struct offer offer,
                    struct gpuoffload_buffer **buffer)
{
    WirePlacement placement = WIRE(PLACEMENT__INIT);
    placement.arena = offer.arena;
    placement.offset = offer.offset;
    placement.arena_size = offer.arena_size;
    struct cue cues[2] = {{reply_of(0, ""), offer.fd}};
    cues[0].reply.kind_case = WIRE(REPLY__KIND_PLACEMENT);
    cues[0].reply.placement = &placement;
    if (offer.pinning)
        cues[1].reply = *offer.pinning;
    fake_play(fake, cues, offer.pinning ? 2 : 1);
    int status = gpuoffload_host_buffer_new(fake->gpu, size, 0, buffer);
    fake_finish(fake);
    return status;
}

static struct gpuoffload_buffer *allocate_in_new_arena(struct fake *fake, uint64_t arena)
{
    struct gpuoffload_buffer *buffer;
    WireReply pinned = reply_of(0, "");
    struct offer offer = {arena, 0, ARENA_SIZE, arena_file(ARENA_SIZE, F_SEAL_SHRINK), &pinned};
    assert_ok(allocate(fake, 256, offer, &buffer));
    return buffer;
}

static void retire(struct fake *fake, uint64_t arena)
{
    WireReply notice = reply_of(0, "");
    notice.kind_case = WIRE(REPLY__KIND_ARENA_RETIRED);
    notice.arena_retired = arena;
    fake_send(fake, &notice, 0);
    assert_ok(gpuoffload_dispatch(fake->gpu));
}

static void an_arena_is_mapped_while_in_use_or_unretired(void **state)
{
    struct fake *fake = *state;
    int descriptors = descriptors_count();
    struct gpuoffload_buffer *first = allocate_in_new_arena(fake, 1), *second;
    assert_int_equal(descriptors_count(), descriptors);
    char *base = gpuoffload_buffer_data(first);
    gpuoffload_buffer_free(first);
    assert_ok(allocate(fake, 0, (struct offer){1, 512}, &second));
    assert_ptr_equal(gpuoffload_buffer_data(second), base + 512);
    retire(fake, 1);
    retire(fake, 99);
    assert_true(address_is_mapped(base));
    gpuoffload_buffer_free(second);
    assert_false(address_is_mapped(base));

    first = allocate_in_new_arena(fake, 2);
    base = gpuoffload_buffer_data(first);
    gpuoffload_buffer_free(first);
    assert_true(address_is_mapped(base));
    retire(fake, 2);
    assert_false(address_is_mapped(base));
}

static void a_failed_pin_releases_the_buffer(void **state)
{
    struct fake *fake = *state;
    struct gpuoffload_buffer *buffer;
    WireReply refusal = reply_of(-ENOMEM, "cannot pin");
    int fd = arena_file(ARENA_SIZE, F_SEAL_SHRINK), copy = dup(fd);
    assert_fails(allocate(fake, 1, (struct offer){1, 0, ARENA_SIZE, fd, &refusal}, &buffer),
                 -ENOMEM, "cannot pin");
    assert_null(buffer);
    assert_int_equal(fake_take(fake, WIRE(REQUEST__KIND_RELEASE))->id, 0);
    /* This seal is refused while a writable mapping exists. */
    assert_int_equal(fcntl(copy, F_ADD_SEALS, F_SEAL_WRITE), 0);
    close(copy);
}

static void impossible_placements_end_the_connection(void **state)
{
    struct fake *fake = *state;
    int descriptors = descriptors_count();
    const struct {
        struct offer offer;
        const char *reason;
    } cases[] = {
        {{7, 0}, "unknown arena 7"},
        {{1, 8}, "offset 8"},
        {{1, ARENA_SIZE - 256}, "512 bytes at offset 65280"},
        {{1, UINT64_MAX - 255}, "offset 18446744073709551360"},
        {{2, 0, ARENA_SIZE}, "without a descriptor"},
        {{1, 0, ARENA_SIZE, arena_file(ARENA_SIZE, F_SEAL_SHRINK)}, "not new"},
        {{2, 0, ARENA_SIZE, arena_file(4096, F_SEAL_SHRINK)}, "sealed file of 65536"},
        {{2, 0, ARENA_SIZE, arena_file(ARENA_SIZE, 0)}, "sealed file"},
        {{2, 0, 256, arena_file(ARENA_SIZE, F_SEAL_SHRINK)}, "arena of 256"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct gpuoffload_buffer *good = allocate_in_new_arena(fake, 1), *bad;
        assert_fails(allocate(fake, 512, cases[i].offer, &bad), -EPROTO, cases[i].reason);
        assert_fails(fake_fill(fake, NULL), -EPROTO, cases[i].reason);
        assert_true(address_is_mapped(gpuoffload_buffer_data(good)));
        gpuoffload_buffer_free(good);
        fake_connect(fake, FAKE_WINDOW);
    }
    assert_int_equal(descriptors_count(), descriptors);
}

static void a_descriptor_nobody_asked_for_is_closed(void **state)
{
    struct fake *fake = *state;
    int descriptors = descriptors_count();
    WireReply notice = reply_of(0, "");
    fake_send(fake, &notice, arena_file(1, 0));
    assert_fails(gpuoffload_dispatch(fake->gpu), -EPROTO, "descriptor");
    assert_int_equal(descriptors_count(), descriptors);
}

static int reduce_answered_by(struct fake *fake, uint32_t flags, WireReply reply)
{
    fake_connect(fake, FAKE_WINDOW);
    struct gpuoffload_reduce_options options = {.size = sizeof options, .flags = flags};
    struct gpuoffload_submit submit = {.size = sizeof submit, .flags = GPUOFFLOAD_BLOCK};
    fake_play_one(fake, reply);
    int status = gpuoffload_reduce(fake->stream, gpuoffload_buffer_view(fake->buffer),
                                   GPUOFFLOAD_SUM | GPUOFFLOAD_MAX, &options, &submit);
    fake_finish(fake);
    return status;
}

static void results_must_match_the_request(void **state)
{
    uint64_t values[100] = {0};
    WireResults results = WIRE(RESULTS__INIT);
    results.values = values;
    WireReply reply = reply_of(0, "");
    assert_fails(reduce_answered_by(*state, 0, reply), -EPROTO, "2 results");
    reply.kind_case = WIRE(REPLY__KIND_RESULTS);
    reply.results = &results;
    results.n_values = COUNT_OF(values);
    assert_fails(reduce_answered_by(*state, 0, reply), -EPROTO, "2 results");
    results.n_values = 2;
    assert_ok(reduce_answered_by(*state, 0, reply));
    assert_fails(reduce_answered_by(*state, GPUOFFLOAD_PARTIAL, reply), -EPROTO, "partial");
    reply.kind_case = WIRE(REPLY__KIND_PARTIAL);
    reply.partial = (ProtobufCBinaryData){sizeof values, (uint8_t *)values};
    assert_fails(reduce_answered_by(*state, GPUOFFLOAD_PARTIAL, reply), -EPROTO, "512 bytes");
}

static void impossible_names_and_numbers_are_refused(void **state)
{
    struct fake *fake = *state;
    WireReply reply = reply_of(0, "");
    reply.kind_case = WIRE(REPLY__KIND_NUMBER);
    reply.number = FAKE_DEVICES;
    fake_play_one(fake, reply);
    assert_fails(gpuoffload_device_least_loaded(fake->gpu), -EPROTO, "below 2");
    fake_finish(fake);
    const struct {
        size_t rank;
        uint64_t length;
        uint32_t device;
    } cases[] = {{65, 0, 0}, {2, 3, 0}, {2, UINT64_C(1) << 32, 0}, {2, 2, FAKE_DEVICES}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        WireLayout layout = WIRE(LAYOUT__INIT);
        layout.dtype = WIRE(DTYPE__DTYPE_INT32);
        layout.n_shape = cases[i].rank;
        layout.shape = (uint64_t[65]){cases[i].length, cases[i].length};
        WireOpened opened = WIRE(OPENED__INIT);
        opened.layout = &layout;
        opened.device = cases[i].device;
        opened.size = 32;
        reply.kind_case = WIRE(REPLY__KIND_OPENED);
        reply.opened = &opened;
        fake_connect(fake, FAKE_WINDOW);
        fake_play_one(fake, reply);
        struct gpuoffload_buffer *buffer;
        assert_fails(gpuoffload_open(fake->gpu, "a", 0, &buffer), -EPROTO, "impossible");
        fake_finish(fake);
    }
}

static void damaged_frames_fail_what_is_pending(void **state)
{
    struct fake *fake = *state;
    const struct {
        uint8_t bytes[8];
        const char *reason;
    } cases[] = {
        {{0xff, 0xff, 0xff, 0x7f}, "over the limit"},
        {{4, 0, 0, 0, 0x0a, 9, 0, 0}, "not a batch"},
        {{4, 0, 0, 0, 0x0a, 2, 0x08, 0x80}, "malformed"},
        {{4, 0, 0, 0, 0x0a, 2, 0x08, 99}, "request 99"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        fake_fill_and_take(fake, NULL);
        assert_int_equal(write(fake->socket, cases[i].bytes, 8), 8);
        assert_fails(gpuoffload_stream_wait(fake->stream, PATIENCE_MS), -EPROTO, cases[i].reason);
        fake_connect(fake, FAKE_WINDOW);
    }
}

/* An unknown field of the batch, an unknown notice, and a reply with an unknown field. */
static void additions_from_the_future_arrive_byte_by_byte(void **state)
{
    struct fake *fake = *state;
    uint8_t id = (uint8_t)fake_fill_and_take(fake, NULL);
    const uint8_t frame[] = {12, 0, 0, 0, 0x10, 1, 0x0a, 2, 0x78, 1, 0x0a, 4, 0x08, id, 0x78, 1};
    for (size_t i = 0; i < sizeof frame; i++) {
        assert_fails(gpuoffload_stream_wait(fake->stream, 0), -ETIMEDOUT, "timed out");
        assert_int_equal(write(fake->socket, &frame[i], 1), 1);
    }
    assert_ok(gpuoffload_stream_wait(fake->stream, 0));
}

static void late_replies_are_dropped(void **state)
{
    struct fake *fake = *state;
    char *json;
    assert_fails(gpuoffload_status(fake->gpu, 1, &json), -ETIMEDOUT, "timed out");
    WireReply reply = reply_of(0, "");
    reply.id = fake_take(fake, WIRE(REQUEST__KIND_STATUS))->id;
    assert_int_equal(fake_take(fake, WIRE(REQUEST__KIND_CANCEL))->cancel->request, reply.id);
    reply.kind_case = WIRE(REPLY__KIND_JSON);
    reply.json = "{}";
    struct gpuoffload_operation *operation;
    struct gpuoffload_submit submit = {.size = sizeof submit, .operation = &operation};
    uint64_t id = fake_fill_and_take(fake, &submit);
    assert_fails(gpuoffload_operation_wait(operation, 1), -ETIMEDOUT, "timed out");
    gpuoffload_operation_free(operation);
    fake_send(fake, &reply, 0);
    fake_answer(fake, id, 0, "");
    assert_ok(gpuoffload_wait(fake->gpu, PATIENCE_MS));
    assert_null(json);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fake_test(an_arena_is_mapped_while_in_use_or_unretired),
        fake_test(a_failed_pin_releases_the_buffer),
        fake_test(impossible_placements_end_the_connection),
        fake_test(a_descriptor_nobody_asked_for_is_closed),
        fake_test(results_must_match_the_request),
        fake_test(impossible_names_and_numbers_are_refused),
        fake_test(damaged_frames_fail_what_is_pending),
        fake_test(additions_from_the_future_arrive_byte_by_byte),
        fake_test(late_replies_are_dropped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
