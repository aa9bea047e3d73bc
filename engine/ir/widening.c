#include "ir/widening.h"

#include "ir/binding.h"
#include "ir/options/options.h"

static bool is_half(const Value *x) {
    return x && type_in(x->type, TYPES_HALF);
}

Value *op_widened(Builder *b, Value *x) {
    return is_half(x) ? op_cast(b, x, WEFT_FLOAT32) : x;
}

Value *op_round_to(Builder *b, Value *x, WeftType type) {
    return x->type == type ? x : build(b, "Cast", INPUTS(x), ATTRS(int_attr("to", type)));
}

static Value *implicit_cast(Builder *b, Value *x, WeftType type) {
    return build(b, "Cast", INPUTS(x), ATTRS(int_attr("to", type), int_attr(IMPLICIT_CAST, 1)));
}

/* Constants are folded as they are built, before any pass could drop the casts between them. */
static Value *cast_constant(Builder *b, Value *x, WeftType type) {
    Map *wide_constants = &b->binding->wide_constants;
    Value *wide = map_find(wide_constants, hash_word((Hash){0}, (uint64_t)x->id));
    if (wide && !(wide->producer && wide->producer->is_removed))
        return wide;
    Value *y = implicit_cast(b, x, type);
    if (is_half(y))
        build_check_memory(
            b, map_store(b->graph->arena, wide_constants, hash_word((Hash){0}, (uint64_t)y->id), x));
    return y;
}

Value *op_cast(Builder *b, Value *x, WeftType type) {
    bool widens = is_half(x) && type == WEFT_FLOAT32,
         narrows = x->type == WEFT_FLOAT32 && type_in(type, TYPES_HALF);
    if (!widens && !narrows)
        return op_round_to(b, x, type);
    bool folds_wide = value_is_constant(x) && b->binding && b->options->optimize;
    return folds_wide ? cast_constant(b, x, type) : implicit_cast(b, x, type);
}

Value *wide_source(const Value *x) {
    const Node *cast = producer_if(x, "Cast");
    return cast && is_half(x) && has_attr(cast, IMPLICIT_CAST) ? cast->in[0] : NULL;
}

bool expand_widened(Builder *b, const Node *node, Value *out[]) {
    bool has_half = false;
    for (int i = 0; i < node->n_in; i++)
        has_half |= is_half(node->in[i]);
    Value **in = has_half ? BUILD_NEW(b, Value *, (size_t)node->n_in) : NULL;
    for (int i = 0; in && i < node->n_in; i++)
        in[i] = op_widened(b, node->in[i]);
    if (has_half)
        build_like(b, node, (Values){in, in ? node->n_in : 0}, out);
    return has_half;
}
