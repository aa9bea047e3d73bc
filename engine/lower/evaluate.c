#include "lower/evaluate.h"

#include "base/pages.h"
#include "lower/target.h"
#include "pool/float_mode.h"

typedef struct {
    Lowering lowering;
    Slot *operands; /* the node's inputs, then its outputs */
} Evaluation;

static char *address_of(const Slot *slot) {
    return slot ? slot->address + slot->offset : NULL;
}

static WeftStatus run_at_once(Lowering *l, const Task *task) {
    void **addresses = ARENA_NEW(l->arena, void *, (size_t)(task->in.count + task->out.count));
    if (!addresses)
        return arena_error(l->arena, l->error);
    for (int i = 0; i < task->in.count; i++)
        addresses[i] = address_of(task->in.items[i]);
    for (int i = 0; i < task->out.count; i++)
        addresses[task->in.count + i] = address_of(task->out.items[i]);
    TileFailure failure;
    atomic_init(&failure.happened, false);
    Tile tile = {task->args, (const void *const *)addresses, addresses + task->in.count, .failure = &failure};
    tile.scratch = task->scratch_bytes ? pages_alloc(task->scratch_bytes) : NULL;
    if (task->scratch_bytes && !tile.scratch)
        return error_no_memory(l->error, task->scratch_bytes);
    FloatMode outer = float_mode_enter();
    for (; tile.index < task->tiles && !failure.happened; tile.index++)
        task->function(&tile);
    float_mode_leave(outer);
    pages_free(tile.scratch, task->scratch_bytes);
    return failure.happened ? error_copy(l->error, &failure.error) : WEFT_OK;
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

WeftStatus evaluate_node(const Node *node, Isa isa, const struct WeftOptions *options, void *const data[],
                         WeftError *error) {
    SCOPED_ARENA(scratch);
    Slot *operands = ARENA_NEW(&scratch, Slot, (size_t)(node->n_in + node->n_out));
    if (!operands)
        return arena_error(&scratch, error);
    for (int i = 0; i < node->n_in + node->n_out; i++) {
        const Value *value = i < node->n_in ? node->in[i] : node->out[i - node->n_in];
        operands[i] = (Slot){.bytes = value ? value_bytes(value) : 0, .address = data[i]};
    }
    Evaluation evaluation = {
        {.isa = isa,
         .options = options,
         .n_replicas = 1,
         .error = error,
         .arena = &scratch,
         .target = &at_once},
        operands,
    };
    TRY(lower_node(&evaluation.lowering, node));
    for (int i = node->n_in; i < node->n_in + node->n_out; i++) /* a view has left its output elsewhere */
        if (address_of(&operands[i]) != data[i])
            copy_bytes(data[i], address_of(&operands[i]), value_bytes(node->out[i - node->n_in]));
    return WEFT_OK;
}
