/* CachedAttention appends the new keys and values to their states, and attends to as much as those hold.
 *
 * The queries that share a head of the cache go together, so that it is read once. One new position streams
 * each head in several parts, whose sums are then joined. More take their queries as the columns of products
 * with blocks of the cache: nothing but the queries is packed, and the softmax runs down the columns. */
#include "ir/lowering/operands.h"
#include "ir/numbers.h"
#include "kernels/linear/cached.h"
#include "kernels/linear/gemm.h"
#include "ops/shape/growing.h"
#include "ops/transformer/grouped_query.h"
#include "ops/transformer/heads.h"
#include "pool/float_mode.h"
#include <math.h>

enum { NEW_K, NEW_V, RESULT, OUTPUTS };

enum {
    EXTENT = TOTAL,
    STORED_POSITIONS = 32, /* of a tile */
    BLOCK_KEYS = 96,       /* their scores and the queries fit the L1 cache */
    ALL_PARTS = 16,        /* of all heads together */
    LEAST_PART = 64,       /* keys */
    MOST_COLUMNS = 64,
};

typedef struct {
    size_t batch, fresh, shared, group, depth, room;
    size_t angles, angle_rows; /* 0 without rotation */
    bool is_interleaved, has_zero_sink;
    size_t window;
    float scale, cap;
    size_t positions_stride, bias_strides[3]; /* by sequence; and by head and position */
    size_t parts;
    const CachedKernels *kernels;
    const GemmKernels *gemm;
} Layer;

/* ---- Building ---- */

static bool check_rotation(Builder *b, const Node *node, const Layer *a) {
    const Value *cosines = node_input(node, COSINES), *sines = node_input(node, SINES),
                *positions = node_input(node, POSITIONS);
    return build_require(b, cosines && sines, "do_rotary needs both caches") &&
           require_rank(b, cosines, 2, 2) && require_shape(b, sines, "the sines", cosines->shape) &&
           build_require(b, value_elements(cosines) && 2 * (size_t)value_dim(cosines, 1) <= a->depth,
                         "the angles do not fit the heads") &&
           build_require(b,
                         !positions || (shape_broadcasts_to(&positions->shape, SHAPE(a->batch, a->fresh)) &&
                                        (size_t)value_dim(positions, -1) == a->fresh),
                         "position_ids needs one entry for each new position");
}

static void cached_infer(Builder *b, Node *node) {
    const Value *q = node->in[Q], *cache = node->in[PAST_K], *bias = node_input(node, SCORE_BIAS);
    int64_t heads = attr_int(node, "num_heads", 0), shared = attr_int(node, "kv_num_heads", 0);
    int64_t batch = value_dim(q, 0), fresh = value_dim(q, 1), depth = value_dim(cache, 3),
            room = value_dim(cache, 2), window = attr_int(node, "local_window_size", -1);
    Layer *a = node->params = BUILD_NEW(b, Layer, 1);
    if (!build_require(b,
                       shared > 0 && heads > 0 && heads <= INT32_MAX && heads % shared == 0 &&
                           value_elements(q) && !node->in[K] == !node->in[V],
                       "its heads or inputs do not fit together"))
        return;
    for (int i = 0; i < node->n_in; i++)
        if (node->in[i] && i != LAST_KEYS && i != EXTENT && i != POSITIONS &&
            node->in[i]->type != WEFT_FLOAT32)
            build_unsupported(b, "only a float32 layer works on its cache in place");
    require_shape(b, cache, "past_key", SHAPE(batch, shared, room, depth));
    require_shape(b, node->in[PAST_V], "past_value", cache->shape);
    require_shape(b, q, "the query",
                  SHAPE(batch, fresh, size_product(heads + (node->in[K] ? 0 : 2 * shared), depth)));
    require_shape(b, node->in[K], "the key", SHAPE(batch, fresh, size_product(shared, depth)));
    require_shape(b, node->in[V], "the value", SHAPE(batch, fresh, size_product(shared, depth)));
    require_shape(b, node_input(node, SINKS), "head_sink", SHAPE(heads));
    if (!build_require(b, value_elements(node->in[LAST_KEYS]) == batch,
                       "seqlens_k needs one entry for each sequence") ||
        !build_require(b, !bias || shape_broadcasts_to(&bias->shape, SHAPE(batch, heads, fresh, room)),
                       "the bias does not fit the scores"))
        return;
    *a = (Layer){batch,
                 fresh,
                 shared,
                 heads / shared,
                 depth,
                 room,
                 .is_interleaved = attr_int(node, "rotary_interleaved", 0),
                 .has_zero_sink = attr_int(node, "smooth_softmax", 0) == 1,
                 .window = window > 0 ? MIN(window, room) : room,
                 .scale = (float)score_scale(node, cache),
                 .cap = (float)attr_float(node, "softcap", 0),
                 .parts = CEIL_DIV(ALL_PARTS, batch * shared)};
    if (attr_int(node, "do_rotary", 0) && check_rotation(b, node, a)) {
        a->angles = value_dim(node->in[COSINES], 1);
        a->angle_rows = value_dim(node->in[COSINES], 0);
        a->positions_stride =
            node_input(node, POSITIONS) && value_dim(node->in[POSITIONS], -2) > 1 ? fresh : 0;
    }
    for (int64_t axis = 2, stride = room; bias && axis >= 0; stride *= value_dim(bias, (int)axis-- - 4))
        a->bias_strides[axis] = value_dim(bias, (int)axis - 4) > 1 ? stride : 0;
    set_output(node, NEW_K, WEFT_FLOAT32, cache->shape);
    set_output(node, NEW_V, WEFT_FLOAT32, cache->shape);
    set_output(node, RESULT, WEFT_FLOAT32, SHAPE(batch, fresh, heads * depth));
}

void op_cached_attention(Builder *b, const Node *node, Value *const in[GROUPED_INPUTS], Value *out[3]) {
    Value *inputs[GROUPED_INPUTS], *results[OUTPUTS];
    memcpy(inputs, in, sizeof inputs);
    inputs[LAST_KEYS] = op_cast(b, in[LAST_KEYS], WEFT_INT32);
    inputs[POSITIONS] = in[POSITIONS] ? op_cast(b, in[POSITIONS], WEFT_INT64) : NULL;
    Attr *attrs = BUILD_NEW(b, Attr, (size_t)node->attrs.count + 1);
    if (attrs) {
        attrs[0] = int_attr(WRITES_STATE, 1);
        copy_bytes(attrs + 1, node->attrs.items, (size_t)node->attrs.count * sizeof *attrs);
    }
    build_many(b, "CachedAttention", (Values){inputs, GROUPED_INPUTS},
               (Attrs){attrs, attrs ? node->attrs.count + 1 : 0}, OUTPUTS, results);
    out[0] = results[RESULT];
    out[1] = results[NEW_K];
    out[2] = results[NEW_V];
}

/* ---- Storing. The rotated queries go out as [batch, shared, fresh, group, depth]. ---- */

/* With no past at all this is a prompt, in which shorter sequences are padded at their ends. */
static int64_t past_of(const Tile *tile, size_t sequence) {
    const Layer *a = tile->args;
    int64_t length = (int64_t)((const int32_t *)tile->in[LAST_KEYS])[sequence] + 1;
    return *(const int64_t *)tile->in[EXTENT] ? length - (int64_t)a->fresh : 0;
}

static void rotate_head(const Layer *a, float *to, const float *x, const float *cosines, const float *sines) {
    if (!a->is_interleaved)
        a->kernels->rotate(to, x, cosines, sines, a->angles);
    for (size_t i = 0; a->is_interleaved && i < a->angles; i++) {
        to[2 * i] = x[2 * i] * cosines[i] - x[2 * i + 1] * sines[i];
        to[2 * i + 1] = x[2 * i + 1] * cosines[i] + x[2 * i] * sines[i];
    }
    copy_bytes(to + 2 * a->angles, x + 2 * a->angles, (a->depth - 2 * a->angles) * sizeof *x);
}

static void store_position(const Tile *tile, size_t sequence, size_t fresh, size_t place) {
    const Layer *a = tile->args;
    const float *cosines = NULL, *sines = NULL;
    if (a->angles) {
        const int64_t *given = tile->in[POSITIONS];
        int64_t row = given ? given[sequence * a->positions_stride + fresh] : (int64_t)place;
        if ((uint64_t)row >= a->angle_rows) {
            tile_fail(tile, "position %lld is outside the %zu that have angles", (long long)row,
                      a->angle_rows);
            return;
        }
        cosines = (const float *)tile->in[COSINES] + (size_t)row * a->angles;
        sines = (const float *)tile->in[SINES] + (size_t)row * a->angles;
    }
    size_t token = sequence * a->fresh + fresh, narrow = a->shared * a->depth, wide = narrow * a->group;
    const float *q = (const float *)tile->in[Q] + token * (tile->in[K] ? wide : wide + 2 * narrow);
    const float *k = tile->in[K] ? (const float *)tile->in[K] + token * narrow : q + wide;
    const float *v = tile->in[V] ? (const float *)tile->in[V] + token * narrow : k + narrow;
    for (size_t head = sequence * a->shared; head < (sequence + 1) * a->shared;
         head++, k += a->depth, v += a->depth) {
        size_t at = (head * a->room + place) * a->depth;
        rotate_head(a, (float *)tile->out[NEW_K] + at, k, cosines, sines);
        memcpy((float *)tile->out[NEW_V] + at, v, a->depth * sizeof *v);
        float *to = (float *)tile->out[RESULT] + (head * a->fresh + fresh) * a->group * a->depth;
        for (size_t i = 0; i < a->group; i++, q += a->depth)
            rotate_head(a, to + i * a->depth, q, cosines, sines);
    }
}

static void store_tile(const Tile *tile) {
    const Layer *a = tile->args;
    size_t cuts = CEIL_DIV(a->fresh, STORED_POSITIONS), sequence = tile->index / cuts;
    int64_t past = past_of(tile, sequence), extent = *(const int64_t *)tile->in[EXTENT];
    if (past < 0 || ((const int32_t *)tile->in[LAST_KEYS])[sequence] >= extent + (int64_t)a->fresh) {
        tile_fail(tile, "seqlens_k does not fit the new positions and total_sequence_length");
        return;
    }
    Range fresh = tile_range(tile->index % cuts, STORED_POSITIONS, a->fresh);
    for (size_t i = fresh.first; i < fresh.end; i++)
        store_position(tile, sequence, i, (size_t)past + i);
}

/* ---- Attending. A `head` counts those of the cache over all sequences, and a `member` its queries. ---- */

static Range keys_seen(const Tile *tile, size_t head, size_t fresh) {
    const Layer *a = tile->args;
    size_t end = (size_t)past_of(tile, head / a->shared) + fresh + 1;
    return (Range){end - MIN(end, a->window), end};
}

static const float *cached_at(const Tile *tile, int input, size_t head, size_t key) {
    const Layer *a = tile->args;
    return (const float *)tile->in[input] + (head * a->room + key) * a->depth;
}

/* One more score, whose weight goes to no value. */
static float sink_of(const Tile *tile, size_t head, size_t member) {
    const Layer *a = tile->args;
    const float *sinks = tile->in[SINKS];
    return sinks ? sinks[head % a->shared * a->group + member] : a->has_zero_sink ? 0 : -INFINITY;
}

/* `column` is the new position times the group, plus the member. */
static void add_bias(const Tile *tile, float *scores, size_t stride, size_t head, size_t column, Range keys) {
    const Layer *a = tile->args;
    const float *bias = (const float *)tile->in[SCORE_BIAS] + head / a->shared * a->bias_strides[0] +
                        (head % a->shared * a->group + column % a->group) * a->bias_strides[1] +
                        column / a->group * a->bias_strides[2];
    for (size_t key = keys.first; key < keys.end; key++, scores += stride)
        *scores += bias[key];
}

static float *result_at(const Tile *tile, size_t head, size_t column) {
    const Layer *a = tile->args;
    size_t token = head / a->shared * a->fresh + column / a->group;
    return (float *)tile->out[0] +
           ((token * a->shared + head % a->shared) * a->group + column % a->group) * a->depth;
}

/* ---- One new position. A part is the members' sums, then their peaks, then their totals. ---- */

static size_t part_floats(const Layer *a) {
    return ROUND_UP(a->group * (a->depth + 2), CACHE_LINE / sizeof(float));
}

static size_t longest_part(const Layer *a, size_t keys) {
    return ROUND_UP(MAX(CEIL_DIV(keys, a->parts), LEAST_PART), 16);
}

static Range keys_of_part(const Tile *tile, size_t head, size_t part) {
    Range seen = keys_seen(tile, head, 0);
    size_t longest = longest_part(tile->args, seen.end - seen.first), first = seen.first + part * longest;
    return (Range){MIN(first, seen.end), MIN(first + longest, seen.end)};
}

static void part_tile(const Tile *tile) {
    FLUSH_DENORMALS();
    const Layer *a = tile->args;
    size_t head = tile->index / a->parts;
    Range keys = keys_of_part(tile, head, tile->index % a->parts);
    CachedRows rows = {cached_at(tile, PAST_K, head, keys.first), keys.end - keys.first, a->depth, a->depth};
    if (!rows.count)
        return;
    float *scores = tile->scratch, *sums = (float *)tile->out[0] + tile->index * part_floats(a);
    float *peaks = sums + a->group * a->depth, *totals = peaks + a->group;
    size_t stride = ROUND_UP(rows.count, 16);
    a->kernels->score(scores, stride, (const float *)tile->in[Q] + head * a->group * a->depth, a->group, rows,
                      a->scale);
    rows.data = cached_at(tile, PAST_V, head, keys.first);
    for (size_t i = 0; i < MIN(rows.count, 16) * a->depth; i += CACHE_LINE / sizeof(float))
        __builtin_prefetch(rows.data + i);
    for (size_t member = 0; member < a->group; member++) {
        float *own = scores + member * stride;
        if (a->cap > 0)
            a->kernels->cap(own, rows.count, a->cap);
        if (tile->in[SCORE_BIAS])
            add_bias(tile, own, 1, head, member, keys);
        peaks[member] = -INFINITY;
        totals[member] = a->kernels->exponentiate(own, rows.count, &peaks[member]);
    }
    a->kernels->weigh(sums, scores, stride, a->group, rows);
}

static void join_parts(const Tile *tile, size_t head, size_t member) {
    const Layer *a = tile->args;
    Range seen = keys_seen(tile, head, 0);
    size_t parts = CEIL_DIV(seen.end - seen.first, longest_part(a, seen.end - seen.first));
    size_t stride = part_floats(a);
    const float *first = (const float *)tile->in[Q] + head * a->parts * stride;
    const float *peaks = first + a->group * a->depth + member, *totals = peaks + a->group;
    float shares[ALL_PARTS + 1], peak = -INFINITY;
    for (size_t part = 0; part < parts; part++)
        shares[part] = peaks[part * stride];
    shares[parts] = sink_of(tile, head, member);
    a->kernels->exponentiate(shares, parts + 1, &peak);
    float total = shares[parts];
    for (size_t part = 0; part < parts; part++)
        total += shares[part] * totals[part * stride];
    for (size_t part = 0; part < parts; part++)
        shares[part] /= total;
    a->kernels->weigh(result_at(tile, head, member), shares, 0, 1,
                      (CachedRows){first + member * a->depth, parts, a->depth, stride});
}

static void join_tile(const Tile *tile) {
    FLUSH_DENORMALS();
    const Layer *a = tile->args;
    for (size_t i = 0; i < a->shared * a->group; i++)
        join_parts(tile, tile->index * a->shared + i / a->group, i % a->group);
}

/* ---- Several new positions ---- */

static void absorb_block(const Tile *tile, size_t head, Range columns, const float *queries, ScoreColumns c) {
    const Layer *a = tile->args;
    Matrix keys = {cached_at(tile, PAST_K, head, c.first_key), a->depth, 1};
    Matrix values = {cached_at(tile, PAST_V, head, c.first_key), 1, a->depth};
    a->gemm->multiply(&(GemmBlock){c.keys, c.width, a->depth, keys, .b = queries,
                                   .out = {c.scores, c.width, .scale = a->scale}, .ahead = values.data,
                                   .ahead_bytes = c.keys * a->depth * sizeof(float)});
    if (a->cap > 0)
        a->kernels->cap(c.scores, c.keys * c.width, a->cap);
    Range block = {c.first_key, c.first_key + c.keys};
    for (size_t column = columns.first; tile->in[SCORE_BIAS] && column < columns.end; column++)
        add_bias(tile, c.scores + column - columns.first, c.width, head, column, block);
    if (block.first >= (size_t)c.firsts[c.width - 1] && block.end <= (size_t)c.ends[0])
        c.firsts = c.ends = NULL;
    a->kernels->absorb(&c);
    a->gemm->multiply(&(GemmBlock){
        a->depth, c.width, c.keys, values, .b = c.scores, .out = {c.sums, c.width, .accumulate = true},
        .ahead = keys.data + c.keys * a->depth, .ahead_bytes = c.keys * a->depth * sizeof(float)});
}

static void panel_tile(const Tile *tile) {
    FLUSH_DENORMALS();
    const Layer *a = tile->args;
    size_t all = a->fresh * a->group, panels = CEIL_DIV(all, a->gemm->panel_columns),
           head = tile->index / panels;
    Range columns = tile_range(tile->index % panels, a->gemm->panel_columns, all);
    size_t count = columns.end - columns.first, width = ROUND_UP(count, a->gemm->lanes);
    float *queries = tile->scratch, peaks[MOST_COLUMNS], totals[MOST_COLUMNS];
    int32_t firsts[MOST_COLUMNS] = {0}, ends[MOST_COLUMNS] = {0};
    ScoreColumns c = {queries + 2 * a->depth * width,
                      .width = width,
                      .firsts = firsts,
                      .ends = ends,
                      .peaks = peaks,
                      .totals = totals,
                      .sums = queries + a->depth * width,
                      .depth = a->depth};
    for (size_t i = 0; i < width; i++) {
        size_t column = MIN(columns.first + i, columns.end - 1);
        Range seen = keys_seen(tile, head, column / a->group);
        firsts[i] = (int32_t)seen.first;
        ends[i] = (int32_t)seen.end;
        peaks[i] = sink_of(tile, head, column % a->group);
        totals[i] = peaks[i] != -INFINITY;
    }
    const float *q = (const float *)tile->in[Q] + (head * all + columns.first) * a->depth;
    a->gemm->pack(queries, (Matrix){q, 1, a->depth}, a->depth, count);
    memset(c.sums, 0, a->depth * width * sizeof(float));
    for (c.first_key = (size_t)firsts[0]; c.first_key < (size_t)ends[width - 1]; c.first_key += c.keys) {
        c.keys = MIN((size_t)ends[width - 1] - c.first_key, BLOCK_KEYS);
        absorb_block(tile, head, columns, queries, c);
    }
    a->gemm->copy(queries, a->depth, (Matrix){c.sums, 1, width}, count, a->depth);
    for (size_t i = 0; i < count; i++)
        a->kernels->weigh(result_at(tile, head, columns.first + i), &(float){1 / totals[i]}, 0, 1,
                          (CachedRows){queries + i * a->depth, 1, a->depth, 0});
}

static WeftStatus cached_lower(Lowering *l, const Node *node) {
    Layer a = *(const Layer *)node->params;
    a.kernels = PICK_KERNELS(cached_kernels, l->isa);
    a.gemm = PICK_KERNELS(gemm_kernels, l->isa);
    Slot *operands[GROUPED_INPUTS], *result = slot_of(l, node->out[RESULT]);
    Slot *queries = slot_temporary(l, value_bytes(node->out[RESULT]));
    Slot *keys = slot_of(l, node->out[NEW_K]), *values = slot_of(l, node->out[NEW_V]);
    Slots in = all_slots(l, node, GROUPED_INPUTS, operands);
    TRY(emit(l, (Task){store_tile, a.batch * CEIL_DIV(a.fresh, STORED_POSITIONS), ARGS(a), .in = in,
                       .out = SLOTS(keys, values, queries)}));
    operands[Q] = queries;
    operands[K] = operands[V] = operands[COSINES] = operands[SINES] = NULL;
    operands[PAST_K] = keys;
    operands[PAST_V] = values;
    size_t heads = a.batch * a.shared, width = a.gemm->panel_columns;
    double flops = 2.0 * (double)value_elements(node->out[RESULT]) * (double)a.window; /* when half full */
    if (a.fresh > 1)
        return emit(l, (Task){panel_tile, heads * CEIL_DIV(a.fresh * a.group, width), ARGS(a),
                              (2 * a.depth + BLOCK_KEYS) * width * sizeof(float), in, SLOTS(result),
                              .flops = flops});
    Slot *parts = slot_temporary(l, heads * a.parts * part_floats(&a) * sizeof(float));
    TRY(emit(l,
             (Task){part_tile, heads * a.parts, ARGS(a), a.group * longest_part(&a, a.room) * sizeof(float),
                    in, SLOTS(parts), .flops = flops}));
    operands[Q] = parts;
    operands[PAST_K] = operands[PAST_V] = operands[SCORE_BIAS] = NULL;
    return emit(l, (Task){join_tile, a.batch, ARGS(a), .in = in, .out = SLOTS(result)});
}

const OpDef cached_attention_ops[] = {
    {"CachedAttention", DOMAIN_WEFT, .inputs = {1, GROUPED_INPUTS}, .outputs = OUTPUTS, .infer = cached_infer,
     .lower = cached_lower, .overwrites = INPUT_BIT(PAST_K) | INPUT_BIT(PAST_V)},
    {0},
};
