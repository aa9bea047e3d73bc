/* weft has no symbolic shapes, so a tensor's is found by planning twice, with different sizes for the free
 * dimensions of the inputs. What then differs is free too. */
#include "onnx/edit.h"

#include <weft/program.h>

typedef struct {
    int64_t first_axis, others;
} Sizes;

/* Large enough for a pyramid of strides; or else small enough for a short table of positions; or else for a
 * graph that frees the first axis only in name. */
static const Sizes trials[][2] = {{{2, 64}, {3, 96}}, {{2, 4}, {3, 6}}, {{1, 224}, {1, 256}}};

static int64_t size_on(Sizes sizes, int axis) {
    return axis == 0 ? sizes.first_axis : sizes.others;
}

static WeftStatus plan_with(const WeftModel *model, WeftRequest *request, Sizes sizes, const char *name,
                            WeftTensor *out, WeftError *error) {
    EACH (port, model->inputs) {
        if (port->has_default)
            continue;
        WeftTensor input = {port->type, port->shape};
        for (int axis = 0; axis < input.shape.rank; axis++)
            if (input.shape.dims[axis] < 0)
                input.shape.dims[axis] = size_on(sizes, axis);
        TRY(weft_request_set_input(request, port->name, &input, error));
    }
    TRY(weft_request_plan(request, error));
    *out = *weft_request_output(request, name);
    if (out->type == WEFT_UNDEFINED || out->type >= WEFT_SEQUENCE)
        return error_set(error, WEFT_UNSUPPORTED, "it depends on computed values, or is no tensor");
    return WEFT_OK;
}

/* The name of the inputs' dimension that took these two sizes, unless several did. */
static const char *name_of_dim(const WeftModel *model, const Sizes sizes[2], int64_t first, int64_t second) {
    const char *found = NULL;
    EACH (port, model->inputs)
        for (int axis = 0; axis < port->shape.rank; axis++) {
            const char *name = port->dim_names[axis];
            if (port->shape.dims[axis] >= 0 || size_on(sizes[0], axis) != first ||
                size_on(sizes[1], axis) != second)
                continue;
            if (!name || (found && !same_text(found, name)))
                return NULL;
            found = name;
        }
    return found;
}

static WeftStatus try_sizes(const WeftModel *model, WeftRequest *request, const Sizes sizes[2],
                            WeftPort *port, WeftError *error) {
    WeftTensor first, second;
    TRY(plan_with(model, request, sizes[0], port->name, &first, error));
    TRY(plan_with(model, request, sizes[1], port->name, &second, error));
    port->type = first.type;
    port->shape = first.shape;
    for (int axis = 0; axis < first.shape.rank; axis++)
        if (first.shape.dims[axis] != second.shape.dims[axis]) {
            port->shape.dims[axis] = -1;
            port->dim_names[axis] =
                name_of_dim(model, sizes, first.shape.dims[axis], second.shape.dims[axis]);
        }
    return WEFT_OK;
}

static WeftStatus compile_for(const WeftModel *model, const char *name, WeftProgram **out, WeftError *error) {
    WeftOptions *options;
    TRY(weft_options_new(&options, error));
    weft_options_set_threads(options, 1);
    weft_options_set_optimize(options, false);
    weft_options_add_anchor(options, name);
    WeftStatus status = weft_compile(model, options, out, error);
    weft_options_free(options);
    return status;
}

WeftStatus probe_tensor(const WeftModel *model, const char *name, WeftPort *out, WeftError *error) {
    WeftProgram *program;
    WeftRequest *request;
    *out = (WeftPort){name};
    TRY(compile_for(model, name, &program, error));
    WeftStatus status = weft_request_new(program, &request, error);
    for (size_t i = 0; request && i < COUNT(trials); i++)
        if ((status = try_sizes(model, request, trials[i], out, error)) == WEFT_OK ||
            status == WEFT_NO_MEMORY)
            break;
    weft_request_free(request);
    weft_program_free(program);
    return error_context(error, status, "cannot find the shape of '%s'", name);
}
