/* The operators that give or take the length of a growing axis. */
#include "compile/bind/growth.h"

#include "ops/transformer/grouped_query.h"

static Value *input_of(Call call, int index) {
    return index < call.node->n_in ? call.in[index] : NULL;
}

/* Its growing axes, for another tensor that has them too. */
static Growth axes_of(Grower *g, const Value *value) {
    Growth growth = {growth_of(g, value)->axes};
    memcpy(growth.offsets, growth_of(g, value)->offsets, sizeof growth.offsets);
    return growth;
}

static Growth axes_but(Grower *g, const Value *value, int axis) {
    Growth growth = axes_of(g, value);
    growth.axes &= ~(1u << axis);
    growth.offsets[axis] = 0;
    return growth;
}

static bool same_axes(Growth a, Growth b) {
    return a.axes == b.axes && !memcmp(a.offsets, b.offsets, sizeof a.offsets);
}

static Line line_sum(Line a, Line b) {
    return (Line){a.now + b.now, a.slope + b.slope};
}

static Line span_of(Grower *g, Line first, Line end) {
    return is_less(g, end, first) ? (Line){0} : (Line){end.now - first.now, end.slope - first.slope};
}

static bool identity_rule(Grower *g, Call call) {
    call.out[0] = call.in[0];
    return true;
}

static bool cast_rule(Grower *g, Call call) {
    return attr_int(call.node, "to", 0) == call.in[0]->type && identity_rule(g, call);
}

static bool cast_like_rule(Grower *g, Call call) {
    Value *in[] = {call.in[0], scalar_like(g->b, call.in[1], 0)};
    build_at_room(g, (Call){call.node, in, call.out, call.n_out});
    return true;
}

static bool shape_rule(Grower *g, Call call) {
    const Value *x = call.in[0];
    Value sized[2] = {{.type = x->type, .shape = x->shape}, {.type = x->type, .shape = x->shape}}, *dims[2];
    for (int step = 0; step < 2; step++) {
        for (int axis = 0; axis < x->shape.rank; axis++)
            sized[step].shape.dims[axis] = length_of(g, x, axis).now + step * length_of(g, x, axis).slope;
        build_unless_host(g->b, call.node, INPUTS(&sized[step]), 1, &dims[step]);
    }
    call.out[0] = numbers_as_lines(g, dims[0], dims[1]);
    return true;
}

/* Reshape, Expand and ConstantOfShape: the last input lists the last dimensions of the output. */
static bool stated_shape_rule(Grower *g, Call call) {
    int last = call.node->n_in - 1, count = (int)value_elements(call.in[last]);
    Value *list = call.in[last], *in[2] = {call.in[0]};
    if (!growth_of(g, list)->now || count > MAX_RANK)
        return false;
    int64_t dims[MAX_RANK];
    for (int i = 0; i < count; i++)
        dims[i] = line_at(g, list, i).slope ? g->room : line_at(g, list, i).now;
    in[last] = constant_ints(g->b, (Ints){dims, count});
    build_at_room(g, (Call){call.node, in, call.out, call.n_out});
    if (build_failed(g->b))
        return true;
    Growth growth = axes_of(g, call.out[0]);
    uint32_t carried = growth.axes;
    for (int i = 0, axis = call.out[0]->shape.rank - count; i < count; i++, axis++)
        if (line_at(g, list, i).slope)
            add_growing_axis(g, &growth, axis, line_at(g, list, i));
    if (call.node->op->is_view && growth.axes != carried)
        build_unsupported(g->b, "it makes a growing axis of a fixed one");
    call.out[0] = set_growth(g, call.out[0], growth);
    return true;
}

static bool range_rule(Grower *g, Call call) {
    Builder *b = g->b;
    Line first = line_at(g, call.in[0], 0), step = line_at(g, call.in[2], 0);
    Line count = span_of(g, first, line_at(g, call.in[1], 0));
    Growth growth = {0};
    if (step.now != 1 || step.slope)
        build_unsupported(b, "it counts to a growing length in steps other than 1");
    if (count.slope)
        add_growing_axis(g, &growth, 0, count);
    Value *numbers = op_add(b, op_iota(b, count.slope ? g->room : count.now), line_value(g, first));
    call.out[0] = set_growth(g, op_cast(b, numbers, call.in[0]->type), growth);
    return true;
}

static Line place_within(Grower *g, Line place, Line size) {
    place = is_less(g, place, (Line){0}) ? line_sum(place, size) : place;
    return is_less(g, place, (Line){0}) ? (Line){0} : is_less(g, size, place) ? size : place;
}

static Value *slice_axis(Grower *g, Value *x, int axis, Line start, Line end) {
    Builder *b = g->b;
    Line size = length_of(g, x, axis), first = place_within(g, start, size);
    Line count = span_of(g, first, place_within(g, end, size));
    Growth growth = axes_but(g, x, axis);
    if (count.now == size.now && count.slope == size.slope && !first.slope)
        return x;
    if (first.slope && count.slope)
        return build_unsupported(b, "both the start and the length of its slice grow");
    if (first.slope)
        return set_growth(g, op_gather(b, x, op_add(b, op_iota(b, count.now), line_value(g, first)), axis),
                          growth);
    Value *y = op_slice(b, x, axis, first.now, first.now + (count.slope ? g->room : count.now));
    if (count.slope) {
        add_growing_axis(g, &growth, axis, count);
        y = value_dim(y, axis) < g->room ? op_pad(b, y, axis, 0, g->room - value_dim(y, axis)) : y;
    }
    return set_growth(g, y, growth);
}

static bool slice_rule(Grower *g, Call call) {
    Builder *b = g->b;
    if (!input_of(call, 1) || !input_of(call, 2))
        return false;
    int count = (int)value_elements(call.in[1]), axes[MAX_RANK] = {0};
    Ints given = known_ints(b, input_of(call, 3)), steps = known_ints(b, input_of(call, 4));
    given = given.count ? given : first_axes(count);
    if (given.count != count || value_elements(call.in[2]) != count ||
        !all_equal(steps.items, steps.count, 1))
        return false;
    checked_axes(b, given, call.in[0]->shape.rank, axes);
    call.out[0] = call.in[0];
    for (int i = 0; i < count && !build_failed(b); i++)
        call.out[0] =
            slice_axis(g, call.out[0], axes[i], line_at(g, call.in[1], i), line_at(g, call.in[2], i));
    return true;
}

/* Either may grow along `axis`, but not both. */
static Value *join(Grower *g, Value *x, Value *y, int axis) {
    Builder *b = g->b;
    Growth growth = axes_but(g, x, axis);
    Line before = length_of(g, x, axis), length = line_sum(before, length_of(g, y, axis));
    if (x->shape.rank != y->shape.rank || !same_axes(growth, axes_but(g, y, axis)))
        return build_unsupported(b, "its parts do not grow alike");
    const Growth *own = growth_of(g, x);
    if (own->state && own->state->axis == axis && !own->is_continued && length.slope == 1)
        return append_to_state(g, x, y, axis);
    if (length.slope)
        add_growing_axis(g, &growth, axis, length);
    Value *both = op_concat(b, INPUTS(x, y), axis);
    if (!before.slope)
        return set_growth(g, length.slope ? op_slice(b, both, axis, 0, g->room) : both, growth);
    Value *places = op_iota(b, g->room), *beyond = op_sub(b, places, line_value(g, before));
    Value *in_y =
        op_add(b, op_binary(b, "Min", beyond, scalar_int(b, value_dim(y, axis) - 1)), scalar_int(b, g->room));
    places = op_where(b, op_binary(b, "Less", beyond, scalar_int(b, 0)), places, in_y);
    return set_growth(g, op_gather(b, both, places, axis), growth);
}

static bool concat_rule(Grower *g, Call call) {
    Value *joined = NULL;
    for (int i = 0; i < call.node->n_in && !build_failed(g->b); i++) {
        Value *part = call.in[i];
        if (!part || !value_elements(part))
            continue;
        int axis = checked_axis(g->b, attr_int(call.node, "axis", 1), part->shape.rank);
        joined = joined ? join(g, joined, part, axis) : part;
    }
    call.out[0] = joined;
    return true;
}

static bool trilu_rule(Grower *g, Call call) {
    Builder *b = g->b;
    Value *x = call.in[0];
    if (!require_rank(b, x, 2, MAX_RANK))
        return true;
    Line shift = input_of(call, 1) ? line_at(g, call.in[1], 0) : (Line){0};
    Value *diagonal = op_add(b, op_positions(b, x, x->shape.rank - 2), line_value(g, shift));
    Value *is_kept = op_binary(b, attr_int(call.node, "upper", 1) ? "GreaterOrEqual" : "LessOrEqual",
                               op_iota(b, value_dim(x, -1)), diagonal);
    call.out[0] = set_growth(g, op_where(b, is_kept, x, zero_like(b, x)), axes_of(g, x));
    return true;
}

/* How exporters write mask[..., :length] = other. Updates from the padding go to a slice that is then cut. */
static bool scatter_rule(Grower *g, Call call) {
    Builder *b = g->b;
    Value *x = call.in[0], *indices = call.in[1];
    int64_t rows = value_dim(x, 0), outside[MAX_RANK] = {rows};
    int rank = indices->shape.rank;
    if (rank < 1 || value_dim(indices, -1) != x->shape.rank || grows_along(growth_of(g, indices), rank - 1) ||
        !same_axes(axes_of(g, indices), axes_of(g, call.in[2])))
        return false;
    Value *places = op_cast(b, checked_indices(g, x, indices, 0, true), WEFT_INT64);
    Value *dump = constant_ints(b, (Ints){outside, x->shape.rank}), *zero = scalar_int(b, 0);
    places = op_where(b, op_binary(b, "Less", places, zero), op_add(b, places, dump), places);
    for (int axis = 0; axis < rank; axis++) {
        Line length = length_of(g, indices, axis);
        if (length.slope)
            places = op_where(b, op_binary(b, "Less", op_positions(b, indices, axis), line_value(g, length)),
                              places, dump);
    }
    Value *y;
    build_unless_host(b, call.node, INPUTS(op_pad(b, x, 0, 0, 1), places, call.in[2]), 1, &y);
    call.out[0] = set_growth(g, op_slice(b, y, 0, 0, rows), axes_of(g, x));
    return true;
}

static bool is_untouched_cache(Grower *g, const Value *value) {
    const Growth *growth = growth_of(g, value);
    return growth->state && growth->state->axis == 2 && !growth->offsets[2] && !growth->is_continued;
}

static bool grouped_query_rule(Grower *g, Call call) {
    Value *in[GROUPED_INPUTS], *out[3];
    bool fits = true;
    for (int i = 0; i < MAX(call.node->n_in, GROUPED_INPUTS); i++) {
        Value *input = input_of(call, i);
        if (i >= GROUPED_INPUTS)
            fits &= !input;
        else if (in[i] = input, i == PAST_K || i == PAST_V)
            fits &= is_untouched_cache(g, input);
        else if (i == SCORE_BIAS && input)
            fits &= input->shape.rank > 0 && growth_of(g, input)->axes == 1u << (input->shape.rank - 1);
        else
            fits &= !growth_of(g, input)->axes;
    }
    int64_t fresh = value_dim(in[Q], 1);
    fits =
        fits && in[PAST_K] != in[PAST_V] && in[LAST_KEYS] && in[TOTAL] &&
        line_at(g, in[TOTAL], 0).slope == 1 && line_at(g, in[TOTAL], 0).now == g->now + fresh &&
        (!in[SCORE_BIAS] || growing_axis(g, in[SCORE_BIAS], in[SCORE_BIAS]->shape.rank - 1).offset >= fresh);
    if (!fits) {
        build_unsupported(g->b, "its caches are not states, or total_sequence_length is not their length");
        return true;
    }
    in[TOTAL] = g->extent;
    op_cached_attention(g->b, call.node, in, out);
    continue_state(g, in[PAST_K], out[1], fresh);
    continue_state(g, in[PAST_V], out[2], fresh);
    copy_bytes(call.out, out, (size_t)call.n_out * sizeof *out);
    return true;
}

static const struct {
    const char *op;
    bool (*apply)(Grower *g, Call call);
} rules[] = {
    {"Cast", cast_rule},
    {"CastLike", cast_like_rule},
    {"Concat", concat_rule},
    {"ConstantOfShape", stated_shape_rule},
    {"Expand", stated_shape_rule},
    {"Identity", identity_rule},
    {"Range", range_rule},
    {"Reshape", stated_shape_rule},
    {"ScatterND", scatter_rule},
    {"Shape", shape_rule},
    {"Slice", slice_rule},
    {"Trilu", trilu_rule},
    {DOMAIN_MICROSOFT ":GroupQueryAttention", grouped_query_rule},
};

bool apply_growth_rule(Grower *g, Call call) {
    for (size_t i = 0; call.n_out && i < COUNT(rules); i++)
        if (call.node->op == op_named(rules[i].op))
            return rules[i].apply(g, call);
    return false;
}
