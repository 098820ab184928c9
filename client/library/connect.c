/* Starts a connection by finding the daemon's socket and exchanging greetings, and ends one. */
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/clock.h"
#include "client/library/connection/call.h"
#include "client/library/resources/buffer.h"
#include "client/library/resources/stream.h"
#include "client/library/support/flags.h"
#include "client/library/support/sized_struct.h"
#include "client/library/transport/socket_search.h"

#define DEFAULT_TIMEOUT_MS 60000
#define MAX_RETRY_MS 32
#define MAX_COMMAND_SIZE 255

static int address_fill(struct sockaddr_un *address, const char *path)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    size_t length = strlen(path);
    if (length == 0)
        return report(-EINVAL, "the socket's path is empty");
    if (length >= sizeof address->sun_path)
        return report(-ENAMETOOLONG, "a socket's path has at most %zu bytes, not %zu: %s",
                      sizeof address->sun_path - 1, length, path);
    memcpy(address->sun_path, path, length);
    return 0;
}

/* Returns 0 or an errno value. It tries again for as long as the daemon's queue is full. */
static int socket_connect(struct gpuoffload *gpu, const struct sockaddr_un *address,
                          uint64_t deadline)
{
    int pause_ms = 1;
    int cause;
    uint64_t next_check = interrupt_next_check(gpu);
    while ((cause = link_connect(&gpu->link, address)) == EAGAIN && clock_now_ns() < deadline) {
        connection_unlock(gpu);
        poll(NULL, 0, pause_ms);
        bool is_interrupted = interrupt_check(gpu, &next_check);
        connection_lock(gpu);
        if (is_interrupted)
            return EINTR;
        if (pause_ms < MAX_RETRY_MS)
            pause_ms *= 2;
    }
    return cause;
}

/* The socket is made under the lock, so that no fork() can miss it. */
static int socket_open(struct gpuoffload *gpu, struct socket_search *search, uint64_t deadline)
{
    int cause = link_open(&gpu->link);
    if (cause)
        return socket_search_report(search, cause);
    do {
        struct sockaddr_un address;
        int status = address_fill(&address, search->path);
        if (status < 0)
            return status;
        cause = socket_connect(gpu, &address, deadline);
    } while (socket_search_next(search, cause));
    return cause ? socket_search_report(search, cause) : 0;
}

static int welcome_accept(void *context, const WireReply *reply, struct error *error)
{
    struct gpuoffload *gpu = context;
    if (reply->kind_case != WIRE(REPLY__KIND_WELCOME))
        return error_set(error, -EPROTO, "the answer to our greeting is not a welcome");
    const WireWelcome *welcome = reply->welcome;
    if (welcome->version != WIRE_VERSION)
        return error_set(error, -EOPNOTSUPP, "the daemon speaks protocol %u, and this library %d",
                         welcome->version, WIRE_VERSION);
    if (welcome->window == 0)
        return error_set(error, -EPROTO, "the daemon's window is 0 requests");
    operation_table_set_window(&gpu->operations, welcome->window);
    return device_list_read(&gpu->devices, welcome, error);
}

static int connection_greet(struct gpuoffload *gpu, const char *command, uint64_t deadline)
{
    WireHello hello = WIRE(HELLO__INIT);
    hello.version = WIRE_VERSION;
    hello.command = (ProtobufCBinaryData){strnlen(command, MAX_COMMAND_SIZE), (uint8_t *)command};
    struct call call = call_of(WIRE(REQUEST__KIND_HELLO));
    call.request.hello = &hello;
    call.accept = welcome_accept;
    call.context = gpu;
    call.deadline = deadline;
    return call_run(gpu, &call);
}

static int connection_open(struct gpuoffload *gpu, const struct gpuoffload_connect_options *options)
{
    struct socket_search search;
    socket_search_start(&search, options->socket);
    uint64_t deadline = deadline_in(options->timeout_ms ? options->timeout_ms : DEFAULT_TIMEOUT_MS);
    int status = socket_open(gpu, &search, deadline);
    if (status < 0)
        return status;
    status = connection_greet(
        gpu, options->command ? options->command : program_invocation_short_name, deadline);
    if (status < 0) {
        error_prefix(thread_error(), "connecting to %s", search.path);
        return status;
    }
    gpu->streams.default_stream = stream_new(gpu, gpu->devices.default_index);
    return gpu->streams.default_stream ? 0 : report_no_memory("a stream");
}

int gpuoffload_connect(const struct gpuoffload_connect_options *options, struct gpuoffload **gpu)
{
    if (!gpu)
        return report_null("the place for the connection");
    *gpu = NULL;
    struct gpuoffload_connect_options settings;
    int status = sized_read(&settings, options, SIZED(gpuoffload_connect_options, flags));
    if (status == 0)
        status = flags_check(settings.flags, GPUOFFLOAD_CONNECT_NO_POLLING, "connect flags");
    if (status < 0)
        return status;
    struct gpuoffload *connection =
        connection_new(!(settings.flags & GPUOFFLOAD_CONNECT_NO_POLLING));
    if (!connection)
        return report_no_memory("a connection");
    connection->is_interrupted = settings.is_interrupted;
    connection->user_data = settings.user_data;
    connection_lock(connection);
    status = connection_open(connection, &settings);
    connection_unlock(connection);
    if (status < 0)
        gpuoffload_disconnect(connection);
    else
        *gpu = connection;
    return status;
}

void gpuoffload_disconnect(struct gpuoffload *gpu)
{
    if (!gpu)
        return;
    connection_lock(gpu);
    connection_disconnect(gpu);
    staging_release(gpu);
    inherited_buffers_release(gpu);
    if (gpu->streams.default_stream)
        stream_release(gpu->streams.default_stream);
    connection_unlock(gpu);
}
