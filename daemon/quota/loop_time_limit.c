#include "daemon/quota/loop_time_limit.h"

#include "base/arithmetic.h"

struct loop_time_account {
    uid_t uid;
    uint64_t full_ns; /* when all that was spent will have been earned back */
    struct list line; /* of struct call */
    struct call *called;
    struct watch timer;
};

static struct {
    size_t count;
    struct loop_time_account all[LOOP_TIME_ACCOUNTS];
} accounts;

static uint64_t loop_time_wait_ns(const struct loop_time_account *account)
{
    uint64_t horizon = clock_now_ns() + LOOP_TIME_BURST_NS * LOOP_TIME_SHARE;
    return account->full_ns > horizon ? account->full_ns - horizon : 0;
}

/* Admits one request in each turn, so that other users are served in between. */
static void loop_time_call_next(struct call *timer)
{
    struct loop_time_account *account = container_of(timer, struct loop_time_account, timer.call);
    if (!list_is_empty(&account->line) && loop_time_wait_ns(account) == 0) {
        account->called = container_of(list_pop(&account->line), struct call, link);
        account->called->function(account->called);
        account->called = NULL;
    }
    if (!list_is_empty(&account->line))
        watch_start_timer(&account->timer, loop_time_wait_ns(account));
}

/* An account that has earned everything back, with nobody in line, can go to another user. */
static struct loop_time_account *loop_time_find(uid_t uid)
{
    uint64_t now = clock_now_ns();
    struct loop_time_account *vacant = NULL;
    for (struct loop_time_account *each = accounts.all; each < accounts.all + accounts.count;
         each++) {
        if (each->uid == uid)
            return each;
        if (each->full_ns <= now && list_is_empty(&each->line))
            vacant = each;
    }
    if (!vacant && accounts.count == LOOP_TIME_ACCOUNTS)
        return &accounts.all[uid % LOOP_TIME_ACCOUNTS];
    if (!vacant) {
        vacant = &accounts.all[accounts.count++];
        list_init(&vacant->line);
        watch_init(&vacant->timer, -1, 0, loop_time_call_next);
    }
    vacant->uid = uid;
    return vacant;
}

bool loop_time_admit(uid_t uid, struct call *retry)
{
    struct loop_time_account *account = loop_time_find(uid);
    if (account->called == retry) {
        account->called = NULL;
        return true;
    }
    if (list_is_empty(&account->line)) {
        uint64_t wait_ns = loop_time_wait_ns(account);
        if (wait_ns == 0)
            return true;
        watch_start_timer(&account->timer, wait_ns);
    }
    list_append(&account->line, &retry->link);
    return false;
}

void loop_time_charge(uid_t uid, uint64_t cost_ns)
{
    struct loop_time_account *account = loop_time_find(uid);
    account->full_ns = greater(account->full_ns, clock_now_ns()) + cost_ns * LOOP_TIME_SHARE;
}
