/*
 * A client: who it is, and all that it holds. Closing it releases its handles and cancels its
 * work. The struct lives on until that work has drained, as do the buffers that the work touches.
 */
#ifndef DAEMON_SESSION_CLIENT_H
#define DAEMON_SESSION_CLIENT_H

#include "daemon/device/device.h"
#include "daemon/runtime/log.h"
#include "daemon/session/connection.h"
#include "daemon/session/reply.h"

#define RECENT_OBJECTS 16

struct client {
    struct list link;
    size_t references; /* its connection, objects and pending requests */
    uint64_t id;
    struct connection connection;
    struct rings *rings; /* or NULL */

    struct user *user;
    pid_t pid;
    gid_t *groups;
    size_t group_count;
    char command[256];
    bool is_greeted;
    int process_fd; /* a pidfd, or -1: a forked child can keep the socket open after it dies */
    struct watch process_exit;

    void *objects;
    struct object *recent_objects[RECENT_OBJECTS]; /* a cache of those, by handle */
    struct pool arenas;
    uint64_t handle_count, pending_count, device_bytes;
    uint64_t devices_used; /* one bit for each */
    uint64_t allowance_turn, allowance_used;
};

extern struct clients {
    struct list open;
    size_t alive; /* open or draining */
    uint64_t accepted;
    struct error stopping; /* once it has a code, each client is closed as it falls quiet */
} clients;

/* Takes over a socket from accept(). */
void client_accept(int fd);

/* `reason` is NULL if it hung up. Not while serving a request: see connection_drop(). */
void client_close(struct client *client, const struct error *reason);

void client_put(struct client *client);

static inline bool client_is_closed(const struct client *client)
{
    return client->connection.fd < 0;
}

bool client_is_in_group(const struct client *client, gid_t group);

/* Takes `cost` from the work that the loop does for it in this turn, unless that is used up. So
 * its long queues cannot stretch a turn. A job run inline costs 1. */
bool client_take_turn_allowance(struct client *client, uint64_t cost);

/* Counts it among the device's clients. */
void client_use_device(struct client *client, struct device *device);

#define client_log(client, ...)                                                                    \
    log_about_client(LOG_WARNING,                                                                  \
                     &(struct log_subject){(client)->id, (client)->user->uid, (client)->pid},      \
                     __VA_ARGS__)

int client_handle_hello(struct client *client, const WireRequest *request, struct error *error);
int client_handle_least_loaded(struct client *client, const WireRequest *request,
                               struct error *error);
int client_handle_evict(struct client *client, const WireRequest *request, struct error *error);

#endif
