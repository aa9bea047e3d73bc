/* RemoteLoad and RemoteStore. A remote buffer is a variable, so they end up as reads and updates of it, and a
 * shard is worked on where it lies. A memory limit may still move that variable to a file. */
#include "compile/distribute/distribute.h"
#include "compile/passes.h"
#include "ir/formulas.h"
#include "ir/lowering/lower.h"
#include "ir/variables/spread.h"

#define VARIABLE "__variable" /* names the buffer, in place of `bufferid` and a slot */

Value *op_remote_load(Builder *b, const Variable *variable) {
    enum { FLOAT32 = 11, FLOAT16, BFLOAT16, FLOAT64 }; /* as Init numbers them */
    int type = variable->type == WEFT_FLOAT16    ? FLOAT16
               : variable->type == WEFT_BFLOAT16 ? BFLOAT16
               : variable->type == WEFT_FLOAT64  ? FLOAT64
                                                 : FLOAT32;
    Value *room = build(b, "ai.graphcore:Init", NO_INPUTS,
                        ATTRS(ints_attr("shape", shape_dims(&variable->shape)), int_attr("data_type", type)));
    return build(b, "RemoteLoadInplace", INPUTS(room), ATTRS(text_attr(VARIABLE, variable->name)));
}

void op_remote_store(Builder *b, const Node *load, Value *contents) {
    b->placement.role = ROLE_TRANSFER;
    build_many(b, "RemoteStore", INPUTS(contents), load->attrs, 0, NULL);
}

/* Leaves the buffer's name in `params`. */
static void remote_infer(Builder *b, Node *node) {
    infer_like_input(b, node);
    if (same_text(b->made_by, "sharding")) {
        node->params = (void *)attr_text(node, VARIABLE, NULL);
        return;
    }
    int64_t buffer = attr_int(node, "bufferid", -1), slot = known_int(b, node_input(node, 1), 0);
    node->params =
        arena_printf(b->graph->arena, "RemoteBuffer___%lld_%lld", (long long)buffer, (long long)slot);
    if (build_require(b, buffer >= 0 && slot >= 0, "it needs a bufferid and a slot, from 0 on"))
        build_check_memory(b, node->params);
}

/* A slot of a model's own buffer starts as zeros, and each replica has its own. */
static Variable *buffer_of(Compilation *c, const Node *node) {
    Builder *b = &c->builder;
    const Value *like = node->in[0];
    Variable *variable = variables_find(c->program->variables, node->params);
    if (!variable &&
        (variables_declare(c->program->variables, &(Variable){node->params, like->type, like->shape},
                           &variable, &b->error) != WEFT_OK ||
         variable_group(c->program, variable, each_alone((unsigned)b->replicas), WEFT_ONE_PER_GROUP,
                        &b->error) != WEFT_OK))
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
    bool is_shard = same_text(node->made_by, "sharding");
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
        if (node->op->infer == remote_infer && !build_failed(&c->builder))
            resolve(c, node);
}

/* A copy, since a later store may change the buffer while what was loaded is still in use. */
static WeftStatus read_lower(Lowering *l, const Node *node) {
    return emit_bytes_copy(l, slot_of(l, node->in[0]), slot_of(l, node->out[0]));
}

#define REMOTE                                                                                               \
    .domain = DOMAIN_GRAPHCORE, .since = 1, .inputs = {1, 2}, .types = TYPES_NUMBER | TYPE_BIT(WEFT_BOOL),   \
    .attributes = "bufferid:i", .infer = remote_infer, .no_grad = INPUT_BIT(0) | INPUT_BIT(1),               \
    .varies = true

const OpDef remote_buffer_ops[] = {
    {"RemoteLoad", REMOTE},
    {"RemoteLoadInplace", REMOTE},
    {"RemoteStore", REMOTE, .has_effect = true},
    {"RemoteRead", DOMAIN_WEFT, .inputs = {1}, .infer = infer_like_input, .lower = read_lower},
    {0},
};
