#include "ops/shape/unrolled.h"
#include "ir/binding.h"
#include "ops/shape/shape.h"
#include <inttypes.h>

enum { MOST_PARTS = 1 << 16 };

void sequence_of_infer(Builder *b, Node *node) {
    for (int i = 0; i < node->n_in; i++)
        if (!build_require(b, node->in[i] && type_in(node->in[i]->type, TYPES_TENSOR),
                           "element %d is no tensor", i) ||
            !require_same_type(b, node->in[0], node->in[i]))
            return;
    set_output(node, 0, WEFT_SEQUENCE, SHAPE(node->n_in));
}

/* False if the node is to run on the host. */
static bool find_elements(Builder *b, const Node *node, Values *elements) {
    const Value *sequence = node->in[0];
    while (producer_if(sequence, "Identity"))
        sequence = sequence->producer->in[0];
    const Node *list = producer_if(sequence, "SequenceOf");
    *elements = list ? node_inputs(list) : NO_INPUTS;
    return binder_needs_one_graph(b) && (list || !value_elements(sequence));
}

/* Counted from the front, and at most `last`, which is also the default. */
static int checked_position(Builder *b, Value *given, int count, int last) {
    int64_t at = known_int(b, given, last);
    if (!build_require(b, at >= -count && at <= last,
                       "position %" PRId64 " is out of range for a sequence of %d", at, count))
        return 0;
    return (int)(at < 0 ? at + count : at);
}

/* The sequence with `added` put in, or if that is NULL with one element taken out. */
static Value *edited(Builder *b, Values from, Value *position, Value *added) {
    int at = checked_position(b, position, from.count, added ? from.count : from.count - 1), count = 0;
    Value **items = BUILD_NEW(b, Value *, from.count + 1);
    for (int i = 0; items && i <= from.count; i++) {
        if (added && i == at)
            items[count++] = added;
        if (i < from.count && (added || i != at))
            items[count++] = from.items[i];
    }
    return build(b, "SequenceOf", (Values){items, count}, NO_ATTRS);
}

void unroll_construct(Builder *b, const Node *node, Value *out[]) {
    if (binder_needs_one_graph(b))
        out[0] = build(b, "SequenceOf", node_inputs(node), NO_ATTRS);
}

void unroll_at(Builder *b, const Node *node, Value *out[]) {
    Values from;
    if (!find_elements(b, node, &from))
        return;
    int at = checked_position(b, node->in[1], from.count, from.count - 1);
    if (!build_failed(b))
        out[0] = op_unary(b, "Identity", from.items[at]);
}

void unroll_insert(Builder *b, const Node *node, Value *out[]) {
    Values from;
    if (find_elements(b, node, &from))
        out[0] = edited(b, from, node_input(node, 2), node->in[1]);
}

void unroll_erase(Builder *b, const Node *node, Value *out[]) {
    Values from;
    if (find_elements(b, node, &from))
        out[0] = edited(b, from, node_input(node, 1), NULL);
}

static Ints part_sizes(Builder *b, Value *split, int64_t total) {
    if (split && split->shape.rank)
        return known_ints(b, split);
    int64_t size = known_int(b, split, 1);
    if (!build_require(b, size > 0 && total / size < MOST_PARTS,
                       "cannot cut %" PRId64 " into parts of %" PRId64, total, size))
        return (Ints){0};
    int count = (int)(total / size + (total % size != 0));
    int64_t *sizes = BUILD_NEW(b, int64_t, count);
    for (int i = 0; sizes && i < count; i++)
        sizes[i] = MIN(size, total - i * size);
    return (Ints){sizes, count};
}

void unroll_split(Builder *b, const Node *node, Value *out[]) {
    if (!binder_needs_one_graph(b))
        return;
    Value *x = node->in[0], *split = node_input(node, 1);
    int axis = checked_axis(b, attr_int(node, "axis", 0), x->shape.rank);
    Ints sizes = part_sizes(b, split, value_dim(x, axis));
    Value **parts = BUILD_NEW(b, Value *, sizes.count);
    if (build_failed(b))
        return;
    if (sizes.count)
        op_split(b, x, axis, sizes, parts);
    for (int i = 0; !split && !attr_int(node, "keepdims", 1) && i < sizes.count; i++)
        parts[i] = op_squeeze(b, parts[i], axis);
    out[0] = build(b, "SequenceOf", (Values){parts, sizes.count}, NO_ATTRS);
}

void unroll_concat(Builder *b, const Node *node, Value *out[]) {
    Values from;
    if (!find_elements(b, node, &from) || !build_require(b, from.count, "the sequence is empty"))
        return;
    bool stacks = attr_int(node, "new_axis", 0);
    int axis = checked_axis(b, attr_int(node, "axis", 0), from.items[0]->shape.rank + stacks);
    Value **parts = BUILD_NEW(b, Value *, from.count);
    if (!parts)
        return;
    for (int i = 0; i < from.count; i++)
        parts[i] = stacks ? op_unsqueeze(b, from.items[i], axis) : from.items[i];
    out[0] = op_concat(b, (Values){parts, from.count}, axis);
}
