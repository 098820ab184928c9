/*
 * Stands in for the threads of cpu/crew.c. Slices run on the loop, a few in each turn, so the input
 * alone decides what is in flight when, and a fault can be replayed.
 */
#include <stdlib.h>

#include "cpu/crew.h"
#include "cpu/knobs.h"
#include "cpu/task.h"
#include "daemon/runtime/loop.h"

struct crew {
    struct backend_options options;
    const struct kernels *kernels;
    struct list tasks;
    struct call turn;
    uint64_t progress;
    struct workspace workspace;
};

static void crew_place(struct crew *crew, struct task *task)
{
    if (!task_conclude(task)) {
        list_append(&crew->tasks, &task->node.link);
        loop_later(&crew->turn);
        return;
    }
    crew->options.complete(crew->options.context, &task->submission, 1);
    free(task);
}

/* Two slices of one task, which end in the opposite order, as on two threads. */
static void crew_take_turn(struct call *call)
{
    struct crew *crew = container_of(call, struct crew, turn);
    struct task *task = container_of(list_pop(&crew->tasks), struct task, node.link);
    struct slice slices[2];
    size_t count = 0;
    while (count < 2 && task_is_ready(task))
        task_claim(task, &slices[count++]);
    while (count-- > 0) {
        slice_run(&slices[count], &crew->workspace);
        slice_settle(&slices[count]);
    }
    crew->progress++;
    crew_place(crew, task);
    if (!list_is_empty(&crew->tasks))
        loop_later(call);
}

int crew_start(const struct backend_options *options, const struct kernels *kernels,
               struct crew **started, struct error *error)
{
    (void)error;
    static struct crew crew;
    crew.options = *options;
    crew.kernels = kernels;
    list_init(&crew.tasks);
    call_init(&crew.turn, crew_take_turn);
    *started = &crew;
    return 0;
}

void crew_stop(struct crew *crew)
{
    (void)crew;
}

void crew_submit(struct crew *crew, struct submission *const *submissions, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct task *task = malloc(sizeof *task);
        task_init(task, submissions[i], crew->kernels,
                  knobs_slice_bytes(&submissions[i]->knobs, &crew->options, submissions[i]->job));
        crew_place(crew, task);
    }
}

void crew_cancel(struct crew *crew, uint64_t client)
{
    list_for_each(link, &crew->tasks) {
        struct task *task = container_of(link, struct task, node.link);
        if (task->submission->client == client)
            task_abandon(task, OUTCOME_CANCELLED);
    }
}

uint64_t crew_progress(const struct crew *crew)
{
    return crew->progress;
}
