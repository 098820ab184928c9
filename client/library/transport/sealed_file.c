#include "client/library/transport/sealed_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

int sealed_file_map(int fd, uint64_t size, void **base, struct error *error)
{
    /* A file that is too short, or could be shortened later, would raise SIGBUS in the program. */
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
