#include "train/free_batch.h"
#include "runtime/binder_state.h"
#include "runtime/program.h"

static bool declares_batch(const WeftPort *port) {
    return !port->has_default && port->shape.rank > 0 && port->shape.dims[0] > 0;
}

void free_declared_batch(WeftProgram *program) {
    EACH (port, program->inputs)
        if (declares_batch(port))
            port->shape.dims[0] = -1;
}

void stretch_to_batch(const Builder *b, const Node *reshape, Shape *shape) {
    const Value *x = reshape->in[0];
    bool is_models_own = b->binder && reshape->version != LATEST_VERSION;
    if (!is_models_own || !b->options->train.frees_batch || shape->rank == 0 || value_is_constant(x) ||
        x->kind == VALUE_VARIABLE || (shape_is_valid(shape) && shape_elements(shape) == value_elements(x)))
        return;
    EACH (port, b->binder->program->model->inputs) {
        const Value *input = declares_batch(port) ? graph_find(b->graph, port->name) : NULL;
        if (input && shape->dims[0] == port->shape.dims[0] && value_dim(x, 0) == value_dim(input, 0))
            shape->dims[0] = value_dim(input, 0);
    }
}
