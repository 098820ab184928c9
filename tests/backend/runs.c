/* Takes the cases of cases.c through a back end: alone, in crowds, or beside other work. */
#include "tests/backend/runs.h"

#include <stdio.h>
#include <stdlib.h>

#include "tests/backend/cases.h"

#define CROWD 6

static bool run_alone(const struct test_case *test_case, struct rig *rig, uint64_t seed)
{
    struct trial trial;
    case_draw(test_case, &trial, rig, seed);
    trial_stage(&trial, 1);
    if (!rig->ops->run_inline || random_one_in(&trial.random, 2) ||
        !rig->ops->run_inline(rig->backend, &trial.ticket.submission)) {
        rig_submit(rig, &trial.ticket);
        rig_wait(rig, &trial.ticket);
    }
    return trial_finish(&trial);
}

/* Stores one instruction of each form. The length is such that a tile's padding would warn. */
bool run_every_form(struct rig *rig, uint64_t seed)
{
    static const enum flavour flavours[] = {FLAVOUR_SPECIAL, FLAVOUR_PLAIN, FLAVOUR_SPREAD,
                                            FLAVOUR_TIES};
    bool right = true;
    for (uint32_t form = FORM_STORE + 1; form < FORM_END && right; form++) {
        struct trial trial;
        trial_start(&trial, rig, seed * FORM_END + form);
        struct sketch sketch = {JOB_STORE, .walk = {random_between(&trial.random, 65, 127)},
                                .flavour = flavours[(seed + form) % 4], .form = form};
        sketch_build(&sketch, &trial);
        trial_stage(&trial, 1);
        rig_submit(rig, &trial.ticket);
        rig_wait(rig, &trial.ticket);
        right = trial_finish(&trial);
    }
    return right;
}

/* Jobs of every kind from three clients in one batch. Client `cancelled` leaves at once. */
static bool run_crowd(struct rig *rig, uint64_t seed, uint64_t cancelled)
{
    struct random random = {seed};
    struct trial trials[CROWD];
    struct submission *batch[CROWD];
    for (uint64_t i = 0; i < CROWD; i++) {
        const struct test_case *test_case;
        do
            test_case = &test_cases[random_between(&random, 0, CASE_COUNT - 1)];
        while (!test_case->outline);
        case_draw(test_case, &trials[i], rig, random_bits(&random));
        trial_stage(&trials[i], 1 + i % 3);
        trials[i].may_be_cancelled = 1 + i % 3 == cancelled;
        batch[i] = &trials[i].ticket.submission;
    }
    rig->ops->submit(rig->backend, batch, CROWD);
    rig->ops->cancel(rig->backend, cancelled);
    bool right = true;
    for (uint64_t i = 0; i < CROWD; i++) {
        rig_wait(rig, &trials[i].ticket);
        right &= trial_finish(&trials[i]);
    }
    return right;
}

bool run_together(struct rig *rig, uint64_t seed)
{
    return run_crowd(rig, seed, 9);
}

bool run_cancelling(struct rig *rig, uint64_t seed)
{
    return run_crowd(rig, seed, 2);
}

/* A job that would take days holds up no other, and ends when it is cancelled. */
bool run_beside_endless(struct rig *rig, uint64_t seed)
{
    struct sketch sketch = {JOB_REDUCE, JOB_WHOLE, {1}, .dtype = DTYPE_FLOAT32, .ops = 1 << OP_VAR};
    struct trial endless;
    trial_start(&endless, rig, seed);
    sketch_build(&sketch, &endless);
    endless.model.walk.count = endless.model.walk.extents[0] = UINT64_C(1) << 50;
    endless.model.source.strides[0] = 0;
    endless.may_be_cancelled = true;
    trial_stage(&endless, 2 + seed % 2);

    uint64_t before = rig->ops->progress(rig->backend, rig->device);
    rig_submit(rig, &endless.ticket);
    bool right = run_alone(&test_cases[0], rig, seed);
    while (rig->ops->progress(rig->backend, rig->device) == before)
        sched_yield();
    rig->ops->cancel(rig->backend, 2 + seed % 2);
    rig_wait(rig, &endless.ticket);
    return trial_finish(&endless) && right;
}

bool case_run(const struct test_case *test_case, struct rig *rig, unsigned rounds)
{
    const char *chosen = getenv("BACKEND_SUITE_SEED");
    uint64_t seed =
        chosen ? strtoull(chosen, NULL, 10) : 1000000 * (uint64_t)(test_case - test_cases);
    if (test_case->run)
        rounds = (rounds + CROWD - 1) / CROWD;
    for (; rounds > 0; rounds--, seed++) {
        if (test_case->run ? test_case->run(rig, seed) : run_alone(test_case, rig, seed))
            continue;
        fprintf(stderr, "to repeat: BACKEND_SUITE_CASE=%s BACKEND_SUITE_SEED=%llu\n",
                test_case->name, (unsigned long long)seed);
        return false;
    }
    return true;
}
