/* NarrowProduct(x, words, scales, zeros?). Decoding a token reads every weight once, so its time goes with
 * the bytes of the weights, and 4-bit ones are best left as they are. */
#include "ir/axes.h"
#include "ir/lowering/lower.h"
#include "kernels/linear/narrow.h"
#include "ops/contrib/blockwise.h"
#include "pool/float_mode.h"

enum {
    WORD_BITS = 32,
    TILE_ROWS = 48,
    TILE_TERMS = 1 << 19,
    STREAMING_ROWS = 32 /* fewer get tiles as small, so that threads end together */
};

bool fits_narrow_product(const Value *x, Blocks w) {
    int64_t row_bytes = value_dim(w.scales, 1) * w.block * w.bits / 8;
    return x->shape.rank > 0 && value_dim(x, -1) == w.columns && w.rows > 0 && w.columns > 0 &&
           w.block * w.bits % WORD_BITS == 0 && w.bytes->type == WEFT_UINT8 &&
           value_elements(w.bytes) == size_product(w.rows, row_bytes) && w.scales->type == WEFT_FLOAT32 &&
           (!w.zeros || w.zeros->type == WEFT_FLOAT32);
}

/* [rows, units, unit] as [panels, units, NARROW_PANEL, unit] */
static Value *in_panels(Builder *b, Value *x, int64_t rows, int64_t unit) {
    int64_t panels = CEIL_DIV(rows, NARROW_PANEL);
    x = op_reshape(b, x, SHAPE(rows, -1));
    x = rows % NARROW_PANEL ? op_pad(b, x, 0, 0, panels * NARROW_PANEL - rows) : x;
    return op_swap_axes(b, op_reshape(b, x, SHAPE(panels, NARROW_PANEL, -1, unit)), 1, 2);
}

Value *op_narrow_product(Builder *b, Value *x, Blocks w) {
    int64_t missing = ROUND_UP(w.columns, w.block) - w.columns;
    Value *words = in_panels(b, w.bytes, w.rows, WORD_BITS / 8), *scales = in_panels(b, w.scales, w.rows, 1);
    Value *zeros = w.zeros ? in_panels(b, w.zeros, w.rows, 1) : NULL;
    return build(b, "NarrowProduct", INPUTS(missing ? op_pad(b, x, -1, 0, missing) : x, words, scales, zeros),
                 ATTRS(int_attr("columns", w.rows), int_attr("bits", w.bits)));
}

static void narrow_infer(Builder *b, Node *node) {
    Shape shape = node->in[0]->shape;
    shape.dims[shape.rank - 1] = attr_int(node, "columns", 0);
    set_output(node, 0, WEFT_FLOAT32, shape);
}

typedef struct {
    const NarrowKernels *kernels;
    NarrowPanel whole; /* the sizes of the whole product */
    size_t panels, tile_panels;
} NarrowArgs;

static void narrow_tile(const Tile *tile) {
    FLUSH_DENORMALS();
    const NarrowArgs *a = tile->args;
    NarrowPanel p = a->whole;
    size_t across = CEIL_DIV(a->panels, a->tile_panels), depth = p.blocks * p.block;
    Range rows = tile_range(tile->index / across, TILE_ROWS, p.rows);
    Range panels = tile_range(tile->index % across, a->tile_panels, a->panels);
    p.x = (const float *)tile->in[0] + rows.first * depth;
    p.rows = rows.end - rows.first;
    for (size_t column = panels.first * NARROW_PANEL; column < panels.end * NARROW_PANEL;
         column += NARROW_PANEL) {
        p.words = (const char *)tile->in[1] + column * (depth * (size_t)p.bits / 8);
        p.scales = (const float *)tile->in[2] + column * p.blocks;
        p.zeros = tile->in[3] ? (const float *)tile->in[3] + column * p.blocks : NULL;
        p.y = (float *)tile->out[0] + rows.first * p.y_stride + column;
        p.columns = MIN(p.y_stride - column, NARROW_PANEL);
        a->kernels->multiply(&p);
    }
}

static WeftStatus narrow_lower(Lowering *l, const Node *node) {
    size_t depth = (size_t)value_dim(node->in[0], -1), rows = (size_t)value_elements(node->in[0]) / depth;
    size_t columns = (size_t)value_dim(node->out[0], -1), blocks = (size_t)value_dim(node->in[2], 1);
    NarrowArgs args = {
        PICK_KERNELS(narrow_kernels, l->isa),
        {.rows = rows,
         .y_stride = columns,
         .blocks = blocks,
         .block = depth / blocks,
         .bits = (int)attr_int(node, "bits", 0)},
        .panels = CEIL_DIV(columns, NARROW_PANEL),
        .tile_panels = CEIL_DIV(TILE_TERMS, MAX(MIN(rows, TILE_ROWS), STREAMING_ROWS) * depth * NARROW_PANEL),
    };
    return emit(l, (Task){narrow_tile, CEIL_DIV(rows, TILE_ROWS) * CEIL_DIV(args.panels, args.tile_panels),
                          ARGS(args),
                          .in = SLOTS(slot_of(l, node->in[0]), slot_of(l, node->in[1]),
                                      slot_of(l, node->in[2]), slot_of(l, node_input(node, 3))),
                          .flops = 2.0 * (double)(rows * depth * columns)});
}

const OpDef narrow_product_ops[] = {
    {"NarrowProduct", DOMAIN_WEFT, 1, .inputs = {3, 4}, .types = TYPE_BIT(WEFT_FLOAT32),
     .attributes = "columns:i bits:i", .infer = narrow_infer, .lower = narrow_lower,
     .carry_axis = carry_leading_axes},
    {0},
};
