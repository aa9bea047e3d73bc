#include "ops/collective/crossing.h"

#include "ir/lowering/lower.h"

/* "tensors" has for each output its type, its rank and its dimensions. */
static void exchange_infer(Builder *b, Node *node) {
    const int64_t *next = attr_ints(node, "tensors").items;
    for (int i = 0; i < node->n_out; i++, next += 2 + next[1])
        set_output(node, i, (WeftType)next[0], checked_shape(b, (Ints){next + 2, (int)next[1]}));
}

const Crossing *exchange_of(const Node *node) {
    return node && node->op->infer == exchange_infer ? attr_bytes(node, "crossings") : NULL;
}

Node *op_stage_exchange(Builder *b, Travellers leaving, Travellers arriving) {
    size_t count = leaving.count + arriving.count;
    Crossing *crossings = BUILD_NEW(b, Crossing, count + 1);
    Value **values = BUILD_NEW(b, Value *, count + 1);
    int64_t *tensors = BUILD_NEW(b, int64_t, count * (2 + MAX_RANK) + 1), *end = tensors;
    if (build_failed(b))
        return NULL;
    for (size_t i = 0; i < count; i++) {
        const Traveller *traveller =
            i < leaving.count ? &leaving.items[i] : &arriving.items[i - leaving.count];
        const Value *value = values[i] = traveller->value;
        crossings[i] = traveller->crossing;
        if (i < leaving.count)
            continue;
        *end++ = value->type;
        *end++ = value->shape.rank;
        end = mempcpy(end, value->shape.dims, (size_t)value->shape.rank * sizeof *end);
    }
    Value **out = values + leaving.count;
    build_many(b, "StageExchange", (Values){values, (int)leaving.count},
               ATTRS(bytes_attr("crossings", crossings, (count + 1) * sizeof *crossings),
                     ints_attr("tensors", (Ints){tensors, (int)(end - tensors)})),
               (int)arriving.count, out);
    if (build_failed(b))
        return NULL;
    for (size_t i = 0; i < arriving.count; i++)
        value_replace(b->graph, arriving.items[i].value, out[i]);
    return b->before ? b->before->previous : b->graph->last;
}

size_t leaving_bytes(const Node *exchange, int replicas) {
    size_t bytes = 0;
    for (int i = 0; i < exchange->n_in; i++)
        bytes += value_bytes(exchange->in[i]) * (size_t)(exchange_of(exchange)[i].is_shared ? 1 : replicas);
    return bytes;
}

/* Replicas that get the very same bytes share what they compute from them, as an update of a weight must. */
static WeftStatus exchange_lower(Lowering *l, const Node *node) {
    const Crossing *crossings = exchange_of(node);
    int n_in = node->n_in * l->n_replicas, n_out = node->n_out * l->n_replicas;
    Slot **slots = ARENA_NEW(l->arena, Slot *, (size_t)(n_in + n_out) + 1), **next = slots;
    if (!slots)
        return arena_error(l->arena, l->error);
    for (int i = 0; i < node->n_in + node->n_out; i++) {
        const Value *value = i < node->n_in ? node->in[i] : node->out[i - node->n_in];
        for (int replica = 0; replica < l->n_replicas; replica++) {
            if (i >= node->n_in && replica && crossings[i].is_shared)
                slot_assign(l, value, replica, slot_on_replica(l, value, 0));
            *next++ = slot_on_replica(l, value, replica);
        }
    }
    return emit(l, (Task){.in = {slots, n_in}, .out = {slots + n_in, n_out}});
}

const OpDef crossing_ops[] = {
    {"StageExchange", DOMAIN_WEFT, .inputs = {0, MANY}, .outputs = MANY, .infer = exchange_infer,
     .lower = exchange_lower, .has_effect = true, .spans_replicas = true},
    {0},
};
