#include "daemon/session/rings.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/device/arena_memory.h"
#include "daemon/session/client.h"

/* A client's ring is polled this many times after its turn. Together they cost less than the turn
 * did. */
#define POLLS_AFTER_A_TURN 256

struct rings {
    enum {
        RINGS_OFFERED,
        RINGS_MAPPING,
        RINGS_MAPPED
    } stage;
    bool is_working; /* Its memory was mapped, so its descriptor is closed. */
    struct user *user;
    struct arena_memory memory;
    struct worker_task task;
    struct pending start;
    struct error error;

    struct connection *connection;
    struct list watched_link; /* while the ring of requests is open, or has bytes */
    unsigned polls_left;
};

static struct list watched = {&watched, &watched};

static bool rings_poll(bool is_last)
{
    bool found = false;
    list_for_each_safe(link, &watched) {
        struct rings *rings = container_of(link, struct rings, watched_link);
        struct ring_receiver *requests = &rings->connection->reader.ring;
        struct call *serve = &rings->connection->readable.call;
        if (!list_is_empty(&serve->link)) {
            list_remove(link); /* It waits in line, and is watched again after its turn. */
            continue;
        }
        if (is_last || --rings->polls_left == 0)
            ring_close(requests);
        if (ring_has_input(requests)) {
            line_join(&rings->user->line, serve);
            found = true;
        } else if (!requests->is_open) {
            list_remove(link);
        }
    }
    return found;
}

void rings_watch(struct client *client)
{
    struct rings *rings = client->rings;
    if (!rings || rings->stage != RINGS_MAPPED)
        return;
    ring_open(&client->connection.reader.ring);
    rings->polls_left = POLLS_AFTER_A_TURN;
    if (list_is_empty(&rings->watched_link))
        list_append(&watched, &rings->watched_link);
}

void rings_unwatch(struct client *client)
{
    if (!client->rings)
        return;
    ring_close(&client->connection.reader.ring);
    list_remove(&client->rings->watched_link);
}

static void destroy_work(struct worker_task *task)
{
    struct rings *rings = container_of(task, struct rings, task);
    arena_memory_destroy(&rings->memory, &rings->error); /* Only unpinning could fail. */
}

static void destroy_finish(struct worker_task *task)
{
    struct rings *rings = container_of(task, struct rings, task);
    rings->user->ring_pairs--;
    rings->user->unmapped_ring_pairs -= !rings->is_working;
    user_put(rings->user);
    free(rings);
}

void rings_release(struct client *client)
{
    struct rings *rings = client->rings;
    if (!rings || rings->stage == RINGS_MAPPING) /* map_finish() calls this again. */
        return;
    rings_unwatch(client);
    client->rings = NULL;
    client->connection.reader.ring.ring = client->connection.writer.ring.ring = NULL;
    worker_run(WORKER_UNPIN, &rings->task, destroy_work, destroy_finish);
}

static int rings_offer(struct client *client, uint64_t request_id, struct error *error)
{
    WireReply reply = WIRE(REPLY__INIT);
    reply.id = request_id;
    int status = connection_try_pass(client, &reply, client->rings->memory.fd);
    if (status == 0)
        return 0;
    rings_release(client);
    if (status == -ENOMEM)
        return error_no_memory(error);
    return error_set(error, -EBUSY, "the daemon cannot send a descriptor now: %s",
                     strerror(-status));
}

int rings_handle_new(struct client *client, const WireRequest *request, struct error *error)
{
    struct user *user = client->user;
    if (request->id == 0)
        return 0;
    if (client->rings)
        return error_set(error, -EINVAL, "this connection has its rings already");
    /* This counts those of closed connections, until they are unmapped. */
    if (user->ring_pairs >= user->limits[QUOTA_CONNECTIONS])
        return error_set(error, -EDQUOT, "user %s already has %" PRIu64 " pairs of rings",
                         user->name, user->ring_pairs);
    int status = user_check_descriptors(user, error);
    if (status < 0)
        return status;
    struct rings *rings = calloc(1, sizeof *rings);
    status = rings ? arena_memory_create(&rings->memory, sizeof(struct ring_pair), error)
                   : error_no_memory(error);
    if (status < 0) {
        free(rings);
        return status;
    }
    rings->user = user;
    user->references++;
    user->ring_pairs++;
    user->unmapped_ring_pairs++;
    rings->connection = &client->connection;
    list_init(&rings->watched_link);
    client->rings = rings;
    return rings_offer(client, request->id, error);
}

static void map_work(struct worker_task *task)
{
    struct rings *rings = container_of(task, struct rings, task);
    rings->error.code = arena_memory_map(&rings->memory, &rings->error);
    if (rings->error.code == 0 && !rings->memory.is_sealed)
        error_format(&rings->error, -EOPNOTSUPP, "rings need F_SEAL_FUTURE_WRITE, from Linux 5.1");
}

static void map_finish(struct worker_task *task)
{
    struct rings *rings = container_of(task, struct rings, task);
    struct client *client = rings->start.client;
    struct ring_pair *pair = (struct ring_pair *)rings->memory.mapping;
    struct pending start = rings->start;
    struct error error = rings->error;
    user_end_pinning(rings->user);
    rings->stage = RINGS_MAPPED;
    if (error.code < 0 || client_is_closed(client)) {
        rings_release(client);
    } else {
        rings->is_working = true;
        rings->user->unmapped_ring_pairs--;
        client->connection.reader.ring.ring = &pair->requests;
        ring_join(&client->connection.writer.ring, &pair->replies);
        loop_set_poll_hook(rings_poll);
    }
    pending_finish(&start, &error, NULL);
}

int rings_handle_start(struct client *client, const WireRequest *request, struct error *error)
{
    struct rings *rings = client->rings;
    if (!rings || rings->stage != RINGS_OFFERED)
        return error_set(error, -EINVAL, "no rings are waiting to be started");
    /* The library sends this by itself, so it must not use up the quota for the caller's own
     * work. */
    int status = pending_start(&rings->start, client, request->id, 0, error);
    if (status < 0)
        return status;
    rings->stage = RINGS_MAPPING;
    user_start_pinning(rings->user, &rings->task, map_work, map_finish);
    return 0;
}
