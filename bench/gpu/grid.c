/*
 * gpuoffloadd --backend cuda -- gpu_grid [OPTION...]
 *
 * Times each case of the grid through the daemon, in turn with a plain read, and checks its answer
 * against what the CPU device makes of one piece. The exit status is 1 if a case failed; a missed
 * target is only printed.
 */
#include <math.h>
#include <stdio.h>

#include "bench/gpu/campaign.h"
#include "bench/gpu/ceiling.h"
#include "bench/gpu/client.h"
#include "bench/gpu/grid_report.h"
#include "bench/gpu/trial.h"

#define NARROWEST_COUNTED 4

/* A sample queues calls for about this long, so that the wait for the last is a small part. */
#define SAMPLE_NS 3e6
#define MAX_QUEUED 8

/* A GPU takes a while to raise its clocks. */
#define WARM_UP_READS 500
#define FLOAT64_ROUNDS 256

static struct site on_gpu, on_cpu;
static uint64_t size;
static bool is_simulated;
static double slow_float64_rate; /* 0 on a card whose float64 is fast */

static void start(const struct campaign *campaign)
{
    struct gpuoffload *gpu = client_connect();
    size = campaign->size;
    is_simulated = client_gpu_is_simulated(gpu);
    sites_open(gpu, &on_gpu, &on_cpu);
    ceiling_open(gpuoffload_device_default(gpu), size);
    ceiling_read_rate(is_simulated ? 1 : WARM_UP_READS);
    ceiling_float64_rate(1);
    double float64_rate = ceiling_float64_rate(is_simulated ? 1 : FLOAT64_ROUNDS);
    slow_float64_rate = ceiling_float64_is_slow() ? float64_rate : 0;
    if (!is_simulated)
        printf("A plain read runs at %.0f GB/s, and float64 at %.0f billion additions a second.\n",
               ceiling_read_rate(MAX_QUEUED), float64_rate);
}

/* The fewest float64 operations and conversions that the bits of the result need, per element. */
static double float64_operations(const struct grid_case *one)
{
    bool is_narrow = gpuoffload_dtype_size(one->dtype) <= 2;
    double conversion = one->dtype != GPUOFFLOAD_FLOAT64;
    if (one->ops == GPUOFFLOAD_SUM)
        return one->dtype >= GPUOFFLOAD_FLOAT32 ? conversion + 1 : 0;
    if (one->ops & GPUOFFLOAD_STD) /* subtract, square and add; and the sum of wide floats */
        return conversion + 3 + (one->dtype >= GPUOFFLOAD_FLOAT32);
    if (one->ops != GPUOFFLOAD_DOT ||
        (is_narrow && one->dtype == one->other && one->dtype != GPUOFFLOAD_FLOAT16))
        return 0;
    bool shares_other = one->layout == LAYOUT_ROWS || one->layout == LAYOUT_COLUMNS;
    bool can_fuse =
        (is_narrow || one->dtype == GPUOFFLOAD_FLOAT32) && one->other != GPUOFFLOAD_FLOAT64;
    return conversion + (!shares_other && one->other != GPUOFFLOAD_FLOAT64) + (can_fuse ? 1 : 2);
}

static double median_of_three(const double *samples)
{
    return fmax(fmin(samples[0], samples[1]), fmin(fmax(samples[0], samples[1]), samples[2]));
}

/* Each side first makes an untimed call, which pays for the GPU's switch from the other's context.
 */
static struct finding trial_time(const struct trial *trial)
{
    double ours_ns[3], rates[3];
    for (int i = 0; i < 3; i++) {
        unsigned queued = (unsigned)fmin(ceil(SAMPLE_NS / (double)trial_run(trial, 1)), MAX_QUEUED);
        ours_ns[i] = (double)trial_run(trial, queued) / queued;
        ceiling_read_rate(1);
        rates[i] = ceiling_read_rate(MAX_QUEUED);
    }
    const struct piece *piece = trial->piece;
    double ours = median_of_three(ours_ns);
    double read =
        (double)piece_traffic(piece, trial->copies, NARROWEST_COUNTED) / median_of_three(rates);
    double operations = float64_operations(piece->of) * (double)(piece->count * trial->copies);
    double ceiling = slow_float64_rate > 0 ? fmax(read, operations / slow_float64_rate) : 0;
    return (struct finding){VERDICT_RIGHT, read / ours, ceiling / ours};
}

static struct finding examine(const struct grid_case *one)
{
    struct piece piece = piece_make(one, size, false);
    struct trial ours = trial_open(&on_gpu, &piece, piece_copies_for(&piece, size));
    struct trial expected = trial_open(&on_cpu, &piece, 1);
    trial_run(&ours, 1);
    trial_run(&expected, 1);
    struct finding finding = is_simulated ? (struct finding){VERDICT_RIGHT} : trial_time(&ours);
    if (!trial_agrees(&ours, &expected))
        finding = (struct finding){VERDICT_FAILED};
    trial_close(&ours);
    trial_close(&expected);
    piece_free(&piece);
    return finding;
}

int main(int argc, char **argv)
{
    struct campaign campaign = campaign_parse(argc, argv, (struct grid_options){0});
    campaign_run(&campaign, start, examine);
    grid_report(&campaign);
    return campaign_conclude(&campaign, "have right answers");
}
