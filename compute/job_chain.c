#include "compute/job_chain.h"

#include <assert.h>

#define BATCH_SIZE 64

/* An ended job has left its chain, so its `successor` is free to link the list. */
static void ended_jobs_add(struct ended_jobs *ended, struct submission *submission)
{
    submission->successor = NULL;
    if (ended->count++ == 0)
        ended->first = submission;
    else
        ended->last->successor = submission;
    ended->last = submission;
}

static void ended_jobs_add_cancelled(struct ended_jobs *ended, struct submission *submission)
{
    submission->outcome.code = OUTCOME_CANCELLED;
    submission->outcome.index = submission->outcome.busy_ns = 0;
    ended_jobs_add(ended, submission);
}

struct submission *job_chain_arrive(struct submission *submission, struct ended_jobs *ended)
{
    struct job_chain *chain = submission->chain;
    submission->successor = NULL;
    submission->has_started = false;
    if (!chain)
        return submission;
    if (chain->current) {
        assert(chain->current->device == submission->device);
        chain->last->successor = submission;
        chain->last = submission;
        return NULL;
    }
    if (chain->is_broken) {
        ended_jobs_add_cancelled(ended, submission);
        return NULL;
    }
    chain->current = chain->last = submission;
    return submission;
}

struct submission *job_chain_end(struct submission *submission, struct ended_jobs *ended)
{
    struct job_chain *chain = submission->chain;
    struct submission *next = submission->successor;
    ended_jobs_add(ended, submission);
    if (!chain)
        return NULL;
    if (chain->current != submission) {
        assert(submission->outcome.code == OUTCOME_DONE); /* It was passed early. */
        return NULL;
    }
    if (submission->outcome.code != OUTCOME_DONE)
        job_chain_break(chain);
    while (next && chain->is_broken) {
        struct submission *skipped = next;
        next = skipped->successor;
        ended_jobs_add_cancelled(ended, skipped);
    }
    chain->current = next;
    return next;
}

struct submission *job_chain_successor(const struct submission *submission)
{
    const struct job_chain *chain = submission->chain;
    if (!chain || chain->current != submission || chain->is_broken)
        return NULL;
    return submission->successor;
}

void job_chain_pass_early(struct submission *submission)
{
    assert(submission->chain->current == submission && submission->successor);
    submission->chain->current = submission->successor;
}

void job_chain_break(struct job_chain *chain)
{
    atomic_store(&chain->is_broken, true);
}

void ended_jobs_complete(struct ended_jobs *ended, const struct backend_options *options)
{
    while (ended->count > 0) {
        struct submission *batch[BATCH_SIZE];
        size_t count = 0;
        for (; count < BATCH_SIZE && ended->count > 0; ended->count--) {
            batch[count++] = ended->first;
            ended->first = ended->first->successor;
        }
        options->complete(options->context, batch, count);
    }
}
