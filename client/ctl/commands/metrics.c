/* The `metrics` command prints the daemon's status in the Prometheus text format. A table says
 * which field gives each metric. */
#include <stdlib.h>

#include "client/ctl/commands/commands.h"
#include "client/ctl/session/session.h"
#include "client/ctl/terminal/json.h"
#include "client/ctl/terminal/number.h"
#include "client/ctl/terminal/report.h"

#define PREFIX "gpuoffload_"

/* A part of the status: the member `key` (or the root), and the labels of each of its objects. */
struct section {
    const char *key;
    struct {
        const char *name, *member;
    } labels[5];
};

static const struct section root = {NULL};
static const struct section version = {NULL, {{"version", "version"}}};
static const struct section totals = {"totals"};
static const struct section searches = {"searches"};
static const struct section devices = {"devices", {{"device", "index"}}};
static const struct section device_details = {
    "devices", {{"device", "index"}, {"backend", "backend"}, {"name", "name"}, {"uuid", "uuid"}}};
static const struct section pools = {"pools", {{"kind", "kind"}, {"device", "device"}}};
static const struct section names = {"names",
                                     {{"user", "user"}, {"name", "name"}, {"device", "device"}}};
static const struct section name_states = {
    "names", {{"user", "user"}, {"name", "name"}, {"state", "state"}}};

static const struct metric {
    const char *name, *type;
    const struct section *section;
    const char *member; /* NULL for the constant 1 */
    const char *help;
} metrics[] = {
    {"build_info", "gauge", &version, NULL, "The daemon's version."},
    {"uptime_seconds", "gauge", &root, "uptime_seconds", "Time since the daemon started."},
    {"stopping", "gauge", &root, "stopping", "1 while the daemon drains its work to stop."},
    {"default_device", "gauge", &root, "default_device", "The number of the default device."},
    {"clients", "gauge", &totals, "clients", "Connected clients."},
    {"names", "gauge", &totals, "names", "Named arrays."},
    {"queued_operations", "gauge", &totals, "queued_operations", "Operations not yet complete."},
    {"connections_total", "counter", &totals, "connections_accepted", "Connections accepted."},
    {"quota_refusals_total", "counter", &totals, "quota_refusals", "Requests over a quota."},
    {"search_queries_total", "counter", &searches, "queries", "Queries that passes have run."},
    {"search_passes_total", "counter", &searches, "passes", "Passes over a matrix."},
    {"search_shared_passes_total", "counter", &searches, "shared_passes",
     "Passes that served several searches."},
    {"device_info", "gauge", &device_details, NULL, "What each device is."},
    {"device_healthy", "gauge", &devices, "healthy", "1 if the device is usable."},
    {"device_memory_bytes", "gauge", &devices, "memory_bytes", "The device's total memory."},
    {"device_clients", "gauge", &devices, "clients", "Clients that use the device."},
    {"device_running_jobs", "gauge", &devices, "running_jobs", "Jobs on the device now."},
    {"device_jobs_total", "counter", &devices, "jobs", "Jobs that the device has run."},
    {"device_processed_bytes_total", "counter", &devices, "processed_bytes", "Bytes in them."},
    {"pool_limit_bytes", "gauge", &pools, "limit_bytes", "The most that the pool may hold."},
    {"pool_reserved_bytes", "gauge", &pools, "reserved_bytes", "Memory that the pool holds."},
    {"pool_used_bytes", "gauge", &pools, "used_bytes", "Memory of the pool that is in buffers."},
    {"name_bytes", "gauge", &names, "bytes", "The size of a named array."},
    {"name_readers", "gauge", &names, "readers", "Open handles to a named array."},
    {"name_state", "gauge", &name_states, NULL, "Whether a name is ready, loading or failed."},
};

static void family_print(const char *name, const char *type, const char *help)
{
    printf("# HELP " PREFIX "%s %s\n# TYPE " PREFIX "%s %s\n", name, help, name, type);
}

/* The value is first escaped as for a terminal, since the format has no escape for most controls.
 */
static void label_print(const char *before, const char *name, const char *value)
{
    char *escaped = check_memory(text_escape(value));
    printf("%s%s=\"", before, name);
    for (const char *at = escaped; *at; at++) {
        if (*at == '"' || *at == '\\')
            putchar('\\');
        putchar(*at);
    }
    putchar('"');
    free(escaped);
}

static struct text value_text(const json_t *object, const char *member)
{
    const json_t *value = json_object_get(object, member);
    if (json_is_null(value)) /* a limit that is not set */
        return text_format("+Inf");
    if (json_is_real(value))
        return number_real(json_real_value(value));
    return json_is_true(value) ? text_format("1") : member_integer_text(object, member);
}

static void sample_print(const struct metric *metric, const json_t *object)
{
    printf(PREFIX "%s", metric->name);
    bool labelled = false;
    for (size_t i = 0; metric->section->labels[i].name; i++) {
        const char *member = metric->section->labels[i].member;
        const json_t *value = json_object_get(object, member);
        if (!json_is_string(value) && !json_is_integer(value))
            continue;
        label_print(labelled ? "," : "{", metric->section->labels[i].name,
                    json_string_value(value) ?: member_integer_text(object, member).chars);
        labelled = true;
    }
    printf("%s %s\n", labelled ? "}" : "",
           metric->member ? value_text(object, metric->member).chars : "1");
}

static void metric_print(const struct metric *metric, const json_t *status)
{
    const char *key = metric->section->key;
    const json_t *part = key ? json_object_get(status, key) : status;
    family_print(metric->name, metric->type, metric->help);
    if (json_is_object(part))
        sample_print(metric, part);
    for (size_t i = 0; i < json_array_size(part); i++)
        sample_print(metric, json_array_get(part, i));
}

static void quotas_print(const json_t *users, const char *name, const char *member,
                         const char *help)
{
    family_print(name, "gauge", help);
    for (size_t i = 0; i < json_array_size(users); i++) {
        const json_t *user = json_array_get(users, i);
        const char *resource;
        json_t *quota;
        json_object_foreach(json_object_get(user, "quotas"), resource, quota)
        {
            printf(PREFIX "%s", name);
            label_print("{", "user", member_string(user, "user"));
            label_print(",", "resource", resource);
            printf("} %s\n", value_text(quota, member).chars);
        }
    }
}

static void series_begin(const char *name, const char *operation)
{
    printf(PREFIX "%s", name);
    label_print("{", "operation", operation);
}

static const char *const outcomes[] = {"done", "failed", "cancelled"};

#define OUTCOME_COUNT (sizeof outcomes / sizeof *outcomes)

static void latency_print(const char *kind, const json_t *operation)
{
    const json_t *latency = json_object_get(operation, "latency");
    const json_t *buckets = json_object_get(latency, "buckets");
    for (size_t i = 0; i < json_array_size(buckets); i++) {
        const json_t *bucket = json_array_get(buckets, i);
        series_begin("operation_latency_seconds_bucket", kind);
        printf(",le=\"%s\"} %s\n", value_text(bucket, "le_seconds").chars,
               value_text(bucket, "count").chars);
    }
    double count = 0;
    for (size_t i = 0; i < OUTCOME_COUNT; i++)
        count += member_number(operation, outcomes[i]);
    series_begin("operation_latency_seconds_bucket", kind);
    printf(",le=\"+Inf\"} %.0f\n", count);
    series_begin("operation_latency_seconds_sum", kind);
    printf("} %s\n", value_text(latency, "sum_seconds").chars);
    series_begin("operation_latency_seconds_count", kind);
    printf("} %.0f\n", count);
}

static void operations_print(json_t *operations)
{
    const char *kind;
    json_t *operation;
    family_print("operations_total", "counter", "Completed operations, by kind and outcome.");
    json_object_foreach(operations, kind, operation)
    {
        for (size_t i = 0; i < OUTCOME_COUNT; i++) {
            series_begin("operations_total", kind);
            printf(",outcome=\"%s\"} %s\n", outcomes[i], value_text(operation, outcomes[i]).chars);
        }
    }
    family_print("operation_latency_seconds", "histogram", "Time from receipt to completion.");
    json_object_foreach(operations, kind, operation)
    {
        latency_print(kind, operation);
    }
}

static void batch_sizes_print(const json_t *counts)
{
    const json_t *buckets = json_object_get(counts, "batch_sizes");
    struct text passes = value_text(counts, "passes");
    family_print("search_batch_size", "histogram", "Queries in each pass over a matrix.");
    for (size_t i = 0; i < json_array_size(buckets); i++) {
        const json_t *bucket = json_array_get(buckets, i);
        printf(PREFIX "search_batch_size_bucket{le=\"%s\"} %s\n",
               value_text(bucket, "le_queries").chars, value_text(bucket, "count").chars);
    }
    printf(PREFIX "search_batch_size_bucket{le=\"+Inf\"} %s\n", passes.chars);
    printf(PREFIX "search_batch_size_sum %s\n", value_text(counts, "queries").chars);
    printf(PREFIX "search_batch_size_count %s\n", passes.chars);
}

static int metrics_run(const struct invocation *invocation)
{
    struct session session;
    session_open(&session, invocation, SESSION_QUERY_TIMEOUT_MS);
    json_t *status = session_status(&session);
    for (size_t i = 0; i < sizeof metrics / sizeof *metrics; i++)
        metric_print(&metrics[i], status);
    const json_t *users = json_object_get(status, "users");
    quotas_print(users, "quota_used", "used", "How much of a resource is charged to a user.");
    quotas_print(users, "quota_limit", "limit", "How much of a resource a user may have.");
    operations_print(json_object_get(status, "operations"));
    batch_sizes_print(json_object_get(status, "searches"));
    json_decref(status);
    session_close(&session);
    return EXIT_SUCCESS;
}

const struct command metrics_command = {
    .name = "metrics",
    .arguments = "",
    .summary = "Print counters and latency histograms for Prometheus",
    .help = "Examples:\n"
            "  gpuoffloadctl metrics | grep pool_used_bytes\n"
            "  gpuoffloadctl metrics > new && mv new gpuoffload.prom   # for node_exporter\n",
    .run = metrics_run,
};
