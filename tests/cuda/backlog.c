/*
 * A GPU's backlog by itself. The tests play the part of its thread, so they decide when each slice
 * is issued and when it ends, and no driver is needed.
 */
#include "cuda/backlog.h"
#include "cuda/job_kinds.h"
#include "tests/unit/unit.h"

#define BURST 4096
#define PENDING UINT32_MAX

#define SLICE_BYTES (UINT64_C(1) << 20)
#define SMALL_COST (FAIR_TURN / 64)

static const struct job large = {.kind = JOB_FILL,
                                 .rows.count = 1,
                                 .walk.count = SLICE_BYTES / 2,
                                 .destination.dtype = DTYPE_UINT8};
static const struct job small = {
    .kind = JOB_FILL, .rows.count = 1, .walk.count = 100, .destination.dtype = DTYPE_UINT8};
static const struct job download = {.kind = JOB_FILL,
                                    .rows.count = 1,
                                    .walk.count = SLICE_BYTES / 2,
                                    .destination = {.host = 1, .dtype = DTYPE_UINT8}};

static struct backlog backlog;
static struct job_chain chain;
static struct submission submissions[BURST];
static uint32_t outcomes[BURST]; /* PENDING until completed */
static size_t submitted;

static void outcomes_note(void *context, struct submission *const *completed, size_t count)
{
    (void)context;
    for (size_t i = 0; i < count; i++) {
        assert_int_equal(outcomes[completed[i] - submissions], PENDING);
        outcomes[completed[i] - submissions] = completed[i]->outcome.code;
    }
}

static const struct backend_options options = {.complete = outcomes_note};

static int backlog_open(void **state)
{
    (void)state;
    static const struct gpu gpu = {.tuning = {SLICE_BYTES, SLICE_BYTES, SLICE_BYTES, 1},
                                   .info.knobs[0].is_fixed = true};
    memset(&backlog, 0, sizeof backlog);
    backlog_init(&backlog, &gpu, &options);
    chain = (struct job_chain){0};
    submitted = 0;
    return 0;
}

static int backlog_close(void **state)
{
    (void)state;
    backlog_destroy(&backlog);
    return 0;
}

/* Each user has one client. User 0 puts its jobs in the chain. */
static void submit(const struct job *job, uint32_t user)
{
    struct submission *submission = &submissions[submitted];
    outcomes[submitted++] = PENDING;
    *submission = (struct submission){
        .user = user, .client = user, .job = job, .chain = user == 0 ? &chain : NULL};
    backlog_submit(&backlog, &submission, 1);
}

static uint32_t entry_cost(const struct backlog_entry *entry)
{
    return entry->submission->job == &small ? SMALL_COST : FAIR_TURN;
}

/* Issues the next slice on a channel, if there is one, and leaves its job with this pace. */
static struct backlog_entry *issue(enum channel channel, enum pace pace, bool reports)
{
    struct ended_jobs ended = {0};
    struct backlog_entry *entry = backlog_take(&backlog, channel, &ended);
    ended_jobs_complete(&ended, &options);
    if (!entry)
        return NULL;
    entry->gpu_job.pace = pace;
    entry->gpu_job.unread_reports += reports;
    backlog_note_issued(&backlog, entry, entry_cost(entry), &ended);
    ended_jobs_complete(&ended, &options);
    return entry;
}

/* Issues the only slice of the job with this number, which must be next on the channel. */
static struct backlog_entry *issue_job(enum channel channel, size_t number, bool reports)
{
    struct backlog_entry *entry = issue(channel, PACE_ISSUED, reports);
    assert_non_null(entry);
    assert_ptr_equal(entry->submission, &submissions[number]);
    return entry;
}

static void retire(struct backlog_entry *entry)
{
    struct ended_jobs ended = {0};
    entry->gpu_job.unread_reports = 0;
    backlog_note_retired(&backlog, entry, entry_cost(entry), &ended);
    ended_jobs_complete(&ended, &options);
}

static void assert_nothing_to_issue(void)
{
    for (enum channel channel = 0; channel < CHANNEL_END; channel++)
        assert_null(issue(channel, PACE_ISSUED, false));
}

static void test_a_successor_is_issued_behind_the_last_slice(void **state)
{
    (void)state;
    submit(&large, 0);
    submit(&large, 0);
    struct backlog_entry *first = issue(CHANNEL_COMPUTE, PACE_READY, false);
    issue_job(CHANNEL_COMPUTE, 0, false);
    struct backlog_entry *second = issue_job(CHANNEL_COMPUTE, 1, false);
    submit(&large, 0);
    struct backlog_entry *late = issue_job(CHANNEL_COMPUTE, 2, false);
    retire(first);
    assert_int_equal(outcomes[0], PENDING);
    retire(first);
    retire(second);
    retire(late);
    for (size_t i = 0; i < submitted; i++)
        assert_int_equal(outcomes[i], OUTCOME_DONE);
}

static void test_a_successor_waits_for_a_report(void **state)
{
    (void)state;
    for (int i = 0; i < 3; i++)
        submit(&large, 0);
    struct backlog_entry *passing = issue_job(CHANNEL_COMPUTE, 0, true);
    assert_nothing_to_issue();
    retire(passing);
    struct backlog_entry *failing = issue_job(CHANNEL_COMPUTE, 1, true);
    gpu_job_stop(&failing->gpu_job, OUTCOME_BAD_SEGMENT, 0);
    retire(failing);
    submit(&large, 0);
    assert_nothing_to_issue();
    const uint32_t expected[] = {OUTCOME_DONE, OUTCOME_BAD_SEGMENT, OUTCOME_CANCELLED,
                                 OUTCOME_CANCELLED};
    assert_memory_equal(outcomes, expected, sizeof expected);
}

static void test_a_successor_on_another_channel_waits_for_the_end(void **state)
{
    (void)state;
    submit(&large, 0);
    submit(&download, 0);
    struct backlog_entry *first = issue_job(CHANNEL_COMPUTE, 0, false);
    assert_nothing_to_issue();
    retire(first);
    issue_job(CHANNEL_DOWNLOAD, 1, false);
}

static void test_cancelling_stops_the_chain_behind_an_issued_job(void **state)
{
    (void)state;
    submit(&large, 0);
    submit(&download, 0);
    struct backlog_entry *first = issue_job(CHANNEL_COMPUTE, 0, false);
    backlog_cancel(&backlog, 0);
    retire(first);
    assert_nothing_to_issue();
    assert_int_equal(outcomes[0], OUTCOME_DONE);
    assert_int_equal(outcomes[1], OUTCOME_CANCELLED);
}

static void test_a_cancelled_job_takes_no_further_turn(void **state)
{
    (void)state;
    submit(&large, 0);
    submit(&large, 0);
    struct backlog_entry *first = issue(CHANNEL_COMPUTE, PACE_READY, false);
    submissions[0].is_cancelled = true;
    assert_nothing_to_issue();
    assert_int_equal(outcomes[0], PENDING);
    retire(first);
    assert_int_equal(outcomes[0], OUTCOME_CANCELLED);
    assert_int_equal(outcomes[1], OUTCOME_CANCELLED);
    assert_true(submissions[0].has_started && !submissions[1].has_started);
}

static void test_only_a_started_update_in_place_outlasts_its_cancellation(void **state)
{
    (void)state;
    struct job update = large;
    update.flags |= JOB_READS_DESTINATION;
    submit(&update, 0);
    submit(&update, 0);
    struct backlog_entry *first = issue(CHANNEL_COMPUTE, PACE_READY, false);
    submissions[0].is_cancelled = submissions[1].is_cancelled = true;
    issue_job(CHANNEL_COMPUTE, 0, false);
    assert_nothing_to_issue();
    retire(first);
    retire(first);
    assert_int_equal(outcomes[0], OUTCOME_DONE);
    assert_int_equal(outcomes[1], OUTCOME_CANCELLED);
}

static void test_a_small_successor_joins_only_a_channel_that_nobody_waits_for(void **state)
{
    (void)state;
    submit(&large, 0);
    submit(&small, 0);
    submit(&small, 0);
    struct backlog_entry *first = issue_job(CHANNEL_COMPUTE, 0, false);
    submit(&large, 1);
    struct backlog_entry *second = issue_job(CHANNEL_COMPUTE, 1, false);
    issue_job(CHANNEL_COMPUTE, 3, false);
    assert_nothing_to_issue();
    retire(first);
    retire(second);
    issue_job(CHANNEL_PRIORITY_COMPUTE, 2, false);
}

/* Runs small jobs until they have to wait, and returns what they cost. */
static uint32_t small_jobs_run(void)
{
    uint32_t cost = 0;
    for (struct backlog_entry *entry; (entry = issue(CHANNEL_PRIORITY_COMPUTE, PACE_ISSUED, false));
         cost += SMALL_COST)
        retire(entry);
    return cost;
}

static void test_small_jobs_overtake_only_by_their_users_share(void **state)
{
    (void)state;
    for (uint32_t user = 1; user <= 4; user++)
        submit(&large, user);
    for (int i = 0; i < 1000; i++)
        submit(&small, 5);
    struct backlog_entry *running = issue(CHANNEL_COMPUTE, PACE_READY, false);
    assert_int_equal(small_jobs_run(), FAIR_TURN);
    for (int round = 0; round < 4; round++) {
        struct backlog_entry *next = issue(CHANNEL_COMPUTE, PACE_READY, false);
        retire(running);
        running = next;
        assert_int_equal(small_jobs_run(), FAIR_TURN / 4);
    }
    retire(running);
    assert_int_equal(small_jobs_run(), 1000 * SMALL_COST - 2 * FAIR_TURN);
}

static void test_a_burst_leaves_few_spares(void **state)
{
    (void)state;
    for (uint32_t user = 1; user <= 2; user++) {
        for (submitted = 0; submitted < BURST;)
            submit(&small, user);
        backlog_cancel(&backlog, user);
        for (size_t i = 0; i < BURST; i++)
            assert_int_equal(outcomes[i], OUTCOME_CANCELLED);
        assert_in_range(backlog.spares.count, 1, BURST / 8);
    }
}

#define BACKLOG_TEST(test) cmocka_unit_test_setup_teardown(test, backlog_open, backlog_close)

int main(void)
{
    const struct CMUnitTest tests[] = {
        BACKLOG_TEST(test_a_successor_is_issued_behind_the_last_slice),
        BACKLOG_TEST(test_a_successor_waits_for_a_report),
        BACKLOG_TEST(test_a_successor_on_another_channel_waits_for_the_end),
        BACKLOG_TEST(test_cancelling_stops_the_chain_behind_an_issued_job),
        BACKLOG_TEST(test_a_cancelled_job_takes_no_further_turn),
        BACKLOG_TEST(test_only_a_started_update_in_place_outlasts_its_cancellation),
        BACKLOG_TEST(test_a_small_successor_joins_only_a_channel_that_nobody_waits_for),
        BACKLOG_TEST(test_small_jobs_overtake_only_by_their_users_share),
        BACKLOG_TEST(test_a_burst_leaves_few_spares),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
