#include "client/library/state/arena_table.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/mapping.h"
#include "client/library/support/report.h"
#include "client/library/transport/sealed_file.h"

#define BUFFER_ALIGNMENT 256

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* Linux 5.14 */
#endif

void arena_table_init(struct arena_table *table)
{
    list_init(&table->active);
    list_init(&table->unused);
}

static struct arena *arena_find(struct arena_table *table, uint64_t id)
{
    list_for_each(node, &table->active) {
        struct arena *arena = container_of(node, struct arena, node);
        if (arena->id == id)
            return arena;
    }
    return NULL;
}

static int arena_add(struct arena_table *table, struct descriptor_queue *descriptors,
                     const WirePlacement *placement, struct error *error)
{
    if (descriptors->count == 0 || arena_find(table, placement->arena))
        return error_set(error, -EPROTO, "the daemon's arena %" PRIu64 " %s", placement->arena,
                         descriptors->count ? "is not new" : "came without a descriptor");
    int fd = descriptor_queue_take(descriptors);
    if (fd < 0)
        return error_set(error, -EMFILE,
                         "cannot receive host memory: this process has too many open files");
    struct arena *arena = calloc(1, sizeof *arena);
    void *base = NULL;
    int status = arena ? sealed_file_map(fd, placement->arena_size, &base, error)
                       : error_set(error, -ENOMEM, "out of memory for a host buffer");
    close(fd);
    if (status < 0) {
        free(arena);
        return status;
    }
    arena->id = placement->arena;
    arena->base = base;
    arena->is_single_use = placement->single_use;
    arena->size = (size_t)placement->arena_size;
    list_append(&table->active, &arena->node);
    return 0;
}

int arena_enter(struct arena_table *table, struct descriptor_queue *descriptors,
                const WirePlacement *placement, uint64_t size, struct arena **arena,
                struct error *error)
{
    bool is_new = placement->arena_size > 0;
    int status = is_new ? arena_add(table, descriptors, placement, error) : 0;
    if (status < 0)
        return status;
    struct arena *found = arena_find(table, placement->arena);
    if (!found)
        return error_set(error, -EPROTO, "the daemon placed a buffer in the unknown arena %" PRIu64,
                         placement->arena);
    if (placement->offset % BUFFER_ALIGNMENT || placement->offset > found->size ||
        size > found->size - placement->offset)
        return error_set(error, -EPROTO,
                         "the daemon placed %" PRIu64 " bytes at offset %" PRIu64
                         " of an arena of %zu",
                         size, placement->offset, found->size);
    found->buffer_count++;
    *arena = found;
    return is_new;
}

static void arena_collect(struct arena_table *table, struct arena *arena)
{
    if (arena->buffer_count == 0 && list_is_empty(&arena->node))
        list_append(&table->unused, &arena->node);
}

void arena_leave(struct arena_table *table, struct arena *arena)
{
    assert(arena->buffer_count > 0);
    arena->buffer_count--;
    arena_collect(table, arena);
}

static void arena_retire(struct arena_table *table, struct arena *arena)
{
    list_remove(&arena->node);
    arena_collect(table, arena);
}

void arena_retire_by_id(struct arena_table *table, uint64_t id)
{
    struct arena *arena = arena_find(table, id);
    if (arena)
        arena_retire(table, arena);
}

void arena_table_retire_all(struct arena_table *table)
{
    list_for_each_safe(node, &table->active)
        arena_retire(table, container_of(node, struct arena, node));
}

/* Returns 0 or an errno value. Where the kernel lacks or forbids the advice, it touches each page.
 */
static int pages_fill(uint8_t *start, size_t size)
{
    while (madvise(start, size, MADV_POPULATE_WRITE) < 0) {
        if (errno == EINTR)
            continue;
        if (errno != EINVAL && errno != EPERM && errno != ENOSYS)
            return errno;
        size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
        for (size_t at = 0; at < size; at += page_size)
            ((volatile uint8_t *)start)[at] = 0;
        break;
    }
    return 0;
}

int arena_fill_more(const struct arena *arena, size_t *done)
{
    size_t size = lesser(arena->size - *done, MAPPING_STEP);
    int cause = pages_fill(arena->base + *done, size);
    if (cause)
        return report(-ENOMEM, "got only %zu of %zu bytes of host memory: %s", *done, arena->size,
                      strerror(cause));
    *done += size;
    return 0;
}

void arena_table_take_unused(struct arena_table *table, struct list *arenas)
{
    list_init(arenas);
    list_splice(arenas, &table->unused);
}

void arenas_unmap(struct list *arenas)
{
    list_for_each_safe(node, arenas) {
        struct arena *arena = container_of(node, struct arena, node);
        assert(arena->buffer_count == 0);
        mapping_remove(arena->base, arena->size);
        free(arena);
    }
}
