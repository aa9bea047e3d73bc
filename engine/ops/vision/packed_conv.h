/* Float32 convolutions with channels last and packed weights: the ones that networks really run.
 *
 *     PackConvWeights(weights)
 *     PackedConv(x, packed, bias?, ...)                see ConvOutput
 *     PackedConvInto(..., canvas)                      the same, over some channels of its last input
 *     PartialWeightGradient(x, dy)                     [splits, weights...], each over some of the pixels */
#pragma once

#include "kernels/activation.h"
#include "kernels/vision/joining.h"
#include "ops/vision/conv.h"

typedef enum {
    CONV_DIRECT,
    CONV_DEPTHWISE,
    CONV_EXPANDED, /* depthwise, after a pointwise convolution of its own */
    CONV_WINOGRAD,
    CONV_UNFOLDED, /* it takes no gate */
    CONV_STREAMED, /* it takes the weights as the model has them */
} ConvAlgorithm;

BEGIN_UNPADDED
typedef struct {
    Convolution conv;
    ConvAlgorithm algorithm;
    int32_t patch; /* the side of Winograd's patches */
    union {
        int32_t transforms_ahead; /* Winograd's weights are stored transformed */
        int32_t splits;           /* of a weight gradient */
        int32_t is_narrow;        /* an unfolded one's result is bfloat16 */
    };
    Activation activation;

    struct {
        int32_t inputs;
        Activation activation;
    } expansion;

    Joining joining;

    /* Unless they are 0: the output has `channels`, and the convolution writes those from `first` on. */
    struct {
        int64_t channels, first;
    } canvas;
} ConvPlan;
END_UNPADDED

enum {
    CONV_X,
    CONV_WEIGHTS,
    CONV_BIAS,
    CONV_ADDEND,
    CONV_GATE,
    CONV_EXPANSION,
    CONV_EXPANSION_BIAS,
    CONV_CANVAS,
    CONV_INPUTS
};

static inline const ConvPlan *conv_plan(const Node *node) {
    return attr_bytes(node, "plan");
}

/* Both choose the algorithm. Images are channels-last; weights and their gradient keep the model's order. */
Value *op_packed_conv(Builder *b, Convolution conv, Value *x, Value *weights, Value *bias);
Value *op_packed_weight_gradient(Builder *b, Convolution conv, Value *x, Value *dy);

/* Whether a depthwise convolution should swallow a pointwise one of so many inputs. */
bool expansion_pays(const Convolution *depthwise, int64_t inputs);

/* Whether it can take that input as bfloat16. What holds for the addend holds for the result. */
bool conv_may_be_narrow(const ConvPlan *plan, int input);

Value *build_planned(Builder *b, const char *op, const ConvPlan *plan, Values inputs);
