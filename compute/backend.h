/*
 * The one seam between the daemon and whatever computes: a constant table of functions.
 *
 * A back end may run the jobs it holds in any order and at once, except that those of one chain
 * follow one another (compute/job_chain.h). The daemon resolves all other ordering, by submitting
 * a job only when what it follows has finished. The back end cuts jobs into slices of bounded time
 * and takes turns by compute/fair_queue.h, so a large job holds up nobody.
 */
#ifndef COMPUTE_BACKEND_H
#define COMPUTE_BACKEND_H

#include <stdatomic.h>
#include <stddef.h>

#include "base/error.h"
#include "compute/job.h"
#include "compute/knob.h"

#define BACKEND_MAX_DEVICES 32
#define BACKEND_ALIGNMENT 256

/* No back end runs a job that reads more than this through `run_inline`. */
#define BACKEND_MAX_INLINE_BYTES (UINT64_C(128) << 10)

/* A handle that is never defined. Each back end casts it to a struct of its own. */
struct backend;
struct job_chain;

struct device_info {
    char name[128];
    char uuid[48];   /* "GPU-..." as nvidia-smi prints it; empty for the CPU */
    char detail[64]; /* driver version and architecture, or instruction set and threads */
    uint64_t memory_bytes;
    bool is_integrated;               /* it is a GPU whose memory is the host's own */
    char problem[ERROR_MESSAGE_SIZE]; /* why it is unusable and what to do; empty if usable */
    char build[48];                   /* tells this build's kernels from another's */
    uint32_t knob_count;
    struct knob knobs[MAX_KNOBS];
};

/* The daemon owns a submission. From `submit` until `complete` returns it, the daemon leaves all
 * but `is_cancelled` alone. */
struct submission {
    uint32_t device; /* the back end's own numbering */
    uint32_t user;
    uint64_t client;
    const struct job *job;
    struct knob_values knobs; /* the same that `scratch_bytes` was given */
    struct job_chain *chain;  /* NULL for a job that follows none, and that none follows */
    struct outcome outcome;
    atomic_bool is_cancelled; /* may be set at any time; see submission_must_stop() */
    bool has_started;         /* The back end says here whether it began any slice. */

    /* These are the back end's, and need no value at first. */
    struct submission *successor;
    void *record;
};

/* A back end asks this before each slice, and if it holds ends the job as cancelled. */
static inline bool submission_must_stop(const struct submission *submission)
{
    return atomic_load(&submission->is_cancelled) &&
           !(submission->has_started && job_updates_in_place(submission->job));
}

struct backend_options {
    unsigned threads;      /* CPU: 0 for as many as the affinity mask and cgroup allow */
    const char *isa;       /* CPU: "avx512", "avx2" or "baseline"; NULL for the best */
    const char *selection; /* GPUs: a list for base/gpu_list.h; NULL for all */
    uint64_t slice_bytes;  /* about how much one slice reads; 0 leaves that to the knobs */
    uint64_t poll_ns;      /* how long a thread may poll before it sleeps */

    /* Called on any thread, even inside `submit` or `cancel`. They do not call back. */
    void *context;
    /* The back end is finished with these, and with all memory that they name. */
    void (*complete)(void *context, struct submission *const *submissions, size_t count);
    /* An error that only a new process cures. Pending jobs need never complete. */
    void (*fail)(void *context, const char *message);
};

struct backend_ops {
    const char *name;

    /*
     * These may block for long. They are never called on the event loop, but several may run at
     * once. They return 0 or a negative errno value.
     */

    /* -ENODEV when there is no driver or it sees no device; another code for any other failure.
     * On success at least one device is usable. */
    int (*open)(const struct backend_options *options, struct backend **backend,
                struct error *error);
    /* No job is pending, and all memory has been released and unpinned. */
    void (*close)(struct backend *backend);
    /* Device memory, aligned to BACKEND_ALIGNMENT and not cleared. -ENOMEM when there is none. */
    int (*allocate)(struct backend *backend, uint32_t device, uint64_t size, uint64_t *address,
                    struct error *error);
    void (*release)(struct backend *backend, uint32_t device, uint64_t address, uint64_t size);
    /* What no process has allocated, or UINT64_MAX if that is unknown. May be NULL. */
    uint64_t (*free_bytes)(struct backend *backend, uint32_t device);
    /* Pins whole, resident pages for all usable devices, and gives their address on each. NULL,
     * with `unpin`, for a back end that uses the daemon's own addresses. */
    int (*pin)(struct backend *backend, void *memory, uint64_t size, uint64_t *addresses,
               struct error *error);
    /* Takes a range just as it was pinned. After a failure the memory must stay mapped. */
    int (*unpin)(struct backend *backend, void *memory, uint64_t size, struct error *error);

    /* These are called on the event loop. They never block and never call a driver. */

    uint32_t (*device_count)(const struct backend *backend);
    const struct device_info *(*device_info)(const struct backend *backend, uint32_t device);
    /* How much `job->scratch` the job needs: usually 0, and at most 64 MiB. The daemon takes it
     * from the device's pool, at the client's cost. */
    uint64_t (*scratch_bytes)(const struct backend *backend, uint32_t device, const struct job *job,
                              const struct knob_values *knobs);
    /* Runs a job here and now if it takes only a few microseconds. May be NULL. */
    bool (*run_inline)(struct backend *backend, struct submission *submission);
    void (*submit)(struct backend *backend, struct submission *const *submissions, size_t count);
    /* Starts no more slices for this client, even of a job that updates in place. Its jobs still
     * complete, most as cancelled. */
    void (*cancel)(struct backend *backend, uint64_t client);
    /* Grows whenever a slice ends. If it stands still while jobs are pending, the device hangs. */
    uint64_t (*progress)(const struct backend *backend, uint32_t device);
};

extern const struct backend_ops cpu_backend_ops;
extern const struct backend_ops cuda_backend_ops;

#endif
