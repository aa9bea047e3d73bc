#include "ir/graph.h"

const Attr *attrs_find(Attrs attrs, const char *name, AttrKind kind) {
    for (int i = 0; i < attrs.count; i++)
        if (attrs.items[i].kind == kind && same_text(attrs.items[i].name, name))
            return &attrs.items[i];
    return NULL;
}

/* The size of what `attr->bytes` points to, for the kinds that are plain data. */
static size_t list_bytes(const Attr *attr) {
    size_t item = attr->kind == ATTR_INTS     ? sizeof(int64_t)
                  : attr->kind == ATTR_FLOATS ? sizeof(float)
                                              : attr->kind == ATTR_BYTES;
    return item * (size_t)attr->count;
}

bool attrs_copy(Arena *arena, Attrs from, Attrs *to) {
    *to = NO_ATTRS;
    if (from.count == 0)
        return true;
    Attr *items = arena_copy(arena, from.items, (size_t)from.count * sizeof *items);
    if (!items)
        return false;
    for (Attr *attr = items; attr < items + from.count; attr++) {
        if (!list_bytes(attr))
            continue;
        attr->bytes = arena_copy(arena, attr->bytes, list_bytes(attr));
        if (!attr->bytes)
            return false;
    }
    *to = (Attrs){items, from.count};
    return true;
}

static Hash hash_contents(Hash seed, const Attr *attr) {
    switch (attr->kind) {
    case ATTR_INT:
    case ATTR_FLOAT:
        return hash_word(seed, (uint64_t)attr->i);
    case ATTR_TEXT:
        return hash_text(seed, attr->text);
    case ATTR_TEXTS:
        for (int i = 0; i < attr->count; i++)
            seed = hash_text(seed, attr->texts[i]);
        return seed;
    case ATTR_TENSOR:
    case ATTR_GRAPH: /* these belong to the model, so their address says which they are */
        return hash_word(seed, (uintptr_t)attr->bytes);
    default:
        return hash_bytes(seed, attr->bytes, list_bytes(attr));
    }
}

Hash attrs_hash(Hash seed, Attrs attrs) {
    for (int i = 0; i < attrs.count; i++)
        if (!same_text(attrs.items[i].name, "__debug_info_id"))
            seed = hash_contents(hash_text(seed, attrs.items[i].name), &attrs.items[i]);
    return seed;
}

int64_t attr_int(const Node *node, const char *name, int64_t otherwise) {
    const Attr *attr = attrs_find(node->attrs, name, ATTR_INT);
    return attr ? attr->i : otherwise;
}

double attr_float(const Node *node, const char *name, double otherwise) {
    const Attr *attr = attrs_find(node->attrs, name, ATTR_FLOAT);
    return attr ? attr->f : otherwise;
}

const char *attr_text(const Node *node, const char *name, const char *otherwise) {
    const Attr *attr = attrs_find(node->attrs, name, ATTR_TEXT);
    return attr ? attr->text : otherwise;
}

Ints attr_ints(const Node *node, const char *name) {
    const Attr *attr = attrs_find(node->attrs, name, ATTR_INTS);
    return attr ? (Ints){attr->ints, attr->count} : (Ints){0};
}

const void *attr_bytes(const Node *node, const char *name) {
    const Attr *attr = attrs_find(node->attrs, name, ATTR_BYTES);
    return attr ? attr->bytes : NULL;
}

bool has_attr(const Node *node, const char *name) {
    for (int i = 0; i < node->attrs.count; i++)
        if (same_text(node->attrs.items[i].name, name))
            return true;
    return false;
}
