/* Making constants, and reading the values that shapes depend on. */
#include "ir/binding.h"
#include "ir/fold.h"
#include "ir/numbers.h"

static Value *new_constant(Builder *b, WeftType type, const Shape *shape) {
    Value *value = build_failed(b) ? NULL : graph_new_value(b->graph, VALUE_CONSTANT);
    if (!build_check_memory(b, value))
        return NULL;
    value->type = type;
    value->shape = *shape;
    return value;
}

Value *constant(Builder *b, WeftType type, Shape shape, const void *data) {
    Value *value = new_constant(b, type, &shape);
    const void *copy = value ? arena_copy(b->graph->arena, data, value_bytes(value)) : NULL;
    if (!build_check_memory(b, copy))
        return build_nothing(b);
    make_literal(value, copy);
    return value;
}

Value *constant_stored(Builder *b, const Stored *stored) {
    enum { HASHED_ELEMENTS = 64 }; /* above this, equal weights are too rare to be worth finding */
    Value *value = new_constant(b, stored->type, &stored->shape);
    if (!value)
        return build_nothing(b);
    value->stored = stored;
    int64_t elements = value_elements(value);
    const void *data = elements ? stored->data : stored;
    if (data && elements <= HASHED_ELEMENTS) {
        make_literal(value, data);
    } else {
        value->data = elements <= LITERAL_ELEMENTS ? data : NULL;
        value->key = hash_pointer(stored);
    }
    return value;
}

Value *constant_ints(Builder *b, Ints ints) {
    return constant(b, WEFT_INT64, SHAPE(ints.count), ints.items);
}

Value *scalar(Builder *b, WeftType type, double number) {
    int64_t element = 0;
    if (!type_is_numeric(type))
        return build_unsupported(b, "it does not take %s", weft_type_name(type));
    store_double(type, &element, 0, number);
    return constant(b, type, SCALAR_SHAPE, &element);
}

Value *scalar_int(Builder *b, int64_t number) {
    return constant(b, WEFT_INT64, SCALAR_SHAPE, &number);
}

bool is_uniform(const Value *value, double *number) {
    if (!value_is_constant(value) || !value->data || !type_is_numeric(value->type) || !value_elements(value))
        return false;
    size_t size = weft_type_size(value->type);
    if (memcmp(value->data, (const char *)value->data + size, value_bytes(value) - size) != 0)
        return false;
    *number = load_double(value->type, value->data, 0);
    return true;
}

const void *known_data(Builder *b, Value *value) {
    if (build_failed(b))
        return NULL;
    if (!value_is_constant(value) && !value->known_as && b->binding)
        b->binding->resolve(b, value);
    value = value->known_as ? value->known_as : value;
    if (!build_require(b, value_is_constant(value), "it needs the contents of a computed tensor"))
        return NULL;
    if (!value->data) {
        ConstantMaker maker = {{b->isa, b->options}};
        void *data = build_alloc(b, value_bytes(value), 1);
        if (data && constant_compute(&maker, value, data, &b->error) == WEFT_OK)
            value->data = data;
        constant_maker_release(&maker);
    }
    return value->data;
}

static const void *known_numeric(Builder *b, Value *value) {
    if (!value || !build_require(b, type_is_numeric(value->type), "it needs numbers, not %s",
                                 weft_type_name(value->type)))
        return NULL;
    return build_require(b, value_elements(value) < MANY, "a list of %s is too long",
                         shape_text(&value->shape).text)
               ? known_data(b, value)
               : NULL;
}

Ints known_ints(Builder *b, Value *value) {
    const void *data = known_numeric(b, value);
    if (!data)
        return (Ints){0};
    size_t count = (size_t)value_elements(value);
    if (value->type == WEFT_INT64)
        return (Ints){data, (int)count};
    int64_t *ints = BUILD_NEW(b, int64_t, count);
    if (!ints)
        return (Ints){0};
    load_ints(value->type, data, 0, count, ints);
    return (Ints){ints, (int)count};
}

const double *known_numbers(Builder *b, Value *value) {
    const void *data = known_numeric(b, value);
    double *numbers = data ? BUILD_NEW(b, double, (size_t)value_elements(value)) : NULL;
    if (numbers)
        load_doubles(value->type, data, 0, (size_t)value_elements(value), numbers);
    return numbers;
}

static const void *known_single(Builder *b, Value *value) {
    if (value && value_elements(value) != 1)
        build_fail(b, "it needs one number, not a tensor of shape %s", shape_text(&value->shape).text);
    return known_numeric(b, value);
}

int64_t known_int(Builder *b, Value *value, int64_t otherwise) {
    const void *data = known_single(b, value);
    return data ? load_int(value->type, data, 0) : otherwise;
}

double known_number(Builder *b, Value *value, double otherwise) {
    const void *data = known_single(b, value);
    return data ? load_double(value->type, data, 0) : otherwise;
}

Ints attr_or_input_ints(Builder *b, const Node *node, const char *attribute, int input) {
    return node_input(node, input) ? known_ints(b, node->in[input]) : attr_ints(node, attribute);
}
