#include "daemon/tuning/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/runtime/json.h"
#include "daemon/runtime/shortage.h"

#define FORMAT "gpuoffload-tuning"
#define VERSION 1
#define LARGEST_FILE (1 << 20)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static bool members_are_equal(const json_t *a, const json_t *b, const char *key)
{
    return json_equal(json_object_get(a, key), json_object_get(b, key));
}

bool entries_share_device(const json_t *a, const json_t *b)
{
    return members_are_equal(a, b, "backend") && members_are_equal(a, b, "name") &&
           members_are_equal(a, b, "uuid");
}

bool entries_share_key(const json_t *a, const json_t *b)
{
    return entries_share_device(a, b) && members_are_equal(a, b, "driver") &&
           members_are_equal(a, b, "kernels");
}

static int document_check(const json_t *document, struct error *error)
{
    const char *format = json_string_value(json_object_get(document, "format"));
    json_int_t version = json_integer_value(json_object_get(document, "version"));
    if (!format || strcmp(format, FORMAT) != 0)
        return error_set(error, -EINVAL, "it is not a tuning file: its format is not " FORMAT);
    if (version > VERSION)
        return error_set(error, -EINVAL, "its version, %lld, is newer than this daemon's, %d",
                         (long long)version, VERSION);
    if (version < VERSION)
        return error_set(error, -EINVAL, "it is damaged: its version is not a whole number from 1");
    if (!json_is_array(json_object_get(document, "devices")))
        return error_set(error, -EINVAL, "it is damaged: it has no list of devices");
    return 0;
}

static int text_parse(const char *text, size_t size, json_t **entries, struct error *error)
{
    size_t mark = sizeof BYTE_ORDER_MARK - 1;
    size_t skipped = size >= mark && memcmp(text, BYTE_ORDER_MARK, mark) == 0 ? mark : 0;
    json_t *document;
    int status = json_parse_checked(text + skipped, size - skipped, &document, error);
    if (status == -EINVAL)
        error_prefix(error, "it is damaged, or not JSON in UTF-8");
    if (status == 0)
        status = document_check(document, error);
    if (status == 0)
        *entries = json_incref(json_object_get(document, "devices"));
    json_decref(document);
    return status;
}

static int read_error(struct error *error, int cause)
{
    int code = error_shortage_or(cause, cause == ENOENT ? -ENOENT : -EACCES);
    return error_set(error, code, "it cannot be read: %s", strerror(cause));
}

static int descriptor_parse(int fd, json_t **entries, struct error *error)
{
    struct stat file;
    if (fstat(fd, &file) < 0 || !S_ISREG(file.st_mode))
        return error_set(error, -EACCES, "it is not a regular file");
    if (file.st_size > LARGEST_FILE)
        return error_set(error, -EINVAL, "it is not a tuning file: it is over 1 MiB");
    char *text = malloc((size_t)file.st_size + 1);
    ssize_t size = text ? read(fd, text, (size_t)file.st_size) : -1;
    int status =
        size < 0 ? read_error(error, errno) : text_parse(text, (size_t)size, entries, error);
    free(text);
    return status;
}

int tuning_file_read(const char *path, json_t **entries, struct error *error)
{
    *entries = NULL;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return read_error(error, errno);
    int status = descriptor_parse(fd, entries, error);
    close(fd);
    return status;
}

/* Returns the new file's text, to release with free(), or NULL for want of memory. */
static char *document_compose(const json_t *old_entries, json_t *entry)
{
    json_t *document = json_pack("{ss si s[]}", "format", FORMAT, "version", VERSION, "devices");
    json_t *entries = json_object_get(document, "devices");
    bool failed = !document;
    for (size_t i = 0; i < json_array_size(old_entries); i++)
        if (!entries_share_device(json_array_get(old_entries, i), entry))
            failed |= json_array_append(entries, json_array_get(old_entries, i)) < 0;
    if (json_object_get(entry, "values"))
        failed |= json_array_append(entries, entry) < 0;
    char *text = failed ? NULL : json_print_checked(document, JSON_INDENT(2));
    json_decref(document);
    return text;
}

/* These two return an errno value. */

static int descriptor_fill(int fd, const char *text)
{
    bool failed = fchmod(fd, 0644) < 0 || dprintf(fd, "%s\n", text) < 0 || fsync(fd) < 0;
    int cause = failed ? errno : 0;
    return close(fd) < 0 && !failed ? errno : cause;
}

/* The text is on the disk before it takes the name, so a crash leaves one whole file or the other.
 */
static int file_replace(const char *path, const char *text, bool keep_old)
{
    char temporary[PATH_MAX + 16], rejected[PATH_MAX + 16];
    snprintf(temporary, sizeof temporary, "%s.XXXXXX", path);
    snprintf(rejected, sizeof rejected, "%s.rejected", path);
    int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd < 0)
        return errno;
    int cause = descriptor_fill(fd, text);
    if (cause == 0 && keep_old && rename(path, rejected) < 0)
        cause = errno;
    if (cause == 0 && rename(temporary, path) < 0)
        cause = errno;
    if (cause != 0)
        unlink(temporary);
    return cause;
}

int tuning_file_store(const char *path, json_t *entry, struct error *error)
{
    char resolved[PATH_MAX];
    json_t *old_entries;
    struct error unusable;
    int status = tuning_file_read(path, &old_entries, &unusable);
    if (status < 0 && status != -ENOENT && status != -EINVAL)
        return error_set(error, status, "%s", unusable.message);
    if (status == -ENOENT && !json_object_get(entry, "values"))
        return 0;
    char *text = document_compose(old_entries, entry);
    json_decref(old_entries);
    if (!text)
        return error_no_memory(error);
    if (strlen(text) >= LARGEST_FILE) {
        free(text);
        return error_set(error, -ENOSPC, "with its other entries it would be over 1 MiB");
    }
    int cause = file_replace(realpath(path, resolved) ? resolved : path, text, status == -EINVAL);
    free(text);
    if (cause == 0)
        return 0;
    status = error_shortage_or(cause, cause == ENOSPC || cause == EDQUOT ? -ENOSPC : -EACCES);
    return error_set(error, status, "%s", strerror(cause));
}
