#include "daemon/name/snapshot.h"

#include <stdlib.h>

#include "daemon/device/slab_share.h"
#include "daemon/session/client.h"

static void snapshot_destroy(struct object *object)
{
    struct snapshot *snapshot = container_of(object, struct snapshot, object);
    version_leave(&snapshot->reader);
    for (uint32_t i = 0; i < snapshot->reader.hold_count; i++)
        hold_release(snapshot->holds[i]);
    free(snapshot->holds);
    free(snapshot->sizes);
    if (snapshot->on_unclaimed)
        snapshot->on_unclaimed(snapshot);
}

static const struct object_type snapshot_type = {"snapshot", sizeof(struct snapshot),
                                                 snapshot_destroy};

struct snapshot *snapshot_new(struct client *client, uint64_t handle, struct error *error)
{
    return object_new(client, handle, &snapshot_type, 1, error);
}

/* Readers of a replaced version are charged even beyond their quota. So that this cannot grow
 * without end, a user who is over it, or over their share of the pool, opens nothing more. */
static int reader_check_room(struct user *user, struct device *device, struct error *error)
{
    if (user_check(user, QUOTA_DEVICE_BYTES, 0, error) < 0)
        return -EDQUOT;
    return user->on_devices[device->index].inherited_bytes > 0
               ? slab_share_check(&device->slabs, user, error)
               : 0;
}

static int snapshot_hold_blocks(struct snapshot *snapshot, const struct contents *contents,
                                struct error *error)
{
    snapshot->holds = calloc(contents->count, sizeof(struct hold *));
    snapshot->sizes = calloc(contents->count, sizeof *snapshot->sizes);
    if (!snapshot->holds || !snapshot->sizes)
        return error_no_memory(error);
    snapshot->reader.hold_count = contents->count;
    for (uint32_t i = 0; i < contents->count; i++) {
        const struct named_array *array = &contents->arrays[i];
        snapshot->sizes[i] = array->size;
        if (!(snapshot->holds[i] = block_hold(array->hold->block, snapshot->object.client->user)))
            return error_no_memory(error);
    }
    return 0;
}

static int snapshot_reply(struct client *client, uint64_t id, const struct contents *contents,
                          struct error *error)
{
    struct listed_array {
        WireNamedArray array;
        WireLayout layout;
    } *entries = calloc(contents->count, sizeof *entries);
    if (!entries)
        return error_no_memory(error);
    WireNamedArray *list[WIRE_MAX_KEYS];
    for (uint32_t i = 0; i < contents->count; i++) {
        const struct array_description *description = &contents->arrays[i].description;
        entries[i] =
            (struct listed_array){WIRE(NAMED_ARRAY__INIT), description_to_layout(description)};
        list[i] = &entries[i].array;
        list[i]->key = (ProtobufCBinaryData){strlen(description->key), (uint8_t *)description->key};
        list[i]->layout = &entries[i].layout;
    }
    WireSnapshot message = WIRE(SNAPSHOT__INIT);
    message.version = contents->number;
    message.device = contents->device->index;
    message.n_arrays = contents->count;
    message.arrays = list;
    WireReply reply = WIRE(REPLY__INIT);
    reply.kind_case = WIRE(REPLY__KIND_SNAPSHOT);
    reply.snapshot = &message;
    reply_send(client, id, &reply);
    free(entries);
    return 0;
}

int snapshot_open(struct snapshot *snapshot, const struct name *name, uint64_t id,
                  struct error *error)
{
    struct client *client = snapshot->object.client;
    const struct contents *contents = name->contents;
    if (reader_check_room(client->user, contents->device, error) < 0 ||
        object_add_cost(&snapshot->object, contents->count - 1, error) < 0 ||
        snapshot_hold_blocks(snapshot, contents, error) < 0)
        return error->code;
    version_join(&snapshot->reader, name->version, client, snapshot->holds, contents->count);
    return snapshot_reply(client, id, contents, error);
}

/* `layout` may be NULL. */
static int buffer_read_block(struct buffer *buffer, struct version *version, struct block *block,
                             uint64_t size, WireLayout *layout, uint64_t id, struct error *error)
{
    struct client *client = buffer->object.client;
    struct hold *hold = block_hold(block, client->user);
    if (!hold)
        return error_no_memory(error);
    buffer_attach(buffer, hold);
    buffer_shorten(buffer, size);
    buffer->is_ready = buffer->is_read_only = true;
    version_join(&buffer->reader, version, client, &buffer->hold, 1);
    WireOpened opened = WIRE(OPENED__INIT);
    opened.layout = layout;
    opened.device = block->device->index;
    opened.size = size;
    opened.version = version->number;
    WireReply reply = WIRE(REPLY__INIT);
    reply.kind_case = WIRE(REPLY__KIND_OPENED);
    reply.opened = &opened;
    reply_send(client, id, &reply);
    return 0;
}

int buffer_open(struct buffer *buffer, const struct name *name, uint64_t id, struct error *error)
{
    const struct named_array *array = &name->contents->arrays[0];
    if (contents_have_keys(name->contents))
        return error_set(error, -EISDIR, "\"%.100s\" holds arrays under keys, such as \"%.100s\"",
                         name->text, array->description.key);
    if (reader_check_room(buffer->object.client->user, name->contents->device, error) < 0)
        return error->code;
    WireLayout layout = description_to_layout(&array->description);
    return buffer_read_block(buffer, name->version, array->hold->block, array->size, &layout, id,
                             error);
}

int name_handle_open_key(struct client *client, const WireRequest *request, struct error *error)
{
    const WireOpenKey *wanted = request->open_key;
    const struct snapshot *snapshot = object_find(client, wanted->snapshot, &snapshot_type, error);
    if (!snapshot)
        return error->code;
    uint32_t count = snapshot->reader.version ? snapshot->reader.hold_count : 0;
    if (wanted->index >= count)
        return error_set(error, -EINVAL, "the snapshot has %u arrays, so none has index %u", count,
                         wanted->index);
    struct buffer *buffer = buffer_new(client, wanted->handle, error);
    if (!buffer)
        return error->code;
    int status =
        buffer_read_block(buffer, snapshot->reader.version, snapshot->holds[wanted->index]->block,
                          snapshot->sizes[wanted->index], NULL, request->id, error);
    if (status < 0)
        object_release(&buffer->object);
    return status;
}

int name_handle_is_current(struct client *client, const WireRequest *request, struct error *error)
{
    uint64_t handle = request->is_current->handle;
    const struct snapshot *snapshot = object_find(client, handle, &snapshot_type, error);
    const struct buffer *buffer = snapshot ? NULL : buffer_find(client, handle, error);
    if (!snapshot && !buffer)
        return error->code;
    if (buffer && !buffer->is_read_only)
        return error_set(error, -EINVAL, "the buffer was neither published nor opened by name");
    const struct version *version = snapshot ? snapshot->reader.version : buffer->reader.version;
    reply_number(client, request->id, version && version->is_current);
    return 0;
}
