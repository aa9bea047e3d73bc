#include "ir/variables/variables.h"

#include "base/pages.h"
#include "ir/numbers.h"
#include <stdlib.h>

WeftStatus variables_new(Variables **out, WeftError *error) {
    *out = calloc(1, sizeof **out);
    if (!*out)
        return error_no_memory(error, sizeof **out);
    atomic_init(&(*out)->references, 1);
    pthread_mutex_init(&(*out)->lock, NULL);
    pthread_mutex_init(&(*out)->placing, NULL);
    return WEFT_OK;
}

Variables *variables_retain(Variables *variables) {
    atomic_fetch_add(&variables->references, 1);
    return variables;
}

size_t variable_bytes(const Variable *variable) {
    return (size_t)shape_elements(&variable->shape) * weft_type_size(variable->type);
}

size_t variable_local_bytes(const Variable *variable) {
    return variable_bytes(variable) * (size_t)MAX(variable->copies, 1);
}

void variables_release(Variables *variables) {
    if (!variables || atomic_fetch_sub(&variables->references, 1) > 1)
        return;
    EACH (variable, variables->all) {
        pages_free((*variable)->data, variable_local_bytes(*variable));
        free((*variable)->written_pages);
    }
    spill_close(&variables->spill);
    pthread_mutex_destroy(&variables->lock);
    pthread_mutex_destroy(&variables->placing);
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

static bool starts_as_zero(const Variable *variable) {
    return !variable->initial && !variable->read_initial && variable->fill == 0;
}

WeftStatus variable_read_stored(const Variable *variable, size_t first, size_t bytes, void *to,
                                WeftError *error) {
    const Stored *stored = variable->initial;
    size_t size = weft_type_size(variable->type), stored_size = weft_type_size(stored->type);
    size_t given = (size_t)shape_elements(&stored->shape);
    uint16_t narrow[1 << 13];
    bool widens = stored->type != variable->type;
    for (size_t done = 0, count; done < bytes / size; done += count) {
        size_t at = (first / size + done) % given;
        count = MIN(MIN(bytes / size - done, given - at), widens ? COUNT(narrow) : SIZE_MAX);
        char *place = (char *)to + done * size;
        TRY(stored_read(stored, at * stored_size, count * stored_size, widens ? (void *)narrow : place,
                        error));
        if (widens)
            TRY(weft_tensor_convert(&(Tensor){stored->type, SHAPE((int64_t)count), narrow},
                                    &(Tensor){variable->type, SHAPE((int64_t)count), place}, error));
    }
    return WEFT_OK;
}

/* `first` and `bytes` are whole elements. */
static WeftStatus read_initial(const Variable *variable, size_t first, size_t bytes, char *to,
                               WeftError *error) {
    if (variable->read_initial)
        return variable->read_initial(variable, first, bytes, to, error);
    size_t size = weft_type_size(variable->type);
    for (size_t i = 0; !variable->initial && i < bytes / size; i++)
        store_double(variable->type, to, i, variable->fill);
    return variable->initial ? variable_read_stored(variable, first, bytes, to, error) : WEFT_OK;
}

static WeftStatus load_into_memory(Variable *variable, size_t bytes, WeftError *error) {
    char *data = starts_as_zero(variable) ? pages_alloc_zeroed(bytes) : pages_alloc(bytes);
    if (!data)
        return error_no_memory(error, bytes);
    WeftStatus status = starts_as_zero(variable) ? WEFT_OK : read_initial(variable, 0, bytes, data, error);
    if (status == WEFT_OK)
        variable->data = data;
    else
        pages_free(data, bytes);
    return status;
}

static WeftStatus load_into_spill(Variable *variable, size_t bytes, WeftError *error) {
    enum { PIECE = 256 << 10 };
    SCOPED_ARENA(scratch);
    TRY(spill_reserve(variable->spill, variable->spill_offset + bytes, error));
    if (variable->data) {
        TRY(spill_write(variable->spill, variable->spill_offset, bytes, variable->data, error));
    } else if (starts_as_zero(variable)) {
        if (!(variable->written_pages = calloc(bytes / SPILL_PAGE + 1, sizeof(atomic_bool))))
            return error_no_memory(error, bytes / SPILL_PAGE);
    } else {
        char *piece = arena_alloc(&scratch, PIECE, 1);
        if (!piece)
            return arena_error(&scratch, error);
        for (size_t first = 0; first < bytes; first += PIECE) {
            TRY(read_initial(variable, first, MIN(PIECE, bytes - first), piece, error));
            TRY(spill_write(variable->spill, variable->spill_offset + first, MIN(PIECE, bytes - first), piece,
                            error));
        }
    }
    pages_free(variable->data, bytes);
    variable->data = NULL;
    variable->is_in_spill = true;
    return WEFT_OK;
}

WeftStatus variable_load(Variable *variable, WeftError *error) {
    if (variable->spill)
        return variable->is_in_spill ? WEFT_OK
                                     : load_into_spill(variable, variable_local_bytes(variable), error);
    return variable->data ? WEFT_OK : load_into_memory(variable, variable_local_bytes(variable), error);
}

void variable_unload(Variable *variable) {
    pages_free(variable->data, variable_local_bytes(variable));
    variable->data = NULL;
}

static Sparse sparse_of(const Variable *variable) {
    return (Sparse){variable->spill, variable->spill_offset, variable->written_pages};
}

WeftStatus variable_read_local(Variable *variable, size_t first, size_t bytes, void *to, WeftError *error) {
    TRY(variable_load(variable, error));
    if (variable->written_pages)
        return sparse_read(sparse_of(variable), first, bytes, to, error);
    if (variable->spill)
        return spill_read(variable->spill, variable->spill_offset + first, bytes, to, error);
    copy_bytes(to, (char *)variable->data + first, bytes);
    return WEFT_OK;
}

WeftStatus variable_write_local(Variable *variable, size_t first, size_t bytes, const void *from,
                                WeftError *error) {
    TRY(variable_load(variable, error));
    if (variable->written_pages)
        return sparse_write(sparse_of(variable), first, bytes, from, error);
    if (variable->spill)
        return spill_write(variable->spill, variable->spill_offset + first, bytes, from, error);
    copy_bytes((char *)variable->data + first, from, bytes);
    return WEFT_OK;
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
