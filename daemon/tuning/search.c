#include "daemon/tuning/search.h"

#include <stdlib.h>

/* To win a pair, a candidate needs less than this share of the time. */
#define WINNING_RATIO 0.98

static void search_add_duels(struct knob_search *search, uint32_t index, const struct knob *knob)
{
    uint64_t present = search->best.of[index], reach = search->limits.reach;
    for (uint32_t i = 0; i < MAX_CANDIDATES && knob->least << i <= knob->greatest; i++) {
        uint64_t value = knob->least << i;
        if (value != present && value <= present * reach && present <= value * reach) {
            search->duels[search->duel_count++] = (struct duel){index, value, false};
            search->findings[index].candidates++;
        }
    }
    search->duels[search->duel_count++] = (struct duel){index, present, true};
}

/* A knob that has not moved has no gain to measure. */
static void search_skip_idle_duels(struct knob_search *search)
{
    while (search->duel < search->duel_count &&
           search->duels[search->duel].rival == search->best.of[search->duels[search->duel].knob])
        search->duel++;
}

void search_start(struct knob_search *search, const struct device_info *info,
                  const struct knob_values *present, const struct search_limits *limits)
{
    *search = (struct knob_search){.limits = *limits};
    for (uint32_t i = 0; i < info->knob_count; i++) {
        const struct knob *knob = &info->knobs[i];
        search->findings[i].before = search->best.of[i] = knob_resolve(knob, present->of[i]);
        if (!knob->is_fixed)
            search_add_duels(search, i, knob);
    }
    search_skip_idle_duels(search);
}

/* The order is best, rival, rival, best and so on, so that neither always finds the caches warm. */
static bool search_is_at_rival(const struct knob_search *search)
{
    return (search->samples ^ search->samples / 2) & 1;
}

bool search_next(const struct knob_search *search, uint32_t *knob, struct knob_values *values)
{
    if (search->duel == search->duel_count)
        return false;
    const struct duel *duel = &search->duels[search->duel];
    *knob = duel->knob;
    *values = search->best;
    if (search_is_at_rival(search))
        values->of[duel->knob] = duel->rival;
    return true;
}

static void duel_end(struct knob_search *search, bool rival_wins)
{
    const struct duel *duel = &search->duels[search->duel++];
    if (rival_wins)
        search->best.of[duel->knob] = duel->rival;
    search->samples = search->losses = 0;
    search_skip_idle_duels(search);
}

static int ratios_compare(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* A gain that does not show again was luck, and the old value returns. */
static void duel_conclude_gain(struct knob_search *search, struct knob_finding *finding)
{
    qsort(search->ratios, search->limits.pairs, sizeof *search->ratios, ratios_compare);
    double speedup = search->ratios[search->limits.pairs / 2];
    bool holds = speedup * WINNING_RATIO > 1;
    finding->speedup = holds ? speedup : 0;
    duel_end(search, !holds);
}

void search_record(struct knob_search *search, uint64_t ns, uint64_t digest)
{
    const struct duel *duel = &search->duels[search->duel];
    struct knob_finding *finding = &search->findings[duel->knob];
    if (search->samples == 0)
        search->digest = digest;
    if (digest != search->digest) {
        finding->wrong++;
        duel_end(search, duel->measures_gain);
        return;
    }
    search->ns[search_is_at_rival(search)] = ns ? ns : 1;
    if (++search->samples % 2)
        return;
    uint32_t pairs = search->samples / 2;
    search->ratios[pairs - 1] = (double)search->ns[1] / (double)search->ns[0];
    search->losses += search->ratios[pairs - 1] >= WINNING_RATIO;
    if (!duel->measures_gain && search->losses > search->limits.losses)
        duel_end(search, false);
    else if (pairs == search->limits.pairs && duel->measures_gain)
        duel_conclude_gain(search, finding);
    else if (pairs == search->limits.pairs)
        duel_end(search, true);
}

uint32_t search_percent(const struct knob_search *search)
{
    uint32_t each = 2 * search->limits.pairs, all = search->duel_count * each;
    return all ? 100 * (search->duel * each + search->samples) / all : 0;
}
