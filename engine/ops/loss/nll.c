/* Nll: the negative log-likelihood of labels, given probabilities or their logarithms. */
#include "ir/axes.h"
#include "ir/numbers.h"
#include "ops/loss/losses.h"
#include <math.h>

typedef struct {
    Labelled rows;
    LossReduction reduction;
    bool takes_logarithms;
    WeftType dy_type;
} Nll;

static void nll_infer(Builder *b, Node *node) {
    Nll *nll = node->params = BUILD_NEW(b, Nll, 1);
    if (!check_labels(b, node))
        return;
    const Value *dy = node_input(node, 2);
    *nll = (Nll){labelled_rows(node), loss_reduction(b, node), attr_int(node, "inputIsLogProbability", 0),
                 dy ? dy->type : WEFT_UNDEFINED};
    Shape loss = nll->reduction == REDUCTION_NONE ? node->in[1]->shape : SCALAR_SHAPE;
    set_output(node, 0, node->in[0]->type, dy ? node->in[0]->shape : loss);
}

/* A probability is kept away from 0: by `least`, or in float16 by its smallest normal number. */
static double probability_at(const Tile *tile, const Labelled *rows, size_t index, double least) {
    double p = load_double(rows->type, tile->in[0], index);
    least = rows->type == WEFT_FLOAT16 ? 6.104e-5 : least;
    return p < least ? least : p;
}

static double divisor(const Tile *tile, const Nll *nll) {
    size_t count = 0;
    for (size_t row = 0; nll->reduction == REDUCTION_MEAN && row < nll->rows.rows; row++)
        count += load_int(nll->rows.label_type, tile->in[1], row) != nll->rows.ignore_index;
    return (double)MAX(count, 1);
}

/* One tile is enough: it reads one number in each row. */
static void nll_tile(const Tile *tile) {
    const Nll *nll = tile->args;
    const Labelled *rows = &nll->rows;
    double total = 0;
    for (size_t row = 0, label; row < rows->rows; row++) {
        double loss = 0;
        if (read_label(tile, rows, row, &label)) {
            size_t at = row * rows->classes + label;
            loss = nll->takes_logarithms ? -load_double(rows->type, tile->in[0], at)
                                         : -log(probability_at(tile, rows, at, 1e-7));
        }
        if (nll->reduction == REDUCTION_NONE)
            store_double(rows->type, tile->out[0], row, loss);
        total += loss;
    }
    if (nll->reduction != REDUCTION_NONE)
        store_double(rows->type, tile->out[0], 0, total / divisor(tile, nll));
}

static void nll_backward_tile(const Tile *tile) {
    const Nll *nll = tile->args;
    const Labelled *rows = &nll->rows;
    double count = divisor(tile, nll);
    memset(tile->out[0], 0, rows->rows * rows->classes * weft_type_size(rows->type));
    for (size_t row = 0, label; row < rows->rows; row++) {
        if (!read_label(tile, rows, row, &label))
            continue;
        size_t at = row * rows->classes + label;
        double dy =
            load_double(nll->dy_type, tile->in[2], nll->reduction == REDUCTION_NONE ? row : 0) / count;
        store_double(rows->type, tile->out[0], at,
                     nll->takes_logarithms ? -dy : -dy / probability_at(tile, rows, at, 1e-10));
    }
}

static WeftStatus nll_lower(Lowering *l, const Node *node) {
    const Nll *nll = node->params;
    return emit(l, (Task){node->n_in == 3 ? nll_backward_tile : nll_tile, 1, ARGS(*nll)});
}

static Value *nll_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    return build(b, "NllBackward", INPUTS(node->in[0], node->in[1], dy[0]), node->attrs);
}

static int nll_axis(const Node *node, const AxisQuestion *q) {
    const Nll *nll = node->params;
    int axis = q->input == 1 ? q->axis : carry_leading_axes(node, q);
    if (axis == AXIS_MIXED || nll->reduction == REDUCTION_NONE)
        return axis;
    if (nll->reduction == REDUCTION_SUM)
        return AXIS_SUMMED;
    return has_attr(node, "ignoreIndex") ? AXIS_MIXED : AXIS_AVERAGED; /* it would count its labels itself */
}

#define NLL_ATTRIBUTES "reduction:s ignoreIndex:i inputIsLogProbability:i"

const OpDef nll_ops[] = {
    {"Nll", DOMAIN_GRAPHCORE, .since = 1, .inputs = {2}, .types = TYPES_FLOAT, .attributes = NLL_ATTRIBUTES,
     .infer = nll_infer, .lower = nll_lower, .grad = nll_grad, .carry_axis = nll_axis},
    {"NllBackward", DOMAIN_WEFT, .inputs = {3}, .attributes = NLL_ATTRIBUTES, .infer = nll_infer,
     .lower = nll_lower},
    {0},
};
