/*
 * Copies and fills. The driver moves contiguous bytes, on its copy engines where it can.
 * Everything else goes to a kernel, in the widest words that the views allow.
 */
#include "base/arithmetic.h"
#include "cuda/gpu_job.h"
#include "cuda/slice.h"

#define EVERY_BYTE UINT64_C(0x0101010101010101)

/* This keeps a slice's threads within 32 bits. */
#define MAX_COPY_PLACES (UINT64_C(1) << 30)

static void copy_choose(struct strategy *strategy, const struct tuning *tuning,
                        const struct job *job)
{
    if (job->destination.host)
        strategy->channel = CHANNEL_DOWNLOAD;
    else if (job->source.host)
        strategy->channel = CHANNEL_UPLOAD;
    struct traffic traffic = traffic_of_inputs(job, false);
    traffic_add(&traffic, &job->destination, false);
    strategy->slice_places = places_that_fit(tuning, traffic, 2, 1, MAX_COPY_PLACES);
}

static uint64_t value_repeat(uint64_t value, uint32_t size)
{
    for (uint32_t bits = 8 * size; bits < 64; bits *= 2)
        value = (value & ((UINT64_C(1) << bits) - 1)) | value << bits;
    return value;
}

/* Whether each run along the fastest dimension is contiguous in both views. */
static bool runs_are_contiguous(const struct job *job, uint32_t size)
{
    return job->destination.strides[0] == size &&
           (job->kind == JOB_FILL || job->source.strides[0] == size);
}

static bool driver_try(struct gpu_slice *slice, const struct job *job, uint64_t offset,
                       uint64_t bytes)
{
    const struct operand *to = &job->destination, *from = &job->source;
    if (job->kind == JOB_FILL) {
        uint64_t pattern = value_repeat(job->fill.value, dtype_size(to->dtype));
        if (to->host || pattern != (uint8_t)pattern * EVERY_BYTE)
            return false;
        slice_fill(slice, to->address + offset, (uint8_t)pattern, bytes);
    } else if (from->host && to->host) {
        return false;
    } else if (from->host) {
        slice_upload(slice, to->address + offset, (const void *)(from->host + offset), bytes);
    } else if (to->host) {
        slice_download(slice, (void *)(to->host + offset), from->address + offset, bytes);
    } else {
        slice_copy(slice, to->address + offset, from->address + offset, bytes);
    }
    return true;
}

/* The lowest set bit of the result is the widest word that this view can be moved in. */
static uint64_t view_alignments(const struct operand *view)
{
    uint64_t bits = view->address;
    for (uint32_t i = 1; i < MAX_RANK; i++)
        bits |= (uint64_t)view->strides[i];
    return bits;
}

static uint32_t word_size(const struct job *job, uint32_t size, uint64_t places)
{
    if (!runs_are_contiguous(job, size))
        return size;
    uint64_t run = job->walk.rank > 1 ? job->walk.extents[0] : places;
    uint64_t bits = VECTOR_BYTES | run * size | view_alignments(&job->destination);
    if (job->kind == JOB_COPY)
        bits |= view_alignments(&job->source);
    return greater(bits & (0 - bits), size);
}

static void kernel_issue(struct gpu_slice *slice, const struct job *job, uint64_t first,
                         uint64_t places)
{
    uint32_t size = dtype_size(job->destination.dtype), word = word_size(job, size, places);
    uint32_t joined = word / size;
    struct job in_words = *job;
    in_words.fill.value = value_repeat(job->fill.value, size);
    in_words.walk.extents[0] /= joined;
    in_words.source.strides[0] *= joined;
    in_words.destination.strides[0] *= joined;

    struct launch launch;
    launch_init(&launch, &in_words);
    launch.first_place = first / joined;
    launch.places = places / joined;
    slice_launch(slice, KERNEL_COPY_1 + log2_ceiling(word), &launch,
                 divide_up(launch.places, BATCH_LENGTH));
}

static void copy_issue(struct gpu_job *gpu_job, struct gpu_slice *slice, struct slice_scope *scope)
{
    const struct job *job = gpu_job->job;
    uint32_t size = dtype_size(job->destination.dtype);
    scope->places = lesser(job->walk.count - gpu_job->place, gpu_job->strategy.slice_places);
    if (job->walk.rank > 1 || !runs_are_contiguous(job, size) ||
        !driver_try(slice, job, gpu_job->place * size, scope->places * size))
        kernel_issue(slice, job, gpu_job->place, scope->places);
    gpu_job->place += scope->places;
    if (gpu_job->place == job->walk.count)
        gpu_job->pace = PACE_ISSUED;
}

const struct gpu_job_kind gpu_copy_kind = {.choose = copy_choose, .issue = copy_issue};
