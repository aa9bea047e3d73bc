#include "inspect/describe.h"

#include "ir/numbers.h"
#include <inttypes.h>
#include <stdio.h>

enum { MOST_IN_LITERAL = 8 };

typedef struct {
    char text[1024];
    size_t length;
} Words;

PRINTF_LIKE(2, 3) static void add(Words *words, const char *format, ...) {
    va_list args;
    va_start(args, format);
    int added = vsnprintf(words->text + words->length, sizeof words->text - words->length, format, args);
    va_end(args);
    words->length = MIN(words->length + (size_t)MAX(added, 0), sizeof words->text - 1);
}

static void add_type_name(Words *words, WeftType type) {
    static const char *const shorter[][2] = {{"float", "f"}, {"bfloat", "bf"}, {"uint", "u"}, {"int", "i"}};
    const char *name = weft_type_name(type);
    for (size_t i = 0; i < COUNT(shorter); i++)
        if (starts_with(name, shorter[i][0])) {
            add(words, "%s%s", shorter[i][1], name + strlen(shorter[i][0]));
            return;
        }
    add(words, "%s", type == WEFT_UNDEFINED ? "" : name);
}

char *describe_type(Arena *arena, WeftType type, const Shape *shape, const char *const dim_names[]) {
    Words words = {0};
    add_type_name(&words, type);
    if (shape->rank >= 0 && type != WEFT_UNDEFINED) {
        add(&words, "[");
        for (int i = 0; i < shape->rank; i++)
            if (shape->dims[i] >= 0)
                add(&words, "%s%" PRId64, i ? "," : "", shape->dims[i]);
            else
                add(&words, "%s%.40s", i ? "," : "", dim_names && dim_names[i] ? dim_names[i] : "?");
        add(&words, "]");
    }
    return arena_text(arena, words.text);
}

static char *describe_list(Arena *arena, WeftType type, const void *data, size_t count, bool is_scalar) {
    Words words = {0};
    add(&words, "%s", is_scalar ? "" : "[");
    for (size_t i = 0; i < MIN(count, MOST_LISTED); i++) {
        add(&words, "%s", i ? ", " : "");
        if (type == WEFT_STRING)
            add(&words, "\"%.48s\"", ((const char *const *)data)[i]);
        else if (type_is_float(type))
            add(&words, "%g", load_double(type, data, i));
        else
            add(&words, "%" PRId64, load_int(type, data, i));
    }
    add(&words, "%s%s", count > MOST_LISTED ? ", …" : "", is_scalar ? "" : "]");
    return arena_text(arena, words.text);
}

static char *describe_if_small(Arena *arena, WeftType type, const Shape *shape, const void *data) {
    if (!data || !type_is_numeric(type) || shape_elements(shape) > MOST_IN_LITERAL)
        return "";
    return describe_list(arena, type, data, (size_t)shape_elements(shape), shape->rank == 0);
}

static char *describe_tensor(Arena *arena, const Stored *tensor) {
    if (!tensor) /* as in the load of a spilled variable */
        return "none";
    char *literal = describe_if_small(arena, tensor->type, &tensor->shape, tensor->data);
    return literal && !*literal ? describe_type(arena, tensor->type, &tensor->shape, NULL) : literal;
}

static char *describe_body(Arena *arena, const Graph *body) {
    int count = 0;
    EACH_NODE (node, body)
        count++;
    return arena_printf(arena, "a graph of %d node%s", count, count == 1 ? "" : "s");
}

char *describe_attribute(Arena *arena, const Attr *attr) {
    switch (attr->kind) {
    case ATTR_INT:
        return describe_list(arena, WEFT_INT64, &attr->i, 1, true);
    case ATTR_FLOAT:
        return describe_list(arena, WEFT_FLOAT64, &attr->f, 1, true);
    case ATTR_TEXT:
        return arena_printf(arena, "%.1000s", attr->text);
    case ATTR_INTS:
        return describe_list(arena, WEFT_INT64, attr->ints, (size_t)attr->count, false);
    case ATTR_FLOATS:
        return describe_list(arena, WEFT_FLOAT32, attr->floats, (size_t)attr->count, false);
    case ATTR_TEXTS:
        return describe_list(arena, WEFT_STRING, attr->texts, (size_t)attr->count, false);
    case ATTR_TENSOR:
        return describe_tensor(arena, attr->tensor);
    case ATTR_GRAPH:
        return describe_body(arena, attr->graph);
    case ATTR_BYTES:
        break;
    }
    return arena_printf(arena, "%d bytes", attr->count);
}

const Stored *stored_contents(const Value *value) {
    const Node *constant = producer_if(value, "Constant");
    const Attr *attr = constant ? attrs_find(constant->attrs, "value", ATTR_TENSOR) : NULL;
    return attr ? attr->tensor : value->stored;
}

char *describe_literal(Arena *arena, const Value *value) {
    const Stored *stored = stored_contents(value);
    if (stored)
        return describe_if_small(arena, stored->type, &stored->shape, stored->data);
    return describe_if_small(arena, value->type, &value->shape, value->data);
}

bool multiplies_matrices(const char *type) {
    return strstr(type, "Conv") || strstr(type, "MatMul") || strstr(type, "Gemm");
}

bool has_bodies(const Node *node) {
    for (int i = 0; i < node->attrs.count; i++)
        if (node->attrs.items[i].kind == ATTR_GRAPH)
            return true;
    return false;
}

const Node *main_origin(const Node *node) {
    const Node *best = NULL;
    int best_score = -1;
    for (int i = 0; i < node->origins.count; i++) {
        const Node *origin = node->origins.items[i];
        bool is_akin = strstr(node->type, origin->type) || strstr(origin->type, node->type);
        int score = 2 * multiplies_matrices(origin->type) + is_akin;
        if (score > best_score)
            best = origin, best_score = score;
    }
    return best;
}
