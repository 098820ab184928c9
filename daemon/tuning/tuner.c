#include "daemon/tuning/tuner.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/utf8.h"
#include "daemon/runtime/json.h"
#include "daemon/session/client.h"
#include "daemon/tuning/file.h"
#include "daemon/tuning/probe.h"
#include "daemon/tuning/search.h"
#include "daemon/tuning/tuning.h"

#define LEVEL(name) WIRE(TUNE_LEVEL__TUNE_LEVEL_##name)

static const struct tuning_level {
    const char *name;
    uint64_t job_ns; /* 0 for no search */
    struct search_limits limits;
} levels[] = {
    [LEVEL(NONE)] = {"none"},
    [LEVEL(RAPID)] = {"rapid", 2 * NS_PER_MS, {2, 7, 1}},
    [LEVEL(NORMAL)] = {"normal", 8 * NS_PER_MS, {4, 15, 3}},
    [LEVEL(
        EXHAUSTIVE)] = {"exhaustive", 24 * NS_PER_MS, {1 << MAX_CANDIDATES, SEARCH_MAX_PAIRS, 10}},
};

static struct {
    struct device *device; /* NULL between requests */
    const struct tuning_level *level;
    struct pending pending;
    bool is_cancelled;
    struct knob_search search;
    struct probe probe;
    struct worker_task checking, saving;
    json_t *entry;
    struct error error;
} tuner;

static json_t *finding_to_json(uint32_t index)
{
    const struct knob *knob = &tuner.device->info->knobs[index];
    const struct knob_finding *finding = &tuner.search.findings[index];
    return json_pack("{ss sb sI sI si si so}", "name", knob->name, "fixed", knob->is_fixed,
                     "before", (json_int_t)finding->before, "after",
                     (json_int_t)knob_resolve(knob, tuner.device->knobs.of[index]), "candidates",
                     (int)finding->candidates, "wrong", (int)finding->wrong, "speedup",
                     finding->speedup > 0 ? json_real(finding->speedup) : json_null());
}

/* Returns text to release with free(), or NULL if memory runs out. */
static char *report_compose(void)
{
    const struct device *device = tuner.device;
    char path[2 * CONFIG_TEXT_SIZE] = "";
    if (tuning_path())
        utf8_repair(path, sizeof path, tuning_path(), strlen(tuning_path()));
    json_t *report = json_pack("{si ss ss ss sI ss? s[]}", "device", (int)device->index, "backend",
                               device->ops->name, "name", device->info->name, "level",
                               tuner.level->name, "data_bytes", (json_int_t)tuner.probe.bytes,
                               "file", *path ? path : NULL, "values");
    bool failed = false;
    for (uint32_t i = 0; i < device->info->knob_count; i++)
        failed |= json_array_append_new(json_object_get(report, "values"), finding_to_json(i)) < 0;
    char *text = failed ? NULL : json_print_checked(report, JSON_COMPACT | JSON_REAL_PRECISION(4));
    json_decref(report);
    return text;
}

static void tuner_finish(void)
{
    struct device *device = tuner.device;
    WireReply reply = WIRE(REPLY__INIT);
    if (tuner.error.code == 0) {
        device->knobs = tuner.level->job_ns ? tuner.search.best : (struct knob_values){0};
        device->knobs_source = "search";
        log_message(LOG_INFO, "tuned device %u at level %s", device->index, tuner.level->name);
        reply.kind_case = WIRE(REPLY__KIND_JSON);
        reply.json = report_compose();
        if (!reply.json)
            tuner.error.code = error_no_memory(&tuner.error);
    } else {
        log_message(LOG_WARNING, "device %u was not tuned: %s", device->index, tuner.error.message);
    }
    tuner.device = NULL;
    pending_finish(&tuner.pending, &tuner.error, &reply);
    free(reply.json);
}

static void tuner_blame_file(void)
{
    error_prefix(&tuner.error, "nothing has changed, because %s cannot be written", tuning_path());
}

static void saving_work(struct worker_task *task)
{
    (void)task;
    if (tuning_file_store(tuning_path(), tuner.entry, &tuner.error) < 0)
        tuner_blame_file();
}

static void saving_finish(struct worker_task *task)
{
    (void)task;
    json_decref(tuner.entry);
    tuner_finish();
}

static void tuner_save(struct probe *probe)
{
    (void)probe;
    if (tuner.error.code == 0 && tuning_path()) {
        tuner.entry = tuning_entry(tuner.device, tuner.level->job_ns ? &tuner.search.best : NULL);
        if (tuner.entry) {
            worker_run(WORKER_LOOKUP, &tuner.saving, saving_work, saving_finish);
            return;
        }
        tuner.error.code = error_no_memory(&tuner.error);
    }
    tuner_finish();
}

static void tuner_on_sample(struct probe *probe);

static void tuner_advance(struct probe *probe)
{
    uint32_t knob;
    struct knob_values values;
    if (tuner.error.code == 0 && tuner.is_cancelled)
        error_format(&tuner.error, -ECANCELED, "the search was cancelled%s",
                     client_is_closed(tuner.pending.client) ? ", because the client has left" : "");
    if (tuner.error.code == 0 && search_next(&tuner.search, &knob, &values))
        probe_sample(probe, &tuner.device->info->knobs[knob], &values, tuner_on_sample);
    else
        probe_close(probe, tuner_save);
}

static void tuner_on_sample(struct probe *probe)
{
    if (tuner.error.code == 0)
        search_record(&tuner.search, probe->sample_ns, probe->digest);
    tuner_advance(probe);
}

/* A search can take minutes, so a place that could not take its results is refused first. */
static void checking_work(struct worker_task *task)
{
    (void)task;
    if (tuning_path() && tuning_check_file(&tuner.error) < 0)
        tuner_blame_file();
}

static void checking_finish(struct worker_task *task)
{
    (void)task;
    if (tuner.error.code < 0)
        tuner_finish();
    else
        probe_open(&tuner.probe, tuner_advance);
}

/* A sample takes only milliseconds, so the search stops before its next one. */
static void tuner_cancel(struct pending *pending)
{
    (void)pending;
    tuner.is_cancelled = true;
}

int tuner_handle_tune(struct client *client, const WireRequest *request, struct error *error)
{
    uint32_t level = request->tune->level;
    if (!user_is_administrator(client->user))
        return error_set(error, -EACCES, "only root and the daemon's user may tune devices");
    if (level >= sizeof levels / sizeof *levels || !levels[level].name)
        return error_set(error, -EOPNOTSUPP, "tuning level %u is unsupported", level);
    struct device *device = device_find(client->clients->devices, request->tune->device, error);
    if (!device)
        return error->code;
    if (tuner.device)
        return error_set(error, -EBUSY, "client %" PRIu64 " is tuning device %u already",
                         tuner.pending.client->id, tuner.device->index);
    if (pending_start(&tuner.pending, client, request->id, 1, error) < 0)
        return error->code;
    tuner.pending.cancel = tuner_cancel;
    tuner.is_cancelled = false;
    tuner.device = device;
    tuner.level = &levels[level];
    tuner.error.code = 0;
    tuner.probe = (struct probe){client, device, tuner.level->job_ns, &tuner.error};
    search_start(&tuner.search, device->info, &device->knobs, &tuner.level->limits);
    if (tuner.level->job_ns)
        worker_run(WORKER_LOOKUP, &tuner.checking, checking_work, checking_finish);
    else
        tuner_save(&tuner.probe);
    return 0;
}

int tuner_handle_progress(struct client *client, const WireRequest *request, struct error *error)
{
    (void)error;
    bool is_tuning = tuner.device && tuner.pending.client == client;
    reply_number(client, request->id, is_tuning ? search_percent(&tuner.search) : 100);
    return 0;
}
