#include "cuda/strategy.h"

#include "base/arithmetic.h"

/* The least that one access moves over the bus. */
#define HOST_SECTOR_BYTES 128

/*
 * An RTX 4090, whose float64 is 64 times slower than its float32, does about 2.5 float64 operations
 * while it reads 4 bytes. At equal speeds that would be this many for each byte.
 */
#define FLOAT32_OPERATIONS_PER_BYTE 40

static_assert(MAX_TYPED_PLACES <= EXACT_MAX_ADDITIONS / 2, "exact sums are carried every slice");

void traffic_add(struct traffic *traffic, const struct operand *operand, bool columns)
{
    if (!operand->dtype)
        return;
    uint64_t size = dtype_size(operand->dtype);
    uint64_t distance = stride_distance(columns ? operand->row_strides[0] : operand->strides[0]);
    traffic->bytes += size;
    if (operand->host)
        traffic->host_bytes += greater(size, lesser(distance, HOST_SECTOR_BYTES));
    else
        traffic->device_bytes += greater(size, lesser(distance, SECTOR_BYTES));
}

struct traffic traffic_of_inputs(const struct job *job, bool columns)
{
    struct traffic traffic = {0};
    traffic_add(&traffic, &job->source, columns);
    traffic_add(&traffic, &job->second, columns);
    traffic_add(&traffic, &job->mask, columns);
    return traffic;
}

uint64_t places_that_fit(const struct tuning *tuning, struct traffic traffic,
                         uint64_t time_as_bytes, uint64_t passes, uint64_t most)
{
    uint64_t places = lesser(most, tuning->slice_bytes / greater(traffic.bytes, 1));
    places = lesser(places,
                    tuning->device_bytes / (greater(traffic.device_bytes, time_as_bytes) * passes));
    if (traffic.host_bytes)
        places = lesser(places, tuning->host_bytes / (traffic.host_bytes * passes));
    return greater(power_floor(places), TILE_LENGTH);
}

uint64_t float64_time_as_bytes(const struct tuning *tuning, uint64_t operations)
{
    return operations * tuning->float64_slowness / FLOAT32_OPERATIONS_PER_BYTE;
}

bool operand_is_contiguous(const struct operand *operand)
{
    return operand->strides[0] == dtype_size(operand->dtype);
}

static bool operand_can_pack(const struct operand *operand)
{
    if (!operand->dtype)
        return true;
    uint64_t size = dtype_size(operand->dtype), alignments = operand->address;
    for (uint32_t i = 0; i < MAX_RANK; i++)
        alignments |= (uint64_t)operand->row_strides[i];
    return size < 8 && operand_is_contiguous(operand) && alignments % (GROUP_SLOTS * size) == 0;
}

bool job_can_pack(const struct job *job)
{
    return !job->offsets.dtype && operand_can_pack(&job->source) &&
           operand_can_pack(&job->second) && operand_can_pack(&job->mask);
}

void divisors_make(struct divisor *divisors, const struct shape *shape)
{
    for (uint32_t i = 0; i + 1 < shape->rank; i++) {
        uint64_t extent = greater(shape->extents[i], 1), shift = log2_ceiling(extent);
        unsigned __int128 scaled = (unsigned __int128)SIGN_BIT << shift;
        divisors[i] = (struct divisor){(uint64_t)((scaled + extent - 1) / extent), shift};
    }
}

void launch_init(struct launch *launch, const struct job *job)
{
    *launch = (struct launch){.job = *job,
                              .lane_stride = 1,
                              .source_size = dtype_size(job->source.dtype),
                              .second_size = dtype_size(job->second.dtype)};
    divisors_make(launch->row_divisors, &job->rows);
    divisors_make(launch->walk_divisors, &job->walk);
}
