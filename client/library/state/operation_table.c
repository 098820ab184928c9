#include "client/library/state/operation_table.h"

#include <stdlib.h>
#include <string.h>

/* This bounds our own memory, whatever the daemon allows. */
#define MAX_WINDOW 16384

void operation_table_init(struct operation_table *table)
{
    *table = (struct operation_table){.window = 1};
    list_init(&table->callbacks);
    list_init(&table->spares);
    for (size_t i = 0; i < REPLY_BUCKETS; i++)
        list_init(&table->buckets[i]);
}

void operation_table_set_window(struct operation_table *table, uint32_t window)
{
    assert(window > 0);
    table->window = window < MAX_WINDOW ? window : MAX_WINDOW;
}

void operation_table_destroy(struct operation_table *table)
{
    assert(table->live_count == 0 && table->awaited == 0 && table->callback_count == 0);
    list_for_each_safe(node, &table->spares)
        free(container_of(node, struct gpuoffload_operation, node));
}

struct gpuoffload_operation *operation_new(struct operation_table *table, struct gpuoffload *gpu)
{
    struct list *spare = list_pop(&table->spares);
    struct gpuoffload_operation *operation =
        spare ? container_of(spare, struct gpuoffload_operation, node) : malloc(sizeof *operation);
    if (!operation)
        return NULL;
    if (spare)
        table->spare_count--;
    memset(operation, 0, offsetof(struct gpuoffload_operation, error));
    operation->gpu = gpu;
    operation->table = table;
    operation->id = ++table->last_id;
    operation->references = 1;
    list_init(&operation->node);
    list_init(&operation->stream_node);
    table->live_count++;
    return operation;
}

void operation_drop(struct gpuoffload_operation *operation)
{
    if (--operation->references > 0)
        return;
    assert(list_is_empty(&operation->node));
    struct operation_table *table = operation->table;
    table->live_count--;
    if (table->spare_count > table->window) {
        free(operation);
        return;
    }
    /* It goes to the front, because the latest one used is the most likely to be in the cache. */
    list_append(table->spares.next, &operation->node);
    table->spare_count++;
}

struct gpuoffload_operation *operation_table_any_awaited(struct operation_table *table)
{
    for (size_t i = 0; table->awaited > 0 && i < REPLY_BUCKETS; i++)
        if (!list_is_empty(&table->buckets[i]))
            return container_of(table->buckets[i].next, struct gpuoffload_operation, bucket);
    return NULL;
}

struct gpuoffload_operation *operation_table_next_callback(struct operation_table *table)
{
    struct list *node = list_pop(&table->callbacks);
    if (!node)
        return NULL;
    table->callback_count--;
    return container_of(node, struct gpuoffload_operation, node);
}
