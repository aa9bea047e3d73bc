/* Cells as numbers. 1,234 and 1.234 each mean two things, so a file must show which mark is its decimal one.
 */
#pragma once

#include "job/tables/reader.h"
#include <locale.h>

typedef struct {
    char stated; /* '.', ',' or 0 */
    locale_t c_locale;

    /* For points and for commas. */
    struct Sighting {
        size_t line, column;
        char cell[40];
        bool
            is_certain; /* some cell with this mark, such as 0,5 or 12,25, cannot have it between thousands */
    } marks[2];
} NumberReader;

/* Whatever happens, numbers_close() must follow. */
WeftStatus numbers_open(char decimal, NumberReader *reader, WeftError *error);
void numbers_close(NumberReader *reader);
#define SCOPED_NUMBERS(name) __attribute__((cleanup(numbers_close))) NumberReader name = {0}

/* A finite number, or 1 and 0 for true and false. */
WeftStatus read_number(NumberReader *reader, const Table *table, size_t column, double *out,
                       WeftError *error);

/* After the last row: fails if the marks have left room for doubt. */
WeftStatus require_plain_marks(const NumberReader *reader, const Table *table, WeftError *error);

/* 7, +7 or 7.0. */
bool is_whole_number(const char *cell, int64_t *out);
