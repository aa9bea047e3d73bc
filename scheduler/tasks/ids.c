#include "tasks/ids.h"

Ids *ids_transpose(Arena *arena, Ids *lists, uint32_t n_lists, uint32_t n_out) {
    size_t total = 0;
    for (uint32_t i = 0; i < n_lists; i++)
        total += lists[i].count;
    Ids *out = ARENA_NEW(arena, Ids, n_out);
    uint32_t *room = ARENA_NEW(arena, uint32_t, total);
    if (!out || !room)
        return NULL;
    for (uint32_t i = 0; i < n_lists; i++)
        EACH (j, lists[i])
            out[*j].count++;
    for (uint32_t j = 0; j < n_out; j++) {
        out[j].items = room;
        room += out[j].count;
        out[j].count = 0;
    }
    for (uint32_t i = 0; i < n_lists; i++)
        EACH (j, lists[i])
            out[*j].items[out[*j].count++] = i;
    return out;
}

/* A radix sort that skips the bytes in which no keys differ: sizes and steps span few. */
void keyed_sort(Keyed *items, Keyed *spare, size_t count) {
    uint64_t differing = 0;
    for (size_t i = 1; i < count; i++)
        differing |= items[i].key ^ items[0].key;
    Keyed *from = items, *to = spare;
    while (differing) {
        int shift = __builtin_ctzll(differing);
        differing &= ~((uint64_t)0xff << shift);
        uint32_t starts[257] = {0};
        for (size_t i = 0; i < count; i++)
            starts[(from[i].key >> shift & 0xff) + 1]++;
        for (int digit = 1; digit < 256; digit++)
            starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < count; i++)
            to[starts[from[i].key >> shift & 0xff]++] = from[i];
        SWAP(from, to);
    }
    if (from != items)
        memcpy(items, from, count * sizeof *items);
}
