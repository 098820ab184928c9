/*
 * Shows that this machine's driver accepts an arena as the daemon makes one: a memfd that is
 * mapped twice, filled, sealed against holes and then registered. It also names the card and the
 * driver. It uses no daemon, so that a failure here points at the machine.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bench/gpu/fatal.h"
#include "cuda/driver.h"

/* The first half goes to the GPU, and comes back into the second. */
#define HALF_BYTES ((size_t)4 << 20)
#define ARENA_BYTES (2 * HALF_BYTES)
#define HALF_WORDS (HALF_BYTES / sizeof(uint32_t))

static struct driver driver;

static void check(CUresult result, const char *action)
{
    struct error error;
    if (driver_check(&driver, result, action, &error) < 0)
        fatal("%s", error.message);
}

static CUdevice gpu_start(void)
{
    struct error error;
    if (driver_open(&driver, &error) < 0)
        fatal("%s", error.message);
    CUdevice device;
    CUcontext context;
    char name[256] = "";
    check(driver.device_get(&device, 0), "finding the first GPU");
    check(driver.device_name(name, sizeof name - 1, device), "naming the GPU");
    printf("card: %s\ndriver: CUDA %d.%d\n", name, driver.version / 1000,
           driver.version % 1000 / 10);
    check(driver.context_retain(&context, device), "creating a CUDA context");
    check(driver.context_set_current(context), "selecting the CUDA context");
    return device;
}

static uint32_t *arena_map(int fd)
{
    void *mapping = mmap(NULL, ARENA_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapping == MAP_FAILED)
        fatal("cannot map the arena: %s", strerror(errno));
    return mapping;
}

static void arena_seal(int fd)
{
    if (fcntl(fd, F_ADD_SEALS, F_SEAL_FUTURE_WRITE | F_SEAL_SEAL) == 0) {
        if (fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, HALF_BYTES) == 0)
            fatal("F_SEAL_FUTURE_WRITE does not stop a hole from being punched");
        puts("The arena is sealed against resizing and holes.");
    } else if (errno == EINVAL) {
        puts("The arena is sealed against resizing only: this kernel lacks F_SEAL_FUTURE_WRITE.");
    } else {
        fatal("cannot seal the arena: %s", strerror(errno));
    }
    struct stat status;
    if (fstat(fd, &status) < 0 || (size_t)status.st_blocks * 512 < ARENA_BYTES)
        fatal("fstat does not show that the arena is full, so the daemon would refuse it");
}

static void round_trip(uint32_t *arena)
{
    CUdeviceptr memory, mapped;
    CUstream stream;
    check(driver.host_register(arena, ARENA_BYTES,
                               CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP),
          "registering the sealed arena");
    check(driver.host_address(&mapped, arena, 0), "mapping the arena into the GPU");
    check(driver.memory_allocate(&memory, HALF_BYTES), "allocating GPU memory");
    check(driver.stream_create(&stream, CU_STREAM_NON_BLOCKING, 0), "creating a stream");
    check(driver.upload(memory, arena, HALF_BYTES, stream), "copying from the arena");
    check(driver.download(arena + HALF_WORDS, memory, HALF_BYTES, stream), "copying to the arena");
    check(driver.stream_synchronize(stream), "waiting for the copies");
    check(driver.stream_destroy(stream), "destroying the stream");
    check(driver.memory_free(memory), "freeing GPU memory");
    check(driver.host_unregister(arena), "unregistering the arena");
}

int main(void)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    CUdevice device = gpu_start();
    int fd = memfd_create("arena", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || ftruncate(fd, ARENA_BYTES) < 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) < 0)
        fatal("cannot create an arena of fixed size: %s", strerror(errno));
    uint32_t *in_client = arena_map(fd);
    memset(in_client, 0, ARENA_BYTES);
    uint32_t *in_daemon = arena_map(fd);
    arena_seal(fd);
    close(fd);

    for (uint32_t i = 0; i < HALF_WORDS; i++)
        in_client[i] = ~i;
    round_trip(in_daemon);
    for (uint32_t i = 0; i < HALF_WORDS; i++)
        if (in_client[HALF_WORDS + i] != ~i)
            fatal("word %u came back from the GPU as %#x, not %#x", i, in_client[HALF_WORDS + i],
                  ~i);
    puts("It was registered, and what its other mapping wrote went to the GPU and came back.");
    check(driver.context_set_current(NULL), "leaving the CUDA context");
    check(driver.context_release(device), "releasing the CUDA context");
    return 0;
}
