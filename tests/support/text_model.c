/* Reads the notation of text_model.h, through the public builder. */
#include "support/text_model.h"

#include "base/array.h"
#include "base/map.h"
#include "ir/numbers.h"
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <weft/builder.h>

static Arena memory; /* each test is a process of its own */

typedef struct {
    const char *at;
    WeftBuilder *builder;
    Map names; /* as the builder has them, by the name in the text */
    uint64_t seed;
} Reader;

static char peek(Reader *r) {
    r->at += strspn(r->at, " \t");
    return *r->at;
}

static bool accept(Reader *r, char wanted) {
    bool found = peek(r) == wanted;
    r->at += found;
    return found;
}

static void expect(Reader *r, char wanted) {
    if (!accept(r, wanted))
        ck_abort_msg("expected '%c' at: %.60s", wanted, r->at);
}

static bool at_statement_end(Reader *r) {
    return strchr("\n;}>", peek(r));
}

/* Empty if there is none. */
static char *read_word(Reader *r) {
    peek(r);
    size_t length = strcspn(r->at, " \t\n;,=()[]{}<>\"");
    r->at += length;
    return arena_printf(&memory, "%.*s", (int)length, r->at - length);
}

static char *read_quoted(Reader *r) {
    expect(r, '"');
    size_t length = strcspn(r->at, "\"");
    char *text = arena_printf(&memory, "%.*s", (int)length, r->at);
    r->at += length;
    expect(r, '"');
    return text;
}

static WeftType type_named(const char *name) {
    static const char *const short_names[] = {
        [WEFT_FLOAT16] = "f16", [WEFT_BFLOAT16] = "bf16", [WEFT_FLOAT32] = "f32", [WEFT_FLOAT64] = "f64",
        [WEFT_INT8] = "i8",     [WEFT_INT16] = "i16",     [WEFT_INT32] = "i32",   [WEFT_INT64] = "i64",
        [WEFT_UINT8] = "u8",    [WEFT_UINT16] = "u16",    [WEFT_UINT32] = "u32",  [WEFT_UINT64] = "u64",
    };
    for (WeftType type = WEFT_FLOAT32; type <= WEFT_FLOAT6_E3M2; type++)
        if (same_text(name, weft_type_name(type)) ||
            (type < COUNT(short_names) && same_text(name, short_names[type])))
            return type;
    ck_abort_msg("unknown type '%s'", name);
    return WEFT_UNDEFINED;
}

static WeftPort read_port(Reader *r) {
    WeftPort port = {.type = type_named(read_word(r))};
    expect(r, '[');
    while (!accept(r, ']')) {
        const char *dim = read_word(r);
        ck_assert_msg(*dim && port.shape.rank < MAX_RANK, "bad shape at: %.60s", r->at);
        port.dim_names[port.shape.rank] = isdigit(*dim) ? NULL : dim;
        port.shape.dims[port.shape.rank++] = isdigit(*dim) ? strtoll(dim, NULL, 10) : -1;
        accept(r, ',');
    }
    return port;
}

WeftTensor random_tensor(WeftType type, WeftShape shape, uint64_t *seed) {
    WeftTensor tensor = {type, shape};
    tensor.data = arena_alloc(&memory, weft_tensor_bytes(&tensor), 1);
    for (size_t i = 0; i < weft_tensor_elements(&tensor); i++) {
        if (type == WEFT_STRING)
            ((const char **)tensor.data)[i] = test_random_below(seed, 2) ? "warp" : "weft";
        else
            store_double(type, tensor.data, i,
                         type_is_float(type) ? test_random_between(seed, -1, 1) : test_random_below(seed, 2));
    }
    return tensor;
}

static void read_element(Reader *r, const WeftTensor *tensor, size_t index) {
    if (tensor->type == WEFT_STRING) {
        ((const char **)tensor->data)[index] = read_quoted(r);
        return;
    }
    char *word = read_word(r), *end;
    if (type_is_float(tensor->type))
        store_double(tensor->type, tensor->data, index, strtod(word, &end));
    else
        store_int(tensor->type, tensor->data, index,
                  *word == '-' ? strtoll(word, &end, 10) : (int64_t)strtoull(word, &end, 10));
    if (!*word || *end)
        ck_abort_msg("'%s' is no number, at: %.60s", word, r->at);
}

static WeftTensor read_tensor(Reader *r) {
    WeftPort port = read_port(r);
    WeftTensor tensor = random_tensor(port.type, port.shape, &r->seed);
    if (!accept(r, '='))
        return tensor;
    size_t count = 0, total = weft_tensor_elements(&tensor), size = weft_type_size(tensor.type);
    for (; !at_statement_end(r) && count < total; count++)
        read_element(r, &tensor, count);
    ck_assert_msg(at_statement_end(r) && (count == total || count == 1),
                  "%zu numbers are wanted before: %.60s", total, r->at);
    for (; count < total; count++)
        memcpy((char *)tensor.data + count * size, tensor.data, size);
    return tensor;
}

static bool is_whole_number(const char *word) {
    return word[strspn(word, "-0123456789")] == '\0';
}

static void read_list(Reader *r, const char *name) {
    ARRAY(int64_t) ints = {0};
    ARRAY(float) floats = {0};
    ARRAY(const char *) texts = {0};
    bool all_whole = true;
    for (; !accept(r, ']'); accept(r, ',')) {
        bool is_text = peek(r) == '"';
        const char *word = is_text ? read_quoted(r) : read_word(r);
        all_whole &= is_whole_number(word);
        ck_assert(is_text ? ARRAY_PUSH(&memory, &texts, word)
                          : *word && ARRAY_PUSH(&memory, &ints, strtoll(word, NULL, 10)) &&
                                ARRAY_PUSH(&memory, &floats, strtof(word, NULL)));
    }
    if (texts.count)
        weft_builder_set_texts(r->builder, name, texts.items, texts.count);
    else if (all_whole)
        weft_builder_set_ints(r->builder, name, ints.items, ints.count);
    else
        weft_builder_set_floats(r->builder, name, floats.items, floats.count);
}

static void read_statements(Reader *r);

static void read_attribute(Reader *r) {
    const char *name = read_word(r);
    expect(r, '=');
    if (same_text(name, "name")) {
        weft_builder_set_name(r->builder, read_quoted(r));
    } else if (peek(r) == '"') {
        weft_builder_set_text(r->builder, name, read_quoted(r));
    } else if (accept(r, '[')) {
        read_list(r, name);
    } else if (accept(r, '<')) {
        WeftTensor tensor = read_tensor(r);
        weft_builder_set_tensor(r->builder, name, &tensor);
        expect(r, '>');
    } else if (accept(r, '{')) {
        weft_builder_open_body(r->builder, name);
        read_statements(r);
        weft_builder_close(r->builder);
        expect(r, '}');
    } else {
        const char *word = read_word(r);
        if (is_whole_number(word))
            weft_builder_set_int(r->builder, name, strtoll(word, NULL, 10));
        else
            weft_builder_set_float(r->builder, name, strtof(word, NULL));
    }
}

static const char *built_name(const Reader *r, const char *name) {
    const char *built = map_get(&r->names, name);
    return built ? built : name;
}

static void read_node(Reader *r, const char *first_output) {
    enum { MOST = 64 };
    const char *names[MOST] = {first_output}, *outputs[MOST], *inputs[MOST];
    size_t n_outputs = 1, n_inputs = 0;
    while (n_outputs < MOST && accept(r, ','))
        names[n_outputs++] = read_word(r);
    expect(r, '=');
    const char *op = read_word(r);
    expect(r, '(');
    for (bool more = peek(r) != ')'; more && n_inputs < MOST; more = accept(r, ',')) {
        const char *input = read_word(r);
        inputs[n_inputs++] = *input ? built_name(r, input) : NULL;
    }
    expect(r, ')');
    n_outputs -= n_outputs == 1 && !*first_output;
    memcpy(outputs, names, sizeof names);
    weft_builder_node(r->builder, op, inputs, n_inputs, outputs, n_outputs);
    for (size_t i = 0; i < n_outputs; i++)
        map_put(&memory, &r->names, names[i], outputs[i]);
    while (!at_statement_end(r))
        read_attribute(r);
}

static void read_statement(Reader *r) {
    const char *word = read_word(r);
    if (peek(r) == '=' || peek(r) == ',') {
        read_node(r, word);
    } else if (same_text(word, "input")) {
        const char *name = read_word(r);
        WeftPort port = at_statement_end(r) ? (WeftPort){.shape.rank = -1} : read_port(r);
        port.name = name;
        map_put(&memory, &r->names, name, weft_builder_input(r->builder, &port));
    } else if (same_text(word, "weight")) {
        const char *name = read_word(r);
        WeftTensor tensor = read_tensor(r);
        map_put(&memory, &r->names, name, weft_builder_initializer(r->builder, name, &tensor));
    } else {
        ck_assert_msg(same_text(word, "output"), "'%s' starts no statement, before: %.60s", word, r->at);
        for (const char *name; *(name = read_word(r)); accept(r, ','))
            weft_builder_output(r->builder, &(WeftPort){built_name(r, name), .shape.rank = -1});
    }
}

static void read_statements(Reader *r) {
    while (r->at += strspn(r->at, " \t\n;"), *r->at && *r->at != '}') {
        read_statement(r);
        if (!at_statement_end(r))
            ck_abort_msg("unexpected text: %.60s", r->at);
    }
}

WeftModel *text_model(const char *format, ...) {
    enum { NEWEST_OPSET = 29 };
    char *text;
    va_list args;
    va_start(args, format);
    ck_assert(vasprintf(&text, format, args) >= 0);
    va_end(args);
    Reader reader = {text + strspn(text, " \t\n"), .seed = 1};
    int opset = starts_with(reader.at, "opset ")
                    ? (int)strtol(reader.at + strlen("opset"), (char **)&reader.at, 10)
                    : NEWEST_OPSET;
    MUST(weft_builder_new(opset, &reader.builder, &test_error));
    read_statements(&reader);
    WeftModel *model;
    MUST(weft_builder_finish(reader.builder, &model, &test_error));
    free(text);
    return model;
}

WeftTensor text_tensor(const char *text) {

    Reader reader = {text, .seed = hash_text((Hash){0}, text).low};
    WeftTensor tensor = read_tensor(&reader);
    ck_assert_msg(!peek(&reader), "unexpected text: %.60s", reader.at);
    return tensor;
}
