/* Why a model cannot run, gathered by kind so that one message has room for every kind. */
#pragma once

#include "base/array.h"
#include "base/map.h"

typedef enum {
    FOUND_EXTERNAL_DATA,
    FOUND_TENSOR,
    FOUND_UNDEFINED,
    FOUND_DUPLICATE,
    FOUND_CYCLE,
    FOUND_RECURSION,
    FOUND_UNKNOWN_OPERATOR,
    FOUND_SIGNATURE,
    FOUND_INPUT_TYPE,
    FOUND_KINDS,
} FindingKind;

typedef struct {
    Arena *arena;
    Map seen;
    ARRAY(const char *) texts[FOUND_KINDS];
} Findings;

/* Of findings with one kind and `key` (NULL: the text itself), only the first is kept. False if memory ran
 * out. */
bool findings_add(Findings *findings, FindingKind kind, const char *key, const char *format, ...)
    PRINTF_LIKE(4, 5);

/* Appends a line for each kind. */
void findings_report(const Findings *findings, WeftError *error);
