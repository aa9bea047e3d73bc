#include "ops/control/stack.h"

WeftStatus stack_push(HostCall *call, Stack *stack, const Tensor *item) {
    if (!type_in(item->type, TYPES_TENSOR))
        return error_set(call->error, WEFT_INVALID, "a scan output is a %s, not a tensor",
                         weft_type_name(item->type));
    if (stack->count == 0)
        stack->item = *item;
    if (item->type != stack->item.type || !shape_equal(&item->shape, &stack->item.shape))
        return error_set(call->error, WEFT_INVALID, "a scan output changes from %s%s to %s%s on trip %zu",
                         weft_type_name(stack->item.type), shape_text(&stack->item.shape).text,
                         weft_type_name(item->type), shape_text(&item->shape).text, stack->count);
    size_t bytes = weft_tensor_bytes(item);
    if (!array_reserve(call->scratch, &stack->bytes, &stack->capacity, stack->count, bytes))
        return arena_error(call->scratch, call->error);
    copy_bytes(stack->bytes + stack->count++ * bytes, item->data, bytes);
    return WEFT_OK;
}

void copy_slice(const Tensor *whole, int axis, int64_t at, void *slice, bool into_whole) {
    const Shape *shape = &whole->shape;
    size_t run = (size_t)shape_product(shape, axis + 1, shape->rank) * weft_type_size(whole->type);
    int64_t rows = run ? shape_product(shape, 0, axis) : 0;
    for (int64_t row = 0; row < rows; row++) {
        char *in_whole = (char *)whole->data + (size_t)(row * shape->dims[axis] + at) * run,
             *in_slice = (char *)slice + (size_t)row * run;
        memcpy(into_whole ? in_whole : in_slice, into_whole ? in_slice : in_whole, run);
    }
}

static Tensor as_declared(const Value *declared) {
    Tensor item = {type_in(declared->type, TYPES_TENSOR) ? declared->type : WEFT_FLOAT32, declared->shape};
    item.shape.rank = MAX(item.shape.rank, 0);
    for (int axis = 0; axis < item.shape.rank; axis++)
        item.shape.dims[axis] = MAX(item.shape.dims[axis], 0);
    return item;
}

WeftStatus stack_deliver(HostCall *call, const Stack *stack, const Value *declared, int output, int64_t axis,
                         bool reversed) {
    Tensor whole = stack->count ? stack->item : as_declared(declared);
    int rank = whole.shape.rank + 1;
    if (rank > MAX_RANK || axis < -rank || axis >= rank)
        return error_set(call->error, WEFT_INVALID, "a scan output of rank %d cannot have the axis %lld",
                         rank, (long long)axis);
    axis += axis < 0 ? rank : 0;
    size_t item_bytes = weft_tensor_bytes(&whole);
    memmove(whole.shape.dims + axis + 1, whole.shape.dims + axis,
            (size_t)(whole.shape.rank++ - axis) * sizeof(int64_t));
    whole.shape.dims[axis] = (int64_t)stack->count;
    TRY(host_output(call, output, whole.type, whole.shape, &whole.data));
    for (size_t i = 0; i < stack->count; i++)
        copy_slice(&whole, (int)axis, (int64_t)(reversed ? stack->count - 1 - i : i),
                   stack->bytes + i * item_bytes, true);
    return WEFT_OK;
}
