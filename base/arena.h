/* Many allocations that are released together. A zeroed Arena is empty and ready. */
#pragma once

#include "base/error.h"

typedef struct Arena {
    struct ArenaBlock *blocks;
    char *next, *end;
    size_t reserved; /* bytes held */
    size_t refused;  /* the size of the last request that failed */
} Arena;

/* An arena that is released on every way out of the scope. */
#define SCOPED_ARENA(name) __attribute__((cleanup(arena_free))) Arena name = {0}

#define ARENA_NEW(arena, Type, count) ((Type *)arena_alloc(arena, count, sizeof(Type)))

/* Zeroed and 16-byte aligned. NULL only if memory runs out or the size overflows, never for a count of 0. */
void *arena_alloc(Arena *arena, size_t count, size_t size);
void *arena_copy(Arena *arena, const void *data, size_t bytes);
char *arena_text(Arena *arena, const char *text);
char *arena_printf(Arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);
void arena_free(Arena *arena);

/* Reports the allocation that has just failed. */
static inline WeftStatus arena_error(const Arena *arena, WeftError *error) {
    error_no_memory(error, arena->refused);
    return WEFT_NO_MEMORY;
}
