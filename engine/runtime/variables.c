#include "runtime/variables.h"

#include "base/pages.h"
#include "ir/numbers.h"
#include <stdlib.h>

WeftStatus variables_new(Variables **out, WeftError *error) {
    *out = calloc(1, sizeof **out);
    if (!*out)
        return error_no_memory(error, sizeof **out);
    atomic_init(&(*out)->references, 1);
    pthread_mutex_init(&(*out)->lock, NULL);
    return WEFT_OK;
}

Variables *variables_retain(Variables *variables) {
    atomic_fetch_add(&variables->references, 1);
    return variables;
}

size_t variable_bytes(const Variable *variable) {
    return (size_t)shape_elements(&variable->shape) * weft_type_size(variable->type);
}

static size_t all_copies_bytes(const Variable *variable) {
    return variable_bytes(variable) * (size_t)MAX(variable->copies, 1);
}

void variables_release(Variables *variables) {
    if (!variables || atomic_fetch_sub(&variables->references, 1) > 1)
        return;
    EACH (variable, variables->all)
        pages_free((*variable)->data, all_copies_bytes(*variable));
    pthread_mutex_destroy(&variables->lock);
    arena_free(&variables->arena);
    free(variables);
}

static Variable *add_variable(Variables *variables, const Variable *like) {
    Arena *arena = &variables->arena;
    Variable *variable = arena_copy(arena, like, sizeof *like);
    const char *name = arena_text(arena, like->name);
    if (!variable || !name || !ARRAY_PUSH(arena, &variables->all, variable))
        return NULL;
    variable->name = name;
    if (map_put(arena, &variables->by_name, name, variable))
        return variable;
    variables->all.count--;
    return NULL;
}

WeftStatus variables_declare(Variables *variables, const Variable *like, Variable **out, WeftError *error) {
    pthread_mutex_lock(&variables->lock);
    *out = map_get(&variables->by_name, like->name);
    if (!*out)
        *out = add_variable(variables, like);
    WeftStatus status = *out ? WEFT_OK : arena_error(&variables->arena, error);
    pthread_mutex_unlock(&variables->lock);
    return status;
}

Variable *variables_find(Variables *variables, const char *name) {
    pthread_mutex_lock(&variables->lock);
    Variable *variable = variables->all.count && name ? map_get(&variables->by_name, name) : NULL;
    pthread_mutex_unlock(&variables->lock);
    return variable;
}

static WeftStatus initialize(const Variable *variable, char *data, size_t bytes, WeftError *error) {
    size_t given =
        variable->initial ? MIN(stored_bytes(variable->initial), bytes) : weft_type_size(variable->type);
    if (variable->initial)
        TRY(stored_read(variable->initial, 0, given, data, error));
    else if (bytes)
        store_double(variable->type, data, 0, variable->fill);
    for (size_t filled = given; filled && filled < bytes; filled *= 2)
        memcpy(data + filled, data, MIN(filled, bytes - filled));
    return WEFT_OK;
}

WeftStatus variable_load(Variable *variable, WeftError *error) {
    if (variable->data)
        return WEFT_OK;
    size_t bytes = all_copies_bytes(variable);
    bool is_zero = !variable->initial && variable->fill == 0;
    char *data = is_zero ? pages_alloc_zeroed(bytes) : pages_alloc(bytes);
    if (!data)
        return error_no_memory(error, bytes);
    WeftStatus status = is_zero ? WEFT_OK : initialize(variable, data, bytes, error);
    if (status == WEFT_OK)
        variable->data = data;
    else
        pages_free(data, bytes);
    return status;
}

Value *variable_value(Builder *b, Variable *variable) {
    Value *value = map_get(&b->graph->names, variable->name);
    if (value && value->variable == variable)
        return value;
    value = graph_new_value(b->graph, VALUE_VARIABLE);
    if (!build_check_memory(b, value && graph_name(b->graph, value, variable->name)))
        return build_nothing(b);
    value->type = variable->type;
    value->shape = variable->shape;
    value->variable = variable;
    return value;
}
