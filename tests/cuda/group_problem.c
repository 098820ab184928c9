#include "tests/cuda/group_problem.h"

#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#include "base/arithmetic.h"
#include "compute/group/totals.h"

/* It ends with its buffer, so reading past it faults, and most lengths misalign its start. */
static struct operand array_add(struct trial *trial, uint32_t dtype, uint64_t count, uint64_t step)
{
    uint64_t size = dtype_size(dtype), bytes = ((count - 1) * step + 1) * size;
    const struct mirror *mirror = trial_add_buffer(trial, bytes);
    uint64_t address = (uintptr_t)mirror->model + mirror->size - bytes;
    return (struct operand){address, 0, {(int64_t)(step * size)}, .dtype = dtype};
}

static struct operand input_add(struct trial *trial, const struct group_problem *problem,
                                uint32_t dtype, enum flavour flavour)
{
    uint64_t step = problem->is_strided ? 2 : 1;
    struct operand input = array_add(trial, dtype, problem->places, step);
    values_fill(&trial->random, input.address, (problem->places - 1) * step + 1, dtype, flavour);
    return input;
}

static uint64_t operand_place(const struct operand *operand, uint64_t place)
{
    return operand->address + place * (uint64_t)operand->strides[0];
}

void operand_set(const struct operand *operand, uint64_t place, double value)
{
    uint64_t address = operand_place(operand, place);
    if (operand->dtype == DTYPE_FLOAT64)
        *(double *)address = value;
    else if (operand->dtype == DTYPE_FLOAT32)
        *(float *)address = (float)value;
    else
        element_write(address, dtype_size(operand->dtype), (uint64_t)(int64_t)value);
}

static struct binning binning_add(struct trial *trial, const struct problem_axis *axis)
{
    struct binning equal =
        binning_equal(axis->bins, axis->low, axis->high, DTYPE_FLOAT64, DTYPE_FLOAT64);
    if (!axis->has_edges)
        return equal;
    double *edges = (double *)array_add(trial, DTYPE_FLOAT64, axis->bins + 1, 1).address;
    for (uint32_t i = 0; i <= axis->bins; i++)
        edges[i] =
            i > 0 && random_one_in(&trial->random, 5) ? edges[i - 1] : binning_edge(&equal, i);
    return (struct binning){(uintptr_t)edges, axis->bins, DTYPE_FLOAT64};
}

/* Floats of 2 bytes keep their random values. */
static struct operand coordinates_add(struct trial *trial, const struct group_problem *problem,
                                      uint32_t dtype, const struct binning *binning)
{
    struct random *random = &trial->random;
    struct operand coordinates = input_add(trial, problem, dtype, FLAVOUR_PLAIN);
    uint32_t size = dtype_size(dtype);
    for (uint64_t i = 0; i < problem->places; i++) {
        uint64_t address = operand_place(&coordinates, i);
        if (random_one_in(random, 16)) {
            values_fill(random, address, 1, dtype, FLAVOUR_SPECIAL);
        } else if (!random_one_in(random, 4) && !(dtype_is_float(dtype) && size == 2)) {
            uint32_t edge = (uint32_t)random_between(random, 0, binning->bins);
            operand_set(&coordinates, i, binning_edge(binning, edge));
            element_write(address, size,
                          element_read(address, size) + random_between(random, 0, 2) - 1);
        }
    }
    return coordinates;
}

/* One key in three is the first. */
static struct operand keys_add(struct trial *trial, const struct group_problem *problem)
{
    struct operand keys = input_add(trial, problem, problem->key_dtype, FLAVOUR_ZEROS);
    uint64_t last = lesser(problem->groups - 1, dtype_greatest(problem->key_dtype));
    for (uint64_t i = 0; i < problem->places; i++) {
        uint64_t key = random_between(&trial->random, 0, last);
        operand_set(&keys, i, random_one_in(&trial->random, 3) ? 0 : (double)key);
    }
    return keys;
}

static void inputs_add(struct trial *trial, const struct group_problem *problem)
{
    struct job *job = &trial->job;
    struct group_job *group = &trial->group;
    group->row_cells = problem->key_dtype ? problem->groups : 1;
    if (problem->key_dtype)
        job->source = keys_add(trial, problem);
    for (uint32_t i = 0; i < GROUP_MAX_AXES && problem->axes[i].dtype; i++, group->axis_count++) {
        group->binnings[i] = binning_add(trial, &problem->axes[i]);
        group->row_cells *= problem->axes[i].bins + HISTOGRAM_EXTRAS;
        *(i == 0 ? &job->source : &group->further[i - 1]) =
            coordinates_add(trial, problem, problem->axes[i].dtype, &group->binnings[i]);
    }
    if (problem->value_dtype)
        job->second = input_add(trial, problem, problem->value_dtype, problem->flavour);
    if (problem->is_masked)
        job->mask = input_add(trial, problem, DTYPE_BOOL, FLAVOUR_TIES);
    if (problem->adjust)
        problem->adjust(job);
}

static void outputs_add(struct trial *trial, const struct group_problem *problem)
{
    struct group_job *group = &trial->group;
    if (problem->gives_totals) {
        group->totals_room = totals_room(problem->ops, group->row_cells, 0);
        group->totals = array_add(trial, DTYPE_UINT64, group->totals_room / sizeof(uint64_t), 1);
        return;
    }
    for (uint32_t op = 0; op < OP_END; op++)
        if (problem->ops >> op & 1)
            group->outputs[group->output_count++] = (struct output){
                array_add(trial, DTYPE_UINT64, group->row_cells, 1).address, {sizeof(double)}, op};
}

/* Moves an address from a model to its twin. Returns it as the host sees it, or 0. */
static uint64_t address_relocate(const struct trial *trial, uint64_t *address)
{
    for (uint32_t i = 0; i < trial->buffer_count; i++) {
        const struct mirror *mirror = &trial->buffers[i];
        uint64_t offset = *address - (uintptr_t)mirror->model;
        if (offset >= mirror->size)
            continue;
        *address = offset + (mirror->device_address ?: mirror->host_address);
        return mirror->device_address ? 0 : (uintptr_t)mirror->host + offset;
    }
    return 0;
}

static void addresses_relocate(struct trial *trial)
{
    struct group_job *group = &trial->group;
    struct operand *operands[] = {&trial->job.source, &trial->job.second, &trial->job.mask,
                                  group->further,     group->further + 1, group->further + 2,
                                  &group->totals};
    for (size_t i = 0; i < sizeof operands / sizeof(void *); i++)
        operands[i]->host = address_relocate(trial, &operands[i]->address);
    for (uint32_t i = 0; i < group->axis_count; i++)
        address_relocate(trial, &group->binnings[i].edges);
    for (uint32_t i = 0; i < group->output_count; i++)
        group->outputs[i].is_on_host = address_relocate(trial, &group->outputs[i].address) != 0;
}

/* Leaves what the job wrote in the hosts of the trial's buffers. The last of those is scratch. */
static void problem_run(struct trial *trial, struct rig *rig, const struct group_problem *problem)
{
    struct job *job = &trial->job;
    struct group_job *group = &trial->group;
    trial_start(trial, rig, problem->seed);
    *job = (struct job){problem->key_dtype ? JOB_GROUP : JOB_HISTOGRAM,
                        problem->skips_nans ? JOB_SKIP_NAN : 0, .rows = {1, {1, 1, 1, 1}, 1},
                        .walk = {problem->places, {problem->places, 1, 1, 1}, 1}};
    bool has_weights = problem->value_dtype && !problem->key_dtype;
    group->recipe = group_recipe_make(
        problem->ops, has_weights ? DTYPE_FLOAT64 : problem->value_dtype, problem->skips_nans);
    inputs_add(trial, problem);
    group->cells = (struct shape){group->row_cells, {group->row_cells, 1, 1, 1}, 1};
    outputs_add(trial, problem);
    addresses_relocate(trial);
    group_job_join_rows(job, NULL, group);

    for (uint32_t i = 0; i < trial->buffer_count; i++)
        mirror_upload(&trial->buffers[i], rig);
    trial->device_only = true;
    uint64_t scratch_bytes = rig->ops->scratch_bytes(rig->backend, rig->device, job, &rig->knobs);
    job->scratch = trial_add_buffer(trial, scratch_bytes + 1)->device_address;
    rig_prepare(rig, &trial->ticket, job, 1);
    rig_submit(rig, &trial->ticket);
    rig_wait(rig, &trial->ticket);
    for (uint32_t i = 0; i + 1 < trial->buffer_count; i++)
        mirror_download(&trial->buffers[i], rig);
}

static bool trials_agree(const struct trial *first, const struct trial *second)
{
    const struct outcome *a = &first->ticket.submission.outcome;
    const struct outcome *b = &second->ticket.submission.outcome;
    if (a->code != OUTCOME_DONE || b->code != OUTCOME_DONE)
        return a->code == b->code && a->index == b->index &&
               (a->code != OUTCOME_BAD_INDEX || a->value == b->value);
    for (uint32_t i = 0; i + 1 < first->buffer_count; i++)
        if (memcmp(first->buffers[i].host, second->buffers[i].host, first->buffers[i].size) != 0)
            return false;
    return true;
}

uint32_t group_problem_compare(struct rig *cpu, struct rig *gpu,
                               const struct group_problem *problem)
{
    static struct trial expected, actual;
    problem_run(&expected, cpu, problem);
    problem_run(&actual, gpu, problem);
    bool agree = trials_agree(&expected, &actual);
    trial_discard(&expected);
    trial_discard(&actual);
    if (!agree)
        fail_msg("the back ends differ: seed %" PRIu64 ", %" PRIu64
                 " places, ops %#x, values of type %u and flavour %d",
                 problem->seed, problem->places, problem->ops, problem->value_dtype,
                 problem->flavour);
    return actual.ticket.submission.outcome.code;
}
