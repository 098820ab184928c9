#include "daemon/session/reply.h"

#include <assert.h>

#include "daemon/session/client.h"

static void reply_plain_success(struct client *client, uint64_t id)
{
    WireReply reply = WIRE(REPLY__INIT);
    reply.id = id;
    connection_send(client, &reply);
}

void reply_send(struct client *client, uint64_t id, WireReply *reply)
{
    if (id == 0)
        return;
    if (!reply) {
        reply_plain_success(client, id);
        return;
    }
    reply->id = id;
    connection_send(client, reply);
}

void reply_error(struct client *client, uint64_t id, const struct error *error)
{
    if (id != 0)
        connection_send_error(client, id, error);
}

void reply_number(struct client *client, uint64_t id, uint64_t number)
{
    WireReply reply = WIRE(REPLY__INIT);
    reply.kind_case = WIRE(REPLY__KIND_NUMBER);
    reply.number = number;
    reply_send(client, id, &reply);
}

int pending_start(struct pending *pending, struct client *client, uint64_t id, uint64_t cost,
                  struct error *error)
{
    *pending = (struct pending){client, id};
    int status = charge_take(&pending->charge, client->user, QUOTA_QUEUED_OPERATIONS, cost, error);
    if (status < 0)
        return status;
    client->references++;
    client->pending_count++;
    list_append(&client->pending, &pending->link);
    return 0;
}

void pending_finish(struct pending *pending, const struct error *error, WireReply *reply)
{
    struct client *client = pending->client;
    if (error->code < 0)
        reply_error(client, pending->id, error);
    else
        reply_send(client, pending->id, reply);
    if (!pending->charge.user)
        return;
    charge_release(&pending->charge);
    assert(client->pending_count > 0);
    client->pending_count--;
    list_remove(&pending->link);
    connection_reconsider(client);
    client_put(client);
}
