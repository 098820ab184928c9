#include "daemon/request/hello.h"

#include "base/utf8.h"
#include "daemon/session/client.h"

int hello_handle(struct client *client, const WireRequest *request, struct error *error)
{
    if (client->is_greeted)
        return error_set(error, -EINVAL, "hello comes only once");
    if (request->hello->version == 0)
        return error_set(error, -EOPNOTSUPP, "protocol version 0 is unsupported; the first is 1");
    if (client->user->lookup_failure)
        return error_shortage(error, client->user->lookup_failure);
    client->is_greeted = true;
    utf8_repair(client->command, sizeof client->command, request->hello->command.data,
                request->hello->command.len);

    const struct devices *devices = client->clients->devices;
    WireDevice list[MAX_DEVICES], *pointers[MAX_DEVICES];
    for (uint32_t i = 0; i < devices->count; i++) {
        const struct device *device = &devices->all[i];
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
    welcome.n_devices = devices->count;
    welcome.devices = pointers;
    welcome.default_device = devices->preferred->index;
    WireReply reply = WIRE(REPLY__INIT);
    reply.kind_case = WIRE(REPLY__KIND_WELCOME);
    reply.welcome = &welcome;
    reply_send(client, request->id, &reply);
    return 0;
}

int least_loaded_handle(struct client *client, const WireRequest *request, struct error *error)
{
    (void)error;
    struct device *device = devices_least_loaded(client->clients->devices);
    client_use_device(client, device);
    reply_number(client, request->id, device->index);
    return 0;
}
