#include "base/map.h"

typedef struct MapEntry {
    Hash key;
    void *value;
    bool used;
} MapEntry;

/* The entry that holds `key`, or the free one where it belongs. */
static MapEntry *probe(const Map *map, Hash key) {
    size_t mask = map->capacity - 1, at = key.low & mask;
    while (map->entries[at].used && !hash_equal(map->entries[at].key, key))
        at = (at + 1) & mask;
    return &map->entries[at];
}

static bool grow(Arena *arena, Map *map) {
    Map larger = {.count = map->count, .capacity = MAX(4 * map->capacity, 16)};
    larger.entries = ARENA_NEW(arena, MapEntry, larger.capacity);
    if (!larger.entries)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->entries[i].used)
            *probe(&larger, map->entries[i].key) = map->entries[i];
    *map = larger;
    return true;
}

void *map_find(const Map *map, Hash key) {
    return map->count ? probe(map, key)->value : NULL;
}

bool map_store(Arena *arena, Map *map, Hash key, const void *value) {
    if (4 * map->count >= 3 * map->capacity && !grow(arena, map))
        return false;
    MapEntry *entry = probe(map, key);
    map->count += !entry->used;
    *entry = (MapEntry){key, (void *)value, true};
    return true;
}
