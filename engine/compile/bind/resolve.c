/* Computes, while binding, a value that a shape depends on. The plan then holds only while the inputs that
 * the value came from stay the same. That is cheaper than a cut if they are few, and is all there is when no
 * cut can help. */
#include "compile/bind/binder_state.h"
#include "ir/fold.h"
#include "ir/lowering/evaluate.h"

enum { FEW_ELEMENTS = 16, FEW_NODES = 32, MOST_NODES = 1000 };

typedef struct {
    Binder *binder;
    Arena *scratch;
    Map data; /* by value: what has been computed, or while checking, seen */
    int nodes_left;
    const char *obstacle;
} Resolver;

static Assumption *assumption_of(const Binder *binder, const Value *input) {
    const Graph *graph = binder->b->graph;
    size_t port = 0;
    while (graph->inputs.items[port] != input)
        port++;
    Assumption *assumption = binder->segment->assumptions.items;
    while (assumption->cell != binder->segment->input_cells.items[port])
        assumption++;
    return assumption;
}

static const char *input_obstacle(const Binder *binder, const Value *input) {
    const char *data = binder->frame->cells[assumption_of(binder, input)->cell].tensor.data;
    size_t bytes = value_bytes(input);
    if (!type_in(input->type, TYPES_TENSOR & ~TYPE_BIT(WEFT_STRING)))
        return "strings or sequences";
    if (!data && bytes)
        return "an input that was given no data";
    if (binder->may_cut && value_elements(input) > FEW_ELEMENTS)
        return "a large input";
    if (bytes && memcmp(data, data + bytes, bytes * (size_t)(binder->program->replicas - 1)) != 0)
        return "an input that differs from replica to replica";
    return NULL;
}

/* NULL if the value can be computed now. */
static const char *find_obstacle(Resolver *r, const Value *value) {
    if (!value || value_is_constant(value) || value->known_as || map_find(&r->data, hash_pointer(value)))
        return NULL;
    if (value->kind == VALUE_VARIABLE)
        return "a trained weight";
    if (value->kind == VALUE_INPUT)
        return input_obstacle(r->binder, value);
    const Node *node = value->producer;
    if (node->op->varies || node->op->overwrites || node->op->spans_replicas || node->op->has_effect)
        return "random numbers, state or other replicas";
    if (--r->nodes_left < 0 || (r->binder->may_cut && value_elements(value) > LITERAL_ELEMENTS))
        return "too long a computation";
    for (int i = 0; i < node->n_in; i++) {
        const char *obstacle = find_obstacle(r, node->in[i]);
        if (obstacle)
            return obstacle;
    }
    return map_store(r->scratch, &r->data, hash_pointer(value), value) ? NULL : "more than memory holds";
}

static const void *tie_to_input(Binder *binder, const Value *input) {
    Assumption *assumption = assumption_of(binder, input);
    if (!assumption->contents) {
        const void *data = binder->frame->cells[assumption->cell].tensor.data;
        assumption->contents = arena_copy(binder->b->graph->arena, data, value_bytes(input));
    }
    build_check_memory(binder->b, assumption->contents);
    return assumption->contents;
}

static const void *compute(Resolver *r, Value *value) {
    Builder *b = r->binder->b;
    if (value_is_constant(value) || value->known_as)
        return known_data(b, value);
    if (value->kind == VALUE_INPUT)
        return tie_to_input(r->binder, value);
    const void *known = map_find(&r->data, hash_pointer(value));
    if (known)
        return known;
    const Node *node = value->producer;
    void **data = BUILD_NEW(b, void *, (size_t)(node->n_in + node->n_out));
    for (int i = 0; i < node->n_in && !build_failed(b); i++)
        data[i] = node->in[i] ? (void *)compute(r, node->in[i]) : NULL;
    for (int i = 0; i < node->n_out && !build_failed(b); i++) {
        void *out = data[node->n_in + i] = arena_alloc(r->scratch, value_bytes(node->out[i]), 1);
        if (!out || !map_store(r->scratch, &r->data, hash_pointer(node->out[i]), out))
            arena_error(r->scratch, &b->error);
    }
    if (build_failed(b) || evaluate_node((Evaluator){b->isa, b->options}, node, data, &b->error) != WEFT_OK)
        return NULL;
    return data[node->n_in + value->output_index];
}

void binder_resolve(Builder *b, Value *value) {
    SCOPED_ARENA(scratch);
    Binder *binder = binder_of(b);
    Resolver resolver = {binder, &scratch, .nodes_left = binder->may_cut ? FEW_NODES : MOST_NODES};
    const char *obstacle = find_obstacle(&resolver, value);
    if (obstacle) {
        binder->wants_cut = binder->may_cut || binder->may_scout;
        build_unsupported(b, "its shape cannot be known in advance, because it depends on %s", obstacle);
        return;
    }
    resolver.data = (Map){0};
    const void *data = compute(&resolver, value);
    if (!build_failed(b))
        value->known_as = constant(b, value->type, value->shape, data);
}
