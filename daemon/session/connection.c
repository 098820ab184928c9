#include "daemon/session/connection.h"

#include <poll.h>
#include <string.h>

#include "base/arithmetic.h"
#include "base/clock.h"
#include "base/utf8.h"
#include "daemon/quota/async_close.h"
#include "daemon/session/client.h"
#include "daemon/session/rings.h"

#define BACKLOG_BYTES (256u << 10)
#define HANGUP_CHECK_NS (250 * NS_PER_MS)

/* A polling client can handle this many replies while we work on the rest of its batch. */
#define EARLY_REPLIES 8

/* It still reads when the window is just full, so that a client can cancel what fills it. */
static bool connection_may_read(const struct client *client)
{
    const struct connection *connection = &client->connection;
    return client->pending_count <= CONNECTION_WINDOW && connection->passing_fd < 0 &&
           frame_writer_pending(&connection->writer) < BACKLOG_BYTES &&
           list_is_empty(&connection->admission.link) && connection->close_reason.code == 0;
}

static int connection_flush(struct connection *connection)
{
    if (connection->passing_fd >= 0) {
        int status = frame_writer_pass(&connection->writer, connection->fd, connection->passing_fd);
        if (status < 0)
            return status;
        connection->passing_fd = -1;
        descriptors_in_flight_add(&connection->sent_descriptors);
    }
    return frame_writer_flush(&connection->writer, connection->fd);
}

/* Closes the connection after a failure to send. The unsent replies are taken back, because one of
 * them may need the descriptor that could not go. The reason for closing answers them all. */
static void connection_give_up(struct connection *connection, int cause)
{
    frame_writer_retract(&connection->writer);
    connection->passing_fd = -1;
    if (cause == ETOOMANYREFS)
        error_format(&connection->close_reason, -EMFILE,
                     "the daemon has too many file descriptors in transit; raise its limit "
                     "(LimitNOFILE=, ulimit -n)");
    else
        error_format(&connection->close_reason, -ESHUTDOWN, "the daemon cannot send: %s",
                     strerror(cause));
}

/* Returns the size up to which the connection's buffers are free of charge. One that cannot become
 * roomy gives up its buffers whenever they are empty. */
static uint64_t connection_settle_buffers(struct client *client)
{
    struct connection *connection = &client->connection;
    struct clients *clients = client->clients;
    if (!connection->is_roomy && clients->roomy_connections < clients->most_roomy_connections) {
        clients->roomy_connections++;
        connection->is_roomy = true;
    }
    if (connection->is_roomy)
        return CONNECTION_ROOMY_BUFFER;
    if (connection->reader.start == connection->reader.end)
        frame_reader_destroy(&connection->reader);
    if (frame_writer_pending(&connection->writer) == 0)
        frame_writer_destroy(&connection->writer);
    return CONNECTION_SMALL_BUFFER;
}

/* A client whose buffers grow while its user is over the quota is dropped. */
static int connection_charge_buffers(struct client *client)
{
    struct connection *connection = &client->connection;
    struct charge *charge = &connection->buffer_charge;
    uint64_t held = frame_writer_pending(&connection->writer);
    if (greater(connection->reader.capacity, connection->writer.capacity) >
        CONNECTION_SMALL_BUFFER) {
        uint64_t uncharged = connection_settle_buffers(client);
        held = connection->writer.capacity > uncharged ? connection->writer.capacity : held;
        held += connection->reader.capacity > uncharged ? connection->reader.capacity : 0;
    }
    if (held == charge->amount)
        return 0;
    if (held > charge->amount && user_check(charge->user, charge->quota, held - charge->amount,
                                            &connection->close_reason) < 0)
        return -EDQUOT;
    charge_resize(charge, held);
    return 0;
}

static bool connection_update_watches(struct client *client)
{
    struct connection *connection = &client->connection;
    bool has_output = frame_writer_pending(&connection->writer) > 0;
    if (has_output && !watch_start(&connection->writable))
        return false;
    if (!has_output && watch_is_started(&connection->writable))
        watch_stop(&connection->writable);
    if (!connection_may_read(client)) {
        watch_stop(&connection->readable);
        rings_unwatch(client);
        /* A wait for room to write ends at a hang-up too. */
        if (!watch_is_started(&connection->writable) && !watch_is_started(&connection->paused))
            watch_start_timer(&connection->paused, HANGUP_CHECK_NS);
        return true;
    }
    if (watch_is_started(&connection->readable))
        return true;
    watch_stop(&connection->paused);
    /* Requests may be waiting in the reader. */
    line_join(&client->user->line, &connection->readable.call);
    return watch_start(&connection->readable);
}

static bool connection_is_quiet(struct client *client)
{
    struct connection *connection = &client->connection;
    return client->pending_count == 0 && frame_writer_pending(&connection->writer) == 0 &&
           watch_is_started(&connection->readable) &&
           list_is_empty(&connection->readable.call.link) &&
           !ring_has_input(&connection->reader.ring) && !socket_has_input(connection->fd);
}

/* Sends what is queued, and decides what the connection waits for next. It may close the client. */
static void connection_update(struct client *client)
{
    struct connection *connection = &client->connection;
    struct error *close_reason = &connection->close_reason;
    call_cancel(&connection->update);
    int status = connection_flush(connection);
    if (status == -EPIPE || status == -ECONNRESET) {
        client->connection.handlers->close(client, NULL);
        return;
    }
    if (status < 0 && status != -EAGAIN)
        connection_give_up(connection, -status);
    if (!close_reason->code && connection_charge_buffers(client) == 0 &&
        !connection_update_watches(client))
        error_no_memory(close_reason);
    if (close_reason->code) {
        client_log(client, "dropped: %s", close_reason->message);
        client->connection.handlers->close(client, close_reason);
    } else if (client->clients->stopping.code && connection_is_quiet(client)) {
        client->connection.handlers->close(client, &client->clients->stopping);
    }
}

/* Returns a positive number if anything came, and -EAGAIN if not. Anything else means that the
 * client has gone. */
static ssize_t connection_receive(struct client *client)
{
    struct connection *connection = &client->connection;
    struct frame_descriptors descriptors;
    ssize_t size = frame_reader_receive(&connection->reader, connection->fd, &descriptors);
    if (descriptors.count > 0)
        async_close(descriptors.fds, descriptors.count, client->user);
    if (descriptors.count > 0 || descriptors.truncated)
        error_format(&connection->close_reason, -EPROTO,
                     "it sent descriptors, and no request takes any");
    else if (size == -ENOMEM)
        error_no_memory(&connection->close_reason);
    else if (size == -EPROTO)
        frame_reader_explain(&connection->reader, &connection->close_reason);
    return size == -ENOMEM || size == -EPROTO ? 1 : size;
}

/* Returns false if there was no whole request. */
static bool connection_serve_one(struct client *client, uint64_t now_ns)
{
    struct error error;
    struct cursor bytes;
    struct frame_reader *reader = &client->connection.reader;
    int status = frame_reader_take(reader, &gpuoffload__wire__request__descriptor, &bytes, &error);
    if (status == 0)
        return false;
    if (status > 0)
        status = client->connection.handlers->serve(client, bytes, now_ns, &error);
    if (status == -EAGAIN)
        frame_reader_put_back(reader);
    else if (status == -EOPNOTSUPP)
        connection_send_error(client, 0, &error);
    else if (status < 0)
        connection_drop(client, &error);
    return true;
}

static void connection_serve(struct call *call)
{
    struct client *client = container_of(call, struct client, connection.readable.call);
    uint64_t now = loop_clock_latest(), deadline = now + CONNECTION_TURN_NS;
    bool received = false;
    for (unsigned served = 0;;) {
        if (!connection_may_read(client) || served == CONNECTION_TURN_REQUESTS ||
            (served > 0 && now > deadline)) {
            /* The update below withdraws this if the client must wait. */
            line_join(&client->user->line, call);
            break;
        }
        if (connection_serve_one(client, now)) {
            if (++served % EARLY_REPLIES == 0 && client->connection.passing_fd < 0)
                frame_writer_offer(&client->connection.writer);
            now = loop_clock_after(now);
        } else if (received) {
            break;
        } else {
            ssize_t size = connection_receive(client);
            if (size <= 0 && size != -EAGAIN) {
                client->connection.handlers->close(client, NULL);
                return;
            }
            received = true;
        }
    }
    /* The ring opens before the replies go out, so that the next request can use it. The update
     * closes it again if reading stops. */
    rings_watch(client);
    connection_update(client);
}

static void connection_on_admission(struct call *call)
{
    loop_clock_read();
    connection_serve(&container_of(call, struct connection, admission)->readable.call);
}

static void connection_on_update(struct call *call)
{
    connection_update(container_of(call, struct client, connection.update));
}

static void connection_on_writable(struct call *call)
{
    connection_update(container_of(call, struct client, connection.writable.call));
}

/* libevent's EV_CLOSED would do, but it spins without firing when the peer leaves unread data. */
static void connection_on_paused(struct call *call)
{
    struct client *client = container_of(call, struct client, connection.paused.call);
    struct pollfd hangup = {client->connection.fd, POLLRDHUP};
    if (poll(&hangup, 1, 0) > 0)
        client->connection.handlers->close(client, NULL);
    else
        connection_update(client);
}

void connection_open(struct client *client, int fd, const struct charge *charge,
                     const struct connection_handlers *handlers)
{
    struct connection *connection = &client->connection;
    *connection = (struct connection){.handlers = handlers,
                                      .fd = fd,
                                      .passing_fd = -1,

                                      .reader.max_frame = WIRE_MAX_REQUEST_FRAME,
                                      .writer.max_frame = WIRE_MAX_REPLY_FRAME,
                                      .socket_charge = *charge};
    descriptors_in_flight_init(&connection->sent_descriptors, client->user, fd);
    charge_open(&connection->buffer_charge, client->user, QUOTA_UNREAD_REPLIES);
    struct line *line = &client->user->line;
    watch_init_in_line(&connection->readable, line, fd, EV_READ, connection_serve);
    watch_init_in_line(&connection->writable, line, fd, EV_WRITE, connection_on_writable);
    watch_init_in_line(&connection->paused, line, -1, 0, connection_on_paused);
    call_init(&connection->update, connection_on_update);
    call_init(&connection->admission, connection_on_admission);
    user_when_named(client->user, &connection->update);
}

void connection_close(struct client *client, const struct error *reason)
{
    struct connection *connection = &client->connection;
    if (reason) {
        connection_send_error(client, 0, reason);
        connection_flush(connection);
    }
    watch_stop(&connection->readable);
    watch_stop(&connection->writable);
    watch_stop(&connection->paused);
    call_cancel(&connection->update);
    call_cancel(&connection->admission);
    rings_release(client);
    frame_reader_destroy(&connection->reader);
    frame_writer_destroy(&connection->writer);
    charge_release(&connection->buffer_charge);
    client->clients->roomy_connections -= connection->is_roomy;
    descriptors_in_flight_close(&connection->sent_descriptors);
    socket_discard(connection->fd, client->user);
    charge_release(&connection->socket_charge);
    connection->fd = -1;
}

void connection_send_refusal(int fd, const struct error *reason)
{
    struct frame_writer writer = {.max_frame = WIRE_MAX_REPLY_FRAME};
    WireReply notice = WIRE(REPLY__INIT);
    notice.code = wire_code_from_errno(reason->code);
    notice.message = (char *)reason->message;
    if (frame_writer_append(&writer, &notice.base) == 0)
        frame_writer_flush(&writer, fd);
    frame_writer_destroy(&writer);
}

void connection_refuse(int fd, const struct error *reason)
{
    connection_send_refusal(fd, reason);
    socket_discard(fd, NULL);
}

void connection_send(struct client *client, const WireReply *reply)
{
    if (client_is_closed(client))
        return;
    if (frame_writer_append(&client->connection.writer, &reply->base) < 0)
        error_no_memory(&client->connection.close_reason);
    connection_reconsider(client);
}

void connection_send_error(struct client *client, uint64_t id, const struct error *error)
{
    char message[ERROR_MESSAGE_SIZE];
    utf8_escape(message, sizeof message, error->message, strlen(error->message));
    WireReply reply = WIRE(REPLY__INIT);
    reply.id = id;
    reply.code = wire_code_from_errno(error->code);
    reply.message = message;
    connection_send(client, &reply);
}

void connection_pass(struct client *client, int fd)
{
    if (client->connection.close_reason.code == 0)
        client->connection.passing_fd = fd;
}

int connection_try_pass(struct client *client, const WireReply *reply, int fd)
{
    struct connection *connection = &client->connection;
    frame_writer_end_frame(&connection->writer);
    int status = frame_writer_append(&connection->writer, &reply->base);
    if (status == 0)
        status = frame_writer_pass(&connection->writer, connection->fd, fd);
    if (status == 0)
        descriptors_in_flight_add(&connection->sent_descriptors);
    else
        frame_writer_retract(&connection->writer);
    connection_reconsider(client);
    return status;
}

void connection_reconsider(struct client *client)
{
    if (!client_is_closed(client))
        loop_soon(&client->connection.update);
}

void connection_drop(struct client *client, const struct error *reason)
{
    client->connection.close_reason = *reason;
    connection_reconsider(client);
}
