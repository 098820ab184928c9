/*
 * The interpreter of programs. All the threads of a warp run the same instruction, each over its
 * own slots of a stripe, so an instruction is decoded once for 256 elements.
 */
#include "compute/instruction.h"
#include "cuda/kernels/tile_totals.cuh"

namespace interpreter
{

/* Where an instruction's registers and constants are in shared memory. */
struct operands {
    uint32_t target, a, b, c;
};

/* Long instructions loop over fewer slots at a time, which keeps the kernel small. */
template <uint32_t OPCODE, uint32_t TYPE>
constexpr int SLOTS_AT_ONCE = OPCODE == OPCODE_POWER || OPCODE == OPCODE_FLOOR_DIVIDE ||
                                      OPCODE == OPCODE_REMAINDER
                                  ? 1
                              : OPCODE == OPCODE_SIN || OPCODE == OPCODE_COS ? 8 / VALUE_BYTES<TYPE>
                              : OPCODE == OPCODE_SQRT || OPCODE == OPCODE_DIVIDE ||
                                      (OPCODE >= OPCODE_EXP && OPCODE <= OPCODE_TANH)
                                  ? VECTOR_BYTES / VALUE_BYTES<TYPE>
                                  : STRIPE_SLOTS;

template <uint32_t OPCODE>
DEVICE_INLINE void bools_apply(const operands &at)
{
    uint32_t a = shared_at<uint32_t>(at.a), b = shared_at<uint32_t>(at.b), unused = 0;
    if constexpr (OPCODE == OPCODE_WHERE) {
        uint32_t c = shared_at<uint32_t>(at.c);
        shared_at<uint32_t>(at.target) = (a & c) | (b & ~c);
    } else {
        shared_at<uint32_t>(at.target) = apply_int32(OPCODE, a, b, &unused);
    }
}

template <uint32_t OPCODE, uint32_t TYPE, uint32_t RESULT_TYPE>
DEVICE_INLINE void values_apply(const operands &at, uint32_t slots, uint32_t &warnings)
{
    constexpr int COUNT = SLOTS_AT_ONCE<OPCODE, TYPE>;
#pragma unroll 1
    for (uint32_t first = 0; first < STRIPE_SLOTS; first += COUNT) {
        uint64_t a[COUNT], b[COUNT] = {}, c[COUNT] = {};
        values_read<TYPE>(a, at.a, first);
        if constexpr (OPCODE >= OPCODE_ADD)
            values_read<TYPE>(b, at.b, first);
        if constexpr (OPCODE == OPCODE_WHERE)
            values_read<DTYPE_BOOL>(c, at.c);
        unrolled<COUNT>([&](int i) {
            uint32_t own = 0;
            a[i] = instruction_apply(OPCODE, TYPE, RESULT_TYPE, a[i], b[i], c[i], &own);
            warnings |= own && value_fresh(slots) >> first & 1u << i ? own : 0;
        });
        if constexpr (RESULT_TYPE == DTYPE_BOOL)
            shared_at<uint32_t>(at.target) =
                slots_where([&](int i) { return a[i]; }) & shared_at<uint32_t>(at.c);
        else
            values_write<RESULT_TYPE>(at.target, a, first);
    }
}

template <uint32_t OPCODE, uint32_t TYPE, uint32_t RESULT_TYPE>
DEVICE_INLINE void form_apply(const operands &at, uint32_t slots, uint32_t &warnings)
{
    if constexpr (TYPE == DTYPE_BOOL)
        bools_apply<OPCODE>(at);
    else
        values_apply<OPCODE, TYPE, RESULT_TYPE>(at, slots, warnings);
}

#define FORM_APPLY(opcode, type, result_type)                                                      \
    case FORM_##opcode##_##type##_##result_type:                                                   \
        form_apply<OPCODE_##opcode, DTYPE_##type, DTYPE_##result_type>(at, stripe.slots,           \
                                                                       warnings);                  \
        break;

DEVICE_INLINE void stripe_move(const evaluation &evaluation, const stripe &stripe,
                               const operands &at, bool loads)
{
    const access &access = shared_at<struct access>(at.b);
    stripe_addresses addresses;
    stripe_addresses_find(addresses, evaluation, stripe, access, loads ? stripe.start : 0);
    if (loads)
        stripe_load(at.target, addresses, access.dtype, access.size);
    else
        stripe_store(addresses, at.a, access.dtype, access.size);
}

DEVICE_INLINE void stripe_run(const evaluation &evaluation, const stripe &stripe, uint32_t number,
                              tile_totals &totals, uint32_t &warnings)
{
    /* The zero keeps the assembler from reading these again from slow special registers. */
    const uint32_t zero = shared_at<image_header>(image_address()).zero;
    const uint32_t image = image_address() + zero, weights = (threadIdx.x << 8 | 1) + zero;
    const uint32_t file = image + evaluation.image_bytes + threadIdx.x * evaluation.file_bytes;
    /* One instruction adds the offset of an image_operand and this thread's multiple of its step.
     */
    auto locate = [&](uint32_t operand) { return __dp2a_lo(operand, weights, image); };
#pragma unroll 1
    for (uint32_t next = image + evaluation.instructions_offset;;
         next += sizeof(image_instruction)) {
        const auto [head, a, b, c] = shared_at<uint4>(next);
        const uint32_t form = head & 0xffff;
        const operands at = {file + (head >> 16), locate(a), locate(b), locate(c)};
        switch (form) {
        case FORM_LOAD:
        case FORM_STORE:
            stripe_move(evaluation, stripe, at, form == FORM_LOAD);
            break;
            INSTRUCTION_FORMS(FORM_APPLY)
        case FORM_ACCUMULATE:
            totals.add(evaluation, at.target, at.a, shared_at<uint32_t>(at.b) & stripe.slots,
                       number);
            return;
        default:
            return;
        }
    }
}

DEVICE_INLINE uint32_t slots_within(uint32_t length, uint32_t lane)
{
    uint32_t slots = ALL_SLOTS;
    if (length < STRIPE_LENGTH)
        slots = slots_where([&](int i) { return 2 * lane + slot_element(i) < length; });
    return slots;
}

DEVICE_INLINE void stripes_run(const evaluation &evaluation, stripe stripe, uint32_t lane,
                               uint32_t length, tile_totals &totals, uint32_t &warnings)
{
#pragma unroll 1
    for (uint32_t done = 0; done < length; done += STRIPE_LENGTH, stripe.inner += STRIPE_LENGTH) {
        if ((done & (evaluation.prefetch_length - 1)) == 0)
            inputs_prefetch(evaluation, stripe, lane,
                            min(length - done, evaluation.prefetch_length));
        stripe.slots = slots_within(length - done, lane);
        stripe_run(evaluation, stripe, done / STRIPE_LENGTH, totals, warnings);
    }
}

/* Returns the warnings. A tile whose sum must be refolded is evaluated a second time. */
DEVICE_INLINE uint32_t tile_run(const evaluation &evaluation, uint32_t tile, uint32_t lane)
{
    const uint32_t first = tile * TILE_LENGTH, outer = pitch_divide(evaluation, first);
    const uint32_t inner = first - outer * evaluation.pitch;
    stripe stripe = {evaluation.outer.first + outer, 0, inner + 2 * lane};
    uint32_t end = evaluation.inner.count;
    if (evaluation.spans) {
        const span span = pointer_to<const struct span>(evaluation.spans)[outer];
        stripe.start = span.start;
        end = span_remaining(span, evaluation.inner.first, end);
    } else if (evaluation.pitch % TILE_LENGTH != 0) {
        end *= evaluation.outer.count - outer;
    }
    const uint32_t length = min(max(end, inner) - inner, TILE_LENGTH);

    uint32_t warnings = 0;
#pragma unroll 1
    for (uint32_t refolds = false;; refolds = value_fresh(1u)) {
        tile_totals totals = {refolds};
        stripes_run(evaluation, stripe, lane, length, totals, warnings);
        if (!evaluation.states)
            return warnings;
        state state = totals.conclude(evaluation.needs, length);
        /* Only infinite terms make a sum of float32 infinite, and no scale changes that. */
        if (!refolds && evaluation.dtype == DTYPE_FLOAT64 && !value_is_finite(state.sum))
            continue;
        if (lane == 0)
            pointer_to<struct state>(evaluation.states)[tile] = state;
        return warnings;
    }
}

DEVICE_INLINE void image_copy(const evaluation &evaluation)
{
#pragma unroll 1
    for (uint32_t i = threadIdx.x; i < evaluation.image_bytes / sizeof(uint64_t); i += blockDim.x) {
        uint64_t &word = shared_at<uint64_t>(image_address() + i * sizeof(uint64_t));
        if (evaluation.image)
            word = __ldg(pointer_to<const uint64_t>(evaluation.image) + i);
        else
            word = evaluation.inline_image[i];
    }
    __syncthreads();
}

/* The words are in host memory, where atomics may not work. So a block gathers its own first. */
DEVICE_INLINE void warnings_report(const evaluation &evaluation, uint32_t own)
{
    uint32_t &gathered = shared_at<image_header>(image_address()).warnings;
    if (own)
        atomicOr(&gathered, own);
    __syncthreads();
    unrolled<WARNING_COUNT>([&](int i) {
        if (threadIdx.x == 0 && gathered >> i & 1)
            pointer_to<uint32_t>(evaluation.warnings)[i] = 1;
    });
}

} // namespace interpreter

/* A block may be smaller than a warp, to make room for large files. It then accumulates nothing. */
extern "C" __global__ void __launch_bounds__(EVALUATION_THREADS, 5)
    evaluate(const __grid_constant__ struct evaluation evaluation)
{
    interpreter::image_copy(evaluation);
    uint32_t thread = blockIdx.x * blockDim.x + threadIdx.x, warnings = 0;
    if (thread / WARP_THREADS < evaluation.tiles)
        warnings = interpreter::tile_run(evaluation, thread / WARP_THREADS, thread % WARP_THREADS);
    if (evaluation.warnings)
        interpreter::warnings_report(evaluation, warnings);
}

/*
 * Chooses the places to evaluate for a scan: those of its segments, up to `launch.reach`. They
 * include the first segment, whatever the later offsets are, so the scan always gets on. If that
 * one is long there are none, because the others are likely to be long too.
 */
KERNEL(segments_window, 1)
{
    if (launch.rows == 0 || thread_number() != 0)
        return;
    const operand &offsets = launch.job.offsets;
    uint64_t start = segment_offset(&offsets, launch.first_row);
    uint64_t first_end = segment_offset(&offsets, launch.first_row + 1);
    uint64_t end = max(segment_offset(&offsets, launch.first_row + launch.rows), first_end);
    span window = {};
    if (segment_is_valid(start, first_end, launch.job.walk.count) &&
        first_end - start <= TILE_LENGTH)
        window = {0, start, min(min(end, launch.job.walk.count) - start, launch.reach)};
    *pointer_to<span>(launch.window) = window;
}
