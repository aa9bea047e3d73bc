/* A recursive-descent parser that writes steps as it reads. It keeps its first failure. */
#include "ops/text/regex_program.h"
#include <stdlib.h>

enum { MOST_STEPS = 20000, MOST_REPEATS = 1000, MOST_NESTING = 100, UNBOUNDED = -1 };

typedef struct {
    bool ignores_case, is_multiline, dot_takes_newline;
} Flags;

typedef struct {
    Arena *arena;
    Regex *regex;
    const char *next;
    Flags flags;
    int nesting;
    WeftStatus status;
    const char *fault;
} Parser;

static void fail(Parser *p, WeftStatus status, const char *fault) {
    if (p->status == WEFT_OK) {
        p->status = status;
        p->fault = fault;
    }
    p->next = "";
}

static bool accept(Parser *p, const char *text) {
    bool is_next = starts_with(p->next, text);
    p->next += is_next ? strlen(text) : 0;
    return is_next;
}

static int here(const Parser *p) {
    return (int)p->regex->steps.count;
}

static void insert(Parser *p, int at, Step step) {
    if (here(p) == MOST_STEPS)
        fail(p, WEFT_UNSUPPORTED, "is too large");
    else if (!ARRAY_PUSH(p->arena, &p->regex->steps, step))
        fail(p, WEFT_NO_MEMORY, "does not fit in memory");
    if (p->status != WEFT_OK)
        return;
    Step *steps = p->regex->steps.items;
    memmove(steps + at + 1, steps + at, (here(p) - 1 - at) * sizeof *steps);
    steps[at] = step;
}

static void append(Parser *p, Step step) {
    insert(p, here(p), step);
}

/* ---- Sets of characters ---- */

static void push_range(Parser *p, Step *step, int32_t low, int32_t high) {
    if (low <= high && !ARRAY_PUSH(p->arena, &step->set, (CodeRange){low, high}))
        fail(p, WEFT_NO_MEMORY, "does not fit in memory");
}

static void add_range(Parser *p, Step *step, int32_t low, int32_t high) {
    push_range(p, step, low, high);
    if (!p->flags.ignores_case)
        return;
    if (high > 0x7f)
        fail(p, WEFT_UNSUPPORTED, "ignores the case of characters outside ASCII");
    push_range(p, step, MAX(low, 'a') - 'a' + 'A', MIN(high, 'z') - 'a' + 'A');
    push_range(p, step, MAX(low, 'A') - 'A' + 'a', MIN(high, 'Z') - 'A' + 'a');
}

/* Each class is a list of ranges in rising order, as pairs of characters. */
static const struct {
    const char *name, *negated_name, *ranges;
} classes[] = {
    {"\\d", "\\D", "09"},
    {"\\s", "\\S", "\t\n\f\r  "},
    {"\\w", "\\W", "09AZ__az"},
    {"[:alnum:]", "[:^alnum:]", "09AZaz"},
    {"[:alpha:]", "[:^alpha:]", "AZaz"},
    {"[:ascii:]", "[:^ascii:]", "\x01\x7f"},
    {"[:blank:]", "[:^blank:]", "\t\t  "},
    {"[:cntrl:]", "[:^cntrl:]", "\x01\x1f\x7f\x7f"},
    {"[:digit:]", "[:^digit:]", "09"},
    {"[:graph:]", "[:^graph:]", "!~"},
    {"[:lower:]", "[:^lower:]", "az"},
    {"[:print:]", "[:^print:]", " ~"},
    {"[:punct:]", "[:^punct:]", "!/:@[`{~"},
    {"[:space:]", "[:^space:]", "\t\r  "},
    {"[:upper:]", "[:^upper:]", "AZ"},
    {"[:word:]", "[:^word:]", "09AZ__az"},
    {"[:xdigit:]", "[:^xdigit:]", "09AFaf"},
};

static bool accept_class(Parser *p, Step *step) {
    for (size_t i = 0; i < COUNT(classes); i++) {
        const char *ranges = classes[i].ranges;
        if (p->flags.ignores_case && (same_text(ranges, "az") || same_text(ranges, "AZ")))
            ranges = "AZaz";
        if (accept(p, classes[i].name)) {
            for (; *ranges; ranges += 2)
                push_range(p, step, ranges[0], ranges[1]);
            return true;
        }
        if (accept(p, classes[i].negated_name)) {
            int32_t low = 0;
            for (; *ranges; low = ranges[1] + 1, ranges += 2)
                push_range(p, step, low, ranges[0] - 1);
            push_range(p, step, low, LAST_CODE);
            return true;
        }
    }
    return false;
}

/* Up to `most` digits; -1 if there are none. */
static int32_t parse_number(Parser *p, int base, size_t most) {
    char digits[8] = {0};
    size_t count = strspn(p->next, base == 8    ? "01234567"
                                   : base == 10 ? "0123456789"
                                                : "0123456789abcdefABCDEF");
    count = MIN(count, most);
    memcpy(digits, p->next, count);
    p->next += count;
    return count ? (int32_t)strtol(digits, NULL, base) : -1;
}

static int32_t parse_escape(Parser *p) {
    static const char letters[] = "afnrtv", controls[] = "\a\f\n\r\t\v";
    const char *c = p->next, *letter = *c ? strchr(letters, *c) : NULL;
    int32_t code = -1;
    if (accept(p, "x{")) {
        code = parse_number(p, 16, 7);
        code = accept(p, "}") ? code : -1;
    } else if (accept(p, "x")) {
        code = parse_number(p, 16, 2);
    } else if (*c == '0' || strspn(c, "01234567") > 1) {
        code = parse_number(p, 8, 3);
    } else if (letter || (*c && strchr(" !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~", *c))) {
        code = letter ? controls[letter - letters] : *c;
        p->next++;
    } else if (*c && strchr("pPC", *c)) {
        fail(p, WEFT_UNSUPPORTED, "uses \\p, \\P or \\C");
    }
    if (code < 0 || code > LAST_CODE)
        fail(p, WEFT_INVALID, "has an unknown escape");
    return code;
}

static int32_t parse_character(Parser *p) {
    if (!*p->next) {
        fail(p, WEFT_INVALID, "ends too early");
        return 0;
    }
    return accept(p, "\\") ? parse_escape(p) : utf8_take(&p->next);
}

static void parse_brackets(Parser *p, Step *step) {
    step->is_negated = accept(p, "^");
    do {
        if (accept_class(p, step))
            continue;
        int32_t low = parse_character(p);
        int32_t high = !starts_with(p->next, "-]") && accept(p, "-") ? parse_character(p) : low;
        if (high < low)
            fail(p, WEFT_INVALID, "has a range that runs backwards");
        add_range(p, step, low, high);
    } while (p->status == WEFT_OK && !accept(p, "]"));
}

static void parse_set(Parser *p) {
    Step step = {STEP_CHARACTER};
    if (accept(p, "[")) {
        parse_brackets(p, &step);
    } else if (accept(p, ".")) {
        step.is_negated = true;
        if (!p->flags.dot_takes_newline)
            push_range(p, &step, '\n', '\n');
    } else if (!accept_class(p, &step)) {
        int32_t code = parse_character(p);
        add_range(p, &step, code, code);
    }
    append(p, step);
}

/* ---- Structure ---- */

static void parse_alternatives(Parser *p);

static void parse_flags(Parser *p) {
    for (bool is_on = true; *p->next && strchr("imsU-", *p->next); p->next++) {
        if (*p->next == '-')
            is_on = false;
        else if (*p->next == 'i')
            p->flags.ignores_case = is_on;
        else if (*p->next == 'm')
            p->flags.is_multiline = is_on;
        else if (*p->next == 's')
            p->flags.dot_takes_newline = is_on;
    }
}

static void parse_group(Parser *p) {
    Flags outer = p->flags;
    if (accept(p, "?P<") || accept(p, "?<")) {
        p->next += strcspn(p->next, ">=!");
        if (!accept(p, ">"))
            fail(p, WEFT_INVALID, "has an unknown kind of group");
    } else if (accept(p, "?")) {
        parse_flags(p);
        if (accept(p, ")"))
            return;
        if (!accept(p, ":"))
            fail(p, WEFT_INVALID, "has an unknown kind of group");
    }
    if (++p->nesting > MOST_NESTING)
        fail(p, WEFT_UNSUPPORTED, "nests too deeply");
    parse_alternatives(p);
    if (!accept(p, ")"))
        fail(p, WEFT_INVALID, "lacks a )");
    p->nesting--;
    p->flags = outer;
}

/* Returns where the last thing that it read begins, for a repetition that may follow. */
static int parse_atom(Parser *p) {
    int start = here(p);
    if (accept(p, "(")) {
        parse_group(p);
    } else if (accept(p, "^")) {
        append(p, (Step){p->flags.is_multiline ? STEP_LINE_START : STEP_TEXT_START});
    } else if (accept(p, "$")) {
        append(p, (Step){p->flags.is_multiline ? STEP_LINE_END : STEP_TEXT_END});
    } else if (accept(p, "\\A") || accept(p, "\\z")) {
        append(p, (Step){p->next[-1] == 'A' ? STEP_TEXT_START : STEP_TEXT_END});
    } else if (accept(p, "\\b") || accept(p, "\\B")) {
        append(p, (Step){p->next[-1] == 'b' ? STEP_WORD_EDGE : STEP_NO_WORD_EDGE});
    } else if (accept(p, "\\Q")) {
        while (*p->next && !accept(p, "\\E")) {
            Step step = {STEP_CHARACTER};
            int32_t code = utf8_take(&p->next);
            add_range(p, &step, code, code);
            start = here(p);
            append(p, step);
        }
    } else if (strchr("*+?", *p->next)) {
        fail(p, WEFT_INVALID, "repeats nothing");
    } else {
        parse_set(p);
    }
    return start;
}

/* A brace that starts no count is an ordinary character. */
static bool accept_counts(Parser *p, int *least, int *most) {
    const char *start = p->next;
    if (accept(p, "*") || accept(p, "+") || accept(p, "?")) {
        *least = *start == '+';
        *most = *start == '?' ? 1 : UNBOUNDED;
        return true;
    }
    *least = accept(p, "{") ? parse_number(p, 10, 7) : -1;
    *most = accept(p, ",") ? parse_number(p, 10, 7) : *least;
    if (*least >= 0 && accept(p, "}"))
        return true;
    p->next = start;
    return false;
}

/* x{2,4} = x x x? x?, and x{2,} = x x+. The first x is already there, from `start` on. */
static void repeat(Parser *p, int start, int least, int most) {
    int length = here(p) - start, copies = most == UNBOUNDED ? MAX(least, 1) : most;
    if (copies < least || copies > MOST_REPEATS)
        fail(p, WEFT_INVALID, "has a bad count of repeats");
    for (int i = 1; i < copies && p->status == WEFT_OK; i++) {
        if (i >= least)
            append(p, (Step){STEP_FORK, length + 1});
        for (int j = 0; j < length; j++)
            append(p, p->regex->steps.items[start + j]);
    }
    if (most == UNBOUNDED)
        append(p, (Step){STEP_FORK, -length});
    if (least == 0)
        insert(p, start, (Step){most == 0 ? STEP_JUMP : STEP_FORK, here(p) - start + 1});
}

static void parse_sequence(Parser *p) {
    while (*p->next && *p->next != '|' && *p->next != ')') {
        int start = parse_atom(p), least, most;
        if (accept_counts(p, &least, &most)) {
            accept(p, "?"); /* lazy or greedy, the same texts match as a whole */
            repeat(p, start, least, most);
        }
    }
}

static void parse_alternatives(Parser *p) {
    int start = here(p);
    parse_sequence(p);
    while (accept(p, "|")) {
        insert(p, start, (Step){STEP_FORK, here(p) - start + 2});
        int jump = here(p);
        append(p, (Step){STEP_JUMP});
        parse_sequence(p);
        if (p->status == WEFT_OK)
            p->regex->steps.items[jump].jump = here(p) - jump;
    }
}

WeftStatus regex_compile(Arena *arena, const char *pattern, const Regex **regex, WeftError *error) {
    Parser p = {arena, ARENA_NEW(arena, Regex, 1), pattern};
    *regex = p.regex;
    if (!p.regex)
        return arena_error(arena, error);
    parse_alternatives(&p);
    if (*p.next)
        fail(&p, WEFT_INVALID, "has a ) too many");
    return p.status == WEFT_OK ? WEFT_OK
                               : error_set(error, p.status, "the pattern %s: %.200s", p.fault, pattern);
}
