/* Spills what the options and the model's annotations ask for, and whatever an earlier plan has spilled. */
#include "compile/memory/memory.h"
#include "compile/passes.h"

enum { LEAST_SPILLED_ELEMENTS = 2, STORAGE_OFF_CHIP = 1 };

static bool is_off_chip(const MemoryOptions *options, const Value *value, WeftTensorClass class) {
    const char *name = value->variable ? value->variable->name : value->name;
    for (size_t i = options->locations.count; i-- > 0;)
        if (same_text(options->locations.items[i].name, name))
            return options->locations.items[i].is_spilled;
    Ints annotation = class == WEFT_ACTIVATIONS ? value->producer->placement.location : (Ints){0};
    bool is_asked =
        annotation.count ? annotation.items[0] == STORAGE_OFF_CHIP : (options->spilled_classes & class) != 0;
    return is_asked && value_elements(value) >= LEAST_SPILLED_ELEMENTS;
}

/* The weight that a constant is a form of. */
static const Value *main_source(const Value *value) {
    while (!value->stored) {
        const Node *node = value->producer;
        value = node->in[0];
        for (int i = 1; i < node->n_in; i++)
            value = source_bytes(node->in[i]) > source_bytes(value) ? node->in[i] : value;
    }
    return value;
}

static void spill_weights(Compilation *c) {
    const MemoryOptions *options = &c->options->memory_use;
    /* A program that only scores would otherwise hold a second copy of the frozen weights. */
    bool streams_all = options->limit && c->program->variables->lasting_bytes && c->options->train.is_scoring;
    SCOPED_ARENA(scratch);
    ValueList weights = list_weights(&c->builder, &scratch);
    EACH (item, weights) {
        Value *value = *item;
        if (!value->variable) {
            if (streams_all || is_off_chip(options, main_source(value), WEFT_WEIGHTS))
                stream_constant(&c->builder, value);
            continue;
        }
        const Variable *whole = value->variable->whole ? value->variable->whole : value->variable;
        bool is_weight = graph_find(c->program->model->graph, whole->name);
        if (value->variable->is_remote ||
            (can_spill_variable(value) &&
             is_off_chip(options, value, is_weight ? WEFT_WEIGHTS : WEFT_OPTIMIZER_STATE)))
            spill_variable(c, value, false);
    }
}

static bool lie_apart(const Node *earlier, const Node *later) {
    int first = earlier->placement.scheduled_phase, second = later->placement.scheduled_phase;
    return first && second
               ? second > first + 1
               : earlier->placement.role == ROLE_FORWARD && later->placement.role == ROLE_BACKWARD;
}

/* It leaves at the first gap between its uses that a load could hide in. */
static void spill_activation(Builder *b, Value *value) {
    for (const Node *last = value->producer, *next; (next = next_reader(value, last->position));
         last = next) {
        if (lie_apart(last, next)) {
            spill_after(b, value, last->position);
            return;
        }
    }
}

static bool has_wishes(const Compilation *c) {
    const MemoryOptions *options = &c->options->memory_use;
    EACH_NODE (node, c->graph)
        if (node->placement.location.count)
            return true;
    return options->limit || options->spilled_classes || options->locations.count;
}

void spill_wishes(Compilation *c) {
    if (!has_wishes(c))
        return;
    number_nodes(c->graph);
    int n_nodes = c->graph->n_nodes;
    EACH_NODE (node, c->graph) {
        for (int i = 0; node->id < n_nodes && node->position != IS_VIEW && i < node->n_out; i++) {
            Value *value = node->out[i];
            if (value->kind == VALUE_TEMPORARY && !node->op->overwrites && !is_pinned(value) &&
                is_off_chip(&c->options->memory_use, value, WEFT_ACTIVATIONS))
                spill_activation(&c->builder, value);
        }
    }
    spill_weights(c);
}

/* Under a limit it waits for fit_limit(), since a tensor that is loaded whole can no longer be sliced. */
void spill_as_asked(Compilation *c) {
    if (!c->options->memory_use.limit)
        spill_wishes(c);
}
