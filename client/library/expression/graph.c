#include "client/library/expression/graph.h"

#include "compute/instruction.h"

void graph_init(struct graph *graph)
{
    graph->status = 0;
    graph->node_count = graph->array_count = 0;
    graph->nodes[0] = (struct node){0};
    memset(graph->buckets, 0, sizeof graph->buckets);
}

static bool nodes_are_equal(const struct node *a, const struct node *b)
{
    return a->value == b->value && a->opcode == b->opcode && a->type == b->type &&
           a->result_type == b->result_type &&
           memcmp(a->operands, b->operands, sizeof a->operands) == 0;
}

static node_id graph_intern(struct graph *graph, const struct node *node)
{
    uint64_t key = node->value ^ ((uint64_t)node->operands[0] << 32 |
                                  (uint64_t)node->operands[1] << 16 | node->opcode);
    node_id *bucket = &graph->buckets[(key * UINT64_C(0x9e3779b97f4a7c15) >> 56) % GRAPH_BUCKETS];
    for (node_id link = *bucket; link > 0; link = graph->chains[link - 1])
        if (nodes_are_equal(&graph->nodes[link - 1], node))
            return link - 1;
    if (graph->node_count == GRAPH_MAX_NODES)
        graph_fail(graph, -E2BIG, "the expression has too many operations: the limit is %d steps",
                   PROGRAM_MAX_SENT_INSTRUCTIONS);
    if (graph->status < 0)
        return 0;
    graph->nodes[graph->node_count] = *node;
    graph->chains[graph->node_count] = *bucket;
    *bucket = (node_id)++graph->node_count;
    return *bucket - 1;
}

/* An instruction that warns is left for the device, which reports the warning. */
static void node_fold(const struct graph *graph, struct node *node)
{
    uint64_t values[3] = {0};
    for (uint32_t i = 0; i < node_operand_count(node); i++) {
        if (!graph_is_constant(graph, node->operands[i]))
            return;
        values[i] = graph->nodes[node->operands[i]].value;
    }
    uint32_t warnings = 0;
    uint64_t value = instruction_apply(node->opcode, node->type, node->result_type, values[0],
                                       values[1], values[2], &warnings);
    uint8_t type = (uint8_t)computing_type(node->result_type);
    if (warnings == 0)
        *node = (struct node){value, {0}, OPCODE_CONSTANT, type, type};
}

node_id graph_add(struct graph *graph, struct node node)
{
    if (graph->status < 0)
        return 0;
    if (node.opcode != OPCODE_CONSTANT)
        node_fold(graph, &node);
    return graph_intern(graph, &node);
}

/* Views that read the same elements at each place then have the same bytes. */
static struct gpuoffload_view array_simplify(const struct gpuoffload_view *view)
{
    struct gpuoffload_view array = {view->buffer, view->offset, view->dtype};
    for (uint32_t axis = 0; axis < view->rank; axis++) {
        uint64_t length = view->shape[axis];
        bool repeats = length == 1 || (length > 1 && view->strides[axis] == 0);
        if (repeats && array.rank == 0)
            continue;
        array.shape[array.rank] = repeats ? 1 : length;
        array.strides[array.rank++] = repeats ? 0 : view->strides[axis];
    }
    return array;
}

node_id graph_load(struct graph *graph, const struct gpuoffload_view *view)
{
    struct gpuoffload_view array = array_simplify(view);
    uint32_t number = 0;
    while (number < graph->array_count && memcmp(&graph->arrays[number], &array, sizeof array) != 0)
        number++;
    if (number == PROGRAM_MAX_ARRAYS)
        graph_fail(graph, -E2BIG, "the expression reads too many arrays: the limit is %d",
                   PROGRAM_MAX_ARRAYS);
    if (graph->status < 0)
        return 0;
    if (number == graph->array_count)
        graph->arrays[graph->array_count++] = array;
    struct node load = {
        number, {0}, OPCODE_LOAD, (uint8_t)array.dtype, (uint8_t)computing_type(array.dtype)};
    return graph_intern(graph, &load);
}

node_id graph_merge(struct graph *graph, const struct node *nodes, uint32_t count,
                    const struct gpuoffload_view *arrays)
{
    /* An entry first says whether its node is needed, and then what that node has become. */
    node_id merged[GRAPH_MAX_NODES];
    memset(merged, 0, count * sizeof *merged);
    merged[count - 1] = true;
    for (uint32_t at = count; at-- > 0;)
        for (uint32_t i = 0; merged[at] && i < node_operand_count(&nodes[at]); i++)
            merged[nodes[at].operands[i]] = true;
    for (uint32_t at = 0; at < count; at++) {
        if (!merged[at])
            continue;
        struct node node = nodes[at];
        for (uint32_t i = 0; i < node_operand_count(&node); i++)
            node.operands[i] = merged[node.operands[i]];
        merged[at] = node.opcode == OPCODE_LOAD ? graph_load(graph, &arrays[node.value])
                                                : graph_intern(graph, &node);
    }
    return merged[count - 1];
}
