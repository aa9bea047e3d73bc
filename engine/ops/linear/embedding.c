/* A run reads a few rows of a vocabulary's table, which is up to half of a text model. So the table stays in
 * its file, and a run fetches those rows: a microsecond each. If the table is also the weight of the output
 * layer, only its packed form is then resident. */
#include "ir/numbers.h"
#include "lower/lower.h"
#include "ops/linear/linear.h"
#include "ops/shape/params.h"
#include <inttypes.h>

enum { LEAST_TABLE_BYTES = 4 << 20, LEAST_ROW_BYTES = 1024, TILE_ROWS = 16 };

typedef struct {
    const Stored *table;
    WeftType index_type;
    size_t count;
} FetchArgs;

static size_t row_bytes(const Stored *table) {
    return stored_bytes(table) / (size_t)table->shape.dims[0];
}

static WeftStatus fetch_rows(const Tile *tile, WeftError *error) {
    const FetchArgs *args = tile->args;
    Range wanted = tile_range(tile->index, TILE_ROWS, args->count);
    int64_t rows = args->table->shape.dims[0];
    size_t bytes = row_bytes(args->table);
    TRY(stored_check(args->table, error));
    for (size_t i = wanted.first; i < wanted.end; i++) {
        int64_t index = load_int(args->index_type, tile->in[0], i);
        if (index < -rows || index >= rows)
            return error_set(error, WEFT_INVALID,
                             "index %" PRId64 " is out of range for an axis of size %" PRId64, index, rows);
        TRY(stored_read(args->table, (size_t)(index < 0 ? index + rows : index) * bytes, bytes,
                        (char *)tile->out[0] + i * bytes, error));
    }
    return WEFT_OK;
}

static void fetch_tile(const Tile *tile) {
    WeftError error;
    if (fetch_rows(tile, &error) != WEFT_OK)
        tile_fail_with(tile, &error);
}

static const Stored *table_of(const Node *node) {
    return attrs_find(node->attrs, "table", ATTR_TENSOR)->tensor;
}

static void fetch_infer(Builder *b, Node *node) {
    set_output(node, 0, table_of(node)->type, checked_shape(b, attr_ints(node, "shape")));
}

static WeftStatus fetch_lower(Lowering *l, const Node *node) {
    FetchArgs args = {table_of(node), node->in[0]->type, value_elements(node->in[0])};
    return emit(l, (Task){fetch_tile, CEIL_DIV(args.count, TILE_ROWS), ARGS(args)});
}

const OpDef embedding_ops[] = {
    {"GatherFromFile", DOMAIN_WEFT, .inputs = {1}, .infer = fetch_infer, .lower = fetch_lower},
    {0},
};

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
        row_bytes(stored) < LEAST_ROW_BYTES || is_needed_whole(table))
        return NULL;
    return build(b, "GatherFromFile", INPUTS(node->in[1]),
                 ATTRS((Attr){"table", ATTR_TENSOR, .tensor = stored},
                       ints_attr("shape", shape_dims(&node->out[0]->shape))));
}

void leave_embeddings_in_files(Compilation *c) {
    apply_rules(&c->builder, (const Rule[]){{"gather-from-file", "Gather", gather_from_file}, {0}});
}
