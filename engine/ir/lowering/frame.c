#include "ir/lowering/frame.h"

#include "ir/lowering/host.h"

WeftStatus cell_prepare(Cell *cell, WeftType type, const Shape *shape, int copies, WeftError *error) {
    cell->tensor = (Tensor){type, *shape, cell->external};
    cell->outlasts_a_run = false;
    size_t bytes = weft_tensor_bytes(&cell->tensor) * (size_t)copies;
    if (cell->external && bytes > cell->external_bytes)
        return error_set(error, WEFT_INVALID, "%s%s needs %zu bytes, but its buffer has %zu",
                         weft_type_name(type), shape_text(shape).text, bytes, cell->external_bytes);
    if (cell->external)
        return WEFT_OK;
    TRY(block_reserve(&cell->own, bytes, error));
    cell->tensor.data = cell->own.data;
    return WEFT_OK;
}

void frame_protect_inputs(Frame *frame, size_t n_inputs) {
    for (size_t result = 0; result < frame->n_results; result++) {
        Cell *cell = &frame->cells[result_cell(frame, result)];
        for (size_t input = 0; input < n_inputs; input++) {
            if (block_holds(&cell->own, frame->cells[input_cell(frame, input)].tensor.data)) {
                SWAP(cell->own, cell->spare);
                break;
            }
        }
    }
}

WeftStatus host_output(HostCall *call, int index, WeftType type, Shape shape, void **data) {
    if (!shape_is_valid(&shape))
        return error_set(call->error, WEFT_INVALID, "the shape %s is negative or too large",
                         shape_text(&shape).text);
    const Value *value = node_output(call->node, index);
    if (!value) {
        *data = arena_alloc(call->scratch, (size_t)shape_elements(&shape), weft_type_size(type));
        return *data ? WEFT_OK : arena_error(call->scratch, call->error);
    }
    Cell *cell = &call->frame->cells[value->id];
    if (type == WEFT_SEQUENCE)
        SWAP(cell->own, cell->spare); /* the last one may have been lent to this run */
    TRY(cell_prepare(cell, type, &shape, 1, call->error));
    cell->outlasts_a_run = type == WEFT_SEQUENCE;
    *data = cell->tensor.data;
    return WEFT_OK;
}

WeftStatus host_output_appended(HostCall *call, const Tensor *sequence, Tensor **items) {
    Tensor longer = {WEFT_SEQUENCE, SHAPE(sequence->shape.dims[0] + 1), sequence->data};
    const Value *value = node_output(call->node, 0);
    Cell *cell = value ? &call->frame->cells[value->id] : NULL;
    if (cell && cell->outlasts_a_run && cell->own.data == sequence->data &&
        weft_tensor_bytes(&longer) <= cell->own.capacity) {
        cell->tensor = longer;
    } else {
        TRY(host_output(call, 0, WEFT_SEQUENCE, longer.shape, &longer.data));
        copy_bytes(longer.data, sequence->data, weft_tensor_bytes(sequence));
    }
    *items = longer.data;
    return WEFT_OK;
}

WeftStatus host_output_copy(HostCall *call, int index, const Tensor *tensor) {
    void *data = NULL;
    TRY(host_output(call, index, tensor->type, tensor->shape, &data));
    copy_bytes(data, tensor->data, weft_tensor_bytes(tensor));
    return WEFT_OK;
}
