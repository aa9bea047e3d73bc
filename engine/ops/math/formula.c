#include "ops/math/formula.h"
#include "ir/lowering/cutting.h"
#include "kernels/math/block.h"

enum {
    BLOCK_ELEMENTS = 1024, /* so that what passes from step to step stays in the first-level cache */
    BLOCK_BYTES = BLOCK_ELEMENTS * sizeof(Number) + 5 * CACHE_LINE, /* staggered, to spread over its sets */
    BLOCKS_PER_TILE = 16,
};

typedef struct {
    Step step;
    BlockKernel *kernel;
} Instruction;

/* The output's axes, innermost first. Neighbours that every input treats alike are merged. The first two
 * are the columns and rows of blocks. */
typedef struct {
    int rank, n_inputs;
    size_t dims[MAX_RANK];
    size_t (*strides)[MAX_FORMULA_INPUTS]; /* by axis, then input; in elements */
} Walk;

typedef struct {
    Walk walk;
    const Instruction *instructions;
    int n_instructions;
    uint8_t input_sizes[MAX_FORMULA_INPUTS], output_size;
    uint32_t whole_inputs; /* a bit for each that is not broadcast */
    size_t block_columns, block_rows;
    size_t blocks_across, blocks_down, n_blocks, blocks_per_tile;
} FormulaArgs;

/* Points the operands at one block, and returns its size and its place in the output. */
static Block locate_block(const Tile *tile, size_t index, Operand operands[]) {
    const FormulaArgs *a = tile->args;
    const Walk *walk = &a->walk;
    size_t position[MAX_RANK], rest = index / a->blocks_across, plane = rest / a->blocks_down;
    position[0] = index % a->blocks_across * a->block_columns;
    position[1] = rest % a->blocks_down * a->block_rows;
    size_t first = (plane * walk->dims[1] + position[1]) * walk->dims[0] + position[0];
    for (int axis = 2; axis < walk->rank; plane /= walk->dims[axis++])
        position[axis] = plane % walk->dims[axis];
    for (int i = 0; i < walk->n_inputs; i++) {
        size_t offset = 0;
        for (int axis = 0; axis < walk->rank; axis++)
            offset += position[axis] * walk->strides[axis][i];
        operands[i] = (Operand){(const char *)tile->in[i] + offset * a->input_sizes[i], walk->strides[1][i],
                                !walk->strides[0][i]};
    }
    return (Block){.rows = MIN(a->block_rows, walk->dims[1] - position[1]),
                   .columns = MIN(a->block_columns, walk->dims[0] - position[0]),
                   .out = (char *)tile->out[0] + first * a->output_size};
}

/* Short rows are slow, and a step that broadcasts along neither axis alone can take them as one. */
static void join_rows(Block *block) {
    for (int i = 0; i < MAX_ARITY; i++)
        if (block->in[i].row_stride != (block->in[i].repeats ? 0 : block->columns))
            return;
    block->columns *= block->rows;
    block->rows = 1;
}

static void formula_tile(const Tile *tile) {
    const FormulaArgs *a = tile->args;
    Operand operands[FIRST_STEP + MAX_FORMULA_STEPS];
    Range blocks = tile_range(tile->index, a->blocks_per_tile, a->n_blocks);
    for (size_t index = blocks.first; index < blocks.end; index++) {
        const Block whole = locate_block(tile, index, operands);
        for (int k = 0; k < a->n_instructions; k++) {
            const Instruction *instruction = &a->instructions[k];
            Block block = whole;
            for (int i = 0; i < MAX_ARITY; i++)
                block.in[i] = operands[instruction->step.operands[i]];
            if (k + 1 < a->n_instructions)
                block.out = (char *)tile->scratch + (size_t)k * BLOCK_BYTES;
            operands[FIRST_STEP + k] = (Operand){block.out, block.columns};
            join_rows(&block);
            instruction->kernel(&instruction->step, &block);
        }
    }
}

/* Blocks follow one another in the output. */
static size_t block_start(const FormulaArgs *a, size_t index) {
    size_t rest = index / a->blocks_across;
    size_t row = rest / a->blocks_down * a->walk.dims[1] + rest % a->blocks_down * a->block_rows;
    return row * a->walk.dims[0] + index % a->blocks_across * a->block_columns;
}

static void formula_touches(const void *args, size_t index, Range in[], Range out[]) {
    const FormulaArgs *a = args;
    Range blocks = tile_range(index, a->blocks_per_tile, a->n_blocks);
    Range elements = {block_start(a, blocks.first), block_start(a, blocks.end)};
    for (int i = 0; i < a->walk.n_inputs; i++)
        if (a->whole_inputs & INPUT_BIT(i))
            in[i] = range_times(elements, a->input_sizes[i]);
    out[0] = range_times(elements, a->output_size);
}

static void plan_walk(const Node *node, Walk *walk) {
    const Shape *shape = &node->out[0]->shape;
    size_t dense[MAX_FORMULA_INPUTS];
    for (int i = 0; i < node->n_in; i++)
        dense[i] = 1;
    uint32_t previous = 0;
    walk->dims[0] = walk->dims[1] = 1;
    for (int axis = -1; axis >= -shape->rank; axis--) {
        size_t dim = (size_t)shape->dims[shape->rank + axis];
        if (dim == 1)
            continue;
        uint32_t moving = 0;
        for (int i = 0; i < node->n_in; i++)
            moving |= value_dim(node->in[i], axis) > 1 ? INPUT_BIT(i) : 0;
        bool is_new = !walk->rank || moving != previous;
        if (is_new)
            walk->dims[walk->rank++] = 1;
        walk->dims[walk->rank - 1] *= dim;
        for (int i = 0; i < node->n_in; i++) {
            if (!(moving & INPUT_BIT(i)))
                continue;
            if (is_new)
                walk->strides[walk->rank - 1][i] = dense[i];
            dense[i] *= dim;
        }
        previous = moving;
    }
    walk->rank = MAX(walk->rank, 2);
}

static void plan_blocks(const Lowering *l, FormulaArgs *a, size_t elements) {
    size_t block_bytes = (size_t)(a->walk.n_inputs + a->n_instructions) * a->output_size * BLOCK_ELEMENTS;
    size_t tile_elements =
        finer_items(l, CEIL_DIV(elements, BLOCK_ELEMENTS), BLOCKS_PER_TILE, block_bytes) * BLOCK_ELEMENTS;
    /* A lone step keeps nothing in scratch memory, so its block is the whole tile. */
    size_t limit = a->n_instructions == 1 ? tile_elements : BLOCK_ELEMENTS;
    size_t columns = a->walk.dims[0], rows = a->walk.dims[1];
    a->blocks_across = CEIL_DIV(columns, limit);
    a->block_columns = MIN(columns, ROUND_UP(CEIL_DIV(columns, a->blocks_across), CACHE_LINE));
    a->blocks_across = CEIL_DIV(columns, a->block_columns);
    a->block_rows = a->blocks_across > 1 ? 1 : MIN(limit / columns, rows);
    a->blocks_down = CEIL_DIV(rows, a->block_rows);
    a->n_blocks = a->blocks_across * a->blocks_down * (elements / (columns * rows));
    a->blocks_per_tile = MAX(tile_elements / (a->block_columns * a->block_rows), 1);
}

WeftStatus emit_formula(Lowering *l, const Node *node, const Step *steps, int n_steps) {
    const Value *out = node->out[0];
    Instruction *instructions = ARENA_NEW(l->arena, Instruction, (size_t)n_steps);
    FormulaArgs args = {.walk.n_inputs = node->n_in,
                        .instructions = instructions,
                        .n_instructions = n_steps,
                        .output_size = (uint8_t)weft_type_size(out->type)};
    args.walk.strides = arena_alloc(l->arena, (size_t)MAX(out->shape.rank, 2), sizeof *args.walk.strides);
    if (!instructions || !args.walk.strides)
        return arena_error(l->arena, l->error);
    for (int k = 0; k < n_steps; k++)
        instructions[k] = (Instruction){steps[k], kernel_for_step(&steps[k], l->isa)};
    int64_t elements = value_elements(out);
    for (int i = 0; i < node->n_in; i++) {
        args.input_sizes[i] = (uint8_t)weft_type_size(node->in[i]->type);
        args.whole_inputs |= value_elements(node->in[i]) == elements ? INPUT_BIT(i) : 0;
    }
    plan_walk(node, &args.walk);
    plan_blocks(l, &args, (size_t)elements);
    return emit(l,
                (Task){formula_tile, CEIL_DIV(args.n_blocks, args.blocks_per_tile), ARGS(args),
                       .scratch_bytes = (size_t)(n_steps - 1) * BLOCK_BYTES, .may_reuse = args.whole_inputs,
                       .flops = (double)elements * n_steps, .touches = formula_touches});
}
