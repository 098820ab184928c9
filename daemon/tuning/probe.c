#include "daemon/tuning/probe.h"

#include <fcntl.h>

#include "base/clock.h"
#include "daemon/buffer/arena.h"
#include "daemon/session/client.h"

#define FIRST_BYTES (UINT64_C(64) << 10)
#define SEED_BYTES (UINT64_C(1) << 20)

/* The data stops growing when this many sums in a row were slow enough: one can be an accident. */
#define SLOW_SUMS 3

/* These reductions are run at each size: the leanest loop, a heavy one, and one over strided
 * data. */
static const struct form {
    uint32_t ops, step;
} forms[] = {
    {1u << OP_SUM, 1},
    {1u << OP_MEAN | 1u << OP_VAR | 1u << OP_MIN | 1u << OP_MAX, 1},
    {1u << OP_SUM, 2},
};

#define FORM_COUNT (sizeof forms / sizeof *forms)

static uint64_t word_mix(uint64_t word)
{
    word = (word ^ word >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    return word ^ word >> 29;
}

/* ---- Jobs ---- */

static struct operand probe_operand(const struct probe *probe, bool on_host, uint64_t offset)
{
    struct operand operand = {.strides = {sizeof(float)}, .dtype = DTYPE_FLOAT32};
    operand.address = offset + (on_host ? probe->host.addresses[probe->device->index]
                                        : slab_portion_address(&probe->hold->block->portion));
    operand.host = on_host ? (uintptr_t)probe->host.mapping + offset : 0;
    return operand;
}

static struct job *probe_new_job(struct probe *probe, enum job_kind kind, uint64_t bytes)
{
    uint64_t count = bytes / sizeof(float);
    work_init(&probe->work, probe->client, probe->device, kind);
    probe->work.knobs = &probe->values;
    probe->work.may_run_inline = probe->host.is_sealed;
    probe->work.bytes = bytes;

    probe->work.job.walk = (struct shape){count, {count, 1, 1, 1}, 1};
    return &probe->work.job;
}

static void probe_on_resume(struct call *call)
{
    struct probe *probe = container_of(call, struct probe, resume);
    if (probe->client->clients->stopping.code)
        *probe->error = probe->client->clients->stopping;
    if (probe->error->code)
        probe->done(probe);
    else
        probe->then(probe);
}

static void probe_on_run(struct run *run)
{
    struct probe *probe = container_of(run, struct probe, run);
    probe->job_ns = clock_now_ns() - probe->started_ns;
    loop_later(&probe->resume);
}

static void probe_run(struct probe *probe, void (*then)(struct probe *probe))
{
    probe->then = then;
    probe->run = (struct run){.client = probe->client, .error = probe->error, .done = probe_on_run};
    probe->started_ns = clock_now_ns();
    if (run_start(&probe->run, &probe->work))
        probe_on_run(&probe->run);
}

static void probe_reduce(struct probe *probe, const struct form *form, bool on_host, uint64_t bytes,
                         void (*then)(struct probe *probe))
{
    struct job *job = probe_new_job(probe, JOB_REDUCE, bytes / form->step);
    job->flags = JOB_WHOLE;
    job->source = probe_operand(probe, on_host, 0);
    job->source.strides[0] *= form->step;
    job->reduce.recipe = recipe_make(form->ops, DTYPE_FLOAT32, DTYPE_FLOAT32, 0);
    probe_run(probe, then);
}

/* ---- Samples ---- */

static void sample_run_job(struct probe *probe);

static void sample_on_job(struct probe *probe)
{
    probe->sample_ns += probe->job_ns;
    for (size_t i = 0; i < probe->run.values.count; i++)
        probe->digest = word_mix(probe->digest ^ probe->run.values.bits[i]);
    if (++probe->step < probe->knob->probe_sizes * FORM_COUNT)
        sample_run_job(probe);
    else
        probe->done(probe);
}

static void sample_run_job(struct probe *probe)
{
    const struct knob *knob = probe->knob;
    uint64_t bytes = knob->probe_bytes < probe->bytes ? knob->probe_bytes : probe->bytes;
    if (knob->probes_host && bytes > probe->host.size)
        bytes = probe->host.size;
    probe_reduce(probe, &forms[probe->step % FORM_COUNT], knob->probes_host,
                 bytes >> probe->step / FORM_COUNT, sample_on_job);
}

void probe_sample(struct probe *probe, const struct knob *knob, const struct knob_values *values,
                  void (*done)(struct probe *probe))
{
    probe->done = done;
    probe->knob = knob;
    probe->values = *values;
    probe->step = 0;
    probe->sample_ns = probe->digest = 0;
    sample_run_job(probe);
}

/* ---- Data ---- */

static void data_grow(struct probe *probe);
static void data_time(struct probe *probe);

static void data_on_timed(struct probe *probe)
{
    bool is_slow = probe->job_ns >= probe->wanted_ns;
    if (probe->bytes == probe->capacity || (is_slow && ++probe->step == SLOW_SUMS))
        probe->done(probe);
    else if (is_slow)
        data_time(probe);
    else
        data_grow(probe);
}

static void data_time(struct probe *probe)
{
    probe_reduce(probe, &forms[0], false, probe->bytes, data_on_timed);
}

/* Doubles the data. It comes from the host while that lasts, and after that repeats itself. */
static void data_grow(struct probe *probe)
{
    uint64_t more = probe->bytes ? probe->bytes : FIRST_BYTES;
    bool from_host = probe->bytes < probe->host.size;
    struct job *job = probe_new_job(probe, JOB_COPY, more);
    job->source = probe_operand(probe, from_host, from_host ? probe->bytes : 0);
    job->destination = probe_operand(probe, false, probe->bytes);
    probe->bytes += more;
    probe->step = 0;
    probe_run(probe, data_time);
}

/* Returns a power of two: what the knobs ask for, or less if there is less room. */
static uint64_t data_size(const struct device_info *info, bool on_host, uint64_t room)
{
    uint64_t wanted = SEED_BYTES, size = FIRST_BYTES;
    for (const struct knob *knob = info->knobs; knob < info->knobs + info->knob_count; knob++)
        if (!knob->is_fixed && (knob->probes_host || !on_host) && knob->probe_bytes > wanted)
            wanted = knob->probe_bytes;
    while (2 * size <= wanted && 2 * size <= room)
        size *= 2;
    return size;
}

static void data_start(struct probe *probe, int status)
{
    probe->error->code = status;
    if (status < 0)
        probe->done(probe);
    else
        data_grow(probe);
}

static void data_on_memory(struct slab_request *request, int status)
{
    data_start(container_of(request, struct probe, request), status);
}

/* Fills the host memory with magnitudes from 2^-32 to 2^32, of both signs, so that sums depend on
 * their order. */
static void host_work(struct worker_task *task)
{
    struct probe *probe = container_of(task, struct probe, task);
    if (fallocate(probe->host.fd, 0, 0, (off_t)probe->host.size) < 0)
        error_format(probe->error, -ENOMEM, "no host memory to tune with: %s", strerror(errno));
    else
        probe->error->code = arena_memory_pin(&probe->host, probe->device->devices, probe->error);
    uint32_t *floats = (uint32_t *)probe->host.mapping;
    for (uint64_t i = 0; !probe->error->code && i < probe->host.size / sizeof *floats; i++) {
        uint64_t random = word_mix(word_mix(i + 1));
        floats[i] = (uint32_t)((random & 0x807fffff) | (95 + (random >> 58)) << 23);
    }
}

/* Half of the pool's room stays for the clients that are at work meanwhile. */
static void host_finish(struct worker_task *task)
{
    struct probe *probe = container_of(task, struct probe, task);
    const struct slab_pool *slabs = &probe->device->slabs;
    uint64_t used = slabs->pool.used_bytes;
    uint64_t room = used < slabs->limit_bytes ? (slabs->limit_bytes - used) / 2 : 0;
    uint64_t quota = user_room(probe->client->user, QUOTA_DEVICE_BYTES);
    probe->capacity = data_size(probe->device->info, false, room < quota ? room : quota);
    probe->request = (struct slab_request){
        .size = probe->capacity, .error = probe->error, .done = data_on_memory};
    int status = probe->error->code;
    if (status == 0)
        status = block_new(probe->device, probe->client->user, &probe->request, &probe->hold);
    if (status <= 0)
        data_start(probe, status);
}

void probe_open(struct probe *probe, void (*done)(struct probe *probe))
{

    uint64_t size = data_size(probe->device->info, true, arenas_room(probe->client));
    probe->done = done;
    probe->values = probe->device->knobs;
    probe->host.fd = -1;
    call_init(&probe->resume, probe_on_resume);
    if (arenas_charge(&probe->host_charge, probe->client, size, probe->error) < 0) {
        done(probe);
    } else if (arena_memory_create(&probe->host, size, probe->error) < 0) {
        probe->host.fd = -1;
        done(probe);
    } else {
        worker_run(WORKER_PIN, &probe->task, host_work, host_finish);
    }
}

static void close_work(struct worker_task *task)
{
    struct probe *probe = container_of(task, struct probe, task);
    struct error error;
    if (arena_memory_destroy(&probe->host, &error) < 0)
        *probe->error = error;
}

static void close_finish(struct worker_task *task)
{
    struct probe *probe = container_of(task, struct probe, task);
    arenas_discharge(&probe->host_charge, probe->client->clients);
    probe->done(probe);
}

void probe_close(struct probe *probe, void (*done)(struct probe *probe))
{
    probe->done = done;
    hold_release(probe->hold);
    worker_run(WORKER_UNPIN, &probe->task, close_work, close_finish);
}
