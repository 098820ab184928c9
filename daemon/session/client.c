#include "daemon/session/client.h"

#include <assert.h>
#include <stdlib.h>

void clients_init(struct clients *clients, struct devices *devices, struct users *users)
{
    *clients = (struct clients){devices, users};
    list_init(&clients->open);
}

/* This stays out of line, so that dropping any other reference needs no stack frame. */
__attribute__((noinline)) static void client_free(struct client *client)
{
    struct clients *clients = client->clients;
    assert(client_is_closed(client) && client->pending_count == 0);
    assert(client->handle_count == 0 && client->device_bytes == 0);
    pool_trim(&client->arenas, 0);
    assert(client->arenas.reserved_bytes == 0);
    user_put(client->user);
    free(client->groups);
    free(client);
    if (--clients->alive == 0)
        devices_trim(clients->devices, true);
}

void client_put(struct client *client)
{
    assert(client->references > 0);
    if (--client->references == 0)
        client_free(client);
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
