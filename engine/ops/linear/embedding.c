/* GatherFromFile takes rows of a table that stays in the model's file, and GatherColumns takes them from the
 * weight of the output layer. */
#include "ops/linear/embedding.h"

#include "ir/lowering/cutting.h"
#include "ir/numbers.h"
#include "ops/linear/linear.h"
#include <inttypes.h>

enum { TILE_ROWS = 16, READ_NS = 2000 };

typedef struct {
    const Stored *table;
    WeftType index_type;
    size_t count, per_tile;
} FetchArgs;

static size_t row_bytes(const Stored *table) {
    return stored_bytes(table) / (size_t)table->shape.dims[0];
}

static WeftStatus row_named(WeftType type, const void *indices, size_t at, int64_t rows, size_t *row,
                            WeftError *error) {
    int64_t index = load_int(type, indices, at);
    *row = (size_t)(index < 0 ? index + rows : index);
    if (index < -rows || index >= rows)
        return error_set(error, WEFT_INVALID,
                         "index %" PRId64 " is out of range for an axis of size %" PRId64, index, rows);
    return WEFT_OK;
}

static WeftStatus fetch_rows(const Tile *tile, WeftError *error) {
    const FetchArgs *args = tile->args;
    Range wanted = tile_range(tile->index, args->per_tile, args->count);
    int64_t rows = args->table->shape.dims[0];
    size_t bytes = row_bytes(args->table);
    TRY(stored_check(args->table, error));
    for (size_t i = wanted.first; i < wanted.end; i++) {
        size_t row;
        TRY(row_named(args->index_type, tile->in[0], i, rows, &row, error));
        TRY(stored_read(args->table, row * bytes, bytes, (char *)tile->out[0] + i * bytes, error));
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
    Division rows = {args.count, TILE_ROWS};
    cut_for_workers(l, 1, READ_NS, &rows, NULL);
    args.per_tile = rows.per_tile;
    return emit(l, (Task){fetch_tile, CEIL_DIV(args.count, args.per_tile), ARGS(args)});
}

/* ---- GatherColumns ---- */

Value *op_gather_columns(Builder *b, Value *matrix, Value *indices, const Factor *factor, bool is_packed) {
    Shape shape = indices->shape;
    shape.dims[shape.rank++] = (int64_t)factor->depth;
    return build(b, "GatherColumns", INPUTS(matrix, indices),
                 ATTRS(bytes_attr("factor", factor, sizeof *factor), int_attr("is_packed", is_packed),
                       ints_attr("shape", shape_dims(&shape))));
}

typedef struct {
    Packing packing;
    bool is_packed, is_halved;
    WeftType index_type;
    size_t count, per_tile;
} ColumnArgs;

static void copy_column(const ColumnArgs *args, float *to, const char *matrix, size_t column) {
    const Packing *packing = &args->packing;
    size_t width = packing->multiplier->panel_columns, first = args->is_packed ? column / width * width : 0;
    size_t columns = args->is_packed ? MIN(packing->columns - first, width) : packing->columns;
    size_t stride = args->is_packed ? packing->multiplier->panels_bytes(1, columns) : columns * sizeof(float);
    for (size_t block = 0; block < packing->n_blocks; block++) {
        Range k = packing_block(packing, block);
        const char *row =
            matrix + (args->is_packed ? packing_offset(packing, block, first) : k.first * stride);
        for (size_t i = k.first; i < k.end; i++, row += stride) {
            uint32_t bits = args->is_halved ? (uint32_t)((const uint16_t *)row)[column - first] << 16
                                            : ((const uint32_t *)row)[column - first];
            memcpy(to + i, &bits, sizeof bits);
        }
    }
}

static void columns_tile(const Tile *tile) {
    const ColumnArgs *args = tile->args;
    Range wanted = tile_range(tile->index, args->per_tile, args->count);
    for (size_t i = wanted.first, column; i < wanted.end; i++) {
        WeftError error;
        if (row_named(args->index_type, tile->in[1], i, (int64_t)args->packing.columns, &column, &error) !=
            WEFT_OK) {
            tile_fail_with(tile, &error);
            return;
        }
        copy_column(args, (float *)tile->out[0] + i * args->packing.depth, tile->in[0], column);
    }
}

static WeftStatus columns_lower(Lowering *l, const Node *node) {
    const Factor *factor = attr_bytes(node, "factor");
    bool is_packed = attr_int(node, "is_packed", 0);
    ColumnArgs args = {packing_for(factor, l->isa), is_packed, is_packed && factor->method == METHOD_HALVED,
                       node->in[1]->type, value_elements(node->in[1])};
    args.per_tile = finer_items(l, args.count, TILE_ROWS, factor->depth * CACHE_LINE);
    return emit(l, (Task){columns_tile, CEIL_DIV(args.count, args.per_tile), ARGS(args)});
}

const OpDef embedding_ops[] = {
    {"GatherColumns", DOMAIN_WEFT, .inputs = {2}, .infer = infer_stated_shape, .lower = columns_lower},
    {"GatherFromFile", DOMAIN_WEFT, .inputs = {1}, .infer = fetch_infer, .lower = fetch_lower},
    {0},
};
