#include "ops/transfer/transfers.h"

#include "ir/lowering/target.h"
#include "ir/options/options.h"
#include "ir/variables/variables.h"
#include "ops/shape/indexing.h"

/* Of a tile. Workers can share a load, but a file takes one write at a time, which is cut only so that a
 * cancel is noticed soon. */
enum { LOAD_BYTES = 256 << 10, STORE_BYTES = 4 << 20 };

typedef struct {
    Variable *variable;
    const Stored *stored;
    size_t first_byte, bytes;
} Transfer;

Part whole_part(const Value *value) {
    return (Part){.type = value->type, .shape = value->shape};
}

#define PART_ATTRS(part)                                                                                     \
    int_attr("type", (part).type), ints_attr("shape", shape_dims(&(part).shape)),                            \
        int_attr("first_byte", (int64_t)(part).first_byte)

Part part_of(const Node *node) {
    return (Part){.type = node->out[0]->type,
                  .shape = node->out[0]->shape,
                  .first_byte = (size_t)attr_int(node, "first_byte", 0)};
}

static Value *build_transfer(Builder *b, const char *op, Values inputs, Attrs attrs) {
    Role role = b->placement.role;
    b->placement.role = ROLE_TRANSFER;
    Value *out = build(b, op, inputs, attrs);
    b->placement.role = role;
    return out;
}

Value *op_load(Builder *b, Value *source, Part part, Node *ahead_of) {
    /* Replicas that share a variable or a weight share its room too; each has its own activations. */
    bool is_variable = source->variable || producer_if(source, "SpillStore");
    const char *reserve = is_variable || source->stored ? "Reserve" : "ReserveEach";
    Node *before = b->before;
    b->before = ahead_of ? ahead_of : before;
    Value *room = build_transfer(b, reserve, INPUTS(is_variable ? source : NULL), ATTRS(PART_ATTRS(part)));
    b->before = before;
    if (ahead_of && !build_failed(b))
        build_check_memory(b, graph_add_order(b->graph, room->producer, ahead_of));
    Attr weight = {"weight", ATTR_TENSOR, .tensor = source->stored};
    return build_transfer(b, "SpillLoad", INPUTS(room, source->stored ? NULL : source),
                          ATTRS(PART_ATTRS(part), weight));
}

Value *op_load_rows(Builder *b, Value *variable, Value *indices) {
    return build_transfer(b, "SpillGather", INPUTS(variable, indices), NO_ATTRS);
}

Value *op_store(Builder *b, Value *variable, Value *data, size_t first_byte) {
    return build_transfer(b, "SpillStore", INPUTS(variable, data),
                          ATTRS(int_attr("first_byte", (int64_t)first_byte)));
}

Value *op_spill(Builder *b, Value *data) {
    return build_transfer(b, "Spill", INPUTS(data), NO_ATTRS);
}

Value *op_window(Builder *b, Value *whole, Part part) {
    return build(b, "Window", INPUTS(whole), ATTRS(PART_ATTRS(part)));
}

Value *op_rejoin(Builder *b, Value *window, Part whole) {
    return build(b, "Rejoin", INPUTS(window), ATTRS(PART_ATTRS(whole)));
}

size_t transferred_bytes(const Node *node) {
    if (node_is(node, "SpillLoad") || node_is(node, "Spill"))
        return value_bytes(node->in[0]);
    if (node_is(node, "SpillGather"))
        return value_bytes(node->out[0]);
    return node_is(node, "SpillStore") ? value_bytes(node->in[1]) : 0;
}

static void infer_part(Builder *b, Node *node) {
    set_output(node, 0, (WeftType)attr_int(node, "type", 0), checked_shape(b, attr_ints(node, "shape")));
}

static void infer_receipt(Builder *b, Node *node) {
    set_output(node, 0, WEFT_UINT64, SCALAR_SHAPE);
}

static void load_tile(const Tile *tile) {
    const Transfer *transfer = tile->args;
    Range range = tile_range(tile->index, LOAD_BYTES, transfer->bytes);
    size_t first = transfer->first_byte + range.first, bytes = range.end - range.first;
    char *to = (char *)tile->out[0] + range.first;
    WeftError error;
    WeftStatus status = transfer->variable ? variable_read_local(transfer->variable, first, bytes, to, &error)
                        : transfer->stored ? stored_read(transfer->stored, first, bytes, to, &error)
                                           : spill_read(tile->spill, *(const uint64_t *)tile->in[1] + first,
                                                        bytes, to, &error);
    if (status != WEFT_OK)
        tile_fail_with(tile, &error);
}

static void store_tile(const Tile *tile) {
    const Transfer *transfer = tile->args;
    Range range = tile_range(tile->index, STORE_BYTES, transfer->bytes);
    size_t first = transfer->first_byte + range.first, bytes = range.end - range.first;
    const char *from = (const char *)tile->in[transfer->variable ? 1 : 0] + range.first;
    WeftError error;
    WeftStatus status = transfer->variable
                            ? variable_write_local(transfer->variable, first, bytes, from, &error)
                            : spill_write(tile->spill, first, bytes, from, &error);
    if (status != WEFT_OK)
        tile_fail_with(tile, &error);
    if (!transfer->variable && tile->index == 0)
        *(uint64_t *)tile->out[0] = transfer->first_byte;
}

/* The same within this replica's copy, if `source` is a variable. */
static Transfer transfer_of(Lowering *l, const Value *source, Transfer transfer) {
    const Slot *slot = slot_of(l, source);
    if (slot && slot->variable) {
        transfer.variable = slot->variable;
        transfer.first_byte += slot->copy_start;
    }
    return transfer;
}

static unsigned usable_cpus;

static void count_cpus(void) {
    usable_cpus = weft_default_threads();
}

/* Most of what a limit moves is a copy to or from the page cache. Without a core to spare, the I/O thread
 * could only take one from a worker in the middle of a tile, and the others would wait for that tile. */
static WeftLane transfer_lane(const Lowering *l) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const WeftOptions *options = l->options;
    if (!options->memory_use.limit || options->memory_use.phases > 1)
        return WEFT_LANE_IO;
    pthread_once(&once, count_cpus);
    unsigned threads = options->pool ? weft_pool_threads(options->pool) : options->threads;
    return threads && threads < usable_cpus ? WEFT_LANE_IO : WEFT_LANE_COMPUTE;
}

static WeftStatus emit_transfer(Lowering *l, TileFunction *function, Transfer transfer,
                                const Value *variable) {
    transfer = transfer_of(l, variable, transfer);
    size_t tiles = CEIL_DIV(transfer.bytes, function == load_tile ? LOAD_BYTES : STORE_BYTES);
    return emit(l, (Task){function, tiles, ARGS(transfer), .lane = transfer_lane(l)});
}

static WeftStatus load_lower(Lowering *l, const Node *node) {
    const Stored *stored = attrs_find(node->attrs, "weight", ATTR_TENSOR)->tensor;
    Transfer transfer = {
        .stored = stored, .first_byte = part_of(node).first_byte, .bytes = transferred_bytes(node)};
    return emit_transfer(l, load_tile, transfer, node_input(node, 1));
}

static WeftStatus store_lower(Lowering *l, const Node *node) {
    Transfer transfer = {.first_byte = (size_t)attr_int(node, "first_byte", 0),
                         .bytes = transferred_bytes(node)};
    return emit_transfer(l, store_tile, transfer, node->in[0]);
}

static WeftStatus spill_lower(Lowering *l, const Node *node) {
    Transfer transfer = {.first_byte = l->spill_bytes, .bytes = transferred_bytes(node)};
    l->spill_bytes += transfer.bytes;
    return emit_transfer(l, store_tile, transfer, NULL);
}

typedef struct {
    Indexing indexing;
    Transfer row; /* the first */
} RowTransfer;

static void gather_infer(Builder *b, Node *node) {
    const Value *table = node->in[0];
    set_output(node, 0, table->type, picked_shape(b, BY_AXIS, &table->shape, node->in[1], 0));
}

static void load_rows_tile(const Tile *tile) {
    const RowTransfer *t = tile->args;
    Range picks = tile_range(tile->index, PICKS_AT_ONCE, t->indexing.n_picks);
    int64_t rows[PICKS_AT_ONCE];
    if (!find_cells(tile, &t->indexing, tile->in[1], picks, rows))
        return;
    for (size_t i = picks.first; i < picks.end; i++) {
        WeftError error;
        if (variable_read_local(t->row.variable,
                                t->row.first_byte + (size_t)rows[i - picks.first] * t->row.bytes,
                                t->row.bytes, (char *)tile->out[0] + i * t->row.bytes, &error) != WEFT_OK) {
            tile_fail_with(tile, &error);
            return;
        }
    }
}

static WeftStatus gather_lower(Lowering *l, const Node *node) {
    const Value *table = node->in[0];
    RowTransfer t = {indexing_of(BY_AXIS, &table->shape, node->in[1], 0)};
    t.row =
        transfer_of(l, table, (Transfer){.bytes = t.indexing.cell_elements * weft_type_size(table->type)});
    return emit(l, (Task){load_rows_tile, CEIL_DIV(t.indexing.n_picks, PICKS_AT_ONCE), ARGS(t),
                          .lane = transfer_lane(l)});
}

static WeftStatus reserve_lower(Lowering *l, const Node *node) {
    return emit(l, (Task){.tiles = 0});
}

static WeftStatus window_lower(Lowering *l, const Node *node) {
    return emit_view(l, node->out[0], node->in[0], part_of(node).first_byte);
}

static WeftStatus rejoin_lower(Lowering *l, const Node *node) {
    Slot *whole = slot_part(l, slot_of(l, node->in[0]), 0, 0);
    if (whole) {
        whole->offset -= part_of(node).first_byte;
        whole->bytes = value_bytes(node->out[0]);
    }
    slot_assign(l, node->out[0], l->replica, whole);
    return WEFT_OK;
}

const OpDef transfer_ops[] = {
    {"Reserve", DOMAIN_WEFT, .inputs = {0, 1}, .infer = infer_part, .lower = reserve_lower,
     .has_effect = true},
    {"ReserveEach", DOMAIN_WEFT, .infer = infer_part, .lower = reserve_lower, .varies = true},
    {"SpillLoad", DOMAIN_WEFT, .inputs = {1, 2}, .infer = infer_part, .lower = load_lower,
     .overwrites = INPUT_BIT(0)},
    {"SpillGather", DOMAIN_WEFT, .inputs = {2}, .infer = gather_infer, .lower = gather_lower},
    {"SpillStore", DOMAIN_WEFT, .inputs = {2}, .infer = infer_like_input, .lower = store_lower,
     .overwrites = INPUT_BIT(0)},
    {"Spill", DOMAIN_WEFT, .inputs = {1}, .infer = infer_receipt, .lower = spill_lower},
    {"Window", DOMAIN_WEFT, .inputs = {1}, .infer = infer_part, .lower = window_lower, .is_window = true},
    {"Rejoin", DOMAIN_WEFT, .inputs = {1}, .infer = infer_part, .lower = rejoin_lower, .has_effect = true,
     .is_window = true},
    {0},
};
