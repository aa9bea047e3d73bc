/* Users' names stay text in every format. Each file is parsed by a library, and must give the name back. */
#include "cli/files.h"

#include <expat.h>
#include <gvc.h>
#include <stdlib.h>
#include <string.h>
#include <weft/builder.h>

static char long_name[20001];

/* `shown` is what a picture makes of it, if that differs. */
static const struct {
    const char *name, *shown;
} names[] = {
    {"say \"hi\" it's"},
    {"back\\slash\\"},
    {"<b>bold"},
    {"<script>x</script>"},
    {"a&amp;b&#60;&"},
    {"\\N\\G\\l\\n"},
    {"]]> --> }{|;%s"},
    {"two\nlines", "two\\nlines"},
    {"Ελληνικά 日本語 עברית 🙂"},
    {long_name, "éééééé…éééééé"},
};

/* It is the name of a node, an input and an output. */
static const char *write_named_model(const char *path, int row) {
    for (size_t i = 0; i + 1 < sizeof long_name; i += 2)
        memcpy(long_name + i, "é", sizeof "é");
    WeftBuilder *b;
    WeftModel *model;
    enter_test_folder();
    MUST(weft_builder_new(17, &b, &test_error));
    const char *x = weft_builder_input(b, &(WeftPort){names[row].name, WEFT_FLOAT32, {1, {2}}});
    const char *y = weft_builder_op(b, "Softmax", WEFT_INPUTS(x));
    weft_builder_set_name(b, names[row].name);
    weft_builder_output(b, &(WeftPort){y});
    weft_builder_output(b, &(WeftPort){x});
    MUST(weft_builder_finish(b, &model, &test_error));
    MUST(weft_model_save(model, path, &test_error));
    weft_model_free(model);
    return names[row].shown ? names[row].shown : names[row].name;
}

static void add_text(void *stream, const char *text, int length) {
    fwrite(text, 1, (size_t)length, stream);
}

static void add_element(void *stream, const char *name, const char **attributes) {
    ck_assert_str_ne(name, "script");
    for (; *attributes; attributes += 2) {
        ck_assert_msg(strcmp(*attributes, "src") && !strstr(*attributes, "href"), "it needs another file");
        fprintf(stream, "|%s|", attributes[1]);
    }
}

/* How often `words` is in the texts and attributes of a well-formed document. */
static int count_in_xml(const char *xml, const char *words) {
    char *text;
    FILE *stream = open_memstream(&text, &(size_t){0});
    XML_Parser parser = XML_ParserCreate(NULL);
    XML_SetUserData(parser, stream);
    XML_SetCharacterDataHandler(parser, add_text);
    XML_SetStartElementHandler(parser, add_element);
    bool is_parsed = XML_Parse(parser, xml, (int)strlen(xml), true);
    ck_assert_msg(is_parsed, "line %lu: %s", XML_GetCurrentLineNumber(parser),
                  XML_ErrorString(XML_GetErrorCode(parser)));
    XML_ParserFree(parser);
    fclose(stream);
    int count = 0;
    for (const char *at = text; (at = strstr(at, words)); at += strlen(words))
        count++;
    free(text);
    return count;
}

TEST_EACH(svg_and_the_other_pictures, names) {
    const char *shown = write_named_model("m.onnx", row);
    ck_assert_int_eq(
        count_in_xml(succeeds("weft dot m.onnx -o g.png && weft dot m.onnx -o g.svg && cat g.svg"), shown),
        3 + (strchr(shown, '&')             ? 0
             : names[row].name == long_name ? 2
                                            : 6)); /* the boxes, and what tooltips leave as it is */
}

TEST_EACH(dot, names) {
    const char *shown = write_named_model("m.onnx", row);
    Agraph_t *graph = agmemread(succeeds("weft dot m.onnx -o g.dot && cat g.dot"));
    ck_assert(graph && agnnodes(graph) == 4 && agnedges(graph) == 3);
    char escaped[100], *end = escaped;
    for (const char *c = shown; *c; c++)
        end += sprintf(end, *c == '\\' ? "\\%c" : "%c", *c);
    ck_assert_int_eq(count_in_xml(agget(agfstnode(graph), "label"), escaped), 1);
    agclose(graph);
}

TEST_EACH(html, names) {
    const char *shown = write_named_model("m.onnx", row);
    const char *page = strstr(succeeds("weft report m.onnx --seconds 0 -o r.html && cat r.html"), "<html");
    /* Thrice in the graph, and where it is not cut or spelt out, in the timeline and the table too. */
    ck_assert_int_ge(count_in_xml(page, shown), names[row].shown ? 3 : 5);
}

static bool has_name(json_t *list, const char *name) {
    bool is_found = false;
    for (size_t i = 0; i < json_array_size(list); i++)
        is_found |= strcmp(json_string_value(json_object_get(json_array_get(list, i), "name")), name) == 0;
    return is_found;
}

TEST_EACH(json, names) {
    write_named_model("m.onnx", row);
    json_t *result = prints_json("weft bench m.onnx --seconds 0 --profile --trace t.json --json");
    ck_assert(has_name(json_object_get(json_object_get(result, "profile"), "nodes"), names[row].name));
    ck_assert(has_name(json_object_get(prints_json("cat t.json"), "traceEvents"), names[row].name));
}

/* The case fails, and the message names its output. */
TEST_EACH(junit, names) {
    succeeds("mkdir -p case/test_data_set_0");
    write_named_model("case/model.onnx", row);
    write_pb("case/test_data_set_0/input_0.pb", "f32[2] = 1");
    write_pb("case/test_data_set_0/output_0.pb", "f32[2] = 0.5");
    write_pb("case/test_data_set_0/output_1.pb", "f32[2] = 7");
    const char *xml = succeeds("weft test case --junit j.xml >/dev/null 2>&1; cat j.xml");
    ck_assert_int_ge(count_in_xml(xml, !names[row].shown         ? names[row].name
                                       : *names[row].name == 't' ? "lines"
                                                                 : "éééééé"),
                     1);
}

TEST(bytes_that_are_no_text_are_mended) {
    write_model(
        "bad\xff.onnx",
        "input x f32[2]; y = Softmax(x) name=\"a\xff\xc0\x80\xed\xa0\x80\x01\xef\xbf\xbfz\"; output y");
    ck_assert_int_eq(count_in_xml(succeeds("weft dot bad*.onnx -o g.svg && cat g.svg"), "a??????\\x01?z"), 2);
}
