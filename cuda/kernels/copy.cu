/*
 * Copies and fills between strided views, in words of 1 to 16 bytes. The host picks the widest
 * word that the views allow and restates the job in those words; a fill's `value` is repeated
 * over all its 64 bits.
 */
#include "cuda/kernels/batch.cuh"

template <typename Word>
DEVICE_INLINE void words_copy(const launch &launch, Word pattern)
{
    const job &job = launch.job;
    batch batch =
        batch_at(launch.first_place, blockIdx.x * BLOCK_THREADS * BATCH_LENGTH + threadIdx.x,
                 BLOCK_THREADS, launch.places);
    batch_words addresses;
    Word words[BATCH_LENGTH];
    batch_each([&](int i) { words[i] = pattern; });
    if (job.kind == JOB_COPY) {
        batch_offsets(addresses, batch, launch, job.source.address, job.source.strides);
        batch_each([&](int i) {
            if (batch.has(i))
                words[i] = *pointer_to<const Word>(addresses[i]);
        });
    }
    batch_offsets(addresses, batch, launch, job.destination.address, job.destination.strides);
    batch_each([&](int i) {
        if (batch.has(i))
            *pointer_to<Word>(addresses[i]) = words[i];
    });
}

KERNEL(copy_1, 3)
{
    words_copy<uint8_t>(launch, launch.job.fill.value);
}

KERNEL(copy_2, 3)
{
    words_copy<uint16_t>(launch, launch.job.fill.value);
}

KERNEL(copy_4, 3)
{
    words_copy<uint32_t>(launch, launch.job.fill.value);
}

KERNEL(copy_8, 3)
{
    words_copy<uint64_t>(launch, launch.job.fill.value);
}

KERNEL(copy_16, 2)
{
    words_copy<ulonglong2>(launch, {launch.job.fill.value, launch.job.fill.value});
}
