/* Operators that walk along one axis: running sums and products, and the places of extremes. */
#include "ir/axes.h"
#include "ir/slicing.h"
#include "ops/math/elementwise.h"
#include "ops/math/reduce.h"
#include <math.h>

typedef struct {
    Step step;
    int axis;
    Lines lines;
    bool is_reversed, is_exclusive;
    const ReduceKernels *kernels;
} Scan;

/* Up to NUMBERS_AT_ONCE neighbouring lines, which are walked together. */
typedef struct {
    size_t outer, column, count;
} Bundle;

static size_t bundles_across(const Scan *s) {
    return CEIL_DIV(s->lines.inner, NUMBERS_AT_ONCE);
}

static size_t bundles_per_tile(const Scan *s) {
    return items_per_tile(s->lines.length * MIN(s->lines.inner, NUMBERS_AT_ONCE));
}

static Range bundles_of(const Tile *tile) {
    const Scan *s = tile->args;
    return tile_range(tile->index, bundles_per_tile(s), s->lines.outer * bundles_across(s));
}

static Bundle bundle_at(const Scan *s, size_t index) {
    Range columns = tile_range(index % bundles_across(s), NUMBERS_AT_ONCE, s->lines.inner);
    return (Bundle){index / bundles_across(s), columns.first, columns.end - columns.first};
}

static size_t place_at(const Scan *s, size_t turn) {
    return s->is_reversed ? s->lines.length - 1 - turn : turn;
}

static size_t first_element(const Scan *s, Bundle bundle, size_t place) {
    return (bundle.outer * s->lines.length + place) * s->lines.inner + bundle.column;
}

static WeftStatus emit_scan(Lowering *l, const Node *node, TileFunction *function) {
    const Scan *s = node->params;
    size_t tiles = CEIL_DIV(s->lines.outer * bundles_across(s), bundles_per_tile(s));
    return emit(l, (Task){function, tiles, ARGS(*s), .flops = (double)value_elements(node->in[0])});
}

static Scan *new_scan(Builder *b, Node *node, int64_t axis) {
    const Value *x = node->in[0];
    Scan *s = node->params = BUILD_NEW(b, Scan, 1);
    int from_front = checked_axis(b, axis, x->shape.rank);
    if (build_failed(b))
        return NULL;
    *s = (Scan){{*(const Function *)node->op->data, x->type}, from_front, lines_along(&x->shape, from_front)};
    s->kernels = PICK_KERNELS(reduce_kernels, b->isa);
    return s;
}

/* ---- Running totals ---- */

static void running_infer(Builder *b, Node *node) {
    Scan *s = new_scan(b, node, known_int(b, node_input(node, 1), attr_int(node, "axis", 0)));
    if (!s)
        return;
    s->is_reversed = attr_int(node, "reverse", 0);
    s->is_exclusive = attr_int(node, "exclusive", 0);
    infer_like_input(b, node);
}

static void running_tile(const Tile *tile) {
    const Scan *s = tile->args;
    Number totals[NUMBERS_AT_ONCE], x[NUMBERS_AT_ONCE],
        neutral = neutral_number(s->step.function, s->step.type);
    for (Range bundles = bundles_of(tile); bundles.first < bundles.end; bundles.first++) {
        Bundle bundle = bundle_at(s, bundles.first);
        for (size_t i = 0; i < bundle.count; i++)
            totals[i] = neutral;
        for (size_t turn = 0; turn < s->lines.length; turn++) {
            size_t first = first_element(s, bundle, place_at(s, turn));
            load_numbers(s->step.type, tile->in[0], first, bundle.count, x);
            if (!s->is_exclusive)
                combine_numbers(&s->step, bundle.count, totals, x);
            store_numbers(s->step.type, tile->out[0], first, bundle.count, totals);
            if (s->is_exclusive)
                combine_numbers(&s->step, bundle.count, totals, x);
        }
    }
}

static WeftStatus running_lower(Lowering *l, const Node *node) {
    return emit_scan(l, node, running_tile);
}

static Value *run_along(Builder *b, const char *op, Value *x, int axis, bool is_reversed, bool is_exclusive) {
    return build(b, op, INPUTS(x, scalar_int(b, axis)),
                 ATTRS(int_attr("reverse", is_reversed), int_attr("exclusive", is_exclusive)));
}

/* For each element, the total of `x` over the outputs that the element went into. */
static Value *run_backwards(Builder *b, const char *op, Value *x, const Scan *s) {
    return run_along(b, op, x, s->axis, !s->is_reversed, s->is_exclusive);
}

static Value *cum_sum_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    return run_backwards(b, "CumSum", dy[0], node->params);
}

/* Dividing y by x leaves out a factor, except at a line's first zero, which gets products of its own. */
static Value *cum_prod_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    const Scan *s = node->params;
    Value *x = node->in[0], *is_zero = op_cast(b, op_with(b, "Equal", x, 0), x->type);
    Value *zeros_so_far = run_along(b, "CumSum", is_zero, s->axis, s->is_reversed, false);
    Value *is_first_zero = op_with(b, "Equal", op_mul(b, zeros_so_far, is_zero), 1);
    Value *mended = op_where(b, is_first_zero, is_zero, x);
    Value *products = run_along(b, "CumProd", mended, s->axis, s->is_reversed, s->is_exclusive);
    Value *usual =
        op_div(b, run_backwards(b, "CumSum", op_mul(b, dy[0], node->out[0]), s), op_add(b, x, is_zero));
    return op_where(b, is_first_zero, run_backwards(b, "CumSum", op_mul(b, dy[0], products), s), usual);
}

/* dx[i] = the sum of dy[j] exp(x[i] - y[j]) over later j, for the positive dy. In logarithms nothing
 * overflows. */
static Value *positive_share(Builder *b, const Node *node, Value *dy) {
    Value *terms = op_sub(b, op_unary(b, "Log", op_unary(b, "Relu", dy)), node->out[0]);
    return op_unary(b, "Exp", op_add(b, node->in[0], run_backwards(b, "LogCumSumExp", terms, node->params)));
}

static Value *log_cum_sum_exp_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    return op_sub(b, positive_share(b, node, dy[0]), positive_share(b, node, op_neg(b, dy[0])));
}

/* ---- ArgMax and ArgMin. As in NumPy, NaN beats every number. ---- */

static void arg_infer(Builder *b, Node *node) {
    Scan *s = new_scan(b, node, attr_int(node, "axis", 0));
    if (!s || !build_require(b, s->lines.length > 0, "axis %d is empty", s->axis))
        return;
    s->is_reversed = attr_int(node, "select_last_index", 0);
    Shape shape = reduced_shape(&node->in[0]->shape, 1u << s->axis, attr_int(node, "keepdims", 1));
    set_output(node, 0, WEFT_INT64, shape);
}

static inline bool beats(const Step *step, Number x, Number best) {
    bool wants_most = step->function == FN_MAX;
    if (type_in(step->type, TYPES_FLOAT))
        return !(wants_most ? x.real <= best.real : x.real >= best.real) && !isnan(best.real);
    if (step->type == WEFT_UINT64)
        return wants_most ? (uint64_t)x.integer > (uint64_t)best.integer
                          : (uint64_t)x.integer < (uint64_t)best.integer;
    return wants_most ? x.integer > best.integer : x.integer < best.integer;
}

/* For a line of adjacent float32, such as a vocabulary: SIMD finds the extreme, and a search its place. */
static void arg_of_runs_tile(const Tile *tile) {
    const Scan *s = tile->args;
    for (Range lines = bundles_of(tile); lines.first < lines.end; lines.first++) {
        const float *x = (const float *)tile->in[0] + lines.first * s->lines.length;
        float best;
        s->kernels->reduce(s->step.function, &(LineGroup){
                                                 .x = x,
                                                 .y = &best,
                                                 .length = s->lines.length,
                                                 .width = 1,
                                                 .stride = 1,
                                                 .divisor = 1,
                                             });
        size_t turn = 0;
        while (islessgreater(x[place_at(s, turn)], best) || (isnan(best) && !isnan(x[place_at(s, turn)])))
            turn++;
        ((int64_t *)tile->out[0])[lines.first] = (int64_t)place_at(s, turn);
    }
}

static void arg_tile(const Tile *tile) {
    const Scan *s = tile->args;
    Number best[NUMBERS_AT_ONCE], x[NUMBERS_AT_ONCE];
    for (Range bundles = bundles_of(tile); bundles.first < bundles.end; bundles.first++) {
        Bundle bundle = bundle_at(s, bundles.first);
        int64_t *places = (int64_t *)tile->out[0] + bundle.outer * s->lines.inner + bundle.column;
        for (size_t turn = 0; turn < s->lines.length; turn++) {
            size_t place = place_at(s, turn);
            load_numbers(s->step.type, tile->in[0], first_element(s, bundle, place), bundle.count, x);
            for (size_t i = 0; i < bundle.count; i++) {
                if (turn && !beats(&s->step, x[i], best[i]))
                    continue;
                best[i] = x[i];
                places[i] = (int64_t)place;
            }
        }
    }
}

static WeftStatus arg_lower(Lowering *l, const Node *node) {
    const Scan *s = node->params;
    return emit_scan(l, node,
                     s->step.type == WEFT_FLOAT32 && s->lines.inner == 1 ? arg_of_runs_tile : arg_tile);
}

static int scan_axis(const Node *node, const AxisQuestion *q) {
    int along = ((const Scan *)node->params)->axis, axis = carry_all_but(q, along);
    return axis > along && node->out[0]->shape.rank < node->in[0]->shape.rank ? axis - 1 : axis;
}

#define RUNNING(function)                                                                                    \
    .infer = running_infer, .lower = running_lower, .widens = true, .data = (&(const Function){function})
#define PLACE_OF(function)                                                                                   \
    .since = 1, .inputs = {1}, .types = TYPES_NUMBER, .attributes = "axis:i keepdims:i select_last_index:i", \
    .infer = arg_infer, .lower = arg_lower, .no_grad = INPUT_BIT(0), .data = (&(const Function){function})

const OpDef scan_ops[] = {
    {"CumSum", .since = 11, .inputs = {2}, .types = TYPES_NUMBER, .attributes = "exclusive:i reverse:i",
     RUNNING(FN_ADD), .grad = cum_sum_grad, .carry_axis = scan_axis},
    {"CumProd", .since = 26, .inputs = {2}, .types = TYPES_NUMBER, .attributes = "exclusive:i reverse:i",
     RUNNING(FN_MUL), .grad = cum_prod_grad, .carry_axis = scan_axis},
    {"LogCumSumExp", .since = 29, ONE_FLOAT, .attributes = "axis:i", RUNNING(FN_LOG_ADD_EXP),
     .grad = log_cum_sum_exp_grad, .carry_axis = scan_axis},
    {"ArgMax", PLACE_OF(FN_MAX), .carry_axis = scan_axis, .slicing = &slicing_along_axes},
    {"ArgMin", PLACE_OF(FN_MIN), .carry_axis = scan_axis, .slicing = &slicing_along_axes},
    {0},
};
