#include "ir/lowering/evaluate.h"

#include "base/pages.h"
#include "ir/lowering/target.h"
#include "pool/float_mode.h"

typedef struct {
    Lowering lowering;
    Slot *operands; /* the node's inputs, then its outputs */
    WeftPool *pool;
} Evaluation;

typedef struct {
    TileFunction *function;
    Tile like;
} Tiles;

static char *address_of(const Slot *slot) {
    return slot ? slot->address + slot->offset : NULL;
}

static WeftStatus run_tile(void *context, WeftTaskId task, uint32_t index, void *scratch, unsigned worker) {
    const Tiles *tiles = context;
    Tile tile = tiles->like;
    tile.index = index;
    tile.scratch = scratch;
    if (!tile.failure->happened)
        tiles->function(&tile);
    return WEFT_OK;
}

static WeftStatus run_on_caller(Tiles *tiles, const Task *task, WeftError *error) {
    void *scratch = task->scratch_bytes ? pages_alloc(task->scratch_bytes) : NULL;
    if (task->scratch_bytes && !scratch)
        return error_no_memory(error, task->scratch_bytes);
    FloatMode outer = float_mode_enter();
    for (uint32_t index = 0; index < task->tiles; index++)
        run_tile(tiles, 0, index, scratch, 0);
    float_mode_leave(outer);
    pages_free(scratch, task->scratch_bytes);
    return WEFT_OK;
}

WeftStatus run_tiles(WeftPool *pool, const Task *task, Tile like, WeftError *error) {
    TileFailure failure;
    atomic_init(&failure.happened, false);
    Tiles tiles = {task->function, like};
    tiles.like.failure = &failure;
    TRY(pool ? weft_pool_for(pool, (uint32_t)task->tiles, task->scratch_bytes, run_tile, &tiles, error)
             : run_on_caller(&tiles, task, error));
    return failure.happened ? error_copy(error, &failure.error) : WEFT_OK;
}

static WeftStatus run_at_once(Lowering *l, const Task *task) {
    void **addresses = ARENA_NEW(l->arena, void *, (size_t)(task->in.count + task->out.count));
    if (!addresses)
        return arena_error(l->arena, l->error);
    for (int i = 0; i < task->in.count; i++)
        addresses[i] = address_of(task->in.items[i]);
    for (int i = 0; i < task->out.count; i++)
        addresses[task->in.count + i] = address_of(task->out.items[i]);
    Tile like = {task->args, (const void *const *)addresses, addresses + task->in.count};
    return run_tiles(((Evaluation *)l)->pool, task, like, l->error);
}

static Slot *find_operand(Lowering *l, const Value *value, int replica) {
    const Node *node = l->node;
    Slot *operands = ((Evaluation *)l)->operands;
    for (int i = 0; i < node->n_out; i++)
        if (node->out[i] == value)
            return &operands[node->n_in + i];
    for (int i = 0; i < node->n_in; i++)
        if (node->in[i] == value)
            return &operands[i];
    assert(!"a node's tasks use only its own values");
    return NULL;
}

static Slot *new_temporary(Lowering *l, size_t bytes) {
    Slot *slot = ARENA_NEW(l->arena, Slot, 1);
    char *address = arena_alloc(l->arena, bytes + CACHE_LINE, 1);
    if (!slot || !address)
        return lowering_out_of_memory(l, bytes);
    *slot = (Slot){.offset = -(uintptr_t)address % CACHE_LINE, .bytes = bytes, .address = address};
    return slot;
}

static Slot *same_slot(Lowering *l, Slot *slot) {
    return slot;
}

static void assign_operand(Lowering *l, const Value *value, int replica, Slot *slot) {
    *find_operand(l, value, replica) = *slot;
}

static const LoweringTarget at_once = {run_at_once, find_operand, new_temporary, same_slot, assign_operand};

WeftStatus evaluate_node(Evaluator evaluator, const Node *node, void *const data[], WeftError *error) {
    SCOPED_ARENA(scratch);
    Slot *operands = ARENA_NEW(&scratch, Slot, (size_t)(node->n_in + node->n_out));
    if (!operands)
        return arena_error(&scratch, error);
    for (int i = 0; i < node->n_in + node->n_out; i++) {
        const Value *value = i < node->n_in ? node->in[i] : node->out[i - node->n_in];
        operands[i] = (Slot){.bytes = value ? value_bytes(value) : 0, .address = data[i]};
    }
    Evaluation evaluation = {
        {.isa = evaluator.isa,
         .options = evaluator.options,
         .n_replicas = 1,
         .error = error,
         .arena = &scratch,
         .target = &at_once},
        operands,
        evaluator.pool,
    };
    TRY(lower_node(&evaluation.lowering, node));
    for (int i = node->n_in; i < node->n_in + node->n_out; i++) /* a view has left its output elsewhere */
        if (address_of(&operands[i]) != data[i])
            copy_bytes(data[i], address_of(&operands[i]), value_bytes(node->out[i - node->n_in]));
    return WEFT_OK;
}
