/* The table of losses, and those whose formulas are short. The meanings are PyTorch's. */
#include "compile/losses/losses.h"
#include "ops/loss/losses.h"

static Value *mean_of(Builder *b, Value *each) {
    return op_reduce_all(b, "ReduceMean", each);
}

static Value *miss_of(Builder *b, const Operands *x) {
    return op_sub(b, x->prediction, x->target);
}

static Value *squared_loss(Builder *b, const Operands *x) {
    return mean_of(b, op_unary(b, "Square", miss_of(b, x)));
}

static Value *absolute_loss(Builder *b, const Operands *x) {
    return mean_of(b, op_unary(b, "Abs", miss_of(b, x)));
}

/* Half the square of a miss up to delta, and delta for each unit beyond: near (miss - near / 2). */
static Value *huber_loss(Builder *b, const Operands *x) {
    double delta = x->settings.huber_delta ? x->settings.huber_delta : 1;
    Value *miss = op_unary(b, "Abs", miss_of(b, x));
    Value *near = op_binary(b, "Min", miss, scalar_like(b, miss, delta));
    return mean_of(b, op_mul(b, near, op_sub(b, miss, op_times(b, near, 0.5))));
}

/* y softplus(-z) + (1 - y) softplus(z), which no logit z overflows. */
static Value *binary_cross_entropy_loss(Builder *b, const Operands *x) {
    Value *z = x->prediction;
    Value *yes = op_mul(b, x->target, op_unary(b, "Softplus", op_neg(b, z)));
    Value *no = op_mul(b, op_minus_from(b, 1, x->target), op_unary(b, "Softplus", z));
    int64_t width = z->shape.rank > 1 ? value_dim(z, -1) : 1;
    WeftLossWeights of_class = x->settings.class_weights, of_yes = x->settings.positive_weights;
    if (of_yes.count)
        yes = op_mul(b, yes, weights_like(b, z, of_yes, width, "positive weights"));
    if (width == 1 && of_class.count == 2) /* one logit stands for two classes */
        return mean_of(b,
                       op_add(b, op_times(b, no, of_class.values[0]), op_times(b, yes, of_class.values[1])));
    Value *each = op_add(b, yes, no);
    if (of_class.count)
        each = op_mul(b, each, weights_like(b, z, of_class, MAX(width, 2), "class weights"));
    return mean_of(b, each);
}

static Value *unit_rows(Builder *b, Value *rows) {
    Value *squares = op_reduce(b, "ReduceSum", op_mul(b, rows, rows), INTS(1), true);
    return op_div(b, rows, op_unary(b, "Sqrt", op_binary(b, "Max", squares, scalar_like(b, squares, 1e-24))));
}

/* Each first vector must pick its own second from among the batch's, by their cosines. */
static Value *contrastive_loss(Builder *b, const Operands *x) {
    double temperature = x->settings.temperature ? x->settings.temperature : 0.05;
    Value *cosines =
        op_matmul(b, unit_rows(b, x->prediction), op_swap_axes(b, unit_rows(b, x->target), 0, 1));
    Value *own = op_iota(b, value_dim(x->prediction, 0));
    return mean_of(b, op_cross_entropy(b, op_times(b, cosines, 1 / temperature), own, NO_IGNORE_INDEX));
}

static const LossDef losses[] = {
    {"cross-entropy", WEFT_LOSS_OF_CLASSES, cross_entropy_loss,
     TAKES_IGNORE_INDEX | TAKES_CLASS_WEIGHTS | TAKES_SMOOTHING},
    {"bce", WEFT_LOSS_OF_FLAGS, binary_cross_entropy_loss, TAKES_CLASS_WEIGHTS | TAKES_POSITIVE_WEIGHTS},
    {"mse", WEFT_LOSS_OF_NUMBERS, squared_loss},
    {"l1", WEFT_LOSS_OF_NUMBERS, absolute_loss},
    {"huber", WEFT_LOSS_OF_NUMBERS, huber_loss, TAKES_DELTA},
    {"contrastive", WEFT_LOSS_OF_PAIRS, contrastive_loss, TAKES_TEMPERATURE},
    {"next-token", WEFT_LOSS_OF_CLASSES, cross_entropy_loss, TAKES_SMOOTHING}, /* a job makes its labels */
};

const LossDef *find_loss(const char *name) {
    for (size_t i = 0; i < COUNT(losses); i++)
        if (same_text(name, losses[i].name))
            return &losses[i];
    return NULL;
}

const char *weft_loss_name(size_t index) {
    return index < COUNT(losses) ? losses[index].name : NULL;
}

WeftLossKind weft_loss_kind(const char *loss) {
    return find_loss(loss) ? find_loss(loss)->kind : WEFT_LOSS_OF_MODEL;
}
