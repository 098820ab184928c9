/*
 * Names for device arrays. A name belongs to a user, holds its block, and outlives every client.
 * A block has at most one name, once, so it is current exactly while it has a payer.
 */
#ifndef DAEMON_NAME_NAME_H
#define DAEMON_NAME_NAME_H

#include "daemon/device/block.h"
#include "daemon/session/reply.h"

#define NAME_SIZE 256

/* "NAME" or "USER/NAME", taken apart. */
struct name_path {
    char user[USER_NAME_SIZE]; /* empty for the client's own */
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
    uid_t uid; /* with `text`, the key */
    char text[NAME_SIZE];
    struct list link;
    struct charge charge; /* its user is the owner */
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

/* Whether the path, as `client` means it, is in this user's space. */
bool name_path_is_of(const struct name_path *path, const struct client *client,
                     const struct user *user);

/* NULL with -ENOENT if there is none. */
struct name *name_find(const struct names *names, const struct name_path *path,
                       const struct client *client, struct error *error);

bool name_is_readable(const struct name *name, const struct client *client);

/* Only the owner and administrators may change a name, and only the owner may create it. */
int name_check_change(const struct names *names, const struct name_path *path,
                      const struct client *client, struct error *error);

/* Creates or replaces. NULL on failure, with nothing changed. */
struct name *name_set(struct names *names, const struct name_path *path,
                      const struct client *client, struct block *block,
                      const struct array_description *description, struct error *error);

void names_clear(struct names *names);

int name_handle_unpublish(struct names *names, struct client *client, const WireRequest *request,
                          struct error *error);

#endif
