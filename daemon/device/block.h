/*
 * A block is a piece of device memory that several users can hold, once it has a name. Each user
 * is charged for it once, however many of their clients have it open. While it has a name, only
 * the name's user is charged. It goes back to the pool when the last hold ends.
 */
#ifndef DAEMON_DEVICE_BLOCK_H
#define DAEMON_DEVICE_BLOCK_H

#include "daemon/device/slab.h"
#include "daemon/quota/user.h"

struct block {
    struct device *device;
    uint64_t size;
    struct pool_piece piece; /* no piece until `request` is answered */
    struct list holds;
    const struct user *payer; /* the name's user, or NULL */
};

struct hold {
    struct list link;
    struct block *block;
    size_t references;
    struct charge charge;
};

/*
 * Makes a block of `request->size` bytes and returns as slab_pool_take() does. Whatever happens,
 * the caller releases `*hold`, though not before `request->done` if that is to follow.
 */
int block_new(struct device *device, struct user *user, struct slab_request *request,
              struct hold **hold);

/* Another hold on a block, at no charge if it has a payer. NULL for want of memory. */
struct hold *block_hold(struct block *block, struct user *user);

/* Moves the charges to one of the holders or, with NULL, to all, even if over their quotas. */
void block_set_payer(struct block *block, const struct user *payer);

/* Harmless on NULL. */
void hold_release(struct hold *hold);

#endif
