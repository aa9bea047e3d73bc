/* GatherFromFile: rows of a table that stays in the model's file. */
#include "ir/lowering/lower.h"
#include "ir/numbers.h"
#include "ops/linear/linear.h"
#include <inttypes.h>

enum { TILE_ROWS = 16 };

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
