#include "job/text/pattern.h"

#include <ctype.h>

/* ---- Oniguruma's syntax into PCRE2's. What they read differently is rewritten, or else refused. ---- */

#define WORD "\\p{Alphabetic}\\p{M}\\p{Nd}\\p{Pc}"

/* Oniguruma's table for Latin-1 also has the superscripts and fractions, but a class does not consult it. */
#define LONE_WORD "[" WORD "\\xb2\\xb3\\xb9\\xbc-\\xbe]"

static const struct {
    char letter;
    const char *alone, *in_class; /* NULL: refused there */
} escapes[] = {
    {'s', "\\p{White_Space}", "\\p{White_Space}"},
    {'S', "\\P{White_Space}", "\\P{White_Space}"},
    {'w', LONE_WORD, WORD},
    {'W', "(?:(?!" LONE_WORD ")(?s:.))", NULL},
    {'b', "(?:(?<=" LONE_WORD ")(?!" LONE_WORD ")|(?<!" LONE_WORD ")(?=" LONE_WORD "))", "\\x08"},
    {'B', "(?:(?<=" LONE_WORD ")(?=" LONE_WORD ")|(?<!" LONE_WORD ")(?!" LONE_WORD "))", NULL},
    {'h', "[0-9a-fA-F]", "0-9a-fA-F"},
    {'H', "[^0-9a-fA-F]", NULL},
    {'v', "\\x0b", "\\x0b"},
};

/* The letters that mean the same to both after a backslash. */
static const char shared_escapes[] = "AZzdDtnrfaexRk";

typedef struct {
    Work *work;
    Span source;
    size_t at;
    int depth; /* of character classes */
    Buffer out;
} Translation;

static bool comes_next(const Translation *t, const char *text) {
    return span_starts(span_after(t->source, t->at), span_of(text));
}

static void write_for(Translation *t, size_t size, const char *text) {
    append(t->work, &t->out, span_of(text));
    t->at += size;
}

static void copy(Translation *t, size_t size) {
    size = MIN(size, t->source.size - t->at);
    append(t->work, &t->out, span_part(t->source, t->at, t->at + size));
    t->at += size;
}

static void refuse(Translation *t, size_t size) {
    work_fail(t->work, WEFT_UNSUPPORTED, "\"%.*s\" is not supported in the regular expression %s", (int)size,
              t->source.data + t->at, t->source.data);
}

/* Bare, a script's name means its extensions to PCRE2, and so would take in marks that scripts share. */
static void translate_property(Translation *t) {
    copy(t, comes_next(t, "\\p{^") || comes_next(t, "\\P{^") ? 4 : 3);
    const char *name = t->source.data + t->at;
    const char *script = arena_printf(&t->work->arena, "\\p{sc:%.*s}", (int)strcspn(name, "}"), name);
    int cause;
    size_t offset;
    pcre2_code *probe =
        pcre2_compile((PCRE2_SPTR)script, PCRE2_ZERO_TERMINATED, PCRE2_UTF, &cause, &offset, NULL);
    write_for(t, 0, probe && strcspn(name, "}") > 2 ? "sc:" : "");
    pcre2_code_free(probe);
    copy(t, strcspn(name, "}") + 1);
}

static void translate_escape(Translation *t) {
    char letter = t->source.data[t->at + 1];
    for (size_t i = 0; i < COUNT(escapes); i++) {
        const char *text = t->depth ? escapes[i].in_class : escapes[i].alone;
        if (escapes[i].letter == letter && text) {
            write_for(t, 2, text);
            return;
        }
    }
    if (letter == 'u') {
        write_for(t, 2, "\\x{");
        copy(t, 4);
        write_for(t, 0, "}");
    } else if (comes_next(t, "\\p{") || comes_next(t, "\\P{"))
        translate_property(t);
    else if (letter > 0 && isalpha(letter) && !strchr(shared_escapes, letter))
        refuse(t, 2);
    else
        copy(t, 2);
}

/* A class within a class adds its members. */
static void translate_in_class(Translation *t) {
    if (comes_next(t, "&&") || comes_next(t, "[^") || comes_next(t, "[:"))
        refuse(t, 2);
    else if (comes_next(t, "[")) {
        t->depth++;
        comes_next(t, "[-") ? write_for(t, 2, "\\-") : write_for(t, 1, "");
    } else if (comes_next(t,
                          "-]")) /* a hyphen at either end must not make a range once the brackets are gone */
        write_for(t, 1, "\\-");
    else if (comes_next(t, "]"))
        write_for(t, 1, --t->depth ? "" : "]");
    else
        copy(t, 1);
}

static void translate_outside_class(Translation *t) {
    const char *rest = t->source.data + t->at;
    size_t count = rest[0] == '{' ? 1 + strspn(rest + 1, "0123456789,") : 0;
    if (comes_next(t, "[")) {
        t->depth++;
        copy(t, comes_next(t, "[^") ? 2 : 1);
        copy(t, comes_next(t, "]"));
    } else if (count > 1 && starts_with(rest + count, "}+")) /* repeats there, and is possessive here */
        refuse(t, count + 2);
    else if (count > 2 && comes_next(t, "{,"))
        write_for(t, 1, "{0");
    else if (comes_next(t, "(?")) {
        for (copy(t, 2); t->source.data[t->at] && strchr("imx-", t->source.data[t->at]);)
            comes_next(t, "m") ? write_for(t, 1, "s") : copy(t, 1);
    } else
        copy(t, 1);
}

pcre2_code *compile_oniguruma(Work *work, Span source) {
    Translation t = {.work = work, .source = source};
    while (t.at < source.size && !work_failed(work)) {
        if (comes_next(&t, "\\"))
            translate_escape(&t);
        else if (t.depth)
            translate_in_class(&t);
        else
            translate_outside_class(&t);
    }
    if (work_failed(work))
        return NULL;
    int cause;
    size_t offset;
    Span text = buffer_span(&t.out);
    pcre2_code *regex = pcre2_compile((PCRE2_SPTR)text.data, text.size,
                                      PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C,
                                      &cause, &offset, NULL);
    if (!regex) {
        PCRE2_UCHAR why[200];
        pcre2_get_error_message(cause, why, sizeof why);
        work_fail(work, WEFT_INVALID, "%s, in the regular expression %s", why, source.data);
        return NULL;
    }
    pcre2_jit_compile(regex, PCRE2_JIT_COMPLETE); /* where that fails, PCRE2 interprets */
    return regex;
}

/* ---- Searching ---- */

static bool find_regex(Work *work, const pcre2_code *regex, Span text, size_t from, Match *match) {
    if (!work->match && !(work->match = pcre2_match_data_create(1, NULL))) {
        error_no_memory(&work->error, 0);
        return false;
    }
    PCRE2_SPTR subject = (PCRE2_SPTR)text.data;
    int found = pcre2_jit_match(regex, subject, text.size, from, 0, work->match, NULL);
    /* The interpreter keeps its stack on the heap, and takes what could not be compiled. */
    if (found == PCRE2_ERROR_JIT_STACKLIMIT || found == PCRE2_ERROR_JIT_BADOPTION)
        found = pcre2_match(regex, subject, text.size, from, PCRE2_NO_UTF_CHECK | PCRE2_NO_JIT, work->match,
                            NULL);
    if (found == PCRE2_ERROR_NOMATCH)
        return false;
    if (found < 0) {
        PCRE2_UCHAR why[200];
        pcre2_get_error_message(found, why, sizeof why);
        work_fail(work, WEFT_UNSUPPORTED, "one of the tokenizer's regular expressions gave up: %s", why);
        return false;
    }
    const size_t *ends = pcre2_get_ovector_pointer(work->match);
    match->start = ends[0];
    match->end = ends[1];
    return true;
}

static bool find(Work *work, const Pattern *pattern, Span text, size_t from, Match *match) {
    if (pattern->regex)
        return find_regex(work, pattern->regex, text, from, match);
    if (pattern->accepts) {
        for (match->end = from; match->end < text.size;) {
            match->start = match->end;
            if (pattern->accepts(next_char(text, &match->end)))
                return true;
        }
        return false;
    }
    const char *found =
        memmem(text.data + from, text.size - from, pattern->literal.data, pattern->literal.size);
    if (!found)
        return false;
    match->start = found - text.data;
    match->end = match->start + pattern->literal.size;
    return true;
}

bool next_match(Work *work, const Pattern *pattern, Span text, Match *match) {
    size_t from = match->end;
    bool had_begun = match->has_begun;
    match->has_begun = true;
    if (!text.size || (had_begun && from == text.size) || work_failed(work) ||
        !find(work, pattern, text, from, match))
        return false;
    if (!had_begun || match->end > from)
        return true;
    next_char(text, &from); /* an empty match where the last one ended does not count */
    return find(work, pattern, text, from, match);
}

void append_replaced(Work *work, Buffer *out, Span text, const Pattern *pattern, Span content) {
    size_t done = 0;
    for (Match match = {0}; next_match(work, pattern, text, &match); done = match.end) {
        append(work, out, span_part(text, done, match.start));
        append(work, out, content);
    }
    append(work, out, span_after(text, done));
}
