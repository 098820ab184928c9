#include "tests/fuzz/host.h"

#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "daemon/runtime/json.h"
#include "daemon/server/client_lifecycle.h"
#include "tests/fuzz/fuzz.h"

#define MOST_SLICES 100
#define STEP_TURNS 2
#define PATIENCE_SECONDS 20

/* Small enough that short inputs reach every limit, and that a small job has several slices. */
static const char configuration[] =
    "[daemon]\nbackend = cpu\nslice_size = 8K\npoll_microseconds = 0\n"
    "[cpu]\nthreads = 2\n"
    "[memory]\npinned_limit = 3M\ncpu_device_limit = 12M\n"
    "[user 0]\npinned_bytes = 48K\n"
    "[user trainer]\ndevice_bytes = 1M\npinned_bytes = 1M\n"
    "queued_operations = 8\nhandles = 24\nnames = 1\n"
    "[quota]\nhandles = 256\n";

static struct daemon_state state;

static struct {
    bool is_started;
    uid_t connecting;
    struct backend_ops ops;
    struct watch clock;
    struct call keep_turning;
    bool (*is_done)(void);
    uint64_t now_ns, inline_offers, ticks, last_slice, last_turn;
} host;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
int __real_getsockopt(int fd, int level, int name, void *value, socklen_t *size);
int __wrap_getsockopt(int fd, int level, int name, void *value, socklen_t *size);

/* Lets one process be several users. */
int __wrap_getsockopt(int fd, int level, int name, void *value, socklen_t *size)
{
    int status = __real_getsockopt(fd, level, name, value, size);
    if (status == 0 && level == SOL_SOCKET && name == SO_PEERCRED)
        *(struct ucred *)value = (struct ucred){getpid(), host.connecting, host.connecting};
    return status;
}

void __real_watch_start_timer(struct watch *watch, uint64_t delay_ns);
void __wrap_watch_start_timer(struct watch *watch, uint64_t delay_ns);

/* The daemon's own timers run fast, or most of the time would go in waiting for them. */
void __wrap_watch_start_timer(struct watch *watch, uint64_t delay_ns)
{
    __real_watch_start_timer(watch, watch == &host.clock ? delay_ns : delay_ns / 1000);
    watch->due_ns = 0; /* libevent's clock is not the one below */
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *now);

/* A turn then serves the same requests however busy the machine is. */
int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
    (void)clock;
    *now = timespec_from_ns(host.now_ns += NS_PER_US);
    return 0;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void host_fail(const char *message)
{
    require_that(false, "a daemon that carries on: %s", message);
}

static void host_on_tick(struct call *call)
{
    (void)call;
    require_that(++host.ticks < PATIENCE_SECONDS, "an end to this wait");
    watch_start_timer(&host.clock, NS_PER_SECOND);
}

static void host_on_turn(struct call *call)
{
    loop_later(call);
}

/* Every job here is small enough to run inline, and would then never be in flight. */
static bool host_run_inline(struct backend *backend, struct submission *submission)
{
    return host.inline_offers++ % 2 && cpu_backend_ops.run_inline(backend, submission);
}

static void host_start(void)
{
    struct error error;
    json_watch_allocations();
    log_init(LOG_ERR);
    struct config settings;
    config_init(&settings);
    const char *path = fuzz_file(configuration, sizeof configuration - 1);
    if (config_read(&settings, path, &error) < 0)
        host_fail(error.message);
    daemon_state_init(&state, &settings);
    if (loop_open(&error) < 0 ||
        devices_open(&state.devices, &state.settings, host_fail, &error) < 0)
        host_fail(error.message);
    host.ops = cpu_backend_ops;
    host.ops.run_inline = host_run_inline;
    state.devices.cpu->ops = &host.ops;
    daemon_state_start(&state);
    watch_init(&host.clock, -1, 0, host_on_tick);
    watch_start_timer(&host.clock, NS_PER_SECOND);
    call_init(&host.keep_turning, host_on_turn);
    host.is_started = true;
}

int host_connect(uid_t uid)
{
    if (!host.is_started)
        host_start();
    int ends[2];
    require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0);
    host.connecting = uid;
    client_accept(&state, ends[0]);
    return ends[1];
}

static bool step_is_over(void)
{
    return loop_turn() >= host.last_turn;
}

void host_step(void)
{
    host.ticks = 0;
    host.last_turn = loop_turn() + STEP_TURNS;
    loop_later(&host.keep_turning);
    loop_run(step_is_over);
    call_cancel(&host.keep_turning);
}

static uint64_t slices_done(void)
{
    return state.devices.cpu->ops->progress(state.devices.cpu->backend,
                                            state.devices.cpu->local_index);
}

static bool run_is_over(void)
{
    return host.is_done() || slices_done() > host.last_slice;
}

bool host_run(bool (*is_done)(void))
{
    host.ticks = 0;
    host.is_done = is_done;
    host.last_slice = slices_done() + MOST_SLICES;
    loop_run(run_is_over);
    return is_done();
}

bool host_is_idle(void)
{
    return state.devices.cpu->running_jobs == 0 && workers_are_idle() && !lines_are_waiting();
}

static bool clients_are_gone(void)
{
    return state.clients.alive == 0 && host_is_idle();
}

static bool users_are_gone(void)
{
    list_for_each(link, &state.users.all) {
        const struct user *user = container_of(link, struct user, link);
        for (enum quota quota = 0; quota < QUOTA_END && workers_are_idle(); quota++)
            require_that(user->used[quota] == 0, "no charge left of %s", quota_names[quota]);
    }
    return list_is_empty(&state.users.all) && workers_are_idle();
}

void host_check_empty(void)
{
    host.ticks = 0;
    loop_run(clients_are_gone);
    names_clear(&state.names);
    host.inline_offers = 0;
    loop_run(users_are_gone);
    require(state.clients.pinned.reserved_bytes == 0);
    require(state.devices.cpu->slabs.pool.used_bytes == 0 && state.devices.cpu->clients == 0);
}
