#include "daemon/config/user_database.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <string.h>

#include "base/utf8.h"
#include "daemon/runtime/size_text.h"

#define MAX_ID (UINT32_MAX - 1)

/* The calls that return static storage are safe here. There is one lookup worker, and the main
 * thread looks things up only before that has started. */

/* Tells whether a lookup found nothing because it ran short of memory or descriptors. errno was
 * cleared before the lookup. */
static int lookup_check(const char *name, struct error *error)
{
    int status = error_shortage_or(errno, 0);
    if (status < 0)
        error_format(error, status, "cannot look up \"%s\": %s", name, strerror(errno));
    return status;
}

int user_database_find_user(const char *name, uid_t *uid, struct error *error)
{
    struct error ignored;
    errno = 0;
    const struct passwd *user = getpwnam(name);
    if (!user && lookup_check(name, error) < 0)
        return error->code;
    uint64_t number = user ? user->pw_uid : 0;
    if (!user && whole_number_parse(name, 10, 0, MAX_ID, &number, &ignored) < 0)
        return error_set(error, -EINVAL, "there is no user \"%s\"", name);
    *uid = (uid_t)number;
    return 0;
}

int user_database_find_group(const char *name, uint64_t *gid, struct error *error)
{
    struct error ignored;
    errno = 0;
    const struct group *group = getgrnam(name);
    if (!group && lookup_check(name, error) < 0)
        return error->code;
    uint64_t number = group ? group->gr_gid : 0;
    if (!group && whole_number_parse(name, 10, 0, MAX_ID, &number, &ignored) < 0)
        return error_set(error, -EINVAL, "there is no group \"%s\"", name);
    *gid = number;
    return 0;
}

int user_database_name_user(uid_t uid, char *name, size_t size)
{
    errno = 0;
    const struct passwd *user = getpwuid(uid);
    if (!user)
        return error_shortage_or(errno, 0);
    utf8_repair(name, size, user->pw_name, strlen(user->pw_name));
    return 0;
}
