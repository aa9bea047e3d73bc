/* ai.onnx.preview.training. Its optimizers are pure functions of (rate, step, n weights, n gradients, and n
 * of each kind of state), which give the new weights and states. */
#include "ir/formulas.h"

/* One weight; the functions below replace `x` and `state`. */
typedef struct {
    Value *rate, *step, *x, *g, *state[2];
} Tensors;

typedef struct {
    int n_states;
    void (*update)(Builder *b, const Node *node, Tensors *t);
} Equations;

/* p a + q x */
static Value *mix(Builder *b, double p, Value *a, double q, Value *x) {
    return op_add(b, op_times(b, a, p), op_times(b, x, q));
}

static Value *after_first_step(Builder *b, const Tensors *t, Value *later, Value *first) {
    return op_where(b, op_binary(b, "Greater", t->step, scalar_like(b, t->step, 0)), later, first);
}

static void descend(Builder *b, const Node *node, Tensors *t, Value *rate, Value *direction, Value *squares) {
    Value *root = op_plus(b, op_unary(b, "Sqrt", squares), attr_float(node, "epsilon", 1e-6));
    t->x = op_sub(b, t->x, op_div(b, op_mul(b, rate, direction), root));
}

static void adagrad(Builder *b, const Node *node, Tensors *t) {
    Value *rate =
        op_div(b, t->rate, op_plus(b, op_times(b, t->step, attr_float(node, "decay_factor", 0)), 1));
    t->state[0] = op_add(b, t->state[0], op_mul(b, t->g, t->g));
    descend(b, node, t, rate, t->g, t->state[0]);
}

static void adam(Builder *b, const Node *node, Tensors *t) {
    double alpha = attr_float(node, "alpha", 0.9), beta = attr_float(node, "beta", 0.999);
    Value *bias1 = op_minus_from(b, 1, op_binary(b, "Pow", scalar_like(b, t->x, alpha), t->step));
    Value *bias2 = op_minus_from(b, 1, op_binary(b, "Pow", scalar_like(b, t->x, beta), t->step));
    Value *unbiased = op_div(b, op_mul(b, t->rate, op_unary(b, "Sqrt", bias2)), bias1);
    t->state[0] = mix(b, alpha, t->state[0], 1 - alpha, t->g);
    t->state[1] = mix(b, beta, t->state[1], 1 - beta, op_mul(b, t->g, t->g));
    descend(b, node, t, after_first_step(b, t, unbiased, t->rate), t->state[0], t->state[1]);
    t->x = op_times(b, t->x, 1 - attr_float(node, "norm_coefficient_post", 0));
}

static void momentum(Builder *b, const Node *node, Tensors *t) {
    const char *mode = attr_text(node, "mode", "");
    bool is_nesterov = same_text(mode, "nesterov");
    if (!build_require(b, is_nesterov || same_text(mode, "standard"),
                       "the mode '%s' is not standard or nesterov", mode))
        return;
    double alpha = attr_float(node, "alpha", 0);
    Value *intake = after_first_step(b, t, op_times(b, t->g, attr_float(node, "beta", 1)), t->g);
    t->state[0] = mix(b, alpha, t->state[0], 1, intake);
    t->x =
        op_sub(b, t->x, op_mul(b, t->rate, is_nesterov ? mix(b, 1, t->g, alpha, t->state[0]) : t->state[0]));
}

static void optimizer_expand(Builder *b, const Node *node, Value *out[]) {
    const Equations *equations = node->op->data;
    int kinds = 2 + equations->n_states, n = (node->n_in - 2) / kinds;
    bool is_complete = node->n_in == 2 + n * kinds && node->n_out <= n * (kinds - 1);
    for (int i = 0; i < node->n_in; i++)
        is_complete &= node->in[i] != NULL;
    if (!build_require(b, is_complete, "it takes %d inputs for each weight, and gives %d outputs", kinds,
                       kinds - 1))
        return;
    for (int i = 0; i < n; i++) {
        Value *const *in = node->in + 2 + i;
        Tensors t = {op_cast(b, node->in[0], in[0]->type), op_cast(b, node->in[1], in[0]->type), in[0],
                     mix(b, 1, in[n], attr_float(node, "norm_coefficient", 0), in[0])};
        for (int k = 0; k < equations->n_states; k++)
            t.state[k] = in[(2 + k) * n];
        equations->update(b, node, &t);
        for (int k = 0; k * n + i < node->n_out; k++)
            out[k * n + i] = k == 0 ? t.x : t.state[k - 1];
    }
}

#define OPTIMIZER(n_states, update)                                                                          \
    .domain = DOMAIN_PREVIEW, .since = 1, .inputs = {4 + (n_states), MANY}, .outputs = MANY,                 \
    .types = TYPES_FLOAT, .expand = optimizer_expand, .data = &(const Equations) {                           \
        n_states, update                                                                                     \
    }

const OpDef preview_ops[] = {
    {"Adagrad", OPTIMIZER(1, adagrad), .attributes = "decay_factor:f epsilon:f norm_coefficient:f"},
    {"Adam", OPTIMIZER(2, adam),
     .attributes = "alpha:f beta:f epsilon:f norm_coefficient:f norm_coefficient_post:f"},
    {"Momentum", OPTIMIZER(1, momentum), .attributes = "alpha:f beta:f mode:s norm_coefficient:f"},
    {0},
};
