/* A run reads a few rows of a vocabulary's table, which is up to half of a text model. So the table stays in
 * its file, and a run fetches those rows: a microsecond each. If the table is also the weight of the output
 * layer, only its packed form is then resident. */
#include "compile/passes.h"
#include "ops/linear/embedding.h"
#include "ops/shape/params.h"

enum { LEAST_TABLE_BYTES = 4 << 20, LEAST_ROW_BYTES = 1024, LEAST_TIED_BYTES = 1 << 20 };

static bool looks_up_rows(const Node *node) {
    return node_is(node, "Gather") && axis_of(node) == 0;
}

/* A reshape that keeps the rows. */
static const Value *table_behind(const Value *table) {
    while (value_is_constant(table) && table->producer && table->producer->op->is_view &&
           value_dim(table->producer->in[0], 0) == value_dim(table, 0))
        table = table->producer->in[0];
    return table;
}

typedef struct {
    bool is_needed_whole, is_tied; /* by a run as it is, and in another form */
} Readers;

static void find_readers(const Value *table, Readers *readers) {
    readers->is_needed_whole |= table->n_results;
    EACH_USE (use, table) {
        if (node_is_constant(use->node) && use->node->op->is_view)
            find_readers(use->node->out[0], readers);
        else if (node_is_constant(use->node))
            readers->is_tied = true;
        else if (!looks_up_rows(use->node) || use->index != 0)
            readers->is_needed_whole = true;
    }
}

static Value *gather_from_file(Builder *b, const Node *node) {
    const Value *table = table_behind(node->in[0]);
    const Stored *stored = value_is_constant(table) && !table->data ? table->stored : NULL;
    if (!stored || stored->data || !looks_up_rows(node) || stored_bytes(stored) < LEAST_TIED_BYTES)
        return NULL;
    Readers readers = {0};
    find_readers(table, &readers);
    size_t rows = (size_t)stored->shape.dims[0];
    bool has_long_rows =
        stored_bytes(stored) >= LEAST_TABLE_BYTES && stored_bytes(stored) / rows >= LEAST_ROW_BYTES;
    bool saves_a_copy = readers.is_tied && (size_t)value_elements(node->in[1]) <= rows;
    if (readers.is_needed_whole || !(has_long_rows || saves_a_copy))
        return NULL;
    return build(b, "GatherFromFile", INPUTS(node->in[1]),
                 ATTRS((Attr){"table", ATTR_TENSOR, .tensor = stored},
                       ints_attr("shape", shape_dims(&node->out[0]->shape))));
}

/* Gather(Transpose(w), i) reads columns of w: from its packed form if a product has one, and else from w. */
static Value *gather_columns(Builder *b, const Node *node) {
    const Node *transpose = producer_if(node->in[0], "Transpose");
    if (!transpose || !node_is_constant(transpose) || !looks_up_rows(node) || node->in[0]->shape.rank != 2 ||
        permutation_of(transpose).items[0] != 1 || node->in[0]->type != WEFT_FLOAT32)
        return NULL;
    Value *w = transpose->in[0];
    Factor whole = {1, value_dim(w, 0), value_dim(w, 1), {.row_stride = value_dim(w, 1), .column_stride = 1}};
    bool is_resident = false;
    EACH_USE (use, w) {
        const Factor *packed = node_is(use->node, "PackFactor") ? attr_bytes(use->node, "factor") : NULL;
        whole.method = packed && packed->method == METHOD_HALVED ? METHOD_HALVED : METHOD_PLAIN;
        if (packed && !memcmp(packed, &whole, sizeof whole))
            return op_gather_columns(b, use->node->out[0], node->in[1], packed, true);
        is_resident |= !node_is_constant(use->node);
    }
    return is_resident ? op_gather_columns(b, w, node->in[1], &whole, false) : NULL;
}

void leave_embeddings_in_files(Compilation *c) {
    static const Rule rules[] = {
        {"gather-from-file", "Gather", gather_from_file},
        {"gather-columns", "Gather", gather_columns},
        {0},
    };
    apply_rules(&c->builder, rules);
}
