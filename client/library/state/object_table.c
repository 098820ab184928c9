#include "client/library/state/object_table.h"

#include <stdlib.h>

#include "client/library/connection/receive.h"

void *object_new(struct gpuoffload *gpu, size_t size)
{
    struct object *object = calloc(1, size);
    if (!object)
        return NULL;
    object->gpu = gpu;
    object->handle = ++gpu->last_handle;
    object->references = 1;
    note_init(&object->release, object);
    gpu->references++;
    return object;
}

void object_drop(struct object *object)
{
    if (--object->references > 0)
        return;
    object->gpu->references--;
    free(object);
}

void object_release(struct object *object)
{
    note_post(&object->release);
    object_drop(object);
}

int object_check(const struct object *object, const struct gpuoffload *gpu, const char *what)
{
    if (!object)
        return report_null(what);
    if (object->gpu == gpu)
        return 0;
    /* This flag changes only while the process has a single thread. */
    if (object->gpu->is_inherited)
        return report(-ECHILD, "%s belongs to the parent process's connection", what);
    return report(-EINVAL, "%s belongs to another connection", what);
}

void note_init(struct note *note, struct object *object)
{
    list_init(&note->node);
    note->object = object;
}

/* One that is still posted has had no request after it, so it serves again. */
void note_post(struct note *note)
{
    struct gpuoffload *gpu = note->object->gpu;
    if (!note->object->is_known || gpu->failure.code || !list_is_empty(&note->node))
        return;
    note->object->references++;
    list_append(&gpu->notes, &note->node);
    notes_write(gpu);
    link_flush_if_due(gpu);
}

static bool note_write(const struct note *note)
{
    WireRequest request = WIRE(REQUEST__INIT);
    WireHandle handle = WIRE(HANDLE__INIT);
    WireEmpty empty = WIRE(EMPTY__INIT);
    if (note == &note->object->release) {
        handle.handle = note->object->handle;
        request.kind_case = WIRE(REQUEST__KIND_RELEASE);
        request.release = &handle;
    } else {
        request.stream = note->object->handle;
        request.kind_case = WIRE(REQUEST__KIND_ACKNOWLEDGE);
        request.acknowledge = &empty;
    }
    return frame_writer_append(&note->object->gpu->writer, &request.base) == 0;
}

static void notes_drop_first(struct gpuoffload *gpu)
{
    object_drop(container_of(list_pop(&gpu->notes), struct note, node)->object);
}

bool notes_write(struct gpuoffload *gpu)
{
    while (!list_is_empty(&gpu->notes)) {
        if (!note_write(container_of(gpu->notes.next, struct note, node)))
            return false;
        notes_drop_first(gpu);
    }
    return true;
}

void notes_discard(struct gpuoffload *gpu)
{
    while (!list_is_empty(&gpu->notes))
        notes_drop_first(gpu);
}
