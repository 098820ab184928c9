/* Stands in for daemon/runtime/worker.c, as thread_pool.c does for its own: a task runs in the
 * loop's next turn.
 */
#include "daemon/runtime/worker.h"

static size_t unfinished;

static void task_finish(struct call *call)
{
    struct worker_task *task = container_of(call, struct worker_task, call);
    unfinished--;
    task->finish(task);
}

static void task_work(struct call *call)
{
    struct worker_task *task = container_of(call, struct worker_task, call);
    task->work(task);
    call_init(call, task_finish);
    loop_later(call);
}

void worker_run(enum worker_kind kind, struct worker_task *task,
                void (*work)(struct worker_task *task), void (*finish)(struct worker_task *task))
{
    (void)kind;
    task->work = work;
    task->finish = finish;
    unfinished++;
    call_init(&task->call, task_work);
    loop_later(&task->call);
}

bool workers_are_idle(void)
{
    return unfinished == 0;
}
