/* The administrator's calls: read the daemon's status, drop a client, and tune a device. */
#include <string.h>

#include "client/library/connection/call.h"
#include "client/library/resources/device.h"
#include "client/library/support/sized_struct.h"

static int json_accept(void *context, const WireReply *reply, struct error *error)
{
    char **json = context;
    if (reply->kind_case != WIRE(REPLY__KIND_JSON))
        return error_set(error, -EPROTO, "the daemon's reply lacks its JSON");
    *json = strdup(reply->json);
    return *json ? 0 : error_set(error, -ENOMEM, "out of memory for the daemon's reply");
}

int gpuoffload_status(struct gpuoffload *gpu, int timeout_ms, char **json)
{
    if (!json)
        return report_null("the place for the status");
    *json = NULL;
    if (!gpu)
        return report_null("the connection");
    WireEmpty empty = WIRE(EMPTY__INIT);
    struct call call = call_of(WIRE(REQUEST__KIND_STATUS));
    call.request.status = &empty;
    call.deadline = deadline_in(timeout_ms);
    call.accept = json_accept;
    call.context = json;
    return call_lock_and_run(gpu, &call);
}

int gpuoffload_evict(struct gpuoffload *gpu, uint64_t client)
{
    if (!gpu)
        return report_null("the connection");
    WireHandle handle = WIRE(HANDLE__INIT);
    handle.handle = client;
    struct call call = call_of(WIRE(REQUEST__KIND_EVICT));
    call.request.evict = &handle;
    return call_lock_and_run(gpu, &call);
}

struct tune_call {
    struct gpuoffload_tune_options options;
    char **json;
};

static int tuning_accept(void *context, const WireReply *reply, struct error *error)
{
    return json_accept(((struct tune_call *)context)->json, reply, error);
}

/* A failure to ask is ignored, because the search then fails too and reports it. The caller sees
 * 100 only after success. */
static void tuning_show_progress(struct gpuoffload *gpu, void *context)
{
    const struct tune_call *tuning = context;
    WireEmpty empty = WIRE(EMPTY__INIT);
    struct call call = call_of(WIRE(REQUEST__KIND_TUNE_PROGRESS));
    call.request.tune_progress = &empty;
    int percent = call_for_number(gpu, &call, 101);
    if (percent >= 0 && percent < 100)
        tuning->options.progress(percent, tuning->options.user_data);
}

int gpuoffload_tune(struct gpuoffload *gpu, int device,
                    const struct gpuoffload_tune_options *options, char **json)
{
    if (!json)
        return report_null("the place for the report");
    *json = NULL;
    if (!gpu)
        return report_null("the connection");
    struct tune_call tuning = {.json = json};
    int status = sized_read(&tuning.options, options, SIZED(gpuoffload_tune_options, user_data));
    int index = status < 0 ? status : device_resolve(gpu, device);
    if (index < 0)
        return index;
    WireTune tune = WIRE(TUNE__INIT);
    tune.device = (uint32_t)index;
    tune.level = (Gpuoffload__Wire__TuneLevel)(tuning.options.level ?: GPUOFFLOAD_TUNE_NORMAL);
    struct call call = call_of(WIRE(REQUEST__KIND_TUNE));
    call.request.tune = &tune;
    call.accept = tuning_accept;
    call.while_waiting = tuning.options.progress ? tuning_show_progress : NULL;
    call.context = &tuning;
    status = call_lock_and_run(gpu, &call);
    if (status == 0 && tuning.options.progress)
        tuning.options.progress(100, tuning.options.user_data);
    return status;
}
