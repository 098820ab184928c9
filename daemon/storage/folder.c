#include "daemon/storage/folder.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "daemon/runtime/shortage.h"
#include "daemon/storage/files.h"
#include "daemon/storage/manifest.h"

#define NEXT_MANIFEST_FILE MANIFEST_FILE UNFINISHED_SUFFIX

struct file_name folder_name(const struct folder *folder)
{
    struct file_name name;
    snprintf(name.text, sizeof name.text, "%u-%" PRIu64 "%s", folder->uid, folder->id,
             folder->is_unfinished ? UNFINISHED_SUFFIX : "");
    return name;
}

int folder_open(const struct storage *storage, const struct folder *folder, struct error *error)
{
    int fd = file_open(storage->fd, folder_name(folder).text, O_RDONLY | O_DIRECTORY);
    return fd < 0 ? disk_fail(error, fd, "open", folder_name(folder).text) : fd;
}

/* A folder that someone has deleted stands as one that has yet to be made. */
static void folder_notice_deletion(const struct storage *storage, struct folder *folder)
{
    struct stat facts;
    if (fstatat(storage->fd, folder_name(folder).text, &facts, AT_SYMLINK_NOFOLLOW) < 0 &&
        errno == ENOENT)
        folder->is_unfinished = true;
}

static bool contents_have_file(const struct contents *contents, uint64_t file)
{
    for (uint32_t i = 0; contents && i < contents->count; i++)
        if (contents->arrays[i].file == file)
            return true;
    return false;
}

/* ---- Preparing ---- */

/* A file that someone has cut short while the daemon ran must not seem to take more rows. */
static int files_prepare(int fd, const struct folder *folder, struct contents *draft,
                         const struct contents *current, struct error *error)
{
    uint64_t last = 0;
    bool has_created = false;
    for (uint32_t i = 0; current && i < current->count; i++)
        last = greater(last, current->arrays[i].file);
    for (struct named_array *array = draft->arrays; array < draft->arrays + draft->count; array++) {
        if (array->file != 0 && array_file_check(fd, array, error) < 0) {
            error_prefix(error, "the name's files have changed, so publish it again");
            return error->code;
        }
        while (array->file == 0) {
            has_created = true;
            array->file = ++last;
            int status = array_file_create(fd, array);
            struct file_name name = array_file_name(array);
            array->file = status < 0 ? 0 : last;
            if (status < 0 && status != -EEXIST)
                return disk_fail(error, status, "create", name.text);
        }
    }
    /* The manifest must not reach the disk before the folder's entries for its files. */
    int status = has_created && !folder->is_unfinished ? directory_sync(fd) : 0;
    return status < 0 ? disk_fail(error, status, "sync", folder_name(folder).text) : 0;
}

int folder_prepare(const struct storage *storage, struct folder *folder, const char *name,
                   struct contents *draft, const struct contents *current, struct error *error)
{
    folder_notice_deletion(storage, folder);
    if (folder->is_unfinished && mkdirat(storage->fd, folder_name(folder).text, 0700) < 0)
        return disk_fail(error, -errno, "create", folder_name(folder).text);
    int fd = folder_open(storage, folder, error);
    if (fd < 0)
        return fd;
    int status = folder->is_unfinished ? file_write_synced(fd, NAME_FILE, name, strlen(name)) : 0;
    status = status < 0 ? disk_fail(error, status, "write", NAME_FILE)
                        : files_prepare(fd, folder, draft, current, error);
    close(fd);
    return status;
}

/* ---- Tidying ---- */

static int entry_sweep(int fd, const char *entry, void *contents)
{
    struct named_array array = {.file = strtoull(entry, NULL, 10)};
    bool is_array = strcmp(entry, array_file_name(&array).text) == 0;
    if (is_array ? !contents_have_file(contents, array.file)
                 : strcmp(entry, NEXT_MANIFEST_FILE) == 0)
        unlinkat(fd, entry, 0);
    return 0;
}

/* The manifest of these contents must be on the disk. Whatever this fails to do, a later one does.
 */
static void files_tidy(int fd, const struct contents *contents)
{
    directory_walk(fd, entry_sweep, (void *)contents);
    for (uint32_t i = 0; i < contents->count; i++)
        array_file_trim(fd, &contents->arrays[i]);
}

/* It removes only the draft's own files, since the others may be all that is left of a damaged
 * name. */
void folder_discard(const struct storage *storage, struct folder *folder,
                    const struct contents *draft, const struct contents *current)
{
    struct error ignored;
    if (folder->is_frozen)
        return;
    if (folder->is_unfinished) {
        directory_remove(storage->fd, folder_name(folder).text);
        *folder = (struct folder){folder->uid};
        return;
    }
    int fd = folder_open(storage, folder, &ignored);
    if (fd < 0)
        return;
    unlinkat(fd, NEXT_MANIFEST_FILE, 0);
    for (const struct named_array *array = draft->arrays; array < draft->arrays + draft->count;
         array++) {
        if (contents_have_file(current, array->file) && array->file != 0)
            array_file_trim(fd, &current->arrays[contents_find(current, array->description.key)]);
        else if (array->file != 0)
            unlinkat(fd, array_file_name(array).text, 0);
    }
    close(fd);
}

/* ---- Committing ---- */

/* Adds or drops the suffix, and syncs that. */
static int folder_rename(const struct storage *storage, struct folder *folder, bool is_unfinished)
{
    struct folder renamed = {folder->uid, folder->id, is_unfinished};
    if (folder->is_unfinished != is_unfinished &&
        renameat(storage->fd, folder_name(folder).text, storage->fd, folder_name(&renamed).text) <
            0)
        return -errno;
    folder->is_unfinished = is_unfinished;
    return directory_sync(storage->fd);
}

/* A rename that is visible may reach the disk even though its sync failed, so it is undone. */
static int folder_rename_or_undo(const struct storage *storage, struct folder *folder,
                                 bool is_unfinished, struct error *error)
{
    bool was_unfinished = folder->is_unfinished;
    int status = folder_rename(storage, folder, is_unfinished);
    if (status == 0)
        return 0;
    if (folder->is_unfinished != was_unfinished &&
        folder_rename(storage, folder, was_unfinished) < 0)
        folder->is_frozen = true;
    return disk_fail(error, status, "rename", folder_name(folder).text);
}

/* `text` is NULL to have no manifest. `has_changed` is set once the folder shows the change. */
static int manifest_put(int fd, const char *text, size_t size, bool *has_changed)
{
    int status = text ? file_write_synced(fd, NEXT_MANIFEST_FILE, text, size) : 0;
    if (status < 0)
        return status;
    if ((text ? renameat(fd, NEXT_MANIFEST_FILE, fd, MANIFEST_FILE)
              : unlinkat(fd, MANIFEST_FILE, 0)) < 0)
        return -errno;
    *has_changed = true;
    return directory_sync(fd);
}

static int manifest_replace(int fd, struct folder *folder, const char *text, struct error *error)
{
    char *earlier;
    size_t size;
    bool has_changed = false;
    /* If a damaged manifest cannot be read, nothing is lost by not putting it back. */
    int status = file_read_all(fd, MANIFEST_FILE, MANIFEST_MAX_SIZE, &earlier, &size);
    if (status < 0 && status != -ENOENT && status != -EFBIG)
        return disk_fail(error, status, "read", MANIFEST_FILE);
    status = manifest_put(fd, text, strlen(text), &has_changed);
    if (status < 0 && has_changed && !folder->is_unfinished)
        folder->is_frozen = manifest_put(fd, earlier, size, &has_changed) < 0;
    free(earlier);
    return status < 0 ? disk_fail(error, status, "write", MANIFEST_FILE) : 0;
}

int folder_commit(const struct storage *storage, struct folder *folder, const char *name,
                  const struct contents *draft, struct error *error)
{
    int fd = folder_open(storage, folder, error);
    if (fd < 0)
        return fd;
    char *text = manifest_print(folder->uid, name, draft);
    int status = text ? manifest_replace(fd, folder, text, error) : error_no_memory(error);
    if (status == 0 && folder->is_unfinished)
        status = folder_rename_or_undo(storage, folder, false, error);
    if (status == 0)
        files_tidy(fd, draft);
    free(text);
    close(fd);
    return status;
}

int folder_remove(const struct storage *storage, struct folder *folder, struct error *error)
{
    folder_notice_deletion(storage, folder);
    if (folder_rename_or_undo(storage, folder, true, error) < 0)
        return error->code;
    directory_remove(storage->fd, folder_name(folder).text);
    *folder = (struct folder){folder->uid};
    return 0;
}

/* ---- Loading ---- */

int folder_check(const struct storage *storage, const struct folder *folder,
                 const struct contents *contents, struct error *error)
{
    int fd = folder_open(storage, folder, error), status = 0;
    if (fd < 0)
        return fd;
    for (uint32_t i = 0; status == 0 && i < contents->count; i++)
        status = array_file_check(fd, &contents->arrays[i], error);
    close(fd);
    return status;
}

int folder_recover(const struct storage *storage, const struct folder *folder,
                   const struct contents *contents, struct error *error)
{
    int fd = folder_open(storage, folder, error);
    if (fd < 0)
        return fd;
    int status = directory_sync(fd);
    if (status == 0)
        files_tidy(fd, contents);
    close(fd);
    return status < 0 ? disk_fail(error, status, "sync", folder_name(folder).text) : 0;
}
