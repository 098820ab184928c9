#include "daemon/storage/storage.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "daemon/quota/share.h"
#include "daemon/storage/files.h"
#include "daemon/storage/manifest.h"

#define NAMES_FOLDER "names"
#define LOCK_FILE "lock"
#define FORMAT_FILE "format"
#define FREE_FRACTION 10
#define STARTS_DIGITS 6
#define STARTS_LIMIT 1000000

void storage_init(struct storage *storage)
{
    *storage = (struct storage){.fd = -1, .lock_fd = -1};
    lanes_init(&storage->lanes);
}

static int open_fail(struct error *error, int status, const char *action)
{
    int code = error_shortage_or(-status, -EINVAL);
    return error_set(error, code,
                     "cannot %s: %s (to keep nothing on disk, set state_directory = none)", action,
                     strerror(-status));
}

/* Returns a descriptor. A new directory is synced into its parent. */
static int directory_ensure(int parent, const char *path)
{
    bool is_new = mkdirat(parent, path, 0700) == 0;
    int cause = errno, fd = openat(parent, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return is_new || cause == EEXIST ? -errno : -cause;
    if (!is_new)
        return fd;
    int above = file_open(fd, "..", O_RDONLY | O_DIRECTORY);
    int status = above < 0 ? above : file_close(above, directory_sync(above));
    return status < 0 ? file_close(fd, status) : fd;
}

/* Returns 1 if the format has yet to be written down. Each manifest has its own too, so a damaged
 * one here stops nothing. */
static int format_check(const struct storage *storage, struct error *error)
{
    char *text;
    size_t size;
    int status = file_read_all(storage->fd, FORMAT_FILE, 4096, &text, &size);
    if (status < 0 && status != -ENOENT)
        return open_fail(error, status, "read " NAMES_FOLDER "/" FORMAT_FILE);
    long format = text ? strtol(text, NULL, 10) : 0;
    free(text);
    if (format > STORAGE_FORMAT)
        return error_set(error, -EOPNOTSUPP,
                         "its names have format %ld, and this gpuoffloadd reads only up to %d: "
                         "upgrade it, or give it another directory",
                         format, STORAGE_FORMAT);
    return format != STORAGE_FORMAT;
}

static int report_in_use(struct error *error)
{
    return error_set(error, -EBUSY,
                     "another gpuoffloadd is using it; give each daemon its own, with "
                     "--state-directory");
}

/* Only a lock on a file holds over NFS, and only one on the folder outlasts that file's deletion.
 */
static int storage_lock(struct storage *storage, struct error *error)
{
    struct stat facts;
    if (fstat(storage->fd, &facts) < 0)
        return open_fail(error, -errno, "inspect " NAMES_FOLDER);
    if (facts.st_uid != geteuid())
        return error_set(error, -EACCES,
                         NAMES_FOLDER " belongs to uid %u, but this daemon runs as uid %u",
                         facts.st_uid, geteuid());
    if (facts.st_mode & 077 && fchmod(storage->fd, 0700) < 0)
        return open_fail(error, -errno, "make " NAMES_FOLDER " private");
    if (flock(storage->fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return report_in_use(error);
    storage->lock_fd = file_open(storage->fd, LOCK_FILE, O_RDWR | O_CREAT);
    if (storage->lock_fd < 0)
        return open_fail(error, storage->lock_fd, "open " NAMES_FOLDER "/" LOCK_FILE);
    if (flock(storage->lock_fd, LOCK_EX | LOCK_NB) == 0)
        return 0;
    return errno == EWOULDBLOCK ? report_in_use(error) : open_fail(error, -errno, "lock it");
}

/* The count has a fixed width and is overwritten in place, so a crash cannot lose it. A daemon must
 * start on a full disk too, because only it can remove names. */
static int starts_count(struct storage *storage)
{
    char text[16] = "";
    int status = file_read_at(storage->lock_fd, text, STARTS_DIGITS, 0);
    if (status < 0 && status != -ENODATA)
        return status;
    storage->earlier_starts = (uint32_t)(strtoul(text, NULL, 10) % STARTS_LIMIT);
    snprintf(text, sizeof text, "%0*u\n", STARTS_DIGITS,
             (storage->earlier_starts + 1) % STARTS_LIMIT);
    status = file_write_at(storage->lock_fd, text, STARTS_DIGITS + 1, 0);
    if (status == 0 && fdatasync(storage->lock_fd) < 0)
        status = -errno;
    return status == -ENOSPC || status == -EDQUOT ? 0 : status;
}

/* The format is checked before anything is touched, and again once nobody else can change it. */
static int storage_take(struct storage *storage, const char *directory, struct error *error)
{
    int state = directory_ensure(AT_FDCWD, directory);
    if (state < 0)
        return open_fail(error, state, "open it");
    storage->fd = directory_ensure(state, NAMES_FOLDER);
    close(state);
    if (storage->fd < 0)
        return open_fail(error, storage->fd, "open " NAMES_FOLDER);
    if (format_check(storage, error) < 0 || storage_lock(storage, error) < 0)
        return error->code;
    int status = format_check(storage, error);
    if (status < 0)
        return status;
    char text[16];
    int size = snprintf(text, sizeof text, "%d\n", STORAGE_FORMAT);
    status = status ? file_write_synced(storage->fd, FORMAT_FILE, text, (size_t)size) : 0;
    status = status ?: starts_count(storage);
    /* The last daemon may have died between a rename and its sync. */
    status = status ?: directory_sync(storage->fd);
    if (status < 0)
        return open_fail(error, status, "write to " NAMES_FOLDER);
    struct statvfs facts;
    if (fstatvfs(storage->fd, &facts) < 0)
        return open_fail(error, -errno, "inspect its file system");
    storage->file_system_bytes = (uint64_t)facts.f_blocks * facts.f_frsize;
    return 0;
}

int storage_open(struct storage *storage, const char *directory, struct error *error)
{
    if (storage_take(storage, directory, error) == 0)
        return 0;
    storage_close(storage);
    error_prefix(error, "the state directory %s", directory);
    return error->code;
}

void storage_close(struct storage *storage)
{
    lanes_close(&storage->lanes);
    if (storage->fd >= 0)
        close(storage->fd);
    if (storage->lock_fd >= 0)
        close(storage->lock_fd);
    storage->fd = storage->lock_fd = -1;
}

int storage_check_room(const struct storage *storage, const struct room_request *request,
                       struct error *error)
{
    struct statvfs facts;
    if (fstatvfs(storage->fd, &facts) < 0)
        return disk_fail(error, -errno, "inspect", NAMES_FOLDER);
    if (facts.f_blocks == 0) /* It does not say how large it is. */
        return 0;
    uint64_t available = (uint64_t)facts.f_bavail * facts.f_frsize;
    uint64_t taken =
        (uint64_t)facts.f_blocks * facts.f_frsize / FREE_FRACTION + request->promised_bytes;
    uint64_t room = available - lesser(available, taken), own = request->user_bytes;
    const char *reason = "a tenth of that file system stays free";
    if (request->bytes <= room && request->leaves_room) {
        uint64_t share = share_of(own + room, 0, SHARE_MODEST_BYTES);
        room = share - lesser(share, own);
        reason = "some stays free for other users, unless a kept_bytes quota overrides that";
    }
    if (request->bytes <= room)
        return 0;
    return error_set(error, -ENOSPC,
                     "the daemon's state directory has room for %s, not %s, as %s; free some space "
                     "there, remove a name, or make this one temporary, so that a restart loses it",
                     size_describe(room).text, size_describe(request->bytes).text, reason);
}
