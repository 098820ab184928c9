/* Merges lists of the best values from pieces of an array. It needs no daemon, and compares bits,
 * so the caller's floating-point mode does not matter. */
#include <gpuoffload.h>
#include <inttypes.h>
#include <string.h>

#include "client/library/support/flags.h"
#include "client/library/support/report.h"
#include "client/library/support/sized_struct.h"
#include "compute/dtype.h"

/* One of the lists. Its memory need not be aligned, because MPI's is not. */
struct best_list {
    const struct gpuoffload_best *best;
    char *values, *positions;
    size_t value_size;
};

/* Entries are in order of their rank and then their position. */
struct best_entry {
    uint64_t rank, position;
};

static uint64_t infinity_bits(uint32_t dtype)
{
    if (dtype == DTYPE_FLOAT64)
        return INFINITY_BITS;
    return dtype == DTYPE_FLOAT32 ? 0x7f800000 : dtype == DTYPE_BFLOAT16 ? 0x7f80 : 0x7c00;
}

/* A greater value has a greater key. The two zeros are equal, and every NaN is above infinity. */
static uint64_t value_key(uint32_t dtype, uint64_t raw)
{
    if (!dtype_is_float(dtype))
        return dtype_widen(dtype, raw) ^ (dtype_is_unsigned(dtype) ? 0 : SIGN_BIT);
    uint64_t sign = UINT64_C(1) << (8 * dtype_size(dtype) - 1), magnitude = raw & (sign - 1);
    if (magnitude > infinity_bits(dtype))
        return UINT64_MAX;
    return raw & sign ? SIGN_BIT - magnitude : SIGN_BIT + magnitude;
}

static struct best_entry list_entry(const struct best_list *list, size_t index)
{
    uint64_t value, position;
    memcpy(&value, list->values + index * list->value_size, list->value_size);
    memcpy(&position, list->positions + index * sizeof position, sizeof position);
    uint64_t key =
        value_key(list->best->dtype, element_read((uintptr_t)&value, (uint32_t)list->value_size));
    if ((int64_t)position < 0)
        return (struct best_entry){UINT64_MAX, UINT64_MAX};
    return (struct best_entry){list->best->flags & GPUOFFLOAD_BEST_SMALLEST ? key : ~key, position};
}

static bool entry_precedes(struct best_entry a, struct best_entry b)
{
    return a.rank < b.rank || (a.rank == b.rank && a.position < b.position);
}

static struct best_list best_list_at(const struct gpuoffload_best *best, size_t index)
{
    size_t size = dtype_size(best->dtype), first = index * best->k;
    return (struct best_list){best, (char *)best->values + first * size,
                              (char *)best->positions + first * sizeof(int64_t), size};
}

static int best_read(struct gpuoffload_best *best, const struct gpuoffload_best *given)
{
    if (!given)
        return report_null("the lists");
    int status = sized_read(best, given, SIZED(gpuoffload_best, positions));
    if (status == 0)
        status = flags_check(best->flags, GPUOFFLOAD_BEST_SMALLEST, "flags of the lists");
    if (status < 0)
        return status;
    if (!dtype_is_valid(best->dtype))
        return report(-EINVAL, "the values' type, %d, is unknown", (int)best->dtype);
    if (best->list_count > 0 && best->k > 0 && (!best->values || !best->positions))
        return report_null("the values or the positions");
    for (size_t index = 0; best->k > 1 && index < best->list_count; index++) {
        struct best_list list = best_list_at(best, index);
        for (size_t i = 1; i < best->k; i++)
            if (entry_precedes(list_entry(&list, i), list_entry(&list, i - 1)))
                return report(
                    -EINVAL, "list %zu is out of order at entry %zu: the %s must come first", index,
                    i, best->flags & GPUOFFLOAD_BEST_SMALLEST ? "smallest" : "largest");
    }
    return 0;
}

/* It counts how many entries stay from each list, and then merges from the back, in place. */
static void list_merge(const struct best_list *into, const struct best_list *other)
{
    size_t own = 0, others = 0;
    while (own + others < into->best->k) {
        if (others < other->best->k &&
            entry_precedes(list_entry(other, others), list_entry(into, own)))
            others++;
        else
            own++;
    }
    while (others > 0) {
        bool is_own =
            own > 0 && entry_precedes(list_entry(other, others - 1), list_entry(into, own - 1));
        const struct best_list *list = is_own ? into : other;
        size_t from = is_own ? --own : --others, to = own + others, size = into->value_size;
        memmove(into->values + to * size, list->values + from * size, size);
        memmove(into->positions + to * sizeof(int64_t), list->positions + from * sizeof(int64_t),
                sizeof(int64_t));
    }
}

int gpuoffload_best_merge(const struct gpuoffload_best *best, const struct gpuoffload_best *other)
{
    struct gpuoffload_best into = {0}, from = {0};
    int status = best_read(&into, best);
    if (status == 0)
        status = best_read(&from, other);
    if (status < 0)
        return status;
    if (into.dtype != from.dtype)
        return report(-EINVAL, "lists of %s cannot merge with lists of %s", dtype_name(into.dtype),
                      dtype_name(from.dtype));
    if (into.flags != from.flags)
        return report(-EINVAL,
                      "lists of the smallest values cannot merge with those of the largest");
    if (into.list_count != from.list_count)
        return report(-EINVAL, "%zu lists cannot merge with %zu", into.list_count, from.list_count);
    for (size_t index = 0; into.k > 0 && from.k > 0 && index < into.list_count; index++) {
        struct best_list own = best_list_at(&into, index), others = best_list_at(&from, index);
        list_merge(&own, &others);
    }
    return 0;
}
