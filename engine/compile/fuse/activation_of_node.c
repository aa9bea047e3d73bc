#include "compile/fuse/activation_of_node.h"

#include <math.h>

bool is_denormal_literal(const Value *value) {
    double number;
    return is_uniform(value, &number) && fpclassify((float)number) == FP_SUBNORMAL;
}

static bool clip_bound(const Value *bound, double otherwise, float *number) {
    bool is_known = !bound || (is_uniform(bound, &otherwise) && !is_denormal_literal(bound));
    *number = (float)otherwise;
    return is_known;
}

static Activation with_parameters(ActivationKind kind, const Node *node, double alpha, double beta) {
    return (Activation){kind, (float)attr_float(node, "alpha", alpha), (float)attr_float(node, "beta", beta)};
}

bool activation_of_node(const Node *node, Activation *activation) {
    if (!node || !node_input(node, 0) || node->in[0]->type != WEFT_FLOAT32)
        return false;
    Activation found = {0};
    if (node_is(node, "Relu"))
        found = (Activation){ACTIVATION_CLIP, 0, INFINITY};
    else if (node_is(node, "Clip") && clip_bound(node_input(node, 1), -INFINITY, &found.alpha) &&
             clip_bound(node_input(node, 2), INFINITY, &found.beta))
        found.kind = ACTIVATION_CLIP;
    else if (node_is(node, "LeakyRelu"))
        found = with_parameters(ACTIVATION_LEAKY_RELU, node, 0.01, 0);
    else if (node_is(node, "Sigmoid"))
        found.kind = ACTIVATION_SIGMOID;
    else if (node_is(node, "Tanh"))
        found.kind = ACTIVATION_TANH;
    else if (node_is(node, "Gelu"))
        found.kind =
            same_text(attr_text(node, "approximate", ""), "tanh") ? ACTIVATION_GELU_TANH : ACTIVATION_GELU;
    else if (node_is(node, "Swish"))
        found = with_parameters(ACTIVATION_SWISH, node, 1, 0);
    else if (node_is(node, "HardSigmoid"))
        found = with_parameters(ACTIVATION_HARD_SIGMOID, node, 0.2, 0.5);
    else if (node_is(node, "HardSwish"))
        found = (Activation){ACTIVATION_HARD_SWISH, 1.0f / 6, 0.5f};
    if (found.kind == ACTIVATION_NONE)
        return false;
    *activation = found;
    return true;
}
