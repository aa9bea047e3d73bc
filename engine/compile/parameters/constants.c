/* Exports do not say which initializers were parameters. These are the ones that plainly were not. */
#include "compile/training.h"
#include "ir/numbers.h"
#include <math.h>

enum { CHUNK = 512, FURTHEST = 8 /* nodes that a search follows */ };

static bool is_arithmetic(const Node *node) {
    return node_is(node, "Add") || node_is(node, "Sub") || node_is(node, "Mul") || node_is(node, "Div");
}

/* The first use that does more than move the value's elements. */
static const Use *computing_use(const Value *value) {
    const Use *use = value->uses;
    for (int i = 0; i < FURTHEST && use && use->index == 0 && only_moves_data(use->node); i++)
        use = use->node->out[0] ? use->node->out[0]->uses : NULL;
    return use;
}

static WeftStatus read_numbers(const Stored *stored, size_t first, size_t count, double *to,
                               WeftError *error) {
    double raw[CHUNK];
    size_t size = weft_type_size(stored->type);
    TRY(stored_read(stored, first * size, count * size, raw, error));
    load_doubles(stored->type, raw, 0, count, to);
    return WEFT_OK;
}

/* ---- (x - mean) / deviation, between an input and the first layer ---- */

static bool is_raw_input(const Value *value) {
    for (int i = 0; i < FURTHEST && value->producer; i++) {
        if (!is_arithmetic(value->producer) && !only_moves_data(value->producer))
            return false;
        value = value->producer->in[0];
    }
    return value->kind == VALUE_INPUT;
}

static const Node *layer_behind(const Node *node) {
    for (int i = 0; i < FURTHEST && is_arithmetic(node); i++) {
        const Use *use = node->out[0] ? computing_use(node->out[0]) : NULL;
        node = use ? use->node : NULL;
    }
    return node_is(node, "Conv") || node_is(node, "Gemm") || node_is(node, "MatMul") ||
                   node_is(node, "LSTM") || node_is(node, "GRU")
               ? node
               : NULL;
}

static bool is_normaliser(const Weight *weight, const Use *use) {
    const Node *node = use->node, *layer = layer_behind(node);
    if (!is_arithmetic(node) || !layer || !is_raw_input(node->in[1 - use->index]))
        return false;
    /* A sum or a product may be a learned embedding or gain, unless it is one number for each colour. */
    bool is_per_colour = node_is(layer, "Conv") && shape_elements(&weight->stored->shape) <= 4;
    return is_per_colour || (use->index == 1 && (node_is(node, "Sub") || node_is(node, "Div")));
}

/* ---- Masks hold zeros, and either ones or what stands for minus infinity ---- */

static WeftStatus is_mask(const Stored *stored, bool *found, WeftError *error) {
    size_t total = (size_t)shape_elements(&stored->shape), zeros = 0;
    double numbers[CHUNK];
    *found = false;
    for (size_t first = 0; first < total; first += CHUNK) {
        size_t count = MIN(CHUNK, total - first);
        TRY(read_numbers(stored, first, count, numbers, error));
        for (size_t i = 0; i < count; i++) {
            if (numbers[i] != 0 && numbers[i] != 1 && numbers[i] > -1e4)
                return WEFT_OK;
            zeros += numbers[i] == 0;
        }
    }
    *found = zeros > 0 && zeros < total;
    return WEFT_OK;
}

/* ---- Rotary and sinusoidal tables ---- */

static bool feeds_angles(const Value *value, int depth) {
    EACH_USE (use, value) {
        const Node *node = use->node;
        if (node_is(node, "Sin") || node_is(node, "Cos"))
            return true;
        if (depth > 0 && node->n_out == 1 && node->out[0] && feeds_angles(node->out[0], depth - 1))
            return true;
    }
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
static bool is_wave(const double column[3]) {
    bool is_sine = true, is_cosine = true;
    for (int i = 0; i < 3; i++) {
        is_sine &= fabs(column[i] - sin(i)) < 4e-3;
        is_cosine &= fabs(column[i] - cos(i)) < 4e-3;
    }
    return is_sine || is_cosine;
}

static WeftStatus is_position_table(const Weight *weight, bool *found, WeftError *error) {
    const Stored *stored = weight->stored;
    size_t total = (size_t)shape_elements(&stored->shape);
    size_t width = (size_t)stored->shape.dims[stored->shape.rank - 1];
    double start[4], column[3];
    TRY(read_numbers(stored, 0, MIN(total, COUNT(start)), start, error));
    *found = is_falling_series(start, MIN(total, COUNT(start))) && feeds_angles(weight->value, FURTHEST);
    if (*found || total < 3 * width)
        return WEFT_OK;
    for (size_t i = 0; i < COUNT(column); i++)
        TRY(read_numbers(stored, i * width, 1, &column[i], error));
    *found = is_wave(column);
    return WEFT_OK;
}

WeftStatus recognise_constant(const Weight *weight, WeftWeightRole *role, WeftError *error) {
    const Use *use = computing_use(weight->value);
    if (!use)
        return WEFT_OK;
    bool is_table = node_is(use->node, "RotaryEmbedding") && use->index > 0, found_mask = false;
    if (!is_table)
        TRY(is_position_table(weight, &is_table, error));
    if (weight->stored->shape.rank >= 2 &&
        (is_arithmetic(use->node) || (node_is(use->node, "Attention") && use->index == 3)))
        TRY(is_mask(weight->stored, &found_mask, error));
    *role = is_table                     ? WEFT_WEIGHT_POSITION_TABLE
            : found_mask                 ? WEFT_WEIGHT_MASK
            : is_normaliser(weight, use) ? WEFT_WEIGHT_NORMALISER
                                         : *role;
    return WEFT_OK;
}
