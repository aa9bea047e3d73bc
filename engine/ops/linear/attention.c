/* FusedAttention and its gradient. A tile packs the keys and values of one head, and takes its queries
 * through all products a few at a time, so that their scores stay in cache. The gradient computes the scores
 * anew. */
#include "ops/linear/attention.h"

#include "ir/lowering/operands.h"
#include "kernels/linear/cached.h"
#include "ops/linear/linear.h"
#include "ops/linear/product.h"
#include "ops/linear/softmax.h"
#include "ops/linear/stack_bytes.h"
#include "pool/float_mode.h"
#include <math.h>

enum { BLOCK_QUERIES = 48, TILE_QUERIES = 3 * BLOCK_QUERIES, TILE_WORK = 1 << 18 };

typedef struct {
    Attention a;
    const GemmKernels *gemm;
    const RowKernels *rows;
    const CachedKernels *cached;
    size_t tile_heads, tile_queries;
    bool is_backward;
} Args;

/* Hands out a worker's scratch, as matrices whose rows are padded to whole vectors. */
typedef struct {
    const GemmKernels *gemm;
    float *next;
} Scratch;

static Matrix take_matrix(Scratch *scratch, size_t rows, size_t columns) {
    Matrix m = {scratch->next, ROUND_UP(columns, scratch->gemm->lanes), 1};
    scratch->next += rows * m.row_stride;
    return m;
}

static Matrix take_zeros(Scratch *scratch, size_t rows, size_t columns) {
    Matrix m = take_matrix(scratch, rows, columns);
    memset((float *)m.data, 0, rows * m.row_stride * sizeof(float));
    return m;
}

static Matrix take_copy(Scratch *scratch, Matrix from, size_t rows, size_t columns) {
    Matrix m = columns % scratch->gemm->lanes ? take_zeros(scratch, rows, columns)
                                              : take_matrix(scratch, rows, columns);
    scratch->gemm->copy((float *)m.data, m.row_stride, from, rows, columns);
    return m;
}

/* Panels have no row stride. */
static Matrix take_panels(Scratch *scratch, Matrix from, size_t rows, size_t columns) {
    float *panels = (float *)take_matrix(scratch, rows, columns).data;
    scratch->gemm->pack(panels, from, rows, columns);
    return (Matrix){panels};
}

static GemmOutput into(Matrix m, float scale) {
    return (GemmOutput){(float *)m.data, m.row_stride, .scale = scale};
}

static GemmOutput added_to(Matrix m, float scale) {
    return (GemmOutput){(float *)m.data, m.row_stride, .accumulate = true, .scale = scale};
}

static void multiply(const Args *args, GemmOutput out, Matrix a, Matrix b, size_t rows, size_t depth,
                     size_t columns) {
    args->gemm->multiply(
        &(GemmBlock){rows, columns, depth, a, .b = b.data, .b_stride = b.row_stride, .out = out});
}

/* ---- The weights of a block of queries ---- */

typedef struct {
    Matrix q, mask, key_panels;
    float *weights;
} Head;

static Head prepare_head(const Tile *tile, Scratch *scratch, size_t index) {
    const Scores *s = &((const Args *)tile->args)->a.scores;
    Head head = {stack_matrix(&s->q, tile->in[ATTENTION_Q], index)};
    if (tile->in[ATTENTION_MASK])
        head.mask = stack_matrix(&s->mask, tile->in[ATTENTION_MASK], index);
    head.key_panels =
        take_panels(scratch, stack_matrix(&s->k, tile->in[ATTENTION_K], index), s->depth, s->keys);
    head.weights = (float *)take_matrix(scratch, BLOCK_QUERIES, s->keys).data;
    return head;
}

/* How many keys come before those that no query of the block can see, as under a causal mask. */
static size_t visible_keys(const Scores *s, Matrix mask, size_t queries) {
    const float hidden = -1e30f;
    size_t visible = 0;
    for (size_t query = queries; query-- > 0;) {
        const float *row = matrix_from(mask, query, 0).data;
        size_t end = s->keys;
        while (end > visible && row[end - 1] < hidden)
            end--;
        visible = end;
        size_t seen = 0; /* a query that sees nothing weighs all keys alike */
        while (seen < end && !(row[seen] > hidden / 2))
            seen++;
        if (seen == end)
            return s->keys;
    }
    return visible;
}

/* The row stride of the result is also the number of keys that it covers: the others have no weight. */
static Matrix weigh_keys(const Args *args, const Head *head, size_t first, size_t queries) {
    const Scores *s = &args->a.scores;
    Matrix mask = head->mask.data ? matrix_from(head->mask, first, 0) : head->mask;
    size_t keys = s->keys, panel = args->gemm->panel_columns;
    if (mask.data && keys > panel) /* a packed panel cannot be read in part */
        keys = MIN(ROUND_UP(visible_keys(s, mask, queries), panel), s->keys);
    GemmOutput out = {head->weights, keys, .residual = mask.data, .residual_stride = mask.row_stride,
                      .scale = s->scale};
    multiply(args, out, matrix_from(head->q, first, 0), head->key_panels, queries, s->depth, keys);
    args->rows->softmax(head->weights, head->weights, queries, keys, false);
    for (size_t query = 0; s->zeroes_nan && query < queries; query++)
        if (isnan(head->weights[query * keys]))
            memset(head->weights + query * keys, 0, keys * sizeof(float));
    return (Matrix){head->weights, keys, 1};
}

/* ---- Forward ---- */

/* One query, as in decoding, reads each key once: packing would cost more than the products. */
static bool streams_keys(const Attention *a) {
    return a->scores.queries == 1 && a->scores.k.row_stride == 1 && a->v.column_stride == 1;
}

static void attend_once(const Tile *tile, size_t index) {
    const Args *args = tile->args;
    const Attention *a = &args->a;
    const Scores *s = &a->scores;
    Matrix k = stack_matrix(&s->k, tile->in[ATTENTION_K], index),
           v = stack_matrix(&a->v, tile->in[ATTENTION_V], index);
    Scratch scratch = {args->gemm, tile->scratch};
    Matrix q = take_copy(&scratch, stack_matrix(&s->q, tile->in[ATTENTION_Q], index), 1, s->depth);
    float *weights = scratch.next, *y = (float *)stack_matrix(&a->y, tile->out[0], index).data;
    args->cached->score(weights, 0, q.data, 1, (CachedRows){k.data, s->keys, s->depth, k.column_stride},
                        s->scale);
    const float *mask =
        tile->in[ATTENTION_MASK] ? stack_matrix(&s->mask, tile->in[ATTENTION_MASK], index).data : NULL;
    for (size_t key = 0; mask && key < s->keys; key++)
        weights[key] += mask[key];
    args->rows->softmax(weights, weights, 1, s->keys, false);
    if (s->zeroes_nan && isnan(weights[0]))
        memset(weights, 0, s->keys * sizeof(float));
    args->cached->weigh(y, weights, 0, 1, (CachedRows){v.data, s->keys, a->value_depth, v.row_stride});
    for (size_t i = 0; a->value_scale != 1 && i < a->value_depth; i++)
        y[i] *= a->value_scale;
}

static void attend(const Tile *tile, size_t index, Range queries) {
    const Args *args = tile->args;
    const Attention *a = &args->a;
    Scratch scratch = {args->gemm, tile->scratch};
    Head head = prepare_head(tile, &scratch, index);
    Matrix v = stack_matrix(&a->v, tile->in[ATTENTION_V], index),
           y = stack_matrix(&a->y, tile->out[0], index);
    if (a->scores.queries > 4 * args->gemm->tile_rows || v.column_stride != 1 || !v.row_stride ||
        a->value_depth % args->gemm->lanes)
        v = take_copy(&scratch, v, a->scores.keys, a->value_depth);
    for (size_t first = queries.first; first < queries.end; first += BLOCK_QUERIES) {
        size_t count = MIN(queries.end - first, BLOCK_QUERIES);
        Matrix weights = weigh_keys(args, &head, first, count);
        multiply(args, into(matrix_from(y, first, 0), a->value_scale), weights, v, count, weights.row_stride,
                 a->value_depth);
    }
}

static Range heads_of_tile(const Args *args, size_t index, Range *queries) {
    const Scores *s = &args->a.scores;
    size_t cuts = CEIL_DIV(s->queries, args->tile_queries);
    *queries = tile_range(index % cuts, args->tile_queries, s->queries);
    return tile_range(index / cuts, args->tile_heads, s->heads);
}

static void forward_tile(const Tile *tile) {
    FLUSH_DENORMALS();
    Range queries, heads = heads_of_tile(tile->args, tile->index, &queries);
    for (size_t index = heads.first; index < heads.end; index++)
        if (streams_keys(&((const Args *)tile->args)->a))
            attend_once(tile, index);
        else
            attend(tile, index, queries);
}

static void growing_tile(const Tile *tile) {
    Args args = *(const Args *)tile->args;
    args.a.scores.keys = (size_t)(*(const int64_t *)tile->in[ATTENTION_EXTENT] + args.a.scores.keys_offset);
    Tile shorter = *tile;
    shorter.args = &args;
    forward_tile(&shorter);
}

static void attention_touches(const void *args, size_t index, Range in[], Range out[]) {
    const Attention *a = &((const Args *)args)->a;
    Range queries, heads = heads_of_tile(args, index, &queries);
    Range depth = {0, a->scores.depth}, keys = {0, a->scores.keys}, value_depth = {0, a->value_depth};
    in[ATTENTION_Q] = stack_bytes(&a->scores.q, heads, queries, depth);
    in[ATTENTION_K] = stack_bytes(&a->scores.k, heads, depth, keys);
    in[ATTENTION_V] = stack_bytes(&a->v, heads, keys, value_depth);
    if (!((const Args *)args)->is_backward) {
        out[0] = stack_bytes(&a->y, heads, queries, value_depth);
        return;
    }
    in[ATTENTION_DY] = stack_bytes(&a->y, heads, queries, value_depth);
    out[ATTENTION_Q] = stack_bytes(&a->gradients[ATTENTION_Q], heads, queries, depth);
    out[ATTENTION_K] = stack_bytes(&a->gradients[ATTENTION_K], heads, depth, keys);
    out[ATTENTION_V] = stack_bytes(&a->gradients[ATTENTION_V], heads, keys, value_depth);
}

/* Each cut of the queries packs the keys and values again. The gradient sums over all of them. */
static void cut_finer(const Lowering *l, Args *args, size_t work) {
    const Scores *s = &args->a.scores;
    size_t unit = args->is_backward ? s->queries : MIN(s->queries, BLOCK_QUERIES);
    Division heads = {s->heads, args->tile_heads};
    Division blocks = {CEIL_DIV(s->queries, unit), CEIL_DIV(args->tile_queries, unit), 0.3};
    if (!cut_for_workers(l, 1, 2.0 * (double)(unit * work) / FLOPS_PER_NS, &heads, &blocks))
        return;
    args->tile_heads = heads.per_tile;
    args->tile_queries = blocks.per_tile * unit;
}

/* The gradient takes `copies` times the scratch and, near enough, the work. */
static WeftStatus emit_heads(Lowering *l, TileFunction *function, size_t tile_queries, size_t copies) {
    const Attention *a = attr_bytes(l->node, "attention");
    const Scores *s = &a->scores;
    Args args = {*a,
                 PICK_KERNELS(gemm_kernels, l->isa),
                 row_kernels_for(WEFT_FLOAT32, l->isa),
                 PICK_KERNELS(cached_kernels, l->isa),
                 .tile_queries = tile_queries,
                 .is_backward = copies > 1};
    size_t lanes = args.gemm->lanes, work = copies * s->keys * (s->depth + a->value_depth);
    size_t floats = (ROUND_UP(s->keys, lanes) + BLOCK_QUERIES) *
                    (ROUND_UP(s->depth, lanes) + ROUND_UP(a->value_depth, lanes) + BLOCK_QUERIES);
    args.tile_heads = MAX(TILE_WORK / MAX(s->queries, 16) / work, 1);
    cut_finer(l, &args, work);
    Slot *in[ATTENTION_INPUTS];
    return emit(l, (Task){function,
                          CEIL_DIV(s->heads, args.tile_heads) * CEIL_DIV(s->queries, args.tile_queries),
                          ARGS(args), copies * floats * sizeof(float), all_slots(l, l->node, COUNT(in), in),
                          .flops = 2.0 * s->heads * s->queries * work, .touches = attention_touches});
}

static WeftStatus forward_lower(Lowering *l, const Node *node) {
    size_t queries = ((const Attention *)attr_bytes(node, "attention"))->scores.queries;
    return emit_heads(l, node_input(node, ATTENTION_EXTENT) ? growing_tile : forward_tile,
                      even_part(queries, TILE_QUERIES, BLOCK_QUERIES), 1);
}

/* ---- Backward ---- */

static void store_matrix(const GemmKernels *gemm, Matrix to, Matrix from, size_t rows, size_t columns) {
    if (to.column_stride == 1)
        gemm->copy((float *)to.data, to.row_stride, from, rows, columns);
    else
        gemm->copy((float *)to.data, to.column_stride, matrix_transposed(from), columns, rows);
}

static void attend_backward(const Tile *tile, size_t index) {
    const Args *args = tile->args;
    const Attention *a = &args->a;
    size_t queries = a->scores.queries, all_keys = a->scores.keys, depth = a->scores.depth,
           value_depth = a->value_depth;
    Scratch scratch = {args->gemm, tile->scratch};
    Head head = prepare_head(tile, &scratch, index);
    Matrix k = matrix_transposed(stack_matrix(&a->scores.k, tile->in[ATTENTION_K], index));
    Matrix v = matrix_transposed(stack_matrix(&a->v, tile->in[ATTENTION_V], index));
    Matrix key_rows = take_copy(&scratch, k, all_keys, depth),
           value_panels = take_panels(&scratch, v, value_depth, all_keys);
    Matrix dk = take_zeros(&scratch, all_keys, depth), dv = take_zeros(&scratch, all_keys, value_depth);
    Matrix all_dy = stack_matrix(&a->y, tile->in[ATTENTION_DY], index),
           dq = stack_matrix(&a->gradients[ATTENTION_Q], tile->out[ATTENTION_Q], index);
    float *d_weights = (float *)take_matrix(&scratch, BLOCK_QUERIES, all_keys).data;

    for (size_t first = 0; first < queries; first += BLOCK_QUERIES) {
        size_t count = MIN(queries - first, BLOCK_QUERIES);
        Scratch block = scratch;
        Matrix q = take_copy(&block, matrix_from(head.q, first, 0), count, depth);
        Matrix dy = take_copy(&block, matrix_from(all_dy, first, 0), count, value_depth);
        Matrix weights = weigh_keys(args, &head, first, count);
        size_t keys = weights.row_stride;
        Matrix ds = {d_weights, keys, 1};
        multiply(args, added_to(dv, a->gradient_scales[ATTENTION_V]), matrix_transposed(weights), dy, keys,
                 count, value_depth);
        multiply(args, into(ds, a->value_scale), dy, value_panels, count, value_depth, keys);
        softmax_rows_backward((SoftmaxRows){args->rows, WEFT_FLOAT32, count, keys}, d_weights, d_weights,
                              weights.data);
        multiply(args, into(matrix_from(dq, first, 0), a->gradient_scales[ATTENTION_Q]), ds, key_rows, count,
                 keys, depth);
        multiply(args, added_to(dk, a->gradient_scales[ATTENTION_K]), matrix_transposed(ds), q, keys, count,
                 depth);
    }
    store_matrix(args->gemm, stack_matrix(&a->gradients[ATTENTION_K], tile->out[ATTENTION_K], index),
                 matrix_transposed(dk), depth, all_keys);
    store_matrix(args->gemm, stack_matrix(&a->gradients[ATTENTION_V], tile->out[ATTENTION_V], index), dv,
                 all_keys, value_depth);
}

static void backward_tile(const Tile *tile) {
    FLUSH_DENORMALS();
    const Args *args = tile->args;
    Range heads = tile_range(tile->index, args->tile_heads, args->a.scores.heads);
    for (size_t index = heads.first; index < heads.end; index++)
        attend_backward(tile, index);
}

static WeftStatus backward_lower(Lowering *l, const Node *node) {
    return emit_heads(l, backward_tile, ((const Attention *)attr_bytes(node, "attention"))->scores.queries,
                      3);
}

static void backward_infer(Builder *b, Node *node) {
    for (int i = 0; i < ATTENTION_GRADIENTS; i++)
        set_output(node, i, WEFT_FLOAT32, checked_shape(b, attr_ints(node, gradient_shape_name(i))));
}

const OpDef attention_ops[] = {
    {"FusedAttention", DOMAIN_WEFT, .inputs = {3, ATTENTION_INPUTS}, .infer = infer_stated_shape,
     .lower = forward_lower, .packs = INPUT_BIT(0) | INPUT_BIT(1) | INPUT_BIT(2)},
    {"FusedAttentionBackward", DOMAIN_WEFT, .inputs = {3, ATTENTION_INPUTS}, .outputs = ATTENTION_GRADIENTS,
     .infer = backward_infer, .lower = backward_lower},
    {0},
};
