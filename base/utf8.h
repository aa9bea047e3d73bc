/* UTF-8, strictly: no overlong form, no surrogate, and nothing past U+10FFFF. */
#pragma once

#include "base/common.h"

enum { REPLACEMENT_CHARACTER = 0xfffd };

/* The bytes of the character that starts `text`, or 0 if no well-formed one does. `code` may be NULL. */
size_t utf8_decode(const char *text, int32_t *code);

/* Steps over one character, or else over one bad byte, for which it gives the replacement character. */
int32_t utf8_take(const char **text);

static inline bool utf8_continues(char byte) {
    return (byte & 0xc0) == 0x80;
}
