#include "compute/summary.h"

#include <errno.h>
#include <inttypes.h>
#include <stddef.h>

#define LATEST_FORMAT 2

enum partial_flag {
    PARTIAL_SKIP_NAN = 1 << 0,
    PARTIAL_EXACT = 1 << 1,
    PARTIAL_INTEGER_DOT = 1 << 2, /* format 2 */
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
    AT_SCALES = 420, /* these three are in format 2 */
    AT_REAL_DDOF = 424,
    AT_LATER_STATE = 432,
    AT_CHECKSUM = 504,
};

/* The 64-bit words of a state that format 1 has, and those that format 2 adds. */
#define STATE_WORDS 14
#define LATER_STATE_WORDS 5

_Static_assert(offsetof(struct state, scales) == 8 * (STATE_WORDS + LATER_STATE_WORDS) &&
                   sizeof(struct state) == offsetof(struct state, scales) + 8,
               "a new accumulator needs a new format");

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

int summary_finish(const struct recipe *recipe, uint64_t length, const struct state *state,
                   const struct exact *exact, uint64_t values[OP_END], struct error *error)
{
    /* As in NumPy, the greatest of only NaNs is NaN, but it has no position. */
    bool skipped = recipe_skips_nans(recipe) && length > 0;
    uint32_t undefined = recipe->ops & (skipped ? OPS_POSITIONS : OPS_EXTREMA);
    if (undefined && state->count == 0)
        return error_set(error, -EDOM, "%s is undefined: %s",
                         op_name((uint32_t)__builtin_ctz(undefined)),
                         skipped ? "nothing is selected once the NaNs are skipped"
                                 : "the array is empty or nothing is selected");
    if (recipe_overflows(recipe, state))
        return error_set(error, -EOVERFLOW, "the sum, about %.6g, does not fit %s",
                         int128_to_double(state->integer_sum),
                         dtype_name(dtype_wide(recipe->dtype)));
    struct state with_exact_sum;
    if (recipe->needs & NEED_EXACT) {
        with_exact_sum = *state;
        state_take_exact_sum(&with_exact_sum, exact);
        state = &with_exact_sum;
    }
    /* Only an output can take a dot that wraps. */
    struct recipe in_reply = *recipe;
    in_reply.options &= ~(uint32_t)RECIPE_WRAP_DOT;
    int count = 0;
    for (uint32_t ops = recipe->ops; ops; ops &= ops - 1)
        values[count++] = op_finish((uint32_t)__builtin_ctz(ops), &in_reply, state);
    return count;
}

bool summary_can_fail(const struct recipe *recipe, uint64_t length, bool may_skip)
{
    if (recipe->ops & OPS_EXTREMA && (may_skip || length == 0))
        return true;
    return recipe_can_overflow(recipe, length);
}

int recipes_check_alike(const struct recipe *a, const struct recipe *b, struct error *error)
{
    if (a->dtype != b->dtype)
        return error_set(error, -EINVAL, "cannot merge partial results of %s and %s",
                         dtype_name(a->dtype) ?: "keys alone",
                         dtype_name(b->dtype) ?: "keys alone");
    if (a->ops != b->ops)
        return error_set(error, -EINVAL, "cannot merge partial results: only one has %s",
                         op_name((uint32_t)__builtin_ctz(a->ops ^ b->ops)));
    if (a->ddof != b->ddof)
        return error_set(error, -EINVAL, "cannot merge partial results with ddof %.17g and %.17g",
                         a->ddof, b->ddof);
    if ((a->needs ^ b->needs) & NEED_EXACT)
        return error_set(error, -EINVAL, "cannot merge partial results: only one is exact");
    if ((a->options ^ b->options) & RECIPE_SKIP_NAN)
        return error_set(error, -EINVAL, "cannot merge partial results: only one skips NaNs");
    return 0;
}

static int summary_check_alike(const struct summary *left, const struct summary *right,
                               struct error *error)
{
    if (recipes_check_alike(&left->recipe, &right->recipe, error) < 0)
        return -EINVAL;
    if (right->length > MAX_ELEMENTS - left->length)
        return error_set(error, -EINVAL,
                         "cannot merge partial results of %" PRIu64 " and %" PRIu64
                         " elements: the limit is 2^62",
                         left->length, right->length);
    return 0;
}

/* Format 1 has only rounded dots, and so has a piece whose second operand was of floats. */
static void summary_round_dot(struct recipe *recipe, struct state *state)
{
    if (!(recipe->needs & NEED_INTEGER_PRODUCTS))
        return;
    struct scaled rounded = {int192_to_double(state->integer_products), SCALE_PLAIN};
    state_set_scaled(state, NEED_PRODUCTS, rounded);
    recipe->needs ^= NEED_INTEGER_PRODUCTS | NEED_PRODUCTS;
    recipe->second_dtype = DTYPE_FLOAT64;
}

int summary_merge(struct summary *left, const struct summary *right, struct error *error)
{
    int status = summary_check_alike(left, right, error);
    if (status < 0)
        return status;
    struct state moved = right->state;
    struct recipe right_recipe = right->recipe;
    if (left->recipe.needs != right_recipe.needs) {
        summary_round_dot(&left->recipe, &left->state);
        summary_round_dot(&right_recipe, &moved);
    }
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
    double *const sums[] = {&clean.sum,      &clean.deviations, &clean.magnitudes, &clean.squares,
                            &clean.products, &clean.center,     &clean.residual};
    for (size_t i = 0; i < sizeof sums / sizeof *sums; i++)
        *sums[i] = double_from_bits(bits_canonical(*sums[i] + 0.0));
    return clean;
}

static size_t state_word_offset(size_t word)
{
    return word < STATE_WORDS ? AT_STATE + 8 * word : AT_LATER_STATE + 8 * (word - STATE_WORDS);
}

/* Format 1 is written wherever it can be, since an older library may have to read it. */
static bool format_1_suffices(const struct recipe *recipe, const struct state *canonical)
{
    return recipe->ddof >= 0 && recipe->ddof <= UINT32_MAX && recipe->ddof == floor(recipe->ddof) &&
           !(recipe->needs & NEED_INTEGER_PRODUCTS) && canonical->scales == 0 &&
           canonical->center == 0;
}

void summary_encode(const struct summary *summary, uint8_t bytes[PARTIAL_SIZE])
{
    const struct recipe *recipe = &summary->recipe;
    struct state state = state_canonical(&summary->state, recipe->needs);
    bool exact = recipe->needs & NEED_EXACT, is_format_1 = format_1_suffices(recipe, &state);
    memset(bytes, 0, PARTIAL_SIZE);
    memcpy(bytes + AT_MAGIC, magic, sizeof magic);
    number_put(bytes + AT_VERSION, 4, is_format_1 ? 1 : 2);
    number_put(bytes + AT_DTYPE, 4, recipe->dtype);
    number_put(bytes + AT_OPS, 4, recipe->ops);
    number_put(bytes + AT_FLAGS, 4,
               (recipe->options & RECIPE_SKIP_NAN ? PARTIAL_SKIP_NAN : 0) |
                   (exact ? PARTIAL_EXACT : 0) |
                   (recipe->needs & NEED_INTEGER_PRODUCTS ? PARTIAL_INTEGER_DOT : 0));
    if (is_format_1)
        number_put(bytes + AT_DDOF, 4, (uint32_t)recipe->ddof);
    else
        number_put(bytes + AT_REAL_DDOF, 8, bits_from_double(recipe->ddof));
    number_put(bytes + AT_LENGTH, 8, summary->length);
    uint64_t words[STATE_WORDS + LATER_STATE_WORDS];
    memcpy(words, &state, sizeof words);
    for (size_t i = 0; i < STATE_WORDS + LATER_STATE_WORDS; i++)
        number_put(bytes + state_word_offset(i), 8, words[i]);
    number_put(bytes + AT_SCALES, 4, state.scales);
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

static bool scales_are_possible(const struct state *state)
{
    return state->scales >> 8 == 0 && state_scaled(state, NEED_SUM).scale <= SCALE_LARGE &&
           state_scaled(state, NEED_PRODUCTS).scale <= SCALE_LARGE &&
           state_scaled(state, NEED_DEVIATIONS).scale <= SCALE_SMALL &&
           state_scaled(state, NEED_SQUARES).scale <= SCALE_SMALL;
}

static bool summary_is_possible(const struct summary *summary)
{
    const struct state *state = &summary->state;
    uint32_t needs = summary->recipe.needs;
    return isfinite(summary->recipe.ddof) && summary->length <= MAX_ELEMENTS &&
           state->count <= summary->length && state->nonzero <= state->count &&
           state->nans <= summary->length && summary->exact.specials <= EXACT_NAN &&
           !(state->deviations < 0) && !(state->magnitudes < 0) && !(state->squares < 0) &&
           scales_are_possible(state) &&
           extremum_is_possible(summary, state->min, needs & NEED_MIN) &&
           extremum_is_possible(summary, state->max, needs & NEED_MAX);
}

static int recipe_decode(struct recipe *recipe, const uint8_t *bytes, uint64_t version,
                         struct error *error)
{
    uint32_t flags = (uint32_t)number_get(bytes + AT_FLAGS, 4);
    uint32_t dtype = (uint32_t)number_get(bytes + AT_DTYPE, 4);
    uint32_t ops = (uint32_t)number_get(bytes + AT_OPS, 4);
    uint32_t known = PARTIAL_SKIP_NAN | PARTIAL_EXACT | (version > 1 ? PARTIAL_INTEGER_DOT : 0);
    if (!dtype_is_valid(dtype) || ops & ~OPS_ALL || flags & ~known)
        return error_set(error, -EOPNOTSUPP,
                         "a partial result with type %u, operations %#x and flags %#x needs a "
                         "newer library",
                         dtype, ops, flags);
    *recipe = recipe_make(ops, dtype, flags & PARTIAL_INTEGER_DOT ? DTYPE_INT64 : DTYPE_FLOAT64,
                          (flags & PARTIAL_SKIP_NAN ? RECIPE_SKIP_NAN : 0) |
                              (flags & PARTIAL_EXACT ? RECIPE_EXACT : 0));
    recipe->ddof = version == 1 ? (double)number_get(bytes + AT_DDOF, 4)
                                : double_from_bits(number_get(bytes + AT_REAL_DDOF, 8)) + 0.0;
    return 0;
}

static struct state state_decode(const uint8_t *bytes, uint64_t version)
{
    struct state state = state_empty();
    uint64_t words[STATE_WORDS + LATER_STATE_WORDS] = {0};
    for (size_t i = 0; i < STATE_WORDS + (version > 1 ? LATER_STATE_WORDS : 0); i++)
        words[i] = number_get(bytes + state_word_offset(i), 8);
    memcpy(&state, words, sizeof words);
    state.scales = version > 1 ? number_get(bytes + AT_SCALES, 4) : 0;
    return state;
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
    int status = recipe_decode(&summary->recipe, bytes, version, error);
    if (status < 0)
        return status;
    summary->length = number_get(bytes + AT_LENGTH, 8);
    summary->state = state_decode(bytes, version);
    for (size_t i = 0; i < EXACT_LIMBS; i++)
        summary->exact.limbs[i] = number_get(bytes + AT_DIGITS + 4 * i, 4);
    uint64_t *top = &summary->exact.limbs[EXACT_LIMBS - 1];
    *top = dtype_widen(DTYPE_INT32, *top);
    summary->exact.specials = number_get(bytes + AT_SPECIALS, 4);
    if (!summary_is_possible(summary))
        return error_set(error, -EINVAL, "a partial result is damaged: its numbers are impossible");
    return 0;
}
