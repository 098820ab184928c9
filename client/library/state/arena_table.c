#include "client/library/state/arena_table.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/mapping.h"

#define BUFFER_ALIGNMENT 256

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* Linux 5.14 */
#endif

static struct arena *arena_find(struct gpuoffload *gpu, uint64_t id)
{
    list_for_each(node, &gpu->arenas) {
        struct arena *arena = container_of(node, struct arena, node);
        if (arena->id == id)
            return arena;
    }
    return NULL;
}

/* A file that is too short, or could become so, would raise SIGBUS in the caller. */
int sealed_file_map(int fd, uint64_t size, void **base, struct error *error)
{
    struct stat file;
    int seals = fcntl(fd, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, &file) < 0 ||
        (uint64_t)file.st_size < size)
        return error_set(error, -EPROTO,
                         "the daemon's memory is not a sealed file of %" PRIu64 " bytes", size);
    *base = (size_t)size == size
                ? mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                : MAP_FAILED;
    if (*base == MAP_FAILED)
        return error_set(error, -ENOMEM, "cannot map %" PRIu64 " bytes of host memory: %s", size,
                         strerror(errno));
    return 0;
}

static int arena_add(struct gpuoffload *gpu, const WirePlacement *placement, struct error *error)
{
    if (gpu->descriptors.count == 0 || arena_find(gpu, placement->arena))
        return error_set(error, -EPROTO, "the daemon's arena %" PRIu64 " %s", placement->arena,
                         gpu->descriptors.count ? "is not new" : "came without a descriptor");
    int fd = descriptor_queue_take(&gpu->descriptors);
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
    arena->size = (size_t)placement->arena_size;
    list_append(&gpu->arenas, &arena->node);
    return 0;
}

int arena_enter(struct gpuoffload *gpu, const WirePlacement *placement, uint64_t size,
                struct arena **arena, struct error *error)
{
    bool is_new = placement->arena_size > 0;
    int status = is_new ? arena_add(gpu, placement, error) : 0;
    if (status < 0)
        return status;
    struct arena *found = arena_find(gpu, placement->arena);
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

static void arena_collect(struct gpuoffload *gpu, struct arena *arena)
{
    if (arena->buffer_count == 0 && list_is_empty(&arena->node))
        list_append(&gpu->unused_arenas, &arena->node);
}

void arena_leave(struct gpuoffload *gpu, struct arena *arena)
{
    arena->buffer_count--;
    arena_collect(gpu, arena);
}

static void arena_retire(struct gpuoffload *gpu, struct arena *arena)
{
    list_remove(&arena->node);
    arena_collect(gpu, arena);
}

void arena_retire_by_id(struct gpuoffload *gpu, uint64_t id)
{
    struct arena *arena = arena_find(gpu, id);
    if (arena)
        arena_retire(gpu, arena);
}

void arenas_retire(struct gpuoffload *gpu)
{
    list_for_each_safe(node, &gpu->arenas)
        arena_retire(gpu, container_of(node, struct arena, node));
}

/* Returns 0 or an errno value. */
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

int arena_fill(const struct arena *arena)
{
    for (size_t done = 0; done < arena->size; done += MAPPING_STEP) {
        int number = pages_fill(arena->base + done, lesser(arena->size - done, MAPPING_STEP));
        if (number)
            return report(-ENOMEM, "got only %zu of %zu bytes of host memory: %s", done,
                          arena->size, strerror(number));
    }
    return 0;
}

void arenas_unmap(struct list *arenas)
{
    list_for_each_safe(node, arenas) {
        struct arena *arena = container_of(node, struct arena, node);
        mapping_remove(arena->base, arena->size);
        free(arena);
    }
}
