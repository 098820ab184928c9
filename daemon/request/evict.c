#include "daemon/request/evict.h"

#include <inttypes.h>

#include "daemon/session/client.h"

int evict_handle(struct client *client, const WireRequest *request, struct error *error)
{
    if (!user_is_administrator(client->user))
        return error_set(error, -EACCES, "only root and the daemon's user may disconnect clients");
    list_for_each(link, &client->clients->open) {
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
