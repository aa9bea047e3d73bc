/* The words of messages: notes, labels for tensors and sizes, and lists of names. */
#pragma once

#include "base/array.h"
#include <weft/data.h>

void notes_say(WeftNotes notes, const char *format, ...) PRINTF_LIKE(2, 3);

/* size_label(3 << 19).text is "1.5 MiB". */
typedef struct {
    char text[400];
} Label;

Label size_label(size_t bytes);
Label tensor_label(WeftType type, const WeftShape *shape); /* "float32[2,?]" */
Label port_label(const WeftPort *port);                    /* "float32[batch,3]" */

/* A name for a terminal: control characters are escaped, and a long one is cut. */
Label name_label(const char *name);

/* Text from files must not steer the terminal. This is the length of the character at `text`, or 0 for a
 * control character and for a byte that is not UTF-8. */
size_t printable_length(const char *text);

/* A copy in which bytes that are not UTF-8 have become U+FFFD. NULL if memory ran out. */
char *arena_valid_utf8(Arena *arena, const char *text);

typedef ARRAY(const char *) Names;

/* False if memory ran out. */
bool names_add(Arena *arena, Names *names, const char *format, ...) PRINTF_LIKE(3, 4);

/* "a, b, c", or "none"; a long list is cut. */
Label names_label(const char *const *names, size_t count);

/* Whatever the case. */
bool has_ending(const char *path, const char *ending);
bool is_folder(const char *path);
