/* The small operators of the optimizers, and their recipes. Scalars follow the tensors among the inputs. */
#include "ops/update/updates.h"
#include "ops/loss/losses.h"
#include <math.h>

static void step(Cooking *op, StepKind kind, int a, int x, double p, double q) {
    *op->next++ = (Step){.kind = kind, .out = op->out, .a = a, .x = x, .p = p, .q = q};
}

/* out = p a / (sqrt(q x + r) + s) */
static void over_root(Cooking *op, int a, int x, double p, double q, double r, double s) {
    *op->next++ =
        (Step){.kind = STEP_OVER_ROOT, .out = op->out, .a = a, .x = x, .p = p, .q = q, .r = r, .s = s};
}

static double number_or(const Cooking *op, int input, double otherwise) {
    return op->in[input] == ABSENT ? otherwise : op->number[input];
}

/* ---- What overwrites its first input ---- */

/* (w, x, rate, kept?): w = kept w - rate x */
static void var_update(Cooking *op) {
    step(op, STEP_LINEAR, op->in[0], op->in[1], number_or(op, 3, 1), -op->number[2]);
}

/* (v, x, p, q): v = p v + q x */
static void velocity_update(Cooking *op) {
    step(op, STEP_LINEAR, op->in[0], op->in[1], op->number[2], op->number[3]);
}

/* (a, x, f?, s?) */
static void accumulation(Cooking *op) {
    double f = number_or(op, 2, 1);
    const struct {
        StepKind kind;
        double p, q;
    } kinds[] = {
        [ACCUMULATE_ADD] = {STEP_LINEAR, 1, 1},
        [ACCUMULATE_DAMPENED] = {STEP_LINEAR, 1, f},
        [ACCUMULATE_DAMPENED_SQUARE] = {STEP_SQUARE, 1, f},
        [ACCUMULATE_DECAY] = {STEP_LINEAR, f, 1},
        [ACCUMULATE_DECAY_SQUARE] = {STEP_SQUARE, f, 1},
        [ACCUMULATE_MOVING] = {STEP_LINEAR, f, 1 - f},
        [ACCUMULATE_MOVING_SQUARE] = {STEP_SQUARE, f, 1 - f},
        [ACCUMULATE_INFINITY] = {STEP_LARGEST, f},
        [ACCUMULATE_MEAN] = {STEP_LINEAR, f / (f + 1), 1 / (f + 1)},
    };
    int kind = (int)op->attribute[0];
    step(op, kinds[kind].kind, op->in[0], op->in[1], kinds[kind].p, kinds[kind].q);
    op->next[-1].s = number_or(op, 3, 0);
}

static void clearing(Cooking *op) {
    step(op, STEP_CLEAR, op->in[0], op->in[0], 0, 0);
}

/* (w, u, |w|^2?, |u|^2?, rate, largest weight norm?): w -= rate trust u */
static void adam_var_update(Cooking *op) {
    double weight_norm = MIN(sqrt(number_or(op, 2, 0)), number_or(op, 5, 0)),
           change_norm = sqrt(number_or(op, 3, 0));
    double trust = weight_norm == 0 || change_norm == 0 ? 1 : weight_norm / change_norm;
    step(op, STEP_LINEAR, op->in[0], op->in[1], 1, -op->number[4] * trust);
}

/* ---- What makes a new tensor ---- */

/* (g, w, v, p, q, r): p g + q w + r v */
static void nesterov(Cooking *op) {
    step(op, STEP_LINEAR, op->in[0], op->in[1], op->number[3], op->number[4]);
    step(op, STEP_LINEAR, op->out, op->in[2], 1, op->number[5]);
}

/* (w?, m, v, step?, beta1, beta2, epsilon, decay). Without a step, there is no bias to correct. */
static void adam_updater(Cooking *op) {
    double t = number_or(op, 3, INFINITY), epsilon = op->number[6];
    double unbias1 = 1 / (1 - pow(op->number[4], t)), unbias2 = 1 / (1 - pow(op->number[5], t));
    if (op->attribute[0] != 0)
        *op->next++ = (Step){STEP_OVER, op->out, op->in[1], op->in[2], unbias1, .s = epsilon};
    else
        over_root(op, op->in[1], op->in[2], unbias1, unbias2, 0, epsilon);
    if (op->in[0] != ABSENT)
        step(op, STEP_LINEAR, op->out, op->in[0], 1, op->number[7]);
}

/* (g, squares, mean?, epsilon) */
static void rmsprop_updater(Cooking *op) {
    int variance = op->in[1];
    if (op->in[2] != ABSENT) {
        step(op, STEP_SQUARE, op->in[1], op->in[2], 1, -1);
        variance = op->out;
    }
    double epsilon = op->number[3], inside = op->attribute[0] != 0 ? epsilon : 0;
    over_root(op, op->in[0], variance, 1, 1, inside, epsilon - inside);
}

/* (g, squares, squared changes, epsilon) */
static void adadelta_updater(Cooking *op) {
    over_root(op, op->in[0], op->in[1], 1, 1, op->number[3], 0);
    *op->next++ = (Step){STEP_TIMES_ROOT, op->out, op->out, op->in[2], .r = op->number[3]};
}

/* ---- Ordinary operators that optimizers use ---- */

/* (x, factor?) */
static void scaling(Cooking *op) {
    double factor = number_or(op, 1, op->attribute[0]);
    step(op, STEP_LINEAR, op->in[0], op->in[0], factor / 2, factor / 2); /* 0 x would make infinity a NaN */
}

static void scaled_add(Cooking *op) {
    step(op, STEP_LINEAR, op->in[0], op->in[1], number_or(op, 2, op->attribute[0]),
         number_or(op, 3, op->attribute[1]));
}

enum { ONE = INPUT_BIT(0), TWO = ONE | INPUT_BIT(1), THREE = TWO | INPUT_BIT(2) };

const Recipe recipes[] = {
    {"SGD0VarUpdate", var_update, TWO},
    {"SGD1VarUpdate", var_update, TWO},
    {"SGD2VarUpdate", var_update, TWO},
    {"ScaledVarUpdate", var_update, TWO},
    {"SGD1AcclUpdate", velocity_update, TWO},
    {"SGD2PartialAcclUpdate", velocity_update, TWO},
    {"Accumulate", accumulation, TWO, {"kind"}},
    {"AccumulatorZero", clearing, ONE},
    {"AdamVarUpdate", adam_var_update, TWO},
    {"SGD1Nesterov", nesterov, THREE},
    {"AdamUpdater", adam_updater, THREE, {"is_adamax"}},
    {"RMSPropUpdater", rmsprop_updater, THREE, {"as_tensorflow"}},
    {"AdaDeltaUpdater", adadelta_updater, THREE},
    {"Scale", scaling, ONE, {"scale"}},
    {"Mul", scaling, ONE},
    {"ScaledAdd", scaled_add, TWO, {"scale0", "scale1"}},
    {0},
};

/* The second input is always there, and has the type of the state. */
static void infer_change(Builder *b, Node *node) {
    const Value *like = node_is(node, "SGD1Nesterov") ? node->in[2] : node->in[1];
    set_output(node, 0, like->type, like->shape);
}

static void infer_square(Builder *b, Node *node) {
    set_output(node, 0, WEFT_FLOAT32, SCALAR_SHAPE);
}

#define IN_PLACE(least_inputs)                                                                               \
    .domain = DOMAIN_WEFT, .inputs = {least_inputs, MOST_MEMBER_INPUTS}, .infer = infer_like_input,          \
    .overwrites = INPUT_BIT(0)
#define FRESH .domain = DOMAIN_WEFT, .infer = infer_change

const OpDef update_ops[] = {
    {"SGD0VarUpdate", IN_PLACE(4)},
    {"SGD1VarUpdate", IN_PLACE(3)},
    {"SGD2VarUpdate", IN_PLACE(3)},
    {"ScaledVarUpdate", IN_PLACE(3)},
    {"SGD1AcclUpdate", IN_PLACE(4)},
    {"SGD2PartialAcclUpdate", IN_PLACE(4)},
    {"Accumulate", IN_PLACE(2), .attributes = "kind:i"},
    {"AccumulatorZero", IN_PLACE(1)},
    {"AdamVarUpdate", IN_PLACE(2)},
    {"SGD1Nesterov", FRESH, .inputs = {6}},
    {"AdamUpdater", FRESH, .inputs = {0, 8}, .attributes = "is_adamax:i"},
    {"RMSPropUpdater", FRESH, .inputs = {2, 4}, .attributes = "as_tensorflow:i"},
    {"AdaDeltaUpdater", FRESH, .inputs = {4}},
    {"LambSquare", DOMAIN_WEFT, .inputs = {1}, .infer = infer_square, .spell_out = spell_out_reduction},
    {0},
};
