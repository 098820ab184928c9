#include "daemon/name/change.h"

#include <inttypes.h>
#include <stdlib.h>

#include "daemon/name/loading.h"
#include "daemon/name/open.h"
#include "daemon/name/placement.h"
#include "daemon/session/client.h"
#include "daemon/storage/save.h"

struct change {
    struct names *names;
    struct pending pending;
    struct name_path path;
    struct proposal *proposal; /* NULL for a removal */
    enum {
        CHANGE_AWAITING_WRITES,
        CHANGE_AWAITING_TURN,
        CHANGE_PLACING,
        CHANGE_SAVING,
    } phase;
    bool is_cancelled;
    struct name *name;
    struct name_turn turn; /* Its call also tells of the end of writes, and of cancelling. */
    struct contents *draft;
    struct version *version;
    struct placement placement;
    struct save *save; /* only while it is saving */
    struct error error;
};

#define for_each_proposed(array, change)                                                           \
    for (struct proposed_array * (array) = (change)->proposal ? (change)->proposal->arrays : NULL; \
         (array) && (array) < (change)->proposal->arrays + (change)->proposal->count; (array)++)

static void change_stop_awaiting_writes(struct change *change)
{
    for_each_proposed(array, change)
        if (array->buffer->when_written == &change->turn.call)
            array->buffer->when_written = NULL;
    call_cancel(&change->turn.call);
}

static void change_finish(struct change *change, uint64_t number)
{
    change_stop_awaiting_writes(change);
    contents_free(change->draft);
    version_retire(change->version, &change->names->old_versions);
    for_each_proposed(array, change) {
        if (proposal_takes_buffers(change->proposal))
            array->buffer->is_read_only = change->error.code == 0;
        object_put(&array->buffer->object);
    }
    if (change->name)
        name_leave_turns(change->names, change->name, &change->turn);
    WireReply reply = WIRE(REPLY__INIT);
    reply.kind_case = WIRE(REPLY__KIND_NUMBER);
    reply.number = number;
    pending_finish(&change->pending, &change->error, change->proposal ? &reply : NULL);
    free(change->proposal);
    free(change);
}

/* Nothing here can fail. */
static void change_commit(struct change *change)
{
    uint64_t number = change->draft ? change->draft->number : 0;
    for_each_proposed(array, change) {
        struct buffer *buffer = array->buffer;
        if (!proposal_takes_buffers(change->proposal))
            break;
        buffer_shorten(buffer, array->target->size);
        version_join(&buffer->reader, change->version, change->pending.client, &buffer->hold, 1);
    }
    name_set(change->names, change->name, change->draft, change->version);
    change->draft = NULL;
    change->version = NULL;
    name_waiters_wake(change->names, change->name);
    change_finish(change, number);
}

static void change_on_saved(struct save *save)
{
    struct change *change = save->context;
    struct name *name = change->name;
    change->error = save->job.error;
    name->folder = save->job.folder;
    bool has_failed = change->error.code < 0;
    const struct contents *stored = has_failed ? name->contents : change->draft;
    charge_resize(&name->kept, name->folder.id ? kept_bytes_of(stored) : 0);
    /* A new folder that could not be taken back is listed, so that it can be removed. */
    if (has_failed && name->folder.id && !name_exists(name))
        name->problem = change->error;
    if (change->error.code == -ENOSPC || change->error.code == -EREMOTEIO)
        client_log(change->pending.client, "a name was not changed: %s", change->error.message);
    free(save);
    if (has_failed)
        change_finish(change, 0);
    else
        change_commit(change);
}

/* While the files are replaced, the name is charged for the larger of its two versions. */
static int change_check_disk(struct change *change, struct error *error)
{
    struct name *name = change->name;
    if (name->folder.is_frozen && name_check_usable(name, error) < 0)
        return error->code;
    if (name->folder.is_frozen)
        return error_set(error, -EREMOTEIO,
                         "\"%s\" takes no changes since the daemon's disk failed: mend that, and "
                         "then restart the daemon or remove the name",
                         name->text);
    uint64_t bytes = change->draft->is_kept ? kept_bytes_of(change->draft) : 0;
    if (bytes <= name->kept.amount ||
        charge_grow(&name->kept, bytes - name->kept.amount, error) == 0)
        return 0;
    return error_set(error, -EDQUOT,
                     "%s; remove a name, have the quota raised, or make this one temporary, so "
                     "that a restart loses it",
                     error->message);
}

/* A temporary version that replaces a kept one removes its folder. */
static int change_save(struct change *change, struct error *error)
{
    struct name *name = change->name;
    struct contents *draft = change->draft;
    struct save *save = calloc(1, sizeof *save);
    if (!save)
        return error_no_memory(error);
    save->name = name->text;
    save->current = name->contents;
    save->user_bytes = name->kept.user->used[QUOTA_KEPT_BYTES];
    save->context = change;
    save->done = change_on_saved;
    save->job.storage = &change->names->storage;
    save->job.folder = name->folder;
    save->job.contents = draft && draft->is_kept ? draft : NULL;
    save->job.request.user = name->charge.user;
    if (draft && change_check_disk(change, error) < 0) {
        free(save);
        return error->code;
    }
    change->phase = CHANGE_SAVING;
    change->save = save;
    save_start(save);
    return 0;
}

static void change_on_placed(struct placement *placement)
{
    struct change *change = container_of(placement, struct change, placement);
    bool touches_disk = change->name->folder.id || (change->draft && change->draft->is_kept);
    if (change->error.code == 0 && !touches_disk)
        change_commit(change);
    else if (change->error.code < 0 || change_save(change, &change->error) < 0)
        change_finish(change, 0);
}

static bool change_builds_on_current(const struct change *change)
{
    return change->proposal && change->proposal->change != WIRE(CHANGE__CHANGE_PUBLISH);
}

static int change_check_version(const struct change *change, struct error *error)
{
    const struct proposal *proposal = change->proposal;
    const struct contents *current = change->name->contents;
    if (!proposal->is_conditional || proposal->if_version == (current ? current->number : 0))
        return 0;
    if (!current)
        return error_set(error, -ESTALE, "\"%s\" has no version %" PRIu64 ": it does not exist",
                         change->path.name, proposal->if_version);
    if (proposal->if_version == 0)
        return error_set(error, -ESTALE, "\"%s\" exists already, at version %" PRIu64,
                         change->path.name, current->number);
    return error_set(error, -ESTALE, "\"%s\" is at version %" PRIu64 ", not %" PRIu64,
                     change->path.name, current->number, proposal->if_version);
}

static bool change_may_create(const struct change *change)
{
    const struct client *client = change->pending.client;
    return change->proposal && !change_builds_on_current(change) &&
           name_path_is_of(&change->path, client, client->user);
}

static int change_draft(struct change *change, struct error *error)
{
    struct name *name = change->name;
    struct user *owner = name->charge.user;
    bool needs_current =
        change_builds_on_current(change) || (change->proposal->is_conditional && !name->contents);
    if ((needs_current && name_check_usable(name, error) < 0) ||
        change_check_version(change, error) < 0)
        return error->code;
    struct contents *draft = change->draft =
        draft_make(change->proposal, name->contents, owner, error);
    if (!draft)
        return error->code;
    /* An administrator's buffers have just become the owner's charge, which nothing has checked. */
    if (change->pending.client->user != owner && proposal_takes_buffers(change->proposal) &&
        user_check(owner, QUOTA_DEVICE_BYTES, 0, error) < 0)
        return -EDQUOT;
    if (draft->count > name->charge.amount &&
        charge_grow(&name->charge, draft->count - name->charge.amount, error) < 0)
        return -EDQUOT;
    if (!change_builds_on_current(change))
        draft->is_kept =
            storage_is_open(&change->names->storage) && !change->proposal->is_temporary;
    draft->number = name_next_number(name);
    change->version = version_new(owner, name->text, draft->number);
    return change->version ? 0 : error_no_memory(error);
}

/* The name may have been removed while the change waited. */
static void change_take_turn(struct change *change)
{
    struct error *error = &change->error;
    if ((!change_may_create(change) &&
         !name_find(change->names, &change->path, change->pending.client, error)) ||
        (change->proposal && change_draft(change, error) < 0)) {
        change_finish(change, 0);
        return;
    }
    change->phase = CHANGE_PLACING;
    if (change->proposal)
        change->placement = (struct placement){change->proposal, change->draft->device,
                                               change->name->charge.user, error, change_on_placed};
    if (!change->proposal || placement_start(&change->placement))
        change_on_placed(&change->placement);
}

/* A change to one's own name waits behind the one that is creating it. */
static struct name *change_find_name(struct change *change, struct error *error)
{
    const struct client *client = change->pending.client;
    if (change_may_create(change))
        return name_get(change->names, client->user, change->path.name, error);
    struct name *own = name_path_is_of(&change->path, client, client->user)
                           ? name_look_up(change->names, client->user, change->path.name)
                           : NULL;
    return own ?: name_find(change->names, &change->path, client, error);
}

/* Returns 1 while any write is pending, and then 0 or an error. */
static int change_check_writes(struct change *change, struct error *error)
{
    bool is_pending = false;
    for_each_proposed(array, change) {
        struct buffer *buffer = array->buffer;
        if (buffer->pending_writes == 0)
            continue;
        if (buffer->when_written && buffer->when_written != &change->turn.call)
            return error_set(error, -EBUSY, "another change is waiting for writes to this buffer");
        buffer->when_written = &change->turn.call;
        is_pending = true;
    }
    if (is_pending)
        return 1;
    for_each_proposed(array, change) {
        struct buffer *buffer = array->buffer;
        /* Nobody can tell whether pinned memory has been written again. */
        if (buffer_check_no_failed_write(buffer, error) < 0 ||
            (buffer->hold && buffer_check_range_written(buffer, 0, buffer->size, error) < 0))
            return description_blame(&array->description, error);
    }
    return 0;
}

/* Returns 0 once the change has its turn, 1 while it must wait, or an error. */
static int change_wait(struct change *change, struct error *error)
{
    if (change->is_cancelled)
        return error_set(error, -ECANCELED, "cancelled");
    if (change->phase == CHANGE_AWAITING_TURN)
        return !name_is_in_turn(change->name, &change->turn);
    int status = change_check_writes(change, error);
    if (status != 0)
        return status;
    change_stop_awaiting_writes(change);
    if (!(change->name = change_find_name(change, error)))
        return error->code;
    if (change_builds_on_current(change))
        name_want(change->names, change->name);
    change->phase = CHANGE_AWAITING_TURN;
    return !name_join_turns(change->name, &change->turn);
}

static void change_on_call(struct call *call)
{
    struct change *change = container_of(call, struct change, turn.call);
    int status = change_wait(change, &change->error);
    if (status < 0)
        change_finish(change, 0);
    else if (status == 0)
        change_take_turn(change);
}

static void change_cancel(struct pending *pending)
{
    struct change *change = container_of(pending, struct change, pending);
    change->is_cancelled = true;
    if (change->phase == CHANGE_PLACING)
        placement_cancel(&change->placement);
    else if (change->phase == CHANGE_SAVING)
        change->save->job.is_cancelled = true;
    else
        loop_soon(&change->turn.call);
}

/* Takes over the proposal. */
static int change_start(struct names *names, struct client *client, const WireRequest *request,
                        const struct name_path *path, struct proposal *proposal,
                        struct error *error)
{
    struct change *change = calloc(1, sizeof *change);
    int status = change ? pending_start(&change->pending, client, request->id,
                                        proposal ? proposal->count : 1, error)
                        : error_no_memory(error);
    if (status < 0) {
        free(change);
        free(proposal);
        return status;
    }
    change->pending.cancel = change_cancel;
    change->names = names;
    change->path = *path;
    change->proposal = proposal;
    for_each_proposed(array, change) {
        object_hold(&array->buffer->object);
        array->buffer->is_read_only |= proposal_takes_buffers(proposal);
    }
    call_init(&change->turn.call, change_on_call);
    change_on_call(&change->turn.call);
    return 0;
}

int name_handle_publish(struct names *names, struct client *client, const WireRequest *request,
                        struct error *error)
{
    struct name_path path;
    if (name_path_parse(&path, request->publish->name, error) < 0 ||
        name_check_change(names, &path, client, error) < 0)
        return error->code;
    struct proposal *proposal = proposal_read(client, request->publish, error);
    return proposal ? change_start(names, client, request, &path, proposal, error) : error->code;
}

int name_handle_unpublish(struct names *names, struct client *client, const WireRequest *request,
                          struct error *error)
{
    struct name_path path;
    if (name_path_parse(&path, request->unpublish->name, error) < 0 ||
        name_check_change(names, &path, client, error) < 0)
        return error->code;
    return change_start(names, client, request, &path, NULL, error);
}
