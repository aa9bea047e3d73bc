/* Convolutions and pools in slices of their samples, and a weight gradient also in slices of its filters. */
#include "ops/vision/conv_slices.h"

#include "ir/formulas.h"
#include "ops/vision/packed_conv.h"
#include "ops/vision/pool.h"

static void keep_samples(Window *window, Slice slice) {
    window->batch = slice_among(slice, window->batch).count;
}

static bool plan_conv(const Node *node, int input, int64_t rows, Cutting *cutting) {
    uint32_t images = INPUT_BIT(CONV_X) | INPUT_BIT(CONV_ADDEND) | INPUT_BIT(CONV_GATE);
    *cutting = (Cutting){present_inputs(node) & images, .cuts_outputs = true};
    return conv_plan(node)->conv.window.batch % rows == 0;
}

static void build_conv(Builder *b, const SliceCall *call, Value *out[]) {
    ConvPlan plan = *conv_plan(call->node);
    keep_samples(&plan.conv.window, call->slice);
    out[0] = build_planned(b, "PackedConv", &plan, call->in);
}

static bool plan_pool(const Node *node, int input, int64_t rows, Cutting *cutting) {
    *cutting = (Cutting){present_inputs(node), .cuts_outputs = true};
    return pooling_of(node)->window.batch % rows == 0;
}

static void build_pool_slice(Builder *b, const SliceCall *call, Value *out[]) {
    Pooling pooling = *pooling_of(call->node);
    keep_samples(&pooling.window, call->slice);
    build_pool(b, &pooling, call->in, call->node->n_out, out);
}

/* ---- PartialWeightGradient ---- */

static bool plan_gradient(const Node *node, int input, int64_t rows, Cutting *cutting) {
    const ConvPlan *plan = conv_plan(node);
    if (input == FIRST_OUTPUT) {
        *cutting = (Cutting){.cuts_outputs = true};
        return plan->splits == 1 && plan->conv.groups == 1 && plan->conv.outputs % rows == 0;
    }
    *cutting = (Cutting){present_inputs(node)};
    return plan->conv.window.batch % rows == 0;
}

/* By samples, each slice takes its share of the splits if they divide so, which keeps the order of the sums.
 * If not, each has them all, and adds them to those before. */
static void build_gradient(Builder *b, const SliceCall *call, Value *out[]) {
    ConvPlan plan = *conv_plan(call->node);
    Value *dy = call->in.items[1];
    Slice slice = call->slice;
    bool adds = false;
    if (call->cutting.cuts_outputs) {
        Slice filters = slice_among(slice, plan.conv.outputs);
        plan.conv.outputs = filters.count;
        dy = op_slice(b, dy, dy->shape.rank - 1, filters.first, filters.first + filters.count);
    } else {
        keep_samples(&plan.conv.window, slice);
        adds = plan.splits * slice.most % slice.rows;
        plan.splits = adds ? plan.splits : (int32_t)(plan.splits * slice.count / slice.rows);
    }
    out[0] = build_planned(b, "PartialWeightGradient", &plan, INPUTS(call->in.items[0], dy));
    if (adds && call->previous)
        out[0] = op_add(b, call->previous, out[0]);
}

static void join_gradient(Builder *b, const Node *node, Cutting cutting, Values parts, Value *out[]) {
    Value *last = parts.items[parts.count - 1];
    out[0] = value_dim(last, 0) == conv_plan(node)->splits ? last : op_concat(b, parts, 0);
}

const Slicing conv_slicing = {plan_conv, build_conv};
const Slicing pool_slicing = {plan_pool, build_pool_slice};
const Slicing weight_gradient_slicing = {plan_gradient, build_gradient, join_gradient};
