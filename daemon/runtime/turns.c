#include "daemon/runtime/turns.h"

#include <assert.h>

#define METERED_NS NS_PER_SECOND

static struct {
    struct list waiting;
    struct line *latest; /* the line that is having a turn, or had the last; NULL if it is gone */
    uint64_t changed_ns; /* when a turn last went to another line than the one before */
} lines = {.waiting = {&lines.waiting, &lines.waiting}};

static void line_on_rested(struct call *call)
{
    struct line *line = container_of(call, struct line, rest.call);
    line->rest_owed_ns = 0;
    list_append(&lines.waiting, &line->link);
}

void line_init(struct line *line)
{
    *line = (struct line){0};
    list_init(&line->link);
    list_init(&line->calls);
    watch_init(&line->rest, -1, 0, line_on_rested);
}

void line_destroy(struct line *line)
{
    assert(list_is_empty(&line->calls));
    list_remove(&line->link);
    watch_stop(&line->rest);
    if (lines.latest == line)
        lines.latest = NULL;
}

/* A line that was idle goes first, so that a light user waits for one turn at most. */
void line_join(struct line *line, struct call *call)
{
    if (!list_is_empty(&call->link))
        return;
    list_append(&line->calls, &call->link);
    if (!line->is_scheduled)
        list_append(lines.waiting.next, &line->link);
    line->is_scheduled = true;
}

bool lines_are_waiting(void)
{
    return !list_is_empty(&lines.waiting);
}

/* Calls that join during the turn wait for the next, behind those that this turn did not reach. */
static void line_make_several_calls(struct line *line, uint64_t start_ns)
{
    struct list due;
    list_init(&due);
    list_splice(&due, &line->calls);
    uint64_t now_ns = start_ns;
    for (unsigned made = 1; !list_is_empty(&due); made++) {
        struct call *call = container_of(list_pop(&due), struct call, link);
        call->function(call);
        if (list_is_empty(&due))
            return;
        now_ns = loop_clock_after(now_ns);
        if (made == LINE_TURN_CALLS || now_ns - start_ns > LINE_TURN_NS) {
            list_splice(line->calls.next, &due);
            return;
        }
    }
}

/* A lone client's request is the usual case. */
static inline void line_make_calls(struct line *line, uint64_t start_ns)
{
    if (line->calls.next != line->calls.previous) {
        line_make_several_calls(line, start_ns);
    } else if (!list_is_empty(&line->calls)) {
        struct call *call = container_of(list_pop(&line->calls), struct call, link);
        call->function(call);
    }
}

/*
 * Only the thread's own clock leaves out the time that other
 * processes had the core. Reading it costs a system call, so that is done only for a line that has
 * lately seemed to overrun.
 */
__attribute__((noinline)) static void line_take_contested_turn(struct line *line, uint64_t start_ns)
{
    bool is_metered = start_ns < line->metered_until_ns;
    uint64_t used_ns = is_metered ? clock_read_ns(CLOCK_THREAD_CPUTIME_ID) : 0;
    line_make_calls(line, start_ns);
    loop_make_due_calls();
    uint64_t end_ns = loop_clock_read();
    if (!lines.latest || end_ns - start_ns <= LINE_OVERRUN_NS)
        return;
    line->metered_until_ns = end_ns + METERED_NS;
    used_ns = is_metered ? clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - used_ns : 0;
    if (used_ns > LINE_OVERRUN_NS)
        line->rest_owed_ns += LINE_REST_FACTOR * (used_ns - LINE_OVERRUN_NS);
}

/* What the calls have put off until the end of the turn, such as sending replies, is part of it. */
static void line_take_turn(struct line *line)
{
    uint64_t start_ns = loop_clock_read();
    if (lines.latest && lines.latest != line)
        lines.changed_ns = start_ns;
    lines.latest = line;
    if (start_ns - lines.changed_ns < LINE_CONTEST_NS) {
        line_take_contested_turn(line, start_ns);
    } else {
        line_make_calls(line, start_ns);
        loop_make_due_calls();
    }
    if (!lines.latest)
        return;
    if (line->rest_owed_ns >= LINE_SHORTEST_REST_NS)
        watch_start_timer(&line->rest, line->rest_owed_ns);
    else if (list_is_empty(&line->calls))
        line->is_scheduled = false;
    else
        list_append(&lines.waiting, &line->link);
}

void lines_take_turns(void)
{
    struct list round;
    list_init(&round);
    list_splice(&round, &lines.waiting);
    for (struct list *link; (link = list_pop(&round));)
        line_take_turn(container_of(link, struct line, link));
}
