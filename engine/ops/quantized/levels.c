#include "ops/quantized/levels.h"
#include "ir/numbers.h"
#include "ir/options/options.h"
#include "ops/quantized/byte_ops.h"

bool builds_gradients(const Builder *b) {
    return b->options->train.loss && !b->options->train.is_scoring;
}

Value *op_straight_through(Builder *b, Value *value, Value *carrier) {
    return value_is_constant(carrier) ? value : op_binary(b, "StraightThrough", value, carrier);
}

Value *op_nearest_level(Builder *b, Value *x, Value *zero, WeftType type, bool saturates) {
    Value *level = type_is_float(type) ? x : op_unary(b, "Round", x);
    Value *unclamped = level = zero ? op_add(b, level, zero) : level;
    if (!type_is_float(type)) {
        IntegerRange range = integer_range(type);
        level = build(b, "Clip", INPUTS(level, scalar_like(b, x, range.low), scalar_like(b, x, range.high)),
                      NO_ATTRS);
    }
    Value *y = build(b, "Cast", INPUTS(level), ATTRS(int_attr("to", type), int_attr("saturate", saturates)));
    if (!builds_gradients(b) || value_is_constant(y))
        return y;
    /* As in PyTorch's fake quantization, what is clamped gets no gradient, but the outermost levels do. */
    Value *is_inside = op_binary(b, "Equal", level, unclamped);
    return op_straight_through(b, y, op_where(b, is_inside, zero ? op_add(b, x, zero) : x, level));
}

Value *op_steps_to_level(Builder *b, Value *x, Value *zero) {
    zero = value_elements(zero) == 1 ? op_reshape(b, zero, SCALAR_SHAPE) : zero;
    if (keeps_bytes_together(b) && !zero->shape.rank && type_in(zero->type, TYPES_BYTE) &&
        x->type == WEFT_FLOAT32)
        return build(b, "Quantize", INPUTS(x, scalar_like(b, x, 1), zero), NO_ATTRS);
    return op_nearest_level(b, x, op_cast(b, zero, WEFT_FLOAT32), zero->type, true);
}
