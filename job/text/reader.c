#include "job/text/reader.h"

#include "job/text/stages.h"
#include <stdio.h>

/* jansson refuses NUL in a key, and vocabularies have it. So "\u0000" is parsed as one of Unicode's
 * noncharacters that the file lacks, and keep_text() turns that back. `text` has a NUL after it. */
static void hide_nuls(Reader *reader, char *text) {
    char escape[8];
    for (int32_t c = 0xfdd0; c <= 0xfdef; c++) {
        snprintf(escape, sizeof escape, "\\u%04x", c);
        utf8proc_encode_char(c, (uint8_t *)reader->nul_stand_in);
        if (strcasestr(text, escape) || strstr(text, reader->nul_stand_in))
            continue;
        for (char *at = text; (at = strchr(at, '\\')) && at[1]; at += 2)
            if (starts_with(at, "\\u0000"))
                memcpy(at + 2, escape + 2, 4);
        return;
    }
    reader->nul_stand_in[0] = 0;
}

json_t *read_document(Reader *reader, Span text) {
    SCOPED_ARENA(scratch);
    if (span_starts(text, span_of("\xef\xbb\xbf")))
        text = span_after(text, 3);
    if (memmem(text.data, text.size, "\\u0000", 6)) {
        char *copy = ARENA_NEW(&scratch, char, text.size + 1);
        if (!copy) {
            arena_error(&scratch, &reader->work->error);
            return NULL;
        }
        hide_nuls(reader, memcpy(copy, text.data, text.size));
        text.data = copy;
    }
    json_error_t why;
    json_t *root = json_loadb(text.data, text.size, JSON_DECODE_INT_AS_REAL, &why);
    if (!root)
        work_fail(reader->work, WEFT_INVALID, "not a tokenizer.json: line %d, column %d: %s", why.line,
                  why.column, why.text);
    return root;
}

json_t *field(const json_t *object, const char *key) {
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

static void wrong_type(Reader *reader, const json_t *value, const char *what, const char *wanted) {
    if (value)
        work_fail(reader->work, WEFT_INVALID, "\"%s\" must be %s", what, wanted);
    else
        work_fail(reader->work, WEFT_INVALID, "\"%s\" is missing", what);
}

json_t *read_container(Reader *reader, const json_t *object, const char *key, json_type type) {
    json_t *value = field(object, key);
    if (value && json_typeof(value) == type)
        return value;
    wrong_type(reader, value, key, type == JSON_ARRAY ? "an array" : "an object");
    return NULL;
}

Span keep_text(Reader *reader, const char *text) {
    char *copy = work_alloc(reader->work, strlen(text) + 1, 1);
    if (!copy)
        return span_of("");
    size_t size = 0;
    for (; *text; size++) {
        if (reader->nul_stand_in[0] && starts_with(text, reader->nul_stand_in))
            text += strlen(reader->nul_stand_in);
        else
            copy[size] = *text++;
    }
    return (Span){copy, size};
}

Span as_text(Reader *reader, const json_t *value, const char *what) {
    if (json_is_string(value))
        return keep_text(reader, json_string_value(value));
    wrong_type(reader, value, what, "a string");
    return span_of("");
}

static bool is_natural(const json_t *value) {
    double number = json_number_value(value);
    return json_is_number(value) && number >= 0 && (number > 0x1p53 || number == (double)(int64_t)number);
}

int32_t as_id(Reader *reader, const json_t *value, const char *what) {
    if (is_natural(value) && json_number_value(value) < MOST_IDS)
        return (int32_t)json_number_value(value);
    wrong_type(reader, value, what, "an id, from 0 to 4194303");
    return 0;
}

Span read_text(Reader *reader, const json_t *object, const char *key, const char *usual) {
    const json_t *value = field(object, key);
    return !value && usual ? span_of(usual) : as_text(reader, value, key);
}

bool read_flag(Reader *reader, const json_t *object, const char *key, bool usual) {
    const json_t *value = field(object, key);
    if (value && !json_is_boolean(value))
        wrong_type(reader, value, key, "true or false");
    return value ? json_is_true(value) : usual;
}

size_t read_count(Reader *reader, const json_t *object, const char *key, size_t usual) {
    const json_t *value = field(object, key);
    if (is_natural(value))
        return (size_t)MIN(json_number_value(value), INT32_MAX);
    if (value)
        wrong_type(reader, value, key, "a whole number, from 0");
    return usual;
}

Span read_char(Reader *reader, const json_t *object, const char *key) {
    Span text = read_text(reader, object, key, NULL);
    if (text.size && char_before(text, text.size) == 0)
        return text;
    wrong_type(reader, object, key, "one character");
    return span_of(" ");
}

int read_choice(Reader *reader, const json_t *object, const char *key, const char *const names[]) {
    const char *name = read_text(reader, object, key, names[0]).data;
    for (int i = 0; names[i]; i++)
        if (same_text(names[i], name))
            return i;
    work_fail(reader->work, WEFT_UNSUPPORTED, "the %s \"%s\" is not supported", key, name);
    return 0;
}

Pattern keep_regex(Reader *reader, Span source) {
    Pattern pattern = {.literal = span_of("")};
    if (RESERVE(reader->work, &reader->tokenizer->regexes, 1) &&
        (pattern.regex = compile_oniguruma(reader->work, source)))
        PUSH(reader->work, &reader->tokenizer->regexes, pattern.regex);
    return pattern;
}

Pattern read_pattern(Reader *reader, const json_t *object) {
    const json_t *pattern = read_container(reader, object, "pattern", JSON_OBJECT);
    if (field(pattern, "Regex"))
        return keep_regex(reader, read_text(reader, pattern, "Regex", NULL));
    return (Pattern){.literal = read_text(reader, pattern, "String", NULL)};
}

void read_part(Reader *reader, const json_t *part, const char *list_key, const PartType types[]) {
    if (!part || work_failed(reader->work))
        return;
    const char *type = read_text(reader, part, "type", NULL).data;
    if (same_text(type, "Sequence")) {
        const json_t *list = read_container(reader, part, list_key, JSON_ARRAY);
        for (size_t i = 0; i < json_array_size(list); i++)
            read_part(reader, json_array_get(list, i), list_key, types);
        return;
    }
    while (types->type && !same_text(types->type, type))
        types++;
    if (!types->type) {
        work_fail(reader->work, WEFT_UNSUPPORTED, "the type \"%s\" is not supported", type);
        return;
    }
    types->read(reader, part);
    error_context(&reader->work->error, reader->work->error.status, "%s", type);
}
