/* From names to values, through bodies and function calls. */
#include "onnx/importer.h"
#include "onnx/ports.h"

bool scope_bind(Importer *im, Scope *scope, const char *name, Binding binding) {
    Binding *copy = arena_copy(im->scratch, &binding, sizeof binding);
    return copy && map_put(im->scratch, &scope->bindings, name, copy);
}

const Binding *scope_find(const Scope *scope, const char *name) {
    const Binding *binding = NULL;
    for (; scope && !binding; scope = scope->outer)
        binding = map_get(&scope->bindings, name);
    return binding;
}

/* A value of unknown type, under a name that no other in its graph has. */
static Value *new_value(Importer *im, Graph *graph, const char *prefix, const char *wanted, ValueKind kind) {
    const char *name = *prefix ? arena_printf(im->arena, "%s%s", prefix, wanted) : wanted;
    while (name && map_get(&graph->names, name))
        name = arena_printf(im->arena, "%s%s_%zu", prefix, wanted, ++im->n_renamed);
    Value *value = name ? graph_new_value(graph, kind) : NULL;
    if (!value || !graph_name(graph, value, name))
        return NULL;
    value->shape.rank = -1;
    return value;
}

Value *scope_define(Importer *im, Scope *scope, const char *name, ValueKind kind) {
    Binding *earlier = map_get(&scope->bindings, name);
    if (earlier && earlier->awaits_node) {
        earlier->awaits_node = false;
        return earlier->value;
    }
    Value *value = new_value(im, scope->level->graph, scope->prefix, name, kind);
    bool is_noted = value && (earlier ? findings_add(&im->findings, FOUND_DUPLICATE, NULL, "'%s'", name)
                                      : scope_bind(im, scope, name, (Binding){value, scope->level}));
    return is_noted ? value : NULL;
}

/* The index of `outer` among the inputs of the node that owns the body; -1 if memory ran out. */
static int input_for(Importer *im, Captured *captured, Value *outer) {
    size_t position = (size_t)map_find(&captured->positions, hash_pointer(outer));
    if (!position) {
        position = captured->values.count + 1;
        if (!ARRAY_PUSH(im->scratch, &captured->values, outer) ||
            !map_store(im->scratch, &captured->positions, hash_pointer(outer), (void *)position))
            return -1;
    }
    return captured->first_input + (int)position - 1;
}

/* What stands for a binding's value in `level`, which captures it through every graph in between. */
static Value *reach(Importer *im, Level *level, const Binding *binding) {
    if (binding->level == level)
        return binding->value;
    Value *inner = map_find(&level->stand_ins, hash_pointer(binding->value));
    if (inner)
        return inner;
    Value *outer = reach(im, level->outer, binding);
    int input = outer ? input_for(im, level->captured, outer) : -1;
    inner = input >= 0 ? new_value(im, level->graph, "", outer->name, VALUE_INPUT) : NULL;
    if (!inner || !ARRAY_PUSH(im->arena, &level->graph->captures, (Capture){inner, input}) ||
        !map_store(im->scratch, &level->stand_ins, hash_pointer(binding->value), inner))
        return NULL;
    inner->type = outer->type;
    inner->shape = outer->shape;
    return inner;
}

bool scope_read(Importer *im, Scope *scope, const char *name, const char *reader, Value **out) {
    *out = NULL;
    if (!*name)
        return true;
    const Binding *binding = scope_find(scope, name);
    if (binding)
        return !binding->value || (*out = reach(im, scope->level, binding));
    return findings_add(&im->findings, FOUND_UNDEFINED, name, "'%s' (needed by %s)", name, reader) &&
           (*out = scope_define(im, scope, name, VALUE_TEMPORARY));
}

void scope_declare(const Scope *scope, Onnx__ValueInfo *const *infos, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const Binding *binding = map_get(&scope->bindings, infos[i]->name);
        Value *value = binding ? binding->value : NULL;
        WeftPort port;
        port_decode(infos[i]->name, infos[i]->type, &port);
        if (!value || value->kind == VALUE_CONSTANT || port.is_optional)
            continue;
        if (value->type == WEFT_UNDEFINED)
            value->type = port.is_sequence ? WEFT_SEQUENCE : port.type;
        if (value->shape.rank < 0)
            value->shape = port.is_sequence ? SHAPE(-1) : port.shape;
    }
}
