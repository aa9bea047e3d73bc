/* IO tiles are the communication thread. A tensor that passes between it and the workers goes through one
 * IoTileCopy, so that neither side holds up the other's memory. */
#include "compile/passes.h"
#include "ir/formulas.h"

static bool is_on_io_tiles(const Value *value) {
    const Node *node = value->producer;
    return node && node->placement.on_io_tiles &&
           !(node_is(node, "IoTileCopy") && !attr_int(node, "to_io", 0));
}

static Value *copy_for(Builder *b, Value *value, Node *reader) {
    EACH_USE (use, value)
        if (node_is(use->node, "IoTileCopy"))
            return use->node->out[0];
    bool to_io = reader->placement.on_io_tiles;
    builder_replace(b, reader);
    b->placement = (Placement){.role = reader->placement.role, .on_io_tiles = true};
    Value *copy = build(b, "IoTileCopy", INPUTS(value), ATTRS(int_attr("to_io", to_io)));
    if (value->name && !build_failed(b)) {
        copy->name = arena_printf(b->graph->arena, "%s_%s", value->name, to_io ? "tioc" : "fioc");
        build_check_memory(b, copy->name);
    }
    return copy;
}

static bool needs_copy(const Node *node, int index) {
    const Value *value = node->in[index];
    bool is_overwritten = index < 32 && node->op->overwrites & INPUT_BIT(index);
    return value && !value_is_constant(value) && !value->variable && !is_overwritten &&
           is_on_io_tiles(value) != node->placement.on_io_tiles;
}

void copy_between_tile_sets(Compilation *c) {
    Builder *b = &c->builder;
    EACH_NODE (node, c->graph) {
        for (int i = 0; i < node->n_in; i++) {
            Value *copy = needs_copy(node, i) ? copy_for(b, node->in[i], node) : NULL;
            if (copy && !build_failed(b))
                node_set_input(node, i, copy);
        }
    }
}
