/* Shape arithmetic on the lengths of growing axes. A linear operator is folded twice, for the present extent
 * and the next, which gives each number's slope. */
#include "compile/bind/growth.h"

enum { MOST_NUMBERS = 64, MOST_OPERANDS = 16 };

/* Exporters write "to the end" as INT64_MAX. Beyond this, numbers only need to stay large. */
#define FAR ((int64_t)1 << 48)

bool is_less(Grower *g, Line a, Line b) {
    int64_t gap = b.now - a.now, slope = b.slope - a.slope;
    bool holds = gap > 0;
    if (!slope)
        return holds;
    int64_t steps = (holds ? gap - 1 : -gap) / (slope < 0 ? -slope : slope);
    Segment *segment = g->segment;
    if (holds == (slope < 0))
        segment->most_extent = MIN(segment->most_extent, g->now + steps);
    else
        segment->least_extent = MAX(segment->least_extent, g->now - steps);
    return holds;
}

static Value *at_step(Grower *g, Value *value, bool is_next) {
    const Growth *growth = growth_of(g, value);
    return !growth->now ? value : is_next ? growth->next : growth->now;
}

Line line_at(Grower *g, Value *value, int index) {
    Ints now = known_ints(g->b, at_step(g, value, false)), next = known_ints(g->b, at_step(g, value, true));
    if (!build_require(g->b, index < now.count && index < next.count, "a list of numbers is too short"))
        return (Line){0};
    int64_t number = clamp(now.items[index], -FAR, FAR);
    return (Line){number, clamp(next.items[index], -FAR, FAR) - number};
}

static Value *at_run_time(Grower *g, Value *now, Value *slopes) {
    Builder *b = g->b;
    Value *steps = op_cast(b, op_sub(b, g->extent, scalar_int(b, g->now)), now->type);
    return op_add(b, now, op_mul(b, slopes, steps));
}

Value *line_value(Grower *g, Line line) {
    Value *now = scalar_int(g->b, line.now);
    return line.slope ? at_run_time(g, now, scalar_int(g->b, line.slope)) : now;
}

Value *numbers_as_lines(Grower *g, Value *now, Value *next) {
    Value *slopes = op_sub(g->b, next, now);
    Ints each = known_ints(g->b, slopes);
    if (all_equal(each.items, each.count, 0))
        return now;
    return set_growth(g, at_run_time(g, now, slopes), (Growth){.now = now, .next = next});
}

static void fold_at_step(Grower *g, Call call, bool is_next, Value *out[]) {
    Value *in[MOST_OPERANDS];
    for (int i = 0; i < call.node->n_in; i++)
        in[i] = at_step(g, call.in[i], is_next);
    if (!build_unless_host(g->b, call.node, (Values){in, call.node->n_in}, call.n_out, out))
        build_unsupported(g->b, "its work depends on data");
}

static bool is_line(Grower *g, const Value *value) {
    return growth_of(g, value)->now;
}

static bool is_linear(Grower *g, Call call) {
    const Node *node = call.node;
    int count = 0;
    for (int i = 0; i < node->n_in; i++)
        count += is_line(g, call.in[i]);
    if (node->op->only_moves) /* its other operands say where to */
        return node->op->inputs.most == MANY || (count == 1 && is_line(g, call.in[0]));
    if (node_is(node, "Cast"))
        return attr_int(node, "to", 0) == WEFT_INT64 || attr_int(node, "to", 0) == WEFT_INT32;
    return node_is(node, "Add") || node_is(node, "Sub") || node_is(node, "Neg") || node_is(node, "Where") ||
           (node_is(node, "Mul") && count == 1);
}

/* x < y, as a literal. */
static Value *decide_less(Grower *g, Value *x, Value *y) {
    Builder *b = g->b;
    Value *holds = op_binary(b, "Less", at_step(g, x, false), at_step(g, y, false)), *sides[2] = {x, y};
    for (int i = 0; i < 2; i++)
        sides[i] = numbers_as_lines(g, op_expand(b, at_step(g, sides[i], false), holds->shape),
                                    op_expand(b, at_step(g, sides[i], true), holds->shape));
    for (int i = 0; i < value_elements(holds) && !build_failed(b); i++)
        is_less(g, line_at(g, sides[0], i), line_at(g, sides[1], i));
    return holds;
}

static bool compare(Grower *g, Call call) {
    const Node *node = call.node;
    if (node->n_in != 2 || !call.in[1])
        return false;
    Value *x = call.in[0], *y = call.in[1];
    if (node_is(node, "Min") || node_is(node, "Max")) {
        Value *takes_x = node_is(node, "Min") ? decide_less(g, x, y) : decide_less(g, y, x);
        call.out[0] = numbers_as_lines(g, op_where(g->b, takes_x, at_step(g, x, false), at_step(g, y, false)),
                                       op_where(g->b, takes_x, at_step(g, x, true), at_step(g, y, true)));
        return true;
    }
    bool asks_less = node_is(node, "Less") || node_is(node, "GreaterOrEqual") || node_is(node, "Equal");
    bool asks_greater = node_is(node, "Greater") || node_is(node, "LessOrEqual") || node_is(node, "Equal");
    if (asks_less)
        decide_less(g, x, y);
    if (asks_greater)
        decide_less(g, y, x);
    if (asks_less || asks_greater)
        fold_at_step(g, call, false, call.out);
    return asks_less || asks_greater;
}

bool compute_lines(Grower *g, Call call) {
    if (call.node->n_in > MOST_OPERANDS || call.n_out > MOST_OPERANDS || !call.n_out)
        return false;
    for (int i = 0; i < call.node->n_in; i++) {
        const Value *input = at_step(g, call.in[i], false);
        if (input && (!value_is_constant(input) || value_elements(input) > MOST_NUMBERS))
            return false;
    }
    if (!is_linear(g, call))
        return compare(g, call);
    Value *next[MOST_OPERANDS];
    fold_at_step(g, call, false, call.out);
    fold_at_step(g, call, true, next);
    for (int i = 0; i < call.n_out && !build_failed(g->b); i++)
        call.out[i] = numbers_as_lines(g, call.out[i], next[i]);
    return true;
}
