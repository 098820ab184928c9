#include "daemon/quota/descriptors_in_flight.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/sockios.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "daemon/quota/async_close.h"
#include "daemon/quota/share.h"
#include "daemon/runtime/process_limits.h"

#define REVIEW_NS (500 * NS_PER_MS)

/*
 * An arena costs the daemon a descriptor in three states: while it waits to be pinned, while it
 * waits to be closed after being released unpinned, and while its descriptor is in flight. In each
 * state a user may have as many as their quota of connections, and this many more.
 */
#define EXTRA_DESCRIPTORS 256

/* These are kept for administrators, and for the files that the daemon opens now and then. */
#define RESERVED_DESCRIPTORS 32

/* A user's sockets are reviewed until this many have proved to be unread. */
#define FRUITLESS_REVIEWS 16

/* The socket of a closed connection, kept only to learn when its descriptors have been read. */
struct closed_socket {
    struct list link;
    struct descriptors_in_flight sent;
    struct watch review;
};

static struct list closed_sockets = {&closed_sockets, &closed_sockets};

void descriptors_in_flight_init(struct descriptors_in_flight *sent, struct user *user, int socket)
{
    *sent = (struct descriptors_in_flight){.user = user, .socket = socket};
    list_init(&sent->link);
}

void descriptors_in_flight_add(struct descriptors_in_flight *sent)
{
    if (sent->count++ == 0)
        list_append(&sent->user->unread_descriptors, &sent->link);
    sent->user->descriptors_in_flight++;
}

static void sent_clear(struct descriptors_in_flight *sent)
{
    sent->user->descriptors_in_flight -= sent->count;
    sent->count = 0;
    list_remove(&sent->link);
}

/* Clears the count if the client has read everything that was sent on the socket. */
static void sent_review(struct descriptors_in_flight *sent)
{
    int unread;
    if (sent->count > 0 && (ioctl(sent->socket, SIOCOUTQ, &unread) < 0 || unread == 0))
        sent_clear(sent);
}

static void closed_socket_review(struct call *call)
{
    struct closed_socket *closed = container_of(call, struct closed_socket, review.call);
    sent_review(&closed->sent);
    if (closed->sent.count > 0) {
        watch_start_timer(&closed->review, REVIEW_NS);
        return;
    }
    socket_discard(closed->sent.socket, closed->sent.user);
    user_put(closed->sent.user);
    list_remove(&closed->link);
    free(closed);
}

void descriptors_in_flight_close(struct descriptors_in_flight *sent)
{
    sent_review(sent);
    struct closed_socket *closed = sent->count > 0 ? malloc(sizeof *closed) : NULL;
    int socket = closed ? fcntl(sent->socket, F_DUPFD_CLOEXEC, 0) : -1;
    if (socket < 0) {
        free(closed);
        sent_clear(sent);
        return;
    }
    list_remove(&sent->link);
    descriptors_in_flight_init(&closed->sent, sent->user, socket);
    closed->sent.count = sent->count;
    list_append(&sent->user->unread_descriptors, &closed->sent.link);
    sent->user->references++;
    list_append(&closed_sockets, &closed->link);
    watch_init(&closed->review, -1, 0, closed_socket_review);
    loop_soon(&closed->review.call);
}

static bool descriptors_are_too_many(const struct user *user, uint64_t count)
{
    return count >= EXTRA_DESCRIPTORS &&
           count - EXTRA_DESCRIPTORS >= user->limits[QUOTA_CONNECTIONS];
}

/* A connection takes a socket and a pidfd. */
static uint64_t user_count_descriptors(const struct user *user)
{
    return 2 * user->used[QUOTA_CONNECTIONS] + user->unpinned_arenas + user->closing_arenas +
           user->unmapped_ring_pairs + user->descriptors_in_flight;
}

static uint64_t user_descriptor_share(const struct user *user)
{
    uint64_t room = process_descriptor_room(), others = 0;
    list_for_each(link, &user->users->all) {
        const struct user *other = container_of(link, struct user, link);
        others += other == user ? 0 : user_count_descriptors(other);
    }
    return share_of_count(room - lesser(room, RESERVED_DESCRIPTORS), others);
}

/* Those that are still unread go to the back, so that the next review tries others. */
static void user_review_some(struct user *user)
{
    for (int fruitless = 0; fruitless < FRUITLESS_REVIEWS && user->descriptors_in_flight > 0;) {
        struct descriptors_in_flight *sent =
            container_of(list_pop(&user->unread_descriptors), struct descriptors_in_flight, link);
        list_append(&user->unread_descriptors, &sent->link);
        sent_review(sent);
        fruitless += sent->count > 0;
    }
}

int user_check_descriptor_share(struct user *user, struct error *error)
{
    if (user_is_administrator(user) ||
        user_count_descriptors(user) + 2 <= user_descriptor_share(user))
        return 0;
    list_for_each(link, &user->users->all)
        user_review_some(container_of(link, struct user, link));
    uint64_t count = user_count_descriptors(user);
    if (count + 2 <= user_descriptor_share(user))
        return 0;
    return error_set(error, -EMFILE,
                     "user %s has %" PRIu64 " of the daemon's file descriptors, and the rest are "
                     "in use or kept for others; raise its limit (LimitNOFILE=, ulimit -n)",
                     user->name, count);
}

int user_check_descriptors(struct user *user, struct error *error)
{
    if (descriptors_are_too_many(user, user->unpinned_arenas))
        return error_set(error, -EDQUOT, "user %s already has %" PRIu64 " arenas not yet pinned",
                         user->name, user->unpinned_arenas);
    if (descriptors_are_too_many(user, user->closing_arenas))
        return error_set(error, -EDQUOT, "user %s has %" PRIu64 " arenas waiting to be closed",
                         user->name, user->closing_arenas);
    list_for_each_safe(link, &user->unread_descriptors) {
        if (!descriptors_are_too_many(user, user->descriptors_in_flight))
            break;
        sent_review(container_of(link, struct descriptors_in_flight, link));
    }
    if (descriptors_are_too_many(user, user->descriptors_in_flight))
        return error_set(error, -EDQUOT, "user %s has left %" PRIu64 " arenas' descriptors unread",
                         user->name, user->descriptors_in_flight);
    return user_check_descriptor_share(user, error);
}
