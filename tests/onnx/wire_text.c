#include "onnx/wire_text.h"

#include <stdio.h>
#include <stdlib.h>

static Wire out;

static void put_varint(uint64_t number) {
    for (; number >= 0x80; number >>= 7)
        out.bytes[out.size++] = (uint8_t)(number | 0x80);
    out.bytes[out.size++] = (uint8_t)number;
}

/* Moves the length of what was put from `start` on in front of it. */
static void put_length(size_t start) {
    size_t length = out.size - start;
    put_varint(length);
    uint8_t prefix[10];
    size_t width = out.size - start - length;
    memcpy(prefix, out.bytes + start + length, width);
    memmove(out.bytes + start + width, out.bytes + start, length);
    memcpy(out.bytes + start, prefix, width);
}

static char *put_fields(char *at);

static char *put_contents(char *at) {
    char kind = *at++;
    if (kind == '{')
        return put_fields(at) + 1;
    for (; kind == '\'' && *at != '\''; at++)
        out.bytes[out.size++] = (uint8_t)*at;
    for (; kind == 'x' && strspn(at, "0123456789abcdef") >= 2; at += 2)
        out.bytes[out.size++] = (uint8_t)strtol((char[]){at[0], at[1], 0}, NULL, 16);
    for (long i = 0, count = kind == 'z' ? strtol(at, &at, 10) : 0; i < count; i++)
        out.bytes[out.size++] = (uint8_t)(i % 251);
    return at + (kind == '\'');
}

static char *put_fields(char *at) {
    while (at += strspn(at, " "), *at && *at != '}') {
        uint64_t field = strtoull(at, &at, 10);
        if (*at != ':' && *at != '{')
            ck_abort_msg("bad wire text at: %.40s", at);
        at += *at == ':';
        if (*at == 'f') {
            put_varint(field << 3 | 5);
            memcpy(out.bytes + out.size, &(float){strtof(at + 1, &at)}, 4);
            out.size += 4;
        } else if (strchr("{'xz", *at)) {
            put_varint(field << 3 | 2);
            size_t start = out.size;
            at = put_contents(at);
            put_length(start);
        } else {
            put_varint(field << 3);
            put_varint((uint64_t)strtoll(at, &at, 10));
        }
    }
    return at;
}

const Wire *wire(const char *text) {
    out.size = 0;
    ck_assert_msg(!*put_fields((char *)text), "a brace too many in: %.200s", text);
    return &out;
}

void write_wire(const char *path, const char *text) {
    enter_test_folder();
    wire(text);
    FILE *file = fopen(path, "w");
    ck_assert(file && fwrite(out.bytes, 1, out.size, file) == out.size && fclose(file) == 0);
}

WeftModel *wire_model(const char *text) {
    WeftModel *model;
    wire(text);
    MUST(weft_model_load_memory(out.bytes, out.size, &model, &test_error));
    return model;
}

static void print_values(FILE *stream, Value *const *values, int count) {
    for (int i = 0; i < count; i++)
        fprintf(stream, "%s%s", i ? ", " : "", values[i] ? values[i]->name : "");
}

static void print_graph(FILE *stream, const Graph *graph) {
    MUST(graph_verify(graph, &test_error));
    EACH_NODE (node, graph) {
        print_values(stream, node->out, node->n_out);
        fprintf(stream, " = %s(", node->type);
        print_values(stream, node->in, node->n_in);
        fputs(")", stream);
        for (const Attr *attr = node->attrs.items; attr && attr < node->attrs.items + node->attrs.count;
             attr++) {
            if (attr->kind == ATTR_INT)
                fprintf(stream, " %s=%d", attr->name, (int)attr->i);
            if (attr->kind != ATTR_GRAPH)
                continue;
            fputs(" {", stream);
            EACH (capture, attr->graph->captures)
                fprintf(stream, "%s@%d ", capture->inner->name, capture->outer_input);
            print_graph(stream, attr->graph);
            fputs("}", stream);
        }
        fputs(node->next ? "; " : "", stream);
    }
}

const char *graph_text(const Graph *graph) {
    static char text[2000];
    text[0] = '\0';
    FILE *stream = fmemopen(text, sizeof text, "w");
    print_graph(stream, graph);
    fclose(stream);
    return text;
}
