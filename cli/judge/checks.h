/* Thresholds that a command was asked to hold: their verdicts as JSON, as JUnit and as the exit status. */
#pragma once

#include "frame/session.h"

extern const FlagGroup junit_flags;

/* Adds a verdict to `result`, the command's JSON object. The text says what was found and what was wanted. */
void add_check(json_t *result, const char *name, bool has_passed, const char *format, ...) PRINTF_LIKE(4, 5);

/* Writes --junit. WEFT_CHECK_FAILED names every check that failed. */
WeftStatus conclude_checks(json_t *result, WeftError *error);

/* Refuses a value above 1. */
WeftStatus check_fraction(const char *flag, double value, WeftError *error);
