/* What normalisers, pre-tokenizers and decoders search a text for. */
#pragma once

#include "job/text/work.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

/* The first of these that is set. */
typedef struct {
    pcre2_code *regex;
    bool (*accepts)(int32_t c); /* each character that it accepts is a match */
    Span literal;
} Pattern;

/* Compiles an expression in Oniguruma's syntax, which is that of tokenizer.json. A NUL must follow `source`.
 * NULL after a failure. */
pcre2_code *compile_oniguruma(Work *work, Span source);

/* Zeroed before the first match. */
typedef struct {
    size_t start, end;
    bool has_begun;
} Match;

/* Moves on to the next match, which may be empty; false if there is none. */
bool next_match(Work *work, const Pattern *pattern, Span text, Match *match);

/* Appends `text` with `content` in place of each match. */
void append_replaced(Work *work, Buffer *out, Span text, const Pattern *pattern, Span content);
