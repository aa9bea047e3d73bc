/* Makes one plan of those that a run took. */
#include "inspect/snapshot.h"

/* After memory has run out, `arena->refused` tells at the end. */
typedef struct {
    Arena *arena;
    Stream__Graph whole; /* its lists have room for all */
    Map given;           /* by name: the index, plus 1, of a value that an earlier plan has */
} Joiner;

static int32_t shifted(int32_t index, size_t by) {
    return index < 0 ? index : index + (int32_t)by;
}

/* A plan's input is what an earlier one gave. It keeps its place in the list, but nothing reads it. */
static int32_t *join_values(Joiner *j, const WeftGraph *plan) {
    Stream__Graph *to = &j->whole;
    int32_t *place = ARENA_NEW(j->arena, int32_t, plan->n_values);
    for (int v = 0; place && v < plan->n_values; v++) {
        Stream__Value *value = arena_copy(j->arena, snapshot_of(plan)->message->values[v], sizeof *value);
        if (!value)
            return NULL;
        bool is_input = value->kind == WEFT_VALUE_INPUT && plan->values[v].producer < 0;
        intptr_t earlier = is_input && *value->name ? (intptr_t)map_get(&j->given, value->name) : 0;
        place[v] = earlier ? (int32_t)earlier - 1 : (int32_t)to->n_values;
        value->buffer = shifted(value->buffer, to->n_buffers);
        if (earlier)
            value->kind = WEFT_VALUE_TEMPORARY, value->name = "";
        to->values[to->n_values++] = value;
        map_put(j->arena, &j->given, value->name, (void *)(intptr_t)(place[v] + 1));
    }
    return place;
}

static int32_t *places_of(Joiner *j, const int32_t *place, const int32_t *values, size_t count) {
    int32_t *places = ARENA_NEW(j->arena, int32_t, count);
    for (size_t i = 0; places && i < count; i++)
        places[i] = values[i] < 0 ? -1 : place[values[i]];
    return places;
}

static void join_schedule(Joiner *j, const Stream__Graph *plan, const int32_t *place) {
    Stream__Graph *to = &j->whole;
    for (size_t i = 0; i < plan->n_buffers; i++) {
        Stream__Buffer *buffer = to->buffers[to->n_buffers++] =
            arena_copy(j->arena, plan->buffers[i], sizeof *buffer);
        if (!buffer)
            return;
        buffer->value = buffer->value < 0 ? -1 : place[buffer->value];
        buffer->first_step += (int32_t)to->n_tasks, buffer->last_step += (int32_t)to->n_tasks;
    }
    for (size_t i = 0, first = to->n_tasks; i < plan->n_tasks; i++) {
        Stream__Task *task = to->tasks[to->n_tasks++] = arena_copy(j->arena, plan->tasks[i], sizeof *task);
        if (!task)
            return;
        task->node = shifted(task->node, to->n_nodes), task->step += (int32_t)first;
    }
    to->arena_bytes = MAX(to->arena_bytes, plan->arena_bytes);
    to->lower_bound_bytes = MAX(to->lower_bound_bytes, plan->lower_bound_bytes);
    to->needed_bytes = MAX(to->needed_bytes, plan->needed_bytes);
}

static void join_plan(Joiner *j, const WeftGraph *graph) {
    const Stream__Graph *plan = snapshot_of(graph)->message;
    Stream__Graph *to = &j->whole;
    const int32_t *place = join_values(j, graph);
    if (!place)
        return;
    join_schedule(j, plan, place);
    for (size_t i = 0; i < plan->n_nodes; i++) {
        Stream__Node *node = to->nodes[to->n_nodes++] = arena_copy(j->arena, plan->nodes[i], sizeof *node);
        if (!node)
            return;
        node->inputs = places_of(j, place, node->inputs, node->n_inputs);
        node->outputs = places_of(j, place, node->outputs, node->n_outputs);
    }
    for (size_t i = 0; i < plan->n_outputs; i++) {
        Stream__Output *output = arena_copy(j->arena, plan->outputs[i], sizeof *output);
        if (!output)
            return;
        output->value = output->value < 0 ? -1 : place[output->value];
        map_put(j->arena, &j->given, output->name, (void *)(intptr_t)(output->value + 1));
        if (!output->is_handed_on)
            to->outputs[to->n_outputs++] = output;
    }
}

WeftStatus weft_graph_join(const WeftGraph *const plans[], size_t count, const WeftGraph **out,
                           WeftError *error) {
    *out = count == 1 ? weft_graph_retain(plans[0]) : NULL;
    if (count <= 1)
        return count ? WEFT_OK : error_set(error, WEFT_INVALID, "there is no plan to join");
    SCOPED_ARENA(scratch);
    size_t nodes = 0, values = 0, outputs = 0, tasks = 0, buffers = 0;
    for (const WeftGraph *const *plan = plans; plan < plans + count; plan++) {
        nodes += (size_t)(*plan)->n_nodes, values += (size_t)(*plan)->n_values,
            outputs += (size_t)(*plan)->n_outputs;
        tasks += (size_t)(*plan)->n_tasks, buffers += (size_t)(*plan)->n_buffers;
    }
    Joiner j = {&scratch, STREAM__GRAPH__INIT};
    const Stream__Graph *first = snapshot_of(plans[0])->message;
    j.whole.name = first->name, j.whole.stage = first->stage, j.whole.sizes = first->sizes;
    j.whole.memory_limit = first->memory_limit;
    j.whole.nodes = ARENA_NEW(&scratch, Stream__Node *, nodes);
    j.whole.values = ARENA_NEW(&scratch, Stream__Value *, values);
    j.whole.outputs = ARENA_NEW(&scratch, Stream__Output *, outputs);
    j.whole.tasks = ARENA_NEW(&scratch, Stream__Task *, tasks);
    j.whole.buffers = ARENA_NEW(&scratch, Stream__Buffer *, buffers);
    for (size_t i = 0; i < count && !scratch.refused; i++)
        join_plan(&j, plans[i]);
    return snapshot_of_message(&j.whole, &scratch, out, error);
}
