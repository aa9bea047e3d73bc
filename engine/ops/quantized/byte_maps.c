/* Light work that stays in bytes. byte_ops.h lists the operators. */
#include "ir/lowering/cutting.h"
#include "ops/quantized/byte_ops.h"

enum { TILE_BYTES = 1 << 15 };

/* The first input as matrices, and the part of one that makes a tile. */
typedef struct {
    const ByteMapKernels *kernels;
    size_t rows, columns, tile_rows, tile_columns;
    ByteArithmetic how;
} Args;

/* ---- ByteLookUp ---- */

static void look_up_tile(const Tile *tile) {
    const Args *args = tile->args;
    Range range = tile_range(tile->index, args->tile_columns, args->columns);
    args->kernels->look_up((uint8_t *)tile->out[0] + range.first, (const uint8_t *)tile->in[0] + range.first,
                           range.end - range.first, tile->in[1]);
}

static void look_up_touches(const void *context, size_t index, Range in[], Range out[]) {
    const Args *args = context;
    in[0] = out[0] = tile_range(index, args->tile_columns, args->columns);
}

static void look_up_infer(Builder *b, Node *node) {
    set_output(node, 0, node->in[1]->type, node->in[0]->shape);
}

static WeftStatus look_up_lower(Lowering *l, const Node *node) {
    Args args = {PICK_KERNELS(byte_map_kernels, l->isa), .columns = value_elements(node->in[0])};
    args.tile_columns = CACHE_LINE * finer_items(l, CEIL_DIV(args.columns, CACHE_LINE),
                                                 TILE_BYTES / CACHE_LINE, 2 * CACHE_LINE);
    return emit(l, (Task){look_up_tile, CEIL_DIV(args.columns, args.tile_columns), ARGS(args),
                          .may_reuse = INPUT_BIT(0), .touches = look_up_touches});
}

/* ---- ByteArithmetic ---- */

Value *op_byte_arithmetic(Builder *b, const ByteArithmetic *how, Value *left, Value *right, int64_t repeats,
                          int64_t columns) {
    return build(b, "ByteArithmetic", INPUTS(left, right),
                 ATTRS(bytes_attr("how", how, sizeof *how), int_attr("repeats", repeats),
                       int_attr("columns", columns)));
}

static void arithmetic_tile(const Tile *tile) {
    const Args *args = tile->args;
    size_t across = CEIL_DIV(args->columns, TILE_BYTES), down = CEIL_DIV(args->rows, args->tile_rows);
    size_t matrix = tile->index / across / down;
    Range rows = tile_range(tile->index / across % down, args->tile_rows, args->rows);
    Range columns = tile_range(tile->index % across, TILE_BYTES, args->columns);
    size_t at = (matrix * args->rows + rows.first) * args->columns + columns.first;
    args->kernels->combine((uint8_t *)tile->out[0] + at, (const uint8_t *)tile->in[0] + at,
                           (const uint8_t *)tile->in[1] + matrix * args->columns + columns.first,
                           (Runs){rows.end - rows.first, columns.end - columns.first, args->columns, 0},
                           &args->how);
}

static void arithmetic_infer(Builder *b, Node *node) {
    const ByteArithmetic *how = attr_bytes(node, "how");
    set_output(node, 0, how->y.flip ? WEFT_INT8 : WEFT_UINT8, node->in[0]->shape);
}

static WeftStatus arithmetic_lower(Lowering *l, const Node *node) {
    Args args = {PICK_KERNELS(byte_map_kernels, l->isa), attr_int(node, "repeats", 1),
                 attr_int(node, "columns", 1), .how = *(const ByteArithmetic *)attr_bytes(node, "how")};
    args.tile_rows = MAX(TILE_BYTES / args.columns, 1);
    size_t tiles = value_elements(node->in[1]) / args.columns * CEIL_DIV(args.rows, args.tile_rows) *
                   CEIL_DIV(args.columns, TILE_BYTES);
    /* Reading a row would otherwise wait for the masked store of the one before it. */
    uint32_t may_reuse = args.rows > 1 && args.columns % CACHE_LINE ? 0 : INPUT_BIT(0) | INPUT_BIT(1);
    return emit(l, (Task){arithmetic_tile, tiles, ARGS(args), .may_reuse = may_reuse});
}

/* ---- ByteMean ---- */

Value *op_byte_mean(Builder *b, Value *matrices, Levels levels) {
    return build(b, "ByteMean", INPUTS(matrices), ATTRS(bytes_attr("levels", &levels, sizeof levels)));
}

static void mean_tile(const Tile *tile) {
    const Args *args = tile->args;
    const Levels *levels = &args->how.a;
    size_t across = CEIL_DIV(args->columns, args->tile_columns), matrix = tile->index / across;
    Range columns = tile_range(tile->index % across, args->tile_columns, args->columns);
    size_t count = columns.end - columns.first;
    int32_t *sums = tile->scratch, zeros = (int32_t)args->rows * levels->zero;
    float *y = (float *)tile->out[0] + matrix * args->columns + columns.first;
    args->kernels->sum_across_runs(
        sums, (const uint8_t *)tile->in[0] + matrix * args->rows * args->columns + columns.first,
        (Runs){args->rows, count, .from_stride = args->columns}, levels->flip);
    for (size_t i = 0; i < count; i++)
        y[i] = (float)(sums[i] - zeros) / (float)args->rows * levels->scale;
}

static void mean_infer(Builder *b, Node *node) {
    set_output(node, 0, WEFT_FLOAT32, SHAPE(value_dim(node->in[0], 0), value_dim(node->in[0], 2)));
}

static WeftStatus mean_lower(Lowering *l, const Node *node) {
    const Value *x = node->in[0];
    Args args = {PICK_KERNELS(byte_map_kernels, l->isa), value_dim(x, 1), value_dim(x, 2),
                 .how.a = *(const Levels *)attr_bytes(node, "levels")};
    args.tile_columns = ROUND_UP(CEIL_DIV(TILE_BYTES, args.rows), CACHE_LINE);
    return emit(l, (Task){mean_tile, value_dim(x, 0) * CEIL_DIV(args.columns, args.tile_columns), ARGS(args),
                          .scratch_bytes = args.tile_columns * sizeof(int32_t)});
}

const OpDef byte_map_ops[] = {
    {"ByteLookUp", DOMAIN_WEFT, .inputs = {2}, .infer = look_up_infer, .lower = look_up_lower},
    {"ByteArithmetic", DOMAIN_WEFT, .inputs = {2}, .infer = arithmetic_infer, .lower = arithmetic_lower},
    {"ByteMean", DOMAIN_WEFT, .inputs = {1}, .infer = mean_infer, .lower = mean_lower},
    {0},
};
