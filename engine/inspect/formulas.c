#include "inspect/formulas.h"

#include <inttypes.h>
#include <math.h>

/* A sum or a product of dimensions. */
typedef struct {
    const FreeDimension *parts[3];
    int count;
    bool is_sum;
} Term;

/* length = term * times / over + plus */
typedef struct {
    int64_t times, over, plus;
} Line;

static double term_at(const Term *term, int probe) {
    double value = !term->is_sum;
    for (int i = 0; i < term->count; i++) {
        double size = (double)term->parts[i]->sizes[probe];
        value = term->is_sum ? value + size : value * size;
    }
    return value;
}

/* Two probes give the line, and the others try it. The smallest case may round, as a stride does. */
static bool fit_line(const Term *term, const int64_t lengths[], Line *line) {
    double slope = ((double)lengths[1] - (double)lengths[0]) / (term_at(term, 1) - term_at(term, 0));
    if (!(slope > 1e-6 && slope < 1e12))
        return false;
    *line = (Line){.times = MAX(llround(slope), 1), .over = MAX(llround(1 / slope), 1)};
    slope = (double)line->times / (double)line->over;
    line->plus = llround((double)lengths[0] - slope * term_at(term, 0));
    for (int probe = 0; probe < PROBES + (lengths[PROBES] >= 0); probe++)
        if (fabs(slope * term_at(term, probe) + (double)line->plus - (double)lengths[probe]) >= 1)
            return false;
    return true;
}

static const char *write_formula(Arena *arena, const Term *term, Line line) {
    const char *text = "";
    for (int i = 0; text && i < term->count; i++) {
        if (!term->parts[i]->name)
            return "?";
        text = arena_printf(arena, "%s%s%.40s", text,
                            !i             ? ""
                            : term->is_sum ? "+"
                                           : "·",
                            term->parts[i]->name);
    }
    if (text && (line.times > 1 || line.over > 1) && strpbrk(text, "+-"))
        text = arena_printf(arena, "(%s)", text);
    if (text && line.times > 1)
        text = arena_printf(arena, "%" PRId64 "·%s", line.times, text);
    if (text && line.over > 1)
        text = arena_printf(arena, "%s/%" PRId64, text, line.over);
    return text && line.plus ? arena_printf(arena, "%s%+" PRId64, text, line.plus) : text;
}

/* Tries every way to add `more` of the dimensions from `dim` to `end`. */
static bool find_term(Term *term, int more, const FreeDimension *dim, const FreeDimension *end,
                      const int64_t lengths[], Line *line) {
    if (!more)
        return fit_line(term, lengths, line);
    for (; dim < end; dim++) {
        term->parts[term->count++] = dim;
        if (find_term(term, more - 1, dim + term->is_sum, end, lengths, line))
            return true;
        term->count--;
    }
    return false;
}

const char *find_formula(Arena *arena, const FreeDimension *dims, int n_dims,
                         const int64_t lengths[PROBES + 1]) {
    for (int count = 1; count <= 3; count++)
        for (int is_sum = count > 1; is_sum >= 0; is_sum--) {
            Term term = {.is_sum = is_sum};
            Line line;
            if (find_term(&term, count, dims, dims + n_dims, lengths, &line))
                return write_formula(arena, &term, line);
        }
    return "?";
}
