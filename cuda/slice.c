#include "cuda/slice.h"

#include "base/arithmetic.h"
#include "base/clock.h"
#include "cuda/pinning.h"

/* Whether to go on with `action`, which is then what a failure is blamed on. */
static bool slice_attempt(struct gpu_slice *slice, const char *action)
{
    if (slice->result)
        return false;
    slice->action = action;
    return true;
}

void slice_begin(struct gpu_slice *slice, bool timed)
{
    slice->result = CUDA_SUCCESS;
    if (timed && slice_attempt(slice, "recording an event"))
        slice->result = slice->gpu->driver->event_record(slice->started, slice->stream);
}

CUresult slice_end(struct gpu_slice *slice, bool timed)
{
    return slice->gpu->driver->event_record(timed ? slice->stopped : slice->done, slice->stream);
}

CUresult slice_query(const struct gpu_slice *slice, uint64_t *busy_ns)
{
    const struct driver *driver = slice->gpu->driver;
    CUresult result = driver->event_query(busy_ns ? slice->stopped : slice->done);
    if (result || !busy_ns || slice->result)
        return result;
    float milliseconds = 0;
    result = driver->event_elapsed(&milliseconds, slice->started, slice->stopped);
    if (milliseconds > 0)
        *busy_ns += (uint64_t)((double)milliseconds * (double)NS_PER_MS);
    return result;
}

void slice_launch_blocks(struct gpu_slice *slice, enum kernel kernel, const void *parameter,
                         uint32_t blocks, uint32_t block_threads, uint32_t shared_bytes)
{
    void *arguments[] = {(void *)parameter};
    if (slice_attempt(slice, "launching a kernel"))
        slice->result =
            slice->gpu->driver->launch(slice->gpu->functions[kernel], blocks, 1, 1, block_threads,
                                       1, 1, shared_bytes, slice->stream, arguments, NULL);
}

void slice_launch(struct gpu_slice *slice, enum kernel kernel, const struct launch *launch,
                  uint64_t threads)
{
    slice_launch_blocks(slice, kernel, launch, divide_up(threads, BLOCK_THREADS), BLOCK_THREADS, 0);
}

void slice_upload(struct gpu_slice *slice, uint64_t device, const void *host, uint64_t size)
{
    for (uint64_t done = 0, part; done < size; done += part) {
        const char *from = (const char *)host + done;
        part = bytes_before_cut(from, size - done);
        if (slice_attempt(slice, "copying to the GPU"))
            slice->result = slice->gpu->driver->upload(device + done, from, part, slice->stream);
    }
}

void slice_download(struct gpu_slice *slice, void *host, uint64_t device, uint64_t size)
{
    for (uint64_t done = 0, part; done < size; done += part) {
        char *to = (char *)host + done;
        part = bytes_before_cut(to, size - done);
        if (slice_attempt(slice, "copying from the GPU"))
            slice->result = slice->gpu->driver->download(to, device + done, part, slice->stream);
    }
}

void slice_copy(struct gpu_slice *slice, uint64_t destination, uint64_t source, uint64_t size)
{
    if (slice_attempt(slice, "copying within the GPU"))
        slice->result = slice->gpu->driver->copy(destination, source, size, slice->stream);
}

void slice_fill(struct gpu_slice *slice, uint64_t address, uint8_t byte, uint64_t size)
{
    if (slice_attempt(slice, "filling GPU memory"))
        slice->result = slice->gpu->driver->fill(address, byte, size, slice->stream);
}
