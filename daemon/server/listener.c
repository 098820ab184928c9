#include "daemon/server/listener.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "base/clock.h"
#include "daemon/runtime/spare_descriptor.h"
#include "daemon/server/client_lifecycle.h"
#include "daemon/server/socket_file.h"

#define ACCEPTS_A_TURN 16
#define MOST_REFUSALS                                                                              \
    65536 /* Clients that keep connecting must not keep the daemon from exiting. */
#define RETRY_NS (100 * NS_PER_MS)

static struct {
    struct daemon_state *state;
    int fd;
    struct socket_file file;
    bool is_accepting;
    struct watch incoming, retry;
} listener = {.fd = -1};

/* Returns 1 with systemd's socket, 0 if there is none, or an error. */
static int listener_inherit(struct error *error)
{
    int count = sd_listen_fds(true), fd = SD_LISTEN_FDS_START;
    if (count == 0)
        return 0;
    if (count < 0)
        return error_set(error, -EINVAL,
                         "cannot take the descriptors of LISTEN_FDS and LISTEN_PID: %s",
                         strerror(-count));
    if (count != 1 || sd_is_socket_unix(fd, SOCK_STREAM, true, NULL, 0) <= 0)
        return error_set(error, -EINVAL,
                         "the service manager passed %d descriptors; it must pass one listening "
                         "Unix stream socket (ListenStream=PATH, Accept=no)",
                         count);
    socklen_t size = sizeof listener.file.address - 1;
    getsockname(fd, (struct sockaddr *)&listener.file.address, &size);
    fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
    listener.fd = fd;
    return 1;
}

int listener_open(const struct startup_config *config, bool is_private, struct error *error)
{
    int status = is_private ? 0 : listener_inherit(error);
    if (status != 0)
        return status < 0 ? status : 0;
    status = socket_file_create(&listener.file, config, is_private, error);
    listener.fd = status < 0 ? -1 : status;
    return status < 0 ? status : 0;
}

const char *listener_path(void)
{
    return listener.file.address.sun_path;
}

static int listener_accept(void)
{
    return accept4(listener.fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
}

/* Uses a spare descriptor to accept a client and say why it is refused. accept() reports a lack of
 * descriptors even when nobody is waiting. Returns false if it is unknown whether anybody was. */
static bool listener_refuse_next(void)
{
    if (!spare_descriptor_give_up(SPARE_FOR_REFUSAL))
        return false;
    int fd = listener_accept(), cause = errno;
    if (fd >= 0) {
        struct error reason;
        error_shortage(&reason, -EMFILE);
        log_about_client(LOG_WARNING, NULL, "refused a client: %s", reason.message);
        connection_refuse(fd, &reason);
    }
    return fd >= 0 || cause == EAGAIN;
}

static void listener_on_incoming(struct call *call)
{
    (void)call;
    for (int i = 0; i < ACCEPTS_A_TURN; i++) {
        spare_descriptors_keep();
        int fd = listener_accept();
        if (fd >= 0) {
            client_accept(listener.state, fd);
            continue;
        }
        bool coped = errno == EAGAIN || errno == ECONNABORTED || errno == EINTR ||
                     ((errno == EMFILE || errno == ENFILE) && listener_refuse_next());
        if (!coped) {
            watch_start_timer(&listener.retry, RETRY_NS);
            watch_stop(&listener.incoming);
        }
        break;
    }
    spare_descriptors_keep();
}

static void listener_on_retry(struct call *call)
{
    (void)call;
    if (!watch_start(&listener.incoming))
        watch_start_timer(&listener.retry, RETRY_NS);
}

int listener_start(struct daemon_state *state, struct error *error)
{
    listener.state = state;
    watch_init(&listener.incoming, listener.fd, EV_READ, listener_on_incoming);
    watch_init(&listener.retry, -1, 0, listener_on_retry);
    listener.is_accepting = true;
    spare_descriptors_keep();
    return watch_start(&listener.incoming) ? 0 : error_no_memory(error);
}

void listener_refuse_waiting(const struct error *reason)
{
    struct error ignored;
    if (listener.fd < 0 && listener_inherit(&ignored) <= 0)
        return;
    for (int i = 0, fd; i < MOST_REFUSALS && (fd = listener_accept()) >= 0; i++) {
        connection_send_refusal(fd, reason);
        close(fd);
    }
}

void listener_close(void)
{
    if (listener.is_accepting) {
        watch_stop(&listener.incoming);
        watch_stop(&listener.retry);
    }
    socket_file_remove(&listener.file);
    if (listener.fd >= 0)
        close(listener.fd);
    listener.fd = -1;
    listener.is_accepting = false;
}
