/* The rounding is a node of its own, so that products with one input share it. */
#include "ops/contrib/rounded_product.h"

#include "ir/axes.h"
#include "ir/lowering/operands.h"
#include "ir/options/options.h"
#include "kernels/linear/rounded.h"
#include "pool/float_mode.h"

enum {
    LARGEST_BLOCK = 512, /* the sum of a block of 8-bit weights is still exact as a float */
    TILE_ROWS = 96,
    TILE_TERMS = 1 << 20,
    STREAMED_WEIGHTS = 1 << 14, /* of a tile: with few rows, memory sets the pace */
};

static const RoundedKernels *kernels_for(const Lowering *l) {
    return PICK_DOT_KERNELS(rounded_kernels, l->isa, l->options->byte_dot);
}

/* ---- RoundRows ---- */

typedef struct {
    const RoundedKernels *kernels;
    BlockSizes sizes;
    size_t rows, tile_rows;
} RoundArgs;

static BlockSizes sizes_of_rounding(const Node *node) {
    size_t block = (size_t)attr_int(node, "block", 1);
    return (BlockSizes){(size_t)value_dim(node->in[0], -1) / block, block, (int)attr_int(node, "bits", 0)};
}

/* Words, which gives the blocks their alignment. */
static void round_infer(Builder *b, Node *node) {
    Shape shape = node->in[0]->shape;
    shape.dims[shape.rank - 1] = (int64_t)(rounded_row_bytes(sizes_of_rounding(node)) / sizeof(uint32_t));
    set_output(node, 0, WEFT_UINT32, shape);
}

static void round_tile(const Tile *tile) {
    FLUSH_DENORMALS();
    const RoundArgs *a = tile->args;
    Range rows = tile_range(tile->index, a->tile_rows, a->rows);
    a->kernels->round((char *)tile->out[0] + rows.first * rounded_row_bytes(a->sizes),
                      (const float *)tile->in[0] + rows.first * a->sizes.blocks * a->sizes.block,
                      rows.end - rows.first, a->sizes);
}

static WeftStatus round_lower(Lowering *l, const Node *node) {
    size_t depth = (size_t)value_dim(node->in[0], -1);
    RoundArgs args = {kernels_for(l), sizes_of_rounding(node), (size_t)value_elements(node->in[0]) / depth,
                      items_per_tile(depth)};
    return emit(l, (Task){round_tile, CEIL_DIV(args.rows, args.tile_rows), ARGS(args)});
}

/* ---- RoundedProduct ---- */

Value *build_rounded_product(Builder *b, const RoundedProduct *p) {
    return build(b, "RoundedProduct", (Values){p->in, ROUNDED_INPUTS},
                 ATTRS(int_attr("columns", p->columns), int_attr("bits", p->bits),
                       bytes_attr("activation", &p->activation, sizeof p->activation)));
}

RoundedProduct rounded_product_of(const Node *node) {
    RoundedProduct p = {.columns = attr_int(node, "columns", 0), .bits = attr_int(node, "bits", 0)};
    all_inputs(node, ROUNDED_INPUTS, p.in);
    if (has_attr(node, "activation"))
        p.activation = *(const Activation *)attr_bytes(node, "activation");
    return p;
}

Value *op_rounded_product(Builder *b, Value *narrow) {
    const Node *node = producer_if(narrow, "NarrowProduct");
    if (!node)
        return narrow;
    RoundedProduct p = rounded_product_of(node);
    int64_t block = value_dim(p.in[ROUNDED_X], -1) / value_dim(p.in[ROUNDED_SCALES], 1);
    if (block % ROUNDED_UNIT || block > LARGEST_BLOCK)
        return narrow;
    p.in[ROUNDED_X] = build(b, "RoundRows", INPUTS(p.in[ROUNDED_X]),
                            ATTRS(int_attr("block", block), int_attr("bits", p.bits)));
    return build_rounded_product(b, &p);
}

static void product_infer(Builder *b, Node *node) {
    Shape shape = node->in[ROUNDED_X]->shape;
    shape.dims[shape.rank - 1] = attr_int(node, "columns", 0);
    set_output(node, 0, WEFT_FLOAT32, shape);
}

typedef struct {
    const RoundedKernels *kernels;
    BlockSizes sizes;
    Activation activation;
    size_t rows, columns, tile_rows, tile_columns;
    WeftType scale_type;
} ProductArgs;

static void product_tile(const Tile *tile) {
    FLUSH_DENORMALS();
    const ProductArgs *a = tile->args;
    size_t across = CEIL_DIV(a->columns, a->tile_columns), blocks = a->sizes.blocks;
    Range rows = tile_range(tile->index / across, a->tile_rows, a->rows);
    Range columns = tile_range(tile->index % across, a->tile_columns, a->columns);
    GemmOutput out = {tile->out[0],
                      a->columns,
                      .bias = tile->in[ROUNDED_BIAS],
                      .residual = tile->in[ROUNDED_RESIDUAL],
                      .residual_stride = a->columns,
                      .activation = a->activation};
    const float *zeros = tile->in[ROUNDED_ZEROS];
    for (size_t column = columns.first; column < columns.end; column += NARROW_PANEL)
        a->kernels->multiply(&(RoundedPanel){
            .sizes = a->sizes,
            .x = (const char *)tile->in[ROUNDED_X] + rows.first * rounded_row_bytes(a->sizes),
            .words = (const char *)tile->in[ROUNDED_WORDS] +
                     column * (blocks * a->sizes.block * (size_t)a->sizes.bits / 8),
            .scales =
                (const char *)tile->in[ROUNDED_SCALES] + column * blocks * weft_type_size(a->scale_type),
            .has_halved_scales = a->scale_type == WEFT_BFLOAT16,
            .zeros = zeros ? zeros + column * blocks : NULL,
            .rows = rows.end - rows.first,
            .columns = MIN(columns.end - column, NARROW_PANEL),
            .out = gemm_output_from(out, rows.first, column),
        });
}

static WeftStatus product_lower(Lowering *l, const Node *node) {
    RoundedProduct p = rounded_product_of(node);
    size_t blocks = (size_t)value_dim(p.in[ROUNDED_SCALES], 1), columns = (size_t)p.columns;
    size_t depth = (size_t)value_dim(p.in[ROUNDED_X], -1) * sizeof(uint32_t) - blocks * sizeof(RoundedBlock);
    size_t rows = (size_t)value_elements(node->out[0]) / columns;
    ProductArgs args = {kernels_for(l), {blocks, depth / blocks, (int)p.bits},   p.activation, rows,
                        columns,        .scale_type = p.in[ROUNDED_SCALES]->type};
    args.tile_rows = MIN(ROUND_UP(CEIL_DIV(rows, CEIL_DIV(rows, TILE_ROWS)), 6), rows);
    size_t weights = rows == 1 ? STREAMED_WEIGHTS : TILE_TERMS / MAX(args.tile_rows, 16);
    args.tile_columns = ROUND_UP(CEIL_DIV(weights, depth), NARROW_PANEL);
    Slot *in[ROUNDED_INPUTS];
    return emit(l, (Task){product_tile, CEIL_DIV(rows, args.tile_rows) * CEIL_DIV(columns, args.tile_columns),
                          ARGS(args), .in = all_slots(l, node, ROUNDED_INPUTS, in),
                          .flops = 2.0 * (double)(rows * depth * columns)});
}

const OpDef rounded_product_ops[] = {
    {"RoundRows", DOMAIN_WEFT, .inputs = {1}, .infer = round_infer, .lower = round_lower,
     .carry_axis = carry_leading_axes},
    {"RoundedProduct", DOMAIN_WEFT, .inputs = {3, ROUNDED_INPUTS}, .infer = product_infer,
     .lower = product_lower, .carry_axis = carry_leading_axes},
    {0},
};
