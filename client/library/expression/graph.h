/*
 * An expression while it is being built: instructions whose operands are earlier nodes rather than
 * registers. Equal nodes are made only once, so a subexpression that is written twice is computed
 * once. An instruction on constants becomes a constant.
 *
 * A graph keeps its first failure, which it has reported. After that its functions return nodes
 * that mean nothing, so a caller can build a whole operation and check once.
 */
#ifndef CLIENT_LIBRARY_EXPRESSION_GRAPH_H
#define CLIENT_LIBRARY_EXPRESSION_GRAPH_H

#include <gpuoffload.h>

#include "client/library/support/report.h"
#include "compute/program.h"

/* This leaves room for nodes that nothing uses in the end, beside those of the largest program. */
#define GRAPH_MAX_NODES 1000
#define GRAPH_BUCKETS 256

#define OPCODE_CONSTANT OPCODE_END

typedef uint16_t node_id;

struct node {
    uint64_t value; /* a constant's value, or the number of the array that a load reads */
    node_id operands[3];
    uint8_t opcode, type, result_type;
};

struct graph {
    int status;
    uint32_t node_count, array_count;
    /* These have no axes but those that they need: broadcasting supplies the rest. */
    struct gpuoffload_view arrays[PROGRAM_MAX_ARRAYS];
    struct node nodes[GRAPH_MAX_NODES];
    node_id buckets[GRAPH_BUCKETS], chains[GRAPH_MAX_NODES]; /* a node's number plus 1, or 0 */
};

void graph_init(struct graph *graph);

#define graph_fail(graph, code, ...)                                                               \
    ((graph)->status = (graph)->status < 0 ? (graph)->status : report(code, __VA_ARGS__))

/* Adds any node but a load. Operands that its opcode lacks must be 0. */
node_id graph_add(struct graph *graph, struct node node);

node_id graph_load(struct graph *graph, const struct gpuoffload_view *view);

static inline node_id graph_constant(struct graph *graph, uint32_t type, uint64_t value)
{
    type = computing_type(type);
    return graph_add(graph,
                     (struct node){value, {0}, OPCODE_CONSTANT, (uint8_t)type, (uint8_t)type});
}

static inline bool graph_is_constant(const struct graph *graph, node_id node)
{
    return graph->nodes[node].opcode == OPCODE_CONSTANT;
}

static inline uint32_t node_operand_count(const struct node *node)
{
    return node->opcode == OPCODE_CONSTANT ? 0 : opcode_operand_count(node->opcode);
}

/*
 * Adds what the last of `nodes` needs, which were once those of another graph with these `arrays`.
 * Returns that last node's number here.
 */
node_id graph_merge(struct graph *graph, const struct node *nodes, uint32_t count,
                    const struct gpuoffload_view *arrays);

#endif
