#include "client/library/state/fork_table.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* No page of the file is ever touched, so it takes no memory. */
#define FILE_SIZE 1

struct fork {
    struct list node;
    int fd;
    uint64_t number;      /* counts from 1 */
    uint64_t last_handle; /* its children have the buffers up to this one */
    struct list held;
};

void fork_table_init(struct fork_table *table)
{
    *table = (struct fork_table){0};
    list_init(&table->forks);
    list_init(&table->unwatched);
    list_init(&table->released);
}

static struct fork *fork_of(struct list *node)
{
    return container_of(node, struct fork, node);
}

static bool fork_has_ended(const struct fork *fork)
{
    return fcntl(fork->fd, F_ADD_SEALS, F_SEAL_WRITE) == 0;
}

static void fork_remove(struct fork *fork, struct list *holds)
{
    list_splice(holds, &fork->held);
    list_remove(&fork->node);
    close(fork->fd);
    free(fork);
}

/* Returns the list that the buffer belongs in. The forks that it finds ended give up their buffers
 * to `holds`. */
static struct list *hold_place(struct fork_table *table, const struct fork_hold *hold,
                               struct list *holds)
{
    if (hold->handle <= table->unwatched_handle)
        return &table->unwatched;
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot see that a freed fork is unlinked. */
    list_for_each_safe(node, &table->forks) {
        struct fork *fork = fork_of(node);
        if (hold->handle > fork->last_handle || fork->number > hold->fork_count)
            continue;
        if (!fork_has_ended(fork))
            return &fork->held;
        fork_remove(fork, holds);
        table->is_unchanged = false;
    }
    return &table->released;
}

static void holds_place(struct fork_table *table, struct list *holds)
{
    for (struct list *node; (node = list_pop(holds));)
        list_append(hold_place(table, container_of(node, struct fork_hold, node), holds), node);
}

static void forks_remove_ended(struct fork_table *table, bool only_holding)
{
    struct list holds;
    list_init(&holds);
    list_for_each_safe(node, &table->forks) {
        struct fork *fork = fork_of(node);
        if ((only_holding && list_is_empty(&fork->held)) || !fork_has_ended(fork))
            continue;
        fork_remove(fork, &holds);
        table->is_unchanged = false;
    }
    holds_place(table, &holds);
}

static struct fork *fork_add(struct fork_table *table)
{
    struct fork *fork = malloc(sizeof *fork);
    if (!fork)
        return NULL;
    *fork = (struct fork){.fd = memfd_create("gpuoffload-fork", MFD_CLOEXEC | MFD_ALLOW_SEALING),
                          .number = ++table->count};
    if (fork->fd < 0) {
        free(fork);
        return NULL;
    }
    list_init(&fork->held);
    list_append(&table->forks, &fork->node);
    return fork;
}

void fork_table_prepare(struct fork_table *table, uint64_t last_handle)
{
    forks_remove_ended(table, false);
    if (table->buffer_count == 0)
        return;
    struct fork *fork = table->is_unchanged ? fork_of(table->forks.previous) : fork_add(table);
    void *mapping =
        fork ? mmap(NULL, FILE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fork->fd, 0) : MAP_FAILED;
    table->is_unchanged = mapping != MAP_FAILED;
    table->mapping = mapping == MAP_FAILED ? NULL : mapping;
    if (fork)
        fork->last_handle = last_handle;
    if (!table->mapping)
        table->unwatched_handle = last_handle;
}

void fork_table_unmap(struct fork_table *table)
{
    if (table->mapping)
        munmap(table->mapping, FILE_SIZE);
    table->mapping = NULL;
}

void fork_table_hold(struct fork_table *table, struct fork_hold *hold, uint64_t handle)
{
    struct list holds;
    list_init(&holds);
    list_append(&holds, &hold->node);
    table->buffer_count--;
    hold->handle = handle;
    hold->fork_count = table->count;
    table->is_unchanged = false;
    holds_place(table, &holds);
}

void fork_table_refresh(struct fork_table *table)
{
    forks_remove_ended(table, true);
}

void fork_table_end(struct fork_table *table)
{
    list_for_each_safe(node, &table->forks)
        fork_remove(fork_of(node), &table->released);
    list_splice(&table->released, &table->unwatched);
    table->unwatched_handle = 0;
    table->is_unchanged = false;
}

struct fork_hold *fork_table_take_released(struct fork_table *table)
{
    struct list *node = list_pop(&table->released);
    return node ? container_of(node, struct fork_hold, node) : NULL;
}
