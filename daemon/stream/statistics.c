#include "daemon/stream/statistics.h"

#include <errno.h>

#include "base/clock.h"
#include "daemon/job_kinds/table.h"

static const uint64_t bounds_us[] = {10,    30,     100,    300,     1000,    3000,    10000,
                                     30000, 100000, 300000, 1000000, 3000000, 10000000};

#define BUCKETS (sizeof bounds_us / sizeof *bounds_us)

static struct tally {

    json_int_t done, failed, cancelled;
    json_int_t buckets[BUCKETS + 1];
    double seconds;
} tallies[STATISTIC_END];

static const char *statistic_name(enum statistic statistic)
{
    return statistic == STATISTIC_PLAN ? "plan"
                                       : job_kinds[statistic - STATISTIC_FIRST_JOB_KIND].name;
}

void statistics_count(enum statistic statistic, int status, uint64_t latency_ns)
{
    struct tally *tally = &tallies[statistic];
    size_t bucket = 0;
    while (bucket < BUCKETS && latency_ns > bounds_us[bucket] * NS_PER_US)
        bucket++;
    tally->buckets[bucket]++;
    tally->seconds += (double)latency_ns * 1e-9;
    if (status == 0)
        tally->done++;
    else if (status == -ECANCELED)
        tally->cancelled++;
    else
        tally->failed++;
}

static json_t *buckets_to_json(const struct tally *tally)
{
    json_t *buckets = json_array();
    json_int_t count = 0;
    for (size_t i = 0; i < BUCKETS; i++) {
        count += tally->buckets[i];
        json_t *bucket =
            json_pack("{sf sI}", "le_seconds", (double)bounds_us[i] / 1e6, "count", count);
        if (json_array_append_new(buckets, bucket) < 0) {
            json_decref(buckets);
            return NULL;
        }
    }
    return buckets;
}

json_t *statistics_to_json(void)
{
    json_t *all = json_object();
    for (enum statistic statistic = STATISTIC_FIRST_JOB_KIND; statistic < STATISTIC_END;
         statistic++) {
        const struct tally *tally = &tallies[statistic];
        json_t *one = json_pack("{sI sI sI s{sf so}}", "done", tally->done, "failed", tally->failed,
                                "cancelled", tally->cancelled, "latency", "sum_seconds",
                                tally->seconds, "buckets", buckets_to_json(tally));
        if (json_object_set_new(all, statistic_name(statistic), one) < 0) {
            json_decref(all);
            return NULL;
        }
    }
    return all;
}
