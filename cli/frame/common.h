/* What every part of the command line uses: failures, messages, memory and lists of text. */
#pragma once

#include <string.h>
#include <weft/weft.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

#define TRY(call)                                                                                            \
    do {                                                                                                     \
        WeftStatus tried_ = (call);                                                                          \
        if (tried_ != WEFT_OK)                                                                               \
            return tried_;                                                                                   \
    } while (0)

/* ---- Failures. The frame prints the message; WEFT_CHECK_FAILED exits with 1, and any other with 2. ---- */

WeftStatus fail(WeftError *error, WeftStatus status, const char *format, ...) PRINTF_LIKE(3, 4);

/* WEFT_IO, with errno's text after the message. */
WeftStatus fail_errno(WeftError *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* Puts "context: " before the message. Does nothing for WEFT_OK. */
WeftStatus fail_within(WeftError *error, WeftStatus status, const char *format, ...) PRINTF_LIKE(3, 4);

/* A line on standard error, after "weft: ". */
void say(const char *format, ...) PRINTF_LIKE(1, 2);

/* ---- Memory, for free(). If it runs out, these say how much was asked for, and exit with 2. ---- */

void *allocate(size_t count, size_t size); /* zeroed */
void *reallocate(void *block, size_t count, size_t size);
char *format_text(const char *format, ...) PRINTF_LIKE(1, 2);

/* `AUTO_FREE char *name = ...` is released on every way out of the scope. */
#define AUTO_FREE __attribute__((cleanup(free_at)))
void free_at(void *address_of_pointer);

/* ---- Text ---- */

/* A list that owns its texts. A zeroed one is empty. */
typedef struct {
    char **items;
    size_t count;
} Texts;

void texts_add(Texts *texts, const char *format, ...) PRINTF_LIKE(2, 3);
char *texts_join(const Texts *texts, const char *separator);
void texts_free(Texts *texts);
#define AUTO_TEXTS __attribute__((cleanup(texts_free))) Texts

static inline bool same_text(const char *a, const char *b) {
    return strcmp(a, b) == 0;
}

/* Whatever the case. */
bool has_ending(const char *path, const char *ending);
bool is_folder(const char *path);
