/*
 * The root of what requests read and change. The server owns the one instance. Each layer below is
 * given only its own part, and the parts of lower layers.
 */
#ifndef DAEMON_REQUEST_STATE_H
#define DAEMON_REQUEST_STATE_H

#include "daemon/name/name.h"
#include "daemon/session/client.h"

struct daemon_state {
    struct config settings; /* those in force */
    struct devices devices;
    struct users users;
    struct clients clients;
    struct names names;
    uint64_t started_ns; /* when the devices were ready */
};

/* Takes over `settings`. The devices stay closed until devices_open(). */
void daemon_state_init(struct daemon_state *state, const struct config *settings);

/* Makes the state ready for clients, once the devices are open. */
void daemon_state_start(struct daemon_state *state);

/* Takes over new settings, and puts their limits in force. */
void daemon_state_reconfigure(struct daemon_state *state, const struct config *settings);

static inline struct daemon_state *daemon_state_of(const struct client *client)
{
    return container_of(client->clients, struct daemon_state, clients);
}

#endif
