/* A run reads a few rows of a vocabulary's table, which is up to half of a text model. So the table stays in
 * its file, and a run fetches those rows: a microsecond each. If the table is also the weight of the output
 * layer, only its packed form is then resident. */
#include "compile/passes.h"
#include "ops/shape/params.h"

enum { LEAST_TABLE_BYTES = 4 << 20, LEAST_ROW_BYTES = 1024 };

static bool looks_up_rows(const Node *node) {
    return node_is(node, "Gather") && axis_of(node) == 0;
}

static bool is_needed_whole(const Value *table) {
    EACH_USE (use, table)
        if (!node_is_constant(use->node) && !(looks_up_rows(use->node) && use->index == 0))
            return true;
    return table->n_results;
}

static Value *gather_from_file(Builder *b, const Node *node) {
    const Value *table = node->in[0];
    const Stored *stored = value_is_constant(table) && !table->data ? table->stored : NULL;
    if (!stored || stored->data || !looks_up_rows(node) || stored_bytes(stored) < LEAST_TABLE_BYTES ||
        stored_bytes(stored) / (size_t)stored->shape.dims[0] < LEAST_ROW_BYTES || is_needed_whole(table))
        return NULL;
    return build(b, "GatherFromFile", INPUTS(node->in[1]),
                 ATTRS((Attr){"table", ATTR_TENSOR, .tensor = stored},
                       ints_attr("shape", shape_dims(&node->out[0]->shape))));
}

void leave_embeddings_in_files(Compilation *c) {
    apply_rules(&c->builder, (const Rule[]){{"gather-from-file", "Gather", gather_from_file}, {0}});
}
