/*
 * Looks up users and groups in the system's databases. Those can be on the network, so every
 * function here can block.
 */
#ifndef DAEMON_CONFIG_USER_DATABASE_H
#define DAEMON_CONFIG_USER_DATABASE_H

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

/* These take a name or a number. They fail with -EINVAL if there is no such entry, and with -ENOMEM
 * or -EMFILE if the lookup itself failed. */
int user_database_find_user(const char *name, uid_t *uid, struct error *error);
int user_database_find_group(const char *name, uint64_t *gid, struct error *error);

/* Writes the user's name as UTF-8, or leaves `name` alone if there is none. Returns 0, -ENOMEM or
 * -EMFILE. */
int user_database_name_user(uid_t uid, char *name, size_t size);

#endif
