/*
 * A client is the process at the other end of one connection, with all that it holds. The struct
 * outlives the connection until the client's work has drained, and so do the buffers which that
 * work touches. server/client_lifecycle.c accepts and closes clients.
 */
#ifndef DAEMON_SESSION_CLIENT_H
#define DAEMON_SESSION_CLIENT_H

#include "daemon/device/device.h"
#include "daemon/runtime/log.h"
#include "daemon/session/connection.h"
#include "daemon/session/reply.h"

#define RECENT_OBJECTS 16
#define RETIRED_SIZES 8

/* All clients of the daemon, and what they share. */
struct clients {
    struct devices *devices;
    struct users *users;
    struct list open;
    size_t alive;      /* those that are open, and those whose work is still draining */
    uint64_t accepted; /* how many there have been, which is also the latest one's id */
    uint64_t roomy_connections, most_roomy_connections; /* See CONNECTION_ROOMY_BUFFER. */
    struct error stopping; /* Once this has a code, each client is closed when it falls quiet. */

    /* buffer/arena.c keeps these totals of pinned memory. */
    struct {
        uint64_t reserved_bytes, unpinning_bytes, arena_count, last_arena_id;
    } pinned;
};

struct client {
    struct list link;
    struct clients *clients;
    size_t references; /* one for the connection, and one for each object and pending request */
    uint64_t id;
    struct connection connection;
    struct rings *rings; /* NULL until it asks for them */

    struct user *user;
    pid_t pid;
    gid_t *groups;
    size_t group_count;
    char command[256];
    bool is_greeted;

    /* A forked child can keep the socket open after the process dies, so the process is watched
     * too, through this pidfd. It is -1 if there is none. */
    int process_fd;
    struct watch process_exit;

    void *objects;                                 /* a tree for tsearch(), ordered by handle */
    struct object *recent_objects[RECENT_OBJECTS]; /* a cache in front of that tree */
    struct pool arenas;
    uint64_t retired_sizes[RETIRED_SIZES]; /* of its latest arenas that each held one buffer */
    uint64_t handle_count, pending_count, device_bytes;
    struct list pending; /* of struct pending */
    /* The pending jobs that update host memory in place. They may outlast the connection. */
    uint64_t host_update_count;
    uint64_t left_ns;
    struct watch departure;
    uint32_t early_job_count; /* See run/early_jobs.h. */
    uint64_t devices_used;    /* one bit for each device */
    uint64_t allowance_turn, allowance_used;
};

void clients_init(struct clients *clients, struct devices *devices, struct users *users);

/* Drops a reference, and frees the client with the last one. */
void client_put(struct client *client);

static inline bool client_is_closed(const struct client *client)
{
    return client->connection.fd < 0;
}

bool client_is_in_group(const struct client *client, gid_t group);

/* The loop does only so much of a client's queued work in one turn, so that a long queue cannot
 * hold up others. This takes `cost` from that allowance, or returns false if it is used up. A job
 * that runs inline costs 1. */
bool client_take_turn_allowance(struct client *client, uint64_t cost);

/* Counts the client among the device's clients, once. */
void client_use_device(struct client *client, struct device *device);

#define client_log(client, ...)                                                                    \
    log_about_client(LOG_WARNING,                                                                  \
                     &(struct log_subject){(client)->id, (client)->user->uid, (client)->pid},      \
                     __VA_ARGS__)

#endif
