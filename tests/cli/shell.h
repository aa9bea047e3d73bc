/* Driving the real programs. Each test works in an empty folder of its own, which is removed if it passes. */
#pragma once

#include "support/test.h"
#include <jansson.h>

#undef fail /* an old macro of check's, and a function of the command line's */

/* It lasts until the next command. */
typedef struct {
    int status;
    const char *out, *err;
} Outcome;

/* Runs a line of sh, in which `weft` is the program and $SOURCE the source tree. */
Outcome shell(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The line must exit with 0. Both give its standard output, which lasts until the next command. */
const char *succeeds(const char *line);
json_t *prints_json(const char *line);

/* The line must exit with `status`, and have `words` on standard error. */
void exits_with(int status, const char *line, const char *words);

/* Makes the test's folder the current one. The functions here and in files.h do so themselves. */
void enter_test_folder(void);
