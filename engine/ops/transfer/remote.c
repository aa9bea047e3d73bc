/* RemoteLoad and RemoteStore. They have no kernels: the pass remote-buffers turns them into uses of a
 * variable. */
#include "ops/transfer/remote.h"

#include "ir/lowering/lower.h"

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
    if (node->tags.is_on_shards) {
        node->params = (void *)attr_text(node, VARIABLE, NULL);
        return;
    }
    int64_t buffer = attr_int(node, "bufferid", -1), slot = known_int(b, node_input(node, 1), 0);
    node->params =
        arena_printf(b->graph->arena, "RemoteBuffer___%lld_%lld", (long long)buffer, (long long)slot);
    if (build_require(b, buffer >= 0 && slot >= 0, "it needs a bufferid and a slot, from 0 on"))
        build_check_memory(b, node->params);
}

const char *remote_buffer_of(const Node *node) {
    return node->op->infer == remote_infer ? node->params : NULL;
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
