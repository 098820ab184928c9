#include "cuda/strategy.h"

#include "base/arithmetic.h"

/* The least that one access moves, from device memory and over the bus. */
#define DEVICE_SECTOR_BYTES 32
#define HOST_SECTOR_BYTES 128

static_assert(MAX_VECTOR_PLACES <= EXACT_MAX_ADDITIONS / 2, "exact sums are carried every slice");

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
        traffic->device_bytes += greater(size, lesser(distance, DEVICE_SECTOR_BYTES));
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

bool operand_is_contiguous(const struct operand *operand)
{
    return operand->strides[0] == dtype_size(operand->dtype);
}

bool job_has_plain_rows(const struct job *job)
{
    return job->walk.rank == 1 && !job->mask.dtype && operand_is_contiguous(&job->source);
}

static void divisors_make(struct divisor *divisors, const struct shape *shape)
{
    for (uint32_t i = 0; i + 1 < shape->rank; i++) {
        uint64_t extent = greater(shape->extents[i], 1), shift = log2_ceiling(extent);
        unsigned __int128 scaled = (unsigned __int128)SIGN_BIT << shift;
        divisors[i] = (struct divisor){(uint64_t)((scaled + extent - 1) / extent), shift};
    }
}

void launch_init(struct launch *launch, const struct job *job)
{
    *launch = (struct launch){.job = *job, .lane_stride = 1};
    divisors_make(launch->row_divisors, &job->rows);
    divisors_make(launch->walk_divisors, &job->walk);
}
