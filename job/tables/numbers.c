#include "job/tables/numbers.h"

#include <math.h>
#include <stdlib.h>

#define DIGITS "0123456789"
#define MINUS_SIGN "\u2212"

enum { LONGEST_NUMBER = 400 };

WeftStatus numbers_open(char decimal, NumberReader *reader, WeftError *error) {
    *reader = (NumberReader){.stated = decimal, .c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0)};
    if (decimal && decimal != '.' && decimal != ',')
        return error_set(error, WEFT_INVALID, "the decimal mark is a point or a comma");
    return reader->c_locale ? WEFT_OK : error_no_memory(error, 0);
}

void numbers_close(NumberReader *reader) {
    if (reader->c_locale)
        freelocale(reader->c_locale);
}

static const char *behind_spaces(const char *text) {
    return text + strspn(text, " \t");
}

bool is_whole_number(const char *cell, int64_t *out) {
    cell = behind_spaces(cell);
    size_t sign = *cell == '-' || *cell == '+', digits = strspn(cell + sign, DIGITS);
    const char *end = cell + sign + digits;
    if ((*end == '.' || *end == ',') && strspn(end + 1, "0") != 3) /* 1,000 may be a thousand */
        end += 1 + strspn(end + 1, "0");
    *out = strtoll(cell, NULL, 10);
    return digits && digits <= 18 && !*behind_spaces(end);
}

/* The length of the mark between thousands at `text`, if three digits follow it. */
static size_t group_mark(const char *text, char decimal) {
    const char *const marks[] = {decimal == '.' ? "," : ".", " ", "'", "\u00A0", "\u202F"};
    for (size_t i = 0; i < COUNT(marks); i++)
        if (starts_with(text, marks[i]) && strspn(text + strlen(marks[i]), DIGITS) == 3)
            return strlen(marks[i]);
    return 0;
}

typedef struct {
    char text[LONGEST_NUMBER + 1]; /* as C writes it */
    char mark;
    bool is_certain;
} Spelling;

static bool respell(const char *cell, char decimal, Spelling *out) {
    char *to = out->text;
    out->mark = 0;
    cell = behind_spaces(cell);
    if (strlen(cell) > LONGEST_NUMBER)
        return false;
    if (*cell == '-' || starts_with(cell, MINUS_SIGN))
        *to++ = '-';
    cell += starts_with(cell, MINUS_SIGN) ? strlen(MINUS_SIGN) : *cell == '-' || *cell == '+';

    size_t whole = strspn(cell, DIGITS), fraction = 0;
    bool may_be_a_group = whole >= 1 && whole <= 3 && *cell != '0';
    to = mempcpy(to, cell, whole);
    cell += whole;
    for (size_t skip; decimal && may_be_a_group && (skip = group_mark(cell, decimal)); cell += skip + 3)
        to = mempcpy(to, cell + skip, 3);
    if (decimal ? *cell == decimal : *cell == '.' || *cell == ',') {
        out->mark = *cell++;
        fraction = strspn(cell, DIGITS);
        *to++ = '.';
        to = mempcpy(to, cell, fraction);
        cell += fraction;
    }
    size_t exponent = *cell == 'e' || *cell == 'E' ? 1 + (cell[1] == '-' || cell[1] == '+') : 0;
    exponent = exponent && strspn(cell + exponent, DIGITS) ? exponent + strspn(cell + exponent, DIGITS) : 0;
    *(char *)mempcpy(to, cell, exponent) = '\0';
    out->is_certain = !may_be_a_group || fraction != 3 || exponent;
    return whole + fraction && !*behind_spaces(cell + exponent);
}

static WeftStatus refuse_cell(const NumberReader *reader, const Table *table, size_t column,
                              WeftError *error) {
    const char *cell = table_cell(table, column);
    if (!*behind_spaces(cell))
        return cell_error(table, column, error, "the cell is empty");
    Spelling spelling;
    const char *hint = reader->stated                  ? ""
                       : respell(cell, '.', &spelling) ? "; --decimal point reads marks between thousands"
                       : respell(cell, ',', &spelling) ? "; --decimal comma reads marks between thousands"
                                                       : "";
    return cell_error(table, column, error, "'%s' is not a number%s", name_label(cell).text, hint);
}

WeftStatus read_number(NumberReader *reader, const Table *table, size_t column, double *out,
                       WeftError *error) {
    const char *cell = table_cell(table, column);
    Spelling spelling;
    if (!respell(cell, reader->stated, &spelling)) {
        *out = strcasecmp(cell, "true") == 0;
        return *out || strcasecmp(cell, "false") == 0 ? WEFT_OK : refuse_cell(reader, table, column, error);
    }
    *out = strtod_l(spelling.text, NULL, reader->c_locale);
    if (!isfinite(*out))
        return cell_error(table, column, error, "%s is too large", cell);
    struct Sighting *seen = &reader->marks[spelling.mark == ','];
    if (spelling.mark && !seen->line) {
        *seen = (struct Sighting){.line = table->line, .column = column};
        snprintf(seen->cell, sizeof seen->cell, "%s", cell);
    }
    seen->is_certain |= spelling.mark && spelling.is_certain;
    return WEFT_OK;
}

WeftStatus require_plain_marks(const NumberReader *reader, const Table *table, WeftError *error) {
    const struct Sighting *point = &reader->marks[0], *comma = &reader->marks[1];
    const char *const *names = table->header.items;
    if (point->line && comma->line)
        return error_set(
            error, WEFT_INVALID,
            "%s has '%s' on line %zu, column '%s', but '%s' on line %zu, column '%s'. If one mark parts "
            "thousands, name the other with --decimal",
            table->path, point->cell, point->line, name_label(names[point->column]).text, comma->cell,
            comma->line, name_label(names[comma->column]).text);
    /* Spreadsheets choose semicolons where the comma is decimal. */
    const struct Sighting *unusual = table->separator == ';' ? point : comma;
    if (reader->stated || !unusual->line || unusual->is_certain)
        return WEFT_OK;
    return error_set(
        error, WEFT_INVALID,
        "%s, line %zu, column '%s': the mark in '%s' may be decimal or part thousands. Give --decimal point "
        "or --decimal comma",
        table->path, unusual->line, name_label(names[unusual->column]).text, unusual->cell);
}
