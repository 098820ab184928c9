#include "daemon/request/route.h"

#include "daemon/buffer/arena.h"
#include "daemon/name/open.h"
#include "daemon/name/publish.h"
#include "daemon/quota/loop_time_limit.h"
#include "daemon/request/allocate.h"
#include "daemon/request/precheck.h"
#include "daemon/request/status.h"
#include "daemon/session/client.h"
#include "daemon/session/rings.h"
#include "daemon/stream/event.h"
#include "daemon/stream/plan.h"
#include "daemon/tuning/tuner.h"

#define KIND(name) WIRE(REQUEST__KIND_##name)
#define KNOWN_FLAGS                                                                                \
    (WIRE(REQUEST_FLAG__REQUEST_FLAG_TIMED) | WIRE(REQUEST_FLAG__REQUEST_FLAG_SELF_ACKNOWLEDGING))

/* No smaller request takes much more than a turn to unpack, and only a plan needs to be larger. */
#define LARGE_BYTES 4096

static struct frame_scratch scratch;

/* A request is an operation of a stream, or has a handler. A handler that returns 0 has replied,
 * or will; if it fails, it has done nothing and the error is the reply. */
static const struct route {
    const struct operation_type *operation;
    int (*handle)(struct client *client, const WireRequest *request, struct error *error);
} routes[] = {
    [KIND(REDUCE)] = {&reduce_operation},
    [KIND(COPY)] = {&copy_operation},
    [KIND(FILL)] = {&fill_operation},
    [KIND(HISTOGRAM)] = {&histogram_operation},
    [KIND(RECORD_EVENT)] = {&record_operation},
    [KIND(AWAIT_EVENT)] = {&await_operation},
    [KIND(RUN_PLAN)] = {&replay_operation},
    [KIND(ACKNOWLEDGE)] = {.handle = stream_handle_acknowledge},
    [KIND(RELEASE)] = {.handle = object_handle_release},
    [KIND(ALLOCATE)] = {.handle = allocation_handle},
    [KIND(PIN_ARENA)] = {.handle = arena_handle_pin},
    [KIND(HELLO)] = {.handle = client_handle_hello},
    [KIND(NEW_STREAM)] = {.handle = stream_handle_new},
    [KIND(NEW_EVENT)] = {.handle = event_handle_new},
    [KIND(NEW_PLAN)] = {.handle = plan_handle_new},
    [KIND(PUBLISH)] = {.handle = publication_handle},
    [KIND(OPEN)] = {.handle = name_handle_open},
    [KIND(UNPUBLISH)] = {.handle = name_handle_unpublish},
    [KIND(IS_CURRENT)] = {.handle = name_handle_is_current},
    [KIND(LEAST_LOADED)] = {.handle = client_handle_least_loaded},
    [KIND(STATUS)] = {.handle = status_handle},
    [KIND(EVICT)] = {.handle = client_handle_evict},
    [KIND(TUNE)] = {.handle = tuner_handle_tune},
    [KIND(TUNE_PROGRESS)] = {.handle = tuner_handle_progress},
    [KIND(NEW_RINGS)] = {.handle = rings_handle_new},
    [KIND(START_RINGS)] = {.handle = rings_handle_start},
};

static int request_check(const struct client *client, const WireRequest *request,
                         const struct route *route, struct error *error)
{
    if (!route->operation && !route->handle)
        return error_set(error, -EOPNOTSUPP, "the request's kind is missing or unsupported");
    uint32_t unknown = request->flags & ~(route->operation ? KNOWN_FLAGS : 0);
    if (unknown)
        return error_set(error, -EOPNOTSUPP, "request flags %#x are unsupported here", unknown);
    if (!client->is_greeted && request->kind_case != KIND(HELLO))
        return error_set(error, -EPROTO, "the first request must be hello");
    if (route->handle && request->stream != 0 && request->kind_case != KIND(ACKNOWLEDGE))
        return error_set(error, -EINVAL, "this request takes no stream");
    return 0;
}

/* `error` may hold a refusal already. */
static void request_route(struct client *client, const WireRequest *request, uint64_t now_ns,
                          struct error *error)
{
    size_t kind = request->kind_case;
    const struct route *route = &routes[kind < sizeof routes / sizeof *routes ? kind : 0];
    struct error stream_error;
    int status = error->code < 0 ? error->code : request_check(client, request, route, error);
    if (status < 0 && request->stream != 0)
        status =
            stream_submit(client, request, route->operation ? route->operation : &unknown_operation,
                          error, now_ns, &stream_error);
    else if (status == 0 && route->operation)
        status = stream_submit(client, request, route->operation, NULL, now_ns, error);
    else if (status == 0)
        status = route->handle(client, request, error);
    if (status < 0)
        reply_error(client, request->id, error);
}

static int request_unpack(struct cursor bytes, const WireRequest **request, struct error *error)
{
    ProtobufCMessage *message;
    int status =
        frame_unpack(&gpuoffload__wire__request__descriptor, bytes, &scratch, &message, error);
    *request = (const WireRequest *)message;
    return status;
}

static int request_serve_prechecked(struct client *client, struct cursor bytes, uint64_t now_ns,
                                    struct error *error)
{
    WireRequest envelope;
    const WireRequest *request = &envelope;
    int status = request_precheck(bytes, &envelope, error);
    if (status == -EPROTO || (status == 0 && request_unpack(bytes, &request, error) < 0))
        return error->code;
    request_route(client, request, now_ns, error);
    return 0;
}

/* The thread's own clock costs a system call, but leaves out the time that others had the core. */
static uint64_t thread_time_ns(void)
{
    return clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
}

static int request_serve_costly(struct client *client, struct cursor bytes, uint64_t now_ns,
                                struct error *error)
{
    if (!loop_time_admit(client->user->uid, &client->connection.admission))
        return -EAGAIN;
    uint64_t started_ns = thread_time_ns();
    int status = request_serve_prechecked(client, bytes, now_ns, error);
    frame_scratch_clear(&scratch);
    uint64_t cost_ns = thread_time_ns() - started_ns;
    if (cost_ns > CONNECTION_TURN_NS)
        loop_time_charge(client->user->uid, cost_ns);
    return status;
}

/* It is unpacked even if it will be refused, so that its destinations are known to miss a write. */
static int request_serve_small(struct client *client, struct cursor bytes, uint64_t now_ns,
                               struct error *error)
{
    const WireRequest *request;
    if (request_unpack(bytes, &request, error) < 0)
        return error->code;
    if (request->kind_case == KIND(STATUS)) /* which grows with the clients and names */
        return request_serve_costly(client, bytes, now_ns, error);
    if (fields_check(request->base.descriptor, scratch.unchecked, NULL, error) == -EPROTO)
        return -EPROTO;
    request_route(client, request, now_ns, error);
    return 0;
}

int request_serve(struct client *client, struct cursor bytes, uint64_t now_ns, struct error *error)
{
    error->code = 0;
    if (bytes.end - bytes.at > LARGE_BYTES)
        return request_serve_costly(client, bytes, now_ns, error);
    int status = request_serve_small(client, bytes, now_ns, error);
    frame_scratch_clear(&scratch);
    return status;
}
