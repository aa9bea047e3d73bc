#include "compile/memory/trial.h"

#include "compile/program.h"

static void remember(Trial *trial, void *place, size_t bytes) {
    const void *contents = arena_copy(&trial->memory, place, bytes);
    if (contents)
        (void)ARRAY_PUSH(&trial->memory, &trial->remembered, (Remembered){place, contents, bytes});
}

static void remember_value(Trial *trial, Value *value, bool *is_remembered) {
    if (!value || is_remembered[value->id])
        return;
    is_remembered[value->id] = true;
    remember(trial, value, sizeof *value);
    if (value->variable && !value->variable->is_settled) /* the others may be in use, and do not change */
        remember(trial, value->variable, sizeof *value->variable);
}

WeftStatus trial_begin(Trial *trial, Compilation *c, WeftError *error) {
    *trial = (Trial){c, .spill_bytes = c->program->variables->spill_bytes};
    Graph *graph = c->graph;
    bool *is_remembered = ARENA_NEW(&trial->memory, bool, (size_t)graph->n_values);
    if (!is_remembered)
        return arena_error(&trial->memory, error);
    remember(trial, graph, sizeof *graph);
    remember(trial, graph->results.items, graph->results.count * sizeof(Result));
    EACH (result, graph->results)
        remember_value(trial, result->value, is_remembered);
    EACH_NODE (node, graph) {
        remember(trial, node, sizeof *node);
        remember(trial, node->in, (size_t)node->n_in * sizeof(Value *));
        remember(trial, node->links, (size_t)node->n_in * sizeof(Use));
        for (int i = 0; i < node->n_in + node->n_out; i++)
            remember_value(trial, i < node->n_in ? node->in[i] : node->out[i - node->n_in], is_remembered);
    }
    if (trial->memory.refused)
        return arena_error(&trial->memory, error);
    graph->arena = &trial->made;
    graph->n_spare_nodes = 0;
    return WEFT_OK;
}

void trial_end(Trial *trial) {
    if (!trial->c)
        return;
    EACH (old, trial->remembered)
        copy_bytes(old->place, old->contents, old->bytes);
    Variables *variables = trial->c->program->variables;
    if (variables->spill_bytes != trial->spill_bytes) /* once all are settled, runs may be reading it */
        variables->spill_bytes = trial->spill_bytes;
    builder_append(&trial->c->builder, ROLE_FORWARD);
    arena_free(&trial->made);
    arena_free(&trial->memory);
    *trial = (Trial){0};
}
