#include "pack/pack.h"

/* First fit is quadratic; beyond this many buffers it would cost more than the rest of a quick schedule. */
enum { MOST_FOR_FIRST_FIT = 3000, QUICK_ROUNDS = 3 };

typedef struct {
    uint32_t first, last;
    size_t offset, end;
} Block;

/* `blocks` are in order of offset, and stay so. */
static size_t place_lowest(Block *blocks, uint32_t count, Life life) {
    size_t offset = 0;
    uint32_t at = 0;
    for (; at < count && blocks[at].offset < offset + life.bytes; at++) {
        size_t in_the_way = -(size_t)((blocks[at].first <= life.last) & (life.first <= blocks[at].last));
        offset = MAX(offset, blocks[at].end & in_the_way);
    }
    while (at > 0 && blocks[at - 1].offset > offset)
        at--;
    memmove(blocks + at + 1, blocks + at, (count - at) * sizeof *blocks);
    blocks[at] = (Block){life.first, life.last, offset, offset + life.bytes};
    return offset;
}

bool pack_first_fit(const PackProblem *problem, unsigned rounds, Placement *best) {
    SCOPED_ARENA(scratch);
    uint32_t count = 0;
    Keyed *queue = ARENA_NEW(&scratch, Keyed, 2 * problem->n_lives);
    Block *blocks = ARENA_NEW(&scratch, Block, problem->n_lives);
    size_t *offsets = ARENA_NEW(&scratch, size_t, problem->n_lives);
    if (scratch.refused)
        return false;
    for (uint32_t b = 0; b < problem->n_lives; b++)
        if (problem->lives[b].bytes)
            queue[count++] = (Keyed){problem->lives[b].first, b};
    keyed_sort(queue, queue + count, count);
    for (uint32_t i = 0; i < count; i++)
        queue[i].key = ~problem->lives[queue[i].id].bytes;
    for (unsigned round = 0; round < rounds && best->arena > problem->peak; round++) {
        keyed_sort(queue, queue + count, count);
        size_t arena = 0;
        for (uint32_t i = 0; i < count; i++) {
            Life life = problem->lives[queue[i].id];
            size_t offset = offsets[queue[i].id] = place_lowest(blocks, i, life);
            arena = MAX(arena, offset + life.bytes);
            queue[i].key = offset + life.bytes > problem->peak ? i / 4 : i;
        }
        if (arena < best->arena) {
            copy_bytes(best->offsets, offsets, problem->n_lives * sizeof *offsets);
            best->arena = arena;
        }
    }
    return true;
}

bool pack_quickly(const PackProblem *problem, Placement *out) {
    if (!pack_skyline(problem, out))
        return false;
    bool close_enough = out->arena - problem->peak <= problem->peak / 200;
    return close_enough || problem->n_lives > MOST_FOR_FIRST_FIT ||
           pack_first_fit(problem, QUICK_ROUNDS, out);
}
