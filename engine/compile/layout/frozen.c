/* A frozen weight behind a trained one is read twice in a step, the second time transposed. Packing would
 * hold it twice, and in float32. So it stays as it is stored, and each product packs it panel by panel. */
#include "compile/passes.h"
#include "compile/program.h"
#include "ops/linear/product.h"

/* By the id of a value: whether it is computed from a variable. Scoring a job's weights finds the same as its
 * steps do, and so shares their copy. */
static const bool *mark_trained(Builder *b) {
    bool *marks = BUILD_NEW(b, bool, (size_t)b->graph->n_values);
    for (const Node *node = b->graph->first; marks && node; node = node->next) {
        bool is_trained = false;
        for (int i = 0; i < node->n_in; i++)
            is_trained |= node->in[i] && (node->in[i]->kind == VALUE_VARIABLE || marks[node->in[i]->id]);
        for (int i = 0; i < node->n_out; i++)
            if (node->out[i])
                marks[node->out[i]->id] = is_trained;
    }
    return marks;
}

/* False if the factor is better packed. */
static bool read_as_stored(FusedProduct *f, bool is_behind_trained) {
    const Value *weight = f->in[PRODUCT_B];
    const Node *blocks = producer_if(weight, "DecodeBlocks"), *cast = producer_if(weight, "Cast");
    const Stack *stack = &f->product.b.stack;
    bool lies_in_runs = stack->row_stride == 1 || stack->column_stride == 1;
    if (!value_is_constant(weight) || !(is_behind_trained || (blocks && lies_in_runs)))
        return false;
    f->product.b_encoding = (Encoding){WEFT_FLOAT32};
    if (blocks && lies_in_runs) {
        f->product.b_encoding = *(const Encoding *)attr_bytes(blocks, "encoding");
        f->in[PRODUCT_B] = blocks->in[0];
        f->in[PRODUCT_SCALES] = blocks->in[1];
        f->in[PRODUCT_ZEROS] = node_input(blocks, 2);
    } else if (cast && lies_in_runs && type_in(cast->in[0]->type, TYPES_HALF)) {
        f->product.b_encoding.type = cast->in[0]->type;
        f->in[PRODUCT_B] = cast->in[0];
    }
    return true;
}

void leave_frozen_factors(Compilation *c) {
    Builder *b = &c->builder;
    const bool *marks = c->program->train ? mark_trained(b) : NULL;
    /* Backwards, so that what a node reads is not yet replaced, and has its mark. */
    for (Node *node = c->graph->last; marks && node && !build_failed(b); node = node->previous) {
        if (!node_is(node, "FusedMatMul") || node->is_ordered || node_is_constant(node))
            continue;
        FusedProduct f = fused_product_of(node);
        if (f.product.b_encoding.type || !read_as_stored(&f, marks[f.in[PRODUCT_A]->id]))
            continue;
        f.product.b.method = choose_method(f.product.b.depth, b->options);
        builder_replace(b, node);
        value_replace(c->graph, node->out[0], op_fused_product(b, &f));
    }
}
