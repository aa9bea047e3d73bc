/* Shapes a program for its replicas. */
#include "compile/program.h"
#include "compile/spreading.h"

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

/* Gives each HostLoad an input of the program, and each HostStore a result. */
static WeftStatus prepare_host_streams(WeftProgram *program, WeftError *error) {
    EACH_NODE (node, program->model->graph)
        if (node_is(node, "HostLoad") || node_is(node, "HostStore"))
            TRY(node_blame(node, prepare_stream(program, node, error), error));
    return WEFT_OK;
}

WeftStatus prepare_replicas(WeftProgram *program, WeftError *error) {
    if (program->options.replicas.stages > 1 && !program->options.replicas.staging)
        return error_set(error, WEFT_INVALID, "only a trainer can have stages");
    Site site = site_of(&program->options);
    program->replicas = (int)site.local;
    program->global_replicas = (int)site.all;
    program->needs_one_graph |= site.all > site.local; /* ranks must not go different ways */
    TRY(prepare_host_streams(program, error));
    return declare_grouped_variables(program, error);
}

unsigned weft_program_replicas(const WeftProgram *program) {
    return (unsigned)program->replicas;
}
