#include "cpu/program/evaluator.h"

#include "cpu/program/numbering.h"
#include "cpu/walk.h"

/* Inputs are prefetched two batches ahead, or one if a batch reads more than this, since more would
 * crowd the nearest cache. A traversal may know better. */
#define SMALL_BATCH_BYTES 8192

/* A smaller input stays in the cache, or is over before a prefetch arrives. */
#define PREFETCH_MIN_BYTES 65536

struct batch {
    uint64_t first; /* the number of its first place */
    size_t count;
    const uint64_t *addresses; /* if not NULL, the source's address at each place */
    char *results[PROGRAM_MAX_RESULTS];
};

/* ---- Decoding ---- */

static struct loop_operand *operand_find(struct evaluator *evaluator,
                                         const struct instruction_loops *loops, uint32_t slot,
                                         uint32_t size)
{
    if (!slot_is_constant(slot))
        return &evaluator->values[slot];
    uint32_t number = slot - PROGRAM_MAX_REGISTERS;
    struct repeated_constant *constant = &evaluator->constants[number][size / 4];
    loops->repeat(constant->values, evaluator->job->program->constants[number], size);
    constant->operand = (struct loop_operand){constant->values, 0};
    return &constant->operand;
}

/*
 * Whether the next instruction would only copy this one's values to a result. A job that writes
 * them out must make its NaNs canonical, but a reduction cannot tell one NaN from another.
 */
static bool instruction_gives_result(const struct job *job, const struct instruction *instruction)
{
    const struct instruction *next = instruction + 1;
    return next->form == FORM_STORE && next->operands[0] == instruction->target &&
           job->kind != JOB_STORE && job->kind != JOB_COMPRESS &&
           dtype_size(next->type) == dtype_size(next->result_type);
}

static void step_decode(struct decoded_instruction *step, struct evaluator *evaluator,
                        const struct instruction_loops *loops,
                        const struct instruction *instruction)
{
    *step = (struct decoded_instruction){loops->forms[instruction->form],
                                         .result = PROGRAM_MAX_RESULTS};
    for (uint32_t i = 0; i < opcode_operand_count(instruction->opcode); i++)
        step->operands[i] = operand_find(evaluator, loops, instruction->operands[i],
                                         i == 2 ? 1 : dtype_size(instruction->type));
    if (instruction->form == FORM_LOAD) {
        step->loop = loops->loads[instruction->type];
    } else if (instruction->form == FORM_STORE) {
        step->loop = loops->stores[instruction->result_type];
        step->result = instruction->target;
    } else if (instruction_gives_result(evaluator->job, instruction)) {
        step->result = instruction[1].target;
    }
}

/* ---- Places ---- */

static uint64_t place_number(const struct operand *result, uint64_t address)
{
    return address >> __builtin_ctz(dtype_size(result->dtype));
}

static inline uint64_t input_address(const struct evaluator *evaluator, uint32_t input,
                                     uint64_t place)
{
    const struct reader *reader = &evaluator->inputs[input];
    return evaluator->job->program->inputs[input].address +
           (uint64_t)shape_offset(&reader->shape, reader->strides, place);
}

/* ---- Prefetching ---- */

/* The lines of a later batch, of which each instruction asks for its share. */
struct prefetch_queue {
    size_t count;
    struct {
        uint64_t next, end;
    } runs[PROGRAM_MAX_INPUTS];
    size_t current, lines_each;
};

static void queue_fill(struct prefetch_queue *queue, const struct evaluator *evaluator,
                       const struct batch *batch)
{
    const struct program *program = evaluator->job->program;
    uint64_t bytes = 0;
    queue->count = queue->current = 0;
    for (uint32_t i = 0; i < program->input_count && !batch->addresses; i++) {
        const struct reader *reader = &evaluator->inputs[i];
        uint64_t size = dtype_size(reader->dtype);
        if (reader->strides[0] != (int64_t)size ||
            reader->end - program->inputs[i].address < PREFETCH_MIN_BYTES)
            continue;
        uint64_t start = input_address(evaluator, i, batch->first + evaluator->lead);
        queue->runs[queue->count].next = start;
        queue->runs[queue->count++].end = start + batch->count * size;
        bytes += batch->count * size;
    }
    queue->lines_each = bytes / LINE_BYTES / greater(evaluator->computing_steps, 1) + 1;
}

static void queue_prefetch(struct prefetch_queue *queue)
{
    for (uint64_t left = queue->lines_each * LINE_BYTES; left && queue->current < queue->count;) {
        uint64_t next = queue->runs[queue->current].next, end = queue->runs[queue->current].end;
        for (; next < end && left > 0; next += LINE_BYTES, left -= LINE_BYTES)
            __builtin_prefetch((const void *)next);
        queue->runs[queue->current].next = next;
        queue->current += next >= end;
    }
}

/* ---- One batch ---- */

/* The elements are read where they lie if they are adjacent, and a loop cannot run off them. */
static const void *input_read(const struct evaluator *evaluator, const struct batch *batch,
                              uint32_t input, void *copy)
{
    const struct reader *reader = &evaluator->inputs[input];
    const struct shape *shape = &reader->shape;
    uint32_t size = dtype_size(reader->dtype);
    if (batch->addresses) {
        for (size_t i = 0; i < batch->count; i++) {
            uint64_t place = place_number(&evaluator->job->source, batch->addresses[i]);
            element_write((uintptr_t)copy + i * size, size,
                          element_read(input_address(evaluator, input, place), size));
        }
        return copy;
    }
    uint64_t address = input_address(evaluator, input, batch->first);
    if (reader->strides[0] == size &&
        (shape->rank == 1 ||
         batch->first % shape->extents[0] + batch->count <= shape->extents[0]) &&
        address + divide_up(batch->count, LOOP_STEP) * LOOP_STEP * size <= reader->end)
        return (const void *)address;
    reader_gather(reader, copy, evaluator->job->program->inputs[input].address, batch->first,
                  batch->count);
    return copy;
}

static void batch_load(struct evaluator *evaluator, const struct batch *batch,
                       const struct instruction *load, instruction_loop *convert)
{
    void *own = evaluator->registers[load->target];
    struct loop_operand *operand = &evaluator->values[load->target];
    operand->values =
        input_read(evaluator, batch, load->operands[0], convert ? evaluator->gathered : own);
    if (convert) {
        convert(own, &operand, batch->count);
        operand->values = own;
    }
}

static void batch_store(struct evaluator *evaluator, const struct batch *batch,
                        const struct instruction *store, const struct decoded_instruction *step)
{
    char *target = batch->results[step->result];
    struct loop_operand *operand = step->operands[0];
    if (operand->values == target && evaluator->job->kind != JOB_STORE)
        return;
    /* An array may be stored onto itself, but a loop's operand may not be its target. */
    if (operand->values == target)
        operand->values =
            memcpy(evaluator->gathered, target, batch->count * dtype_size(store->type));
    step->loop(target, step->operands, batch->count);
}

static void batch_run(struct evaluator *evaluator, const struct batch *batch)
{
    const struct program *program = evaluator->job->program;
    struct prefetch_queue queue;
    queue_fill(&queue, evaluator, batch);
    for (uint32_t i = 0; i < program->instruction_count; i++) {
        const struct instruction *instruction = &program->instructions[i];
        const struct decoded_instruction *step = &evaluator->steps[i];
        if (instruction->form == FORM_LOAD) {
            batch_load(evaluator, batch, instruction, step->loop);
        } else if (instruction->form == FORM_STORE) {
            batch_store(evaluator, batch, instruction, step);
        } else {
            void *target = step->result == PROGRAM_MAX_RESULTS
                               ? evaluator->registers[instruction->target]
                               : (void *)batch->results[step->result];
            queue_prefetch(&queue);
            evaluator->warnings |= step->loop(target, step->operands, batch->count);
            evaluator->values[instruction->target].values = target;
        }
    }
    queue_prefetch(&queue); /* A program may do nothing but load and store. */
}

/* ---- The interface ---- */

static void batches_run(struct evaluator *evaluator, uint64_t first, const uint64_t *addresses,
                        size_t count, char *destination, size_t at)
{
    const struct job *job = evaluator->job;
    const uint8_t *sizes = job->program->result_sizes;
    struct batch batch;
    for (size_t done = 0; done < count; done += BATCH_LENGTH) {
        batch.first = first + done;
        batch.count = lesser(count - done, BATCH_LENGTH);
        batch.addresses = addresses ? addresses + done : NULL;
        for (size_t i = 0; i < PROGRAM_MAX_RESULTS; i++)
            batch.results[i] = (char *)evaluator->results[i] + (at + done) * sizes[i];
        if (destination)
            batch.results[RESULT_SOURCE] = destination + done * dtype_size(job->source.dtype);
        batch_run(evaluator, &batch);
    }
}

void evaluator_start(struct evaluator *evaluator, const struct cpu_strategy *strategy,
                     const struct instruction_loops *loops)
{
    const struct program *program = strategy->job->program;
    evaluator->job = strategy->job;
    evaluator->warnings = 0;
    evaluator->held_count = 0;
    uint32_t batch_bytes = 0;
    for (uint32_t i = 0; i < program->input_count; i++) {
        reader_follow_numbering(&evaluator->inputs[i], strategy, &program->inputs[i]);
        reader_lead_gathers(&evaluator->inputs[i]);
        batch_bytes += BATCH_LENGTH * dtype_size(program->inputs[i].dtype);
    }
    evaluator->lead = batch_bytes > SMALL_BATCH_BYTES ? BATCH_LENGTH : 2 * BATCH_LENGTH;
    for (uint32_t i = 0; i < program->register_count; i++)
        evaluator->values[i].step_mask = SIZE_MAX;
    evaluator->computing_steps = 0;
    for (uint32_t i = 0; i < program->instruction_count; i++) {
        step_decode(&evaluator->steps[i], evaluator, loops, &program->instructions[i]);
        evaluator->computing_steps += program->instructions[i].form > FORM_STORE;
    }
}

void evaluator_run(struct evaluator *evaluator, uint64_t address, size_t count, size_t at)
{
    evaluator->held_count = 0;
    batches_run(evaluator, place_number(&evaluator->job->source, address), NULL, count, NULL, at);
}

const void *evaluator_read(struct evaluator *evaluator, enum program_result result,
                           uint64_t address, size_t count)
{
    const struct job *job = evaluator->job;
    const struct operand *operands[] = {&job->source, &job->second, &job->mask};
    uint64_t first = place_number(operands[result], address);
    if (first != evaluator->held_first || count != evaluator->held_count)
        batches_run(evaluator, first, NULL, count, NULL, 0);
    evaluator->held_first = first;
    evaluator->held_count = count;
    return evaluator->results[result];
}

void evaluator_store(struct evaluator *evaluator, uint64_t address, size_t count, void *elements)
{
    batches_run(evaluator, place_number(&evaluator->job->source, address), NULL, count, elements,
                0);
}

void evaluator_pick(struct evaluator *evaluator, const uint64_t *addresses, size_t count)
{
    evaluator->held_count = 0;
    batches_run(evaluator, 0, addresses, count, NULL, 0);
}
