/* The system's user and group databases. They can be on the network, so these can block. */
#ifndef DAEMON_CONFIG_USER_DATABASE_H
#define DAEMON_CONFIG_USER_DATABASE_H

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

/* By name or by number. -EINVAL if there is none; -ENOMEM or -EMFILE if that cannot be told. */
int user_database_find_user(const char *name, uid_t *uid, struct error *error);
int user_database_find_group(const char *name, uint64_t *gid, struct error *error);

/* The user's name as UTF-8. Leaves `name` alone if there is none. Returns 0, -ENOMEM or -EMFILE. */
int user_database_name_user(uid_t uid, char *name, size_t size);

#endif
