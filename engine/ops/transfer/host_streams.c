/* HostLoad and HostStore. A stream is an input or a result of the program, of the stream's name. */
#include "ir/builder.h"

static void load_expand(Builder *b, const Node *node, Value *out[]) {
    const char *name = attr_text(node, "streamid", "");
    Value *like = node->in[0], *stream = graph_find(b->graph, name);
    out[0] = like;
    if (build_require(b, stream, "only the main graph can load the stream '%.200s'", name) &&
        build_require(b, stream->type == like->type && shape_equal(&stream->shape, &like->shape),
                      "the stream '%.200s' is %s%s, but should be %s%s", name, weft_type_name(stream->type),
                      shape_text(&stream->shape).text, weft_type_name(like->type),
                      shape_text(&like->shape).text))
        out[0] = stream;
}

static void store_expand(Builder *b, const Node *node, Value *out[]) {
    for (int i = 0; i < node->n_out; i++)
        out[i] = node->in[0];
    build_check_memory(b, graph_name(b->graph, node->in[0], attr_text(node, "streamid", "")));
}

#define STREAM .domain = DOMAIN_GRAPHCORE, .since = 1, .inputs = {1}, .attributes = "streamid:s"

const OpDef host_stream_ops[] = {
    {"HostLoad", STREAM, .expand = load_expand, .no_grad = INPUT_BIT(0)},
    {"HostStore", STREAM, .expand = store_expand, .has_effect = true},
    {0},
};
