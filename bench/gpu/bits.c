/*
 * gpuoffloadd --backend cuda -- gpu_bits [OPTION...]
 *
 * Compares every result of the GPU with the CPU device's, bit for bit, at a size where each warp
 * takes many tiles and on values whose sums depend on their order.
 */
#include "bench/gpu/campaign.h"
#include "bench/gpu/client.h"
#include "bench/gpu/trial.h"

static const struct grid_options chosen = {
    .types = "int8,float16,float32,float64",
    .widths = "3,384,5000",
    .means = "10,5000",
    .bins = "256",
    .only = "^(sum|exact_sum|moments|dot) float|^(mixed_dot|extrema|histogram:256) (int8|float32)",
};

static struct site on_gpu, on_cpu;
static uint64_t size;

static void start(const struct campaign *campaign)
{
    size = campaign->size;
    sites_open(client_connect(), &on_gpu, &on_cpu);
}

static struct finding examine(const struct grid_case *one)
{
    struct piece piece = piece_make(one, size, true);
    uint64_t copies = piece_copies_for(&piece, size);
    struct trial ours = trial_open(&on_gpu, &piece, copies);
    struct trial expected = trial_open(&on_cpu, &piece, copies);
    trial_run(&ours, 1);
    trial_run(&expected, 1);
    bool agrees = trial_agrees(&ours, &expected);
    trial_close(&ours);
    trial_close(&expected);
    piece_free(&piece);
    return (struct finding){agrees ? VERDICT_RIGHT : VERDICT_FAILED};
}

int main(int argc, char **argv)
{
    struct campaign campaign = campaign_parse(argc, argv, chosen);
    campaign_run(&campaign, start, examine);
    return campaign_conclude(&campaign, "have the CPU's bits");
}
