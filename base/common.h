/* Small things that every file uses. */
#pragma once

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CEIL_DIV(a, b) (((a) + (b)-1) / (b))
#define ROUND_UP(a, b) (CEIL_DIV(a, b) * (b))
#define SWAP(a, b)                                                                                           \
    do {                                                                                                     \
        __typeof__(a) swapped_ = (a);                                                                        \
        (a) = (b);                                                                                           \
        (b) = swapped_;                                                                                      \
    } while (0)

#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define UNUSED __attribute__((unused))

enum { CACHE_LINE = 64 };

static inline bool same_text(const char *a, const char *b) {
    return a == b || (a && b && strcmp(a, b) == 0);
}

static inline bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* memcpy that allows NULL for an empty range, as empty tensors have. */
static inline void copy_bytes(void *to, const void *from, size_t bytes) {
    if (bytes)
        memcpy(to, from, bytes);
}

/* Around structs whose bytes are hashed or compared. The compiler refuses padding in them, since its contents
 * are undefined, and would make equal structs differ. */
#define BEGIN_UNPADDED _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic error \"-Wpadded\"")
#define END_UNPADDED _Pragma("GCC diagnostic pop")
