/* Pre-tokenizers cut a text into the words that the model sees. Each hands its pieces straight to the next.
 */
#include "job/text/stages.h"

#include <stdio.h>

/* What becomes of a match. */
typedef enum { ISOLATED, REMOVED, WITH_PREVIOUS, WITH_NEXT, CONTIGUOUS } Behavior;

/* It either rewrites each piece or, without `rewrite`, cuts it at the pattern. */
typedef struct Splitter Splitter;
struct Splitter {
    void (*rewrite)(Work *work, const Splitter *step, Span text, bool is_start, Buffer *out);
    Span mark; /* for a space */
    Prepend prepend;
    Pattern pattern;
    Behavior behavior;
    bool is_inverted;
};

/* ---- Cutting ---- */

/* The piece that may yet grow is from `start` to `end`. */
typedef struct {
    WeftCoder *coder;
    size_t stage;
    Span text;
    size_t start, end;
    bool is_start, was_match;
} Cutting;

static void pass_on(Cutting *cut) {
    split_and_encode(cut->coder, cut->stage + 1, span_part(cut->text, cut->start, cut->end),
                     cut->is_start && cut->start == 0);
    cut->start = cut->end;
}

static void take_until(Cutting *cut, const Splitter *step, size_t end, bool is_match) {
    is_match ^= step->is_inverted;
    bool joins = (step->behavior == WITH_PREVIOUS && is_match && !cut->was_match) ||
                 (step->behavior == WITH_NEXT && !is_match && cut->was_match) ||
                 (step->behavior == CONTIGUOUS && is_match == cut->was_match);
    if (!joins && cut->start < cut->end)
        pass_on(cut);
    if (step->behavior == REMOVED && is_match)
        cut->start = end;
    cut->end = end;
    cut->was_match = is_match;
}

static void cut_at_matches(Cutting *cut, const Splitter *step) {
    for (Match match = {0}; next_match(&cut->coder->work, &step->pattern, cut->text, &match);) {
        if (match.start > cut->end)
            take_until(cut, step, match.start, false);
        take_until(cut, step, match.end, true);
    }
    if (cut->end < cut->text.size)
        take_until(cut, step, cut->text.size, false);
    pass_on(cut);
}

void split_and_encode(WeftCoder *coder, size_t stage, Span text, bool is_start) {
    if (!text.size || work_failed(&coder->work))
        return;
    if (stage == coder->tokenizer->n_splitters) {
        queue_word(coder, text);
        return;
    }
    const Splitter *step = coder->tokenizer->splitters[stage];
    if (!step->rewrite) {
        cut_at_matches(&(Cutting){.coder = coder, .stage = stage, .text = text, .is_start = is_start}, step);
        return;
    }
    encode_queued(coder);
    Buffer *out = &coder->split_texts[stage];
    out->count = 0;
    step->rewrite(&coder->work, step, text, is_start, out);
    if (check_growth(&coder->work, coder->input_size, out->count))
        split_and_encode(coder, stage + 1, buffer_span(out), is_start);
}

/* ---- Rewriting ---- */

static void mark_spaces(Work *work, const Splitter *step, Span text, bool is_start, Buffer *out) {
    bool wants_mark = step->prepend == PREPEND_ALWAYS || (step->prepend == PREPEND_FIRST && is_start);
    if (wants_mark && text.data[0] != ' ' && !span_starts(text, step->mark))
        append(work, out, step->mark);
    append_replaced(work, out, text, &(Pattern){.literal = span_of(" ")}, step->mark);
}

static void spell_bytes(Work *work, const Splitter *step, Span text, bool is_start, Buffer *out) {
    append_bytes_as_chars(work, out, text);
}

/* ---- Reading ---- */

/* ASCII's symbols count too. */
static bool is_punctuation(int32_t c) {
    if (c < 0x80)
        return c > ' ' && c < 0x7f && !(c >= '0' && c <= '9') && !((c | 32) >= 'a' && (c | 32) <= 'z');
    utf8proc_category_t category = utf8proc_category(c);
    return category >= UTF8PROC_CATEGORY_PC && category <= UTF8PROC_CATEGORY_PO;
}

static bool is_numeral(int32_t c) {
    if (c < 0x80)
        return c >= '0' && c <= '9';
    utf8proc_category_t category = utf8proc_category(c);
    return category >= UTF8PROC_CATEGORY_ND && category <= UTF8PROC_CATEGORY_NO;
}

static void add(Reader *reader, Splitter step) {
    WeftTokenizer *tokenizer = reader->tokenizer;
    if (tokenizer->n_splitters == MOST_SPLITTERS)
        work_fail(reader->work, WEFT_UNSUPPORTED, "more than %d steps are not supported", MOST_SPLITTERS);
    Splitter *kept = work_alloc(reader->work, 1, sizeof step);
    if (work_failed(reader->work))
        return;
    *kept = step;
    tokenizer->splitters[tokenizer->n_splitters++] = kept;
}

static Behavior read_behavior(Reader *reader, const json_t *part) {
    static const char *const names[] = {"Isolated",       "Removed",    "MergedWithPrevious",
                                        "MergedWithNext", "Contiguous", NULL};
    return read_choice(reader, part, "behavior", names);
}

static void read_whitespace_split(Reader *reader, const json_t *part) {
    add(reader, (Splitter){.pattern.accepts = is_space, .behavior = REMOVED});
}

static void read_punctuation(Reader *reader, const json_t *part) {
    add(reader, (Splitter){.pattern.accepts = is_punctuation, .behavior = read_behavior(reader, part)});
}

static void read_bert(Reader *reader, const json_t *part) {
    read_whitespace_split(reader, NULL);
    read_punctuation(reader, NULL);
}

static void read_whitespace(Reader *reader, const json_t *part) {
    Pattern words = keep_regex(reader, span_of("[" WORD_CHARS "]+|[^" WORD_CHARS "\\s]+"));
    add(reader, (Splitter){.pattern = words, .behavior = REMOVED, .is_inverted = true});
}

static void read_digits(Reader *reader, const json_t *part) {
    bool is_each = read_flag(reader, part, "individual_digits", false);
    add(reader, (Splitter){.pattern.accepts = is_numeral, .behavior = is_each ? ISOLATED : CONTIGUOUS});
}

static void read_delimiter(Reader *reader, const json_t *part) {
    add(reader, (Splitter){.pattern.literal = read_char(reader, part, "delimiter"), .behavior = REMOVED});
}

static void read_fixed_length(Reader *reader, const json_t *part) {
    char source[40];
    snprintf(source, sizeof source, "(?m:.){1,%zu}", read_count(reader, part, "length", 5));
    add(reader, (Splitter){.pattern = keep_regex(reader, span_of(source))});
}

static void read_split(Reader *reader, const json_t *part) {
    add(reader, (Splitter){.pattern = read_pattern(reader, part),
                           .behavior = read_behavior(reader, part),
                           .is_inverted = read_flag(reader, part, "invert", false)});
}

static void read_byte_level(Reader *reader, const json_t *part) {
    static const char gpt2_words[] =
        "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+";
    if (read_flag(reader, part, "add_prefix_space", true))
        add(reader, (Splitter){mark_spaces, .mark = span_of(" "), .prepend = PREPEND_ALWAYS});
    if (read_flag(reader, part, "use_regex", true))
        add(reader, (Splitter){.pattern = keep_regex(reader, span_of(gpt2_words))});
    add(reader, (Splitter){spell_bytes});
}

Prepend read_prepend_scheme(Reader *reader, const json_t *metaspace) {
    if (!read_flag(reader, metaspace, "add_prefix_space", true)) /* as older files say it */
        return PREPEND_NEVER;
    return read_choice(reader, metaspace, "prepend_scheme",
                       (const char *[]){"always", "first", "never", NULL});
}

static void read_metaspace(Reader *reader, const json_t *part) {
    Span mark = read_char(reader, part, "replacement");
    add(reader, (Splitter){mark_spaces, .mark = mark, .prepend = read_prepend_scheme(reader, part)});
    if (read_flag(reader, part, "split", true))
        add(reader, (Splitter){.pattern.literal = mark, .behavior = WITH_NEXT});
}

static const PartType pre_tokenizers[] = {
    {"BertPreTokenizer", read_bert},
    {"ByteLevel", read_byte_level},
    {"CharDelimiterSplit", read_delimiter},
    {"Digits", read_digits},
    {"FixedLength", read_fixed_length},
    {"Metaspace", read_metaspace},
    {"Punctuation", read_punctuation},
    {"Split", read_split},
    {"Whitespace", read_whitespace},
    {"WhitespaceSplit", read_whitespace_split},
    {0},
};

void read_pre_tokenizer(Reader *reader, const json_t *part) {
    read_part(reader, part, "pretokenizers", pre_tokenizers);
    WeftTokenizer *t = reader->tokenizer;
    t->spells_bytes = t->n_splitters && t->splitters[t->n_splitters - 1]->rewrite == spell_bytes;
    t->n_splitters -= t->spells_bytes;
}
