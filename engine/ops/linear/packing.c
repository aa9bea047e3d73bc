/* The right-hand side of a product, packed ahead of time. */
#include "ops/linear/linear.h"
#include "ops/linear/product.h"

enum { DEPTH_UNIT = 96 }; /* whole vectors and chunks for every multiplier */

Packing packing_for(const Factor *factor, Isa isa) {
    const Multiplier *multiplier = multiplier_for(factor->method, isa);
    Packing p = {multiplier, factor->depth, factor->columns};
    size_t depth = MAX(p.depth, 1);
    p.block_depth = MIN(even_part(depth, MOST_DEPTH, DEPTH_UNIT), depth);
    p.n_blocks = CEIL_DIV(depth, p.block_depth);
    p.block_bytes = multiplier->panels_bytes(p.block_depth, p.columns);
    p.bytes = packing_offset(&p, p.n_blocks - 1, p.columns);
    return p;
}

size_t packing_offset(const Packing *packing, size_t block, size_t column) {
    Range k = packing_block(packing, block);
    return block * packing->block_bytes + packing->multiplier->panels_bytes(k.end - k.first, column);
}

typedef struct {
    Factor factor;
    Packing packing;
} PackArgs;

static void pack_tile(const Tile *tile) {
    const PackArgs *args = tile->args;
    const Packing *packing = &args->packing;
    size_t width = packing->multiplier->panel_columns, panels = CEIL_DIV(packing->columns, width);
    size_t batch = tile->index / panels / packing->n_blocks, block = tile->index / panels % packing->n_blocks;
    Range n = tile_range(tile->index % panels, width, packing->columns), k = packing_block(packing, block);
    char *to = (char *)tile->out[0] + batch * packing->bytes;
    Matrix b = matrix_from(stack_matrix(&args->factor.stack, tile->in[0], batch), k.first, n.first);
    packing->multiplier->pack_panel(to + packing_offset(packing, block, n.first), b, k.end - k.first,
                                    n.end - n.first);
}

static void pack_infer(Builder *b, Node *node) {
    const Factor *factor = attr_bytes(node, "factor");
    set_output(node, 0, WEFT_UINT8, SHAPE(factor->batches, packing_for(factor, b->isa).bytes));
}

WeftStatus emit_packing(Lowering *l, const Factor *factor, Slot *source, Slot *packed) {
    PackArgs args = {*factor, packing_for(factor, l->isa)};
    size_t panels = CEIL_DIV(factor->columns, args.packing.multiplier->panel_columns);
    return emit(l, (Task){pack_tile, factor->batches * args.packing.n_blocks * panels, ARGS(args),
                          .in = SLOTS(source), .out = SLOTS(packed)});
}

static WeftStatus pack_lower(Lowering *l, const Node *node) {
    return emit_packing(l, attr_bytes(node, "factor"), slot_of(l, node->in[0]), slot_of(l, node->out[0]));
}

Value *op_pack_factor(Builder *b, Value *base, const Factor *factor) {
    return build(b, "PackFactor", INPUTS(base), ATTRS(bytes_attr("factor", factor, sizeof *factor)));
}

const OpDef packing_ops[] = {
    {"PackFactor", DOMAIN_WEFT, .inputs = {1}, .infer = pack_infer, .lower = pack_lower,
     .packs = INPUT_BIT(0)},
    {0},
};
