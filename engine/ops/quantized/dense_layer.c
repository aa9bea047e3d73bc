/* An integer layer as matrix products. A tile unfolds the windows of its pixels into rows of levels, unless
 * the input is such rows already. That is a few percent of the work, and serves every geometry. */
#include "ir/lowering/cutting.h"
#include "ir/options/options.h"
#include "kernels/integer/maps.h"
#include "ops/linear/product.h"
#include "ops/quantized/integer_layer.h"
#include "ops/quantized/packed_bytes.h"

/* In multiply-adds. Finishing a sum takes about as long as FINISH_WORK of them. */
enum { LEAST_TILE_WORK = 1 << 20, MOST_TILE_WORK = 1 << 23, WANTED_TILES = 8, FINISH_WORK = 32 };

/* What a tile reads again and again should stay in the second-level cache. */
enum { MOST_ROW_BYTES = 384 << 10, MOST_WEIGHT_BYTES = 320 << 10, MOST_ROWS = 1536 };

typedef struct {
    size_t rows, columns, groups;
} Extent;

typedef struct {
    Convolution conv;
    LayerOperands operands;
    const ByteKernels *kernels;
    const ByteMapKernels *maps;
    Extent whole, tile;
    size_t depth, group_bytes;
    size_t row_bytes; /* of the unfolded rows; 0 if the input is read in place */
    bool gives_extremes;
} Args;

/* ---- Unfolding ---- */

/* Output pixels of one line, and adjacent taps of one line of their windows. */
typedef struct {
    uint8_t *to;
    const uint8_t *line; /* NULL if it is padding */
    int64_t start;       /* the column that the first pixel reads first */
    int64_t pixels, taps;
    int64_t inside_first, inside_end; /* the pixels that read no padding */
    uint8_t padding;
} Stretch;

static void unfold_edge(const Args *args, const Stretch *s, int64_t first, int64_t end) {
    const WindowAxis *across = &args->conv.window.axes[2];
    size_t inputs = args->conv.inputs, pixel_bytes = args->conv.groups * inputs;
    for (int64_t i = first; i < end; i++) {
        uint8_t *to = memset(s->to + i * args->row_bytes, s->padding, s->taps * inputs);
        int64_t start = s->start + i * across->stride, low = MAX(start, 0),
                high = MIN(start + s->taps, across->in);
        if (s->line && low < high)
            args->maps->copy_runs(to + (low - start) * inputs, s->line + low * pixel_bytes,
                                  (Runs){1, (high - low) * inputs}, args->operands.x_flip);
    }
}

static void unfold_stretch(const Args *args, const Stretch *s) {
    size_t inputs = args->conv.inputs, pixel_bytes = args->conv.groups * inputs;
    int64_t stride = args->conv.window.axes[2].stride, first = s->inside_first,
            end = s->line ? s->inside_end : first;
    unfold_edge(args, s, 0, first);
    if (first < end)
        args->maps->copy_runs(s->to + first * args->row_bytes,
                              s->line + (s->start + first * stride) * pixel_bytes,
                              (Runs){end - first, s->taps * inputs, args->row_bytes, stride * pixel_bytes},
                              args->operands.x_flip);
    unfold_edge(args, s, end, s->pixels);
}

static int64_t tap_place(const WindowAxis *axis, int64_t output, int64_t tap) {
    return output * axis->stride + tap * axis->dilation - axis->pad;
}

/* `pixels` of one output line, from `pixel` on. */
static void unfold_line(const Args *args, uint8_t *to, const uint8_t *x, int64_t pixel, Stretch s) {
    const WindowAxis *deep = args->conv.window.axes, *down = deep + 1, *across = deep + 2;
    size_t inputs = args->conv.inputs, line_bytes = across->in * args->conv.groups * inputs;
    int64_t line = pixel / across->out, plane = line / down->out, image = plane / deep->out;
    for (int64_t k = 0; k < across->size; k += s.taps) {
        s.start = tap_place(across, pixel % across->out, k);
        int64_t room = across->in - s.taps - s.start;
        s.inside_first = MIN(CEIL_DIV(MAX(-s.start, 0), across->stride), s.pixels);
        s.inside_end =
            room < 0 ? s.inside_first : MAX(MIN(room / across->stride + 1, s.pixels), s.inside_first);
        for (int64_t i = 0; i < deep->size; i++)
            for (int64_t j = 0; j < down->size; j++) {
                int64_t z = tap_place(deep, plane % deep->out, i), y = tap_place(down, line % down->out, j);
                bool is_inside = z >= 0 && z < deep->in && y >= 0 && y < down->in;
                s.line = is_inside ? x + ((image * deep->in + z) * down->in + y) * line_bytes : NULL;
                s.to = to + ((i * down->size + j) * across->size + k) * inputs;
                unfold_stretch(args, &s);
            }
    }
}

static void unfold(const Args *args, uint8_t *to, const uint8_t *x, Range rows, uint8_t padding) {
    const Convolution *conv = &args->conv;
    const WindowAxis *across = &conv->window.axes[2];
    if (window_is_pointwise(&conv->window)) {
        size_t pixel_bytes = conv->groups * conv->inputs;
        args->maps->copy_runs(to, x + rows.first * pixel_bytes,
                              (Runs){rows.end - rows.first, conv->inputs, args->row_bytes, pixel_bytes},
                              args->operands.x_flip);
        return;
    }
    Stretch s = {.taps = conv->groups == 1 && across->dilation == 1 ? across->size : 1, .padding = padding};
    for (size_t row = rows.first; row < rows.end; row += s.pixels) {
        s.pixels = (int64_t)MIN(rows.end - row, across->out - row % across->out);
        unfold_line(args, to + (row - rows.first) * args->row_bytes, x, (int64_t)row, s);
    }
}

/* ---- Tiles ---- */

static Extent tile_counts(Extent whole, Extent tile) {
    return (Extent){CEIL_DIV(whole.rows, tile.rows), CEIL_DIV(whole.columns, tile.columns),
                    CEIL_DIV(whole.groups, tile.groups)};
}

static void multiply_group(const Tile *tile, size_t group, Range rows, Range columns) {
    const Args *args = tile->args;
    const ByteKernels *kernels = args->kernels;
    const int32_t *zeros = tile->in[LAYER_WEIGHT_ZEROS];
    const uint8_t *x = (const uint8_t *)tile->in[LAYER_X] + group * args->conv.inputs;
    size_t pixel_bytes = args->whole.groups * args->conv.inputs;
    uint8_t *unfolded = tile->scratch;
    int32_t *row_sums = (int32_t *)(unfolded + args->tile.rows * args->row_bytes);
    ByteProduct p = {
        .rows = rows.end - rows.first,
        .depth = args->depth,
        .a = args->row_bytes ? unfolded : x + rows.first * pixel_bytes,
        .a_stride = args->row_bytes ? args->row_bytes : pixel_bytes,
        .a_zero = layer_x_zero(tile, &args->operands),
        .row_sums = row_sums,
    };
    if (args->row_bytes)
        unfold(args, unfolded, x, rows, (uint8_t)p.a_zero);
    if (zeros)
        args->maps->sum_runs(row_sums, p.a, (Runs){p.rows, p.depth, .from_stride = p.a_stride});
    SumsOutput out = layer_output(tile, &args->operands);
    const char *weights = tile->in[LAYER_WEIGHTS], *end = weights + args->whole.groups * args->group_bytes;
    const char *panel = weights + group * args->group_bytes + packed_bytes(kernels, p.depth, columns.first);
    for (size_t column = columns.first; column < columns.end; column += p.columns) {
        size_t channel = group * args->whole.columns + column;
        p.columns = MIN(columns.end - column, kernels->panel_columns);
        p.panel = panel;
        panel += kernels->panel_bytes(p.depth, p.columns);
        p.ahead = panel < end ? panel : NULL;
        p.column_zeros = zeros ? zeros + channel : NULL;
        p.out = sums_output_at(out, rows.first, channel);
        kernels->multiply(&p);
    }
}

typedef struct {
    Range rows, columns, groups;
    Range channels; /* of the output */
} Part;

/* Neighbouring tiles, which one worker tends to take, share their weights. */
static Part part_of(const Args *args, size_t index) {
    Extent counts = tile_counts(args->whole, args->tile);
    size_t block = index / counts.rows, width = args->whole.columns;
    Part p = {tile_range(index % counts.rows, args->tile.rows, args->whole.rows),
              tile_range(block % counts.columns, args->tile.columns, width),
              tile_range(block / counts.columns, args->tile.groups, args->whole.groups)};
    p.channels =
        (Range){p.groups.first * width + p.columns.first, (p.groups.end - 1) * width + p.columns.end};
    return p;
}

static void dense_tile(const Tile *tile) {
    const Args *args = tile->args;
    Part p = part_of(args, tile->index);
    if (args->kernels->padded_depth(args->depth) > args->depth)
        clear_padded_rows(tile->scratch, p.rows.end - p.rows.first, args->row_bytes);
    for (size_t group = p.groups.first; group < p.groups.end; group++)
        multiply_group(tile, group, p.rows, p.columns);
    size_t stride = args->operands.channels;
    if (args->gives_extremes)
        ((Extremes *)tile->out[1])[tile->index] =
            args->maps->extremes((const float *)tile->out[0] + p.rows.first * stride + p.channels.first,
                                 p.rows.end - p.rows.first, p.channels.end - p.channels.first, stride);
}

static void dense_touches(const void *context, size_t index, Range in[], Range out[]) {
    const Args *args = context;
    Part p = part_of(args, index);
    layer_touches(&args->conv.window, &args->operands, p.rows, p.channels, &in[LAYER_X], &out[0]);
    in[LAYER_ADDEND] = out[0];
    if (args->gives_extremes)
        out[1] = range_times((Range){index, index + 1}, sizeof(Extremes));
}

static Extent whole_of(const Convolution *conv) {
    return (Extent){conv->window.batch * window_outputs(&conv->window), conv->outputs, conv->groups};
}

static Extent usual_tile(const Convolution *conv, const ByteKernels *kernels) {
    Extent whole = whole_of(conv), tile;
    size_t depth = window_size(&conv->window) * conv->inputs, each = depth + FINISH_WORK;
    size_t panel = kernels->panel_columns, strip = kernels->tile_rows;
    double share = conv_flops(conv) / 2 / (double)depth * (double)each / WANTED_TILES;
    size_t work = (size_t)MIN(MAX(share, LEAST_TILE_WORK), MOST_TILE_WORK);
    size_t most_rows = MIN(MAX(MOST_ROW_BYTES / depth, strip), MOST_ROWS);
    /* Fewer columns would share lines of the output, or not repay unfolding. */
    size_t least_columns = window_is_pointwise(&conv->window) ? CACHE_LINE : 2 * CACHE_LINE;
    if (whole.rows < whole.columns) { /* the weights are the larger part, so only one worker fetches each */
        tile.rows = even_part(whole.rows, most_rows, strip);
        size_t columns = MAX(work / each / MAX(tile.rows, 4 * strip), least_columns);
        tile.columns = even_part(whole.columns, columns, MAX(panel, CACHE_LINE));
        if (!window_is_pointwise(&conv->window))
            tile.rows = even_part(whole.rows, MIN(MAX(work / each / tile.columns, 64), most_rows), strip);
    } else {
        tile.columns = even_part(whole.columns, MAX(MOST_WEIGHT_BYTES / depth, least_columns), panel);
        size_t columns = MAX(MIN(tile.columns, whole.columns), MIN(whole.groups * whole.columns, CACHE_LINE));
        tile.rows = even_part(whole.rows, MIN(MAX(work / each / columns, 24), most_rows), strip);
    }
    size_t groups = MAX(work / each / tile.rows / whole.columns, CEIL_DIV(CACHE_LINE, whole.columns));
    tile.groups = tile.columns < whole.columns ? 1 : even_part(whole.groups, groups, 1);
    return tile;
}

static size_t count_tiles(Extent whole, Extent tile) {
    Extent counts = tile_counts(whole, tile);
    return counts.rows * counts.columns * counts.groups;
}

/* Integer sums do not depend on how they are cut. Narrower tiles come before very low ones, which would each
 * fetch all their weights for little work. It asks only the options, because `infer` counts the tiles too. */
static Extent choose_tile(const Convolution *conv, const ByteKernels *kernels, const WeftOptions *options) {
    enum { WORK_PER_NS = 256, LOW_ROWS = 48 };
    const Lowering l = {.options = options};
    Extent whole = whole_of(conv), tile = usual_tile(conv, kernels);
    size_t each = window_size(&conv->window) * conv->inputs + FINISH_WORK, strip = kernels->tile_rows;
    for (;;) {
        Extent counts = tile_counts(whole, tile);
        size_t strip_work = strip * MIN(tile.columns, whole.columns) * tile.groups * each;
        size_t rows =
            strip * finer_items(&l, CEIL_DIV(whole.rows, strip) * counts.columns * counts.groups,
                                CEIL_DIV(tile.rows, strip), strip_work * BYTES_PER_NS / WORK_PER_NS);
        if (rows >= tile.rows)
            return tile;
        if (rows >= LOW_ROWS || tile.columns <= CACHE_LINE || tile.groups > 1)
            return (Extent){rows, tile.columns, tile.groups};
        tile.columns = ROUND_UP(tile.columns / 2, CACHE_LINE);
    }
}

size_t count_dense_tiles(const Convolution *conv, Isa isa, const struct WeftOptions *options) {
    return count_tiles(whole_of(conv), choose_tile(conv, byte_kernels_for(isa, options), options));
}

WeftStatus lower_dense_layer(Lowering *l, const Node *node) {
    const Convolution *conv = &((const IntegerPlan *)attr_bytes(node, "plan"))->conv;
    const ByteKernels *kernels = byte_kernels_for(l->isa, l->options);
    size_t depth = window_size(&conv->window) * conv->inputs, padded = kernels->padded_depth(depth);
    Args args = {
        .conv = *conv,
        .operands = layer_operands(node),
        .kernels = kernels,
        .maps = PICK_KERNELS(byte_map_kernels, l->isa),
        .whole = whole_of(conv),
        .tile = choose_tile(conv, kernels, l->options),
        .depth = depth,
        .group_bytes = packed_bytes(kernels, depth, conv->outputs),
        .gives_extremes = node->n_out > 1,
    };
    if (!window_is_pointwise(&conv->window) || args.operands.x_flip || padded > depth)
        args.row_bytes = ROUND_UP(padded, padded > CACHE_LINE ? CACHE_LINE : 16);
    return emit_layer(l, node,
                      (Task){dense_tile, count_tiles(args.whole, args.tile), ARGS(args),
                             .scratch_bytes = args.tile.rows * (args.row_bytes + sizeof(int32_t)),
                             .touches = dense_touches});
}
