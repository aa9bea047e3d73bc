#include "ops/quantized/packed_bytes.h"

#include "ir/lowering/operands.h"
#include "ir/options/options.h"
#include "kernels/move.h"

const ByteKernels *byte_kernels_for(Isa isa, const WeftOptions *options) {
    return PICK_DOT_KERNELS(byte_kernels, isa, options->byte_dot);
}

const ByteWindowKernels *byte_window_kernels_for(Isa isa, const WeftOptions *options) {
    return PICK_DOT_KERNELS(byte_window_kernels, isa, options->byte_dot);
}

/* ---- PackBytes(weights, zeros?) ---- */

typedef struct {
    ByteFilters filters;
    const ByteKernels *kernels;
    bool is_signed;
    const MoveKernels *moves;
} PanelArgs;

Value *op_pack_bytes(Builder *b, const ByteFilters *filters, Value *weights, Value *zeros) {
    return build(b, "PackBytes", INPUTS(weights, zeros),
                 ATTRS(bytes_attr("filters", filters, sizeof *filters)));
}

/* Some columns of a group's matrix, from the filters of those outputs. */
static ByteMatrix gather_columns(const Tile *tile, size_t group, Range columns) {
    const PanelArgs *args = tile->args;
    const ByteFilters *f = &args->filters;
    const int32_t *zeros = tile->in[1];
    size_t width = columns.end - columns.first, own_inputs = f->inputs / f->joined, taps = f->taps;
    size_t tap_stride = f->inputs * width;
    ByteMatrix gathered = {tile->scratch, width, args->is_signed};
    if (taps == 1 && f->joined == 1) {
        const uint8_t *filters =
            (const uint8_t *)tile->in[0] + (group * f->outputs + columns.first) * f->inputs;
        args->moves->transpose_bytes(tile->scratch, (int64_t)width, filters, f->inputs, f->inputs,
                                     (int64_t)width);
        return gathered;
    }
    for (size_t column = columns.first; column < columns.end; column++) {
        size_t output = group * f->outputs + column, first = column / (f->outputs / f->joined) * own_inputs;
        const uint8_t *filter = (const uint8_t *)tile->in[0] + output * own_inputs * taps;
        uint8_t *to = (uint8_t *)tile->scratch + column - columns.first;
        for (size_t row = 0; f->joined > 1 && row < taps * f->inputs; row++)
            to[row * width] = (uint8_t)((zeros ? zeros[output] : 0) + (args->is_signed ? 0 : SIGN_BIT));
        for (size_t tap = 0; tap < taps; tap++)
            for (size_t input = 0; input < own_inputs; input++)
                to[tap * tap_stride + (first + input) * width] = filter[input * taps + tap];
    }
    return gathered;
}

static void panel_tile(const Tile *tile) {
    const PanelArgs *args = tile->args;
    const ByteFilters *f = &args->filters;
    const ByteKernels *kernels = args->kernels;
    size_t depth = f->taps * f->inputs, panels = CEIL_DIV(f->outputs, kernels->panel_columns);
    size_t group = tile->index / panels;
    Range columns = tile_range(tile->index % panels, kernels->panel_columns, f->outputs);
    ByteMatrix source = {(const uint8_t *)tile->in[0], f->outputs, args->is_signed};
    if (f->has_outputs_first)
        source = gather_columns(tile, group, columns);
    else
        source.data += group * depth * f->outputs + columns.first;
    kernels->pack_panel((char *)tile->out[0] + group * packed_bytes(kernels, depth, f->outputs) +
                            packed_bytes(kernels, depth, columns.first),
                        source, depth, columns.end - columns.first);
}

static void panels_infer(Builder *b, Node *node) {
    const ByteFilters *f = attr_bytes(node, "filters");
    set_output(node, 0, WEFT_UINT8,
               SHAPE(f->groups,
                     packed_bytes(byte_kernels_for(b->isa, b->options), f->taps * f->inputs, f->outputs)));
}

static WeftStatus panels_lower(Lowering *l, const Node *node) {
    PanelArgs args = {*(const ByteFilters *)attr_bytes(node, "filters"), byte_kernels_for(l->isa, l->options),
                      node->in[0]->type == WEFT_INT8, PICK_KERNELS(move_kernels, l->isa)};
    const ByteFilters *f = &args.filters;
    size_t width = MIN(args.kernels->panel_columns, (size_t)f->outputs);
    Slot *slots[2];
    return emit(l, (Task){panel_tile, f->groups * CEIL_DIV(f->outputs, width), ARGS(args),
                          .scratch_bytes = f->has_outputs_first ? f->taps * f->inputs * width : 0,
                          .in = all_slots(l, node, COUNT(slots), slots)});
}

/* ---- PackByteWindows(weights, zeros?): 16 bits have room to take the zeros off ---- */

typedef struct {
    const ByteWindowKernels *kernels;
    size_t channels, taps;
    uint8_t flip;
} WindowArgs;

static void window_tile(const Tile *tile) {
    const WindowArgs *args = tile->args;
    const int32_t *zeros = tile->in[1];
    size_t width = args->kernels->channels, bytes = packed_window_bytes(args->kernels, args->taps);
    uint32_t *sums = memset((char *)tile->out[0] + tile->index * bytes, 0, bytes);
    int16_t *pairs = (int16_t *)(sums + width);
    Range channels = tile_range(tile->index, width, args->channels);
    for (size_t c = channels.first; c < channels.end; c++)
        for (size_t tap = 0, lane = c - channels.first; tap < args->taps; tap++) {
            int level = ((const uint8_t *)tile->in[0])[c * args->taps + tap] ^ args->flip;
            int weight = level - SIGN_BIT - (zeros ? zeros[c] : 0);
            pairs[(tap / 2 * width + lane) * 2 + tap % 2] = (int16_t)weight;
            sums[lane] += (uint32_t)weight;
        }
}

static WindowArgs window_args(const Value *weights, Isa isa, const WeftOptions *options) {
    size_t channels = value_dim(weights, 0);
    return (WindowArgs){byte_window_kernels_for(isa, options), channels, value_elements(weights) / channels,
                        flip_of(weights->type)};
}

static void windows_infer(Builder *b, Node *node) {
    WindowArgs args = window_args(node->in[0], b->isa, b->options);
    set_output(node, 0, WEFT_INT32,
               SHAPE(CEIL_DIV(args.channels, args.kernels->channels),
                     packed_window_bytes(args.kernels, args.taps) / sizeof(int32_t)));
}

static WeftStatus windows_lower(Lowering *l, const Node *node) {
    WindowArgs args = window_args(node->in[0], l->isa, l->options);
    Slot *slots[2];
    return emit(l, (Task){window_tile, value_dim(node->out[0], 0), ARGS(args),
                          .in = all_slots(l, node, COUNT(slots), slots)});
}

const OpDef packed_byte_ops[] = {
    {"PackBytes", DOMAIN_WEFT, .inputs = {1, 2}, .infer = panels_infer, .lower = panels_lower,
     .packs = INPUT_BIT(0)},
    {"PackByteWindows", DOMAIN_WEFT, .inputs = {1, 2}, .infer = windows_infer, .lower = windows_lower},
    {0},
};
