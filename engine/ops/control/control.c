#include "ops/control/control.h"

#include "ir/numbers.h"

WeftStatus enter_body(HostCall *call, const char *name, size_t n_inputs, size_t n_outputs, Frame **frame) {
    const Graph *body = body_of(call->node, name);
    if (!body)
        return error_set(call->error, WEFT_INVALID, "it has no %s", name);
    if (body->inputs.count != n_inputs || body->results.count < n_outputs)
        return error_set(call->error, WEFT_INVALID,
                         "its %s has %zu inputs and %zu outputs, but needs %zu and %zu", name,
                         body->inputs.count, body->results.count, n_inputs, n_outputs);
    return call->enter(call->frame, call->node, body, frame, call->error);
}

WeftStatus read_single(const Tensor *tensor, const char *what, int64_t *number, WeftError *error) {
    if (!type_is_numeric(tensor->type) || weft_tensor_elements(tensor) != 1)
        return error_set(error, WEFT_INVALID, "%s is %s%s, not one number", what,
                         weft_type_name(tensor->type), shape_text(&tensor->shape).text);
    *number = load_int(tensor->type, tensor->data, 0);
    return WEFT_OK;
}
