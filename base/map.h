/* A map from strings, or from fingerprints, to pointers. It lives in an arena; a zeroed one is empty. */
#pragma once

#include "base/arena.h"
#include "base/hash.h"

typedef struct {
    struct MapEntry *entries;
    size_t count, capacity;
} Map;

/* NULL if absent. */
void *map_find(const Map *map, Hash key);

/* Adds or replaces; false if memory ran out. Storing NULL makes the key absent. */
bool map_store(Arena *arena, Map *map, Hash key, const void *value);

static inline void *map_get(const Map *map, const char *key) {
    return map_find(map, hash_text((Hash){0}, key));
}

static inline bool map_put(Arena *arena, Map *map, const char *key, const void *value) {
    return map_store(arena, map, hash_text((Hash){0}, key), value);
}
