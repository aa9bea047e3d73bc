#include "ir/layout.h"

#include "ir/formulas.h"
#include "ir/options/options.h"

/* How far up a value is searched for a cheaper way to have its channels last. */
enum { DEEPEST_HOIST = 3 };

int axis_when_last(int axis, int rank) {
    return axis == 1 ? rank - 1 : axis - (axis > 1);
}

void move_channels_last(int64_t items[], int rank) {
    int64_t channels = items[1];
    memmove(items + 1, items + 2, (rank - 2) * sizeof *items);
    items[rank - 1] = channels;
}

Shape shape_when_last(Shape shape) {
    move_channels_last(shape.dims, shape.rank);
    return shape;
}

static Value *transpose_for(Builder *b, Value *x, const int64_t order[], LayoutChange change) {
    b->tags.layout = change;
    Value *y = op_transpose(b, x, (Ints){order, x->shape.rank});
    b->tags.layout = LAYOUT_KEPT;
    return y;
}

Value *op_channels_first(Builder *b, Value *x) {
    int64_t order[MAX_RANK];
    for (int axis = 0; axis < x->shape.rank; axis++)
        order[axis] = axis_when_last(axis, x->shape.rank);
    return transpose_for(b, x, order, LAYOUT_RESTORED);
}

bool is_restored(const Value *x) {
    return x && x->producer && x->producer->tags.layout == LAYOUT_RESTORED;
}

bool reads_restored(const Node *node) {
    for (int i = 0; i < node->n_in; i++)
        if (is_restored(node->in[i]) && node->in[i]->shape.rank == node->out[0]->shape.rank)
            return true;
    return false;
}

static bool is_elementwise(const Node *node) {
    return node && node->op->is_elementwise;
}

static bool comes_in_any_order(const Value *x, int depth) {
    const Node *source = x->producer;
    if (node_is(source, "Transpose") || node_is(source, "Expand"))
        return true;
    if (!depth || !is_elementwise(source) || !sole_consumer(x))
        return false;
    for (int i = 0; i < source->n_in; i++)
        if (source->in[i] && shape_equal(&source->in[i]->shape, &x->shape) &&
            comes_in_any_order(source->in[i], depth - 1))
            return true;
    return false;
}

static Value *elementwise_last(Builder *b, const Node *node, int depth);

/* `x`, as it broadcasts to that rank, with its channels last. */
static Value *last_of_rank(Builder *b, Value *x, int rank, int depth) {
    if (x->shape.rank < rank) {
        Shape padded = {rank};
        for (int axis = 0; axis < rank; axis++)
            padded.dims[axis] = value_dim(x, axis - rank);
        x = op_reshape(b, x, padded);
    }
    /* Without optimization every tensor of the model is computed, so that a debugger can show it. */
    const Node *source = b->options->optimize ? x->producer : NULL;
    if (source && is_restored(x))
        return source->in[0];
    if (node_is(source, "Expand"))
        return op_expand(b, last_of_rank(b, source->in[0], rank, 0), shape_when_last(x->shape));
    if (is_elementwise(source) && comes_in_any_order(x, depth))
        return elementwise_last(b, source, depth - 1);
    int64_t order[MAX_RANK];
    for (int axis = 0; axis < rank; axis++)
        order[axis_when_last(axis, rank)] = axis;
    return transpose_for(b, x, order, LAYOUT_ENTERED);
}

Value *op_channels_last(Builder *b, Value *x) {
    return x ? last_of_rank(b, x, x->shape.rank, DEEPEST_HOIST) : NULL;
}

static Value *elementwise_last(Builder *b, const Node *node, int depth) {
    Value **in = BUILD_NEW(b, Value *, node->n_in), *y = node->out[0];
    for (int i = 0; in && i < node->n_in; i++) {
        Value *x = node->in[i];
        in[i] = x && x->shape.rank ? last_of_rank(b, x, y->shape.rank, depth) : x;
    }
    Node *reader = b->before; /* the copy stands for `node` alone, even when it is made for a reader's sake */
    builder_replace(b, y->producer);
    b->before = reader;
    build_like(b, node, (Values){in, in ? node->n_in : 0}, &y);
    builder_replace(b, reader);
    return y;
}

Value *elementwise_channels_last(Builder *b, const Node *node) {
    return op_channels_first(b, elementwise_last(b, node, DEEPEST_HOIST));
}

bool is_cheap_to_reorder(const Value *x) {
    return comes_in_any_order(x, DEEPEST_HOIST);
}
