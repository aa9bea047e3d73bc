/* A node's attributes, bodies included. */
#include "onnx/importer.h"
#include "onnx/ports.h"
#include "onnx/tensors.h"

/* The earliest files did not state it. */
static int type_of(const Onnx__Attribute *proto) {
    return proto->type        ? proto->type
           : proto->has_f     ? ONNX__ATTRIBUTE_TYPE__FLOAT
           : proto->has_i     ? ONNX__ATTRIBUTE_TYPE__INT
           : proto->has_s     ? ONNX__ATTRIBUTE_TYPE__STRING
           : proto->t         ? ONNX__ATTRIBUTE_TYPE__TENSOR
           : proto->g         ? ONNX__ATTRIBUTE_TYPE__GRAPH
           : proto->n_floats  ? ONNX__ATTRIBUTE_TYPE__FLOATS
           : proto->n_strings ? ONNX__ATTRIBUTE_TYPE__STRINGS
                              : ONNX__ATTRIBUTE_TYPE__INTS;
}

/* False for an attribute that holds a message, or that is of an unknown type. */
static bool convert_numbers(const Onnx__Attribute *proto, Attr *attr) {
    WeftPort port;
    switch (type_of(proto)) {
    case ONNX__ATTRIBUTE_TYPE__FLOAT:
        *attr = float_attr(attr->name, proto->f);
        return true;
    case ONNX__ATTRIBUTE_TYPE__INT:
        *attr = int_attr(attr->name, proto->i);
        return true;
    case ONNX__ATTRIBUTE_TYPE__FLOATS:
        *attr = floats_attr(attr->name, proto->floats, (int)proto->n_floats);
        return true;
    case ONNX__ATTRIBUTE_TYPE__INTS:
        *attr = ints_attr(attr->name, (Ints){proto->ints, (int)proto->n_ints});
        return true;
    case ONNX__ATTRIBUTE_TYPE__TYPE: /* only Optional has one, and an empty optional needs no
                                      * more than this */
        port_decode(attr->name, proto->tp, &port);
        *attr = int_attr(attr->name, port.type);
        return true;
    default:
        return false;
    }
}

/* A body lies within its node's graph, but sees the names around the place where it was written. The two
 * differ for a graph that is handed to a function. */
static const Graph *import_body(Importer *im, Scope *scope, Scope *written_in, const Onnx__Graph *proto,
                                Captured *captured) {
    Level level = {.outer = scope->level, .captured = captured};
    Scope body = {&level, written_in, written_in->call, written_in->prefix, .nesting = scope->nesting + 1};
    return import_graph(im, &body, proto) ? level.graph : NULL;
}

/* Leaves `attr->name` NULL if there is nothing to keep. */
static bool import_attribute(Importer *im, Scope *scope, const Onnx__Node *node, const Onnx__Attribute *proto,
                             Captured *captured, Attr *attr) {
    const char *name = proto->name;
    Scope *written_in = scope;
    proto = resolve_attribute(&written_in, proto);
    *attr = (Attr){proto ? name : NULL};
    if (!proto || convert_numbers(proto, attr))
        return true;

    int type = type_of(proto);
    if (type == ONNX__ATTRIBUTE_TYPE__STRING) {
        attr->kind = ATTR_TEXT;
        return within_limits(im, scope, 0, proto->s.len / 256) && (attr->text = text_of(im->arena, proto->s));
    }
    if (type == ONNX__ATTRIBUTE_TYPE__STRINGS) {
        *attr = (Attr){name, ATTR_TEXTS, (int)proto->n_strings};
        return within_limits(im, scope, 0, proto->n_strings) &&
               (attr->texts = texts_of(im->arena, proto->strings, proto->n_strings));
    }
    if ((type == ONNX__ATTRIBUTE_TYPE__TENSOR && proto->t) ||
        (type == ONNX__ATTRIBUTE_TYPE__SPARSE_TENSOR && proto->sparse_tensor)) {
        attr->kind = ATTR_TENSOR;
        return (attr->tensor = import_tensor(im, proto_label(node), proto->t, proto->sparse_tensor,
                                             holds_packed_constant(node)));
    }
    if (type == ONNX__ATTRIBUTE_TYPE__GRAPH && proto->g) {
        /* A branch takes no inputs. Those that PopART lists are the outer tensors that it reads. */
        Onnx__Graph body = *proto->g;
        body.n_input = same_text(node->op_type, "If") ? 0 : body.n_input;
        attr->kind = ATTR_GRAPH;
        return (attr->graph = import_body(im, scope, written_in, &body, captured));
    }
    attr->name = NULL;
    return findings_add(&im->findings, FOUND_SIGNATURE, name,
                        "%s (%s): attribute '%s' is empty, or of the unsupported type %d", proto_label(node),
                        node->op_type, name, type);
}

bool import_attributes(Importer *im, Scope *scope, const Onnx__Node *proto, Captured *captured, Attrs *out) {
    *out = NO_ATTRS;
    if (!proto->n_attribute)
        return true;
    Attr *items = ARENA_NEW(im->arena, Attr, proto->n_attribute);
    if (!items)
        return false;
    out->items = items;
    for (size_t i = 0; i < proto->n_attribute; i++) {
        if (!import_attribute(im, scope, proto, proto->attribute[i], captured, &items[out->count]))
            return false;
        out->count += items[out->count].name != NULL;
    }
    return true;
}
