/* What `reduce` was asked for, checked as far as is possible without the files or the daemon. */
#ifndef CLIENT_CTL_REDUCE_REQUEST_H
#define CLIENT_CTL_REDUCE_REQUEST_H

#include "client/ctl/session/options.h"

#define OP_HISTOGRAM 0 /* in `order`, beside the library's operations */
#define OPS_EXTREMA (GPUOFFLOAD_MIN | GPUOFFLOAD_MAX)
#define OPS_POSITIONS (GPUOFFLOAD_ARGMIN | GPUOFFLOAD_ARGMAX)
#define REQUEST_MAX_OPS 33
#define REQUEST_MAX_BINS (1 << 20)

/* The arrays of a request. Those before ROLE_SEGMENTS go with the source element by element. */
enum role {
    ROLE_SOURCE,
    ROLE_SECOND,
    ROLE_MASK,
    ROLE_WEIGHTS,
    ROLE_SEGMENTS,
    ROLE_EDGES,
    ROLE_COUNT
};

#define ELEMENTWISE_ROLES ROLE_SEGMENTS

struct request {
    uint32_t order[REQUEST_MAX_OPS]; /* the operations as listed, each once */
    size_t op_count;
    uint32_t ops; /* those that gpuoffload_reduce() does */
    bool histogram;

    const char *paths[ROLE_COUNT]; /* FILE, - or @NAME; NULL if not given */
    enum gpuoffload_dtype dtype;
    uint32_t flags; /* enum gpuoffload_reduce_flag */
    int axis;
    double ddof;

    uint32_t bins;
    bool has_range;
    double low, high;
    double *edges; /* bins + 1 of them, if --edges was a list */

    bool json;
    const char *out;
};

void request_parse(struct request *request, const struct invocation *invocation);
void request_release(struct request *request);

const char *op_name(uint32_t op);

/* The option that gives an array other than the source. */
const char *role_option_name(enum role role);

#endif
