#include "daemon/device/block.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>

#include "daemon/device/device.h"
#include "daemon/runtime/shortage.h"

static void hold_resize_charge(struct hold *hold, uint64_t amount)
{
    struct user *user = hold->charge.user;
    struct user_on_device *here = &user->on_devices[hold->block->device->index];
    here->charged_bytes += amount - hold->charge.amount;
    if (user->uid != hold->block->maker)
        here->inherited_bytes += amount - hold->charge.amount;
    charge_resize(&hold->charge, amount);
}

static void hold_update_charge(struct hold *hold)
{
    const struct block *block = hold->block;
    bool pays = !block->payer || block->payer == hold->charge.user;
    hold_resize_charge(hold, pays ? portion_size_for(block->size) : 0);
}

struct hold *block_hold(struct block *block, struct user *user)
{
    list_for_each(link, &block->holds) {
        struct hold *hold = container_of(link, struct hold, link);
        if (hold->charge.user == user) {
            hold->references++;
            return hold;
        }
    }
    struct hold *hold = malloc(sizeof *hold);
    if (!hold)
        return NULL;
    *hold = (struct hold){.block = block, .references = 1};
    list_append(&block->holds, &hold->link);
    charge_open(&hold->charge, user, QUOTA_DEVICE_BYTES);
    hold_update_charge(hold);
    return hold;
}

int block_new(struct device *device, struct user *user, struct slab_request *request,
              struct hold **hold)
{
    *hold = NULL;
    if (user_check(user, QUOTA_DEVICE_BYTES, portion_size_for(request->size), request->error) < 0)
        return -EDQUOT;
    struct block *block = malloc(sizeof *block);
    if (block) {
        *block = (struct block){device, request->size, user->uid};
        list_init(&block->holds);
        *hold = block_hold(block, user);
    }
    if (!*hold) {
        free(block);
        return error_no_memory(request->error);
    }
    request->user = user;
    request->portion = &block->portion;
    return slab_pool_take(&device->slabs, request);
}

void block_set_payer(struct block *block, const struct user *payer)
{
    block->payer = payer;
    list_for_each(link, &block->holds)
        hold_update_charge(container_of(link, struct hold, link));
}

void hold_release(struct hold *hold)
{
    assert(!hold || hold->references > 0);
    if (!hold || --hold->references > 0)
        return;
    struct block *block = hold->block;
    list_remove(&hold->link);
    hold_resize_charge(hold, 0);
    charge_release(&hold->charge);
    free(hold);
    if (list_is_empty(&block->holds)) {
        assert(!block->payer);
        portion_give_back(&block->portion);
        free(block);
    }
}
