/* What every part of the command line uses: messages, memory and lists of text.
 * Failures are base/error.h's. The frame prints them; WEFT_CHECK_FAILED exits with 1, and any other with 2.
 */
#pragma once

#include "job/words.h"
#include <weft/weft.h>

/* Turns what could steer a terminal into question marks, and the end of a line into `newline`. */
void make_printable(char *text, char newline);

/* A line on standard error, after "weft: ". */
void say(const char *format, ...) PRINTF_LIKE(1, 2);

/* The notes of libweft-job, as such lines. */
extern const WeftNotes said_notes;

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

static inline const char *const *texts_of(const Texts *texts) {
    return (const char *const *)texts->items;
}
