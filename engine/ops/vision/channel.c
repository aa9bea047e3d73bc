#include "ops/vision/channel.h"
#include "ir/axes.h"
#include "ir/formulas.h"
#include "ir/layout.h"
#include "ir/lowering/cutting.h"
#include "ir/lowering/operands.h"
#include "ir/numbers.h"
#include "ir/slicing.h"
#include "kernels/vision/channel.h"

void build_channel_op(Builder *b, const char *op, ChannelForm form, Values inputs, int n_out, Value *out[]) {
    build_many(b, op, inputs, ATTRS(bytes_attr("form", &form, sizeof form)), n_out, out);
}

Moments op_channel_moments(Builder *b, Value *x, bool per_sample) {
    Value *out[2];
    build_channel_op(b, "ChannelMoments", (ChannelForm){per_sample}, INPUTS(x), 2, out);
    return (Moments){out[0], out[1]};
}

Value *op_channel_affine(Builder *b, Value *x, Value *scale, Value *shift) {
    Value *y;
    ChannelForm form = {.per_sample = scale->shape.rank == 2};
    build_channel_op(b, "ChannelAffine", form, INPUTS(x, scale, shift, NULL, NULL), 1, &y);
    return y;
}

/* ---- Cutting an image into blocks ---- */

/* The image as `matrices` matrices, each cut into blocks of rows. */
typedef struct {
    ChannelForm form;
    WeftType type;
    size_t channels, matrices, rows, columns, rows_per_block, blocks;
    size_t population; /* the elements that share one coefficient */
    const ChannelKernels *kernels;
} Blocks;

static Blocks blocks_of(Isa isa, const Node *node, size_t least_rows) {
    const Value *x = node->in[0];
    Blocks s = {channel_form(node), x->type, .kernels = PICK_KERNELS(channel_kernels, isa)};
    size_t samples = value_dim(x, 0), first_spatial = s.form.channels_last ? 1 : 2;
    size_t pixels = shape_product(&x->shape, first_spatial, first_spatial + x->shape.rank - 2);
    s.channels = value_dim(x, s.form.channels_last ? -1 : 1);
    s.population = s.form.per_sample ? pixels : samples * pixels;
    s.form.channels_last |= pixels == 1 && x->type == WEFT_FLOAT32;
    s.matrices = s.form.channels_last && !s.form.per_sample ? 1 : samples;
    s.rows = s.form.channels_last ? s.population : s.channels;
    s.columns = s.form.channels_last ? s.channels : pixels;
    s.rows_per_block = MIN(MAX(items_per_tile(s.columns), s.form.channels_last ? least_rows : 1), 1024);
    s.blocks = CEIL_DIV(s.rows, s.rows_per_block);
    return s;
}

typedef struct {
    ChannelBlock shape;
    size_t matrix, first_element, first_channel;
    size_t first_coefficient;
} Block;

static Block block_at(const Blocks *s, size_t index) {
    size_t matrix = index / s->blocks;
    Range rows = tile_range(index % s->blocks, s->rows_per_block, s->rows);
    size_t channel = s->form.channels_last ? 0 : rows.first;
    return (Block){{rows.end - rows.first, s->columns, s->form.channels_last},
                   matrix,
                   (matrix * s->rows + rows.first) * s->columns,
                   channel,
                   (s->form.per_sample ? matrix * s->channels : 0) + channel};
}

static Range block_bytes(const Blocks *s, size_t index) {
    Block block = block_at(s, index);
    Range elements = {block.first_element, block.first_element + block.shape.rows * s->columns};
    return range_times(elements, weft_type_size(s->type));
}

static const float *floats_from(const void *data, size_t first) {
    return data ? (const float *)data + first : NULL;
}

/* ---- ChannelAffine ---- */

static void affine_tile(const Tile *tile) {
    const Blocks *s = tile->args;
    Block block = block_at(s, tile->index);
    AffineOperands operands = {
        .x = floats_from(tile->in[AFFINE_X], block.first_element),
        .scale = floats_from(tile->in[AFFINE_SCALE], block.first_coefficient),
        .shift = floats_from(tile->in[AFFINE_SHIFT], block.first_coefficient),
        .z = floats_from(tile->in[AFFINE_Z], block.first_element),
        .z_scale = floats_from(tile->in[AFFINE_Z_SCALE], block.first_coefficient),
        .y = (float *)tile->out[0] + block.first_element,
        .activation = s->form.activation,
    };
    s->kernels->affine(block.shape, &operands);
}

/* Nothing is fused into the other types. */
static void generic_affine_tile(const Tile *tile) {
    const Blocks *s = tile->args;
    Block block = block_at(s, tile->index);
    for (size_t r = 0, at = block.first_element; r < block.shape.rows; r++) {
        size_t channel = block.first_coefficient + r;
        double scale = load_double(s->type, tile->in[AFFINE_SCALE], channel);
        double shift = tile->in[AFFINE_SHIFT] ? load_double(s->type, tile->in[AFFINE_SHIFT], channel) : 0;
        for (size_t c = 0; c < s->columns; c++, at++)
            store_double(s->type, tile->out[0], at, load_double(s->type, tile->in[0], at) * scale + shift);
    }
}

static void affine_touches(const void *args, size_t index, Range in[], Range out[]) {
    in[AFFINE_X] = in[AFFINE_Z] = out[0] = block_bytes(args, index);
}

static WeftStatus affine_lower(Lowering *l, const Node *node) {
    Blocks s = blocks_of(l->isa, node, 8);
    Division rows = {s.rows, s.rows_per_block};
    cut_for_workers(l, s.matrices, 2.0 * (double)(s.columns * weft_type_size(s.type)) / BYTES_PER_NS, &rows,
                    NULL);
    s.rows_per_block = rows.per_tile;
    s.blocks = CEIL_DIV(s.rows, s.rows_per_block);
    Slot *slots[AFFINE_INPUTS];
    return emit(l, (Task){s.type == WEFT_FLOAT32 ? affine_tile : generic_affine_tile, s.matrices * s.blocks,
                          ARGS(s), .in = all_slots(l, node, AFFINE_INPUTS, slots),
                          .may_reuse = INPUT_BIT(AFFINE_X) | INPUT_BIT(AFFINE_Z), .touches = affine_touches});
}

static Value *affine_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    if (input == AFFINE_X)
        return op_channel_affine(b, dy[0], node->in[AFFINE_SCALE], NULL);
    Value *sums[2];
    build_channel_op(b, "ChannelSums", channel_form(node), INPUTS(dy[0], node->in[AFFINE_X]), 2, sums);
    return sums[input == AFFINE_SCALE];
}

/* ---- ChannelSums and ChannelMoments: each block is summed alone, and the blocks are added in order ---- */

typedef struct {
    Blocks blocks;
    bool finds_moments;
    size_t parts;          /* of each sum */
    size_t rows_per_slice; /* blocks start anew with each */
} SumArgs;

/* As ChannelKernels.sums(). */
static void generic_sums(const Tile *tile, Block block, double *sums, double *products) {
    const Blocks *s = &((const SumArgs *)tile->args)->blocks;
    for (size_t r = 0, first = block.first_element; r < block.shape.rows; r++, first += s->columns) {
        sums[r] = products[r] = 0;
        for (size_t at = first; at < first + s->columns; at++)
            sums[r] += load_double(s->type, tile->in[0], at);
        for (size_t at = first; at < first + s->columns; at++) {
            double p = load_double(s->type, tile->in[0], at), deviation = p - sums[r] / s->columns;
            products[r] += tile->in[1] ? p * load_double(s->type, tile->in[1], at) : deviation * deviation;
        }
    }
}

static void partial_sums_tile(const Tile *tile) {
    const SumArgs *args = tile->args;
    const Blocks *s = &args->blocks;
    Block block = block_at(s, tile->index);
    size_t part = s->form.channels_last ? tile->index : block.matrix;
    double *sums = (double *)tile->out[0] + 2 * part * s->channels + block.first_channel;
    if (s->type != WEFT_FLOAT32) {
        generic_sums(tile, block, sums, sums + s->channels);
        return;
    }
    SumOperands operands = {floats_from(tile->in[0], block.first_element),
                            floats_from(tile->in[1], block.first_element), .sums = sums,
                            .products = sums + s->channels};
    s->kernels->sums(block.shape, &operands);
}

static void partial_sums_touches(const void *args, size_t index, Range in[], Range out[]) {
    in[0] = in[1] = block_bytes(&((const SumArgs *)args)->blocks, index);
}

/* Turns the totals of `parts` into moments. Each part's squares are about its own mean, so the spread of
 * those means is still to be added. */
static void finish_moments(const SumArgs *args, const double *parts, double *sums, double *squares) {
    const Blocks *s = &args->blocks;
    for (size_t c = 0; c < s->channels; c++)
        sums[c] /= s->population;
    for (size_t part = 0; part < args->parts; part++, parts += 2 * s->channels) {
        size_t blocks = CEIL_DIV(args->rows_per_slice, s->rows_per_block);
        Range slice = tile_range(part / blocks, args->rows_per_slice, s->rows);
        Range rows = tile_range(part % blocks, s->rows_per_block, slice.end - slice.first);
        double count = s->form.channels_last ? rows.end - rows.first : s->columns;
        for (size_t c = 0; c < s->channels; c++) {
            double offset = parts[c] / count - sums[c];
            squares[c] += count * offset * offset;
        }
    }
    for (size_t c = 0; c < s->channels; c++)
        squares[c] = squares[c] < 0 ? 0 : squares[c] / s->population;
}

/* A tile is one sample, or else the whole batch. */
static void total_tile(const Tile *tile) {
    const SumArgs *args = tile->args;
    const Blocks *s = &args->blocks;
    size_t channels = s->channels;
    double *sums = memset(tile->scratch, 0, 2 * channels * sizeof(double)), *products = sums + channels;
    for (size_t part = tile->index * args->parts; part < (tile->index + 1) * args->parts; part++)
        for (size_t i = 0; i < 2 * channels; i++)
            sums[i] += ((const double *)tile->in[0])[2 * part * channels + i];
    if (args->finds_moments && s->population)
        finish_moments(args, (const double *)tile->in[0] + 2 * tile->index * args->parts * channels, sums,
                       products);
    store_doubles(s->type, tile->out[0], tile->index * channels, channels, sums);
    store_doubles(s->type, tile->out[1], tile->index * channels, channels, products);
}

static void sums_infer(Builder *b, Node *node) {
    const Value *x = node->in[0];
    ChannelForm form = channel_form(node);
    int64_t channels = value_dim(x, form.channels_last ? -1 : 1);
    Shape shape = form.per_sample ? SHAPE(value_dim(x, 0), channels) : SHAPE(channels);
    set_output(node, 0, x->type, shape);
    set_output(node, 1, x->type, shape);
}

static SumArgs sum_args(Isa isa, const Node *node) {
    SumArgs args = {blocks_of(isa, node, 64), node->n_in == 1};
    args.rows_per_slice = args.blocks.rows;
    return args;
}

static WeftStatus sums_lower(Lowering *l, const Node *node) {
    SumArgs args = sum_args(l->isa, node);
    const Blocks *s = &args.blocks;
    size_t results = s->form.per_sample ? s->matrices : 1,
           tiles = s->population ? s->matrices * s->blocks : 0;
    size_t parts = s->form.channels_last || !tiles ? tiles : s->matrices,
           bytes = 2 * s->channels * sizeof(double);
    args.parts = parts / results;
    Slot *p = slot_of(l, node->in[0]), *partial = tiles ? slot_temporary(l, parts * bytes) : NULL;
    if (tiles)
        TRY(emit(l,
                 (Task){partial_sums_tile, tiles, ARGS(args), .in = SLOTS(p, slot_of(l, node_input(node, 1))),
                        .out = SLOTS(partial), .touches = partial_sums_touches}));
    return emit(l, (Task){total_tile, results, ARGS(args), .scratch_bytes = bytes, .in = SLOTS(partial)});
}

/* ---- In slices of samples. The two tasks of a sum over the batch become nodes: ChannelBlockSums for each
 * slice, and ChannelTotals over all their blocks. ---- */

static bool plan_channel_slices(const Node *node, int input, int64_t rows, Cutting *cutting) {
    ChannelForm form = channel_form(node);
    bool is_affine = node_is(node, "ChannelAffine");
    uint32_t images = is_affine && !form.per_sample ? INPUT_BIT(AFFINE_X) | INPUT_BIT(AFFINE_Z) : UINT32_MAX;
    *cutting = (Cutting){present_inputs(node) & images, .cuts_outputs = is_affine || form.per_sample};
    return value_dim(node->in[0], 0) % rows == 0 && (cutting->cuts_outputs || form.channels_last);
}

static void build_channel_slice(Builder *b, const SliceCall *call, Value *out[]) {
    if (call->cutting.cuts_outputs)
        build_like(b, call->node, call->in, out);
    else
        build_channel_op(b, "ChannelBlockSums", channel_form(call->node), call->in, 1, out);
}

static void join_channel_sums(Builder *b, const Node *node, Cutting cutting, Values parts, Value *out[]) {
    Value *blocks = op_concat(b, parts, 0);
    int64_t rows = value_elements(node->in[0]) / value_elements(node->out[0]);
    SumArgs first = sum_args(b->isa, parts.items[0]->producer);
    build_many(b, "ChannelTotals", INPUTS(blocks),
               ATTRS(int_attr("rows", rows), int_attr("rows_per_slice", (int64_t)first.rows_per_slice),
                     int_attr("rows_per_block", (int64_t)first.blocks.rows_per_block),
                     int_attr("finds_moments", first.finds_moments)),
               2, out);
}

static void block_sums_infer(Builder *b, Node *node) {
    Blocks s = sum_args(b->isa, node).blocks;
    set_output(node, 0, WEFT_FLOAT64, SHAPE((int64_t)s.blocks, 2, (int64_t)s.channels));
}

static WeftStatus block_sums_lower(Lowering *l, const Node *node) {
    SumArgs args = sum_args(l->isa, node);
    Slot *slots[2];
    return emit(
        l, (Task){partial_sums_tile, args.blocks.blocks, ARGS(args), .in = all_slots(l, node, 2, slots)});
}

static void totals_infer(Builder *b, Node *node) {
    for (int i = 0; i < 2; i++)
        set_output(node, i, WEFT_FLOAT32, SHAPE(value_dim(node->in[0], 2)));
}

static WeftStatus totals_lower(Lowering *l, const Node *node) {
    size_t channels = (size_t)value_dim(node->in[0], 2), rows = (size_t)attr_int(node, "rows", 0);
    SumArgs args = {
        .blocks = {.form.channels_last = true,
                   .type = WEFT_FLOAT32,
                   .channels = channels,
                   .rows = rows,
                   .rows_per_block = (size_t)attr_int(node, "rows_per_block", 1),
                   .population = rows},
        .finds_moments = attr_int(node, "finds_moments", 0),
        .parts = (size_t)value_dim(node->in[0], 0),
        .rows_per_slice = (size_t)attr_int(node, "rows_per_slice", 1),
    };
    return emit(l, (Task){total_tile, 1, ARGS(args), .scratch_bytes = 2 * channels * sizeof(double)});
}

static const Slicing channel_slicing = {plan_channel_slices, build_channel_slice, join_channel_sums};

/* dx = (dmean + 2 dvariance (x - mean)) / n */
static Value *moments_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    Value *x = node->in[0], *mean = node->out[0];
    double n = (double)value_elements(x) / MAX(value_elements(mean), 1);
    Value *scale = dy[1] ? op_times(b, dy[1], 2 / n) : op_full(b, x->type, mean->shape, 0);
    Value *shift = op_neg(b, op_mul(b, scale, mean));
    return op_channel_affine(b, x, scale, dy[0] ? op_add(b, shift, op_times(b, dy[0], 1 / n)) : shift);
}

static Value *channel_op_last(Builder *b, const Node *node) {
    ChannelForm form = channel_form(node);
    bool is_affine = node_is(node, "ChannelAffine");
    Value *x = node->in[0], *second = node_input(node, 1), *out[2];
    if (form.channels_last || x->type != WEFT_FLOAT32 || !(is_restored(x) || is_restored(second)))
        return NULL;
    form.channels_last = true;
    build_channel_op(
        b, node->type, form,
        INPUTS(op_channels_last(b, x), is_affine ? second : op_channels_last(b, second), node_input(node, 2)),
        node->n_out, out);
    if (is_affine)
        return op_channels_first(b, out[0]);
    value_replace(b->graph, node->out[1], out[1]);
    return out[0];
}

static int affine_axis(const Node *node, const AxisQuestion *q) {
    bool is_image = q->input == AFFINE_X || q->input == AFFINE_Z;
    return is_image || channel_form(node).per_sample ? q->axis : AXIS_MIXED;
}

static int moments_axis(const Node *node, const AxisQuestion *q) {
    if (!channel_form(node).per_sample)
        return q->axis == 1 ? 0 : AXIS_NORMALIZED;
    return q->axis < 2 ? q->axis : AXIS_MIXED;
}

const OpDef channel_ops[] = {
    {"ChannelAffine", DOMAIN_WEFT, .inputs = {2, AFFINE_INPUTS}, .infer = infer_like_input,
     .lower = affine_lower, .grad = affine_grad, .channels_last = channel_op_last, .carry_axis = affine_axis,
     .slicing = &channel_slicing},
    {"ChannelMoments", DOMAIN_WEFT, .inputs = {1}, .outputs = 2, .infer = sums_infer, .lower = sums_lower,
     .grad = moments_grad, .channels_last = channel_op_last, .carry_axis = moments_axis,
     .slicing = &channel_slicing},
    {"ChannelSums", DOMAIN_WEFT, .inputs = {2}, .outputs = 2, .infer = sums_infer, .lower = sums_lower,
     .channels_last = channel_op_last, .slicing = &channel_slicing},
    {"ChannelBlockSums", DOMAIN_WEFT, .inputs = {1, 2}, .infer = block_sums_infer, .lower = block_sums_lower},
    {"ChannelTotals", DOMAIN_WEFT, .inputs = {1}, .outputs = 2, .infer = totals_infer, .lower = totals_lower},
    {0},
};
