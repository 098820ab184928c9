#include "daemon/server/client_lifecycle.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "daemon/buffer/arena.h"
#include "daemon/request/parse.h"
#include "daemon/session/object.h"

/* Nobody can evict a client that has left, so its updates in place get only this long to end. */
#define DEPARTURE_NS (60 * NS_PER_SECOND)
#define DEPARTURE_CHECK_NS (50 * NS_PER_MS)

static const struct connection_handlers handlers = {request_serve, client_close};

/* The primary group, then the others if the kernel can tell. */
static int client_read_groups(struct client *client, int fd, gid_t primary)
{
    socklen_t size = 0;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size) == 0 || errno != ERANGE)
        size = 0;
    client->groups = malloc(sizeof(gid_t) + size);
    if (!client->groups)
        return -ENOMEM;
    client->groups[0] = primary;
    if (size > 0 && getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, client->groups + 1, &size) < 0)
        size = 0;
    client->group_count = 1 + size / sizeof(gid_t);
    return 0;
}

static void client_on_process_exit(struct call *call)
{
    client_close(container_of(call, struct client, process_exit.call), NULL);
}

/* Without pidfds, or a pid in our namespace, the socket alone tells of the end. */
static int client_watch_process(struct client *client, struct user *user, pid_t pid,
                                struct error *error)
{
    client->process_fd = pid > 0 ? (int)syscall(SYS_pidfd_open, pid, 0) : -1;
    if (client->process_fd < 0) {
        int status = pid > 0 ? error_shortage_or(errno, 0) : 0;
        return status < 0 ? error_shortage(error, status) : 0;
    }
    watch_init_in_line(&client->process_exit, &user->line, client->process_fd, EV_READ,
                       client_on_process_exit);
    if (watch_start(&client->process_exit))
        return 0;
    close(client->process_fd);
    return error_no_memory(error);
}

static int client_create(struct clients *clients, int fd, const struct ucred *peer,
                         struct user *user, struct error *error)
{
    /* An administrator must be able to get in, to see and cure the cause. */
    if (!user_is_administrator(user) && user_check(user, QUOTA_CONNECTIONS, 1, error) < 0)
        return -EDQUOT;
    if (user_check_descriptor_share(user, error) < 0)
        return -EMFILE;
    struct client *client = calloc(1, sizeof *client);
    if (!client)
        return error_no_memory(error);
    int status = client_read_groups(client, fd, peer->gid) < 0
                     ? error_no_memory(error)
                     : client_watch_process(client, user, peer->pid, error);
    if (status < 0) {
        free(client->groups);
        free(client);
        return status;
    }
    struct charge charge;
    charge_open(&charge, user, QUOTA_CONNECTIONS);
    charge_resize(&charge, 1);
    client->clients = clients;
    client->references = 1;
    client->id = ++clients->accepted;
    client->pid = peer->pid;
    client->user = user;
    user->references++;
    list_init(&client->pending);
    arenas_init(client);
    connection_open(client, fd, &charge, &handlers);
    list_append(&clients->open, &client->link);
    clients->alive++;
    return 0;
}

void client_accept(struct daemon_state *state, int fd)
{
    struct error error;
    struct ucred peer = {0, (uid_t)-1, (gid_t)-1};
    socklen_t size = sizeof peer;
    struct user *user = NULL;
    int status;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        status = error_set(&error, -EACCES, "the daemon cannot tell who is connecting");
    else if (!(user = user_get(&state->users, peer.uid)))
        status = error_no_memory(&error);
    else
        status = client_create(&state->clients, fd, &peer, user, &error);
    if (status < 0) {
        log_about_client(LOG_WARNING, &(struct log_subject){0, peer.uid, peer.pid}, "refused: %s",
                         error.message);
        connection_refuse(fd, &error);
    }
    if (user)
        user_put(user);
}

static void client_check_departure(struct call *call)
{
    struct client *client = container_of(call, struct client, departure.call);
    if (client->host_update_count > 0 && !client->clients->stopping.code &&
        clock_now_ns() - client->left_ns < DEPARTURE_NS) {
        watch_start_timer(&client->departure, DEPARTURE_CHECK_NS);
        return;
    }
    devices_cancel(client->clients->devices, client->id);
    client_put(client);
}

/* Host buffers stay mapped in the process and in its children, so a client that leaves of its own
 * accord does not find one half updated. Nobody can see its device buffers again. */
static void client_stop_work(struct client *client, bool was_dropped)
{
    list_for_each(link, &client->pending)
        pending_cancel(container_of(link, struct pending, link));
    if (was_dropped || client->host_update_count == 0) {
        devices_cancel(client->clients->devices, client->id);
        return;
    }
    client->references++;
    client->left_ns = clock_now_ns();
    watch_init(&client->departure, -1, 0, client_check_departure);
    watch_start_timer(&client->departure, DEPARTURE_CHECK_NS);
}

void client_close(struct client *client, const struct error *reason)
{
    struct daemon_state *state = daemon_state_of(client);
    assert(!client_is_closed(client));
    connection_close(client, reason);
    list_remove(&client->link);
    if (client->process_fd >= 0) {
        watch_stop(&client->process_exit);
        close(client->process_fd);
    }
    for (uint32_t i = 0; i < state->devices.count; i++)
        state->devices.all[i].clients -= client->devices_used >> i & 1;
    if (client->pending_count > 0)
        client_stop_work(client, reason != NULL);
    objects_release_all(client);
    pool_trim(&client->arenas, 0);
    client_put(client);
}
