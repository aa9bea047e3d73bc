/* Constants that can be known by their numbers and their place: normalisers, masks and position tables. */
#include "compile/parameters/analysis.h"
#include <math.h>

enum { FURTHEST = 8 }; /* nodes that a search follows */

/* ---- (x - mean) / deviation, between an input and the first layer ---- */

static bool is_raw_input(const Value *value) {
    for (int i = 0; i < FURTHEST && value->producer; i++) {
        if (!is_arithmetic(value->producer) && !passes_on(value->producer))
            return false;
        value = value->producer->in[0];
    }
    return value->kind == VALUE_INPUT;
}

static const Node *layer_behind(const Node *node) {
    for (int i = 0; i < 2 * FURTHEST && node && (is_arithmetic(node) || passes_on(node)); i++)
        node = node_output(node, 0) && node->out[0]->uses ? node->out[0]->uses->node : NULL;
    return node && operand_at(node, 1) == OPERAND_WEIGHT ? node : NULL;
}

static bool is_normaliser(const Stored *stored, const Use *use) {
    const Node *node = use->node, *layer = layer_behind(node);
    if (!is_arithmetic(node) || !layer || !is_raw_input(node->in[1 - use->index]))
        return false;
    /* A sum or a product may be a learned embedding or gain, unless it is one number for each colour. */
    bool is_per_colour = node_is(layer, "Conv") && shape_elements(&stored->shape) <= 4;
    return is_per_colour || (use->index == 1 && (node_is(node, "Sub") || node_is(node, "Div")));
}

/* ---- Masks hold zeros, and either ones or what stands for minus infinity ---- */

static bool is_mask(Analysis *a, const Stored *stored) {
    size_t total = (size_t)shape_elements(&stored->shape), zeros = 0;
    double numbers[NUMBERS_AT_ONCE];
    for (size_t first = 0; first < total && !has_failed(a); first += COUNT(numbers)) {
        size_t count = MIN(COUNT(numbers), total - first);
        read_numbers(a, stored, first, count, numbers);
        for (size_t i = 0; i < count; i++) {
            if (numbers[i] != 0 && numbers[i] != 1 && numbers[i] > -1e4)
                return false;
            zeros += numbers[i] == 0;
        }
    }
    return zeros > 0 && zeros < total;
}

/* ---- Rotary and sinusoidal tables ---- */

static bool feeds_angles(const Node *node, int depth) {
    if (node_is(node, "Sin") || node_is(node, "Cos"))
        return true;
    if (depth == 0 || node->n_out != 1 || !node->out[0])
        return false;
    EACH_USE (use, node->out[0])
        if (feeds_angles(use->node, depth - 1))
            return true;
    return false;
}

/* 1, r, r^2, ...: the frequencies that positions are multiplied with. */
static bool is_falling_series(const double *x, size_t count) {
    bool is_series = count >= 2 && x[0] == 1 && x[1] > 0 && x[1] < 1;
    for (size_t i = 2; is_series && i < count; i++)
        is_series = fabs(x[i] - x[i - 1] * x[1]) <= 0.02 * x[i];
    return is_series;
}

/* The first column goes sin 0, sin 1, sin 2, or the same with cos. */
static bool is_wave(Analysis *a, const Stored *stored, size_t width) {
    bool is_sine = true, is_cosine = true;
    for (size_t row = 0; row < 3; row++) {
        double number;
        read_numbers(a, stored, row * width, 1, &number);
        is_sine &= fabs(number - sin((double)row)) < 4e-3;
        is_cosine &= fabs(number - cos((double)row)) < 4e-3;
    }
    return is_sine || is_cosine;
}

static bool is_position_table(Analysis *a, const Stored *stored, const Read *read) {
    size_t total = (size_t)shape_elements(&stored->shape);
    if (total < 2)
        return false;
    size_t width = (size_t)stored->shape.dims[stored->shape.rank - 1];
    double start[4];
    read_numbers(a, stored, 0, MIN(total, COUNT(start)), start);
    if (is_falling_series(start, MIN(total, COUNT(start))) && feeds_angles(read->node, FURTHEST))
        return true;
    return total >= 3 * width && is_wave(a, stored, width);
}

bool recognise_table(Analysis *a, Parameter *parameter) {
    const Stored *stored = parameter->tensor->stored;
    const Read *read = parameter->reads.items[0];
    if (is_position_table(a, stored, read))
        guess_role(parameter, WEFT_WEIGHT_POSITION_TABLE, "it holds sines, cosines or their frequencies");
    else if (stored->shape.rank >= 2 && is_arithmetic(read->use->node) && is_mask(a, stored))
        guess_role(parameter, WEFT_WEIGHT_MASK, "it holds only zeros, and ones or minus infinity");
    else if (is_normaliser(stored, read->use))
        guess_role(parameter, WEFT_WEIGHT_NORMALISER, "it shifts or scales an input before the first layer");
    else
        return false;
    return true;
}
