#include "ops/collective/moves.h"

enum { ELEMENTS_PER_TILE = 1 << 15 };

typedef struct Move {
    int in, out;
    unsigned n_sources;
    size_t from, to, count, zeros;
} Move;

typedef struct {
    Reduction reduction;
    const Move *tiles;
} Args;

int moves_input(Moves *moves, Slot *slot) {
    moves->has_failed |= !ARRAY_PUSH(moves->l->arena, &moves->in, slot);
    return (int)moves->in.count - 1;
}

int moves_output(Moves *moves, Slot *slot) {
    moves->has_failed |= !ARRAY_PUSH(moves->l->arena, &moves->out, slot);
    return (int)moves->out.count - 1;
}

static size_t room_in(Run run, size_t skipped) {
    return run.limit - MIN(run.first + skipped, run.limit);
}

void moves_add(Moves *moves, Run from, unsigned n_sources, Run to, size_t count) {
    count = MIN(count, room_in(to, 0));
    for (size_t done = 0; done < count; done += ELEMENTS_PER_TILE) {
        size_t written = MIN(count - done, ELEMENTS_PER_TILE), read = MIN(written, room_in(from, done));
        Move move = {
            .in = from.operand,
            .out = to.operand,
            .n_sources = n_sources,
            .from = MIN(from.first + done, from.limit),
            .to = to.first + done,
            .count = read,
            .zeros = written - read,
        };
        moves->has_failed |= !ARRAY_PUSH(moves->l->arena, &moves->tiles, move);
    }
}

static void move_tile(const Tile *tile) {
    const Args *args = tile->args;
    const Move *move = &args->tiles[tile->index];
    size_t size = weft_type_size(args->reduction.type);
    char *to = (char *)tile->out[move->out] + move->to * size;
    reduce_elements(&args->reduction, tile->in + move->in, move->n_sources, move->from, move->count, to);
    memset(to + move->count * size, 0, move->zeros * size);
}

WeftStatus moves_emit(const Moves *moves) {
    Lowering *l = moves->l;
    if (moves->has_failed)
        return arena_error(l->arena, l->error);
    Args args = {moves->reduction, moves->tiles.items};
    return emit(l, (Task){move_tile, moves->tiles.count, ARGS(args),
                          .in = {moves->in.items, (int)moves->in.count},
                          .out = {moves->out.items, (int)moves->out.count},
                          .may_reuse = moves->may_overwrite ? INPUT_BIT(0) : 0});
}
