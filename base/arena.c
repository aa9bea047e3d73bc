#include "base/arena.h"

#include "base/pages.h"
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>

enum { ALIGNMENT = 16, SMALLEST_BLOCK = 4 << 10, LARGEST_BLOCK = 64 << 10, HUGE_BLOCK = 2 << 20 };

typedef struct ArenaBlock {
    struct ArenaBlock *older;
    size_t huge_bytes; /* if it came from pages_alloc() */
    alignas(ALIGNMENT) char bytes[];
} ArenaBlock;

static char *add_block(Arena *arena, size_t bytes, bool zeroed) {
    size_t size = sizeof(ArenaBlock) + bytes;
    ArenaBlock *block = size >= HUGE_BLOCK ? pages_alloc_zeroed(size)
                        : zeroed           ? calloc(1, size)
                                           : malloc(size);
    if (!block) {
        arena->refused = MAX(bytes, 1);
        return NULL;
    }
    block->older = arena->blocks;
    block->huge_bytes = size >= HUGE_BLOCK ? size : 0;
    arena->blocks = block;
    arena->reserved += bytes;
    return block->bytes;
}

static bool deserves_own_block(size_t bytes) {
#ifdef __SANITIZE_ADDRESS__
    return true; /* so that overruns are caught */
#endif
    return bytes > SMALLEST_BLOCK;
}

void *arena_alloc(Arena *arena, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX / 2) {
        arena->refused = SIZE_MAX;
        return NULL;
    }
    if (deserves_own_block(bytes))
        return add_block(arena, bytes, true);
    bytes = ROUND_UP(MAX(bytes, 1), ALIGNMENT);
    if (bytes > (size_t)(arena->end - arena->next)) {
        /* Walking a very large graph is mostly waiting for addresses to be translated, unless it lies on huge
         * pages. */
        size_t room = arena->reserved >= 8 * HUGE_BLOCK
                          ? HUGE_BLOCK - sizeof(ArenaBlock)
                          : MIN(MAX(arena->reserved, SMALLEST_BLOCK), LARGEST_BLOCK);
        char *block = add_block(arena, room, false);
        if (!block)
            return NULL;
        arena->next = block;
        arena->end = block + room;
    }
    void *start = arena->next;
    arena->next += bytes;
    return memset(start, 0, bytes);
}

void *arena_copy(Arena *arena, const void *data, size_t bytes) {
    void *copy = arena_alloc(arena, bytes, 1);
    if (copy)
        copy_bytes(copy, data, bytes);
    return copy;
}

char *arena_text(Arena *arena, const char *text) {
    return arena_copy(arena, text, strlen(text) + 1);
}

char *arena_printf(Arena *arena, const char *format, ...) {
    va_list args;
    va_start(args, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    va_end(args);
    char *text = arena_alloc(arena, size, 1);
    if (!text)
        return NULL;
    va_start(args, format);
    vsnprintf(text, size, format, args);
    va_end(args);
    return text;
}

void arena_free(Arena *arena) {
    /* Copied first, since an arena may live in one of its own blocks. */
    ArenaBlock *block = arena->blocks;
    *arena = (Arena){0};
    while (block) {
        ArenaBlock *older = block->older;
        if (block->huge_bytes)
            pages_free(block, block->huge_bytes);
        else
            free(block);
        block = older;
    }
}
