#include "client/ctl/session/named.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "client/ctl/files/array.h"
#include "client/ctl/terminal/report.h"

#define RETRY_MS 20

/* Opens the name that is the first `length` bytes of `given`, and returns the library's status. */
static int name_try(struct session *session, const char *given, size_t length, int wait_ms,
                    struct opened_name **found)
{
    for (*found = session->names; *found; *found = (*found)->next)
        if (strlen((*found)->text) == length && memcmp((*found)->text, given, length) == 0)
            return 0;
    struct opened_name name = {session->names, check_memory(strndup(given, length))};
    int status = gpuoffload_snapshot_open(session->gpu, name.text, wait_ms, &name.snapshot);
    if (status < 0) {
        free(name.text);
        return status;
    }
    *found = session->names = memcpy(check_memory(malloc(sizeof name)), &name, sizeof name);
    return 0;
}

/* With a key on its end, the text may not even be a valid name. */
static int name_try_each_cut(struct session *session, const char *given, const char **key,
                             struct opened_name **found)
{
    int status = -ENOENT;
    for (size_t at = strlen(given); at > 0 && (status == -ENOENT || status == -EINVAL); at--)
        if ((!given[at] || given[at] == ':') && !(status = name_try(session, given, at, 0, found)))
            *key = given[at] ? given + at + 1 : NULL;
    return status;
}

static const struct opened_name *name_await(struct session *session, const char *given,
                                            const char **key)
{
    struct opened_name *found = NULL;
    if (*key || !strchr(given, ':')) {
        check(name_try(session, given, strlen(given), session->wait_ms, &found));
        return found;
    }
    /* The daemon can wait for only one name, and any of several may be meant. */
    int status = name_try_each_cut(session, given, key, &found);
    for (int left = session->wait_ms; status == -ENOENT && left > 0; left -= RETRY_MS) {
        poll(NULL, 0, RETRY_MS);
        status = name_try_each_cut(session, given, key, &found);
    }
    check(status);
    return found;
}

const struct opened_name *name_open(struct session *session, const char *given, const char **key)
{
    const struct opened_name *found = name_await(session, given, key);
    if (session->device == GPUOFFLOAD_DEFAULT_DEVICE)
        session->device = gpuoffload_snapshot_device(found->snapshot);
    return found;
}

/* Returns the number of the array with this key, or -1. */
static ssize_t key_find(const struct opened_name *name, const char *key)
{
    for (size_t i = 0; key && i < gpuoffload_snapshot_count(name->snapshot); i++) {
        const char *own = gpuoffload_snapshot_key(name->snapshot, i);
        if (own && strcmp(own, key) == 0)
            return (ssize_t)i;
    }
    return -1;
}

void name_check_is_no_key(struct session *session, const char *given)
{
    struct opened_name *found;
    const char *key = NULL;
    if (strchr(given, ':') && name_try_each_cut(session, given, &key, &found) == 0 &&
        key_find(found, key) >= 0)
        fail("@%s would be a new name that hides the key '%s' of @%s; to change the key, "
             "update that name from a file",
             given, key, found->text);
}

size_t name_choose(const struct opened_name *name, const char *key)
{
    size_t count = gpuoffload_snapshot_count(name->snapshot);
    if (!key && count == 1)
        return 0;
    if (!gpuoffload_snapshot_key(name->snapshot, 0))
        fail("@%s is one array, so it has no key '%s'", name->text, key);
    ssize_t index = key_find(name, key);
    if (index >= 0)
        return (size_t)index;
    for (size_t i = 0; i < count; i++) {
        const struct gpuoffload_layout *layout = gpuoffload_snapshot_layout(name->snapshot, i);
        struct array array = array_from_layout(layout);
        report("  @%s:%s  %s", name->text, gpuoffload_snapshot_key(name->snapshot, i),
               array_text(&array, layout->unit).chars);
    }
    if (key)
        fail("@%s has no array '%s'; its arrays are listed above", name->text, key);
    fail("@%s holds the %zu arrays above; choose one as @NAME:KEY, or with --key KEY", name->text,
         count);
}

struct gpuoffload_buffer *name_buffer(struct session *session, const struct opened_name *name,
                                      size_t index)
{
    struct gpuoffload_buffer *buffer;
    check(gpuoffload_snapshot_buffer(name->snapshot, gpuoffload_snapshot_key(name->snapshot, index),
                                     &buffer));
    return session_keep(session, buffer);
}
