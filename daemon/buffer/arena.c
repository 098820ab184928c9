#include "daemon/buffer/arena.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/arithmetic.h"
#include "daemon/buffer/buffer.h"
#include "daemon/quota/share.h"
#include "daemon/runtime/process_limits.h"
#include "daemon/session/client.h"

/* Shared arenas start small, since most clients need little, and double from there. */
#define FIRST_ARENA (UINT64_C(256) << 10)

/* A client's shared arenas beyond this much are revocable. */
#define MOST_SEALED_SHARED (UINT64_C(8) << 20)

static void arenas_add_charge(struct charge *charge, struct client *client, uint64_t size)
{
    charge_open(charge, client->user, QUOTA_PINNED_BYTES);
    charge_resize(charge, size);
    client->clients->pinned.reserved_bytes += size;
}

void arenas_discharge(struct charge *charge, struct clients *clients)
{
    assert(clients->pinned.reserved_bytes >= charge->amount);
    clients->pinned.reserved_bytes -= charge->amount;
    charge_release(charge);
}

static void destroy_work(struct worker_task *task)
{
    struct arena *arena = container_of(task, struct arena, task);
    arena->error.code = arena_memory_destroy(&arena->memory, &arena->error);
}

static void destroy_finish(struct worker_task *task)
{
    struct arena *arena = container_of(task, struct arena, task);
    if (arena->error.code < 0)
        log_message(LOG_ERR, "%s stay pinned until a restart: %s",
                    size_describe(arena->memory.size).text, arena->error.message);
    arena->clients->pinned.unpinning_bytes -= arena->memory.size;
    arena->unpinning_for->unpinning_bytes -= arena->memory.size;
    arena->clients->pinned.arena_count--;
    arena->unpinning_for->arenas--;
    if (!arena->is_pinned)
        arena->unpinning_for->closing_arenas--;
    user_put(arena->unpinning_for);
    free(arena);
}

static bool client_has_retired(const struct client *client, uint64_t size)
{
    for (size_t i = 0; i < RETIRED_SIZES; i++)
        if (client->retired_sizes[i] == size)
            return true;
    return false;
}

static void client_note_retired(struct client *client, uint64_t size)
{
    uint64_t *sizes = client->retired_sizes;
    if (client_has_retired(client, size))
        return;
    memmove(sizes + 1, sizes, (RETIRED_SIZES - 1) * sizeof *sizes);
    sizes[0] = size;
}

static void arena_retire(struct pool *pool, struct pool_area *area)
{
    struct arena *arena = container_of(area, struct arena, area);
    WireReply notice = WIRE(REPLY__INIT);
    notice.kind_case = WIRE(REPLY__KIND_ARENA_RETIRED);
    notice.arena_retired = arena->id;
    struct client *client = container_of(pool, struct client, arenas);
    connection_send(client, &notice);
    /* A closed client did not free its buffers itself, and may go on reading them. */
    arena->memory.must_revoke = arena->memory.is_revocable && !client_is_closed(client);
    if (arena->is_pinned && !area->is_shared)
        client_note_retired(client, area->size);
    struct user *user = arena->unpinning_for = arena->charge.user;
    if (!arena->is_pinned) {
        user->unpinned_arenas--;
        user->closing_arenas++;
    }
    user->references++;
    user->unpinning_bytes += arena->memory.size;
    arena->clients->pinned.unpinning_bytes += arena->memory.size;
    arenas_discharge(&arena->charge, arena->clients);
    worker_run(WORKER_UNPIN, &arena->task, destroy_work, destroy_finish);
}

void arenas_init(struct client *client)
{
    pool_init(&client->arenas, client->clients->devices->settings, arena_retire);
}

/* Returns how much more may be pinned under pinned_limit. */
static uint64_t arenas_common_room(const struct clients *clients)
{
    uint64_t limit = clients->devices->pinned_limit_bytes,
             reserved = clients->pinned.reserved_bytes;
    return reserved < limit ? limit - reserved : 0;
}

uint64_t arenas_room(const struct client *client)
{
    const struct clients *clients = client->clients;
    if (!client->user->leaves_room[QUOTA_PINNED_BYTES])
        return lesser(arenas_common_room(clients), user_room(client->user, QUOTA_PINNED_BYTES));
    uint64_t own = client->user->used[QUOTA_PINNED_BYTES];
    uint64_t share = share_of(clients->devices->pinned_limit_bytes,
                              clients->pinned.reserved_bytes - own, SHARE_MODEST_BYTES);
    return share - lesser(own, share);
}

/* Idle arenas are only a cache, so they are released before anyone is refused. */
static void arenas_reclaim(const struct client *client, uint64_t size, bool only_own)
{
    list_for_each(link, &client->clients->open) {
        struct client *other = container_of(link, struct client, link);
        if (size <= arenas_room(client))
            return;
        if (other->user == client->user || !only_own)
            pool_trim(&other->arenas, 0);
    }
}

static int arenas_make_room(struct client *client, uint64_t size, struct error *error)
{
    const struct clients *clients = client->clients;
    arenas_reclaim(client, size, true);
    if (user_check(client->user, QUOTA_PINNED_BYTES, size, error) < 0)
        return -EDQUOT;
    arenas_reclaim(client, size, false);
    if (size > arenas_common_room(clients))
        return error_set(
            error, -ENOMEM, "no room for %s of pinned memory: pinned_limit is %s, with %s in use",
            size_describe(size).text, size_describe(clients->devices->pinned_limit_bytes).text,
            size_describe(clients->pinned.reserved_bytes).text);
    struct user *user = client->user;
    if (size > arenas_room(client))
        return error_set(error, -ENOMEM,
                         "no room for %s of pinned memory: user %s has %s, and the rest of "
                         "pinned_limit is kept for others; a pinned_bytes quota overrides this",
                         size_describe(size).text, user->name,
                         size_describe(user->used[QUOTA_PINNED_BYTES]).text);
    /* Each arena is one of the process's mappings, of which they may take a third. */
    if (user->arenas >=
        share_of_count(process_mapping_limit() / 3, clients->pinned.arena_count - user->arenas))
        return error_too_many_mappings(error, user->name, user->arenas, "arenas");
    return user_check_descriptors(user, error);
}

int arenas_charge(struct charge *charge, struct client *client, uint64_t size, struct error *error)
{
    int status = arenas_make_room(client, size, error);
    if (status == 0)
        arenas_add_charge(charge, client, size);
    return status;
}

static uint64_t arenas_sealed_shared_bytes(const struct client *client)
{
    uint64_t bytes = 0;
    list_for_each(link, &client->arenas.areas) {
        const struct arena *arena = container_of(link, struct arena, area.link);
        bytes += arena->is_single_use || arena->memory.is_revocable ? 0 : arena->area.size;
    }
    return bytes;
}

static void arena_choose_ending(struct arena *arena, const struct buffer *buffer, bool is_alone)
{
    const struct client *client = buffer->object.client;
    if (is_alone) {
        arena->is_single_use = true;
    } else if (buffer->size > POOL_LARGEST_SHARED_PORTION) {
        arena->memory.is_revocable = client_has_retired(client, arena->memory.size);
        arena->is_single_use = !arena->memory.is_revocable;
    } else {
        arena->memory.is_revocable = arenas_sealed_shared_bytes(client) >= MOST_SEALED_SHARED;
    }
}

static int arena_create(struct buffer *buffer, bool is_alone, struct error *error)
{
    struct client *client = buffer->object.client;
    struct pool *pool = &client->arenas;
    uint64_t size = pool_area_size(buffer->size, 0);
    pool_make_way(pool, size);
    int status = arenas_make_room(client, size, error);
    if (status < 0)
        return status;
    uint64_t preferred = pool->reserved_bytes > FIRST_ARENA ? pool->reserved_bytes : FIRST_ARENA;
    uint64_t room = arenas_room(client);
    size = pool_area_size(buffer->size, is_alone ? 0 : lesser(preferred, room));

    struct arena *arena = calloc(1, sizeof *arena);
    status = arena ? arena_memory_create(&arena->memory, size, error) : error_no_memory(error);
    if (status < 0) {
        free(arena);
        return status;
    }
    arena_choose_ending(arena, buffer, is_alone);
    arena->clients = client->clients;
    client->clients->pinned.arena_count++;
    client->user->arenas++;
    arena->id = ++client->clients->pinned.last_arena_id;
    arena->first_buffer = buffer;
    arenas_add_charge(&arena->charge, client, size);
    client->user->unpinned_arenas++;
    pool_add(pool, &arena->area, size, buffer->size, &buffer->pinned);
    arena->area.tenant = client->user->uid;
    return 0;
}

int arena_place(struct buffer *buffer, bool is_alone, uint64_t request_id, struct error *error)
{
    struct client *client = buffer->object.client;
    buffer->is_ready =
        !is_alone && pool_take(&client->arenas, client->user->uid, buffer->size, &buffer->pinned);
    int status = buffer->is_ready ? 0 : arena_create(buffer, is_alone, error);
    if (status < 0)
        return status;
    const struct arena *arena = arena_of_portion(&buffer->pinned);
    WirePlacement placement = WIRE(PLACEMENT__INIT);
    placement.arena = arena->id;
    placement.offset = buffer->pinned.offset;
    placement.arena_size = buffer->is_ready ? 0 : arena->area.size;
    placement.single_use = arena->is_single_use;
    WireReply reply = WIRE(REPLY__INIT);
    reply.kind_case = WIRE(REPLY__KIND_PLACEMENT);
    reply.placement = &placement;
    reply_send(client, request_id, &reply);
    if (!buffer->is_ready && request_id != 0)
        connection_pass(client, arena->memory.fd);
    return 0;
}

static void pin_work(struct worker_task *task)
{
    struct arena *arena = container_of(task, struct arena, task);
    arena->error.code = arena_memory_pin(&arena->memory, arena->clients->devices, &arena->error);
}

static void pin_finish(struct worker_task *task)
{
    struct arena *arena = container_of(task, struct arena, task);
    struct buffer *buffer = arena->pinning_for;
    user_end_pinning(arena->charge.user);
    if (arena->error.code == 0) {
        arena->is_pinned = buffer->is_ready = true;
        arena->area.is_open = !arena->is_single_use;
        arena->charge.user->unpinned_arenas--;
    } else {
        client_log(buffer->object.client, "cannot pin its memory: %s", arena->error.message);
    }
    pending_finish(&arena->pin, &arena->error, NULL);
    object_put(&buffer->object);
}

static void pin_start(struct worker_task *task)
{
    user_start_pinning(container_of(task, struct arena, task)->charge.user, task, pin_work,
                       pin_finish);
}

static void do_nothing(struct worker_task *task)
{
    (void)task;
}

/* A retired arena's charge ends at once, so that whoever frees memory can allocate again. Its pages
 * stay pinned a little longer. So a pin that needs that room first queues behind it, on the one
 * thread that unpins. */
static void pin_start_when_room(struct arena *arena)
{
    const struct user *user = arena->charge.user;
    if (user->unpinning_bytes > user_room(user, QUOTA_PINNED_BYTES) ||
        arena->clients->pinned.unpinning_bytes > arenas_common_room(arena->clients))
        worker_run(WORKER_UNPIN, &arena->task, do_nothing, pin_start);
    else
        pin_start(&arena->task);
}

int arena_handle_pin(struct client *client, const WireRequest *request, struct error *error)
{
    list_for_each(link, &client->arenas.areas) {
        struct arena *arena = container_of(link, struct arena, area.link);
        if (arena->id != request->pin_arena->handle || !arena->first_buffer)
            continue;
        int status = pending_start(&arena->pin, client, request->id, 1, error);
        if (status < 0)
            return status;
        arena->pinning_for = arena->first_buffer;
        arena->first_buffer = NULL;
        object_hold(&arena->pinning_for->object);
        pin_start_when_room(arena);
        return 0;
    }
    return error_set(error, -EINVAL, "no arena %" PRIu64 " is waiting to be pinned",
                     request->pin_arena->handle);
}
