/* What may be done with a sum over the samples, with the batch's size, and with a sample's place: only linear
 * things, since nothing else of the whole follows from the same of its parts. */
#include "compile/samples/flow.h"
#include "ops/math/elementwise.h"
#include "ops/math/reduce.h"
#include "ops/shape/params.h"

static bool joins_its_inputs(const Node *node) {
    return node->op->only_moves && node->op->inputs.most == MANY;
}

static bool is_linear_in_first_input(const Node *node) {
    Function function = function_of(node);
    if (function == FN_CAST)
        return type_is_float(node->out[0]->type) || !type_is_float(node->in[0]->type);
    if (node->op->reduces)
        return ((const Reduction *)node->params)->function == FN_ADD;
    return node->op->is_view || node->op->only_moves || function == FN_NEG || function == FN_SCALE;
}

/* Terms must grow alike. A model of one size has that size in its constants, where it cannot be seen, so its
 * sums are taken for means. */
static bool common_degree(const Follower *f, const Node *node, const Flow in[], int *degree) {
    bool has_term = false;
    for (int i = 0; i < node->n_in; i++) {
        double number;
        if (!node->in[i] || (is_uniform(node->in[i], &number) && number == 0))
            continue;
        if (has_term && in[i].degree != *degree) {
            *degree = 0;
            return !f->twin;
        }
        *degree = in[i].degree;
        has_term = true;
    }
    return true;
}

bool linear_degree(const Follower *f, const Node *node, const Flow in[], int *degree) {
    Function function = function_of(node);
    *degree = in[0].degree;
    if (function == FN_ADD || function == FN_SUB || joins_its_inputs(node) ||
        (function == FN_SCALED_ADD && node->n_in == 2))
        return common_degree(f, node, in, degree);
    if (function == FN_MUL || function == FN_DIV) {
        *degree += function == FN_MUL ? in[1].degree : -in[1].degree;
        return in[1].kind != FLOW_POOLED || (function == FN_MUL && in[0].kind != FLOW_POOLED);
    }
    for (int i = 1; i < node->n_in; i++)
        if (in[i].kind == FLOW_POOLED || in[i].degree)
            return false;
    return is_linear_in_first_input(node);
}

/* Tuples of indices are joined from their columns. */
static bool slope_of_column(const Node *node, const Flow in[], Flow *out) {
    for (int i = 0, column = 1; i < node->n_in; column += (int)value_dim(node->in[i++], -1)) {
        if (in[i].slope == 0)
            continue;
        if (out->slope != 0 || value_dim(node->in[i], -1) != 1)
            return false;
        out->slope = in[i].slope;
        out->column = column;
    }
    return axis_of(node) == node->out[0]->shape.rank - 1;
}

bool carry_slope(const Node *node, const Flow in[], Flow *out) {
    if (joins_its_inputs(node))
        return slope_of_column(node, in, out);
    Function function = function_of(node);
    if (node->n_in == 2 && (function == FN_ADD || function == FN_SUB || function == FN_MUL)) {
        double factor;
        int other = in[0].slope != 0;
        if (function != FN_MUL)
            out->slope = in[0].slope + (function == FN_ADD ? in[1].slope : -in[1].slope);
        else if (is_uniform(node->in[other], &factor))
            out->slope = in[!other].slope * factor;
        else
            return false;
        return !in[0].column && !in[1].column;
    }
    out->slope = in[0].slope;
    out->column = in[0].column;
    bool keeps_columns = (node->op->is_view || node->op->repeats || function == FN_CAST) &&
                         value_dim(node->in[0], -1) == value_dim(node->out[0], -1);
    return in[0].slope != 0 && (out->column ? keeps_columns : node->op->only_moves || function == FN_CAST);
}
