#include "daemon/device/arena_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/mapping.h"
#include "daemon/runtime/hang_pause.h"

static int system_error(struct error *error, const char *action, uint64_t size)
{
    int cause = errno;
    return error_set(error, cause == EMFILE || cause == ENFILE ? -EMFILE : -ENOMEM,
                     "the daemon cannot %s %s of shared memory: %s", action,
                     size_describe(size).text, strerror(cause));
}

int arena_memory_create(struct arena_memory *memory, uint64_t size, struct error *error)
{
    *memory =
        (struct arena_memory){memfd_create("gpuoffload", MFD_CLOEXEC | MFD_ALLOW_SEALING), size};
    if (memory->fd >= 0 && ftruncate(memory->fd, (off_t)size) == 0 &&
        fcntl(memory->fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0)
        return 0;
    int status = system_error(error, "create", size);
    if (memory->fd >= 0)
        close(memory->fd);
    return status;
}

static int arena_memory_seal(struct arena_memory *memory, struct error *error)
{
    int seals = F_SEAL_SEAL | (memory->is_revocable ? 0 : F_SEAL_FUTURE_WRITE);
    bool is_done = fcntl(memory->fd, F_ADD_SEALS, seals) == 0;
    memory->is_sealed = is_done && !memory->is_revocable;
    if (!is_done && errno != EINVAL)
        return error_set(error, -EINVAL, "cannot seal the arena (has the client sealed it?): %s",
                         strerror(errno));
    struct stat status;
    if (fstat(memory->fd, &status) < 0)
        return system_error(error, "inspect", memory->size);
    uint64_t filled = (uint64_t)status.st_blocks * 512;
    if (filled < memory->size)
        return error_set(error, -EINVAL, "the client has filled only %s of an arena of %s",
                         size_describe(filled).text, size_describe(memory->size).text);
    return 0;
}

int arena_memory_map(struct arena_memory *memory, struct error *error)
{
    void *mapping = mmap(NULL, memory->size, PROT_READ | PROT_WRITE, MAP_SHARED, memory->fd, 0);
    if (mapping == MAP_FAILED)
        return system_error(error, "map", memory->size);
    memory->mapping = mapping;
    int status = arena_memory_seal(memory, error);
    if (status < 0)
        return status;
    madvise(mapping, memory->size, MADV_DONTDUMP);
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
    for (uint64_t offset = 0; offset < memory->size; offset += page)
        (void)*(volatile char *)(memory->mapping + offset);
    close(memory->fd);
    memory->fd = -1;
    return 0;
}

int arena_memory_pin(struct arena_memory *memory, const struct devices *devices,
                     struct error *error)
{
    int status = arena_memory_map(memory, error);
    if (status == 0)
        status = devices_pin(devices, memory->mapping, memory->size, memory->addresses, error);
    memory->pinned_for = status == 0 ? devices : NULL;
    return status;
}

static void arena_memory_revoke(const struct arena_memory *memory)
{
    for (uint64_t done = 0; done < memory->size; done += MAPPING_STEP)
        madvise(memory->mapping + done, lesser(memory->size - done, MAPPING_STEP), MADV_REMOVE);
}

int arena_memory_destroy(struct arena_memory *memory, struct error *error)
{
    hang_pause_begin(memory->size);
    int status = memory->pinned_for
                     ? devices_unpin(memory->pinned_for, memory->mapping, memory->size, error)
                     : 0;
    if (status == 0 && memory->mapping && memory->must_revoke)
        arena_memory_revoke(memory);
    if (status == 0 && memory->mapping)
        mapping_remove(memory->mapping, memory->size);
    if (memory->fd >= 0)
        close(memory->fd);
    hang_pause_end();
    return status;
}
