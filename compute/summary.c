#include "compute/summary.h"

#include <errno.h>
#include <inttypes.h>

#define LATEST_FORMAT 2

enum partial_flag {
    PARTIAL_SKIP_NAN = 1 << 0,
    PARTIAL_EXACT = 1 << 1,
};

/* Byte offsets. Every number is little-endian, and the bytes between fields are zero. */
enum partial_layout {
    AT_MAGIC = 0,
    AT_VERSION = 4,
    AT_DTYPE = 8,
    AT_OPS = 12,
    AT_FLAGS = 16,
    AT_DDOF = 20,
    AT_LENGTH = 24,
    AT_STATE = 32,
    AT_DIGITS = 144,
    AT_SPECIALS = 416,
    AT_REAL_DDOF = 424, /* format 2 */
    AT_CHECKSUM = 504,
};

#define STATE_WORDS 14

_Static_assert(sizeof(struct state) == 8 * STATE_WORDS, "a new accumulator needs a new format");

static const uint8_t magic[4] = {'G', 'O', 'P', 'R'};

static void number_put(uint8_t *bytes, size_t size, uint64_t value)
{
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)(value >> 8 * i);
}

static uint64_t number_get(const uint8_t *bytes, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value |= (uint64_t)bytes[i] << 8 * i;
    return value;
}

/* FNV-1a. */
static uint64_t partial_checksum(const uint8_t *bytes)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < AT_CHECKSUM; i++)
        hash = (hash ^ bytes[i]) * UINT64_C(0x100000001b3);
    return hash;
}

int summary_finish(const struct recipe *recipe, const struct state *state,
                   const struct exact *exact, uint64_t values[OP_END], struct error *error)
{
    if (recipe->ops & OPS_EXTREMA && state->count == 0)
        return error_set(error, -EDOM, "%s is undefined: the array is empty or nothing is selected",
                         op_name((uint32_t)__builtin_ctz(recipe->ops & OPS_EXTREMA)));
    if (recipe_overflows(recipe, state))
        return error_set(error, -EOVERFLOW, "the sum, about %.6g, does not fit %s",
                         int128_to_double(state->integer_sum),
                         dtype_name(dtype_wide(recipe->dtype)));
    double exact_sum = recipe->needs & NEED_EXACT ? exact_round(exact) : 0;
    int count = 0;
    for (uint32_t ops = recipe->ops; ops; ops &= ops - 1)
        values[count++] = op_finish((uint32_t)__builtin_ctz(ops), recipe, state, exact_sum);
    return count;
}

bool summary_can_fail(const struct recipe *recipe, uint64_t length, bool may_skip)
{
    if (recipe->ops & OPS_EXTREMA && (may_skip || length == 0))
        return true;
    return recipe_can_overflow(recipe, length);
}

static int summary_check_alike(const struct summary *left, const struct summary *right,
                               struct error *error)
{
    const struct recipe *a = &left->recipe, *b = &right->recipe;
    if (a->dtype != b->dtype)
        return error_set(error, -EINVAL, "cannot merge partial results of %s and %s",
                         dtype_name(a->dtype), dtype_name(b->dtype));
    if (a->ops != b->ops)
        return error_set(error, -EINVAL, "cannot merge partial results: only one has %s",
                         op_name((uint32_t)__builtin_ctz(a->ops ^ b->ops)));
    if (a->ddof != b->ddof)
        return error_set(error, -EINVAL, "cannot merge partial results with ddof %.17g and %.17g",
                         a->ddof, b->ddof);
    if (a->needs != b->needs || left->skip_nan != right->skip_nan)
        return error_set(error, -EINVAL, "cannot merge partial results: only one %s",
                         a->needs != b->needs ? "is exact" : "skips NaNs");
    if (right->length > MAX_ELEMENTS - left->length)
        return error_set(error, -EINVAL,
                         "cannot merge partial results of %" PRIu64 " and %" PRIu64
                         " elements: the limit is 2^62",
                         left->length, right->length);
    return 0;
}

int summary_merge(struct summary *left, const struct summary *right, struct error *error)
{
    int status = summary_check_alike(left, right, error);
    if (status < 0)
        return status;
    struct state moved = right->state;
    if (moved.min.place != EXTREMUM_NONE)
        moved.min.place += 2 * left->length;
    if (moved.max.place != EXTREMUM_NONE)
        moved.max.place += 2 * left->length;
    state_merge(&left->state, &moved, left->recipe.needs);
    if (left->recipe.needs & NEED_EXACT)
        exact_merge(&left->exact, &right->exact);
    left->length += right->length;
    return 0;
}

/* Merging into an empty state drops what was not needed, and the signs of zeros. */
static struct state state_canonical(const struct state *state, uint32_t needs)
{
    struct state clean = state_empty();
    state_merge(&clean, state, needs);
    double *const sums[] = {&clean.sum, &clean.deviations, &clean.magnitudes, &clean.squares,
                            &clean.products};
    for (size_t i = 0; i < sizeof sums / sizeof *sums; i++)
        *sums[i] = double_from_bits(bits_canonical(*sums[i]));
    return clean;
}

void summary_encode(const struct summary *summary, uint8_t bytes[PARTIAL_SIZE])
{
    const struct recipe *recipe = &summary->recipe;
    bool exact = recipe->needs & NEED_EXACT;
    memset(bytes, 0, PARTIAL_SIZE);
    memcpy(bytes + AT_MAGIC, magic, sizeof magic);
    bool is_whole =
        recipe->ddof >= 0 && recipe->ddof <= UINT32_MAX && recipe->ddof == floor(recipe->ddof);
    number_put(bytes + AT_VERSION, 4, is_whole ? 1 : 2);
    number_put(bytes + AT_DTYPE, 4, recipe->dtype);
    number_put(bytes + AT_OPS, 4, recipe->ops);
    number_put(bytes + AT_FLAGS, 4,
               (summary->skip_nan ? PARTIAL_SKIP_NAN : 0) | (exact ? PARTIAL_EXACT : 0));
    if (is_whole)
        number_put(bytes + AT_DDOF, 4, (uint32_t)recipe->ddof);
    else
        number_put(bytes + AT_REAL_DDOF, 8, bits_from_double(recipe->ddof));
    number_put(bytes + AT_LENGTH, 8, summary->length);
    struct state state = state_canonical(&summary->state, recipe->needs);
    uint64_t words[STATE_WORDS];
    memcpy(words, &state, sizeof words);
    for (size_t i = 0; i < STATE_WORDS; i++)
        number_put(bytes + AT_STATE + 8 * i, 8, words[i]);
    for (size_t i = 0; exact && i < EXACT_LIMBS; i++)
        number_put(bytes + AT_DIGITS + 4 * i, 4, summary->exact.limbs[i]);
    number_put(bytes + AT_SPECIALS, 4, exact ? summary->exact.specials : 0);
    number_put(bytes + AT_CHECKSUM, 8, partial_checksum(bytes));
}

static bool extremum_is_possible(const struct summary *summary, struct extremum winner, bool needed)
{
    if (!needed || summary->state.count == 0)
        return winner.place == EXTREMUM_NONE && winner.rank == EXTREMUM_NONE;
    return winner.place / 2 < summary->length;
}

static bool summary_is_possible(const struct summary *summary)
{
    const struct state *state = &summary->state;
    uint32_t needs = summary->recipe.needs;
    return isfinite(summary->recipe.ddof) && summary->length <= MAX_ELEMENTS &&
           state->count <= summary->length && state->nonzero <= state->count &&
           state->nans <= summary->length && summary->exact.specials <= EXACT_NAN &&
           !(state->deviations < 0) && !(state->magnitudes < 0) && !(state->squares < 0) &&
           extremum_is_possible(summary, state->min, needs & NEED_MIN) &&
           extremum_is_possible(summary, state->max, needs & NEED_MAX);
}

static int recipe_decode(struct summary *summary, const uint8_t *bytes, struct error *error)
{
    struct recipe *recipe = &summary->recipe;
    uint32_t flags = (uint32_t)number_get(bytes + AT_FLAGS, 4);
    recipe->dtype = (uint32_t)number_get(bytes + AT_DTYPE, 4);
    recipe->ops = (uint32_t)number_get(bytes + AT_OPS, 4);
    recipe->ddof = number_get(bytes + AT_VERSION, 4) == 1
                       ? (double)number_get(bytes + AT_DDOF, 4)
                       : double_from_bits(number_get(bytes + AT_REAL_DDOF, 8));
    if (!dtype_is_valid(recipe->dtype) || recipe->ops & ~OPS_ALL ||
        flags & ~(PARTIAL_SKIP_NAN | PARTIAL_EXACT))
        return error_set(error, -EOPNOTSUPP,
                         "a partial result with type %u, operations %#x and flags %#x needs a "
                         "newer library",
                         recipe->dtype, recipe->ops, flags);
    recipe->needs = recipe_needs(recipe->ops, recipe->dtype, flags & PARTIAL_EXACT);
    summary->skip_nan = flags & PARTIAL_SKIP_NAN;
    return 0;
}

int summary_decode(struct summary *summary, const uint8_t bytes[PARTIAL_SIZE], struct error *error)
{
    if (memcmp(bytes + AT_MAGIC, magic, sizeof magic) != 0)
        return error_set(error, -EINVAL, "not a partial result: it does not start with GOPR");
    uint64_t version = number_get(bytes + AT_VERSION, 4);
    if (version < 1 || version > LATEST_FORMAT)
        return error_set(error, -EOPNOTSUPP,
                         "a partial result has format %" PRIu64 ", and this library reads 1 to %d",
                         version, LATEST_FORMAT);
    if (number_get(bytes + AT_CHECKSUM, 8) != partial_checksum(bytes))
        return error_set(error, -EINVAL, "a partial result is damaged: its checksum is wrong");
    int status = recipe_decode(summary, bytes, error);
    if (status < 0)
        return status;
    summary->length = number_get(bytes + AT_LENGTH, 8);
    uint64_t words[STATE_WORDS];
    for (size_t i = 0; i < STATE_WORDS; i++)
        words[i] = number_get(bytes + AT_STATE + 8 * i, 8);
    memcpy(&summary->state, words, sizeof words);
    for (size_t i = 0; i < EXACT_LIMBS; i++)
        summary->exact.limbs[i] = number_get(bytes + AT_DIGITS + 4 * i, 4);
    uint64_t *top = &summary->exact.limbs[EXACT_LIMBS - 1];
    *top = dtype_widen(DTYPE_INT32, *top);
    summary->exact.specials = number_get(bytes + AT_SPECIALS, 4);
    if (!summary_is_possible(summary))
        return error_set(error, -EINVAL, "a partial result is damaged: its numbers are impossible");
    return 0;
}
