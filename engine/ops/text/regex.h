/* Regular expressions in RE2's syntax, over UTF-8. Matching takes time in proportion to the text, always.
 * Unicode classes (\p), and ignoring the case of letters outside ASCII, are refused. */
#pragma once

#include "base/arena.h"

typedef struct Regex Regex;

WeftStatus regex_compile(Arena *arena, const char *pattern, const Regex **regex, WeftError *error);

size_t regex_scratch_bytes(const Regex *regex);

/* Whether all of `text` matches. */
bool regex_matches(const Regex *regex, const char *text, void *scratch);
