#include "client/library/connection/call.h"

#include "client/library/connection/rings.h"
#include "client/library/connection/send.h"

#define WHILE_WAITING_MS 100

struct number_reply {
    int value, limit;
};

static bool window_is_open(const struct gpuoffload *gpu, const void *subject)
{
    (void)subject;
    return gpu->operations.awaited < gpu->operations.window;
}

static int call_wait(struct gpuoffload *gpu, const struct call *call,
                     struct gpuoffload_operation *operation)
{
    if (!call->while_waiting)
        return operation_wait(operation, call->deadline);
    struct error before = *thread_error();
    int status;
    while ((status = operation_wait(operation, deadline_in(WHILE_WAITING_MS))) == -ETIMEDOUT) {
        connection_unlock(gpu);
        call->while_waiting(gpu, call->context);
        connection_lock(gpu);
        *thread_error() = before;
    }
    return status;
}

/* The reply will still come, when the caller's context is gone. What the request may yet create is
 * released right behind it. */
static void call_give_up(const struct call *call, struct gpuoffload_operation *operation)
{
    operation->accept = call->discard;
    operation->context = operation->gpu;
    operation->creates = NULL;
    if (call->creates) {
        call->creates->is_known_to_daemon = true;
        one_way_send(&call->creates->release);
        call->creates->is_known_to_daemon = false;
    }
    operation_withdraw(operation);
}

int call_run(struct gpuoffload *gpu, struct call *call)
{
    assert(call->deadline == DEADLINE_NEVER || !call->while_waiting);
    int status = wait_for(gpu, window_is_open, NULL, call->deadline, "room to send a request");
    if (status < 0)
        return status;
    rings_consider(gpu);
    struct gpuoffload_operation *operation = call->discard
                                                 ? request_start_for_descriptor(gpu, &call->request)
                                                 : request_start(gpu, &call->request);
    if (!operation)
        return thread_error()->code;
    operation->references++;
    operation->creates = call->creates;
    operation->accept = call->accept;
    operation->context = call->context;
    status = call_wait(gpu, call, operation);
    if (!operation->is_done)
        call_give_up(call, operation);
    else if (status == -EINTR) /* Another thread took the reply, and it cannot be undone. */
        status = operation_wait(operation, 0);
    operation_drop(operation);
    return status;
}

int call_lock_and_run(struct gpuoffload *gpu, struct call *call)
{
    connection_lock(gpu);
    int status = call_run(gpu, call);
    connection_unlock(gpu);
    return status;
}

static int number_accept(void *context, const WireReply *reply, struct error *error)
{
    struct number_reply *number = context;
    if (reply->kind_case != WIRE(REPLY__KIND_NUMBER) || reply->number >= (uint64_t)number->limit)
        return error_set(error, -EPROTO, "the daemon's reply lacks a number below %d",
                         number->limit);
    number->value = (int)reply->number;
    return 0;
}

int call_for_number(struct gpuoffload *gpu, struct call *call, int limit)
{
    struct number_reply number = {.limit = limit};
    struct call asking = *call;
    asking.accept = number_accept;
    asking.context = &number;
    int status = call_lock_and_run(gpu, &asking);
    return status < 0 ? status : number.value;
}
