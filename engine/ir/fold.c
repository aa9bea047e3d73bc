#include "ir/fold.h"

#include "base/pages.h"
#include "ir/lowering/evaluate.h"

enum {
    LARGEST_CONE = 256, /* bounds the recursion, and the work when sources are shared */
    MOST_GROWTH = 16,   /* room for unpacking 4-bit weights, or transforming them; not for broadcasting */
    FREE_GROWTH_BYTES = 256 << 10,
    LOOKUP_BYTES = 16 << 10,
    LARGEST_SPARE = 32 << 20,
    READ_BYTES = 2 << 20,
};

static size_t total_bytes(Value *const values[], int count) {
    size_t bytes = 0;
    for (int i = 0; i < count; i++)
        bytes += values[i] ? value_bytes(values[i]) : 0;
    return bytes;
}

static int cone_of(const Node *node) {
    int cone = 1;
    for (int i = 0; i < node->n_in; i++)
        cone += node->in[i] ? node->in[i]->cone : 0;
    return cone;
}

/* A few rows of a large table, as of position embeddings. Each step of decoding wants others, and folding
 * them would read the whole table each time. */
static bool is_lookup(const Node *node) {
    return node->op->only_moves && node->n_out == 1 && value_bytes(node->in[0]) > FREE_GROWTH_BYTES &&
           value_bytes(node->out[0]) <= LOOKUP_BYTES;
}

bool node_can_fold(const Node *node) {
    const OpDef *op = node->op;
    if (!op->lower || op->varies || op->has_effect || op->overwrites || op->spans_replicas || !node->n_out)
        return false;
    for (int i = 0; i < node->n_in; i++)
        if (node->in[i] && !value_is_constant(node->in[i]))
            return false;
    return !is_lookup(node) && cone_of(node) <= LARGEST_CONE &&
           total_bytes(node->out, node->n_out) <=
               MOST_GROWTH * total_bytes(node->in, node->n_in) + FREE_GROWTH_BYTES;
}

static Hash hash_layout(Hash seed, const Value *value) {
    return hash_bytes(hash_word(seed, value->type), value->shape.dims,
                      (size_t)value->shape.rank * sizeof(int64_t));
}

void make_literal(Value *value, const void *data) {
    value->kind = VALUE_CONSTANT;
    value->data = data;
    value->key = hash_bytes(hash_layout((Hash){0}, value), data, value_bytes(value));
}

static bool is_small(const Node *node) {
    for (int i = 0; i < node->n_in; i++)
        if (node->in[i] && !node->in[i]->data)
            return false;
    for (int i = 0; i < node->n_out; i++)
        if (value_elements(node->out[i]) > LITERAL_ELEMENTS)
            return false;
    return true;
}

static void fold_now(Builder *b, Node *node) {
    if (node->op->is_view && node->n_out == 1) {
        make_literal(node->out[0], node->in[0]->data);
        return;
    }
    void **data = BUILD_NEW(b, void *, (size_t)(node->n_in + node->n_out));
    for (int i = 0; data && i < node->n_in; i++)
        data[i] = node->in[i] ? (void *)node->in[i]->data : NULL;
    for (int i = 0; data && i < node->n_out; i++)
        data[node->n_in + i] = build_alloc(b, value_bytes(node->out[i]), 1);
    if (build_failed(b) || evaluate_node((Evaluator){b->isa, b->options}, node, data, &b->error) != WEFT_OK)
        return;
    for (int i = 0; i < node->n_out; i++)
        make_literal(node->out[i], data[node->n_in + i]);
}

bool fold_node(Builder *b, Node *node) {
    if (is_small(node) && !node->op->stays_derived) {
        fold_now(b, node);
        return true;
    }
    Hash key = attrs_hash(hash_word(hash_pointer(node->op), (uint64_t)node->version), node->attrs);
    for (int i = 0; i < node->n_in; i++)
        key = hash_join(key, node->in[i] ? node->in[i]->key : (Hash){0});
    for (int i = 0; i < node->n_out; i++) {
        Value *out = node->out[i];
        out->kind = VALUE_CONSTANT;
        out->key = hash_layout(hash_word(key, (uint64_t)i), out);
        out->cone = cone_of(node);
    }
    return false;
}

typedef struct {
    void *data;
    size_t bytes;
} Block;

static Block take_block(ConstantMaker *maker, size_t bytes) {
    for (size_t i = 0; i < COUNT(maker->spare); i++) {
        Block spare = {maker->spare[i].data, maker->spare[i].bytes};
        if (spare.data && spare.bytes >= bytes && spare.bytes <= 2 * bytes) {
            maker->spare[i].data = NULL;
            return spare;
        }
    }
    return (Block){pages_alloc(bytes), bytes};
}

/* The newest blocks are kept: constants are computed from the largest down, so the spares shrink too. */
static void return_block(ConstantMaker *maker, Block block) {
    if (!block.data || block.bytes > LARGEST_SPARE) {
        pages_free(block.data, block.bytes);
        return;
    }
    if (maker->spare[0].data) {
        pages_free(maker->spare[1].data, maker->spare[1].bytes);
        maker->spare[1] = maker->spare[0];
    }
    maker->spare[0].data = block.data;
    maker->spare[0].bytes = block.bytes;
}

void constant_maker_release(ConstantMaker *maker) {
    for (size_t i = 0; i < COUNT(maker->spare); i++) {
        pages_free(maker->spare[i].data, maker->spare[i].bytes);
        maker->spare[i].data = NULL;
    }
}

static const void *find_resident(const ConstantMaker *maker, const Value *value) {
    const void *data = value->data ? value->data : value->stored ? value->stored->data : NULL;
    if (!data && maker->resident)
        data = maker->resident(maker, value);
    if (!data && value->producer && value->producer->op->is_view)
        data = find_resident(maker, value->producer->in[0]);
    return data;
}

/* Finds or makes each operand of the producer of `value`, and runs it. */
static WeftStatus run_producer(ConstantMaker *maker, const Value *value, void *to, void *data[],
                               Block blocks[], WeftError *error) {
    const Node *node = value->producer;
    for (int i = 0; i < node->n_in + node->n_out; i++) {
        bool is_input = i < node->n_in;
        const Value *operand = is_input ? node->in[i] : node->out[i - node->n_in];
        data[i] = operand == value ? to : operand && is_input ? (void *)find_resident(maker, operand) : NULL;
        if (data[i] || !operand)
            continue;
        blocks[i] = take_block(maker, value_bytes(operand));
        data[i] = blocks[i].data;
        if (!data[i])
            return error_no_memory(error, value_bytes(operand));
        if (is_input)
            TRY(constant_compute(maker, operand, data[i], error));
    }
    return evaluate_node(maker->evaluator, node, data, error);
}

static void read_tile(const Tile *tile) {
    Range range = tile_range(tile->index, READ_BYTES, stored_bytes(tile->args));
    WeftError error;
    if (stored_read(tile->args, range.first, range.end - range.first, (char *)tile->out[0] + range.first,
                    &error) != WEFT_OK)
        tile_fail_with(tile, &error);
}

static WeftStatus read_weight(WeftPool *pool, const Stored *stored, void *to, WeftError *error) {
    TRY(run_tiles(pool, &(Task){read_tile, CEIL_DIV(stored_bytes(stored), READ_BYTES)},
                  (Tile){stored, .out = &to}, error));
    return stored_check(stored, error);
}

WeftStatus constant_compute(ConstantMaker *maker, const Value *value, void *to, WeftError *error) {
    assert(value_is_constant(value));
    const void *resident = find_resident(maker, value);
    if (resident) {
        copy_bytes(to, resident, value_bytes(value));
        return WEFT_OK;
    }
    if (value->stored)
        return read_weight(maker->evaluator.pool, value->stored, to, error);
    const Node *node = value->producer;
    if (node->op->is_view)
        return constant_compute(maker, node->in[0], to, error);
    SCOPED_ARENA(scratch);
    size_t count = (size_t)node->n_in + (size_t)node->n_out;
    void **data = ARENA_NEW(&scratch, void *, count);
    Block *blocks = ARENA_NEW(&scratch, Block, count);
    if (!data || !blocks)
        return arena_error(&scratch, error);
    WeftStatus status = run_producer(maker, value, to, data, blocks, error);
    for (size_t i = 0; i < count; i++)
        return_block(maker, blocks[i]);
    return status;
}
