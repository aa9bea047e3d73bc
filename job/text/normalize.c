/* Normalisers rewrite a text before it is split. */
#include "job/text/stages.h"

typedef struct Normalizer Normalizer;
struct Normalizer {
    void (*apply)(Work *work, const Normalizer *step, Span text, Buffer *out);
    int32_t (*map)(int32_t c); /* -1 removes it */
    utf8proc_option_t form;
    bool left, right;
    Pattern pattern;
    Span content;
    const CharMap *char_map;
};

/* ---- Character by character ---- */

static void map_chars(Work *work, const Normalizer *step, Span text, Buffer *out) {
    for (size_t at = 0; at < text.size;) {
        int32_t c = step->map(next_char(text, &at));
        if (c >= 0)
            append_char(work, out, c);
        else if (!out->count)
            work->lost_start = true;
    }
}

static int32_t bert_clean(int32_t c) {
    if (c < 0x7f)
        return c >= ' ' ? c : c == '\t' || c == '\n' || c == '\r' ? ' ' : -1;
    utf8proc_category_t category = utf8proc_category(c);
    if (c == 0xfffd || (category >= UTF8PROC_CATEGORY_CC && category <= UTF8PROC_CATEGORY_CO))
        return -1;
    return is_space(c) ? ' ' : c;
}

static int32_t nmt_clean(int32_t c) {
    static const int32_t spaces[] = {'\t', '\n', '\f', '\r', 0x1680, 0x2028, 0x2029, 0x2581, 0xfeff, 0xfffd};
    for (size_t i = 0; i < COUNT(spaces); i++)
        if (c == spaces[i])
            return ' ';
    if ((c > 0 && c < ' ') || c == 0x7f || c == 0x8f || c == 0x9f)
        return -1;
    return c >= 0x200b && c <= 0x200f ? ' ' : c;
}

static int32_t drop_nonspacing_mark(int32_t c) {
    return c >= 0x300 && utf8proc_category(c) == UTF8PROC_CATEGORY_MN ? -1 : c;
}

static int32_t drop_mark(int32_t c) {
    utf8proc_category_t category = utf8proc_category(c);
    return category >= UTF8PROC_CATEGORY_MN && category <= UTF8PROC_CATEGORY_ME ? -1 : c;
}

static void lower_case(Work *work, const Normalizer *step, Span text, Buffer *out) {
    for (size_t at = 0; at < text.size;) {
        int32_t c = next_char(text, &at);
        append_char(work, out, c >= 0x80 ? utf8proc_tolower(c) : c >= 'A' && c <= 'Z' ? c + 'a' - 'A' : c);
        if (c == 0x130) /* İ, the one letter whose small form is two characters, keeps its dot */
            append_char(work, out, 0x307);
    }
}

static bool is_ideograph(int32_t c) {
    /* The sixth range starts at 0x2b820 in BERT's own code, but not in Hugging Face's. */
    static const int32_t ranges[][2] = {{0x3400, 0x4dbf},   {0x4e00, 0x9fff},   {0xf900, 0xfaff},
                                        {0x20000, 0x2a6df}, {0x2a700, 0x2b81f}, {0x2b920, 0x2ceaf},
                                        {0x2f800, 0x2fa1f}};
    for (size_t i = 0; i < COUNT(ranges) && c >= ranges[i][0]; i++)
        if (c <= ranges[i][1])
            return true;
    return false;
}

static void space_ideographs(Work *work, const Normalizer *step, Span text, Buffer *out) {
    for (size_t at = 0; at < text.size;) {
        int32_t c = next_char(text, &at);
        bool is_spaced = is_ideograph(c);
        if (is_spaced)
            append_char(work, out, ' ');
        append_char(work, out, c);
        if (is_spaced)
            append_char(work, out, ' ');
    }
}

/* ---- Unicode's normal forms ---- */

static void append_normal_form(Work *work, Buffer *out, Span text, utf8proc_option_t form) {
    Ids *points = &work->points;
    ptrdiff_t count = (ptrdiff_t)text.size;
    do { /* a buffer that is too small is told the size that it needs */
        if (!RESERVE(work, points, (size_t)count))
            return;
        count =
            utf8proc_decompose((const uint8_t *)text.data, text.size, points->items, points->capacity, form);
    } while (count >= (ptrdiff_t)points->capacity);
    if (count >= 0)
        count = utf8proc_reencode(points->items, count, form);
    if (count < 0)
        work_fail(work, WEFT_INVALID, "%s", utf8proc_errmsg(count));
    else
        append(work, out, (Span){(const char *)points->items, count});
}

/* ASCII is in every form, and joins nothing before it, so only what lies between needs the tables. */
static void to_normal_form(Work *work, const Normalizer *step, Span text, Buffer *out) {
    /* U+11A7 joins nothing either, but utf8proc 2.8 drops it after a syllable. */
    const Span lost_vowel = span_of("\xe1\x86\xa7");
    for (size_t done = 0, end; done < text.size; done = end) {
        size_t start = done;
        while (start < text.size && !(text.data[start] & 0x80))
            start++;
        for (end = start; end < text.size && text.data[end] & 0x80; end++)
            if (end > start && span_starts(span_after(text, end), lost_vowel))
                break;
        start -= start > done && start < end; /* marks may join the letter before them */
        append(work, out, span_part(text, done, start));
        if (start < end)
            append_normal_form(work, out, span_part(text, start, end), step->form | UTF8PROC_STABLE);
    }
}

/* ---- Whole texts ---- */

static void strip(Work *work, const Normalizer *step, Span text, Buffer *out) {
    size_t start = step->left ? skip_spaces(text, 0) : 0;
    size_t end = step->right ? skip_spaces_back(text, text.size) : text.size;
    work->lost_start |= start > 0;
    append(work, out, span_part(text, start, MAX(start, end)));
}

static void replace(Work *work, const Normalizer *step, Span text, Buffer *out) {
    Match first = {0}; /* a replacement stands where the last character of its match stood */
    if (next_match(work, &step->pattern, text, &first) && first.start == 0 && first.end > 0)
        work->lost_start |= !step->content.size || char_before(text, first.end) > 0;
    append_replaced(work, out, text, &step->pattern, step->content);
}

static void prepend(Work *work, const Normalizer *step, Span text, Buffer *out) {
    append(work, out, step->content);
    append(work, out, text);
}

static void spell_bytes(Work *work, const Normalizer *step, Span text, Buffer *out) {
    append_bytes_as_chars(work, out, text);
}

static void apply_char_map(Work *work, const Normalizer *step, Span text, Buffer *out) {
    append_mapped(work, out, text, step->char_map);
}

Span normalize(const WeftTokenizer *tokenizer, Work *work, Span text) {
    size_t original = text.size;
    work->lost_start = false;
    for (size_t i = 0; i < tokenizer->normalizers.count && text.size; i++) {
        const Normalizer *step = tokenizer->normalizers.items[i];
        Buffer *out = &work->stage[i % 2];
        out->count = 0;
        step->apply(work, step, text, out);
        text = check_growth(work, original, out->count) ? buffer_span(out) : span_of("");
    }
    return text;
}

/* ---- Reading ---- */

static void add(Reader *reader, Normalizer step) {
    Normalizer *kept = work_alloc(reader->work, 1, sizeof step);
    if (!kept)
        return;
    *kept = step;
    PUSH(reader->work, &reader->tokenizer->normalizers, kept);
}

static void read_bert(Reader *reader, const json_t *part) {
    bool lowers = read_flag(reader, part, "lowercase", true);
    if (read_flag(reader, part, "clean_text", true))
        add(reader, (Normalizer){map_chars, .map = bert_clean});
    if (read_flag(reader, part, "handle_chinese_chars", true))
        add(reader, (Normalizer){space_ideographs});
    if (read_flag(reader, part, "strip_accents", lowers)) {
        add(reader, (Normalizer){to_normal_form, .form = UTF8PROC_DECOMPOSE});
        add(reader, (Normalizer){map_chars, .map = drop_nonspacing_mark});
    }
    if (lowers)
        add(reader, (Normalizer){lower_case});
}

/* The name is NF, then K for the compatibility forms, then C or D. */
static void read_normal_form(Reader *reader, const json_t *part) {
    const char *name = json_string_value(field(part, "type"));
    utf8proc_option_t form = strchr(name, 'C') ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE;
    add(reader, (Normalizer){to_normal_form, .form = strchr(name, 'K') ? form | UTF8PROC_COMPAT : form});
}

static void read_lowercase(Reader *reader, const json_t *part) {
    add(reader, (Normalizer){lower_case});
}

static void read_strip_accents(Reader *reader, const json_t *part) {
    add(reader, (Normalizer){map_chars, .map = drop_mark});
}

static void read_nmt(Reader *reader, const json_t *part) {
    add(reader, (Normalizer){map_chars, .map = nmt_clean});
}

static void read_strip(Reader *reader, const json_t *part) {
    add(reader, (Normalizer){strip, .left = read_flag(reader, part, "strip_left", true),
                             .right = read_flag(reader, part, "strip_right", true)});
}

static void read_replace(Reader *reader, const json_t *part) {
    add(reader, (Normalizer){replace, .pattern = read_pattern(reader, part),
                             .content = read_text(reader, part, "content", NULL)});
}

static void read_prepend(Reader *reader, const json_t *part) {
    add(reader, (Normalizer){prepend, .content = read_text(reader, part, "prepend", NULL)});
}

static void read_byte_level(Reader *reader, const json_t *part) {
    add(reader, (Normalizer){spell_bytes});
}

static void read_precompiled(Reader *reader, const json_t *part) {
    Span base64 = read_text(reader, part, "precompiled_charsmap", "");
    if (base64.size)
        add(reader, (Normalizer){apply_char_map, .char_map = read_char_map(reader, base64)});
}

static const PartType normalizers[] = {
    {"BertNormalizer", read_bert},
    {"ByteLevel", read_byte_level},
    {"Lowercase", read_lowercase},
    {"NFC", read_normal_form},
    {"NFD", read_normal_form},
    {"NFKC", read_normal_form},
    {"NFKD", read_normal_form},
    {"Nmt", read_nmt},
    {"Precompiled", read_precompiled},
    {"Prepend", read_prepend},
    {"Replace", read_replace},
    {"Strip", read_strip},
    {"StripAccents", read_strip_accents},
    {0},
};

void read_normalizer(Reader *reader, const json_t *part) {
    read_part(reader, part, "normalizers", normalizers);
}
