/* TopK and Bucketize, and the operators that are made of them. */
#include "ir/axes.h"
#include "ops/shape/indexing.h"
#include "ops/shape/order.h"
#include "ops/shape/shape.h"
#include <inttypes.h>

/* ---- TopK. Its results are always sorted, and of equal elements the first comes first. ---- */

static void top_k_infer(Builder *b, Node *node) {
    const Value *x = node->in[0];
    Shape shape = x->shape;
    int axis = keep_axis(b, node, -1, shape.rank);
    int64_t k = known_int(b, node_input(node, 1), attr_int(node, "k", -1));
    if (!build_require(b, k >= 0 && k <= shape.dims[axis],
                       "cannot take %" PRId64 " elements along axis %d of %s", k, axis,
                       shape_text(&shape).text))
        return;
    shape.dims[axis] = k;
    set_output(node, 0, x->type, shape);
    set_output(node, 1, WEFT_INT64, shape);
}

typedef struct {
    uint64_t key; /* lower is better */
    size_t index;
} Candidate;

static bool is_worse(Candidate a, Candidate b) {
    return a.key != b.key ? a.key > b.key : a.index > b.index;
}

/* Puts `candidate` at or below place `at` of a heap that has the worst on top. */
static void sift_down(Candidate heap[], size_t count, size_t at, Candidate candidate) {
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && is_worse(heap[child + 1], heap[child]);
        if (!is_worse(heap[child], candidate))
            break;
        heap[at] = heap[child];
    }
    heap[at] = candidate;
}

typedef struct {
    WeftType type;
    uint64_t flip; /* all ones to take the largest */
    bool has_indices;
    size_t n_lines, length, stride, k;
} TopKArgs;

static Candidate candidate_at(const TopKArgs *args, const void *line, size_t index) {
    return (Candidate){order_key(args->type, line, index * args->stride) ^ args->flip, index};
}

static void find_best(const TopKArgs *args, const void *line, Candidate heap[]) {
    for (size_t i = args->k; i-- > 0;)
        sift_down(heap, args->k, i, candidate_at(args, line, i));
    for (size_t i = args->k; i < args->length; i++) {
        Candidate candidate = candidate_at(args, line, i);
        if (candidate.key < heap[0].key)
            sift_down(heap, args->k, 0, candidate);
    }
    for (size_t count = args->k - 1; count > 0; count--) {
        Candidate last = heap[count];
        heap[count] = heap[0];
        sift_down(heap, count, 0, last);
    }
}

static void top_k_tile(const Tile *tile) {
    const TopKArgs *args = tile->args;
    Range lines = tile_range(tile->index, items_per_tile(args->length), args->n_lines);
    Candidate *best = tile->scratch;
    size_t size = weft_type_size(args->type), stride = args->stride;
    for (size_t i = lines.first; i < lines.end; i++) {
        const char *line =
            (const char *)tile->in[0] + (i / stride * args->length * stride + i % stride) * size;
        find_best(args, line, best);
        for (size_t j = 0, at = i / stride * args->k * stride + i % stride; j < args->k; j++, at += stride) {
            memcpy((char *)tile->out[0] + at * size, line + best[j].index * stride * size, size);
            if (args->has_indices)
                ((int64_t *)tile->out[1])[at] = (int64_t)best[j].index;
        }
    }
}

static WeftStatus top_k_lower(Lowering *l, const Node *node) {
    const Value *x = node->in[0];
    int axis = axis_of(node);
    TopKArgs args = {x->type,
                     attr_int(node, "largest", 1) ? UINT64_MAX : 0,
                     node->n_out > 1,
                     .n_lines = value_elements(x) / value_dim(x, axis),
                     .length = value_dim(x, axis),
                     .stride = shape_product(&x->shape, axis + 1, x->shape.rank),
                     .k = value_dim(node->out[0], axis)};
    return emit(l, (Task){top_k_tile, CEIL_DIV(args.n_lines, items_per_tile(args.length)), ARGS(args),
                          .scratch_bytes = args.k * sizeof(Candidate)});
}

static void op_top_k(Builder *b, Value *x, int axis, int64_t k, bool largest, Value *out[2]) {
    build_many(b, "TopK", INPUTS(x, constant_ints(b, INTS(k))),
               ATTRS(int_attr("axis", axis), int_attr("largest", largest)), 2, out);
}

static Value *top_k_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    Value *x = node->in[0], *found[2] = {NULL, node_output(node, 1)};
    int axis = axis_of(node);
    if (!found[1])
        op_top_k(b, x, axis, value_dim(node->out[0], axis), attr_int(node, "largest", 1), found);
    return op_scatter_sum(b, BY_ELEMENT, dy[0], found[1], axis, x->shape);
}

/* ai.graphcore's indices are int32. */
static void give_sorted(Builder *b, const Node *node, Value *values, Value *indices, Value *out[]) {
    out[0] = values;
    if (node->n_out > 1)
        out[1] = op_cast(b, indices, WEFT_INT32);
}

static void sort_expand(Builder *b, const Node *node, Value *out[]) {
    Value *x = node->in[0], *sorted[2];
    int axis = checked_axis(b, attr_int(node, "axis", -1), x->shape.rank);
    op_top_k(b, x, axis, value_dim(x, axis), attr_int(node, "descending", 0), sorted);
    give_sorted(b, node, sorted[0], sorted[1], out);
}

static void reduce_median_expand(Builder *b, const Node *node, Value *out[]) {
    Value *x = node->in[0], *lower[2];
    Ints given = attr_ints(node, "axes");
    int rank = x->shape.rank, axes[MAX_RANK], n_ordered = 0;
    uint32_t reduced = checked_axes(b, has_attr(node, "axes") ? given : first_axes(rank), rank, axes);
    int64_t order[MAX_RANK], length = 1;
    Shape shape = {0};
    for (int i = 0; i < rank; i++) {
        if (!(reduced >> i & 1))
            order[n_ordered++] = i;
        if (!(reduced >> i & 1) || attr_int(node, "keepdims", 1))
            shape.dims[shape.rank++] = reduced >> i & 1 ? 1 : x->shape.dims[i];
    }
    for (int i = 0; i < rank; i++)
        if (reduced >> i & 1) {
            order[n_ordered++] = i;
            length *= x->shape.dims[i];
        }
    if (!build_require(b, length > 0, "there is no median of nothing"))
        return;
    int64_t k = (length + 1) / 2;
    op_top_k(b, op_reshape(b, op_transpose(b, x, (Ints){order, rank}), SHAPE(-1, length)), 1, k, false,
             lower);
    give_sorted(b, node, op_reshape(b, op_slice(b, lower[0], 1, k - 1, k), shape),
                op_reshape(b, op_slice(b, lower[1], 1, k - 1, k), shape), out);
}

/* ---- Bucketize ---- */

static void bucketize_infer(Builder *b, Node *node) {
    if (require_same_type(b, node->in[0], node->in[1]) && require_rank(b, node->in[1], 1, 1))
        set_output(node, 0, WEFT_INT32, node->in[0]->shape);
}

typedef struct {
    WeftType type;
    bool ties_go_up;
    size_t count, n_boundaries;
} BucketizeArgs;

enum { SEARCHES_PER_TILE = 2048 };

static void bucketize_tile(const Tile *tile) {
    const BucketizeArgs *args = tile->args;
    Range range = tile_range(tile->index, SEARCHES_PER_TILE, args->count);
    for (size_t i = range.first; i < range.end; i++) {
        uint64_t key = order_key(args->type, tile->in[0], i);
        size_t low = 0, high = args->n_boundaries;
        while (low < high) {
            size_t middle = (low + high) / 2;
            uint64_t boundary = order_key(args->type, tile->in[1], middle);
            if (boundary < key || (boundary == key && args->ties_go_up))
                low = middle + 1;
            else
                high = middle;
        }
        ((int32_t *)tile->out[0])[i] = (int32_t)low;
    }
}

static WeftStatus bucketize_lower(Lowering *l, const Node *node) {
    BucketizeArgs args = {node->in[0]->type, attr_int(node, "right", 0), value_elements(node->in[0]),
                          value_elements(node->in[1])};
    return emit(l, (Task){bucketize_tile, CEIL_DIV(args.count, SEARCHES_PER_TILE), ARGS(args)});
}

static void histogram_expand(Builder *b, const Node *node, Value *out[]) {
    const Attr *levels = attrs_find(node->attrs, "levels", ATTR_FLOATS);
    if (!build_require(b, levels, "no levels are given"))
        return;
    Value *x = op_reshape(b, op_cast(b, node->in[0], WEFT_FLOAT64), SHAPE(-1));
    if (attr_int(node, "absoluteOfInput", 0))
        x = op_unary(b, "Abs", x);
    Value *boundaries = op_cast(b, constant(b, WEFT_FLOAT32, SHAPE(levels->count), levels->floats), x->type);
    Value *bins = build(b, "Bucketize", INPUTS(x, boundaries), ATTRS(int_attr("right", 1)));
    out[0] = op_ungather(b, op_full(b, WEFT_UINT32, x->shape, 1), bins, 0, levels->count + 1);
}

static int top_k_axis(const Node *node, const AxisQuestion *q) {
    return carry_all_but(q, axis_of(node));
}

const OpDef sort_ops[] = {
    {"TopK", .since = 1, .inputs = {1, 2}, .outputs = 2, .types = TYPES_NUMBER,
     .attributes = "axis:i k:i largest:i sorted:i", .infer = top_k_infer, .lower = top_k_lower,
     .grad = top_k_grad, .carry_axis = top_k_axis},
    {"Sort", DOMAIN_GRAPHCORE, .since = 1, .inputs = {1}, .outputs = 2, .types = TYPES_NUMBER,
     .attributes = "axis:i descending:i stable:i", .expand = sort_expand},
    {"ReduceMedian", DOMAIN_GRAPHCORE, .since = 1, .inputs = {1}, .outputs = 2, .types = TYPES_NUMBER,
     .attributes = "axes:ints keepdims:i", .expand = reduce_median_expand},
    {"Bucketize", DOMAIN_GRAPHCORE, .since = 1, .inputs = {2}, .types = TYPES_NUMBER, .attributes = "right:i",
     .infer = bucketize_infer, .lower = bucketize_lower, .no_grad = INPUT_BIT(0) | INPUT_BIT(1),
     .carry_axis = carry_any_axis},
    {"Histogram", DOMAIN_GRAPHCORE, .since = 1, .inputs = {1}, .types = TYPES_NUMBER,
     .attributes = "levels:floats absoluteOfInput:i", .expand = histogram_expand, .no_grad = INPUT_BIT(0)},
    {0},
};
