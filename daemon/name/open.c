#include "daemon/name/open.h"

#include <stdlib.h>

#include "base/clock.h"
#include "daemon/buffer/buffer.h"
#include "daemon/session/client.h"

struct waiter {
    struct list link;
    const struct names *names;
    struct pending pending;
    struct buffer *buffer;
    struct name_path path;
    struct watch timeout;
    struct call cancellation;
};

/* A reply with the messages that it points to. */
struct opened_reply {
    WireReply reply;
    WireOpened opened;
    WireLayout layout;
};

static int buffer_open(struct buffer *buffer, const struct name *name, struct error *error)
{
    struct client *client = buffer->object.client;
    /* Readers of a replaced version are charged even beyond their quota. So that this cannot grow
     * without end, a user who is over it, or over their share of the pool, opens nothing more. */
    if (user_check(client->user, QUOTA_DEVICE_BYTES, 0, error) < 0)
        return -EDQUOT;
    if (client->user->inherited_bytes > 0 &&
        slab_pool_check_share(&name->hold->block->device->slabs, client->user, 0, error) < 0)
        return -ENOMEM;
    struct hold *hold = block_hold(name->hold->block, client->user);
    if (!hold)
        return error_no_memory(error);
    buffer_attach(buffer, hold);
    buffer->is_ready = buffer->is_read_only = true;
    return 0;
}

static WireReply *opened_reply_fill(struct opened_reply *parts, const struct name *name)
{
    *parts = (struct opened_reply){WIRE(REPLY__INIT), WIRE(OPENED__INIT), WIRE(LAYOUT__INIT)};
    parts->layout.dtype = name->description.dtype;
    parts->layout.n_shape = name->description.rank;
    parts->layout.shape = (uint64_t *)name->description.shape;
    parts->layout.fortran_order = name->description.fortran_order;
    parts->opened.layout = &parts->layout;
    parts->opened.device = name->hold->block->device->index;
    parts->opened.size = name->hold->block->size;
    parts->reply.kind_case = WIRE(REPLY__KIND_OPENED);
    parts->reply.opened = &parts->opened;
    return &parts->reply;
}

/* `name` is NULL if `error` says why there is none. */
static void waiter_finish(struct waiter *waiter, const struct name *name, struct error *error)
{
    struct opened_reply parts;
    if (name)
        error->code = buffer_open(waiter->buffer, name, error);
    if (error->code < 0)
        object_release(&waiter->buffer->object);
    object_put(&waiter->buffer->object);
    watch_stop(&waiter->timeout);
    call_cancel(&waiter->cancellation);
    list_remove(&waiter->link);
    pending_finish(&waiter->pending, error, name ? opened_reply_fill(&parts, name) : NULL);
    free(waiter);
}

static void waiter_on_timeout(struct call *call)
{
    struct waiter *waiter = container_of(call, struct waiter, timeout.call);
    struct error error;
    waiter_finish(waiter, name_find(waiter->names, &waiter->path, waiter->pending.client, &error),
                  &error);
}

static void waiter_on_cancelled(struct call *call)
{
    struct error error = {-ECANCELED, "cancelled"};
    waiter_finish(container_of(call, struct waiter, cancellation), NULL, &error);
}

static void waiter_cancel(struct pending *pending)
{
    loop_soon(&container_of(pending, struct waiter, pending)->cancellation);
}

static int waiter_start(struct names *names, struct buffer *buffer, const struct name_path *path,
                        const WireRequest *request, struct error *error)
{
    struct waiter *waiter = calloc(1, sizeof *waiter);
    if (!waiter)
        return error_no_memory(error);
    if (pending_start(&waiter->pending, buffer->object.client, request->id, 1, error) < 0) {
        free(waiter);
        return error->code;
    }
    waiter->pending.cancel = waiter_cancel;
    call_init(&waiter->cancellation, waiter_on_cancelled);
    waiter->names = names;
    waiter->buffer = buffer;
    waiter->path = *path;
    object_hold(&buffer->object);
    list_append(&names->waiters, &waiter->link);
    watch_init(&waiter->timeout, -1, 0, waiter_on_timeout);
    int32_t timeout_ms = request->open->timeout_ms;
    if (timeout_ms > 0)
        watch_start_timer(&waiter->timeout, (uint64_t)timeout_ms * NS_PER_MS);
    return 0;
}

int name_handle_open(struct names *names, struct client *client, const WireRequest *request,
                     struct error *error)
{
    struct name_path path;
    struct opened_reply parts;
    if (name_path_parse(&path, request->open->name, error) < 0)
        return error->code;
    struct buffer *buffer = buffer_new(client, request->open->handle, error);
    if (!buffer)
        return error->code;
    const struct name *name = name_find(names, &path, client, error);
    int status = -ENOENT;
    if (name)
        status = buffer_open(buffer, name, error);
    else if (request->open->timeout_ms != 0 && !client->clients->stopping.code)
        status = waiter_start(names, buffer, &path, request, error);
    if (status < 0)
        object_release(&buffer->object);
    else if (name)
        reply_send(client, request->id, opened_reply_fill(&parts, name));
    return status;
}

int name_handle_is_current(struct client *client, const WireRequest *request, struct error *error)
{
    const struct buffer *buffer = buffer_find(client, request->is_current->handle, error);
    if (!buffer)
        return error->code;
    if (!buffer->is_read_only)
        return error_set(error, -EINVAL, "the buffer was neither published nor opened by name");
    reply_number(client, request->id, buffer->hold->block->payer != NULL);
    return 0;
}

void name_waiters_wake(struct names *names, const struct name *name)
{
    struct error error;
    list_for_each_safe(link, &names->waiters) {
        struct waiter *waiter = container_of(link, struct waiter, link);
        if (strcmp(waiter->path.name, name->text) == 0 &&
            name_path_is_of(&waiter->path, waiter->pending.client, name->charge.user) &&
            name_is_readable(name, waiter->pending.client))
            waiter_finish(waiter, name, &error);
    }
}

void name_waiters_cancel(struct names *names)
{
    struct error error = {-ESHUTDOWN, "the daemon is stopping"};
    list_for_each_safe(link, &names->waiters)
        waiter_finish(container_of(link, struct waiter, link), NULL, &error);
}
