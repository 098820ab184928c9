#include "daemon/quota/descriptors_in_flight.h"

#include <fcntl.h>
#include <linux/sockios.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "daemon/quota/async_close.h"

#define REVIEW_NS (500 * NS_PER_MS)

/* The socket of a client that has gone, kept only to be asked. */
struct remnant {
    struct list link;
    struct descriptors_in_flight transit;
    int fd;
    struct watch review;
};

static struct list remnants = {&remnants, &remnants};

static void descriptors_in_flight_clear(struct descriptors_in_flight *transit)
{
    transit->user->descriptors_in_flight -= transit->count;
    transit->count = 0;
}

void descriptors_in_flight_add(struct descriptors_in_flight *transit)
{
    transit->count++;
    transit->user->descriptors_in_flight++;
}

void descriptors_in_flight_review(struct descriptors_in_flight *transit, int fd)
{
    int unread;
    if (transit->count > 0 && (ioctl(fd, SIOCOUTQ, &unread) < 0 || unread == 0))
        descriptors_in_flight_clear(transit);
}

static void remnant_review(struct call *call)
{
    struct remnant *remnant = container_of(call, struct remnant, review.call);
    descriptors_in_flight_review(&remnant->transit, remnant->fd);
    if (remnant->transit.count > 0) {
        watch_start_timer(&remnant->review, REVIEW_NS);
        return;
    }
    descriptors_in_flight_clear(&remnant->transit);
    socket_discard(remnant->fd, remnant->transit.user);
    user_put(remnant->transit.user);
    list_remove(&remnant->link);
    free(remnant);
}

void descriptors_in_flight_close(struct descriptors_in_flight *transit, int fd)
{
    descriptors_in_flight_review(transit, fd);
    struct remnant *remnant = transit->count > 0 ? malloc(sizeof *remnant) : NULL;
    if (!remnant || (remnant->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0)) < 0) {
        free(remnant);
        descriptors_in_flight_clear(transit);
        return;
    }
    remnant->transit = *transit;
    transit->user->references++;
    list_append(&remnants, &remnant->link);
    watch_init(&remnant->review, -1, 0, remnant_review);
    loop_soon(&remnant->review.call);
}
