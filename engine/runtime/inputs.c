#include "runtime/inputs.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct {
    char text[MAX_RANK * 44];
} PortText;

/* Like shape_text(), with the names of free dimensions. */
static PortText declared_shape(const WeftPort *port, int replicas) {
    PortText result = {"["};
    char *end = result.text + 1;
    if (replicas > 1)
        end += sprintf(end, "%d replicas,", replicas);
    for (int axis = 0; axis < port->shape.rank; axis++) {
        if (port->shape.dims[axis] >= 0)
            end += sprintf(end, "%" PRId64 ",", port->shape.dims[axis]);
        else
            end += sprintf(end, "%.40s,", port->dim_names[axis] ? port->dim_names[axis] : "?");
    }
    end[end[-1] == ',' ? -1 : 0] = ']';
    return result;
}

static bool shape_fits(const Shape *declared, const Shape *shape) {
    if (declared->rank < 0)
        return true;
    for (int axis = 0; axis < MIN(declared->rank, shape->rank); axis++)
        if (declared->dims[axis] >= 0 && declared->dims[axis] != shape->dims[axis])
            return false;
    return declared->rank == shape->rank;
}

static WeftStatus check_elements(const WeftPort *port, const Tensor *tensor, WeftError *error) {
    if (!type_in(tensor->type, TYPES_TENSOR) || !shape_is_valid(&tensor->shape))
        return error_set(error, WEFT_INVALID, "input '%.200s' needs a tensor, with a valid shape",
                         port->name);
    if (port->type != WEFT_UNDEFINED && tensor->type != port->type &&
        !(port->takes_floats && type_in(tensor->type, TYPES_FLOAT)))
        return error_set(error, WEFT_INVALID, "input '%.200s' is %s, but the model wants %s", port->name,
                         weft_type_name(tensor->type), weft_type_name(port->type));
    return WEFT_OK;
}

static WeftStatus check_sequence(const WeftPort *port, const Tensor *sequence, WeftError *error) {
    if (sequence->type != WEFT_SEQUENCE || sequence->shape.rank != 1 || !shape_is_valid(&sequence->shape))
        return error_set(error, WEFT_INVALID, "input '%.200s' needs a sequence", port->name);
    const Tensor *elements = sequence->data;
    for (int64_t i = 0; elements && i < sequence->shape.dims[0]; i++)
        TRY(check_elements(port, &elements[i], error));
    return WEFT_OK;
}

WeftStatus check_input(const WeftPort *port, const Tensor *given, int replicas, Tensor *out,
                       WeftError *error) {
    *out = *given;
    if ((unsigned)given->type > WEFT_NOTHING)
        return error_set(error, WEFT_INVALID, "input '%.200s' has the unknown type %d", port->name,
                         (int)given->type);
    if (given->type == WEFT_NOTHING && port->is_optional) {
        out->shape = SCALAR_SHAPE;
        return WEFT_OK;
    }
    if (port->is_sequence)
        return replicas > 1
                   ? error_set(error, WEFT_UNSUPPORTED,
                               "input '%.200s' is a sequence, which replicas do not take", port->name)
                   : check_sequence(port, given, error);
    TRY(check_elements(port, given, error));
    bool has_replicas = replicas == 1 || (given->shape.rank > 0 && given->shape.dims[0] == replicas);
    if (replicas > 1 && has_replicas)
        memcpy(out->shape.dims, given->shape.dims + 1, (size_t)--out->shape.rank * sizeof(int64_t));
    if (!has_replicas || !shape_fits(&port->shape, &out->shape))
        return error_set(error, WEFT_INVALID, "input '%.200s' has shape %s, but the model wants %s",
                         port->name, shape_text(&given->shape).text, declared_shape(port, replicas).text);
    return WEFT_OK;
}
