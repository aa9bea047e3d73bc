/* FusedAttention. A tile packs the keys and values of one head, and takes its queries through both products a
 * few at a time, so that their scores stay in cache. */
#include "ops/linear/attention.h"
#include "lower/lower.h"
#include "ops/linear/kernels/rows.h"
#include "ops/linear/linear.h"
#include <math.h>

enum { BLOCK_QUERIES = 24, TILE_QUERIES = 6 * BLOCK_QUERIES, TILE_WORK = 1 << 18 };

typedef struct {
    Attention a;
    const GemmKernels *gemm;
    const RowKernels *rows;
    size_t tile_heads, tile_queries;
    size_t key_floats, value_floats;
    bool packs_values;
} AttentionArgs;

/* One head, and its parts of the scratch. */
typedef struct {
    Matrix q, mask, y;
    float *keys, *scores;
    const float *values;
    size_t value_stride;
} Head;

/* How many keys come before those that no query of the block can see, as under a causal mask. */
static size_t visible_keys(const Attention *a, Matrix mask, size_t queries) {
    const float hidden = -1e30f;
    size_t visible = 0;
    for (size_t query = queries; query-- > 0;) {
        const float *row = matrix_from(mask, query, 0).data;
        size_t end = a->keys;
        while (end > visible && row[end - 1] < hidden)
            end--;
        visible = end;
        size_t seen = 0; /* a query that sees nothing weighs all keys alike */
        while (seen < end && !(row[seen] > hidden / 2))
            seen++;
        if (seen == end)
            return a->keys;
    }
    return visible;
}

/* Whole panels, or all keys: a packed panel cannot be read in part. */
static size_t keys_to_score(const AttentionArgs *args, Matrix mask, size_t queries) {
    const Attention *a = &args->a;
    size_t panel = args->gemm->panel_columns;
    return mask.data && a->keys > panel ? MIN(ROUND_UP(visible_keys(a, mask, queries), panel), a->keys)
                                        : a->keys;
}

static void attend(const AttentionArgs *args, const Head *head, size_t first, size_t queries) {
    const Attention *a = &args->a;
    Matrix mask = head->mask.data ? matrix_from(head->mask, first, 0) : head->mask;
    size_t keys = keys_to_score(args, mask, queries);
    args->gemm->multiply(&(GemmBlock){queries, keys, a->depth, matrix_from(head->q, first, 0),
                                      .b = head->keys,
                                      .out = {head->scores, keys, .residual = mask.data,
                                              .residual_stride = mask.row_stride, .scale = a->scale}});
    args->rows->softmax(head->scores, head->scores, queries, keys, false);
    for (size_t query = 0; a->zeroes_nan && query < queries; query++)
        if (isnan(head->scores[query * keys]))
            memset(head->scores + query * keys, 0, keys * sizeof(float));
    args->gemm->multiply(&(GemmBlock){
        queries,
        a->value_depth,
        keys,
        {head->scores, keys, 1},
        .b = head->values,
        .b_stride = head->value_stride,
        .out = {(float *)matrix_from(head->y, first, 0).data, head->y.row_stride, .scale = a->value_scale}});
}

static Head prepare_head(const Tile *tile, size_t index) {
    const AttentionArgs *args = tile->args;
    const Attention *a = &args->a;
    Matrix v = stack_matrix(&a->v, tile->in[ATTENTION_V], index);
    float *keys = tile->scratch, *values = keys + args->key_floats;
    Head head = {stack_matrix(&a->q, tile->in[ATTENTION_Q], index),
                 .y = stack_matrix(&a->y, tile->out[0], index),
                 keys,
                 values + args->value_floats,
                 v.data,
                 v.row_stride};
    if (tile->in[ATTENTION_MASK])
        head.mask = stack_matrix(&a->mask, tile->in[ATTENTION_MASK], index);
    args->gemm->pack(keys, stack_matrix(&a->k, tile->in[ATTENTION_K], index), a->depth, a->keys);
    if (args->packs_values) {
        head.values = values;
        head.value_stride = args->value_floats / a->keys;
        if (head.value_stride != a->value_depth)
            memset(values, 0, args->value_floats * sizeof(float));
        args->gemm->copy(values, head.value_stride, v, a->keys, a->value_depth);
    }
    return head;
}

static void attention_tile(const Tile *tile) {
    const AttentionArgs *args = tile->args;
    size_t cuts = CEIL_DIV(args->a.queries, args->tile_queries);
    Range heads = tile_range(tile->index / cuts, args->tile_heads, args->a.heads);
    Range queries = tile_range(tile->index % cuts, args->tile_queries, args->a.queries);
    for (size_t index = heads.first; index < heads.end; index++) {
        Head head = prepare_head(tile, index);
        for (size_t first = queries.first; first < queries.end; first += BLOCK_QUERIES)
            attend(args, &head, first, MIN(queries.end - first, BLOCK_QUERIES));
    }
}

static WeftStatus attention_lower(Lowering *l, const Node *node) {
    const Attention *a = attr_bytes(node, "attention");
    AttentionArgs args = {*a, PICK_KERNELS(gemm_kernels, l->isa), row_kernels_for(WEFT_FLOAT32, l->isa)};
    size_t cuts = CEIL_DIV(a->queries, TILE_QUERIES), work = a->keys * (a->depth + a->value_depth);
    args.tile_queries = ROUND_UP(CEIL_DIV(a->queries, cuts), BLOCK_QUERIES);
    args.tile_heads = MAX(TILE_WORK / MAX(a->queries, BLOCK_QUERIES) / work, 1);
    args.packs_values = a->queries > BLOCK_QUERIES || a->v.column_stride != 1 || a->v.row_stride == 0 ||
                        a->value_depth % args.gemm->lanes;
    args.key_floats = gemm_packed_floats(args.gemm, a->depth, a->keys);
    args.value_floats = args.packs_values ? gemm_packed_floats(args.gemm, a->keys, a->value_depth) : 0;
    return emit(l, (Task){attention_tile,
                          CEIL_DIV(a->heads, args.tile_heads) * CEIL_DIV(a->queries, args.tile_queries),
                          ARGS(args),
                          (args.key_floats + args.value_floats + BLOCK_QUERIES * a->keys) * sizeof(float),
                          SLOTS(slot_of(l, node->in[0]), slot_of(l, node->in[1]), slot_of(l, node->in[2]),
                                slot_of(l, node_input(node, ATTENTION_MASK))),
                          .flops = 2.0 * a->heads * a->queries * work});
}

const OpDef attention_ops[] = {
    {"FusedAttention", DOMAIN_WEFT, .inputs = {3, ATTENTION_INPUTS}, .infer = infer_stated_shape,
     .lower = attention_lower},
    {0},
};
