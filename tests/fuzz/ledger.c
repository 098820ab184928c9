#include "tests/fuzz/ledger.h"

#include <jansson.h>
#include <string.h>

#include "compute/op.h"

static struct ledger_handle *handle_find(struct ledger *ledger, uint64_t handle)
{
    return handle > 0 && handle < LEDGER_MAX_HANDLE ? &ledger->handles[handle] : NULL;
}

static void handle_renew(struct ledger *ledger, uint64_t number)
{
    struct ledger_handle *handle = handle_find(ledger, number);
    if (handle)
        *handle = (struct ledger_handle){handle->epoch + 1};
}

/* In floating point, which cannot overflow and is exact at the sizes of real buffers. */
static bool view_escapes(struct ledger *ledger, const WireView *view)
{
    const struct ledger_handle *buffer = handle_find(ledger, view->buffer);
    if (!buffer || !buffer->is_buffer || !dtype_is_valid(view->dtype))
        return false;
    double packed = dtype_size(view->dtype), low = (double)view->offset, high = low + packed;
    for (size_t axis = view->n_shape; axis-- > 0; packed *= (double)view->shape[axis]) {
        if (view->shape[axis] == 0)
            return false;
        double stride = axis < view->n_strides ? (double)view->strides[axis] : packed;
        *(stride < 0 ? &low : &high) += stride * (double)(view->shape[axis] - 1);
    }
    return low < 0 || high > (double)buffer->size;
}

/* Whether any view in a message, at any depth, reaches outside its buffer. */
static bool message_escapes(struct ledger *ledger, const ProtobufCMessage *message)
{
    if (!message)
        return false;
    if (message->descriptor == &gpuoffload__wire__view__descriptor)
        return view_escapes(ledger, (const WireView *)message);
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        const void *quantifier = (const char *)message + field->quantifier_offset;
        void *const *parts = (const void *)((const char *)message + field->offset);
        if (field->type != PROTOBUF_C_TYPE_MESSAGE)
            continue;
        bool is_list = field->label == PROTOBUF_C_LABEL_REPEATED;
        size_t count = is_list ? *(const size_t *)quantifier : 1;
        if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
            count = *(const uint32_t *)quantifier == field->id;
        for (size_t part = 0; part < count; part++)
            if (message_escapes(ledger, is_list ? ((void **)*parts)[part] : *parts))
                return true;
    }
    return false;
}

void ledger_add_request(struct ledger *ledger, const WireRequest *request)
{
    unsigned kind = request->kind_case;
    if (kind == KIND(RELEASE))
        handle_renew(ledger, request->release->handle);
    else if (kind == KIND(NEW_STREAM))
        handle_renew(ledger, request->new_stream->handle);
    else if (kind == KIND(ACKNOWLEDGE))
        handle_renew(ledger, request->stream);
    else if (kind == KIND(CANCEL))
        handle_renew(ledger, request->cancel->stream);
    if (request->id == 0)
        return;
    require(request->id == LEDGER_FIRST_ID + ledger->count && ledger->count < LEDGER_MAX_REQUESTS);
    struct ledger_entry *entry = &ledger->entries[ledger->count++];
    bool may_wait = kind == KIND(OPEN) && (uint32_t)request->open->timeout_ms > 1;
    *entry = (struct ledger_entry){
        .kind = kind,
        .is_owed = !may_wait,
        .must_fail = !ledger->is_partial && message_escapes(ledger, &request->base),
        .is_self_acknowledging =
            request->flags & WIRE(REQUEST_FLAG__REQUEST_FLAG_SELF_ACKNOWLEDGING),
    };
    ledger->owed += entry->is_owed;
    uint64_t number = kind == KIND(ACKNOWLEDGE) ? 0 : request->stream;
    if (kind == KIND(ALLOCATE) && request->stream == 0) {
        number = request->allocate->handle;
        entry->size = request->allocate->size;
    }
    const struct ledger_handle *handle = handle_find(ledger, number);
    entry->handle = handle ? number : 0;
    entry->epoch = handle ? handle->epoch : 0;
}

static void reply_check_form(const WireReply *reply)
{
    json_t *text = json_string(reply->message);
    require_that(text, "UTF-8 in: %s", reply->message);
    json_decref(text);
    require(!reply->code == !*reply->message && reply->code != WIRE(CODE__CODE_DEVICE_FAILED));
    require(!reply->code || reply->kind_case == WIRE(REPLY__KIND__NOT_SET));
    for (const char *at = reply->message; *at; at++)
        require_that((unsigned char)*at >= ' ', "no control character in: %s", reply->message);
    if (reply->kind_case == WIRE(REPLY__KIND_JSON)) {
        json_t *document = json_loads(reply->json, JSON_REJECT_DUPLICATES, NULL);
        require_that(document, "JSON in: %s", reply->json);
        json_decref(document);
    }
}

/* Operations succeed in order, and none after a failure that has not been acknowledged. */
static void stream_check(struct ledger_handle *stream, const struct ledger_entry *entry,
                         const WireReply *reply)
{
    if (!reply->code) {
        require(reply->id > stream->last_success);
        require(!stream->first_failure || reply->id < stream->first_failure);
        stream->last_success = reply->id;
    } else if (!entry->is_self_acknowledging &&
               (!stream->first_failure || reply->id < stream->first_failure)) {
        stream->first_failure = reply->id;
    }
}

void ledger_add_reply(struct ledger *ledger, const WireReply *reply)
{
    reply_check_form(reply);
    uint64_t index = reply->id - LEDGER_FIRST_ID;
    struct ledger_entry *entry = index < ledger->count ? &ledger->entries[index] : NULL;
    if (reply->id == 0 || (ledger->is_partial && (!entry || entry->is_answered)))
        return;
    require_that(entry && !entry->is_answered, "exactly one reply to a request");
    entry->is_answered = true;
    entry->has_failed = reply->code;
    ledger->owed -= entry->is_owed;
    require_that(reply->code || !entry->must_fail, "a refusal of a view out of bounds");
    if (entry->must_be_zero && reply->code != WIRE(CODE__CODE_OVER_QUOTA))
        require_that(reply->kind_case == WIRE(REPLY__KIND_RESULTS) && !*reply->results->values,
                     "zeros in a bystander's buffer: %s", reply->message);
    struct ledger_handle *handle = handle_find(ledger, entry->handle);
    if (!handle || handle->epoch != entry->epoch || ledger->is_partial)
        return;
    if (entry->kind != KIND(ALLOCATE)) {
        stream_check(handle, entry, reply);
    } else if (!reply->code) {
        handle->is_buffer = true;
        handle->size = entry->size;
    }
}
