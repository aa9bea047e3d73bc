/* With the channels last, integer layers take over what follows them, up to the rounding to bytes. What
 * else lies between a Dequantize and a Quantize stays in bytes if it can, and is spelled out otherwise. */
#include "compile/fuse/activation_of_node.h"
#include "compile/passes.h"
#include "compile/precision/tables.h"
#include "ir/formulas.h"
#include "ir/layout.h"
#include "ops/linear/linear.h"
#include "ops/math/reduce.h"
#include "ops/quantized/byte_ops.h"
#include "ops/quantized/integer_layer.h"

/* ---- Epilogues, in the order of kernels/integer/finish.h ---- */

/* The layer that gives `value`, if only `reader` sees that, and gives as many numbers. */
static bool open_layer(const Node *reader, const Value *value, IntegerLayer *layer) {
    const Node *node = value->producer;
    return sole_consumer(value) && integer_layer_of(node, layer) && !node->is_ordered && node->n_out == 1 &&
           !value_is_constant(value) && shape_equal(&value->shape, &reader->out[0]->shape) &&
           node->placement.once_per_update == reader->placement.once_per_update;
}

static bool open_real_layer(const Node *reader, const Value *value, IntegerLayer *layer) {
    return value->type == WEFT_FLOAT32 && open_layer(reader, value, layer) &&
           !layer->plan.finish.activation.kind;
}

/* The new node is mostly the layer, so it takes that name. */
static Value *rebuild(Builder *b, const Value *old, const IntegerLayer *layer) {
    builder_absorb(b, old->producer);
    b->name = old->producer->name;
    return op_integer_layer(b, layer);
}

static bool is_per_channel(const Value *operand, const Value *x) {
    return value_elements(operand) == value_dim(operand, -1) && value_elements(operand) <= value_dim(x, -1);
}

static Value *fuse_cast(Builder *b, const Node *node) {
    IntegerLayer layer;
    if (node->in[0]->type != WEFT_INT32 || node->out[0]->type != WEFT_FLOAT32 ||
        !open_layer(node, node->in[0], &layer))
        return NULL;
    layer.plan.finish.type = WEFT_FLOAT32;
    return rebuild(b, node->in[0], &layer);
}

static Value *fuse_scale(Builder *b, const Node *node) {
    for (int side = 0; side < 2; side++) {
        Value *x = node->in[side], *scale = node->in[!side];
        IntegerLayer layer;
        if (!open_real_layer(node, x, &layer) || !is_per_channel(scale, x) || layer.in[LAYER_BIASES] ||
            layer.in[LAYER_ADDEND] || layer.in[LAYER_SCALES] || layer.in[LAYER_FACTOR])
            continue;
        /* That of the input, which only a run knows, times those of the weights. */
        const Node *product = value_is_constant(scale) ? NULL : producer_if(scale, "Mul");
        for (int i = 0; product && !product->is_ordered && i < 2 && !layer.in[LAYER_FACTOR]; i++)
            if (value_elements(product->in[i]) == 1 && value_is_constant(product->in[!i])) {
                layer.in[LAYER_FACTOR] = product->in[i];
                scale = product->in[!i];
            }
        layer.in[LAYER_SCALES] = op_one_for_each(b, scale, value_dim(x, -1));
        return rebuild(b, x, &layer);
    }
    return NULL;
}

static Value *fuse_term(Builder *b, const Node *node) {
    for (int side = 0; side < 2; side++) {
        Value *x = node->in[side], *term = node->in[!side];
        IntegerLayer layer;
        int vector = x->type == WEFT_INT32 ? LAYER_OFFSETS : LAYER_BIASES;
        if (!(x->type == WEFT_INT32 ? open_layer : open_real_layer)(node, x, &layer) ||
            layer.in[LAYER_ADDEND])
            continue;
        if (is_per_channel(term, x) && !layer.in[vector])
            layer.in[vector] = op_one_for_each(b, term, value_dim(x, -1));
        else if (x->type == WEFT_FLOAT32 && value_elements(term) == value_elements(x))
            layer.in[LAYER_ADDEND] = term;
        else
            continue;
        return rebuild(b, x, &layer);
    }
    return NULL;
}

static Value *fuse_activation(Builder *b, const Node *node) {
    IntegerLayer layer;
    if (!node_input(node, 0) || !open_real_layer(node, node->in[0], &layer) ||
        !activation_of_node(node, &layer.plan.finish.activation))
        return NULL;
    return rebuild(b, node->in[0], &layer);
}

static Value *fuse_rounding(Builder *b, const Node *node) {
    IntegerLayer layer;
    Finish *finish = &layer.plan.finish;
    if (!open_layer(node, node->in[0], &layer) || layer.in[LAYER_ADDEND] || !levels_of(node, &finish->first))
        return NULL;
    finish->type = node->out[0]->type;
    finish->last = finish->first;
    return rebuild(b, node->in[0], &layer);
}

/* Quantize(real + addend), where `real` is a layer's bytes, and the addend is NULL or any bytes. */
static Value *round_again(Builder *b, const Node *node, const Value *real, const Value *addend) {
    const Node *own = producer_if(real, "Dequantize"), *other = producer_if(addend, "Dequantize");
    IntegerLayer layer;
    Finish *finish = &layer.plan.finish;
    Levels read;
    if (!levels_of(own, &read) || !sole_consumer(real) || !open_layer(node, own->in[0], &layer) ||
        finish->rounds_again || read.scale != finish->first.scale || read.zero != finish->first.zero ||
        !levels_of(node, &finish->last) ||
        (addend && (!levels_of(other, &finish->addend) || value_elements(addend) != value_elements(real))))
        return NULL;
    finish->type = node->out[0]->type;
    finish->rounds_again = true;
    layer.in[LAYER_ADDEND] = addend ? other->in[0] : NULL;
    builder_absorb(b, node->in[0]->producer);
    builder_absorb(b, own);
    return rebuild(b, own->in[0], &layer);
}

static const Node *sole_arithmetic(const Value *x, const char *type) {
    const Node *node = producer_if(x, type);
    return node && sole_consumer(x) && !node->is_ordered ? node : NULL;
}

static Value *fuse_second_rounding(Builder *b, const Node *node) {
    const Node *add = sole_arithmetic(node->in[0], "Add");
    if (!add)
        return round_again(b, node, node->in[0], NULL);
    Value *y = round_again(b, node, add->in[0], add->in[1]);
    return y ? y : round_again(b, node, add->in[1], add->in[0]);
}

/* Builds `node` again with the extremes of its result as a second output, if it can find them. */
static bool build_with_extremes(Builder *b, Node *node, Value *out[2]) {
    IntegerLayer layer;
    const Value *y = node->out[0];
    builder_replace(b, node);
    if (node_is(node, "LayerNormalization") || node_is(node, "RMSNormalization")) {
        Norm norm = {shape_product(&y->shape, normalized_axis(node), y->shape.rank),
                     attr_float(node, "epsilon", 1e-5f), node_is(node, "LayerNormalization")};
        build_normalize_for_quantizing(b, norm, node_inputs(node), out);
        return true;
    }
    if (!integer_layer_of(node, &layer) || is_depthwise_layer(&layer.plan.conv))
        return false;
    build_integer_layer(b, &layer, 2, out);
    return true;
}

/* The producer finds the extremes of each tile while that is in the cache. */
static Value *fuse_extremes(Builder *b, const Node *node) {
    const Node *extremes = producer_if(node->in[0], "Extremes");
    Node *producer = extremes ? extremes->in[0]->producer : NULL;
    Value *given[2], *out[2];
    if (!producer || producer->is_ordered || producer->n_out > 1 || !build_with_extremes(b, producer, given))
        return NULL;
    builder_replace(b, node->out[0]->producer);
    build_like(b, node, INPUTS(given[1]), out);
    if (build_failed(b))
        return NULL;
    value_replace(b->graph, producer->out[0], given[0]);
    value_replace(b->graph, node->out[1], out[1]);
    return out[0];
}

/* ---- Light work ---- */

/* The channels of a Dequantize move while they are still bytes. */
static Value *move_bytes(Builder *b, const Node *node) {
    const Node *dequantize = producer_if(node->in[0], "Dequantize");
    Value *y;
    if (node->tags.layout != LAYOUT_ENTERED || !dequantize || dequantize->is_ordered ||
        dequantize->in[1]->shape.rank)
        return NULL;
    build_like(b, dequantize,
               INPUTS(op_channels_last(b, dequantize->in[0]), dequantize->in[1], dequantize->in[2]), &y);
    return y;
}

/* Whether `small` has the axes of `large`, but for adjacent ones along which it is repeated. */
static bool repeats_in_rows(const Value *small, const Value *large, int64_t *repeats, int64_t *columns) {
    int rank = large->shape.rank, end = rank, first;
    while (end > 0 && value_dim(small, end - 1 - rank) == value_dim(large, end - 1))
        end--;
    for (first = end; first > 0 && value_dim(small, first - 1 - rank) == 1;)
        first--;
    *repeats = shape_product(&large->shape, first, end);
    *columns = shape_product(&large->shape, end, rank);
    return value_elements(small) * *repeats == value_elements(large);
}

enum { LEAST_COLUMNS = 8 }; /* or vectors would be mostly idle */

/* Quantize(Dequantize(a) + Dequantize(b)), or the same with a product */
static Value *combine_bytes(Builder *b, const Node *node) {
    const Node *product = sole_arithmetic(node->in[0], "Mul");
    const Node *both = product ? product : sole_arithmetic(node->in[0], "Add");
    for (int side = 0; both && side < 2; side++) {
        const Node *left = producer_if(both->in[side], "Dequantize"),
                   *right = producer_if(both->in[!side], "Dequantize");
        ByteArithmetic how = {.multiplies = product != NULL};
        int64_t repeats, columns;
        if (!levels_of(left, &how.a) || !levels_of(right, &how.b) || !levels_of(node, &how.y) ||
            !shape_equal(&left->in[0]->shape, &node->out[0]->shape) ||
            !repeats_in_rows(right->in[0], left->in[0], &repeats, &columns) || columns < LEAST_COLUMNS)
            continue;
        builder_absorb(b, both);
        b->name = both->name;
        return op_byte_arithmetic(b, &how, left->in[0], right->in[0], repeats, columns);
    }
    return NULL;
}

/* ReduceMean(Dequantize(q)), over adjacent axes */
static Value *mean_of_bytes(Builder *b, const Node *node) {
    const Node *dequantize = producer_if(node->in[0], "Dequantize");
    const Shape *shape = &node->in[0]->shape;
    uint32_t axes = reduced_axes(node);
    Levels levels;
    if (!levels_of(dequantize, &levels) || !axes)
        return NULL;
    int first = __builtin_ctz(axes), end = first + __builtin_popcount(axes);
    Shape matrices = SHAPE(shape_product(shape, 0, first), shape_product(shape, first, end),
                           shape_product(shape, end, shape->rank));
    if (axes >> end || !matrices.dims[1] || matrices.dims[1] > INT32_MAX / UINT8_MAX ||
        matrices.dims[2] < LEAST_COLUMNS)
        return NULL;
    return op_reshape(b, op_byte_mean(b, op_reshape(b, dequantize->in[0], matrices), levels),
                      node->out[0]->shape);
}

/* ---- What is left joins the chains ---- */

static Value *spell_out_dequantize(Builder *b, const Node *node) {
    return spell_out_levels(b, node, node->in[0]);
}

static Value *spell_out_quantize(Builder *b, const Node *node) {
    const Value *x = node->in[0];
    return x->producer && x->producer->op->is_elementwise && sole_consumer(x)
               ? spell_out_levels(b, node, node->in[0])
               : NULL;
}

static bool has_bytes(const Graph *graph) {
    EACH_NODE (node, graph)
        for (int i = 0; i < MIN(node->n_in, 3); i++)
            if (node->in[i] && type_in(node->in[i]->type, TYPES_BYTE))
                return true;
    return false;
}

void fuse_requantization(Compilation *c) {
    static const Rule rules[] = {
        {"move-bytes", "Transpose", move_bytes},
        {"fuse-cast", "Cast", fuse_cast},
        {"fuse-scale", "Mul", fuse_scale},
        {"fuse-term", "Add", fuse_term},
        {"fuse-activation", NULL, fuse_activation},
        {"fuse-rounding", "Quantize", fuse_rounding},
        {"fuse-second-rounding", "Quantize", fuse_second_rounding},
        {"tabulate", "Quantize", tabulate},
        {"combine-bytes", "Quantize", combine_bytes},
        {"mean-of-bytes", "ReduceMean", mean_of_bytes},
        {0},
    };
    static const Rule later_rules[] = {
        {"fuse-extremes", "ScaleOfExtremes", fuse_extremes},
        {"spell-out-levels", "Dequantize", spell_out_dequantize},
        {"spell-out-levels", "Quantize", spell_out_quantize},
        {0},
    };
    if (!has_bytes(c->graph))
        return;
    apply_rules(&c->builder, rules);
    apply_rules(&c->builder, later_rules);
}
