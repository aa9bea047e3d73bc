#include "onnx/ports.h"

#include "onnx/tensors.h"

static const char *decode_tensor_type(const Onnx__TensorType *tensor, WeftPort *port) {
    if (tensor->elem_type && !is_tensor_type(tensor->elem_type))
        return "an unknown element type";
    port->type = (WeftType)tensor->elem_type;
    if (!tensor->shape)
        return NULL;
    if (tensor->shape->n_dim > MAX_RANK)
        return "a rank above the limit";
    port->shape.rank = (int)tensor->shape->n_dim;
    for (int axis = 0; axis < port->shape.rank; axis++) {
        const Onnx__Dimension *dim = tensor->shape->dim[axis];
        bool is_fixed = dim->has_dim_value && dim->dim_value >= 0;
        port->shape.dims[axis] = is_fixed ? dim->dim_value : -1;
        /* Some converters name every unknown dimension "?", and do not mean that they are equal. */
        if (!is_fixed && *dim->dim_param && !same_text(dim->dim_param, "?"))
            port->dim_names[axis] = dim->dim_param;
    }
    return NULL;
}

const char *port_decode(const char *name, const Onnx__Type *type, WeftPort *port) {
    *port = (WeftPort){name, .shape.rank = -1};
    if (type && type->optional_type) {
        port->is_optional = true;
        type = type->optional_type->elem_type;
    }
    if (type && type->sequence_type) {
        port->is_sequence = true;
        type = type->sequence_type->elem_type;
    }
    if (!type)
        return NULL;
    if (type->tensor_type)
        return decode_tensor_type(type->tensor_type, port);
    if (type->has_map_type) {
        port->is_sequence = false; /* ZipMap gives its sequence of maps as one matrix */
        return "a map";
    }
    return type->has_opaque_type ? "an opaque type" : type->sparse_tensor_type ? "a sparse tensor" : NULL;
}

static Onnx__Dimension *encode_dimension(Document *document, int64_t size, const char *name) {
    Onnx__Dimension *dim = document_message(document, &onnx__dimension__descriptor);
    if (!dim || (size < 0 && name && !(dim->dim_param = arena_text(document->arena, name))))
        return NULL;
    dim->has_dim_value = size >= 0;
    dim->dim_value = size;
    return dim;
}

static Onnx__Type *encode_tensor_type(Document *document, const WeftPort *port) {
    Onnx__Type *type = document_message(document, &onnx__type__descriptor);
    Onnx__TensorType *tensor = document_message(document, &onnx__tensor_type__descriptor);
    Onnx__Shape *shape = document_message(document, &onnx__shape__descriptor);
    if (!type || !tensor || !shape)
        return NULL;
    for (int axis = 0; axis < port->shape.rank; axis++)
        if (!document_append(document, &shape->dim, &shape->n_dim,
                             encode_dimension(document, port->shape.dims[axis], port->dim_names[axis])))
            return NULL;
    tensor->has_elem_type = true;
    tensor->elem_type = port->type;
    tensor->shape = port->shape.rank >= 0 ? shape : NULL;
    type->tensor_type = tensor;
    return type;
}

static Onnx__Type *contain(Document *document, Onnx__Type *element, bool in_sequence) {
    Onnx__Type *type = document_message(document, &onnx__type__descriptor);
    Onnx__ContainerType *container = document_message(document, &onnx__container_type__descriptor);
    if (!element || !type || !container)
        return NULL;
    container->elem_type = element;
    *(in_sequence ? &type->sequence_type : &type->optional_type) = container;
    return type;
}

Onnx__ValueInfo *port_encode(Document *document, const WeftPort *port) {
    Onnx__ValueInfo *info = document_message(document, &onnx__value_info__descriptor);
    if (!info || !(info->name = arena_text(document->arena, port->name)))
        return NULL;
    if (port->type == WEFT_UNDEFINED && !port->is_sequence && !port->is_optional)
        return info;
    info->type = encode_tensor_type(document, port);
    if (port->is_sequence)
        info->type = contain(document, info->type, true);
    if (port->is_optional)
        info->type = contain(document, info->type, false);
    return info->type ? info : NULL;
}
