/* The Recurrence primitive and its gradient. A tile takes some sequences of one direction through time, so
 * directions run side by side. A single large recurrence is instead a task for each step, cut by hidden
 * units. */
#include "ops/linear/recurrence.h"
#include "ir/axes.h"
#include "ir/formulas.h"
#include "ir/lowering/operands.h"
#include "ops/linear/linear.h"
#include "pool/float_mode.h"

enum {
    TILE_SEQUENCES = 6,
    SHARED_STEP = 1 << 17, /* weights from which a step is worth sharing between workers */
    MOST_STEP_TASKS = 2048,
};

typedef struct {
    Recurrence r;
    const CellKernels *kernels;
    size_t size; /* of an element */
    Factor factor;
    Packing packing;
    Range steps;
    size_t tile_units;
} Args;

static char *element(const Args *args, const void *data, size_t index) {
    return data ? (char *)data + index * args->size : NULL;
}

/* Some rows of `a` times the columns `n`, at most a panel, of one matrix of the weights. */
typedef struct {
    const void *weights;
    size_t matrix, rows;
    Range n;
    const void *a;
    size_t a_stride;
    void *c;
    size_t c_stride;
    bool accumulate;
} StepProduct;

static void multiply_doubles(const Factor *f, const StepProduct *p) {
    const double *weights = (const double *)p->weights + stack_offset(&f->stack, p->matrix);
    for (size_t row = 0; row < p->rows; row++)
        for (size_t n = p->n.first; n < p->n.end; n++) {
            double *c = (double *)p->c + row * p->c_stride + n - p->n.first, sum = p->accumulate ? *c : 0;
            for (size_t k = 0; k < f->depth; k++)
                sum += ((const double *)p->a)[row * p->a_stride + k] *
                       weights[k * f->stack.row_stride + n * f->stack.column_stride];
            *c = sum;
        }
}

static void multiply_step(const Args *args, const StepProduct *p) {
    const Packing *packing = &args->packing;
    if (args->size == sizeof(double)) {
        multiply_doubles(&args->factor, p);
        return;
    }
    for (size_t block = 0; block < packing->n_blocks; block++) {
        Range k = packing_block(packing, block);
        packing->multiplier->multiply(
            &(PanelProduct){p->rows, p->n.end - p->n.first, k.end - k.first,
                            .a = {(const float *)p->a + k.first, p->a_stride, 1},
                            .panel = (const char *)p->weights + p->matrix * packing->bytes +
                                     packing_offset(packing, block, p->n.first),
                            .out = {p->c, p->c_stride, p->accumulate || block > 0}});
    }
}

/* What a tile works on. */
typedef struct {
    size_t direction;
    Range sequences, units;
} Part;

static size_t count_parts(const Args *args) {
    return args->r.directions * CEIL_DIV(args->r.batch, TILE_SEQUENCES) *
           CEIL_DIV(args->r.hidden, args->tile_units);
}

static Part part_of(const Args *args, size_t index) {
    size_t cuts = CEIL_DIV(args->r.hidden, args->tile_units),
           groups = CEIL_DIV(args->r.batch, TILE_SEQUENCES);
    return (Part){index / cuts / groups,
                  tile_range(index / cuts % groups, CEIL_DIV(args->r.batch, groups), args->r.batch),
                  tile_range(index % cuts, args->tile_units, args->r.hidden)};
}

static size_t time_of(const Recurrence *r, size_t direction, size_t step) {
    return runs_backwards(r, direction) ? r->steps - 1 - step : step;
}

/* The row of a [T,B,D,...] tensor. */
static size_t row_of(const Recurrence *r, size_t time, size_t sequence, size_t direction) {
    return (time * r->batch + sequence) * r->directions + direction;
}

static bool has_ended(const int32_t *lengths, size_t sequence, size_t time) {
    return lengths && time >= (size_t)lengths[sequence];
}

/* Every other step goes through the weights backwards: those used last are still in the cache. */
static Range panel_at(const Args *args, Range units, size_t step, size_t turn) {
    size_t width = args->packing.multiplier->panel_columns, count = CEIL_DIV(units.end - units.first, width);
    return tile_range(units.first / width + (step % 2 ? count - 1 - turn : turn), width, units.end);
}

/* ---- Forward ---- */

enum { SPARE_H = RECURRENCE_OUTPUTS }; /* the task's last output: steps write it and LAST_H in turn */

static void *state_after(const Tile *tile, size_t step) {
    const Args *args = tile->args;
    return tile->out[(args->r.steps - step) % 2 ? RECURRENCE_LAST_H : SPARE_H];
}

static const void *state_before(const Tile *tile, size_t step) {
    return step ? state_after(tile, step - 1) : tile->in[RECURRENCE_H];
}

static void update_units(const Tile *tile, size_t direction, size_t sequence, size_t step, Range n,
                         const void *recurrent) {
    const Args *args = tile->args;
    const Recurrence *r = &args->r;
    size_t time = time_of(r, direction, step), row = row_of(r, time, sequence, direction) * r->hidden;
    size_t state = (direction * r->batch + sequence) * r->hidden + n.first,
           bytes = (n.end - n.first) * args->size;
    bool has_c = r->kind == CELL_LSTM;
    CellStep s = {
        .units = n.end - n.first,
        .hidden = r->hidden,
        .input = element(args, tile->in[RECURRENCE_INPUT], row * cell_gates(r->kind) + n.first),
        .recurrent = recurrent,
        .h_before = element(args, state_before(tile, step), state),
        .extra = element(args, has_c && step ? tile->out[RECURRENCE_LAST_C] : tile->in[RECURRENCE_EXTRA],
                         has_c ? state : direction * r->hidden + n.first),
        .h = element(args, state_after(tile, step), state),
        .c = element(args, tile->out[RECURRENCE_LAST_C], state),
        .saved = element(args, tile->out[RECURRENCE_SAVED], row * cell_saved(r->kind) + n.first),
    };
    void *y = element(args, tile->out[RECURRENCE_Y], row + n.first);
    if (!has_ended(tile->in[RECURRENCE_LENGTHS], sequence, time)) {
        args->kernels->forward[r->kind](&s);
        memcpy(y, s.h, bytes);
        return;
    }
    memset(y, 0, bytes);
    memcpy(s.h, s.h_before, bytes);
    if (has_c)
        memmove(s.c, s.extra, bytes);
    if (s.saved)
        memset(s.saved, 0, bytes);
}

static void step_panel(const Tile *tile, const Part *part, size_t step, Range n) {
    const Args *args = tile->args;
    const Recurrence *r = &args->r;
    size_t gates = cell_gates(r->kind), units = n.end - n.first,
           rows = part->sequences.end - part->sequences.first;
    const void *h = element(args, state_before(tile, step),
                            (part->direction * r->batch + part->sequences.first) * r->hidden);
    for (size_t turn = 0; turn < gates; turn++) {
        size_t gate = step % 2 ? gates - 1 - turn : turn;
        multiply_step(args, &(StepProduct){
                                .weights = tile->in[RECURRENCE_R],
                                .matrix = part->direction * gates + gate,
                                .rows = rows,
                                .n = n,
                                .a = h,
                                .a_stride = r->hidden,
                                .c = element(args, tile->scratch, gate * units),
                                .c_stride = gates * units,
                            });
    }
    for (size_t row = 0; row < rows; row++)
        update_units(tile, part->direction, part->sequences.first + row, step, n,
                     element(args, tile->scratch, row * gates * units));
}

static void forward_tile(const Tile *tile) {
    const Args *args = tile->args;
    FLUSH_DENORMALS_IF(args->size == sizeof(float));
    Part part = part_of(args, tile->index);
    const int32_t *lengths = tile->in[RECURRENCE_LENGTHS];
    for (size_t i = part.sequences.first; lengths && i < part.sequences.end; i++)
        if (lengths[i] < 0 || lengths[i] > args->r.steps)
            tile_fail(tile, "sequence_lens has %d, but there are %d steps", lengths[i], (int)args->r.steps);
    size_t panels = CEIL_DIV(part.units.end - part.units.first, args->packing.multiplier->panel_columns);
    for (size_t step = args->steps.first; step < args->steps.end; step++)
        for (size_t turn = 0; turn < panels; turn++)
            step_panel(tile, &part, step, panel_at(args, part.units, step, turn));
}

Factor recurrence_factor(const Recurrence *r) {
    int64_t matrices = r->directions * cell_gates(r->kind);
    return (Factor){
        matrices, r->hidden, r->hidden, {0, 1, r->hidden, {1, {{matrices, r->hidden * r->hidden}}}}};
}

static Args args_for(Lowering *l, const Node *node, Factor factor) {
    const Recurrence *r = attr_bytes(node, "recurrence");
    WeftType type = node->in[0]->type;
    return (Args){
        .r = *r,
        .kernels = type == WEFT_FLOAT64 ? &cell_kernels_float64 : PICK_KERNELS(cell_kernels, l->isa),
        .size = weft_type_size(type),
        .factor = factor,
        .packing = packing_for(&factor, l->isa),
        .steps = {0, r->steps},
        .tile_units = r->hidden,
    };
}

/* The node's inputs, with R packed. */
static WeftStatus gather_inputs(Lowering *l, const Node *node, const Args *args, Slot *in[], int count) {
    all_slots(l, node, count, in);
    if (node->in[RECURRENCE_R]->type != WEFT_FLOAT32)
        return WEFT_OK;
    Slot *source = in[RECURRENCE_R];
    in[RECURRENCE_R] = slot_temporary(l, args->factor.batches * args->packing.bytes);
    return emit_packing(l, &args->factor, source, in[RECURRENCE_R]);
}

static double flops_of(const Args *args) {
    const Recurrence *r = &args->r;
    return 2.0 * (args->steps.end - args->steps.first) * r->batch * r->directions * cell_gates(r->kind) *
           r->hidden * r->hidden;
}

static WeftStatus forward_lower(Lowering *l, const Node *node) {
    Args args = args_for(l, node, recurrence_factor(attr_bytes(node, "recurrence")));
    const Recurrence *r = &args.r;
    size_t gates = cell_gates(r->kind), width = args.packing.multiplier->panel_columns;
    Slot *in[RECURRENCE_INPUTS], *out[SPARE_H + 1] = {0};
    TRY(gather_inputs(l, node, &args, in, RECURRENCE_INPUTS));
    for (int i = 0; i < RECURRENCE_OUTPUTS; i++)
        if (value_elements(node->out[i]) && (i != RECURRENCE_SAVED || value_is_used(node->out[i])))
            out[i] = slot_of(l, node->out[i]);
    out[SPARE_H] = slot_temporary(l, value_bytes(node->out[RECURRENCE_LAST_H]));

    if (count_parts(&args) == 1 && gates * r->hidden * r->hidden >= SHARED_STEP &&
        r->steps <= MOST_STEP_TASKS) {
        args.tile_units = 64;
        args.steps.end = 1;
    }
    for (;; args.steps.first++, args.steps.end++) {
        TRY(emit(l, (Task){
                        .function = forward_tile,
                        .tiles = count_parts(&args),
                        ARGS(args),
                        .scratch_bytes = TILE_SEQUENCES * gates * width * args.size,
                        .in = {in, COUNT(in)},
                        .out = {out, COUNT(out)},
                        .flops = flops_of(&args),
                    }));
        if (args.steps.end == (size_t)r->steps)
            break;
        for (size_t i = 0; i < COUNT(out); i++)
            out[i] = out[i] ? slot_overwriting(l, out[i]) : NULL;
    }
    for (int i = 0; args.steps.first && i < RECURRENCE_OUTPUTS; i++)
        if (out[i])
            slot_assign(l, node->out[i], l->replica, out[i]);
    return WEFT_OK;
}

static Shape sequence_shape(const Recurrence *r, int64_t per_unit) {
    return SHAPE(r->steps, r->batch, r->directions, per_unit * r->hidden);
}

static Shape state_shape(const Recurrence *r, bool exists) {
    return SHAPE(r->directions, r->batch, exists ? r->hidden : 0);
}

static void forward_infer(Builder *b, Node *node) {
    const Recurrence *r = attr_bytes(node, "recurrence");
    WeftType type = node->in[0]->type;
    set_output(node, RECURRENCE_Y, type, sequence_shape(r, 1));
    set_output(node, RECURRENCE_LAST_H, type, state_shape(r, true));
    set_output(node, RECURRENCE_LAST_C, type, state_shape(r, r->kind == CELL_LSTM));
    set_output(node, RECURRENCE_SAVED, type, sequence_shape(r, cell_saved(r->kind)));
}

void build_recurrence(Builder *b, const Recurrence *r, Value *const in[RECURRENCE_INPUTS],
                      Value *out[RECURRENCE_OUTPUTS]) {
    build_many(b, "Recurrence", (Values){in, RECURRENCE_INPUTS},
               ATTRS(bytes_attr("recurrence", r, sizeof *r)), RECURRENCE_OUTPUTS, out);
}

/* ---- Backward ---- */

enum { BACK_SAVED, BACK_R = RECURRENCE_R, BACK_DY, BACK_DH, BACK_DC, BACK_LENGTHS, BACK_INPUTS };
enum { D_INPUT, D_RECURRENT, D_H, D_C, BACK_OUTPUTS }; /* the second is empty but for a GRU */

static void *d_recurrent_of(const Tile *tile) {
    return tile->out[((const Args *)tile->args)->r.kind == CELL_GRU ? D_RECURRENT : D_INPUT];
}

static void step_backward(const Tile *tile, size_t direction, size_t sequence, size_t time) {
    const Args *args = tile->args;
    const Recurrence *r = &args->r;
    size_t row = row_of(r, time, sequence, direction) * r->hidden, gates = cell_gates(r->kind);
    size_t state = (direction * r->batch + sequence) * r->hidden;
    CellStepBackward s = {
        .hidden = r->hidden,
        .saved = element(args, tile->in[BACK_SAVED], row * cell_saved(r->kind)),
        .dy = element(args, tile->in[BACK_DY], row),
        .dh = element(args, tile->out[D_H], state),
        .dc = r->kind == CELL_LSTM ? element(args, tile->out[D_C], state) : NULL,
        .d_input = element(args, tile->out[D_INPUT], row * gates),
        .d_recurrent = element(args, d_recurrent_of(tile), row * gates),
    };
    if (has_ended(tile->in[BACK_LENGTHS], sequence, time)) {
        memset(s.d_input, 0, gates * r->hidden * args->size);
        memset(s.d_recurrent, 0, gates * r->hidden * args->size);
    } else {
        args->kernels->backward[r->kind](&s);
    }
}

static void backward_tile(const Tile *tile) {
    const Args *args = tile->args;
    FLUSH_DENORMALS_IF(args->size == sizeof(float));
    const Recurrence *r = &args->r;
    Part part = part_of(args, tile->index);
    size_t rows = part.sequences.end - part.sequences.first, depth = args->factor.depth;
    size_t state = (part.direction * r->batch + part.sequences.first) * r->hidden,
           bytes = rows * r->hidden * args->size;
    copy_bytes(element(args, tile->out[D_H], state), element(args, tile->in[BACK_DH], state), bytes);
    if (r->kind == CELL_LSTM)
        copy_bytes(element(args, tile->out[D_C], state), element(args, tile->in[BACK_DC], state), bytes);
    for (size_t step = r->steps; step-- > 0;) {
        size_t time = time_of(r, part.direction, step);
        for (size_t sequence = part.sequences.first; sequence < part.sequences.end; sequence++)
            step_backward(tile, part.direction, sequence, time);
        const void *d = element(args, d_recurrent_of(tile),
                                row_of(r, time, part.sequences.first, part.direction) * depth);
        for (size_t turn = 0; turn < CEIL_DIV(r->hidden, args->packing.multiplier->panel_columns); turn++) {
            Range n = panel_at(args, part.units, step, turn);
            multiply_step(args, &(StepProduct){
                                    .weights = tile->in[BACK_R],
                                    .matrix = part.direction,
                                    .rows = rows,
                                    .n = n,
                                    .a = d,
                                    .a_stride = r->directions * depth,
                                    .c = element(args, tile->out[D_H], state + n.first),
                                    .c_stride = r->hidden,
                                    .accumulate = true,
                                });
        }
    }
}

static WeftStatus backward_lower(Lowering *l, const Node *node) {
    const Recurrence *r = attr_bytes(node, "recurrence");
    int64_t depth = cell_gates(r->kind) * r->hidden;
    Stack stack = {0, r->hidden, 1, {1, {{r->directions, depth * r->hidden}}}};
    Args args = args_for(l, node, (Factor){r->directions, depth, r->hidden, stack});
    Slot *in[BACK_INPUTS];
    TRY(gather_inputs(l, node, &args, in, BACK_INPUTS));
    return emit(l, (Task){backward_tile, count_parts(&args), ARGS(args), .in = {in, COUNT(in)},
                          .flops = flops_of(&args)});
}

static void backward_infer(Builder *b, Node *node) {
    const Recurrence *r = attr_bytes(node, "recurrence");
    WeftType type = node->in[0]->type;
    set_output(node, D_INPUT, type, sequence_shape(r, cell_gates(r->kind)));
    set_output(node, D_RECURRENT, type, sequence_shape(r, r->kind == CELL_GRU ? cell_gates(r->kind) : 0));
    set_output(node, D_H, type, state_shape(r, true));
    set_output(node, D_C, type, state_shape(r, r->kind == CELL_LSTM));
}

/* [T,B,D,N] as D matrices of T B rows. */
static Value *by_direction(Builder *b, const Recurrence *r, Value *x) {
    return op_swap_axes(b, op_reshape(b, x, SHAPE(r->steps * r->batch, r->directions, value_dim(x, -1))), 0,
                        1);
}

static Value *recurrence_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    const Recurrence *r = attr_bytes(node, "recurrence");
    Value *saved = node->out[RECURRENCE_SAVED], *d[BACK_OUTPUTS];
    Value *in[BACK_INPUTS] = {saved,
                              node->in[RECURRENCE_R], [BACK_LENGTHS] = node_input(node, RECURRENCE_LENGTHS)};
    for (int i = 0; i < RECURRENCE_SAVED; i++)
        in[BACK_DY + i] = dy[i] ? dy[i] : op_full(b, saved->type, node->out[i]->shape, 0);
    build_many(b, "RecurrenceBackward", (Values){in, BACK_INPUTS},
               ATTRS(bytes_attr("recurrence", r, sizeof *r)), BACK_OUTPUTS, d);
    Value *d_recurrent = d[r->kind == CELL_GRU ? D_RECURRENT : D_INPUT];
    switch (input) {
    case RECURRENCE_INPUT:
        return d[D_INPUT];
    case RECURRENCE_R:
        return op_matmul(b, op_swap_axes(b, by_direction(b, r, d_recurrent), 1, 2),
                         by_direction(b, r, op_slice(b, saved, 3, 0, r->hidden)));
    case RECURRENCE_H:
        return d[D_H];
    default:
        if (r->kind == CELL_LSTM)
            return d[D_C];
        return op_reduce(b, "ReduceSum", op_slice(b, d_recurrent, 3, 2 * r->hidden, 3 * r->hidden),
                         INTS(0, 1), false);
    }
}

/* Sequences are on axis 1 of all that has them, but for their lengths. */
static int recurrence_axis(const Node *node, const AxisQuestion *q) {
    bool has_sequences = q->input == RECURRENCE_INPUT || node->in[q->input]->shape.rank == 3;
    if (q->input == RECURRENCE_LENGTHS)
        return 1;
    return q->input != RECURRENCE_R && has_sequences && q->axis == 1 ? 1 : AXIS_MIXED;
}

const OpDef recurrence_ops[] = {
    {"Recurrence", DOMAIN_WEFT, .inputs = {3, RECURRENCE_INPUTS}, .outputs = RECURRENCE_OUTPUTS,
     .infer = forward_infer, .lower = forward_lower, .grad = recurrence_grad,
     .packs = INPUT_BIT(RECURRENCE_R), .carry_axis = recurrence_axis},
    {"RecurrenceBackward", DOMAIN_WEFT, .inputs = {5, BACK_INPUTS}, .outputs = BACK_OUTPUTS,
     .infer = backward_infer, .lower = backward_lower},
    {0},
};
