#include "daemon/stream/event.h"

struct record {
    size_t references;
    bool is_reached;
    struct failure *failure; /* set if its stream had failed before reaching it */
    struct list waiters;     /* of struct call */
};

struct stream_event {
    struct object object;
    struct record *latest; /* NULL if it was never recorded, or if there was no memory for that */
    bool was_recorded;
};

/* An operation that records an event, or waits for one. */
struct event_operation {
    struct operation operation;
    struct record *record;
    struct call reached; /* in the record's list, while it waits */
};

static struct free_list spare_records, spare_operations;

static struct event_operation *event_operation_of(struct operation *operation)
{
    return container_of(operation, struct event_operation, operation);
}

static void record_put(struct record *record)
{
    if (!record || --record->references > 0)
        return;
    failure_put(record->failure);
    free_list_give(&spare_records, record);
}

static void event_destroy(struct object *object)
{
    record_put(container_of(object, struct stream_event, object)->latest);
}

static const struct object_type event_type = {"event", sizeof(struct stream_event), event_destroy};

int event_handle_new(struct client *client, const WireRequest *request, struct error *error)
{
    if (!object_new(client, request->new_event->handle, &event_type, 1, error))
        return error->code;
    reply_send(client, request->id, NULL);
    return 0;
}

static struct stream_event *operation_find_event(struct operation *operation,
                                                 const WireHandle *wire)
{
    event_operation_of(operation)->record = NULL;
    return object_find(operation->pending.client, wire->handle, &event_type, &operation->error);
}

static int record_prepare(struct operation *operation, const WireRequest *request)
{
    struct event_operation *self = event_operation_of(operation);
    struct stream_event *event = operation_find_event(operation, request->record_event);
    if (!event)
        return operation->error.code;
    operation->flags |= WIRE(REQUEST_FLAG__REQUEST_FLAG_TIMED);
    record_put(event->latest); /* Even if this fails, no later wait may bind to the old record. */
    event->was_recorded = true;
    event->latest = self->record = free_list_take(&spare_records, sizeof(struct record));
    if (!self->record)
        return error_no_memory(&operation->error);
    *self->record = (struct record){.references = 2};
    list_init(&self->record->waiters);
    return 0;
}

static bool record_start(struct operation *operation)
{
    (void)operation;
    return true;
}

static void record_finish(struct operation *operation, struct failure *failure)
{
    struct record *record = event_operation_of(operation)->record;
    if (record) {
        record->is_reached = true;
        if (operation->error.code)
            record->failure =
                failure ? failure_hold(failure) : failure_new(operation->error.message);
        for (struct list *link; (link = list_pop(&record->waiters));)
            loop_soon(container_of(link, struct call, link));
    }
    record_put(record);
    operation_reply(operation, NULL);
}

static int await_prepare(struct operation *operation, const WireRequest *request)
{
    struct event_operation *self = event_operation_of(operation);
    struct stream_event *event = operation_find_event(operation, request->await_event);
    if (!event)
        return operation->error.code;
    if (!event->was_recorded)
        return error_set(&operation->error, -EINVAL, "the event was never recorded");
    if (!event->latest)
        return error_set(&operation->error, -ECANCELED,
                         "cancelled, because the daemon had no memory to record its event");
    self->record = event->latest;
    self->record->references++;
    return 0;
}

static void await_inherit_failure(struct operation *operation)
{
    operation->cause = event_operation_of(operation)->record->failure;
    if (operation->cause)
        error_format(&operation->error, -ECANCELED,
                     "cancelled, because its event was recorded after a failure: %s",
                     operation->cause->message);
}

static void await_on_reached(struct call *call)
{
    struct operation *operation = &container_of(call, struct event_operation, reached)->operation;
    if (operation->is_cancelled)
        error_format(&operation->error, -ECANCELED, "cancelled while it waited for its event");
    else
        await_inherit_failure(operation);
    stream_resume(operation->stream);
}

static bool await_start(struct operation *operation)
{
    struct event_operation *self = event_operation_of(operation);
    if (self->record->is_reached) {
        await_inherit_failure(operation);
        return true;
    }
    call_init(&self->reached, await_on_reached);
    list_append(&self->record->waiters, &self->reached.link);
    return false;
}

static void await_cancel(struct operation *operation, bool is_first)
{
    struct event_operation *self = event_operation_of(operation);
    if (is_first && !self->record->is_reached) {
        list_remove(&self->reached.link);
        loop_soon(&self->reached);
    }
}

static void await_finish(struct operation *operation, struct failure *failure)
{
    (void)failure;
    record_put(event_operation_of(operation)->record);
    operation_reply(operation, NULL);
}

const struct operation_type record_operation_type = {
    sizeof(struct event_operation), &spare_operations, record_prepare, record_start, record_finish};
const struct operation_type await_operation_type = {
    sizeof(struct event_operation), &spare_operations, await_prepare, await_start, await_finish,
    .cancel = await_cancel};
