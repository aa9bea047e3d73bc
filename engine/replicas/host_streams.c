/* HostLoad and HostStore. A stream is an input or a result of the program, of the stream's name. */
#include "replicas/passes.h"

static bool has_input(const WeftProgram *program, const char *name) {
    EACH (input, program->inputs)
        if (same_text(input->name, name))
            return true;
    return false;
}

static WeftStatus prepare_stream(WeftProgram *program, const Node *node, WeftError *error) {
    const char *stream = attr_text(node, "streamid", NULL);
    if (!stream)
        return error_set(error, WEFT_INVALID, "it needs a streamid");
    bool loads = node_is(node, "HostLoad");
    if (loads && has_input(program, stream))
        return WEFT_OK;
    if (graph_find(program->model->graph, stream))
        return error_set(error, WEFT_INVALID, "its stream '%.200s' has the name of another tensor", stream);
    if (!loads)
        return program_add_result(program, stream, error);
    return ARRAY_PUSH(&program->arena, &program->inputs, (WeftPort){stream, WEFT_UNDEFINED, {.rank = -1}})
               ? WEFT_OK
               : arena_error(&program->arena, error);
}

WeftStatus prepare_host_streams(WeftProgram *program, WeftError *error) {
    EACH_NODE (node, program->model->graph)
        if (node_is(node, "HostLoad") || node_is(node, "HostStore"))
            TRY(node_blame(node, prepare_stream(program, node, error), error));
    return WEFT_OK;
}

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
