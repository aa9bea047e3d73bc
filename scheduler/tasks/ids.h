/* Lists of task or buffer numbers, and the sorting and queueing of them. */
#pragma once

#include "base/array.h"

#define NO_ID UINT32_MAX

typedef struct {
    uint32_t *items;
    uint32_t count;
} Ids;

typedef struct {
    uint64_t key;
    uint32_t id;
} Keyed;

/* Keyed items that come out least key first. `items` must have room for all that are pushed. */
typedef struct {
    Keyed *items;
    size_t count;
} KeyedHeap;

/* `n_out` lists, where list j holds each i whose list holds j, ascending. NULL if memory ran out. */
Ids *ids_transpose(Arena *arena, Ids *lists, uint32_t n_lists, uint32_t n_out);

/* Ascending and stable. `spare` has room for `count` more items. */
void keyed_sort(Keyed *items, Keyed *spare, size_t count);

static inline void keyed_push(KeyedHeap *heap, uint64_t key, uint32_t id) {
    size_t at = heap->count++;
    for (; at > 0 && heap->items[(at - 1) / 2].key > key; at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = (Keyed){key, id};
}

static inline Keyed keyed_pop(KeyedHeap *heap) {
    Keyed *items = heap->items, least = items[0], last = items[--heap->count];
    size_t at = 0;
    for (size_t child = 1; child < heap->count; at = child, child = 2 * at + 1) {
        child += child + 1 < heap->count && items[child + 1].key < items[child].key;
        if (items[child].key >= last.key)
            break;
        items[at] = items[child];
    }
    items[at] = last;
    return least;
}
