/* WeightUpdate: the steps of an UpdatePass, over tiles of its tensors. */
#include "ir/builder.h"
#include "ir/lowering/cutting.h"
#include "ir/numbers.h"
#include "ir/slicing.h"
#include "ops/update/updates.h"
#include "pool/float_mode.h"
#include <math.h>

enum { ELEMENTS_PER_TILE = 1 << 15, PAGE = 4096 / sizeof(float) };

typedef struct {
    UpdatePass pass;
    WeftType in_types[MOST_OPERANDS];
    size_t elements, per_tile, rows, n_indices;
    const TrainKernels *kernels; /* NULL unless every tensor is float32 */
} WeightUpdate;

typedef struct {
    Step items[MOST_MEMBERS * MOST_MEMBER_STEPS];
    int count;
} Steps;

static void cook_steps(const Tile *tile, Steps *steps) {
    const WeightUpdate *update = tile->args;
    Cooking op = {.next = steps->items};
    for (int m = 0; m < update->pass.n_members; m++) {
        const struct Member *member = &update->pass.members[m];
        const Recipe *recipe = &recipes[member->recipe];
        for (int i = 0; i < MOST_MEMBER_INPUTS; i++) {
            int in = op.in[i] = (int)member->in[i];
            if (in != ABSENT && !(recipe->tensors & INPUT_BIT(i)))
                op.number[i] = load_double(update->in_types[in], tile->in[in], 0);
        }
        op.out = (int)member->out;
        memcpy(op.attribute, member->attribute, sizeof op.attribute);
        bool is_gated = op.out == op.in[0] && op.in[GATE_INPUT] != ABSENT;
        if (!is_gated || op.number[GATE_INPUT] != 0)
            recipe->cook(&op);
    }
    steps->count = (int)(op.next - steps->items);
}

/* ---- Float32 ---- */

typedef struct {
    float temporaries[MOST_REGISTERS][STEP_BLOCK];
    float stand_ins[MOST_OVERWRITTEN][PAGE]; /* these two only for a sparse gradient */
    float gradient[ELEMENTS_PER_TILE];
} Scratch;

/* The tile's part of a sparse gradient. Rows are added in the order of their indices' positions. */
static void scatter_rows(const Tile *tile, Range range, float *dense) {
    const WeightUpdate *update = tile->args;
    const UpdatePass *pass = &update->pass;
    const float *rows = tile->in[pass->registers[pass->sparse_register].input];
    size_t width = (size_t)pass->width;
    int64_t indices[256];
    memset(dense, 0, (range.end - range.first) * sizeof *dense);
    for (size_t first = 0; first < update->n_indices; first += COUNT(indices)) {
        size_t count = MIN(COUNT(indices), update->n_indices - first);
        load_ints(update->in_types[pass->sparse_indices], tile->in[pass->sparse_indices], first, count,
                  indices);
        for (size_t i = 0; i < count; i++) {
            size_t row =
                (size_t)indices[i] + (size_t)((indices[i] < 0 ? pass->table_rows : 0) - pass->first_row);
            if (row >= update->rows)
                continue;
            const float *from = rows + (first + i) * width;
            for (size_t k = MAX(row * width, range.first); k < MIN((row + 1) * width, range.end); k++)
                dense[k - range.first] += from[k - row * width];
        }
    }
}

static bool is_zero(const float *x, size_t count) {
    static const float zeros[PAGE];
    return memcmp((const void *)x, (const void *)zeros, count * sizeof *x) == 0;
}

/* The state of the rows that no sample has used yet is zero, and stays so. As long as such a page is only
 * read, it takes no memory; so it is updated in a stand-in, which is written back if it has changed. */
static void run_sparing_zero_pages(const WeightUpdate *update, const Steps *steps, const Register *registers,
                                   Scratch *scratch, size_t count) {
    const UpdatePass *pass = &update->pass;
    memset(scratch->stand_ins, 0, sizeof scratch->stand_ins);
    for (size_t first = 0; first < count; first += PAGE) {
        size_t n = MIN(count - first, PAGE);
        Register page[MOST_REGISTERS];
        for (int i = 0; i < pass->n_registers; i++) {
            int output = (int)pass->registers[i].output;
            page[i] = registers[i];
            page[i].data += page[i].is_temporary ? 0 : first;
            if (output != ABSENT && output < MOST_OVERWRITTEN && is_zero(page[i].data, n))
                page[i].data = scratch->stand_ins[output];
        }
        update->kernels->run_steps(steps->items, steps->count, page, n);
        for (int i = 0; i < pass->n_registers; i++)
            if (!page[i].is_temporary && page[i].data != registers[i].data + first &&
                !is_zero(page[i].data, n)) {
                memcpy(registers[i].data + first, page[i].data, n * sizeof(float));
                memset(page[i].data, 0, n * sizeof(float));
            }
    }
}

static void float_tile(const Tile *tile) {
    FLUSH_DENORMALS();
    const WeightUpdate *update = tile->args;
    const UpdatePass *pass = &update->pass;
    Range range = tile_range(tile->index, update->per_tile, update->elements);
    Scratch *scratch = tile->scratch;
    Register registers[MOST_REGISTERS];
    for (int i = 0; i < pass->n_registers; i++) {
        struct Place place = pass->registers[i];
        if (i == pass->sparse_register)
            registers[i] = (Register){scratch->gradient};
        else if (place.output != ABSENT)
            registers[i] = (Register){(float *)tile->out[place.output] + range.first};
        else if (place.input != ABSENT)
            registers[i] = (Register){(float *)tile->in[place.input] + range.first};
        else
            registers[i] = (Register){scratch->temporaries[i], .is_temporary = true};
    }
    Steps steps;
    cook_steps(tile, &steps);
    if (pass->sparse_register == ABSENT) {
        update->kernels->run_steps(steps.items, steps.count, registers, range.end - range.first);
    } else {
        scatter_rows(tile, range, scratch->gradient);
        run_sparing_zero_pages(update, &steps, registers, scratch, range.end - range.first);
    }
}

/* ---- Any other types, in double ---- */

static double step_number(const Step *step, double a, double x) {
    switch (step->kind) {
    case STEP_LINEAR:
        return step->p * a + step->q * x;
    case STEP_SQUARE:
        return step->p * a + step->q * x * x;
    case STEP_LARGEST:
        return MAX(step->p * a, fabs(x) + step->s);
    case STEP_OVER:
        return step->p * a / (x + step->s);
    case STEP_OVER_ROOT:
        return step->p * a / (sqrt(step->q * x + step->r) + step->s);
    case STEP_TIMES_ROOT:
        return a * sqrt(x + step->r);
    default:
        return 0;
    }
}

static void generic_block(const Tile *tile, const Steps *steps, size_t first, size_t count) {
    const WeightUpdate *update = tile->args;
    const UpdatePass *pass = &update->pass;
    double(*registers)[STEP_BLOCK] = tile->scratch;
    for (int i = 0; i < pass->n_registers; i++) {
        int input = (int)pass->registers[i].input;
        if (input != ABSENT)
            load_doubles(update->in_types[input], tile->in[input], first, count, registers[i]);
    }
    for (const Step *step = steps->items; step < steps->items + steps->count; step++)
        for (size_t k = 0; k < count; k++)
            registers[step->out][k] = step_number(step, registers[step->a][k], registers[step->x][k]);
    for (int i = 0; i < pass->n_registers; i++) {
        int output = (int)pass->registers[i].output;
        if (output == ABSENT)
            continue;
        WeftType type = output < MOST_OVERWRITTEN ? update->in_types[output]
                                                  : pass->fresh_types[output - MOST_OVERWRITTEN];
        store_doubles(type, tile->out[output], first, count, registers[i]);
    }
}

static void generic_tile(const Tile *tile) {
    const WeightUpdate *update = tile->args;
    Range range = tile_range(tile->index, update->per_tile, update->elements);
    Steps steps;
    cook_steps(tile, &steps);
    for (size_t first = range.first; first < range.end; first += STEP_BLOCK)
        generic_block(tile, &steps, first, MIN(STEP_BLOCK, range.end - first));
}

/* ---- The operator ---- */

static Shape shape_of(const Node *node) {
    return *(const Shape *)node->params;
}

static void weight_update_infer(Builder *b, Node *node) {
    Shape *shape = node->params = BUILD_NEW(b, Shape, 1);
    if (!shape)
        return;
    *shape = checked_shape(b, attr_ints(node, "shape"));
    const UpdatePass *pass = attr_bytes(node, "pass");
    for (int i = 0; i < node->n_out; i++) {
        const Value *old = i < MOST_OVERWRITTEN ? node_input(node, i) : NULL;
        if (old)
            set_output(node, i, old->type, old->shape);
        else if (i < MOST_OVERWRITTEN)
            set_output(node, i, WEFT_FLOAT32, SHAPE(0));
        else
            set_output(node, i, pass->fresh_types[i - MOST_OVERWRITTEN], shape_of(node));
    }
}

static bool is_all_float32(const Node *node, const UpdatePass *pass) {
    for (int i = 0; i < pass->n_registers; i++) {
        struct Place place = pass->registers[i];
        if ((place.input != ABSENT && node->in[place.input]->type != WEFT_FLOAT32) ||
            (place.output != ABSENT && node->out[place.output]->type != WEFT_FLOAT32))
            return false;
    }
    return true;
}

static WeftStatus weight_update_lower(Lowering *l, const Node *node) {
    WeightUpdate update = {*(const UpdatePass *)attr_bytes(node, "pass")};
    const UpdatePass *pass = &update.pass;
    Shape shape = shape_of(node);
    update.elements = (size_t)shape_elements(&shape);
    update.per_tile = PAGE * finer_items(l, CEIL_DIV(update.elements, PAGE), ELEMENTS_PER_TILE / PAGE,
                                         PAGE * sizeof(float) * (size_t)pass->n_registers);
    update.rows = (size_t)shape.dims[0];
    for (int i = 0; i < node->n_in; i++)
        update.in_types[i] = node->in[i] ? node->in[i]->type : WEFT_UNDEFINED;
    if (is_all_float32(node, pass))
        update.kernels = PICK_KERNELS(train_kernels, l->isa);
    size_t scratch = sizeof(double[MOST_REGISTERS][STEP_BLOCK]);
    if (pass->sparse_register != ABSENT) {
        update.n_indices = (size_t)value_elements(node->in[pass->sparse_indices]);
        scratch = sizeof(Scratch);
    }
    return emit(l, (Task){update.kernels ? float_tile : generic_tile,
                          CEIL_DIV(update.elements, update.per_tile), ARGS(update), .scratch_bytes = scratch,
                          .flops = 3.0 * pass->n_members * (double)update.elements});
}

/* Each row is updated on its own. A sparse gradient stays whole, and each slice picks its rows. */
static bool plan_update_slices(const Node *node, int asked, int64_t rows, Cutting *cutting) {
    const UpdatePass *pass = attr_bytes(node, "pass");
    Shape shape = shape_of(node);
    *cutting = (Cutting){.cuts_outputs = true};
    for (int i = 0; i < pass->n_registers; i++) {
        int input = (int)pass->registers[i].input;
        if (input == ABSENT || i == pass->sparse_register)
            continue;
        if (input >= 32 || value_elements(node->in[input]) != shape_elements(&shape))
            return false;
        cutting->inputs |= INPUT_BIT(input);
    }
    return shape.rank > 0 && shape.dims[0] % rows == 0;
}

static void build_update_slice(Builder *b, const SliceCall *call, Value *out[]) {
    UpdatePass pass = *(const UpdatePass *)attr_bytes(call->node, "pass");
    Shape shape = shape_of(call->node);
    pass.first_row += slice_among(call->slice, shape.dims[0]).first;
    shape = shape_of_slice(shape, call->slice);
    build_many(b, "WeightUpdate", call->in,
               ATTRS(bytes_attr("pass", &pass, sizeof pass), ints_attr("shape", shape_dims(&shape))),
               call->node->n_out, out);
}

const OpDef weight_update_ops[] = {
    {"WeightUpdate", DOMAIN_WEFT, .inputs = {0, MOST_OPERANDS}, .outputs = MOST_OVERWRITTEN + MOST_FRESH,
     .infer = weight_update_infer, .lower = weight_update_lower,
     .slicing = &(const Slicing){plan_update_slices, build_update_slice},
     .overwrites = INPUT_BIT(MOST_OVERWRITTEN) - 1},
    {0},
};
