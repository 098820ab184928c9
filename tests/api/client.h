/*
 * One test's connection. It owns the arrays, streams and events that the test makes, so that a
 * failed assertion leaks nothing and no test ends in a list of calls to free.
 */
#ifndef TESTS_API_CLIENT_H
#define TESTS_API_CLIENT_H

#include "tests/support/check.h"

/* ThreadSanitizer makes each byte cost several, and each access many times more. */
#ifdef __SANITIZE_THREAD__
#define THREAD_SANITIZED true
#else
#define THREAD_SANITIZED false
#endif

struct client {
    struct gpuoffload *gpu;
    struct gpuoffload_stream *stream;
    int device; /* of `stream` */
    bool simulated;
    uint64_t longest; /* the most elements that a random array should have */
    uint64_t shift;   /* elements left unused before each new array, to vary its alignment */
    struct random random;
    struct possession *possessions;
};

/* A test whose state is a client of $GPUOFFLOAD_SOCKET, seeded by the test's name. */
#define CLIENT_TEST(function)                                                                      \
    cmocka_unit_test_prestate_setup_teardown(function, client_setup, client_teardown, #function)

int client_setup(void **state);
int client_teardown(void **state);

/* Takes over the connection. */
struct client *client_new(struct gpuoffload *gpu, const char *seed);
void client_free(struct client *client);

/* Releases its possessions, newest first. */
void client_release(struct client *client);

/* These are the client's possessions. */
void *client_allocate(struct client *client, size_t size);
struct gpuoffload_buffer *client_buffer(struct client *client, int device, uint64_t size);
struct gpuoffload_buffer *client_open(struct client *client, const char *name);
struct gpuoffload_stream *client_stream(struct client *client, int device);
struct gpuoffload_event *client_event(struct client *client);
struct gpuoffload_plan *client_plan(struct client *client);
struct gpuoffload_view client_expression(struct client *client, const char *text,
                                         const struct gpuoffload_variable *variables, size_t count);

/* Options for one submission, which leaves its handle in *submit->operation. */
const struct gpuoffload_submit *client_tracked(struct client *client, uint32_t flags);

/* The status of the operation that was submitted with `tracked`, once it has ended. */
int tracked_wait(const struct gpuoffload_submit *tracked);

/* The client's device or GPUOFFLOAD_HOST, at random. */
int client_any_place(struct client *client);

extern const struct gpuoffload_submit blocking;

#endif
