/* Cuts one large update into slices of rows, which are updated one after another. */
#include "compile/memory/memory.h"

#include "ops/transfer/transfers.h"

enum { SLICE_BYTES = 2 << 20 };

static Part rows_of(const Value *value, int64_t first, int64_t count) {
    Part part = whole_part(value);
    part.first_byte = value_bytes(value) / (size_t)value->shape.dims[0] * (size_t)first;
    part.shape.dims[0] = count;
    return part;
}

/* `wholes` holds the latest value of each input. */
static void build_one_slice(Builder *b, const Node *update, Value *wholes[], int64_t first, int64_t count) {
    uint32_t sliced = update->op->sliced_inputs(update);
    Value **in = BUILD_NEW(b, Value *, (size_t)(update->n_in + update->n_out));
    for (int i = 0; in && i < update->n_in; i++)
        in[i] = i < 32 && sliced & INPUT_BIT(i) ? op_window(b, wholes[i], rows_of(wholes[i], first, count))
                                                : wholes[i];
    if (build_failed(b))
        return;
    Value **out = in + update->n_in;
    update->op->build_slice(b, update, first, (Values){in, update->n_in}, out);
    for (int i = 0; i < update->n_in && !build_failed(b); i++) {
        const Value *old = wholes[i] ? updated_output(update, i) : NULL;
        if (!old)
            continue;
        Part whole = whole_part(wholes[i]);
        whole.first_byte = rows_of(wholes[i], first, count).first_byte;
        wholes[i] = op_rejoin(b, out[old->output_index], whole);
    }
}

/* None if the update also gives a new tensor, as Lamb's does for its norm: only what is updated in place is
 * rejoined. */
static uint32_t inputs_to_slice(const Node *update) {
    for (int i = __builtin_popcount(update->op->overwrites); i < update->n_out; i++)
        if (update->out[i] && value_is_used(update->out[i]))
            return 0;
    uint32_t sliced = update->op->sliced_inputs ? update->op->sliced_inputs(update) : 0;
    return sliced && value_bytes(update->in[__builtin_ctz(sliced)]) > 2 * SLICE_BYTES ? sliced : 0;
}

size_t bytes_updated_at_once(const Node *update, const Value *operand) {
    return MIN(value_bytes(operand),
               inputs_to_slice(update) ? 2 * SLICE_BYTES : SIZE_MAX); /* one slice ahead */
}

void slice_update(Builder *b, Node *update) {
    uint32_t sliced = inputs_to_slice(update);
    Value **wholes = sliced ? BUILD_NEW(b, Value *, (size_t)update->n_in) : NULL;
    if (!wholes)
        return;
    memcpy(wholes, update->in, (size_t)update->n_in * sizeof *wholes);
    const Value *sample = wholes[__builtin_ctz(sliced)];
    int64_t rows = sample->shape.dims[0],
            per_slice = MAX(SLICE_BYTES / (int64_t)rows_of(sample, 1, 1).first_byte, 1);
    int first_id = b->graph->n_nodes;
    build_for(b, update);
    for (int64_t first = 0; first < rows && !build_failed(b); first += per_slice)
        build_one_slice(b, update, wholes, first, MIN(per_slice, rows - first));
    position_new_nodes(update, first_id);
    for (int i = 0; i < update->n_in && !build_failed(b); i++)
        if (wholes[i] && updated_output(update, i))
            value_replace(b->graph, updated_output(update, i), wholes[i]);
    graph_remove(b->graph, update);
}
