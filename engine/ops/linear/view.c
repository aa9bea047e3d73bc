#include "ops/linear/view.h"
#include "ops/shape/params.h"
#include <math.h>

enum { MOST_TRACED = 16 }; /* nodes, which keeps long chains from costing quadratic time */

size_t walk_offset(const Walk *walk, size_t index) {
    size_t offset = 0;
    for (int64_t i = walk->count - 1; i >= 0; i--) {
        offset += index % walk->loops[i].size * walk->loops[i].stride;
        index /= walk->loops[i].size;
    }
    return offset;
}

/* Adds an innermost loop. */
static bool walk_add(Walk *walk, int64_t size, int64_t stride) {
    if (size == 1)
        return true;
    if (walk->count && walk->loops[walk->count - 1].stride == size * stride)
        size *= walk->loops[--walk->count].size;
    if (walk->count == MOST_RUNS)
        return false;
    walk->loops[walk->count].size = size;
    walk->loops[walk->count++].stride = stride;
    return true;
}

/* Moves the outermost loops of `from`, `size` steps in all, to the inside of `to`. */
static bool walk_move(Walk *from, int64_t size, Walk *to) {
    while (size > 1) {
        int64_t outer = from->loops[0].size, taken = MIN(outer, size);
        if (!from->count || MAX(outer, size) % taken ||
            !walk_add(to, taken, from->loops[0].stride * (outer / taken)))
            return false;
        size /= taken;
        from->loops[0].size /= taken;
        if (taken == outer)
            memmove(from->loops, from->loops + 1, --from->count * sizeof from->loops[0]);
    }
    return true;
}

/* For `size` steps that are one loop at most. */
static bool walk_take_stride(Walk *from, int64_t size, size_t *stride) {
    Walk taken = {0};
    if (!walk_move(from, size, &taken))
        return false;
    *stride = taken.count ? taken.loops[0].stride : 1;
    return taken.count <= 1;
}

static bool walk_broadcast(Walk *from, const Shape *own, const Shape *wanted, Walk *to) {
    for (int axis = 0, missing = wanted->rank - own->rank; axis < wanted->rank; axis++) {
        bool repeats = axis < missing || own->dims[axis - missing] == 1;
        if (!(repeats ? walk_add(to, wanted->dims[axis], 0) : walk_move(from, wanted->dims[axis], to)))
            return false;
    }
    return true;
}

static bool transpose_view(View *view, const Node *node) {
    const Shape *shape = &node->in[0]->shape;
    Walk axes[MAX_RANK];
    for (int axis = 0; axis < shape->rank; axis++) {
        axes[axis].count = 0;
        if (!walk_move(&view->walk, shape->dims[axis], &axes[axis]))
            return false;
    }
    for (int i = 0; i < shape->rank; i++) {
        int64_t axis = permutation_of(node).items[i];
        if (!walk_move(&axes[axis], shape->dims[axis], &view->walk))
            return false;
    }
    return true;
}

static bool slice_view(View *view, const Shape *from, const Shape *to, const int64_t starts[]) {
    Walk walk = {0};
    for (int axis = 0; axis < from->rank; axis++) {
        size_t stride = 0;
        bool fits = from->dims[axis] == to->dims[axis]
                        ? walk_move(&view->walk, to->dims[axis], &walk)
                        : walk_take_stride(&view->walk, from->dims[axis], &stride) &&
                              walk_add(&walk, to->dims[axis], (int64_t)stride);
        if (!fits)
            return false;
        view->offset += starts[axis] * stride;
    }
    view->walk = walk;
    return true;
}

static bool has_unit_steps(const Node *slice) {
    for (int axis = 0; axis < slice->in[0]->shape.rank; axis++)
        if (slice_params(slice)->steps[axis] != 1)
            return false;
    return true;
}

/* A Gather of one position that is known, as when Q, K and V are picked from one tensor. */
static bool gather_view(View *view, const Node *node) {
    Shape from = node->in[0]->shape, to = from;
    int64_t starts[MAX_RANK] = {0}, size = from.dims[axis_of(node)];
    double index;
    if (value_elements(node->in[1]) != 1 || !is_uniform(node->in[1], &index) || index < (double)-size ||
        index >= (double)size)
        return false;
    starts[axis_of(node)] = (int64_t)index + (index < 0 ? size : 0);
    to.dims[axis_of(node)] = 1;
    return slice_view(view, &from, &to, starts);
}

/* Turns a view of the first input of the value's producer into one of the value. */
static bool follow(View *view, const Value *value) {
    const Node *node = value->producer;
    const Shape *from = &node->in[0]->shape;
    if (node_is(node, "Transpose"))
        return transpose_view(view, node);
    if (node_is(node, "Gather"))
        return gather_view(view, node);
    if (node_is(node, "Slice"))
        return has_unit_steps(node) && slice_view(view, from, &value->shape, slice_params(node)->starts);
    if (node_is(node, "Split")) {
        int64_t starts[MAX_RANK] = {0};
        for (int i = 0; i < value->output_index; i++)
            starts[axis_of(node)] += value_dim(node->out[i], axis_of(node));
        return slice_view(view, from, &value->shape, starts);
    }
    if (node_is(node, "Expand")) {
        Walk own = view->walk;
        view->walk.count = 0;
        return walk_broadcast(&own, from, &value->shape, &view->walk);
    }
    return true;
}

static bool only_moves(const Node *node) {
    static const char *const types[] = {"Reshape", "Transpose", "Slice",   "Split",
                                        "Expand",  "Gather",    "Identity"};
    for (size_t i = 0; i < COUNT(types); i++)
        if (node_is(node, types[i]))
            return true;
    return false;
}

bool is_usable_factor(double factor) {
    return fabs(factor) > 1e-12 && fabs(factor) < 1e12;
}

Value *scaled_operand(const Node *node, double *factor) {
    bool divides = node_is(node, "Div");
    if ((!divides && !node_is(node, "Mul")) || node->out[0]->type != WEFT_FLOAT32)
        return NULL;
    for (int side = 0; side < (divides ? 1 : 2); side++)
        if (is_uniform(node->in[1 - side], factor) && is_usable_factor(*factor) &&
            value_elements(node->in[side]) == value_elements(node->out[0])) {
            *factor = divides ? 1 / *factor : *factor;
            return node->in[side];
        }
    return NULL;
}

View view_whole(Value *value) {
    View view = {value, 1};
    walk_add(&view.walk, value_elements(value), 1);
    return view;
}

static View trace(Value *value, int budget) {
    const Node *node = value->producer;
    if (!budget || !node || node->is_ordered || !value_elements(value))
        return view_whole(value);
    double factor;
    Value *unscaled = scaled_operand(node, &factor);
    if (unscaled) {
        View view = trace(unscaled, budget - 1);
        view.scale *= factor;
        return is_usable_factor(view.scale) ? view : view_whole(value);
    }
    if (!only_moves(node))
        return view_whole(value);
    View view = trace(node->in[0], budget - 1);
    if (follow(&view, value))
        return view;
    view = view_whole(node->in[0]);
    return follow(&view, value) ? view : view_whole(value);
}

/* `value` in terms of the earliest tensor that it can be traced to. */
static View view_traced(Value *value) {
    return trace(value, MOST_TRACED);
}

bool view_as_stack(const View *view, Shape own, Shape batch, int64_t rows, int64_t columns, Stack *stack) {
    *stack = (Stack){view->offset};
    Walk walk = view->walk;
    return !rows || !columns || !shape_elements(&batch) ||
           (walk_broadcast(&walk, &own, &batch, &stack->batch) &&
            walk_take_stride(&walk, rows, &stack->row_stride) &&
            walk_take_stride(&walk, columns, &stack->column_stride) &&
            (stack->row_stride == 1 || stack->column_stride == 1));
}

View trace_stack(Value *value, Shape own, Shape batch, int64_t rows, int64_t columns, Stack *stack) {
    View view = view_traced(value);
    if (!view_as_stack(&view, own, batch, rows, columns, stack)) {
        view = view_whole(value);
        view_as_stack(&view, own, batch, rows, columns, stack);
    }
    return view;
}

/* A walk that meets each element once puts them in a new order. This one finds them there, in their old
 * order. */
static Walk walk_inverse(const Walk *walk) {
    Walk inverse = {0};
    for (int64_t below = INT64_MAX, done = 0; done < walk->count; done++) {
        int64_t stride = 0, size = 0, new_stride = 0, inner = 1;
        for (int64_t i = walk->count - 1; i >= 0; inner *= walk->loops[i--].size)
            if (walk->loops[i].stride < below && walk->loops[i].stride > stride) {
                stride = walk->loops[i].stride;
                size = walk->loops[i].size;
                new_stride = inner;
            }
        walk_add(&inverse, size, new_stride);
        below = stride;
    }
    return inverse;
}

static bool only_rearranges(const Node *node) {
    double factor;
    return node && !node->is_ordered &&
           (node_is(node, "Reshape") || node_is(node, "Transpose") || scaled_operand(node, &factor));
}

Destination find_destination(Value *y, bool needs_rows) {
    Destination found = {0};
    Shape batch = batch_shape(y);
    for (Value *value = y;; value = sole_consumer(value)->out[0]) {
        View view = view_traced(value);
        if (view.base != y)
            break;
        view.walk = walk_inverse(&view.walk);
        Stack stack;
        if (view_as_stack(&view, batch, batch, value_dim(y, -2), value_dim(y, -1), &stack) &&
            (!needs_rows || stack.column_stride == 1))
            found = (Destination){value, view.scale, stack};
        if (!only_rearranges(sole_consumer(value)))
            break;
    }
    return found;
}
