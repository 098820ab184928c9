#include "daemon/server/server.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sysexits.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/utf8.h"
#include "daemon/name/loading.h"
#include "daemon/name/open.h"
#include "daemon/runtime/hang_pause.h"
#include "daemon/runtime/json.h"
#include "daemon/runtime/process_limits.h"
#include "daemon/server/child_process.h"
#include "daemon/server/client_lifecycle.h"
#include "daemon/server/listener.h"
#include "daemon/server/reload.h"
#include "daemon/server/systemd.h"
#include "daemon/tuning/tuning.h"

/* The service manager is asked for this much extra time, so that the daemon gives up first. */
#define STOP_MARGIN_SECONDS 10

static struct {
    const struct options *options;
    struct daemon_state state;
    enum {
        SERVER_OPENING,
        SERVER_SERVING,
        SERVER_DRAINING,  /* clients finish what they have started */
        SERVER_RELEASING, /* they are gone, and their memory is going */
        SERVER_CLOSING,
        SERVER_STOPPED,
        SERVER_FAILED, /* only a command is still waited for */
    } phase;
    int exit_status;
    bool reload_is_due;
    uint64_t stuck_seconds; /* since the clients went */
    int signal_fd;
    struct watch signals, deadline;
    struct worker_task devices_task;
    struct found_names found;
    struct error error;
} server;

static void clients_close_all(const struct error *reason)
{
    while (!list_is_empty(&server.state.clients.open))
        client_close(container_of(server.state.clients.open.next, struct client, link), reason);
}

/* Tells the clients why and exits. Nothing is torn down, because after a fatal device error that
 * could hang. */
static void server_fail(const char *message)
{
    struct error reason;
    if (server.phase == SERVER_FAILED)
        return;
    error_format(&reason, -EIO, "%s", message);
    log_message(LOG_CRIT, "%s", reason.message);
    systemd_failed(reason.message);
    listener_close();
    clients_close_all(&reason);
    server.phase = SERVER_FAILED;
    if (!child_process_is_running())
        _exit(server.exit_status ? server.exit_status : 1);
}

static void server_set_deadline(uint64_t seconds, void (*function)(struct call *call))
{
    watch_stop(&server.deadline);
    watch_init(&server.deadline, -1, 0, function);
    watch_start_timer(&server.deadline, seconds * NS_PER_SECOND);
}

/* Giving back hundreds of GiB takes minutes, and is no hang. */
static void server_on_releasing_second(struct call *call)
{
    (void)call;
    if (hang_pause_is_in_force())
        systemd_extend_stop(server.state.settings.hang_seconds + STOP_MARGIN_SECONDS);
    else
        server.stuck_seconds++;
    if (server.stuck_seconds <= server.state.settings.hang_seconds)
        watch_start_timer(&server.deadline, NS_PER_SECOND);
    else
        server_fail("work or a driver call is still stuck after hang_seconds, so the daemon is "
                    "exiting without it");
}

static void server_cancel_rest(void)
{
    clients_close_all(&server.state.clients.stopping);
    server_set_deadline(1, server_on_releasing_second);
    server.phase = SERVER_RELEASING;
}

static void server_on_drain_deadline(struct call *call)
{
    (void)call;
    log_message(LOG_WARNING, "cancelling the work that is left after drain_seconds");
    server_cancel_rest();
}

static void server_stop(void)
{
    if (server.phase == SERVER_DRAINING)
        server_cancel_rest(); /* A second signal ends the draining. */
    if (server.phase != SERVER_SERVING)
        return;
    server.phase = SERVER_DRAINING;
    error_format(&server.state.clients.stopping, -ESHUTDOWN, "the daemon is stopping");
    log_message(LOG_INFO, "stopping");
    systemd_stopping();
    listener_close();
    name_waiters_cancel(&server.state.names);
    list_for_each(link, &server.state.clients.open)
        connection_reconsider(container_of(link, struct client, link));
    server_set_deadline(server.state.settings.drain_seconds, server_on_drain_deadline);
}

static void server_on_command_signal(const struct signalfd_siginfo *signal)
{
    if (signal->ssi_signo != SIGCHLD) {
        /* What comes from the terminal has reached the command already. */
        if (signal->ssi_code != SI_KERNEL ||
            (signal->ssi_signo != SIGINT && signal->ssi_signo != SIGQUIT))
            child_process_signal((int)signal->ssi_signo);
    } else if (child_process_reap(&server.exit_status)) {
        if (server.phase == SERVER_FAILED)
            _exit(server.exit_status ? server.exit_status : 1);
        server_stop();
    }
}

static void server_on_signal(struct call *call)
{
    (void)call;
    struct signalfd_siginfo signal;
    if (read(server.signal_fd, &signal, sizeof signal) != sizeof signal)
        return;
    int number = (int)signal.ssi_signo;
    bool ends = number == SIGTERM || number == SIGINT || number == SIGQUIT || number == SIGXCPU ||
                number == SIGALRM;
    if (child_process_is_running()) {
        server_on_command_signal(&signal);
    } else if (ends && server.phase == SERVER_OPENING) {
        listener_close();
        _exit(server.options->command ? 128 + number : 0);
    } else if (ends) {
        server_stop();
    } else if (number == SIGHUP) {
        server.reload_is_due = true;
    }
}

/* Runs only on a thread that a preloaded library started before the mask was set. Such a thread
 * would otherwise discard the signal, and the command's end would go unnoticed. */
static void signal_pass_to_loop(int number)
{
    tgkill(getpid(), getpid(), number);
}

/* This runs before any thread starts, so that all inherit the mask. SIGPIPE and SIGXFSZ are blocked
 * and never read, so that the call that raised one fails instead. */
static int server_catch_signals(struct error *error)
{
    static const int numbers[] = {SIGTERM, SIGINT,  SIGQUIT, SIGHUP,  SIGUSR1, SIGUSR2,
                                  SIGXCPU, SIGALRM, SIGCHLD, SIGPIPE, SIGXFSZ};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        sigaddset(&set, numbers[i]);
    sigprocmask(SIG_BLOCK, &set, NULL);
    struct sigaction passing = {.sa_handler = signal_pass_to_loop, .sa_flags = SA_RESTART};
    sigaction(SIGCHLD, &passing, NULL); /* If it were ignored, there would be no status to reap. */
    sigdelset(&set, SIGPIPE);
    sigdelset(&set, SIGXFSZ);
    server.signal_fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    if (server.signal_fd >= 0) {
        watch_init(&server.signals, server.signal_fd, EV_READ, server_on_signal);
        if (watch_start(&server.signals))
            return 0;
    }
    return error_set(error, -ENOMEM, "cannot watch for signals: %s", strerror(errno));
}

static void opening_work(struct worker_task *task)
{
    (void)task;
    server.error.code =
        devices_open(&server.state.devices, &server.state.settings, server_fail, &server.error);
    if (server.error.code == 0)
        storage_scan(&server.state.names.storage, &server.found, &server.error);
    tuning_load(&server.state.settings.startup, server.options->command);
}

static void opening_finish(struct worker_task *task)
{
    (void)task;
    if (server.error.code == -EINVAL) { /* The settings name a device that is not there. */
        int status = server_refuse_start(server.options, &server.error);
        listener_close();
        _exit(status);
    }
    if (server.error.code < 0 || listener_start(&server.state, &server.error) < 0)
        server_fail(server.error.message);
    daemon_state_start(&server.state);
    tuning_start(&server.state.devices);
    if (names_restore(&server.state.names, &server.found, &server.state.users,
                      &server.state.devices, &server.error) < 0)
        server_fail(server.error.message);
    server.phase = SERVER_SERVING;
    log_message(LOG_INFO, "listening on %s", listener_path());
    if (server.options->command)
        server.exit_status = child_process_start(listener_path(), &server.error);
    else
        systemd_ready(&server.state.clients);
    process_limits_survey(); /* The command has inherited the old limit by now. */
    if (server.exit_status != 0) {
        log_message(LOG_ERR, "%s", server.error.message);
        server_stop();
    }
}

static void closing_work(struct worker_task *task)
{
    (void)task;
    storage_close(&server.state.names.storage);
    devices_close(&server.state.devices);
}

static void closing_finish(struct worker_task *task)
{
    (void)task;
    server.phase = SERVER_STOPPED;
}

/* Moves on to the next phase when the present one has run its course. */
static bool server_is_finished(void)
{
    if (server.phase == SERVER_SERVING && server.reload_is_due) {
        server.reload_is_due = false;
        reload_start(&server.state, server.options);
    }
    if (server.phase == SERVER_DRAINING && list_is_empty(&server.state.clients.open))
        server_cancel_rest();
    if (server.phase == SERVER_RELEASING && server.state.clients.alive == 0 &&
        names_stop_loading(&server.state.names)) {
        names_clear(&server.state.names);
        devices_trim(&server.state.devices, false);
        if (workers_are_idle()) {
            server.phase = SERVER_CLOSING;
            worker_run(WORKER_DEVICE, &server.devices_task, closing_work, closing_finish);
        }
    }
    return server.phase == SERVER_STOPPED;
}

int server_refuse_start(const struct options *options, const struct error *error)
{
    log_message(LOG_ERR, "%s", error->message);
    if (options->check_config || options->command || !getenv("NOTIFY_SOCKET"))
        return 1;
    systemd_failed(error->message);
    struct error reason = {-ESHUTDOWN}, cause;
    error_format(&cause, -ESHUTDOWN, "the daemon cannot start: %s", error->message);
    utf8_escape(reason.message, sizeof reason.message, cause.message, strlen(cause.message));
    listener_refuse_waiting(&reason);
    return error_shortage_or(-error->code, 0) < 0 ? 1 : EX_CONFIG;
}

int server_run(const struct options *options, const struct config *settings)
{
    struct error *error = &server.error;
    server.options = options;
    daemon_state_init(&server.state, settings);
    char directory[CONFIG_TEXT_SIZE];
    if (options_state_directory(options, settings, directory) &&
        storage_open(&server.state.names.storage, directory, error) < 0) {
        config_destroy(&server.state.settings);
        return server_refuse_start(options, error);
    }
    workers_set_hang_seconds(settings->hang_seconds);
    json_watch_allocations();
    if ((options->command && child_process_prepare(options->command, error) < 0) ||
        loop_open(error) < 0 || server_catch_signals(error) < 0 ||
        listener_open(&server.state.settings.startup, options->command, error) < 0 ||
        workers_start(server_fail, error) < 0)
        server_fail(error->message);
    watch_init(&server.deadline, -1, 0, server_on_releasing_second);
    loop_set_polling(server.state.settings.startup.poll_microseconds * NS_PER_US);
    worker_run(WORKER_DEVICE, &server.devices_task, opening_work, opening_finish);

    loop_run(server_is_finished);

    workers_stop();
    loop_close();
    close(server.signal_fd);
    config_destroy(&server.state.settings);
    return server.exit_status;
}
