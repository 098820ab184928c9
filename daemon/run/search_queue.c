#include "daemon/run/search_queue.h"

#include <search.h>
#include <stdlib.h>

#include "base/clock.h"
#include "daemon/runtime/shortage.h"
#include "daemon/session/client.h"

/* This much from one user slows a pooled pass only a little. */
#define POOLED_MAX_QUERIES 16
#define POOLED_MAX_HITS 2048

/* A user can be in only one of them, so no user's slow pass can hold up everybody else. */
#define MAX_POOLED_PASSES 2

/* A pass may start again, with more members, until this fraction of a pass's time has gone by. */
#define RESTART_FRACTION 4

struct queue_key {
    struct search_matrix matrix;
    const struct device *device;
    uint64_t size_class; /* This keeps a search of a few rows out of a pass over many. */
};

/* It lasts while the matrix has any search. */
struct matrix_queue {
    struct queue_key key;
    struct list users; /* of struct user_queue, those served longest ago first */
    uint32_t pooled_passes;
    struct call review;
};

struct user_queue {
    struct list link;
    struct matrix_queue *matrix;
    uint32_t uid;
    struct list waiting; /* of struct pass_member */
    uint32_t members_in_pass;
    struct pass *pass;         /* which has those members */
    uint64_t first_attempt_ns; /* when that pass began, before any restart; 0 if there is none */
    uint64_t last_pass_ns;     /* how long the user's last pass took */
};

/* A tree for tsearch() of every struct matrix_queue. */
static void *queues;

/* A pass that answers all of a user's callers ends that user's queue, just before they return. */
static struct {
    struct queue_key key;
    uint32_t uid;
    uint64_t last_pass_ns;
} last_ended;

static int key_compare(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct queue_key));
}

static uint64_t member_queries_left(const struct pass_member *member)
{
    return member->search.query_count - member->finished;
}

static void member_end(struct pass_member *member)
{
    member->queue = NULL;
    line_join(&member->client->user->line, &member->when_over);
}

/* ---- Making passes ---- */

static bool user_queue_is_ready(const struct user_queue *queue)
{
    return queue->members_in_pass == 0 && !list_is_empty(&queue->waiting);
}

/* What a pass can still take. */
struct room {
    uint32_t queries, hits;
};

/* Counts the members' queries against the room, and returns false if they do not fit. */
static bool members_fit(const struct list *members, struct room *room)
{
    list_for_each(link, members) {
        const struct pass_member *member = pass_member_of(link);
        uint64_t queries = member_queries_left(member);
        if (queries > room->queries || queries * member->search.first.k > room->hits)
            return false;
        room->queries -= (uint32_t)queries;
        room->hits -= (uint32_t)queries * member->search.first.k;
    }
    return true;
}

static bool user_queue_may_pool(const struct user_queue *queue)
{
    return members_fit(&queue->waiting, &(struct room){POOLED_MAX_QUERIES, POOLED_MAX_HITS});
}

static bool member_take_query(struct pass_member *member, struct room *room)
{
    uint32_t k = member->search.first.k;
    if (member->taken == member_queries_left(member) || room->queries == 0 || room->hits < k)
        return false;
    member->taken++;
    room->queries--;
    room->hits -= k;
    return true;
}

/* Takes one query from each of the user's searches in turn, up to the first that does not fit. */
static void pass_admit(struct pass *pass, struct user_queue *queue, struct room *room)
{
    list_for_each_safe(link, &queue->waiting) {
        struct pass_member *member = pass_member_of(link);
        if (!member_take_query(member, room))
            return;
        list_remove(link);
        list_append(&pass->members, link);
        member->pass = pass;
        queue->members_in_pass++;
        queue->pass = pass;
        queue->first_attempt_ns = queue->first_attempt_ns ?: pass->started_ns;
    }
}

static void pass_fill(struct pass *pass, struct room *room)
{
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        list_for_each(link, &pass->members)
            has_grown |= member_take_query(pass_member_of(link), room);
    }
}

/* A member goes to the back of its queue if it was served, and otherwise keeps its place. */
static void pass_on_done(struct pass *pass)
{
    bool was_served = pass->error.code == 0;
    while (!list_is_empty(&pass->members)) {
        struct pass_member *member =
            pass_member_of(was_served ? pass->members.next : pass->members.previous);
        struct user_queue *queue = member->queue;
        list_remove(&member->link);
        member->pass = NULL;
        member->taken = 0;
        if (--queue->members_in_pass == 0 && was_served) {
            queue->first_attempt_ns = 0;
            queue->last_pass_ns = clock_now_ns() - pass->started_ns;
            list_remove(&queue->link);
            list_append(&pass->queue->users, &queue->link);
        }
        if (member->error->code < 0 || member->is_cancelled || member_queries_left(member) == 0)
            member_end(member);
        else
            list_append(was_served ? &queue->waiting : queue->waiting.next, &member->link);
    }
    pass->queue->pooled_passes -= pass->is_pooled;
    loop_later(&pass->queue->review);
    free(pass);
}

/* Makes a pass for this user's searches and, if it is pooled, for those of the users behind it. */
static void pass_make(struct user_queue *first, bool is_pooled)
{
    struct matrix_queue *matrix = first->matrix;
    struct pass_member *payer = pass_member_of(first->waiting.next);
    struct pass *pass = calloc(1, sizeof *pass);
    if (!pass) {
        error_no_memory(payer->error);
        list_remove(&payer->link);
        member_end(payer);
        loop_later(&matrix->review);
        return;
    }
    list_init(&pass->members);
    pass->done = pass_on_done;
    pass->queue = matrix;
    pass->started_ns = clock_now_ns();
    pass->is_pooled = is_pooled;
    matrix->pooled_passes += is_pooled;
    struct room room = {PASS_MAX_QUERIES >> payer->halvings, PASS_MAX_HITS};
    pass_admit(pass, first, &room);
    for (struct list *link = first->link.next; is_pooled && link != &matrix->users;
         link = link->next) {
        struct user_queue *other = container_of(link, struct user_queue, link);
        if (user_queue_is_ready(other) && user_queue_may_pool(other))
            pass_admit(pass, other, &room);
    }
    pass_fill(pass, &room);
    pass_start(pass);
}

/*
 * Callers who ask again as soon as they are answered just miss the next pass, and so would stay in
 * two groups for ever. Starting that pass again pays if it spares them more time than its members
 * lose. Only their own user's members may lose any.
 */
static bool user_queue_gains_by_restart(const struct user_queue *queue)
{
    const struct pass *pass = queue->pass;
    uint64_t now = clock_now_ns(), spent = now - pass->started_ns;
    if (now - queue->first_attempt_ns >= queue->last_pass_ns / RESTART_FRACTION)
        return false;
    list_for_each(link, &pass->members) {
        const struct pass_member *member = pass_member_of(link);
        if (member->queue != queue || member->search.first.resumes || member->halvings > 0)
            return false;
    }
    struct room room = {PASS_MAX_QUERIES, PASS_MAX_HITS};
    if (!members_fit(&pass->members, &room) || !members_fit(&queue->waiting, &room))
        return false;
    uint32_t running = pass->queries.query_count;
    uint32_t waiting = PASS_MAX_QUERIES - room.queries - running;
    return waiting * (queue->last_pass_ns - spent) > running * spent;
}

static void matrix_queue_review(struct call *call)
{
    struct matrix_queue *matrix = container_of(call, struct matrix_queue, review);
    list_for_each_safe(link, &matrix->users) {
        struct user_queue *queue = container_of(link, struct user_queue, link);
        if (user_queue_is_ready(queue)) {
            bool is_pooled = user_queue_may_pool(queue);
            if (!is_pooled || matrix->pooled_passes < MAX_POOLED_PASSES)
                pass_make(queue, is_pooled);
        } else if (queue->members_in_pass == 0) {
            last_ended.key = matrix->key;
            last_ended.uid = queue->uid;
            last_ended.last_pass_ns = queue->last_pass_ns;
            list_remove(link);
            free(queue);
        } else if (!list_is_empty(&queue->waiting) && user_queue_gains_by_restart(queue)) {
            pass_recall(queue->pass);
        }
    }
    if (list_is_empty(&matrix->users)) {
        tdelete(&matrix->key, &queues, key_compare);
        free(matrix);
    }
}

/* ---- Joining and leaving ---- */

static struct matrix_queue *matrix_queue_get(const struct pass_member *member)
{
    struct queue_key key = {member->search.matrix, member->device,
                            bits_leading_zeros(member->search.first.row_count | 1)};
    struct queue_key **found = tfind(&key, &queues, key_compare);
    if (found)
        return container_of(*found, struct matrix_queue, key);
    struct matrix_queue *matrix = calloc(1, sizeof *matrix);
    if (!matrix)
        return NULL;
    matrix->key = key;
    list_init(&matrix->users);
    call_init(&matrix->review, matrix_queue_review);
    if (tsearch(&matrix->key, &queues, key_compare))
        return matrix;
    free(matrix);
    return NULL;
}

static struct user_queue *user_queue_get(struct matrix_queue *matrix, uint32_t uid)
{
    list_for_each(link, &matrix->users) {
        struct user_queue *queue = container_of(link, struct user_queue, link);
        if (queue->uid == uid)
            return queue;
    }
    struct user_queue *queue = malloc(sizeof *queue);
    if (!queue)
        return NULL;
    *queue = (struct user_queue){.matrix = matrix, .uid = uid};
    if (last_ended.uid == uid && key_compare(&last_ended.key, &matrix->key) == 0)
        queue->last_pass_ns = last_ended.last_pass_ns;
    list_init(&queue->waiting);
    list_append(&matrix->users, &queue->link);
    return queue;
}

/* The review comes in the loop's next turn, so that searches which arrive together go together. */
void search_queue_join(struct pass_member *member)
{
    struct matrix_queue *matrix = matrix_queue_get(member);
    if (matrix) {
        loop_later(&matrix->review);
        member->queue = user_queue_get(matrix, member->client->user->uid);
    }
    if (member->queue) {
        list_append(&member->queue->waiting, &member->link);
        return;
    }
    error_no_memory(member->error);
    member_end(member);
}

void search_queue_cancel(struct pass_member *member)
{
    member->is_cancelled = true;
    if (member->pass) {
        pass_check_cancelled(member->pass);
    } else if (member->queue) {
        loop_later(&member->queue->matrix->review);
        list_remove(&member->link);
        member_end(member);
    }
}
