/* What all element-wise operators share. The `params` of such a node are its Step. */
#pragma once

#include "ir/formulas.h"
#include "ops/math/formula.h"

/* An attribute that becomes a step's alpha or beta. */
typedef struct {
    const char *name;
    double otherwise;
} Coefficient;

typedef struct {
    Function function;
    Coefficient alpha, beta;
    bool gives_bool;
} Elementwise;

/* In a table of operators: ELEMENTWISE(FN_ELU, {"alpha", 1}) */
#define ELEMENTWISE(...)                                                                                     \
    .infer = elementwise_infer, .lower = elementwise_lower, .data = &(const Elementwise){__VA_ARGS__},       \
    .is_elementwise = true, .widens = true

/* For an operator whose attributes choose its function; `choose` ends with infer_step(). */
#define ELEMENTWISE_BY(choose) .infer = choose, .lower = elementwise_lower, .is_elementwise = true

/* Another name for an operator of ONNX, perhaps with one attribute fixed: ALIAS("Mod", {"fmod", ...}) */
typedef struct {
    const char *type;
    Attr attribute;
} Alias;

#define ALIAS(...) .expand = expand_alias, .data = (&(const Alias){__VA_ARGS__})

void expand_alias(Builder *b, const Node *node, Value *out[]);

#define TYPES_FLOAT8                                                                                         \
    (TYPE_BIT(WEFT_FLOAT8_E4M3FN) | TYPE_BIT(WEFT_FLOAT8_E4M3FNUZ) | TYPE_BIT(WEFT_FLOAT8_E5M2) |            \
     TYPE_BIT(WEFT_FLOAT8_E5M2FNUZ))

#define ONE_FLOAT .inputs = {1}, .types = TYPES_FLOAT

/* The attributes of the first opsets: a hint about memory, and broadcasting before it was NumPy's. */
#define OLD_HINT "consumed_inputs:ints"
#define OLD_BROADCAST "broadcast:i axis:i"

void elementwise_infer(Builder *b, Node *node);
WeftStatus elementwise_lower(Lowering *l, const Node *node);

/* Broadcasts the inputs, which must have one type, and keeps `step`. Without a `result_type`,
 * it is theirs. */
void infer_step(Builder *b, Node *node, Step step);

/* Writes the node's steps from steps[count] on, given the operand for each of its inputs.
 * Returns the new count. */
int append_steps(const Node *node, const int operands[], Step steps[], int count);

/* FN_COUNT for any other node, or none. */
static inline Function function_of(const Node *node) {
    return node && node->op->is_elementwise ? ((const Step *)node->params)->function : FN_COUNT;
}

static inline int count_steps(const Node *node) {
    return function_arity(((const Step *)node->params)->function) == 2 ? node->n_in - 1 : 1;
}

/* `expand` for a binary operator: turns an old `axis` into NumPy's broadcasting. */
void expand_old_broadcast(Builder *b, const Node *node, Value *out[]);

/* `x` with axes of size 1 after it, so that its first axis meets `axis` of a tensor of that rank. */
Value *aligned_at(Builder *b, Value *x, int axis, int rank);

/* The type that an attribute gives by its ONNX number; `otherwise` if it is absent or 0. */
WeftType attr_type(Builder *b, const Node *node, const char *name, WeftType otherwise, TypeSet allowed);

/* ---- For formulas ---- */

Value *op_square(Builder *b, Value *x);

/* x `op` number, such as op_with(b, "Less", x, 0). */
Value *op_with(Builder *b, const char *op, Value *x, double number);

/* `x` where the condition holds, and zero elsewhere. */
Value *op_only_where(Builder *b, Value *condition, Value *x);

/* A gradient in the output's shape, summed to that of an input. */
Value *sum_to_input(Builder *b, Value *gradient, const Node *node, int input);
