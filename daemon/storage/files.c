#include "daemon/storage/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/runtime/shortage.h"

/* Without O_NONBLOCK, a pipe in place of a file would hold a worker for ever. */
int file_open(int directory, const char *path, int flags)
{
    int fd = openat(directory, path, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
    return fd < 0 ? -errno : fd;
}

int file_close(int fd, int status)
{
    return close(fd) < 0 && status == 0 ? -errno : status;
}

int file_read_at(int fd, void *bytes, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = pread(fd, (char *)bytes + done, size - done, (off_t)(offset + done));
        if (count == 0)
            return -ENODATA;
        if (count < 0 && errno != EINTR)
            return -errno;
        done += count > 0 ? (size_t)count : 0;
    }
    return 0;
}

int file_write_at(int fd, const void *bytes, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = pwrite(fd, (const char *)bytes + done, size - done, (off_t)(offset + done));
        if (count < 0 && errno != EINTR)
            return -errno;
        done += count > 0 ? (size_t)count : 0;
    }
    return 0;
}

static int descriptor_read_all(int fd, size_t limit, char **text, size_t *size)
{
    struct stat facts;
    if (fstat(fd, &facts) < 0)
        return -errno;
    if ((uint64_t)facts.st_size > limit)
        return -EFBIG;
    *size = (size_t)facts.st_size;
    *text = calloc(*size + 1, 1);
    return *text ? file_read_at(fd, *text, *size, 0) : -ENOMEM;
}

int file_read_all(int directory, const char *path, size_t limit, char **text, size_t *size)
{
    *text = NULL;
    *size = 0;
    int fd = file_open(directory, path, O_RDONLY);
    if (fd < 0)
        return fd;
    int status = descriptor_read_all(fd, limit, text, size);
    close(fd);
    if (status < 0) {
        free(*text);
        *text = NULL;
    }
    return status;
}

int file_write_synced(int directory, const char *path, const char *text, size_t size)
{
    int fd = file_open(directory, path, O_WRONLY | O_CREAT | O_TRUNC);
    if (fd < 0)
        return fd;
    int status = file_write_at(fd, text, size, 0);
    return file_close(fd, status == 0 && fsync(fd) < 0 ? -errno : status);
}

int directory_sync(int directory)
{
    return fsync(directory) < 0 ? -errno : 0;
}

int directory_walk(int directory, int (*visit)(int directory, const char *entry, void *context),
                   void *context)
{
    int fd = file_open(directory, ".", O_RDONLY | O_DIRECTORY);
    if (fd < 0)
        return fd;
    DIR *listing = fdopendir(fd);
    if (!listing)
        return file_close(fd, -errno);
    int status = 0;
    while (status == 0) {
        errno = 0;
        const struct dirent *entry = readdir(listing);
        if (!entry) {
            status = -errno;
            break;
        }
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            status = visit(directory, entry->d_name, context);
    }
    closedir(listing);
    return status;
}

static int entry_remove(int directory, const char *entry, void *context)
{
    (void)context;
    unlinkat(directory, entry, 0); /* A failure shows when the directory is removed. */
    return 0;
}

int directory_remove(int parent, const char *path)
{
    int fd = file_open(parent, path, O_RDONLY | O_DIRECTORY);
    if (fd < 0)
        return fd;
    directory_walk(fd, entry_remove, NULL);
    close(fd);
    return unlinkat(parent, path, AT_REMOVEDIR) < 0 ? -errno : 0;
}

int disk_fail(struct error *error, int status, const char *action, const char *path)
{
    int shortage = error_shortage_or(-status, 0);
    if (shortage < 0)
        return error_shortage(error, shortage);
    if (status == -ENOSPC || status == -EDQUOT || status == -EFBIG)
        return error_set(error, -ENOSPC,
                         "cannot %s %s in the daemon's state directory: %s; free some space there, "
                         "remove a name, or make this one temporary, so that a restart loses it",
                         action, path, strerror(-status));
    return error_set(error, -EREMOTEIO,
                     "cannot %s %s in the daemon's state directory: %s; check that disk and the "
                     "kernel's log",
                     action, path, strerror(-status));
}
