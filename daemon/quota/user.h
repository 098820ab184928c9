/*
 * Users and their quotas. Whatever a client can make the daemon hold is a charge against its user.
 * A charge is a field of the thing charged, and is released with it. A user lives as long as it has
 * charges or other references.
 */
#ifndef DAEMON_QUOTA_USER_H
#define DAEMON_QUOTA_USER_H

#include "compute/backend.h"
#include "daemon/config/config.h"
#include "daemon/runtime/turns.h"
#include "daemon/runtime/worker.h"

#define USER_NAME_SIZE 128

/* All users who have a connection or a charge. */
struct users {
    struct list all;
    const struct config *settings;
    uint64_t host_memory_bytes, device_memory_bytes; /* A quota in percent is a share of these. */
    uint64_t disk_bytes; /* That of kept_bytes is a share of this, which is 0 if nothing is kept. */
    uint64_t quota_refusals;
    /* All users together may hold only so much of what costs the daemon its own memory. */
    uint64_t used[QUOTA_END], capacities[QUOTA_END];
    uint64_t uncontested[QUOTA_END]; /* Up to this total, nobody can be over their share. */
};

/* What decides a user's share of one device's pool. */
struct user_on_device {
    uint64_t charged_bytes;   /* the part of its device_bytes that lies there */
    uint64_t inherited_bytes; /* the part of that which other users allocated */
    uint64_t promised_bytes;  /* what it may have even if others have since lessened its share */
};

struct user {
    struct list link;
    struct users *users;
    size_t references;
    uid_t uid;
    char name[USER_NAME_SIZE]; /* the uid in digits, if it has no name or until `is_named` */
    bool is_named;
    int lookup_failure; /* -ENOMEM or -EMFILE if the name is not known; user_get() tries again */
    struct line line;   /* of the calls that do this user's work on the loop */
    uint64_t used[QUOTA_END], limits[QUOTA_END];
    bool leaves_room[QUOTA_END]; /* Its quota is automatic, so share.h limits it in each pool. */
    struct user_on_device on_devices[BACKEND_MAX_DEVICES + 1];
    uint64_t arenas, unpinned_arenas, closing_arenas, descriptors_in_flight;
    uint64_t ring_pairs, unmapped_ring_pairs;
    struct list unread_descriptors; /* of struct descriptors_in_flight whose count is not 0 */
    uint64_t unpinning_bytes;       /* of retired arenas, which are no longer charged */

    unsigned pinning_tasks;   /* those that the workers have */
    struct list pins_waiting; /* of struct worker_task */

    struct worker_task lookup;
    char looked_up[USER_NAME_SIZE];
    int lookup_status;
    struct list when_named; /* of struct call */
};

/* A zeroed charge is for nobody, and releasing it does nothing. */
struct charge {
    struct user *user;
    enum quota quota;
    uint64_t amount;
};

void users_init(struct users *users, const struct config *settings);

/* Returns a new reference, or NULL if memory runs out. */
struct user *user_get(struct users *users, uid_t uid);
void user_put(struct user *user);

bool user_is_administrator(const struct user *user);

/* Tells whether `viewer` may see what is private to `user`. */
bool user_may_see(const struct user *viewer, const struct user *user);

/* Tells whether `text` is the user's name or number. */
bool user_is_called(const struct user *user, const char *text);

/* Makes the call once the user's name is known. */
void user_when_named(struct user *user, struct call *call);

/* Runs a task on the workers that pin, of which one user never has all. The caller keeps the user
 * alive, and `finish` must call user_end_pinning(). */
void user_start_pinning(struct user *user, struct worker_task *task,
                        void (*work)(struct worker_task *task),
                        void (*finish)(struct worker_task *task));
void user_end_pinning(struct user *user);

/* Takes every user's limits from the settings and these totals. */
void users_configure(struct users *users, uint64_t host_memory_bytes, uint64_t device_memory_bytes);

/* Sets how much of this all users together may hold. At first that is unlimited. */
void users_set_capacity(struct users *users, enum quota quota, uint64_t capacity);

/* Returns what is left of a quota. */
uint64_t user_room(const struct user *user, enum quota quota);

/* Fails with -EDQUOT unless `amount` more would be within the quota, and within the user's share
 * of the capacity. */
int user_check(const struct user *user, enum quota quota, uint64_t amount, struct error *error);

int charge_take(struct charge *charge, struct user *user, enum quota quota, uint64_t amount,
                struct error *error);

/* Adds to a charge, or fails as user_check() does. */
int charge_grow(struct charge *charge, uint64_t more, struct error *error);

/* Changes a charge even if that goes over the quota. This is for things that have been checked or
 * are held already. */
void charge_resize(struct charge *charge, uint64_t amount);

void charge_release(struct charge *charge);

/* Starts a charge of nothing, which cannot be refused. */
void charge_open(struct charge *charge, struct user *user, enum quota quota);

#endif
