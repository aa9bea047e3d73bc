#include "ir/lowering/target.h"

void tile_fail_with(const Tile *tile, const WeftError *error) {
    if (!atomic_exchange(&tile->failure->happened, true))
        tile->failure->error = *error;
}

void tile_fail(const Tile *tile, const char *format, ...) {
    if (atomic_exchange(&tile->failure->happened, true))
        return;
    va_list args;
    va_start(args, format);
    error_vset(&tile->failure->error, WEFT_INVALID, format, args);
    va_end(args);
}

void *lowering_out_of_memory(Lowering *l, size_t bytes) {
    l->refused = MAX(bytes, 1);
    return NULL;
}

Slot *slot_on_replica(Lowering *l, const Value *value, int replica) {
    return value ? l->target->slot(l, value, replica) : NULL;
}

Slot *slot_of(Lowering *l, const Value *value) {
    return slot_on_replica(l, value, l->replica);
}

Slot *slot_temporary(Lowering *l, size_t bytes) {
    return l->target->temporary(l, bytes);
}

Slot *slot_overwriting(Lowering *l, Slot *slot) {
    return slot ? l->target->overwriting(l, slot) : NULL;
}

Slot *slot_part(Lowering *l, const Slot *slot, size_t offset, size_t bytes) {
    Slot *part = slot ? ARENA_NEW(l->arena, Slot, 1) : NULL;
    if (!part)
        return lowering_out_of_memory(l, sizeof *part);
    assert(offset + bytes <= slot->bytes || bytes == 0);
    *part = (Slot){slot->contents, slot->offset + offset, bytes, slot->address};
    return part;
}

void slot_assign(Lowering *l, const Value *value, int replica, Slot *slot) {
    if (slot)
        l->target->assign(l, value, replica, slot);
}

static Slots slots_of(Lowering *l, Value *const values[], int count) {
    Slot **slots = ARENA_NEW(l->arena, Slot *, (size_t)count);
    if (!slots)
        lowering_out_of_memory(l, l->arena->refused);
    for (int i = 0; slots && i < count; i++)
        slots[i] = slot_of(l, values[i]);
    return (Slots){slots, count};
}

WeftStatus emit(Lowering *l, Task task) {
    if (!task.in.items)
        task.in = slots_of(l, l->node->in, l->node->n_in);
    if (!task.out.items)
        task.out = slots_of(l, l->node->out, l->node->n_out);
    if (l->refused)
        return error_no_memory(l->error, l->refused);
    if (task.tiles > INT32_MAX)
        return error_set(l->error, WEFT_UNSUPPORTED, "it is too large: %zu tiles", task.tiles);
    return l->target->emit(l, &task);
}

WeftStatus emit_view(Lowering *l, const Value *out, const Value *in, size_t offset) {
    slot_assign(l, out, l->replica, slot_part(l, slot_of(l, in), offset, value_bytes(out)));
    return WEFT_OK;
}

WeftStatus lower_as_view(Lowering *l, const Node *node) {
    return emit_view(l, node->out[0], node->in[0], 0);
}

enum { COPY_TILE_BYTES = 128 << 10 };

static void copy_tile(const Tile *tile) {
    Range range = tile_range(tile->index, COPY_TILE_BYTES, *(const size_t *)tile->args);
    memcpy((char *)tile->out[0] + range.first, (const char *)tile->in[0] + range.first,
           range.end - range.first);
}

static void copy_touches(const void *args, size_t index, Range in[], Range out[]) {
    in[0] = out[0] = tile_range(index, COPY_TILE_BYTES, *(const size_t *)args);
}

WeftStatus emit_bytes_copy(Lowering *l, Slot *from, Slot *to) {
    size_t bytes = from ? from->bytes : 0;
    return emit(l, (Task){copy_tile, CEIL_DIV(bytes, COPY_TILE_BYTES), ARGS(bytes), .in = SLOTS(from),
                          .out = SLOTS(to), .touches = copy_touches});
}

static bool has_work(const Node *node) {
    for (int i = 0; i < node->n_out; i++)
        if (value_bytes(node->out[i]))
            return true;
    return node->op->has_effect;
}

WeftStatus lower_node(Lowering *l, const Node *node) {
    l->node = node;
    WeftStatus status = WEFT_OK;
    if (!node->op->lower)
        status = error_set(l->error, WEFT_UNSUPPORTED, "%s has no kernel", node->type);
    else if (has_work(node))
        status = node->op->lower(l, node);
    if (status == WEFT_OK && l->refused)
        status = error_no_memory(l->error, l->refused);
    return node_blame(node, status, l->error);
}
