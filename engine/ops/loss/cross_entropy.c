/* Softmax and negative log-likelihood as one operator. It keeps one number for each row, the logarithm of the
 * softmax's denominator, and its gradient takes the logits' own bytes:
 * a large vocabulary is held only once. */
#include "ir/axes.h"
#include "ir/numbers.h"
#include "ir/slicing.h"
#include "kernels/training.h"
#include "ops/loss/losses.h"
#include <math.h>

typedef struct {
    Labelled rows;
    const TrainKernels *kernels;
} CrossEntropy;

Value *op_cross_entropy(Builder *b, Value *logits, Value *labels, int64_t ignore_index) {
    Value *out[2];
    build_many(b, "CrossEntropy", INPUTS(logits, labels), ATTRS(int_attr("ignoreIndex", ignore_index)), 2,
               out);
    return out[0];
}

static void cross_entropy_infer(Builder *b, Node *node) {
    if (!check_labels(b, node))
        return;
    set_output(node, 0, node->in[0]->type, node->in[1]->shape);
    set_output(node, 1, node->in[0]->type, node->in[1]->shape);
}

static Range rows_of(const Tile *tile, const Labelled *rows) {
    return tile_range(tile->index, items_per_tile(rows->classes), rows->rows);
}

/* The logarithm of the softmax's denominator is `*largest` plus what this returns. */
static double log_excess(const CrossEntropy *loss, const void *logits, size_t row, double *largest) {
    size_t n = loss->rows.classes, top = 0;
    if (loss->rows.type == WEFT_FLOAT32) {
        float most, rest = loss->kernels->sum_lesser_exps((const float *)logits + row * n, n, &most);
        *largest = most;
        return log1p((double)rest);
    }
    const double *x = (const double *)logits + row * n;
    double rest = 0;
    for (size_t i = 0; i < n; i++)
        top = x[i] > x[top] ? i : top;
    for (size_t i = 0; i < n; i++)
        rest += i == top ? 0 : exp(x[i] - x[top]);
    *largest = x[top];
    return log1p(rest);
}

static void forward_tile(const Tile *tile) {
    const CrossEntropy *loss = tile->args;
    const Labelled *rows = &loss->rows;
    Range range = rows_of(tile, rows);
    for (size_t row = range.first, label; row < range.end; row++) {
        double largest = 0, excess = 0, chosen = 0;
        if (read_label(tile, rows, row, &label)) {
            excess = log_excess(loss, tile->in[0], row, &largest);
            chosen = load_double(rows->type, tile->in[0], row * rows->classes + label);
        }
        store_double(rows->type, tile->out[0], row, largest - chosen + excess);
        store_double(rows->type, tile->out[1], row, largest + excess);
    }
}

/* dx = dy * (softmax(x) - one_hot(label)) */
static void backward_tile(const Tile *tile) {
    const CrossEntropy *loss = tile->args;
    const Labelled *rows = &loss->rows;
    size_t n = rows->classes, size = weft_type_size(rows->type);
    Range range = rows_of(tile, rows);
    for (size_t row = range.first, label; row < range.end; row++) {
        const void *x = (const char *)tile->in[0] + row * n * size;
        void *dx = (char *)tile->out[0] + row * n * size;
        if (!read_label(tile, rows, row, &label)) {
            memset(dx, 0, n * size);
            continue;
        }
        double denominator = load_double(rows->type, tile->in[2], row);
        double dy = load_double(rows->type, tile->in[3], row);
        double at_label = dy * expm1(load_double(rows->type, x, label) - denominator);
        if (rows->type == WEFT_FLOAT32)
            loss->kernels->scaled_exp(x, (float)denominator, (float)dy, dx, n);
        else
            for (size_t i = 0; i < n; i++)
                ((double *)dx)[i] = dy * exp(((const double *)x)[i] - denominator);
        store_double(rows->type, dx, label, at_label);
    }
}

static WeftStatus cross_entropy_lower(Lowering *l, const Node *node) {
    CrossEntropy loss = {labelled_rows(node), PICK_KERNELS(train_kernels, l->isa)};
    bool is_backward = node->n_in == 4;
    return emit(l, (Task){is_backward ? backward_tile : forward_tile,
                          CEIL_DIV(loss.rows.rows, items_per_tile(loss.rows.classes)), ARGS(loss),
                          .may_reuse = is_backward ? INPUT_BIT(0) : 0,
                          .flops = 16 * (double)value_elements(node->in[0])});
}

static Value *cross_entropy_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    return build(b, "CrossEntropyBackward", INPUTS(node->in[0], node->in[1], node->out[1], dy[0]),
                 node->attrs);
}

static int cross_entropy_axis(const Node *node, const AxisQuestion *q) {
    return q->input == 1 ? q->axis : carry_leading_axes(node, q);
}

const OpDef cross_entropy_ops[] = {
    {"CrossEntropy", DOMAIN_WEFT, .inputs = {2}, .outputs = 2, .types = TYPES_FLOAT,
     .attributes = "ignoreIndex:i", .infer = cross_entropy_infer, .lower = cross_entropy_lower,
     .grad = cross_entropy_grad, .widens = true, .carry_axis = cross_entropy_axis,
     .slicing = &slicing_by_lines},
    {"CrossEntropyBackward", DOMAIN_WEFT, .inputs = {4}, .attributes = "ignoreIndex:i",
     .infer = infer_like_input, .lower = cross_entropy_lower, .slicing = &slicing_by_lines},
    {0},
};
