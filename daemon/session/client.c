#include "daemon/session/client.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/utf8.h"
#include "daemon/buffer/arena.h"
#include "daemon/name/open.h"
#include "daemon/session/object.h"

struct clients clients = {.open = {&clients.open, &clients.open}};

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
static int client_watch_process(struct client *client, pid_t pid, struct error *error)
{
    client->process_fd = pid > 0 ? (int)syscall(SYS_pidfd_open, pid, 0) : -1;
    if (client->process_fd < 0) {
        int status = pid > 0 ? error_shortage_or(errno, 0) : 0;
        return status < 0 ? error_lack(error, status) : 0;
    }
    watch_init(&client->process_exit, client->process_fd, EV_READ, client_on_process_exit);
    if (watch_start(&client->process_exit))
        return 0;
    close(client->process_fd);
    return error_no_memory(error);
}

static int client_create(int fd, const struct ucred *peer, struct user *user, struct error *error)
{
    /* An administrator must be able to get in, to see and cure the cause. */
    if (!user_is_administrator(user) && user_check(user, QUOTA_CONNECTIONS, 1, error) < 0)
        return -EDQUOT;
    struct client *client = calloc(1, sizeof *client);
    if (!client)
        return error_no_memory(error);
    int status = client_read_groups(client, fd, peer->gid) < 0
                     ? error_no_memory(error)
                     : client_watch_process(client, peer->pid, error);
    if (status < 0) {
        free(client->groups);
        free(client);
        return status;
    }
    struct charge charge;
    charge_open(&charge, user, QUOTA_CONNECTIONS);
    charge_resize(&charge, 1);
    client->references = 1;
    client->id = ++clients.accepted;
    client->pid = peer->pid;
    client->user = user;
    user->references++;
    arena_pool_init(&client->arenas);
    connection_open(client, fd, &charge);
    list_append(&clients.open, &client->link);
    clients.alive++;
    return 0;
}

void client_accept(int fd)
{
    struct error error;
    struct ucred peer = {0, (uid_t)-1, (gid_t)-1};
    socklen_t size = sizeof peer;
    struct user *user = NULL;
    int status;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        status = error_set(&error, -EACCES, "the daemon cannot tell who is connecting");
    else if (!(user = user_get(peer.uid)))
        status = error_no_memory(&error);
    else
        status = client_create(fd, &peer, user, &error);
    if (status < 0) {
        log_about_client(LOG_WARNING, &(struct log_subject){0, peer.uid, peer.pid}, "refused: %s",
                         error.message);
        connection_refuse(fd, &error);
    }
    if (user)
        user_put(user);
}

void client_close(struct client *client, const struct error *reason)
{
    connection_close(client, reason);
    list_remove(&client->link);
    if (client->process_fd >= 0) {
        watch_stop(&client->process_exit);
        close(client->process_fd);
    }
    for (uint32_t i = 0; i < devices.count; i++)
        devices.all[i].clients -= client->devices_used >> i & 1;
    if (client->pending_count > 0) {
        name_waiters_cancel(client);
        devices_cancel(client->id);
    }
    objects_release_all(client);
    pool_trim(&client->arenas, 0);
    client_put(client);
}

void client_put(struct client *client)
{
    if (--client->references > 0)
        return;
    pool_trim(&client->arenas, 0);
    user_put(client->user);
    free(client->groups);
    free(client);
    if (--clients.alive == 0)
        devices_trim(true);
}

bool client_is_in_group(const struct client *client, gid_t group)
{
    for (size_t i = 0; i < client->group_count; i++)
        if (client->groups[i] == group)
            return true;
    return false;
}

bool client_take_turn_allowance(struct client *client, uint64_t cost)
{
    if (client->allowance_turn != loop_turn()) {
        client->allowance_turn = loop_turn();
        client->allowance_used = 0;
    }
    if (client->allowance_used >= CONNECTION_TURN_REQUESTS)
        return false;
    client->allowance_used += cost;
    return true;
}

/* The library makes a stream on the default device for everyone, so only work and memory count. */
void client_use_device(struct client *client, struct device *device)
{
    uint64_t bit = UINT64_C(1) << device->index;
    if (!(client->devices_used & bit) && !client_is_closed(client)) {
        client->devices_used |= bit;
        device->clients++;
    }
}

int client_handle_hello(struct client *client, const WireRequest *request, struct error *error)
{
    if (client->is_greeted)
        return error_set(error, -EINVAL, "hello comes only once");
    if (request->hello->version == 0)
        return error_set(error, -EOPNOTSUPP, "protocol version 0 is unsupported; the first is 1");
    if (client->user->lookup_failure)
        return error_lack(error, client->user->lookup_failure);
    client->is_greeted = true;
    utf8_repair(client->command, sizeof client->command, request->hello->command.data,
                request->hello->command.len);

    WireDevice list[MAX_DEVICES], *pointers[MAX_DEVICES];
    for (uint32_t i = 0; i < devices.count; i++) {
        const struct device *device = &devices.all[i];
        list[i] = (WireDevice)WIRE(DEVICE__INIT);
        list[i].backend = (char *)device->ops->name;
        list[i].name = (char *)device->info->name;
        list[i].uuid = (char *)device->info->uuid;
        list[i].problem = (char *)device->info->problem;
        list[i].memory_bytes = device->info->memory_bytes;
        pointers[i] = &list[i];
    }
    WireWelcome welcome = WIRE(WELCOME__INIT);
    welcome.version = WIRE_VERSION;
    welcome.client = client->id;
    welcome.window = CONNECTION_WINDOW;
    welcome.n_devices = devices.count;
    welcome.devices = pointers;
    welcome.default_device = devices.preferred->index;
    WireReply reply = WIRE(REPLY__INIT);
    reply.kind_case = WIRE(REPLY__KIND_WELCOME);
    reply.welcome = &welcome;
    reply_send(client, request->id, &reply);
    return 0;
}

int client_handle_least_loaded(struct client *client, const WireRequest *request,
                               struct error *error)
{
    (void)error;
    struct device *device = devices_least_loaded();
    client_use_device(client, device);
    reply_number(client, request->id, device->index);
    return 0;
}

int client_handle_evict(struct client *client, const WireRequest *request, struct error *error)
{
    if (!user_is_administrator(client->user))
        return error_set(error, -EACCES, "only root and the daemon's user may disconnect clients");
    list_for_each(link, &clients.open) {
        struct client *target = container_of(link, struct client, link);
        if (target->id != request->evict->handle)
            continue;
        struct error reason;
        error_format(&reason, -ESHUTDOWN, "disconnected by the administrator %s",
                     client->user->name);
        reply_send(client, request->id, NULL);
        connection_drop(target, &reason);
        return 0;
    }
    return error_set(error, -ENOENT, "there is no client %" PRIu64, request->evict->handle);
}
