/* RemoteLoad and RemoteStore. A remote buffer is a variable, so they end up as reads and updates of it, and a
 * shard is worked on where it lies. A memory limit may still move that variable to a file. */
#include "ops/transfer/remote.h"
#include "compile/passes.h"
#include "compile/spreading.h"
#include "ir/formulas.h"

/* A slot of a model's own buffer starts as zeros, and each replica has its own. */
static Variable *buffer_of(Compilation *c, const Node *node) {
    Builder *b = &c->builder;
    const Value *like = node->in[0];
    Variable *variable = variables_find(c->program->variables, remote_buffer_of(node));
    if (!variable && (variables_declare(c->program->variables,
                                        &(Variable){remote_buffer_of(node), like->type, like->shape},
                                        &variable, &b->error) != WEFT_OK ||
                      variable_group(c->program, variable, each_alone((unsigned)b->replicas),
                                     WEFT_ONE_PER_GROUP, &b->error) != WEFT_OK))
        return NULL;
    return build_require(b, variable->type == like->type && shape_equal(&variable->shape, &like->shape),
                         "the remote buffer holds %s%s, not %s%s", weft_type_name(variable->type),
                         shape_text(&variable->shape).text, weft_type_name(like->type),
                         shape_text(&like->shape).text)
               ? variable
               : NULL;
}

static Value *latest_contents(Value *buffer) {
    EACH_USE (use, buffer)
        if (use->index == 0 && node_is(use->node, "CopyVarUpdate"))
            return latest_contents(use->node->out[0]);
    return buffer;
}

static void resolve(Compilation *c, Node *node) {
    Builder *b = &c->builder;
    builder_replace(b, node);
    Variable *variable = buffer_of(c, node);
    if (!variable)
        return;
    Value *contents = latest_contents(variable_value(b, variable));
    bool is_shard = node->tags.is_on_shards;
    if (node_is(node, "RemoteStore")) {
        if (!is_shard)
            op_binary(b, "CopyVarUpdate", contents, node->in[0]);
    } else if (!build_failed(b)) {
        value_replace(b->graph, node->out[0], is_shard ? contents : op_unary(b, "RemoteRead", contents));
    }
    graph_remove(b->graph, node);
}

void resolve_remote_buffers(Compilation *c) {
    EACH_NODE (node, c->graph)
        if (remote_buffer_of(node) && !build_failed(&c->builder))
            resolve(c, node);
}
