#include "bench/gpu/trial.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/arithmetic.h"
#include "base/clock.h"
#include "bench/gpu/client.h"
#include "bench/gpu/fatal.h"
#include "compute/portable.h"

#define COMPARED_AT_ONCE (UINT64_C(1) << 22)

/* As a share of the largest result. */
#define ROUNDING 1e-9

void sites_open(struct gpuoffload *gpu, struct site *on_gpu, struct site *on_cpu)
{
    *on_gpu = (struct site){gpu, gpuoffload_default_stream(gpu)};
    *on_cpu = (struct site){gpu};
    client_check(gpuoffload_stream_new(gpu, gpuoffload_device_count(gpu) - 1, &on_cpu->stream));
}

struct gpuoffload_view vector_new(const struct site *site, enum gpuoffload_dtype dtype,
                                  uint64_t count)
{
    struct gpuoffload_buffer *buffer;
    client_check(gpuoffload_device_buffer_new(site->gpu, gpuoffload_stream_device(site->stream),
                                              count * gpuoffload_dtype_size(dtype), &buffer));
    return gpuoffload_vector(buffer, dtype, count);
}

struct gpuoffload_view vector_repeated(const struct site *site, enum gpuoffload_dtype dtype,
                                       const void *data, uint64_t count, uint64_t copies)
{
    if (!data)
        return (struct gpuoffload_view){0};
    struct gpuoffload_view whole = vector_new(site, dtype, count * copies);
    client_check(gpuoffload_upload(site->stream, whole.buffer, 0, data,
                                   count * gpuoffload_dtype_size(dtype)));
    if (copies == 1)
        return whole;
    struct gpuoffload_view all =
        gpuoffload_array(whole.buffer, dtype, 2, (uint64_t[]){copies, count});
    struct gpuoffload_view rest = gpuoffload_slice(all, 0, 1, copies - 1, 1), first = rest;
    first.offset = 0;
    first.strides[0] = 0;
    client_check(gpuoffload_copy(site->stream, rest, first, NULL));
    return whole;
}

/* The piece's offsets depend only on their mean, and those of fewer copies are a prefix. */
static struct gpuoffload_view offsets_find(struct site *site, const struct piece *piece,
                                           uint64_t copies)
{
    uint64_t count = copies * piece->lines + 1;
    struct kept_offsets *kept = site->kept;
    while (kept->mean && kept->mean != piece->of->width && kept < &site->kept[MAX_KEPT_OFFSETS - 1])
        kept++;
    if (kept->mean != piece->of->width || kept->view.shape[0] < count) {
        int64_t *offsets = allocate(count, sizeof *offsets);
        for (uint64_t i = 0; i < count; i++)
            offsets[i] = i < piece->lines ? piece->offsets[i]
                                          : offsets[i - piece->lines] + (int64_t)piece->count;
        gpuoffload_buffer_free(kept->view.buffer);
        kept->view = vector_repeated(site, GPUOFFLOAD_INT64, offsets, count, 1);
        kept->mean = piece->of->width;
        free(offsets);
    }
    return gpuoffload_slice(kept->view, 0, 0, count, 1);
}

struct trial trial_open(struct site *site, const struct piece *piece, uint64_t copies)
{
    const struct grid_case *of = piece->of;
    uint64_t rows = copies * piece->lines, results = piece_result_count(piece, copies);
    struct trial trial = {piece, copies, site};
    trial.source = vector_repeated(site, of->dtype, piece->values, piece->count, copies);
    trial.other = vector_repeated(site, of->other, piece->other, piece->other_count,
                                  of->layout == LAYOUT_ROWS ? 1 : copies);
    trial.mask = vector_repeated(site, GPUOFFLOAD_BOOL, piece->mask, piece->count, copies);
    trial.edges = vector_repeated(site, GPUOFFLOAD_FLOAT64, piece->edges, of->bins + 1, 1);
    if (of->layout == LAYOUT_ROWS || of->layout == LAYOUT_COLUMNS)
        trial.source =
            gpuoffload_array(trial.source.buffer, of->dtype, 2, (uint64_t[]){rows, of->width});
    if (of->layout == LAYOUT_COLUMNS && of->other)
        trial.other = gpuoffload_array(trial.other.buffer, of->other, 2, (uint64_t[]){rows, 1});
    if (of->layout == LAYOUT_SEGMENTS)
        trial.offsets = offsets_find(site, piece, copies);
    if (of->bins)
        trial.outputs[trial.output_count++].view = vector_new(site, GPUOFFLOAD_INT64, results);
    for (uint32_t rest = of->ops; rest; rest &= rest - 1) {
        enum gpuoffload_op op = rest & -rest;
        trial.outputs[trial.output_count++] = (struct gpuoffload_output){
            op, vector_new(site, gpuoffload_op_dtype(op, of->dtype), results)};
    }
    return trial;
}

void trial_close(struct trial *trial)
{
    gpuoffload_buffer_free(trial->source.buffer);
    gpuoffload_buffer_free(trial->other.buffer);
    gpuoffload_buffer_free(trial->mask.buffer);
    gpuoffload_buffer_free(trial->edges.buffer);
    for (unsigned i = 0; i < trial->output_count; i++)
        gpuoffload_buffer_free(trial->outputs[i].view.buffer);
}

static int trial_submit(const struct trial *trial)
{
    const struct grid_case *of = trial->piece->of;
    uint32_t flags = of->layout == LAYOUT_NANS ? GPUOFFLOAD_SKIP_NAN : 0;
    if (of->bins) {
        struct gpuoffload_histogram_options options = {sizeof options, flags, .edges = trial->edges,
                                                       .mask = trial->mask};
        if (!of->explicit_edges) {
            options.low = trial->piece->low;
            options.high = trial->piece->high;
        }
        return gpuoffload_histogram(trial->site->stream, trial->outputs[0].view, trial->source,
                                    &options, NULL);
    }
    struct gpuoffload_reduce_options options = {
        .size = sizeof options,
        .flags = flags | (of->exact ? GPUOFFLOAD_EXACT : 0) |
                 (trial->source.rank == 2 ? GPUOFFLOAD_ALONG_AXIS : 0),
        .axis = of->layout == LAYOUT_ROWS,
        .second = trial->other,
        .mask = trial->mask,
        .segments = trial->offsets,
        .outputs = trial->outputs,
        .output_count = trial->output_count,
    };
    return gpuoffload_reduce(trial->site->stream, trial->source, of->ops, &options, NULL);
}

uint64_t trial_run(const struct trial *trial, unsigned queued)
{
    uint64_t start = clock_now_ns();
    for (unsigned i = 0; i < queued; i++)
        client_check(trial_submit(trial));
    client_check(gpuoffload_stream_wait(trial->site->stream, GPUOFFLOAD_FOREVER));
    return clock_now_ns() - start;
}

static uint64_t *results_read(const struct trial *trial, unsigned output, uint64_t first,
                              uint64_t count)
{
    uint64_t *results = allocate(count, sizeof *results);
    client_check(gpuoffload_download(trial->site->stream, trial->outputs[output].view.buffer,
                                     first * sizeof *results, results, count * sizeof *results));
    return results;
}

/* Compares `count` results from `first` with those of `expected` from `expected_first`. */
static bool results_agree(const struct trial *ours, const struct trial *expected, unsigned output,
                          uint64_t first, uint64_t expected_first, uint64_t count)
{
    enum gpuoffload_op op = ours->outputs[output].op;
    bool is_derived = ours->copies != expected->copies && !piece_results_repeat(ours->piece);
    bool adds_up = !op || op & (GPUOFFLOAD_SUM | GPUOFFLOAD_DOT | GPUOFFLOAD_COUNT_NONZERO);
    bool rounds = is_derived && ours->outputs[output].view.dtype == GPUOFFLOAD_FLOAT64 &&
                  !(op & (GPUOFFLOAD_MIN | GPUOFFLOAD_MAX));
    uint64_t factor = is_derived && adds_up ? ours->copies : 1, i = 0;
    uint64_t *got = results_read(ours, output, first, count);
    uint64_t *right = results_read(expected, output, expected_first, count);
    double tolerance = 0;
    for (uint64_t j = 0; rounds && j < count; j++) {
        right[j] = bits_from_double(double_from_bits(right[j]) * (double)factor);
        tolerance = fmax(tolerance, fabs(double_from_bits(right[j])) * ROUNDING);
    }
    for (uint64_t j = 0; !rounds && j < count; j++)
        right[j] *= factor;
    while (i < count &&
           (got[i] == right[i] ||
            (rounds && fabs(double_from_bits(got[i]) - double_from_bits(right[i])) <= tolerance)))
        i++;
    if (i < count)
        printf("%s: %s %" PRIu64 " has the bits %016" PRIx64 ", and the CPU gives %016" PRIx64 "\n",
               ours->piece->of->name, op ? gpuoffload_op_name(op) : "cell", first + i, got[i],
               right[i]);
    free(got);
    free(right);
    return i == count;
}

bool trial_agrees(const struct trial *ours, const struct trial *expected)
{
    uint64_t count = piece_result_count(expected->piece, expected->copies);
    uint64_t last = piece_result_count(ours->piece, ours->copies) - count;
    for (unsigned output = 0; output < ours->output_count; output++) {
        for (uint64_t first = 0; first < count; first += COMPARED_AT_ONCE) {
            uint64_t some = lesser(count - first, COMPARED_AT_ONCE);
            if (!results_agree(ours, expected, output, first, first, some) ||
                (last > 0 && !results_agree(ours, expected, output, last + first, first, some)))
                return false;
        }
    }
    return true;
}
