/* The named patterns, in running order. Names and levels are PopART's. */
#include "compile/passes.h"
#include "compile/simplify/patterns/rewrites.h"
#include "compile/training.h"
#include "ops/gradient/gradient_node.h"

#define MINIMAL WEFT_PATTERNS_MINIMAL
#define DEFAULT WEFT_PATTERNS_DEFAULT

static const struct {
    const char *name;
    WeftPatternLevel level;
    Value *(*rewrite)(Builder *b, const Node *node);
    const char *types[2]; /* that it is tried on; none: all */
} patterns[] = {
    {"ExpandCast", DEFAULT, cast_before_expanding, {"Cast"}},
    {"Atan2Arg0GradOp", MINIMAL, expand_gradient, {"Atan2Arg0Grad"}},
    {"Atan2Arg1GradOp", MINIMAL, expand_gradient, {"Atan2Arg1Grad"}},
    {"Log1pGradOp", MINIMAL, expand_gradient, {"Log1pGrad"}},
    {"Expm1GradOp", MINIMAL, expand_gradient, {"Expm1Grad"}},
    {"PreUniRepl", DEFAULT, drop_copy_and_its_input, {"Sum", "Pad"}},
    {"PostNRepl", DEFAULT, drop_copy},
    {"SoftmaxGradDirect", DEFAULT, join_softmax_and_nll_gradients, {"SoftmaxGrad"}},
    {"NlllWithSoftmaxGradDirect", DEFAULT, join_log_softmax_and_nll, {"Nll"}},
    {"OpToIdentity", DEFAULT, idle_to_identity},
    {"SubtractArg1GradOp", MINIMAL, expand_gradient, {"SubArg1Grad"}},
    {"MulArgGradOp", MINIMAL, expand_gradient, {"MulArg0Grad", "MulArg1Grad"}},
    {"ReciprocalGradOp", MINIMAL, expand_gradient, {"ReciprocalGrad"}},
    {"DivArg0GradOp", MINIMAL, expand_gradient, {"DivArg0Grad"}},
    {"DivArg1GradOp", MINIMAL, expand_gradient, {"DivArg1Grad"}},
    {"SinGradOp", MINIMAL, expand_gradient, {"SinGrad"}},
    {"CosGradOp", MINIMAL, expand_gradient, {"CosGrad"}},
    {"SqrtGradOp", MINIMAL, expand_gradient, {"SqrtGrad"}},
    {"ExpGradOp", MINIMAL, expand_gradient, {"ExpGrad"}},
    {"LogGradOp", MINIMAL, expand_gradient, {"LogGrad"}},
    {"NegativeOneScale", DEFAULT, scale_to_negation, {"Scale"}},
    {"PadSum", DEFAULT, sum_of_pads_to_concat, {"Sum", "Add"}},
    {"AbsGradOp", MINIMAL, expand_gradient, {"AbsGrad"}},
    {"ConvDataGrad", MINIMAL, expand_gradient, {"ConvArg0Grad"}},
    {"SumToAdd", DEFAULT, sum_to_add, {"Sum"}},
    {"SplitGradOpToConcat", DEFAULT, expand_gradient, {"SplitGrad"}},
    {"PowArg0GradOp", MINIMAL, expand_gradient, {"PowArg0Grad", "PowGrad"}},
    {"PowArg1GradOp", MINIMAL, expand_gradient, {"PowArg1Grad"}},
    {"MatMulLhsGradOp", MINIMAL, expand_gradient, {"MatMulArg0Grad"}},
    {"MatMulRhsGradOp", MINIMAL, expand_gradient, {"MatMulArg1Grad"}},
    {"RemoveUnnecessaryLossGradCast", DEFAULT, skip_cast_of_loss_gradient, {"NllGrad", "L1Grad"}},

    /* Lowering asks for these with pattern_is_on(). */
    {"InitAccumulate", DEFAULT},
    {"InPlace", DEFAULT},
};

static_assert(COUNT(patterns) <= 64, "a PatternSet has a bit for each");

static uint64_t patterns_of_level(WeftPatternLevel level) {
    uint64_t set = 0;
    for (size_t i = 0; i < COUNT(patterns); i++)
        set |= (uint64_t)(patterns[i].level <= level) << i;
    return set;
}

static uint64_t enabled_patterns(const WeftOptions *options) {
    return options->train.patterns.is_chosen ? options->train.patterns.enabled : patterns_of_level(DEFAULT);
}

static uint64_t pattern_bit(const char *name) {
    for (size_t i = 0; i < COUNT(patterns); i++)
        if (same_text(name, patterns[i].name))
            return (uint64_t)1 << i;
    return 0;
}

bool pattern_is_on(const WeftOptions *options, const char *name) {
    assert(pattern_bit(name));
    return enabled_patterns(options) & pattern_bit(name);
}

void weft_options_set_patterns(WeftOptions *options, WeftPatternLevel level) {
    options->train.patterns = (PatternSet){true, patterns_of_level(level)};
}

void weft_options_set_pattern(WeftOptions *options, const char *name, bool is_on) {
    uint64_t bit = pattern_bit(name), enabled = enabled_patterns(options);
    if (!bit)
        options_fail(options, WEFT_INVALID, "there is no pattern named '%s'", name);
    options->train.patterns = (PatternSet){true, is_on ? enabled | bit : enabled & ~bit};
}

const char *weft_pattern_name(size_t index, WeftPatternLevel *level) {
    if (index >= COUNT(patterns))
        return NULL;
    if (level)
        *level = patterns[index].level;
    return patterns[index].name;
}

/* For inference, the operators' own simplifications do as much, unless the user has switched them off. */
void apply_patterns(Compilation *c) {
    if (!c->program->train && !c->options->train.patterns.is_chosen)
        return;
    Rule rules[2 * COUNT(patterns) + 1] = {0}, *rule = rules;
    uint64_t enabled = enabled_patterns(c->options);
    for (size_t i = 0; i < COUNT(patterns); i++)
        for (int k = 0; k < (patterns[i].types[1] ? 2 : 1) && patterns[i].rewrite && enabled >> i & 1; k++)
            *rule++ = (Rule){patterns[i].name, patterns[i].types[k], patterns[i].rewrite};
    apply_rules(&c->builder, rules);
}
