/* NormalizeForQuantizing(x, scale, bias?): a LayerNormalization or an RMSNormalization of float32 rows, with
 * a second output that is what Extremes would give for the first. */
#include "ir/lowering/cutting.h"
#include "ir/lowering/operands.h"
#include "ops/quantized/byte_ops.h"

typedef struct {
    const RowKernels *kernels;
    const ByteMapKernels *maps;
    Norm norm;
    size_t rows, tile_rows;
} Args;

void build_normalize_for_quantizing(Builder *b, Norm norm, Values inputs, Value *out[2]) {
    build_many(b, "NormalizeForQuantizing", inputs,
               ATTRS(int_attr("count", (int64_t)norm.count), float_attr("epsilon", norm.epsilon),
                     int_attr("centers", norm.centers)),
               2, out);
}

static Args args_of(const Node *node, Isa isa) {
    Norm norm = {attr_int(node, "count", 1), attr_float(node, "epsilon", 0), attr_int(node, "centers", 1)};
    return (Args){row_kernels_for(WEFT_FLOAT32, isa), PICK_KERNELS(byte_map_kernels, isa), norm,
                  value_elements(node->in[0]) / norm.count, items_per_tile(2 * norm.count)};
}

static Range elements_of(const Args *args, size_t index) {
    return range_times(tile_range(index, args->tile_rows, args->rows), args->norm.count);
}

static void normalize_tile(const Tile *tile) {
    const Args *args = tile->args;
    Range part = elements_of(args, tile->index);
    float *y = (float *)tile->out[0] + part.first;
    args->kernels->normalize(y, (const float *)tile->in[0] + part.first, tile->in[1], tile->in[2],
                             (part.end - part.first) / args->norm.count, args->norm);
    ((Extremes *)tile->out[1])[tile->index] = args->maps->extremes(y, 1, part.end - part.first, 0);
}

static void normalize_touches(const void *args, size_t index, Range in[], Range out[]) {
    in[0] = out[0] = range_times(elements_of(args, index), sizeof(float));
    out[1] = range_times((Range){index, index + 1}, sizeof(Extremes));
}

static void normalize_infer(Builder *b, Node *node) {
    Args args = args_of(node, b->isa);
    infer_like_input(b, node);
    set_output(node, 1, WEFT_FLOAT32, SHAPE(CEIL_DIV(args.rows, args.tile_rows), 2));
}

static WeftStatus normalize_lower(Lowering *l, const Node *node) {
    Args args = args_of(node, l->isa);
    Slot *slots[3];
    return emit(l, (Task){normalize_tile, value_dim(node->out[1], 0), ARGS(args),
                          .in = all_slots(l, node, COUNT(slots), slots), .may_reuse = INPUT_BIT(0),
                          .touches = normalize_touches});
}

const OpDef normalized_extremes_ops[] = {
    {"NormalizeForQuantizing", DOMAIN_WEFT, .inputs = {2, 3}, .outputs = 2, .infer = normalize_infer,
     .lower = normalize_lower},
    {0},
};
