#include "quantize/constants.h"

#include "ir/fold.h"
#include "ir/options/options.h"

enum { DEEPEST = 16, MOST_INPUTS = 8 };

static const char NOT_CONSTANT[] = "";

bool constants_start(Constants *constants, Arena *arena, const WeftOptions *options) {
    *constants = (Constants){{graph_new(arena), options, options->isa, .replicas = 1}};
    return constants->builder.graph;
}

const Value *outermost(const Place **place, const Value *value) {
    EACH (capture, (*place)->graph->captures) {
        if (capture->inner != value)
            continue;
        value = (*place)->owner->in[capture->outer_input];
        *place = (*place)->outer;
        return outermost(place, value);
    }
    return value;
}

/* What is dequantized has been quantized already. Bodies and state need a whole program. */
static bool may_be_constant(const Node *node) {
    const OpDef *op = node->op;
    return op && !op->varies && !op->has_effect && !op->overwrites && !op->spans_replicas && !op->host &&
           !node_is(node, "DequantizeLinear") && node->n_in <= MOST_INPUTS && node->n_out == 1;
}

static Value *bind(Constants *c, const Place *place, const Value *value, int depth);

static Value *bind_producer(Constants *c, const Place *place, const Node *node, int depth) {
    Value *in[MOST_INPUTS] = {0}, *out = NULL;
    if (!node || depth > DEEPEST || !may_be_constant(node))
        return NULL;
    for (int i = 0; i < node->n_in; i++)
        if (node->in[i] && !(in[i] = bind(c, place, node->in[i], depth + 1)))
            return NULL;
    return build_unless_host(&c->builder, node, (Values){in, node->n_in}, 1, &out) ? out : NULL;
}

/* A failure only means that the layer stays as it is. */
static Value *bind(Constants *c, const Place *place, const Value *value, int depth) {
    Builder *b = &c->builder;
    value = outermost(&place, value);
    void *known = map_find(&c->bound, hash_pointer(value));
    if (known)
        return known == NOT_CONSTANT ? NULL : known;
    Value *bound =
        value->stored ? constant_stored(b, value->stored) : bind_producer(c, place, value->producer, depth);
    if (build_failed(b) || !value_is_constant(bound))
        bound = NULL;
    if (b->error.status != WEFT_NO_MEMORY)
        b->error.status = WEFT_OK;
    build_check_memory(b, map_store(b->graph->arena, &c->bound, hash_pointer(value),
                                    bound ? (const void *)bound : NOT_CONSTANT));
    return bound;
}

const Value *find_floats(Constants *constants, const Place *place, const Value *value) {
    const Value *bound = value ? bind(constants, place, value, 0) : NULL;
    return bound && bound->type == WEFT_FLOAT32 && value_elements(bound) ? bound : NULL;
}

float *read_floats(Rewriter *r, const Constants *constants, const Value *found, Arena *arena) {
    WeftError *error = &r->b->error;
    if (builder_failed(r->b))
        return NULL;
    float *numbers = arena_alloc(arena, value_bytes(found), 1);
    ConstantMaker maker = {{constants->builder.isa, constants->builder.options}};
    WeftStatus status = numbers ? constant_compute(&maker, found, numbers, error) : arena_error(arena, error);
    constant_maker_release(&maker);
    return status == WEFT_OK ? numbers : NULL;
}
