/* Verdicts as JUnit XML, which CI systems show. */
#pragma once

#include "frame/common.h"

typedef struct {
    const char *name;
    const char *failure; /* NULL if it passed */
    double seconds;
} Verdict;

WeftStatus junit_write(const char *path, const char *suite, const Verdict *verdicts, size_t count,
                       WeftError *error);
