/* Sequences and optionals. A tensor is copied once, as it enters a sequence; sequences then share it. */
#include "ir/numbers.h"
#include "ops/math/elementwise.h"
#include "ops/shape/shape.h"
#include "ops/shape/slices.h"
#include "ops/shape/unrolled.h"
#include <inttypes.h>

#define TYPES_SEQUENCE TYPE_BIT(WEFT_SEQUENCE)

/* ---- What is known when binding ---- */

static void optional_expand(Builder *b, const Node *node, Value *out[]) {
    Value *x = node_input(node, 0);
    out[0] =
        x ? op_unary(b, "Identity", x) : constant(b, WEFT_NOTHING, SCALAR_SHAPE, zero_element(WEFT_NOTHING));
}

static void has_element_expand(Builder *b, const Node *node, Value *out[]) {
    const Value *x = node_input(node, 0);
    out[0] = scalar(b, WEFT_BOOL, x && x->type != WEFT_NOTHING);
}

static void get_element_expand(Builder *b, const Node *node, Value *out[]) {
    if (build_require(b, node->in[0]->type != WEFT_NOTHING, "the optional is empty"))
        out[0] = op_unary(b, "Identity", node->in[0]);
}

static void empty_expand(Builder *b, const Node *node, Value *out[]) {
    attr_type(b, node, "dtype", WEFT_FLOAT32, TYPES_TENSOR);
    out[0] = constant(b, WEFT_SEQUENCE, SHAPE(0), &(Tensor){0});
}

static void length_expand(Builder *b, const Node *node, Value *out[]) {
    out[0] = scalar_int(b, value_elements(node->in[0]));
}

/* ---- Elements ---- */

typedef struct {
    Tensor *items;
    int64_t count;
} Sequence;

static Sequence input_sequence(const HostCall *call) {
    return (Sequence){call->in[0]->data, call->in[0]->shape.dims[0]};
}

static WeftStatus output_sequence(HostCall *call, int64_t count, Sequence *sequence) {
    void *items = NULL;
    WeftStatus status = host_output(call, 0, WEFT_SEQUENCE, SHAPE(count), &items);
    *sequence = (Sequence){items, count};
    return status;
}

/* `sibling` is any other element of the sequence, or NULL. */
static WeftStatus make_element(HostCall *call, const Tensor *x, const Tensor *sibling, Tensor *element) {
    if (!x || !type_in(x->type, TYPES_TENSOR))
        return error_set(call->error, WEFT_INVALID, "only tensors can be elements of a sequence");
    if (sibling && sibling->type != x->type)
        return error_set(call->error, WEFT_INVALID, "a sequence of %s cannot hold %s",
                         weft_type_name(sibling->type), weft_type_name(x->type));
    *element = (Tensor){x->type, x->shape, arena_copy(call->lasting, x->data, weft_tensor_bytes(x))};
    return element->data ? WEFT_OK : arena_error(call->lasting, call->error);
}

/* The position that an input gives, counted from the front, and at most `last`, which is also the default. */
static WeftStatus read_position(HostCall *call, int input, int64_t last, int64_t *position) {
    const Tensor *given = input < call->node->n_in ? call->in[input] : NULL;
    int64_t count = input_sequence(call).count;
    *position = last;
    if (given && (!type_in(given->type, TYPES_INDEX) || weft_tensor_elements(given) != 1))
        return error_set(call->error, WEFT_INVALID, "the position must be one integer");
    int64_t at = given ? load_int(given->type, given->data, 0) : last;
    if (at < -count || at > last)
        return error_set(call->error, WEFT_INVALID,
                         "position %" PRId64 " is out of range for a sequence of %" PRId64, at, count);
    *position = at < 0 ? at + count : at;
    return WEFT_OK;
}

static WeftStatus construct_host(HostCall *call, const Node *node) {
    Sequence to;
    TRY(output_sequence(call, node->n_in, &to));
    for (int i = 0; i < node->n_in; i++)
        TRY(make_element(call, call->in[i], call->in[0], &to.items[i]));
    return WEFT_OK;
}

static WeftStatus at_host(HostCall *call, const Node *node) {
    Sequence from = input_sequence(call);
    int64_t at;
    TRY(read_position(call, 1, from.count - 1, &at));
    return host_output_copy(call, 0, &from.items[at]);
}

static WeftStatus insert_host(HostCall *call, const Node *node) {
    Sequence from = input_sequence(call), to;
    int64_t at;
    TRY(read_position(call, 2, from.count, &at));
    if (at == from.count) {
        TRY(host_output_appended(call, call->in[0], &to.items));
    } else {
        TRY(output_sequence(call, from.count + 1, &to));
        for (int64_t i = 0; i < from.count; i++)
            to.items[i + (i >= at)] = from.items[i];
    }
    return make_element(call, call->in[1], from.count ? from.items : NULL, &to.items[at]);
}

static WeftStatus erase_host(HostCall *call, const Node *node) {
    Sequence from = input_sequence(call), to;
    int64_t at;
    TRY(read_position(call, 1, from.count - 1, &at));
    TRY(output_sequence(call, from.count - 1, &to));
    for (int64_t i = 0; i < to.count; i++)
        to.items[i] = from.items[i + (i >= at)];
    return WEFT_OK;
}

/* ---- Splitting and joining ---- */

/* `split` is a list of sizes, or one size for all parts, or NULL for parts of size 1. */
static int64_t part_size(const Tensor *split, int64_t index, int64_t left) {
    if (split && split->shape.rank)
        return load_int(split->type, split->data, index);
    return MIN(split ? load_int(split->type, split->data, 0) : 1, left);
}

static WeftStatus count_parts(HostCall *call, const Tensor *split, int64_t total, int64_t *count) {
    *count = 0;
    if (split && (!type_in(split->type, TYPES_INDEX) || split->shape.rank > 1))
        return error_set(call->error, WEFT_INVALID, "split must be an integer or a list of them");
    int64_t left = total;
    for (bool is_list = split && split->shape.rank; is_list ? *count < split->shape.dims[0] : left > 0;
         ++*count) {
        int64_t size = part_size(split, *count, left);
        if (size < (is_list ? 0 : 1) || size > left)
            return error_set(call->error, WEFT_INVALID, "cannot take a part of %" PRId64 " from %" PRId64,
                             size, left);
        left -= size;
    }
    return left ? error_set(call->error, WEFT_INVALID, "the sizes do not add up to %" PRId64, total)
                : WEFT_OK;
}

static void remove_axis(Shape *shape, int axis) {
    shape->rank--;
    memmove(shape->dims + axis, shape->dims + axis + 1, (shape->rank - axis) * sizeof *shape->dims);
    shape->dims[shape->rank] = 0;
}

static WeftStatus split_host(HostCall *call, const Node *node) {
    const Tensor *split = node->n_in > 1 ? call->in[1] : NULL;
    Slices from;
    Sequence to;
    int64_t count;
    TRY(slices_along(call, *call->in[0], attr_int(node, "axis", 0), &from));
    TRY(count_parts(call, split, (int64_t)from.count, &count));
    TRY(output_sequence(call, count, &to));
    for (int64_t i = 0, first = 0; i < count; i++) {
        Slices part = slices_resized(&from, part_size(split, i, (int64_t)from.count - first));
        part.tensor.data = arena_alloc(call->lasting, weft_tensor_bytes(&part.tensor), 1);
        if (!part.tensor.data)
            return arena_error(call->lasting, call->error);
        copy_slices(&part, 0, &from, first, part.count);
        first += (int64_t)part.count;
        to.items[i] = part.tensor;
        if (!split && !attr_int(node, "keepdims", 1))
            remove_axis(&to.items[i].shape, from.axis);
    }
    return WEFT_OK;
}

/* An element as slices along the axis that ConcatFromSequence joins, which may be a new one. */
static WeftStatus joined_slices(HostCall *call, Tensor x, Slices *slices) {
    int64_t axis = attr_int(call->node, "axis", 0);
    if (attr_int(call->node, "new_axis", 0)) {
        Shape *shape = &x.shape;
        if (shape->rank == MAX_RANK)
            return error_set(call->error, WEFT_INVALID, "the rank would be above %d", MAX_RANK);
        int64_t at = clamp(axis < 0 ? axis + shape->rank + 1 : axis, 0, shape->rank);
        memmove(shape->dims + at + 1, shape->dims + at, (shape->rank++ - at) * sizeof *shape->dims);
        shape->dims[at] = 1;
    }
    return slices_along(call, x, axis, slices);
}

static WeftStatus concat_host(HostCall *call, const Node *node) {
    Sequence from = input_sequence(call);
    if (!from.count || !has_attr(node, "axis"))
        return error_set(call->error, WEFT_INVALID,
                         from.count ? "no axis is given" : "the sequence is empty");
    Slices first = {0}, part = {0};
    int64_t total = 0;
    TRY(joined_slices(call, from.items[0], &first));
    for (int64_t i = 0; i < from.count; i++) {
        TRY(joined_slices(call, from.items[i], &part));
        Slices wanted = slices_resized(&first, part.count);
        if (part.tensor.type != first.tensor.type || !shape_equal(&part.tensor.shape, &wanted.tensor.shape))
            return error_set(call->error, WEFT_INVALID, "cannot join %s%s and %s%s along axis %d",
                             weft_type_name(first.tensor.type), shape_text(&from.items[0].shape).text,
                             weft_type_name(part.tensor.type), shape_text(&from.items[i].shape).text,
                             first.axis);
        total = size_sum(total, (int64_t)part.count);
    }
    Slices to = slices_resized(&first, total);
    TRY(host_output(call, 0, to.tensor.type, to.tensor.shape, &to.tensor.data));
    for (size_t i = 0, at = 0; i < (size_t)from.count; i++, at += part.count) {
        TRY(joined_slices(call, from.items[i], &part));
        copy_slices(&to, at, &part, 0, part.count);
    }
    return WEFT_OK;
}

const OpDef sequence_ops[] = {
    {"Optional", .since = 15, .inputs = {0, 1}, .attributes = "type:i", .expand = optional_expand},
    {"OptionalHasElement", .since = 15, .inputs = {0, 1}, .expand = has_element_expand,
     .no_grad = INPUT_BIT(0)},
    {"OptionalGetElement", .since = 15, .inputs = {1}, .expand = get_element_expand},
    {"SequenceEmpty", .since = 11, .attributes = "dtype:i", .expand = empty_expand},
    {"SequenceLength", .since = 11, .inputs = {1}, .types = TYPES_SEQUENCE, .expand = length_expand},
    {"SequenceConstruct", .since = 11, .inputs = {1, MANY}, .types = TYPES_TENSOR, .expand = unroll_construct,
     .host = construct_host},
    {"SequenceAt", .since = 11, .inputs = {2}, .types = TYPES_SEQUENCE, .expand = unroll_at, .host = at_host},
    {"SequenceInsert", .since = 11, .inputs = {2, 3}, .types = TYPES_SEQUENCE, .expand = unroll_insert,
     .host = insert_host},
    {"SequenceErase", .since = 11, .inputs = {1, 2}, .types = TYPES_SEQUENCE, .expand = unroll_erase,
     .host = erase_host},
    {"SplitToSequence", .since = 11, .inputs = {1, 2}, .types = TYPES_TENSOR,
     .attributes = "axis:i keepdims:i", .expand = unroll_split, .host = split_host},
    {"ConcatFromSequence", .since = 11, .inputs = {1}, .types = TYPES_SEQUENCE,
     .attributes = "axis:i new_axis:i", .expand = unroll_concat, .host = concat_host},
    {"SequenceOf", DOMAIN_WEFT, .since = 1, .inputs = {0, MANY}, .infer = sequence_of_infer},
    {0},
};
