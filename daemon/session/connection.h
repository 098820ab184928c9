/*
 * A connection is a client's socket, and the one layer that owns its bytes and descriptors. It cuts
 * the input into requests and sends the replies. A client gets a bounded share of its user's
 * turns on the loop, and is not read from while it has too many requests unanswered or too many
 * replies unread. So a client that floods or stalls slows only itself.
 */
#ifndef DAEMON_SESSION_CONNECTION_H
#define DAEMON_SESSION_CONNECTION_H

#include "base/clock.h"
#include "daemon/quota/descriptors_in_flight.h"
#include "proto/frame_reader.h"
#include "proto/frame_writer.h"
#include "proto/wire.h"

#define CONNECTION_WINDOW 1024

/* The most requests that one client has served in a turn, and the most jobs run inline for it. */
#define CONNECTION_TURN_REQUESTS 128
#define CONNECTION_TURN_NS (200 * NS_PER_US) /* After this it starts no other request. */

/* Buffers of the first size are part of what any connection costs. A limited number of connections
 * are roomy, and keep buffers of up to the second size free of charge. */
#define CONNECTION_SMALL_BUFFER (UINT64_C(4) << 10)
#define CONNECTION_ROOMY_BUFFER (UINT64_C(64) << 10)

struct client;

/* What a connection needs from the layers above it. */
struct connection_handlers {
    /* Serves one packed request. -EAGAIN means that it has not been served, and that `admission`
     * waits in a line. After any other failure the connection is closed. */
    int (*serve)(struct client *client, struct cursor bytes, uint64_t now_ns, struct error *error);
    /* Closes the client, which includes connection_close(). `reason` is NULL after a hang-up. */
    void (*close)(struct client *client, const struct error *reason);
};

struct connection {
    const struct connection_handlers *handlers;
    int fd;
    int passing_fd; /* borrowed, to go out with the next byte; or -1 */
    struct descriptors_in_flight sent_descriptors;
    struct frame_reader reader;
    struct frame_writer writer;
    struct watch readable, writable;
    struct watch paused; /* a timer that checks for a hang-up while nothing is being read */
    struct call update;
    struct call admission; /* waits in line while its user is over the loop time limit */
    struct charge socket_charge, buffer_charge;
    bool is_roomy;
    struct error close_reason; /* Once this has a code, the client is about to be closed. */
};

/* Takes over `fd` and the charge for it. */
void connection_open(struct client *client, int fd, const struct charge *charge,
                     const struct connection_handlers *handlers);

/* Sends `reason`, if there is one and the socket has room, and gives up the socket. */
void connection_close(struct client *client, const struct error *reason);

/* Tells a client that was never accepted why not. The second also takes over `fd`. */
void connection_send_refusal(int fd, const struct error *reason);
void connection_refuse(int fd, const struct error *reason);

/* Queues a message. It never closes the client on the spot. */
void connection_send(struct client *client, const WireReply *reply);

/* Queues an error, escaped. With `id` 0 it is a notice about the connection as a whole. */
void connection_send_error(struct client *client, uint64_t id, const struct error *error);

/* Sends a descriptor with the reply just queued. No request is served until it has gone. */
void connection_pass(struct client *client, int fd);

/* Sends a reply and a descriptor at once, or else fails and sends neither. This suits a descriptor
 * that the client can do without. */
int connection_try_pass(struct client *client, const WireReply *reply, int fd);

/* Reports a change that may let the connection read again, or end. */
void connection_reconsider(struct client *client);

/* Closes the client before this turn ends. */
void connection_drop(struct client *client, const struct error *reason);

#endif
