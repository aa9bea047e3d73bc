/* How a planned node is computed, in words. They are for people alone, and made only for a snapshot. */
#include "inspect/describe.h"
#include "ops/linear/product.h"
#include "ops/vision/packed_conv.h"

/* "; the same pass adds the bias and activates", or nothing. */
static const char *epilogue(Arena *arena, bool has_bias, bool has_residual, Activation activation) {
    const char *steps[3];
    int count = 0;
    if (has_bias)
        steps[count++] = "adds the bias";
    if (has_residual)
        steps[count++] = "adds another tensor";
    if (activation.kind)
        steps[count++] = "activates";
    const char *text = "";
    for (int i = 0; text && i < count; i++)
        text = arena_printf(arena, "%s%s%s", text,
                            !i              ? "; the same pass "
                            : i + 1 < count ? ", "
                                            : " and ",
                            steps[i]);
    return text ? text : "";
}

static const char *conv_method(Arena *arena, const ConvPlan *plan) {
    switch (plan->algorithm) {
    case CONV_DIRECT:
        return plan->joining.inputs ? "direct convolution, with narrow groups joined to fill the vectors"
                                    : "direct convolution, with channels last and packed filters";
    case CONV_DEPTHWISE:
        return "depthwise convolution, a vector of channels at a time";
    case CONV_EXPANDED:
        return "a pointwise and a depthwise convolution in one, so the wide tensor between them never exists whole";
    case CONV_WINOGRAD:
        return arena_printf(arena, "Winograd F(%d×%d, 3×3), on filters that are transformed %s", plan->patch,
                            plan->patch, plan->transforms_ahead ? "ahead" : "as they are used");
    case CONV_UNFOLDED:
        return "a matrix product in bfloat16, on windows that each tile unfolds";
    case CONV_STREAMED:
        return "direct convolution of few pixels, with the filters packed as they stream in";
    }
    return NULL;
}

static const char *describe_conv(Arena *arena, const Node *node) {
    const ConvPlan *plan = conv_plan(node);
    const char *method = conv_method(arena, plan);
    return arena_printf(
        arena, "%s%s%s", method ? method : "",
        epilogue(arena, node_input(node, CONV_BIAS), node_input(node, CONV_ADDEND), plan->activation),
        plan->canvas.channels ? "; it writes straight into the concatenation" : "");
}

static const char *describe_weight_gradient(Arena *arena, const Node *node) {
    const ConvPlan *plan = conv_plan(node);
    return arena_printf(arena, "the filters' gradient, %s, over %d part%s of the pixels",
                        plan->algorithm == CONV_WINOGRAD ? "by Winograd's transform" : "summed directly",
                        plan->splits, plan->splits == 1 ? "" : "s");
}

static const char *describe_product(Arena *arena, const Node *node) {
    const Product *p = attr_bytes(node, "product");
    return arena_printf(
        arena, "a blocked product of %zu×%zu by %zu×%zu in %s, whose right side is %s%s", p->rows, p->b.depth,
        p->b.depth, p->b.columns, p->b.method == METHOD_BFLOAT16 ? "bfloat16" : "float32",
        p->b_encoding.type             ? "decoded from its stored bits, a panel at a time"
        : p->b.method == METHOD_HALVED ? "packed ahead in 16 bits, which hold its numbers exactly"
        : p->b_is_packed               ? "packed ahead"
                                       : "packed by each tile",
        epilogue(arena, node_input(node, PRODUCT_BIAS), node_input(node, PRODUCT_RESIDUAL), p->activation));
}

static const char *describe_plain_product(Arena *arena, const Node *node) {
    return node->out[0]->type == WEFT_FLOAT32 ? "a blocked product, whose right side is packed by each tile"
                                              : "plain loops, since only float32 products are tuned";
}

static const struct {
    const char *type, *words;
    const char *(*describe)(Arena *arena, const Node *node);
} algorithms[] = {
    {"PackedConv", .describe = describe_conv},
    {"PackedConvInto", .describe = describe_conv},
    {"PartialWeightGradient", .describe = describe_weight_gradient},
    {"FusedMatMul", .describe = describe_product},
    {"MatMul", .describe = describe_plain_product},
    {"Convolve", "plain loops, since only float32 convolutions are tuned"},
    {"ConvWeightGradient", "plain loops, since only float32 convolutions are tuned"},
    {"PackFactor", "packs a matrix into the panels that products read"},
    {"PackConvWeights", "packs filters as their convolution reads them"},
    {"IntegerConv", "a convolution of bytes with 32-bit sums, which the same pass scales"},
    {"IntegerMatMul", "a product of bytes with 32-bit sums, which the same pass scales"},
    {"ByteLookUp", "a table of the 256 possible results"},
    {"RoundedProduct", "an integer product of narrow weights, with its input rounded to 8 bits"},
    {"FusedAttention",
     "both products and the softmax on a few queries at a time, so the scores stay in cache"},
    {"FusedAttentionBackward", "all of attention's gradient, head by head; the scores are computed anew"},
    {"CachedAttention", "appends to the cache in place, and reads each of its heads once"},
    {"Recurrence", "steps through time, with directions and sequences side by side"},
    {"RecurrenceBackward", "steps back through time, with directions and sequences side by side"},
    {"Chain", "several element-wise steps in one pass, a cached block at a time"},
    {"ChannelAffine", "one pass that scales and shifts each channel"},
    {"LayerNormalization", "statistics and scaling in one kernel, row by row"},
    {"RMSNormalization", "statistics and scaling in one kernel, row by row"},
    {"Fourier", "a fast Fourier transform of each line"},
    {"GatherFromFile", "reads just the wanted rows from the model's file, so the table takes no memory"},
    {"WeightUpdate", "the optimizer's steps in one pass over the weight"},
    {"BucketExchange", "each rank trades its share of a bucket with every other, in one hop"},
    {"StageExchange", "marks where tensors pass between the stages of a pipeline"},
    {"SpillLoad", "read back from the spill store, or from the model's file, ahead of its use"},
    {"SpillStore", "written to the spill store, to free its memory"},
};

const char *describe_algorithm(Arena *arena, const Node *node, bool has_work) {
    if (!has_work)
        return node->op->is_view ? "a view of its input, which moves no data" : "";
    for (size_t i = 0; i < COUNT(algorithms); i++)
        if (node_is(node, algorithms[i].type))
            return algorithms[i].describe ? algorithms[i].describe(arena, node) : algorithms[i].words;
    return "";
}
