/* A reduction is a series of rounds, from the last reduced axis to the first. A round cuts its axis into
 * pieces and leaves one number for each, so a long axis takes several: that gives threads enough to share,
 * and sums the accuracy of a tree. */
#include "ops/math/reduce.h"

enum { WIDEST_STRIP = 1024, FEWEST_ROWS = 64 };

typedef struct {
    Step step; /* from the type that this round reads to the one that it writes */
    const ReduceKernels *kernels;
    Lines lines;
    size_t piece_length, pieces, strip_width, strips;
    size_t units_per_tile, divisor;
} Round;

static Number divided(const Step *step, Number total, size_t divisor) {
    Step division = {FN_DIV, step->type};
    Number by =
        type_is_float(step->type) ? (Number){.real = (double)divisor} : (Number){.integer = (int64_t)divisor};
    combine_numbers(&division, 1, &total, &by);
    return total;
}

static void reduce_any_type(const Step *step, const LineGroup *s) {
    Number totals[NUMBERS_AT_ONCE], row[NUMBERS_AT_ONCE],
        neutral = neutral_number(step->function, step->type);
    for (size_t column = 0; column < s->width; column += NUMBERS_AT_ONCE) {
        size_t count = MIN(s->width - column, NUMBERS_AT_ONCE);
        for (size_t i = 0; i < count; i++)
            totals[i] = neutral;
        for (size_t r = 0; r < s->length; r++) {
            for (size_t i = 0; s->stride == 1 && i < count; i++)
                load_numbers(step->type, s->x, (column + i) * s->length + r, 1, &row[i]);
            if (s->stride > 1)
                load_numbers(step->type, s->x, r * s->stride + column, count, row);
            combine_numbers(step, count, totals, row);
        }
        for (size_t i = 0; s->divisor != 1 && i < count; i++)
            totals[i] = divided(step, totals[i], s->divisor);
        store_numbers(step->result_type, s->y, column, count, totals);
    }
}

static size_t count_units(const Round *r) {
    return r->lines.outer * r->pieces * r->strips;
}

static void round_tile(const Tile *tile) {
    const Round *r = tile->args;
    size_t from_size = weft_type_size(r->step.type), to_size = weft_type_size(r->step.result_type);
    size_t inner = r->lines.inner, length = r->lines.length;
    Range units = tile_range(tile->index, r->units_per_tile, count_units(r));
    for (size_t unit = units.first; unit < units.end; unit++) {
        size_t result_row = unit / r->strips, outer = result_row / r->pieces;
        Range rows = tile_range(result_row % r->pieces, r->piece_length, length);
        Range columns = tile_range(unit % r->strips, r->strip_width, inner);
        size_t first = (outer * length + rows.first) * inner + columns.first;
        LineGroup strip = {
            .x = length ? (const char *)tile->in[0] + first * from_size : NULL,
            .y = (char *)tile->out[0] + (result_row * inner + columns.first) * to_size,
            .length = rows.end - rows.first,
            .width = columns.end - columns.first,
            .stride = inner,
            .divisor = r->divisor,
        };
        if (inner == 1 && r->pieces == 1) { /* the tile's lines follow one another */
            strip.width = units.end - unit;
            unit = units.end;
        }
        if (r->step.type == WEFT_FLOAT32 && length)
            r->kernels->reduce(r->step.function, &strip);
        else
            reduce_any_type(&r->step, &strip);
    }
}

static Round plan_round(Lines lines) {
    Round r = {.lines = lines, .strip_width = MIN(lines.inner, WIDEST_STRIP), .divisor = 1};
    r.strips = CEIL_DIV(lines.inner, r.strip_width);
    r.piece_length = MAX(2 * items_per_tile(r.strip_width), FEWEST_ROWS);
    r.pieces = MAX(CEIL_DIV(lines.length, r.piece_length), 1);
    r.units_per_tile = items_per_tile(MIN(lines.length, r.piece_length) * r.strip_width / 2);
    return r;
}

/* Takes the last run of reduced axes out of `shape` and `axes`. Axes of size 1 do not end a run. */
static Lines take_last_run(Shape *shape, uint32_t *axes) {
    int end = shape->rank;
    while (!(*axes >> (end - 1) & 1))
        end--;
    int first = end;
    while (first > 0 && (*axes >> (first - 1) & 1 || shape->dims[first - 1] == 1))
        first--;
    Lines lines = {(size_t)shape_product(shape, 0, first), (size_t)shape_product(shape, first, end),
                   (size_t)shape_product(shape, end, shape->rank)};
    for (int axis = first; axis < end; axis++)
        shape->dims[axis] = 1;
    *axes &= (1u << first) - 1;
    return lines;
}

/* Sums of integers keep all their bits between rounds, for the sake of a mean. */
static WeftType type_between_rounds(WeftType type, Function function) {
    bool widens = function == FN_ADD && !type_is_float(type);
    return !widens ? type : type_in(type, TYPES_SIGNED) ? WEFT_INT64 : WEFT_UINT64;
}

WeftStatus reduction_lower(Lowering *l, const Node *node) {
    const Reduction *reduction = node->params;
    const Value *x = node->in[0], *y = node->out[0];
    size_t results = (size_t)value_elements(y), terms = (size_t)value_elements(x) / results;
    if (terms == 1)
        return lower_as_view(l, node);
    Shape shape = x->shape;
    uint32_t axes = 0;
    for (int axis = 0; terms && axis < shape.rank; axis++)
        axes |= shape.dims[axis] > 1 ? reduction->axes & 1u << axis : 0;
    Lines lines = terms ? take_last_run(&shape, &axes) : (Lines){1, 0, results};
    Slot *from = slot_of(l, x);
    WeftType type = x->type, between = type_between_rounds(type, reduction->function);
    for (;; type = between) {
        Round round = plan_round(lines);
        bool is_last = round.pieces == 1 && !axes;
        round.step = (Step){reduction->function, type, is_last ? y->type : between};
        round.kernels = PICK_KERNELS(reduce_kernels, l->isa);
        round.divisor = is_last && reduction->is_mean ? terms : 1;
        size_t bytes = lines.outer * round.pieces * lines.inner * weft_type_size(between);
        Slot *to = is_last ? slot_of(l, y) : slot_temporary(l, bytes);
        TRY(emit(l, (Task){round_tile, CEIL_DIV(count_units(&round), round.units_per_tile), ARGS(round),
                           .in = SLOTS(from), .out = SLOTS(to),
                           .flops = (double)(lines.outer * lines.length * lines.inner)}));
        if (is_last)
            return WEFT_OK;
        from = to;
        lines =
            round.pieces > 1 ? (Lines){lines.outer, round.pieces, lines.inner} : take_last_run(&shape, &axes);
    }
}
