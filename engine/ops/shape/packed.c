/* ai.graphcore's PackedDataBlock: sequences that lie end to end are padded into batches for a body, and its
 * results are laid end to end again. */
#include "ir/binding.h"
#include "ops/shape/indexing.h"
#include "ops/shape/shape.h"
#include <inttypes.h>

/* Two tables of sequences by positions. */
typedef struct {
    Value *rows, *is_used;
} Packing;

static Packing packing_of(Builder *b, Value *offsets, Value *lengths, int64_t longest, int64_t n_rows) {
    Value *positions = op_iota(b, longest);
    lengths = op_within(b, op_reshape(b, lengths, SHAPE(-1, 1)), 0, longest, "a length");
    offsets = op_within(b, op_reshape(b, offsets, lengths->shape), 0, n_rows, "an offset");
    Value *is_used = op_binary(b, "Less", positions, lengths);
    return (Packing){op_where(b, is_used, op_add(b, offsets, positions), scalar_int(b, 0)), is_used};
}

static Value *without_padding(Builder *b, Packing packing, Value *padded) {
    return op_where(b, op_surround(b, packing.is_used, 0, MAX(padded->shape.rank - 2, 0)), padded,
                    zero_like(b, padded));
}

/* `input` is the data, its offsets and its lengths. */
static Value *unpacked(Builder *b, Value *const input[3], int64_t longest) {
    Packing packing = packing_of(b, input[1], input[2], longest, value_dim(input[0], 0));
    return without_padding(b, packing, op_gather(b, input[0], packing.rows, 0));
}

static Value *packed(Builder *b, Value *padded, Value *offsets, Value *lengths, int64_t n_rows) {
    if (!require_rank(b, padded, 2, MAX_RANK))
        return padded;
    Packing packing = packing_of(b, offsets, lengths, value_dim(padded, 1), n_rows);
    Shape shape = checked_shape(b, (Ints){padded->shape.dims + 1, padded->shape.rank - 1});
    shape.dims[0] = n_rows;
    return op_scatter_sum(b, BY_AXIS, without_padding(b, packing, padded), packing.rows, 0, shape);
}

/* Binds the body once for every `batch` sequences. */
static Value *called_in_batches(Builder *b, const Node *node, const Graph *body, Values padded,
                                int64_t batch) {
    enum { MOST_BATCHES = 4096 };
    int64_t count = value_dim(padded.items[0], 0);
    if (!build_require(b, batch > 0 && count % batch == 0 && count / batch <= MOST_BATCHES,
                       "cannot cut %" PRId64 " sequences into at most %d batches of %" PRId64, count,
                       MOST_BATCHES, batch))
        return padded.items[0];
    Value **arguments = BUILD_NEW(b, Value *, padded.count), **results = BUILD_NEW(b, Value *, count / batch);
    for (int64_t first = 0; first < count && !build_failed(b); first += batch) {
        for (int i = 0; i < padded.count; i++)
            arguments[i] = op_slice(b, padded.items[i], 0, first, first + batch);
        if (!bind_body(b, body, (Values){arguments, padded.count}, node_inputs(node),
                       &results[first / batch]))
            build_unsupported(b, "shapes in its callback depend on data");
    }
    return op_concat(b, (Values){results, build_failed(b) ? 0 : (int)(count / batch)}, 0);
}

static void packed_data_block_expand(Builder *b, const Node *node, Value *out[]) {
    const Attr *callback = attrs_find(node->attrs, "callback", ATTR_GRAPH);
    Ints longest = attr_ints(node, "maxSequenceLengths");
    int count = longest.count;
    bool fits = callback && node->n_in - node->n_captured == 3 * count + 2 &&
                callback->graph->inputs.count == (size_t)count && callback->graph->results.count == 1;
    for (int i = 0; i < node->n_in; i++)
        fits &= node->in[i] != NULL;
    Value **padded = BUILD_NEW(b, Value *, count);
    if (!build_require(b, fits, "its inputs, maxSequenceLengths and callback do not fit together"))
        return;
    for (int i = 0; i < count; i++)
        padded[i] = unpacked(b, node->in + 3 * i, longest.items[i]);
    Value *result = called_in_batches(b, node, callback->graph, (Values){padded, count},
                                      attr_int(node, "callbackBatchSize", 0));
    out[0] =
        packed(b, result, node->in[3 * count], node->in[3 * count + 1], attr_int(node, "resultSize", -1));
}

const OpDef packed_ops[] = {
    {"PackedDataBlock", DOMAIN_GRAPHCORE, .since = 1, .inputs = {5, MANY}, .types = TYPES_NUMBER,
     .attributes = "callback:g maxSequenceLengths:ints resultSize:i callbackBatchSize:i",
     .expand = packed_data_block_expand},
    {0},
};
