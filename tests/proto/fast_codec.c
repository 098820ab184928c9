/* Holds the fast codec to protobuf-c, on seeded messages and on damaged copies of them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "proto/fast_codec.h"

#define TRIALS 20000
#define ROOM 512

static unsigned short seed[3] = {1, 2, 3};

static bool one_in(long chances)
{
    return nrand48(seed) % chances == 0;
}

/* Often 0, mostly short, and of every length. */
static uint64_t number_draw(void)
{
    uint64_t bits = (uint64_t)jrand48(seed) << 32 ^ (uint32_t)jrand48(seed);
    return one_in(4) ? 0 : bits >> (one_in(4) ? nrand48(seed) % 64 : 50);
}

/* Whatever the fast codec accepts, protobuf-c reads as the same message. Returns whether it did. */
static bool unpacking_agrees(const ProtobufCMessageDescriptor *descriptor, const uint8_t *bytes,
                             size_t size)
{
    uint8_t *exact = malloc(size ? size : 1), ours[ROOM], theirs[ROOM];
    assert_non_null(exact);
    memcpy(exact, bytes, size);
    union fast_codec_message storage;
    const ProtobufCMessage *quick = fast_codec_unpack(descriptor, exact, size, &storage);
    free(exact);
    if (!quick)
        return false;
    ProtobufCMessage *full = protobuf_c_message_unpack(descriptor, NULL, size, bytes);
    assert_non_null(full);
    size = protobuf_c_message_pack(full, theirs);
    assert_int_equal(protobuf_c_message_pack(quick, ours), size);
    assert_memory_equal(ours, theirs, size);
    protobuf_c_message_free_unpacked(full, NULL);
    return true;
}

/* Returns whether the fast codec was taken both ways. */
static bool message_agrees(const ProtobufCMessage *message)
{
    uint8_t ours[FAST_CODEC_ROOM], theirs[ROOM];
    size_t size = protobuf_c_message_pack(message, theirs), quick = fast_codec_pack(message, ours);
    if (quick) {
        assert_int_equal(quick, size);
        assert_memory_equal(ours, theirs, size);
    }
    bool taken = unpacking_agrees(message->descriptor, theirs, size) && quick;
    for (int damage = 0; damage < 3 && size > 0; damage++) {
        size_t at = (size_t)nrand48(seed) % size;
        unpacking_agrees(message->descriptor, theirs, at);
        theirs[at] ^= (uint8_t)(1 << nrand48(seed) % 8);
        unpacking_agrees(message->descriptor, theirs, size);
    }
    return taken;
}

static void test_requests(void **state)
{
    (void)state;
    int taken = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        uint64_t shape[5];
        int64_t strides[5];
        for (int i = 0; i < 5; i++) {
            shape[i] = number_draw();
            strides[i] = (int64_t)(one_in(2) ? number_draw() : 0 - number_draw());
        }
        WireView view = WIRE(VIEW__INIT);
        view = (WireView){view.base,
                          number_draw(),
                          number_draw(),
                          (uint32_t)number_draw(),
                          (size_t)nrand48(seed) % 6,
                          shape,
                          (size_t)nrand48(seed) % 6,
                          strides};
        WireReduce reduce = WIRE(REDUCE__INIT);
        reduce.source = one_in(20) ? NULL : &view;
        reduce.ops = (uint32_t)number_draw();
        reduce.flags = (uint32_t)number_draw();
        reduce.axis = one_in(20);
        WireProgram program = WIRE(PROGRAM__INIT);
        reduce.program = one_in(20) ? &program : NULL;
        reduce.ddof = number_draw();
        reduce.correction = one_in(20) ? -1.5 : 0;
        reduce.axes = one_in(20) ? 5 : 0;
        *(one_in(2)   ? &reduce.mask
          : one_in(2) ? &reduce.second
                      : &reduce.segments) = one_in(10) ? &view : NULL;
        WireRequest request = WIRE(REQUEST__INIT);
        request.id = number_draw();
        request.stream = number_draw();
        request.flags = (uint32_t)number_draw();
        request.kind_case = WIRE(REQUEST__KIND_REDUCE);
        request.reduce = &reduce;
        taken += message_agrees(&request.base);
    }
    assert_in_range(taken, TRIALS / 4, TRIALS - 1);
}

static void test_replies(void **state)
{
    (void)state;
    int taken = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        uint64_t values[18];
        for (int i = 0; i < 18; i++)
            values[i] = number_draw();
        WireResults results = WIRE(RESULTS__INIT);
        results = (WireResults){results.base, number_draw(), (size_t)nrand48(seed) % 19, values};
        WireTiming timing = WIRE(TIMING__INIT);
        WireReply reply = WIRE(REPLY__INIT);
        reply.id = number_draw();
        reply.code = one_in(20);
        reply.message = one_in(20) ? "why" : "";
        reply.timing = one_in(20) ? &timing : NULL;
        reply.warnings = one_in(20);
        reply.kind_case = one_in(4) ? WIRE(REPLY__KIND__NOT_SET) : WIRE(REPLY__KIND_RESULTS);
        reply.results = &results;
        taken += message_agrees(&reply.base);
    }
    assert_in_range(taken, TRIALS / 4, TRIALS - 1);
}

/* The fast codec would drop a new field in silence. Teach it to give up on one, then count it here.
 */
static void test_knows_every_field(void **state)
{
    (void)state;
    const ProtobufCMessageDescriptor *outer[] = {&gpuoffload__wire__request__descriptor,
                                                 &gpuoffload__wire__reply__descriptor};
    for (int i = 0; i < 2; i++) {
        int plain = 0;
        for (unsigned field = 0; field < outer[i]->n_fields; field++)
            plain += !(outer[i]->fields[field].flags & PROTOBUF_C_FIELD_FLAG_ONEOF);
        assert_int_equal(plain, i == 0 ? 3 : 5);
    }
    assert_int_equal(gpuoffload__wire__reduce__descriptor.n_fields, 12);
    assert_int_equal(gpuoffload__wire__view__descriptor.n_fields, 5);
    assert_int_equal(gpuoffload__wire__results__descriptor.n_fields, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_requests),
                                       cmocka_unit_test(test_replies),
                                       cmocka_unit_test(test_knows_every_field)};
    return cmocka_run_group_tests_name("fast_codec", tests, NULL, NULL);
}
