/*
 * One slice of a copy or a fill. The driver moves contiguous bytes, on its copy engines where it
 * can. Everything else goes to a kernel, in the widest words that the views allow.
 */
#include "base/arithmetic.h"
#include "cuda/slice.h"
#include "cuda/task.h"

#define EVERY_BYTE UINT64_C(0x0101010101010101)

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

static bool driver_try(struct slice *slice, const struct job *job, uint64_t offset, uint64_t bytes)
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

/* Its lowest set bit bounds the words of this view. */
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

static void kernel_issue(struct slice *slice, const struct job *job, uint64_t first,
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

void copy_issue(struct task *task, struct slice *slice, struct piece *piece)
{
    const struct job *job = task->job;
    uint32_t size = dtype_size(job->destination.dtype);
    piece->places = lesser(job->walk.count - task->place, task->plan.slice_places);
    if (job->walk.rank > 1 || !runs_are_contiguous(job, size) ||
        !driver_try(slice, job, task->place * size, piece->places * size))
        kernel_issue(slice, job, task->place, piece->places);
    task->place += piece->places;
    if (task->place == job->walk.count)
        task->pace = TASK_ISSUED;
}
