/* Comparisons, truth values, bits and Where. */
#include "ops/math/elementwise.h"

static void is_inf_infer(Builder *b, Node *node) {
    infer_step(b, node,
               (Step){FN_IS_INF, .result_type = WEFT_BOOL, .alpha = attr_int(node, "detect_positive", 1) != 0,
                      .beta = attr_int(node, "detect_negative", 1) != 0});
}

static void bit_shift_infer(Builder *b, Node *node) {
    const char *direction = attr_text(node, "direction", "");
    bool is_left = same_text(direction, "LEFT");
    if (build_require(b, is_left || same_text(direction, "RIGHT"),
                      "'direction' must be LEFT or RIGHT, not '%s'", direction))
        infer_step(b, node, (Step){is_left ? FN_SHIFT_LEFT : FN_SHIFT_RIGHT});
}

static void where_infer(Builder *b, Node *node) {
    WeftType type = node->in[1]->type;
    if (build_require(b, type_in(type, TYPES_TENSOR), "cannot choose between values of type %s",
                      weft_type_name(type)))
        infer_step(b, node, (Step){FN_WHERE});
}

static Value *where_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    Value *zero = scalar_like(b, dy[0], 0);
    return sum_to_input(b, op_where(b, node->in[0], input == 1 ? dy[0] : zero, input == 1 ? zero : dy[0]),
                        node, input);
}

#define BOOLS TYPE_BIT(WEFT_BOOL)
#define OLD_BINARY(allowed)                                                                                  \
    .inputs = {2}, .types = (allowed), .attributes = OLD_BROADCAST, .expand = expand_old_broadcast
#define TEST_OF(function) ELEMENTWISE(function, .gives_bool = true), .no_grad = INPUT_BIT(0) | INPUT_BIT(1)

const OpDef logic_ops[] = {
    {"Equal", .since = 1, OLD_BINARY(TYPES_NUMBER | BOOLS | TYPE_BIT(WEFT_STRING)), TEST_OF(FN_EQUAL)},
    {"Less", .since = 1, OLD_BINARY(TYPES_NUMBER), TEST_OF(FN_LESS)},
    {"Greater", .since = 1, OLD_BINARY(TYPES_NUMBER), TEST_OF(FN_GREATER)},
    {"LessOrEqual", .since = 12, .inputs = {2}, .types = TYPES_NUMBER, TEST_OF(FN_LESS_OR_EQUAL)},
    {"GreaterOrEqual", .since = 12, .inputs = {2}, .types = TYPES_NUMBER, TEST_OF(FN_GREATER_OR_EQUAL)},
    {"IsNaN", .since = 9, .inputs = {1}, .types = TYPES_FLOAT | TYPES_FLOAT8, TEST_OF(FN_IS_NAN)},
    {"IsInf", .since = 10, .inputs = {1}, .types = TYPES_FLOAT | TYPES_FLOAT8,
     .attributes = "detect_negative:i detect_positive:i", ELEMENTWISE_BY(is_inf_infer),
     .no_grad = INPUT_BIT(0)},
    {"Not", .since = 1, .inputs = {1}, .types = BOOLS, ELEMENTWISE(FN_NOT)},
    {"And", .since = 1, OLD_BINARY(BOOLS), ELEMENTWISE(FN_BIT_AND)},
    {"Or", .since = 1, OLD_BINARY(BOOLS), ELEMENTWISE(FN_BIT_OR)},
    {"Xor", .since = 1, OLD_BINARY(BOOLS), ELEMENTWISE(FN_BIT_XOR)},
    {"BitwiseNot", .since = 18, .inputs = {1}, .types = TYPES_INTEGER, ELEMENTWISE(FN_BIT_NOT)},
    {"BitwiseAnd", .since = 18, .inputs = {2}, .types = TYPES_INTEGER, ELEMENTWISE(FN_BIT_AND)},
    {"BitwiseOr", .since = 18, .inputs = {2}, .types = TYPES_INTEGER, ELEMENTWISE(FN_BIT_OR)},
    {"BitwiseXor", .since = 18, .inputs = {2}, .types = TYPES_INTEGER, ELEMENTWISE(FN_BIT_XOR)},
    {"BitShift", .since = 11, .inputs = {2}, .types = TYPES_INTEGER, .attributes = "direction:s",
     ELEMENTWISE_BY(bit_shift_infer)},
    {"Where", .since = 9, .inputs = {3}, .types = BOOLS, ELEMENTWISE_BY(where_infer), .grad = where_grad,
     .widens = true},
    {0},
};
