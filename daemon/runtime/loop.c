#include "daemon/runtime/loop.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/spinner.h"
#include "daemon/runtime/turns.h"

#define UNARMED_RETRY_US 2000

/* A descriptor that stays ready while its call waits in line would make every poll slower. So its
 * watch is suspended when it has fired this often, which is about what two system calls cost. */
#define FIRINGS_BEFORE_SUSPENDING 4

static struct {
    struct event_base *base;
    struct list soon, later;
    struct list unarmed; /* watches to offer to libevent again */
    struct spinner spinner;
    bool (*poll_hook)(bool is_last);
    uint64_t turn, clock_ns;
    bool fired;
} loop;

static struct {
    pthread_mutex_t mutex;
    struct list calls;
    int fd;
    struct watch watch;
} mailbox = {.mutex = PTHREAD_MUTEX_INITIALIZER};

void loop_make_due_calls(void)
{
    for (struct list *link; (link = list_pop(&loop.soon));) {
        struct call *call = container_of(link, struct call, link);
        call->function(call);
    }
}

static void mailbox_empty(struct call *call)
{
    (void)call;
    eventfd_t count;
    eventfd_read(mailbox.fd, &count);
    pthread_mutex_lock(&mailbox.mutex);
    list_splice(&loop.soon, &mailbox.calls);
    pthread_mutex_unlock(&mailbox.mutex);
}

void loop_post(struct call *call)
{
    pthread_mutex_lock(&mailbox.mutex);
    bool first = list_is_empty(&mailbox.calls);
    list_append(&mailbox.calls, &call->link);
    pthread_mutex_unlock(&mailbox.mutex);
    if (first)
        eventfd_write(mailbox.fd, 1);
}

/* The EVENT_ variables are meant for other programs. One turns on a list of changes that is unsafe
 * with duplicated descriptors, and others turn off epoll. */
static struct event_base *base_create(void)
{
    struct event_config *config = event_config_new();
    if (!config)
        return NULL;
    event_config_set_flag(config, EVENT_BASE_FLAG_IGNORE_ENV);
    struct event_base *base = event_base_new_with_config(config);
    event_config_free(config);
    return base;
}

int loop_open(struct error *error)
{
    list_init(&loop.soon);
    list_init(&loop.later);
    list_init(&loop.unarmed);
    list_init(&mailbox.calls);
    loop.base = base_create();
    mailbox.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (loop.base && mailbox.fd >= 0) {
        watch_init(&mailbox.watch, mailbox.fd, EV_READ, mailbox_empty);
        if (watch_start(&mailbox.watch))
            return 0;
    }
    return error_set(error, -ENOMEM, "cannot create the event loop: %s", strerror(errno));
}

void loop_close(void)
{
    watch_stop(&mailbox.watch);
    close(mailbox.fd);
    event_base_free(loop.base);
}

static bool loop_call_poll_hook(bool is_last)
{
    return loop.poll_hook && loop.poll_hook(is_last);
}

static bool loop_poll(void)
{
    loop.fired = false;
    event_base_loop(loop.base, EVLOOP_ONCE | EVLOOP_NONBLOCK);
    return loop_call_poll_hook(false) || loop.fired;
}

static struct timeval delay_convert(uint64_t delay_ns)
{
    return (struct timeval){(time_t)(delay_ns / NS_PER_SECOND),
                            (suseconds_t)(delay_ns % NS_PER_SECOND / NS_PER_US)};
}

static void watch_make_due(struct watch *watch)
{
    if (watch->line)
        line_join(watch->line, &watch->call);
    else
        loop_soon(&watch->call);
}

static void watch_retry(struct watch *watch)
{
    bool is_timer = event_get_fd(&watch->event) < 0;
    uint64_t now = clock_now_ns();
    if (is_timer && watch->due_ns <= now) {
        watch->is_started = false;
        list_remove(&watch->unarmed_link);
        watch_make_due(watch);
        return;
    }
    struct timeval delay = delay_convert(is_timer ? watch->due_ns - now : 0);
    if (event_add(&watch->event, is_timer ? &delay : NULL) == 0)
        list_remove(&watch->unarmed_link);
}

static void watches_retry(void)
{
    list_for_each_safe(link, &loop.unarmed)
        watch_retry(container_of(link, struct watch, unarmed_link));
}

static void loop_wait(void)
{
    if (!list_is_empty(&loop.unarmed)) {
        if (!loop_poll())
            usleep(UNARMED_RETRY_US);
        return;
    }
    spinner_start(&loop.spinner);
    while (spinner_continue(&loop.spinner)) {
        if (loop_poll()) {
            spinner_succeed(&loop.spinner);
            return;
        }
    }
    if (!loop_call_poll_hook(true))
        event_base_loop(loop.base, EVLOOP_ONCE);
}

void loop_run(bool (*is_finished)(void))
{
    loop_make_due_calls();
    while (!is_finished()) {
        loop.turn++;
        list_splice(&loop.soon, &loop.later);
        watches_retry();
        if (list_is_empty(&loop.soon) && !lines_are_waiting())
            loop_wait();
        else
            loop_poll();
        loop_make_due_calls();
        lines_take_turns();
    }
}

void loop_set_polling(uint64_t poll_ns)
{
    loop.spinner.limit_ns = poll_ns;
}

void loop_set_poll_hook(bool (*poll_hook)(bool is_last))
{
    loop.poll_hook = poll_hook;
}

uint64_t loop_clock_read(void)
{
    return loop.clock_ns = clock_now_ns();
}

uint64_t loop_clock_after(uint64_t earlier_ns)
{
    return loop.clock_ns > earlier_ns ? loop.clock_ns : loop_clock_read();
}

uint64_t loop_clock_latest(void)
{
    return loop.clock_ns;
}

uint64_t loop_turn(void)
{
    return loop.turn;
}

void call_init(struct call *call, void (*function)(struct call *call))
{
    list_init(&call->link);
    call->function = function;
}

void loop_soon(struct call *call)
{
    if (list_is_empty(&call->link))
        list_append(&loop.soon, &call->link);
}

void loop_later(struct call *call)
{
    if (list_is_empty(&call->link))
        list_append(&loop.later, &call->link);
}

void call_cancel(struct call *call)
{
    list_remove(&call->link);
}

static void watch_resume(struct call *call)
{
    struct watch *watch = container_of(call, struct watch, call);
    call->function = watch->function;
    watch->firings = 0;
    if (event_add(&watch->event, NULL) != 0)
        list_append(&loop.unarmed, &watch->unarmed_link);
    call->function(call);
}

/* The watch still counts as started, and resumes just before its call is made. */
static void watch_suspend(struct watch *watch)
{
    event_del(&watch->event);
    watch->call.function = watch_resume;
}

/* libevent's clock lags by up to a tick of the kernel's, so a timer can fire that much too soon.
 * Its precise clock would cost a system call at every poll. */
static void watch_fire(evutil_socket_t fd, short events, void *context)
{
    (void)fd;
    struct watch *watch = context;
    uint64_t now;
    if (events & EV_TIMEOUT && (now = clock_now_ns()) < watch->due_ns) {
        watch_start_timer(watch, watch->due_ns - now);
        return;
    }
    loop.fired = true;
    if (events & EV_TIMEOUT)
        watch->is_started = false;
    else if (list_is_empty(&watch->call.link))
        watch->firings = 1;
    else if (++watch->firings >= FIRINGS_BEFORE_SUSPENDING && watch->line)
        watch_suspend(watch);
    watch_make_due(watch);
}

void watch_init(struct watch *watch, int fd, short events, void (*function)(struct call *call))
{
    call_init(&watch->call, function);
    watch->function = function;
    watch->line = NULL;
    watch->is_started = false;
    watch->firings = 0;
    list_init(&watch->unarmed_link);
    event_assign(&watch->event, loop.base, fd, (short)(events ? events | EV_PERSIST : 0),
                 watch_fire, watch);
}

void watch_init_in_line(struct watch *watch, struct line *line, int fd, short events,
                        void (*function)(struct call *call))
{
    watch_init(watch, fd, events, function);
    watch->line = line;
}

bool watch_start(struct watch *watch)
{
    watch->is_started = watch->is_started || event_add(&watch->event, NULL) == 0;
    return watch->is_started;
}

void watch_start_timer(struct watch *watch, uint64_t delay_ns)
{
    struct timeval delay = delay_convert(delay_ns);
    watch->due_ns = clock_now_ns() + delay_ns;
    watch->is_started = true;
    list_remove(&watch->unarmed_link);
    if (event_add(&watch->event, &delay) != 0)
        list_append(&loop.unarmed, &watch->unarmed_link);
}

void watch_stop(struct watch *watch)
{
    call_cancel(&watch->call);
    if (!watch->is_started)
        return;
    event_del(&watch->event);
    list_remove(&watch->unarmed_link);
    watch->call.function = watch->function;
    watch->is_started = false;
}
