#include "client/library/state/object_table.h"

void object_table_init(struct object_table *table)
{
    *table = (struct object_table){0};
    list_init(&table->posted);
}

void *object_new(struct object_table *table, struct gpuoffload *gpu, size_t size)
{
    assert(size >= sizeof(struct object));
    struct object *object = calloc(1, size);
    if (!object)
        return NULL;
    object->gpu = gpu;
    object->table = table;
    object->handle = ++table->last_handle;
    object->references = 1;
    one_way_init(&object->release, object);
    table->live_count++;
    return object;
}

void one_way_init(struct one_way_request *request, struct object *object)
{
    list_init(&request->node);
    request->object = object;
}

/* If the request is still posted, nothing has been encoded since, so it need not be sent twice. */
bool one_way_post(struct one_way_request *request)
{
    struct object *object = request->object;
    if (!object->is_known_to_daemon || !list_is_empty(&request->node))
        return false;
    object->references++;
    list_append(&object->table->posted, &request->node);
    return true;
}

static bool one_way_write(const struct one_way_request *posted, struct link *link)
{
    WireRequest request = WIRE(REQUEST__INIT);
    WireHandle handle = WIRE(HANDLE__INIT);
    WireEmpty empty = WIRE(EMPTY__INIT);
    if (posted == &posted->object->release) {
        handle.handle = posted->object->handle;
        request.kind_case = WIRE(REQUEST__KIND_RELEASE);
        request.release = &handle;
    } else {
        request.stream = posted->object->handle;
        request.kind_case = WIRE(REQUEST__KIND_ACKNOWLEDGE);
        request.acknowledge = &empty;
    }
    return link_append(link, &request) == 0;
}

static void posted_drop_first(struct object_table *table)
{
    object_drop(container_of(list_pop(&table->posted), struct one_way_request, node)->object);
}

bool object_table_write_posted(struct object_table *table, struct link *link)
{
    while (object_table_has_posted(table)) {
        if (!one_way_write(container_of(table->posted.next, struct one_way_request, node), link))
            return false;
        posted_drop_first(table);
    }
    return true;
}

void object_table_discard_posted(struct object_table *table)
{
    while (object_table_has_posted(table))
        posted_drop_first(table);
}
