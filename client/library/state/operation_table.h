/*
 * An operation is a request that is owed a reply, and afterwards it holds that reply. Work on
 * streams and the library's own calls both use this type. The table finds an operation by the id
 * of its reply, queues the callbacks that are due, and reuses freed operations so that a steady
 * flow of requests allocates nothing.
 */
#ifndef CLIENT_LIBRARY_STATE_OPERATION_TABLE_H
#define CLIENT_LIBRARY_STATE_OPERATION_TABLE_H

#include <assert.h>
#include <gpuoffload.h>

#include "base/error.h"
#include "base/list.h"
#include "compute/op.h"
#include "proto/wire.h"

#define REPLY_BUCKETS 128

struct operation_table {
    uint64_t last_id;
    size_t live_count;     /* the operations that are referenced, which keep the connection alive */
    uint32_t awaited;      /* the requests that have had no reply yet */
    uint32_t window;       /* the daemon stops reading while this many are awaited */
    struct list callbacks; /* the finished operations whose callbacks are due, oldest first */
    size_t callback_count;
    struct list spares;
    uint32_t spare_count;
    struct list buckets[REPLY_BUCKETS]; /* the awaited operations, by id */
};

/*
 * Takes what it needs from a successful reply, on whichever thread read that reply. Its failure
 * becomes the operation's status, and -EPROTO also ends the connection.
 */
typedef int reply_acceptor(void *context, const WireReply *reply, struct error *error);

/* What the reply to an operation on a stream must carry. */
enum reply_content {
    REPLY_HAS_NOTHING,
    REPLY_HAS_RESULTS,
    REPLY_HAS_PARTIAL,
    REPLY_HAS_FINISH_TIME,
};

struct expected_reply {
    enum reply_content content;
    uint32_t ops, dtype; /* with REPLY_HAS_RESULTS */
};

/* The finished values of a whole-array reduction. */
struct result_bits {
    uint64_t count;
    uint64_t values[OP_END]; /* one for each result that was asked for, lowest bit of `ops` first */
};

struct gpuoffload_operation {
    struct gpuoffload *gpu;
    struct operation_table *table;
    uint64_t id;
    unsigned references; /* the connection's, until the callback has run, and one for each holder */
    struct list bucket;
    struct list node; /* in the stream table's `pending`, or this table's `callbacks` or `spares` */
    struct list stream_node; /* in its stream's `pending` */

    /* These are for an operation on a stream. */
    struct gpuoffload_stream *stream; /* referenced until the reply */
    uint64_t stream_handle;
    uint32_t request_flags;
    bool is_excused; /* It was behind a failure when that was acknowledged, and may be cancelled. */
    struct expected_reply expected;
    gpuoffload_callback *callback;
    void *user_data;

    /* These are for the library's own calls. */
    struct object *creates; /* becomes known to the daemon if the request succeeds */
    struct error *refusal;  /* receives the daemon's refusal, when nobody waits for the reply */
    reply_acceptor *accept;
    void *context;
    bool expects_descriptor; /* it holds a place in the descriptor queue until it is done */

    /* Nothing from here on changes once `is_done` is set. */
    bool is_done;
    int status;
    uint32_t warnings;
    uint64_t queued_ns, device_ns, finished_ns;
    union {
        struct error error;
        struct result_bits results;
        struct gpuoffload_partial partial;
    };
};

/* The window starts at one request, which is enough for the greeting. */
void operation_table_init(struct operation_table *table);

/* Adopts the daemon's window, or a smaller one. */
void operation_table_set_window(struct operation_table *table, uint32_t window);

/* Every operation must have been dropped. */
void operation_table_destroy(struct operation_table *table);

/* Makes an operation with the next id and one reference. Returns NULL if out of memory. */
struct gpuoffload_operation *operation_new(struct operation_table *table, struct gpuoffload *gpu);

void operation_drop(struct gpuoffload_operation *operation);

/* Enters the operation among those that await a reply. */
static inline void operation_await_reply(struct gpuoffload_operation *operation)
{
    struct operation_table *table = operation->table;
    list_append(&table->buckets[operation->id % REPLY_BUCKETS], &operation->bucket);
    table->awaited++;
}

/* Returns the operation that awaits the reply with this id, or NULL. */
static inline struct gpuoffload_operation *operation_find(struct operation_table *table,
                                                          uint64_t id)
{
    list_for_each(node, &table->buckets[id % REPLY_BUCKETS]) {
        struct gpuoffload_operation *operation =
            container_of(node, struct gpuoffload_operation, bucket);
        if (operation->id == id)
            return operation;
    }
    return NULL;
}

/* Marks an awaited operation as done. The connection's reference passes to the queue of callbacks,
 * or is dropped if the operation has no callback. */
static inline void operation_finish(struct gpuoffload_operation *operation)
{
    struct operation_table *table = operation->table;
    assert(!operation->is_done && table->awaited > 0);
    operation->is_done = true;
    list_remove(&operation->bucket);
    table->awaited--;
    if (!operation->callback) {
        operation_drop(operation);
        return;
    }
    list_append(&table->callbacks, &operation->node);
    table->callback_count++;
}

/* Returns any operation that still awaits its reply, or NULL. */
struct gpuoffload_operation *operation_table_any_awaited(struct operation_table *table);

/* Removes the oldest operation whose callback is due, and passes on its reference. Returns NULL if
 * there is none. */
struct gpuoffload_operation *operation_table_next_callback(struct operation_table *table);

#endif
