/*
 * What the daemon needs to know about one kind of job. Each kind is a file in this folder that
 * defines these handlers, and a row in table.c. docs/internals/adding-a-job-kind.md has the steps.
 */
#ifndef DAEMON_JOB_KINDS_KIND_H
#define DAEMON_JOB_KINDS_KIND_H

#include "daemon/check/work.h"
#include "proto/field.h"

/* The numbers that a job gives back in its reply, rather than in a buffer. */
struct job_values {
    size_t count;
    uint64_t bits[OP_END];
};

/* Sends the reply to a job's request. */
typedef void job_reply_sender(void *context, WireReply *reply);

/* Only `prepare` is required. All of them run on the event loop, so they must be quick. */
struct job_kind_handlers {
    /* Checks the kind's message and fills in the work, which work_init() has started. It adds every
     * destination that it can even if it fails, so that those buffers are known to miss a write. */
    int (*prepare)(struct work *work, const ProtobufCMessage *message, struct error *error);

    /* Refuses a large request that is still packed, if one of its lists is over the limit. It is
     * called for each `message`, so a kind sets both or neither. */
    const ProtobufCMessageDescriptor *message;
    int (*precheck)(struct cursor bytes, struct error *error);

    /* Refuses prepared work that cannot be a step of a plan, where it gets no reply of its own. */
    int (*check_step)(const struct work *work, struct error *error);

    /* Turns the outcome into values or an error. It sees OUTCOME_DONE, and every code that not all
     * kinds share. It sets `error` for any code but OUTCOME_DONE, and may for that one too. */
    void (*read_outcome)(const struct work *work, const struct outcome *outcome,
                         struct job_values *values, struct error *error);

    /* Whether read_outcome() can fail this work even after OUTCOME_DONE. No later job goes to the
     * device until such work is over. A kind without this handler never fails in that way. */
    bool (*can_fail_when_done)(const struct work *work);

    /* Calls `send` once, after success. Without this handler the reply is a plain success. */
    void (*reply)(const struct work *work, const struct outcome *outcome, struct job_values *values,
                  job_reply_sender *send, void *context);
};

#endif
