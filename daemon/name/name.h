/*
 * A name makes an array in device memory available to other clients. It belongs to a user, holds
 * its block, and outlives every client. A block gets a name at most once, so it is the name's
 * current version exactly while it has a payer.
 */
#ifndef DAEMON_NAME_NAME_H
#define DAEMON_NAME_NAME_H

#include "daemon/device/block.h"
#include "daemon/session/reply.h"

#define NAME_SIZE 256

/* A path is "NAME" or "USER/NAME", taken apart. */
struct name_path {
    char user[USER_NAME_SIZE]; /* empty for the client's own user */
    char name[NAME_SIZE];
};

/* What a publisher says about an array. */
struct array_description {
    uint32_t dtype, rank;
    uint64_t shape[WIRE_MAX_NAMED_RANK];
    bool fortran_order;
    Gpuoffload__Wire__Access access;
    gid_t group;
};

struct name {
    uid_t uid; /* With `text`, this is the key. */
    char text[NAME_SIZE];
    struct list link;
    struct charge charge; /* Its user is the name's owner. */
    struct hold *hold;
    struct array_description description;
};

struct names {
    struct list all;     /* in the order of their creation */
    void *by_key;        /* the same, as a tree for tsearch() */
    struct list waiters; /* the requests to open a name that is not there yet */
};

void names_init(struct names *names);

int name_path_parse(struct name_path *path, ProtobufCBinaryData bytes, struct error *error);

/* Tells whether the path, as `client` means it, belongs to this user. */
bool name_path_is_of(const struct name_path *path, const struct client *client,
                     const struct user *user);

/* Returns NULL with -ENOENT if there is no such name. A name that the client may not read gives
 * the very same answer, so that nobody learns of another user's private names. */
struct name *name_find(const struct names *names, const struct name_path *path,
                       const struct client *client, struct error *error);

bool name_is_readable(const struct name *name, const struct client *client);

/* Only the owner and administrators may change a name, and only the owner may create it. */
int name_check_change(const struct names *names, const struct name_path *path,
                      const struct client *client, struct error *error);

/* Creates the name, or replaces its block. After a failure it returns NULL, and nothing has
 * changed. */
struct name *name_set(struct names *names, const struct name_path *path,
                      const struct client *client, struct block *block,
                      const struct array_description *description, struct error *error);

void names_clear(struct names *names);

int name_handle_unpublish(struct names *names, struct client *client, const WireRequest *request,
                          struct error *error);

#endif
