/* A growable array that lives in an arena. A zeroed one is empty.
 * Growing leaves the old items where they were, so a copy of the struct is a lasting snapshot. */
#pragma once

#include "base/arena.h"

#define ARRAY(Type)                                                                                          \
    struct {                                                                                                 \
        Type *items;                                                                                         \
        size_t count, capacity;                                                                              \
    }

/* Appends one item; false if memory ran out. */
#define ARRAY_PUSH(arena, array, ...)                                                                        \
    (array_reserve(arena, &(array)->items, &(array)->capacity, (array)->count, sizeof *(array)->items) &&    \
     ((array)->items[(array)->count] = (__VA_ARGS__), ++(array)->count))

/* EACH (item, array) visits a pointer to each item. */
#define EACH(item, array)                                                                                    \
    for (__typeof__(&*(array).items) item = (array).items; item && item < (array).items + (array).count;     \
         item++)

static inline bool array_reserve(Arena *arena, void *items, size_t *capacity, size_t count, size_t size) {
    if (count < *capacity)
        return true;
    size_t larger = MAX(2 * count, 4);
    void *old, *grown = arena_alloc(arena, larger, size);
    if (!grown)
        return false;
    memcpy(&old, items, sizeof old);
    copy_bytes(grown, old, count * size);
    memcpy(items, &grown, sizeof grown);
    *capacity = larger;
    return true;
}
