#include "compute/fair_queue.h"

#include <errno.h>
#include <stdlib.h>

/* Users and clients share one table; no client's number comes near this bit. */
#define USER_KEY (UINT64_C(1) << 63)

static struct fair_node *node_first_child(const struct fair_node *node)
{
    if (!node || list_is_empty(&node->children))
        return NULL;
    return container_of(node->children.next, struct fair_node, link);
}

static void node_attach(struct fair_node *node, struct fair_node *parent)
{
    node->parent = parent;
    node->spent = 0;
    list_init(&node->children);
    list_append(&parent->children, &node->link);
}

static struct fair_node *group_find(const struct fair_queue *queue, uint64_t key)
{
    list_for_each(link, &queue->buckets[key % FAIR_BUCKETS]) {
        struct fair_node *group = container_of(link, struct fair_node, bucket_link);
        if (group->key == key)
            return group;
    }
    return NULL;
}

static struct fair_node *group_get(struct fair_queue *queue, struct fair_node *parent, uint64_t key)
{
    struct fair_node *group = group_find(queue, key);
    if (group)
        return group;
    struct list *spare = list_pop(&queue->spares);
    group = spare ? container_of(spare, struct fair_node, link) : malloc(sizeof *group);
    if (!group)
        return NULL;
    group->key = key;
    queue->user_count += parent == &queue->root;
    node_attach(group, parent);
    list_append(&queue->buckets[key % FAIR_BUCKETS], &group->bucket_link);
    return group;
}

static void group_prune(struct fair_queue *queue, struct fair_node *group)
{
    for (; group->parent && list_is_empty(&group->children); group = group->parent) {
        queue->user_count -= group->parent == &queue->root;
        list_remove(&group->bucket_link);
        list_remove(&group->link);
        list_append(&queue->spares, &group->link);
    }
}

void fair_queue_init(struct fair_queue *queue)
{
    queue->root.parent = NULL;
    queue->user_count = 0;
    list_init(&queue->root.children);
    list_init(&queue->spares);
    for (size_t i = 0; i < FAIR_BUCKETS; i++)
        list_init(&queue->buckets[i]);
}

void fair_queue_destroy(struct fair_queue *queue)
{
    list_for_each_safe(link, &queue->spares)
        free(container_of(link, struct fair_node, link));
}

int fair_queue_push(struct fair_queue *queue, struct fair_node *job, uint32_t user, uint64_t client)
{
    struct fair_node *user_group = group_get(queue, &queue->root, USER_KEY | user);
    if (!user_group)
        return -ENOMEM;
    struct fair_node *client_group = group_get(queue, user_group, client);
    if (!client_group) {
        group_prune(queue, user_group);
        return -ENOMEM;
    }
    node_attach(job, client_group);
    return 0;
}

struct fair_node *fair_queue_peek(const struct fair_queue *queue)
{
    return node_first_child(node_first_child(node_first_child(&queue->root)));
}

struct fair_node *fair_queue_find(const struct fair_queue *queue, uint64_t client)
{
    return node_first_child(group_find(queue, client));
}

void fair_queue_charge(struct fair_node *job, uint32_t cost)
{
    for (struct fair_node *node = job; node->parent; node = node->parent) {
        node->spent += cost;
        if (node->spent >= FAIR_TURN) {
            node->spent %= FAIR_TURN;
            list_remove(&node->link);
            list_append(&node->parent->children, &node->link);
        }
    }
}

void fair_queue_remove(struct fair_queue *queue, struct fair_node *job)
{
    list_remove(&job->link);
    group_prune(queue, job->parent);
}
