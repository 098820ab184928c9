#include "client/library/resources/expression.h"

#include "base/shape_text.h"
#include "client/library/expression/parser.h"
#include "client/library/expression/schedule.h"
#include "client/library/expression/subview.h"
#include "client/library/resources/view.h"
#include "client/library/support/float_environment.h"

struct gpuoffload_expression {
    struct gpuoffload_buffer buffer; /* what its view names; only the kind and device are set */
    struct gpuoffload_view view;
    uint32_t node_count, array_count;
    struct gpuoffload_view *arrays; /* Their buffers are held. They follow the nodes in memory. */
    struct node nodes[];            /* The last is the result. */
};

/* A scalar's view names this, and has the number's bits as its offset. */
static struct gpuoffload_buffer scalar_buffer = {.kind = BUFFER_SCALAR, .device = GPUOFFLOAD_HOST};

struct gpuoffload_view gpuoffload_integer(int64_t value)
{
    return (struct gpuoffload_view){&scalar_buffer, (uint64_t)value, GPUOFFLOAD_INT64};
}

struct gpuoffload_view gpuoffload_real(double value)
{
    return (struct gpuoffload_view){&scalar_buffer, bits_from_double(value), GPUOFFLOAD_FLOAT64};
}

static struct value value_of_view(const struct gpuoffload_view *view, node_id node)
{
    struct value value = value_of_node(view->dtype, node);
    value.is_uniform = true;
    for (uint32_t axis = 0; axis < view->rank; axis++)
        value.is_uniform &= view->shape[axis] == 1 || view->strides[axis] == 0;
    return value;
}

static struct value graph_add_expression(struct graph *graph, const struct gpuoffload_view *view)
{
    const struct gpuoffload_expression *expression =
        container_of(view->buffer, struct gpuoffload_expression, buffer);
    struct gpuoffload_view arrays[PROGRAM_MAX_ARRAYS];
    memcpy(arrays, expression->arrays, expression->array_count * sizeof *arrays);
    if (memcmp(view, &expression->view, sizeof *view) != 0)
        graph->status = subview_apply(arrays, expression->array_count, &expression->view, view);
    return value_of_view(view,
                         graph_merge(graph, expression->nodes, expression->node_count, arrays));
}

struct value graph_add_view(struct graph *graph, const struct gpuoffload_view *view)
{
    if (graph->status == 0)
        graph->status = view->buffer ? view_check_form(view) : report_null("its buffer");
    if (graph->status < 0)
        return value_of_integer(0);
    if (view->buffer->kind == BUFFER_EXPRESSION)
        return graph_add_expression(graph, view);
    if (view->buffer->kind == BUFFER_MEMORY)
        return value_of_view(view, graph_load(graph, view));
    return view->dtype == GPUOFFLOAD_INT64 ? value_of_integer((int64_t)view->offset)
                                           : value_of_real(double_from_bits(view->offset));
}

struct draft {
    const struct gpuoffload_variable *variables;
    size_t variable_count;
    struct gpuoffload_view result; /* It has the shape that the variables so far broadcast to. */
    struct graph graph;
};

static void draft_broadcast(struct draft *draft, const struct gpuoffload_view *view)
{
    const struct gpuoffload_view *before = &draft->result;
    struct gpuoffload_view after = view->rank > before->rank ? *view : *before;
    const struct gpuoffload_view *other = view->rank > before->rank ? before : view;
    for (uint32_t axis = 0; axis < other->rank; axis++) {
        uint64_t *length = &after.shape[after.rank - other->rank + axis];
        if (*length == 1)
            *length = other->shape[axis];
        else if (other->shape[axis] != 1 && other->shape[axis] != *length)
            graph_fail(&draft->graph, -EINVAL, "its shape %s does not broadcast with %s",
                       shape_describe(view->shape, view->rank).text,
                       shape_describe(before->shape, before->rank).text);
    }
    draft->result = after;
}

static bool draft_find_variable(void *context, const char *name, size_t length, struct value *value)
{
    struct draft *draft = context;
    struct graph *graph = &draft->graph;
    const struct gpuoffload_variable *found = NULL;
    for (size_t i = 0; i < draft->variable_count; i++) {
        const struct gpuoffload_variable *variable = &draft->variables[i];
        if (strncmp(variable->name, name, length) != 0 || variable->name[length] != '\0')
            continue;
        if (found)
            graph_fail(graph, -EINVAL, "two variables have this name");
        found = variable;
    }
    if (!found)
        return false;
    *value = graph_add_view(graph, &found->view);
    if (graph->status == 0)
        draft_broadcast(draft, &found->view);
    for (uint32_t i = 1; i < graph->array_count; i++)
        if (graph->arrays[i].buffer->object.gpu != graph->arrays[0].buffer->object.gpu)
            graph_fail(graph, -EINVAL, "its buffer belongs to another connection than the others");
    if (graph->status < 0)
        error_prefix(thread_error(), "`%s`", found->name);
    return true;
}

/* Only a graph with more nodes than there are registers can be past one of a program's limits. */
__attribute__((noinline)) static int graph_check_limits(struct graph *graph, struct value result)
{
    struct schedule schedule;
    if (graph->node_count < PROGRAM_MAX_REGISTERS)
        return graph->status;
    return schedule_make(&schedule, graph, (const struct value[PROGRAM_MAX_RESULTS]){result});
}

static void expression_visit_buffers(struct gpuoffload_expression *expression,
                                     void (*visit)(struct gpuoffload_buffer *buffer))
{
    if (expression->array_count == 0)
        return;
    struct gpuoffload *gpu = expression->arrays[0].buffer->object.gpu;
    connection_lock(gpu);
    for (uint32_t i = 0; i < expression->array_count; i++)
        visit(expression->arrays[i].buffer);
    connection_unlock(gpu);
}

static void buffer_hold(struct gpuoffload_buffer *buffer)
{
    buffer->holders++;
}

static int draft_finish(const struct draft *draft, struct value result,
                        struct gpuoffload_expression **expression)
{
    const struct graph *graph = &draft->graph;
    struct gpuoffload_view view =
        gpuoffload_array(NULL, result.dtype, draft->result.rank, draft->result.shape);
    if (!view.dtype)
        return report(-EINVAL, "the expression's shape %s is too large",
                      shape_describe(draft->result.shape, draft->result.rank).text);
    size_t node_bytes = (result.node + (size_t)1) * sizeof *graph->nodes;
    size_t array_bytes = graph->array_count * sizeof *graph->arrays;
    struct gpuoffload_expression *made = malloc(sizeof *made + node_bytes + array_bytes);
    if (!made)
        return report_no_memory("an expression");
    made->buffer = (struct gpuoffload_buffer){.kind = BUFFER_EXPRESSION, .device = GPUOFFLOAD_HOST};
    made->view = view;
    made->view.buffer = &made->buffer;
    made->node_count = result.node + 1u;
    made->array_count = graph->array_count;
    memcpy(made->nodes, graph->nodes, node_bytes);
    made->arrays = memcpy(made->nodes + made->node_count, graph->arrays, array_bytes);
    expression_visit_buffers(made, buffer_hold);
    *expression = made;
    return 0;
}

static int variables_check(const struct gpuoffload_variable *variables, size_t count)
{
    if (count > GPUOFFLOAD_MAX_VARIABLES)
        return report(-E2BIG, "%zu variables are over the limit of %d", count,
                      GPUOFFLOAD_MAX_VARIABLES);
    if (count > 0 && !variables)
        return report_null("the array of variables");
    for (size_t i = 0; i < count; i++)
        if (!variables[i].name)
            return report(-EINVAL, "the name of variable %zu is NULL", i);
    return 0;
}

int gpuoffload_expression_new(const char *text, const struct gpuoffload_variable *variables,
                              size_t count, struct gpuoffload_expression **expression)
{
    if (!expression)
        return report_null("the place for the expression");
    *expression = NULL;
    int status = text ? variables_check(variables, count) : report_null("the text");
    if (status < 0)
        return status;
    struct draft draft;
    draft.variables = variables;
    draft.variable_count = count;
    draft.result.rank = 0;
    graph_init(&draft.graph);

    /* Constants are computed here, and must have the bits that the daemon would give them. */
    fenv_t callers = float_environment_reset();
    struct value result = expression_parse(&draft.graph, text, draft_find_variable, &draft);
    fesetenv(&callers);
    status = graph_check_limits(&draft.graph, result);
    return status < 0 ? status : draft_finish(&draft, result, expression);
}

struct gpuoffload_view gpuoffload_expression_view(const struct gpuoffload_expression *expression)
{
    /* A view with no buffer would silently leave out a mask. */
    return expression ? expression->view : (struct gpuoffload_view){.buffer = &scalar_buffer};
}

void gpuoffload_expression_free(struct gpuoffload_expression *expression)
{
    if (!expression)
        return;
    expression_visit_buffers(expression, buffer_release);
    free(expression);
}
