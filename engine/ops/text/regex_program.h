/* A compiled regular expression: an automaton written as instructions. */
#pragma once

#include "base/array.h"
#include "base/utf8.h"
#include "ops/text/regex.h"

typedef struct {
    int32_t low, high;
} CodeRange;

typedef enum {
    STEP_CHARACTER, /* takes one that is in `set` */
    STEP_JUMP,
    STEP_FORK, /* goes on, and also jumps */
    STEP_TEXT_START,
    STEP_TEXT_END,
    STEP_LINE_START,
    STEP_LINE_END,
    STEP_WORD_EDGE,
    STEP_NO_WORD_EDGE,
} StepKind;

typedef struct {
    StepKind kind;
    int jump; /* relative, so that steps can be moved and repeated */
    bool is_negated;
    ARRAY(CodeRange) set;
} Step;

/* The text matches if it ends as a path runs off the last step. */
struct Regex {
    ARRAY(Step) steps;
};

enum { LAST_CODE = 0x10ffff };
