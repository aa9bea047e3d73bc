/* Element-wise work that a convolution or a normalisation can do before it stores its result. */
#include "compile/fuse/activation_of_node.h"
#include "compile/passes.h"
#include "ir/formulas.h"
#include "ir/lowering/operands.h"
#include "ops/shape/params.h"
#include "ops/vision/channel.h"
#include "ops/vision/packed_conv.h"
#include "ops/vision/pool.h"

/* The producer, if it is of that type and nobody else sees its result. */
static const Node *fusable(const Value *value, const char *type) {
    const Node *node = producer_if(value, type);
    return node && sole_consumer(value) && value->type == WEFT_FLOAT32 && !node->is_ordered ? node : NULL;
}

/* The new node is mostly `producer`, so it takes that name. */
static void stand_for(Builder *b, const Node *producer) {
    builder_absorb(b, producer);
    b->name = producer->name;
}

/* ---- Convolutions: bias, then addend, then an activation or else a gate ---- */

static const Node *open_conv(const Value *value) {
    const Node *conv = fusable(value, "PackedConv");
    return conv && !conv_plan(conv)->activation.kind && !node_input(conv, CONV_GATE) ? conv : NULL;
}

static Value *conv_with(Builder *b, const Node *conv, Activation activation, int index, Value *operand) {
    ConvPlan plan = *conv_plan(conv);
    Value *in[CONV_INPUTS];
    Values inputs = all_inputs(conv, CONV_INPUTS, in);
    plan.activation = activation;
    in[index] = operand;
    stand_for(b, conv);
    return build_planned(b, "PackedConv", &plan, inputs);
}

static Value *gate_in_conv(Builder *b, const Node *node) {
    const Node *conv = open_conv(node->in[0]);
    if (!conv || conv_plan(conv)->algorithm == CONV_UNFOLDED ||
        !shape_equal(&node->in[0]->shape, &node->in[1]->shape))
        return NULL;
    return conv_with(b, conv, (Activation){0}, CONV_GATE, node->in[1]);
}

/* ---- Whole convolutions ---- */

/* A depthwise convolution makes its own input, a piece at a time, if that is a wide image made from a narrow
 * one. Writing and reading it would take longer than the arithmetic. */
static Value *swallow_expansion(Builder *b, const Node *node) {
    const Node *before = fusable(node->in[CONV_X], "PackedConv");
    ConvPlan plan = *conv_plan(node);
    if (!before || plan.algorithm != CONV_DEPTHWISE || node_input(before, CONV_ADDEND) ||
        node_input(before, CONV_GATE))
        return NULL;
    const ConvPlan *expansion = conv_plan(before);
    if (expansion->algorithm != CONV_DIRECT || expansion->conv.groups > 1 || expansion->joining.inputs ||
        !window_is_pointwise(&expansion->conv.window) || !expansion_pays(&plan.conv, expansion->conv.inputs))
        return NULL;
    Value *in[CONV_INPUTS];
    Values inputs = all_inputs(node, CONV_INPUTS, in);
    in[CONV_X] = before->in[CONV_X];
    in[CONV_EXPANSION] = before->in[CONV_WEIGHTS];
    in[CONV_EXPANSION_BIAS] = node_input(before, CONV_BIAS);
    plan.algorithm = CONV_EXPANDED;
    plan.expansion.inputs = expansion->conv.inputs;
    plan.expansion.activation = expansion->activation;
    builder_absorb(b, before);
    return build_planned(b, "PackedConv", &plan, inputs);
}

/* Convolutions write their channels of a Concat themselves. They must then take turns, which is worth it only
 * if each is large enough to keep the workers busy. */
static Value *concatenate_in_place(Builder *b, const Node *node) {
    enum { LEAST_BYTES = 1 << 19 };
    if (axis_of(node) != node->out[0]->shape.rank - 1 || value_bytes(node->out[0]) < LEAST_BYTES)
        return NULL;
    for (int i = 0; i < node->n_in; i++) {
        const Node *conv = fusable(node->in[i], "PackedConv");
        if (!conv || node_input(conv, CONV_ADDEND) || node_input(conv, CONV_GATE) ||
            !value_is_constant(conv->in[CONV_WEIGHTS]))
            return NULL;
    }
    Value *canvas = NULL;
    for (int64_t i = 0, first = 0; i < node->n_in; first += value_dim(node->in[i++], -1)) {
        const Node *conv = node->in[i]->producer;
        ConvPlan plan = *conv_plan(conv);
        Value *in[CONV_INPUTS];
        Values inputs = all_inputs(conv, CONV_INPUTS, in);
        plan.canvas.channels = value_dim(node->out[0], -1);
        plan.canvas.first = first;
        in[CONV_CANVAS] = canvas;
        b->origins = node->origins;
        stand_for(b, conv);
        canvas = build_planned(b, canvas ? "PackedConvInto" : "PackedConv", &plan, inputs);
    }
    return canvas;
}

/* ---- Normalisations ---- */

static const Node *open_affine(const Value *value) {
    const Node *affine = fusable(value, "ChannelAffine");
    return affine && !channel_form(affine).activation.kind ? affine : NULL;
}

static Value *affine_with(Builder *b, const Node *affine, Activation activation, Values inputs) {
    ChannelForm form = channel_form(affine);
    Value *y;
    form.activation = activation;
    stand_for(b, affine);
    build_channel_op(b, "ChannelAffine", form, inputs, 1, &y);
    return y;
}

/* A second normalisation is swallowed whole. */
static Value *add_in_affine(Builder *b, const Node *affine, Value *term) {
    const Node *other = open_affine(term);
    Value *in[AFFINE_INPUTS];
    Values inputs = all_inputs(affine, AFFINE_INPUTS, in);
    in[AFFINE_Z] = term;
    if (other && !node_input(other, AFFINE_Z) &&
        channel_form(other).per_sample == channel_form(affine).per_sample &&
        channel_form(other).channels_last == channel_form(affine).channels_last) {
        Value *shift = node_input(other, AFFINE_SHIFT);
        in[AFFINE_Z] = other->in[AFFINE_X];
        in[AFFINE_Z_SCALE] = other->in[AFFINE_SCALE];
        if (shift)
            in[AFFINE_SHIFT] = in[AFFINE_SHIFT] ? op_add(b, in[AFFINE_SHIFT], shift) : shift;
        builder_absorb(b, other);
    }
    return affine_with(b, affine, (Activation){0}, inputs);
}

/* ---- Either ---- */

static Value *fuse_addition(Builder *b, const Node *node) {
    if (node->n_in != 2 || !shape_equal(&node->in[0]->shape, &node->in[1]->shape))
        return NULL;
    for (int side = 0; side < 2; side++) {
        const Node *conv = open_conv(node->in[side]), *affine = open_affine(node->in[side]);
        if (conv && !node_input(conv, CONV_ADDEND))
            return conv_with(b, conv, (Activation){0}, CONV_ADDEND, node->in[!side]);
        if (affine && !node_input(affine, AFFINE_Z))
            return add_in_affine(b, affine, node->in[!side]);
    }
    return NULL;
}

static Value *fuse_activation(Builder *b, const Node *node) {
    const Node *conv = open_conv(node_input(node, 0)), *affine = open_affine(node_input(node, 0));
    Activation activation;
    if (!(conv || affine) || !activation_of_node(node, &activation))
        return NULL;
    return conv ? conv_with(b, conv, activation, CONV_GATE, NULL)
                : affine_with(b, affine, activation, node_inputs(affine));
}

/* ---- Pools ---- */

/* A Relu before a max pool passes a gradient exactly where the maximum is positive. So the gate can act on
 * the pool's smaller output, and the Relu's own need not be kept. */
static Value *gate_before_routing(Builder *b, const Node *node) {
    const Node *route = fusable(node->in[0], "Pool");
    const Node *pool = route ? producer_if(node_input(route, 1), "Pool") : NULL;
    if (!pool || pool->in[0] != node->in[1])
        return NULL;
    Value *dx, *dy = op_binary(b, "ReluBackward", route->in[0], pool->out[0]);
    stand_for(b, route);
    build_like(b, route, INPUTS(dy, route->in[1]), &dx);
    return dx;
}

void fuse_epilogues(Compilation *c) {
    static const Rule rules[] = {
        {"fuse-addition", "Add", fuse_addition},
        {"fuse-addition", "Sum", fuse_addition},
        {"fuse-gate", "ReluBackward", gate_in_conv},
        {"gate-before-routing", "ReluBackward", gate_before_routing},
        {"fuse-activation", NULL, fuse_activation},
        {0},
    };
    static const Rule later_rules[] = {
        {"swallow-expansion", "PackedConv", swallow_expansion},
        {"concatenate-in-place", "Concat", concatenate_in_place},
        {0},
    };
    apply_rules(&c->builder, rules);
    apply_rules(&c->builder, later_rules);
}
