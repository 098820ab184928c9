#include "daemon/request/parse.h"

#include "daemon/quota/loop_time_limit.h"
#include "daemon/request/precheck.h"
#include "daemon/request/route.h"
#include "daemon/session/client.h"

/* A request up to this size unpacks in about one turn at worst. Only a plan needs to be larger. */
#define LARGE_BYTES 4096

static struct frame_scratch scratch;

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

/* A small request is unpacked even if it will be refused, so that its destinations are known to
 * miss a write. */
static int request_serve_small(struct client *client, struct cursor bytes, uint64_t now_ns,
                               struct error *error)
{
    const WireRequest *request;
    if (request_unpack(bytes, &request, error) < 0)
        return error->code;
    /* The status is costly, because it grows with the clients and names. */
    if (request->kind_case == WIRE(REQUEST__KIND_STATUS))
        return request_serve_costly(client, bytes, now_ns, error);
    if (scratch.unchecked.at != scratch.unchecked.end &&
        fields_check(request->base.descriptor, scratch.unchecked, NULL, error) == -EPROTO)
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
