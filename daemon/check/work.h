/*
 * Work is a copy, fill, reduction or histogram that has been checked and turned into a job,
 * together with references to the buffers that the job touches. It does not change afterwards, so
 * a plan can run it any number of times.
 */
#ifndef DAEMON_CHECK_WORK_H
#define DAEMON_CHECK_WORK_H

#include "compute/knob.h"
#include "daemon/check/view.h"

#define WORK_MAX_BUFFERS (OP_END + 4)

struct work {
    struct client *client;
    struct device *device;
    uint32_t buffer_count;
    uint32_t written_count; /* the first of `buffers` */
    bool is_empty;          /* there is nothing for a device to do */
    bool is_partial;
    bool may_run_inline;
    uint64_t bytes;                  /* for the statistics */
    const struct knob_values *knobs; /* the tuner's; NULL for the device's own */
    struct buffer *buffers[WORK_MAX_BUFFERS];
    struct job job;
};

/* Starts work for a stream on `device`. From here on it needs work_release(), come what may. */
void work_init(struct work *work, struct client *client, struct device *device);
void work_release(struct work *work);

int work_prepare_copy(struct work *work, const WireCopy *copy, struct error *error);
int work_prepare_fill(struct work *work, const WireFill *fill, struct error *error);
int work_prepare_reduce(struct work *work, const WireReduce *reduce, struct error *error);
int work_prepare_histogram(struct work *work, const WireHistogram *histogram, struct error *error);

/* Fills a device buffer with zeros. This one takes no reference and needs no release. */
void work_prepare_clear(struct work *work, struct buffer *buffer);

/* Brackets each submission, from its arrival to its end, for the sake of publishing. */
void work_begin_writes(const struct work *work);
void work_end_writes(const struct work *work, struct failure *failure);

/* A plan's buffers can have been published since it was checked. */
int work_check_writable(const struct work *work, struct error *error);

/* ---- For the files that prepare work ---- */

/* Checks a view, and holds its buffer. All destinations come before any source. */
int work_add_destination(struct work *work, struct view *view, const WireView *wire,
                         const char *role, struct error *error);
int work_add_source(struct work *work, struct view *view, const WireView *wire, const char *role,
                    struct error *error);

/* Refuses a destination that may overlap `other`, if that has a buffer. */
int work_check_apart(const struct view *destination, const struct view *other, struct error *error);

/* Sets all but the strides. Does nothing for a view with no buffer. */
void work_bind(const struct work *work, struct operand *operand, const struct view *view);

/* One operand's strides: as the client numbers axes, and where the job wants them. */
struct stride_map {
    const int64_t *by_axis;
    int64_t *in_job;
};

/* Makes a job's shape from `count` axes, fastest first, dropping and joining all that it can. */
void shape_build(struct shape *shape, const uint64_t *lengths, const uint32_t *axes, uint32_t count,
                 const struct stride_map *maps, size_t map_count);

#endif
