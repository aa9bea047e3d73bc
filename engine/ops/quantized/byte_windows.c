/* Depthwise layers and ByteMaxPool, with channels last. A tile is a box of pixels. For each vector of
 * channels it copies what the box reads, with the padding, so that every window lies alike. */
#include "ir/axes.h"
#include "ir/lowering/cutting.h"
#include "ops/linear/product.h"
#include "ops/quantized/integer_layer.h"
#include "ops/quantized/packed_bytes.h"

/* The copy should stay in the first-level cache. Work counts taps of one channel. */
enum { MOST_STAGED_PIXELS = 512, MOST_BOX_WIDTH = 128, TILE_WORK = 1 << 19, WANTED_TILES = 8 };

/* The copy of one axis is a single band that holds all taps; or a band for each, if they lie far apart. */
typedef struct {
    int64_t outputs; /* of a box */
    int64_t bands, band_length;
} StagedAxis;

typedef struct {
    Window window;
    StagedAxis staged[WINDOW_AXES];
    LayerOperands operands;
    const ByteWindowKernels *kernels;
    const size_t *taps;
    size_t tile_channels;
    bool is_pool;
} Args;

static StagedAxis stage_axis(const WindowAxis *axis, int64_t outputs) {
    int64_t span = (outputs - 1) * axis->stride + 1, joint = span + (axis->size - 1) * axis->dilation;
    return axis->dilation <= span ? (StagedAxis){outputs, 1, joint} : (StagedAxis){outputs, axis->size, span};
}

static int64_t staged_length(const StagedAxis *staged) {
    return staged->bands * staged->band_length;
}

/* The input that a box from `output` on has at the start of a band. */
static int64_t band_start(const WindowAxis *axis, int64_t output, int64_t band) {
    return output * axis->stride + band * axis->dilation - axis->pad;
}

/* Where a tile lies: its first output and how many it has along each axis. */
typedef struct {
    int64_t image, first[WINDOW_AXES], count[WINDOW_AXES];
    Range channels;
} Box;

static Box box_of(const Args *args, size_t index) {
    size_t blocks = CEIL_DIV(args->operands.channels, args->tile_channels);
    Box box = {.channels = tile_range(index % blocks, args->tile_channels, args->operands.channels)};
    box.image = (int64_t)(index / blocks);
    for (int i = WINDOW_AXES - 1; i >= 0; i--) {
        int64_t outputs = args->staged[i].outputs, total = args->window.axes[i].out;
        box.first[i] = box.image % CEIL_DIV(total, outputs) * outputs;
        box.count[i] = MIN(total - box.first[i], outputs);
        box.image /= CEIL_DIV(total, outputs);
    }
    return box;
}

/* From its first output pixel to its last. */
static Range pixels_of(const Args *args, const Box *box) {
    Range pixels = {box->image, box->image};
    for (int i = 0; i < WINDOW_AXES; i++) {
        pixels.first = pixels.first * args->window.axes[i].out + box->first[i];
        pixels.end = pixels.end * args->window.axes[i].out + box->first[i] + box->count[i] - 1;
    }
    return (Range){pixels.first, pixels.end + 1};
}

/* One line of the input, which is NULL if it is padding. */
static void stage_line(const Args *args, const Box *box, uint8_t *to, const uint8_t *x, StagedLine line) {
    const WindowAxis *across = &args->window.axes[2];
    const StagedAxis *staged = &args->staged[2];
    line.total = staged->band_length;
    int64_t used = staged->band_length - (staged->outputs - box->count[2]) * across->stride;
    for (int64_t band = 0; band < staged->bands; band++, to += line.total * args->kernels->channels) {
        int64_t start = band_start(across, box->first[2], band);
        int64_t low = MAX(start, 0), high = x ? MIN(start + used, across->in) : 0;
        line.before = low < high ? low - start : 0;
        line.count = low < high ? high - low : 0;
        line.from = low < high ? x + low * line.stride : NULL;
        args->kernels->stage(to, &line);
    }
}

static void stage_box(const Args *args, const Box *box, uint8_t *to, const uint8_t *x, StagedLine line) {
    const WindowAxis *deep = args->window.axes, *down = deep + 1, *across = deep + 2;
    const StagedAxis *staged = args->staged;
    size_t line_bytes = staged_length(&staged[2]) * args->kernels->channels;
    int64_t unused = (staged[1].outputs - box->count[1]) * down->stride;
    for (int64_t plane = 0; plane < deep->size; plane++)
        for (int64_t band = 0; band < staged[1].bands; band++, to += staged[1].band_length * line_bytes)
            for (int64_t i = 0; i < staged[1].band_length - unused; i++) {
                int64_t z = band_start(deep, box->first[0], plane),
                        y = band_start(down, box->first[1], band) + i;
                bool is_inside = z >= 0 && z < deep->in && y >= 0 && y < down->in;
                int64_t pixel = is_inside ? ((box->image * deep->in + z) * down->in + y) * across->in : 0;
                stage_line(args, box, to + i * line_bytes, is_inside ? x + pixel * line.stride : NULL, line);
            }
}

static void window_tile(const Tile *tile) {
    const Args *args = tile->args;
    const WindowAxis *axes = args->window.axes;
    const uint8_t *x = tile->in[0];
    size_t width = args->kernels->channels, channels = args->operands.channels,
           taps = window_size(&args->window);
    Box box = box_of(args, tile->index);
    size_t row = pixels_of(args, &box).first;
    SumsOutput out = args->is_pool ? (SumsOutput){&args->operands.finish, tile->out[0], .stride = channels}
                                   : layer_output(tile, &args->operands);
    StagedLine line = {
        .limit = x + args->window.batch * window_inputs(&args->window) * channels,
        .stride = channels,
        .padding = args->is_pool ? 0 : layer_x_zero(tile, &args->operands),
        .flip = args->operands.x_flip,
    };
    ByteWindows w = {
        .staged = tile->scratch,
        .taps = args->taps,
        .n_pairs = CEIL_DIV(taps, 2),
        .lines = box.count[1],
        .pixels = box.count[2],
        .line_step = axes[1].stride * staged_length(&args->staged[2]) * width,
        .pixel_step = axes[2].stride * width,
        .y_line_step = axes[2].out,
        .x_zero = line.padding,
    };
    for (size_t c = box.channels.first; c < box.channels.end; c += width) {
        stage_box(args, &box, tile->scratch, x + c, line);
        w.channels = MIN(channels - c, width);
        w.out = sums_output_at(out, row, c);
        if (!args->is_pool)
            w.weights =
                (const char *)tile->in[LAYER_WEIGHTS] + c / width * packed_window_bytes(args->kernels, taps);
        (args->is_pool ? args->kernels->max_pool : args->kernels->convolve)(&w);
    }
}

static void window_touches(const void *context, size_t index, Range in[], Range out[]) {
    const Args *args = context;
    Box box = box_of(args, index);
    layer_touches(&args->window, &args->operands, pixels_of(args, &box), box.channels, &in[0], &out[0]);
    in[0].end += args->kernels->channels; /* staging reads whole vectors */
    if (!args->is_pool)
        in[LAYER_ADDEND] = out[0];
}

/* The last one comes twice if their number is odd. */
static void list_taps(const Args *args, size_t *taps) {
    size_t count = window_size(&args->window);
    for (size_t tap = 0; tap < ROUND_UP(count, 2); tap++) {
        size_t rest = MIN(tap, count - 1), step = args->kernels->channels;
        taps[tap] = 0;
        for (int i = WINDOW_AXES - 1; i >= 0; rest /= args->window.axes[i--].size) {
            const StagedAxis *staged = &args->staged[i];
            size_t apart = staged->bands > 1 ? staged->band_length : args->window.axes[i].dilation;
            taps[tap] += rest % args->window.axes[i].size * apart * step;
            step *= staged_length(staged);
        }
    }
}

static WeftStatus plan_boxes(Lowering *l, Args *args, Task *task) {
    const WindowAxis *axes = args->window.axes;
    StagedAxis *staged = args->staged;
    size_t width = args->kernels->channels, channels = args->operands.channels,
           taps = window_size(&args->window);
    size_t pixels = args->window.batch * window_outputs(&args->window);
    size_t work = (size_t)MIN((double)pixels * (double)channels * (double)taps / WANTED_TILES, TILE_WORK);
    work = MAX(work, TILE_WORK / 8);
    staged[0] = stage_axis(&axes[0], 1);
    staged[2] = stage_axis(&axes[2], (int64_t)even_part(axes[2].out, MOST_BOX_WIDTH / axes[2].stride, 1));
    /* Lines that only a neighbour's windows share are copied twice, so a box has at least a few. */
    int64_t room = MOST_STAGED_PIXELS / (axes[0].size * staged_length(&staged[2])) - axes[1].size + 1;
    int64_t lines = MAX(room, 4) / axes[1].stride;
    staged[1] = stage_axis(&axes[1], (int64_t)even_part(axes[1].out, lines, 1));
    size_t box_work = staged[1].outputs * staged[2].outputs * taps;
    args->tile_channels = even_part(channels, MAX(work / box_work, CACHE_LINE), MAX(width, CACHE_LINE));
    size_t boxes = pixels / (staged[1].outputs * staged[2].outputs), block = MAX(width, CACHE_LINE);
    size_t blocks = finer_items(l, MAX(boxes, 1) * CEIL_DIV(channels, block), args->tile_channels / block,
                                box_work * block / 4);
    args->tile_channels = blocks * block;
    size_t *list = ARENA_NEW(l->arena, size_t, taps + 1);
    if (!list)
        return arena_error(l->arena, l->error);
    list_taps(args, list);
    args->taps = list;
    *task = (Task){window_tile, args->window.batch * CEIL_DIV(channels, args->tile_channels), ARGS(*args),
                   .scratch_bytes = width, .touches = window_touches};
    for (int i = 0; i < WINDOW_AXES; i++) {
        task->tiles *= CEIL_DIV(axes[i].out, staged[i].outputs);
        task->scratch_bytes *= staged_length(&staged[i]);
    }
    return WEFT_OK;
}

WeftStatus lower_depthwise_layer(Lowering *l, const Node *node) {
    Args args = {((const IntegerPlan *)attr_bytes(node, "plan"))->conv.window,
                 .operands = layer_operands(node), .kernels = byte_window_kernels_for(l->isa, l->options)};
    Task task;
    TRY(plan_boxes(l, &args, &task));
    return emit_layer(l, node, task);
}

static void pool_infer(Builder *b, Node *node) {
    const Value *x = node->in[0];
    set_output(node, 0, x->type, window_output_shape(attr_bytes(node, "window"), value_dim(x, -1), true));
}

static WeftStatus pool_lower(Lowering *l, const Node *node) {
    const Value *x = node->in[0];
    Args args = {*(const Window *)attr_bytes(node, "window"),
                 .operands = {{x->type}, value_dim(x, -1), value_dim(x, -1), flip_of(x->type)},
                 .kernels = byte_window_kernels_for(l->isa, l->options), .is_pool = true};
    Task task;
    TRY(plan_boxes(l, &args, &task));
    return emit(l, task);
}

const OpDef byte_window_ops[] = {
    {"ByteMaxPool", DOMAIN_WEFT, .inputs = {1}, .infer = pool_infer, .lower = pool_lower,
     .carry_axis = carry_first_axis},
    {0},
};
