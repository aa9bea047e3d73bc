#include "inspect/twin.h"

#include "inspect/summary.h"
#include <weft/debug.h>

typedef struct {
    Watcher watcher;
    ValueVisitor *visitor;
} Relay;

void weft_options_set_debug(WeftOptions *options) {
    options->optimize = false;
    options->inspect.keeps_inputs = true;
}

static WeftStatus after_task(Watcher *watcher, const Execution *execution, WeftTaskId id, WeftError *error) {
    ValueVisitor *visitor = ((Relay *)watcher)->visitor;
    const LoweredTask *task = &execution->plan->tasks.tasks.items[id];
    if (!task_ends_node(execution->plan, task))
        return WEFT_OK;
    return visitor->visit(visitor, execution, task->node, task->replica, error);
}

static WeftStatus end(Watcher *watcher, const Execution *execution, WeftError *error) {
    ValueVisitor *visitor = ((Relay *)watcher)->visitor;
    return visitor->end ? visitor->end(visitor, execution, error) : WEFT_OK;
}

static WeftStatus compile_twin(const WeftProgram *program, const TwinOptions *how, Arena *scratch,
                               WeftProgram **out, WeftError *error) {
    WeftOptions options;
    options_copy(&options, &program->options);
    options.pool = program->pool;
    options.inspect = (InspectOptions){0};
    options.state.ports.count = 0; /* it is fed what the states were */
    if (how->is_debug)
        weft_options_set_debug(&options);

    /* The options' own arena is shared with a running program, so it must not grow. */
    bool fits = true;
    options.anchors.capacity = options.anchors.count;
    for (size_t i = 0; i < how->n_anchors; i++)
        fits = fits && ARRAY_PUSH(scratch, &options.anchors, how->anchors[i]);
    WeftStatus status =
        fits ? weft_compile(program->model, &options, out, error) : arena_error(scratch, error);
    options_release(&options);
    return status;
}

static WeftStatus feed_like(WeftRequest *twin, WeftRequest *request, Arena *scratch, WeftError *error) {
    const WeftProgram *program = request_program(request);
    for (size_t i = 0; i < program->inputs.count; i++) {
        Tensor input;
        TRY(request_input_as_read(request, i, scratch, &input, error));
        if (input.type == WEFT_UNDEFINED)
            continue;
        if (program->replicas > 1) {
            memmove(input.shape.dims + 1, input.shape.dims, (size_t)input.shape.rank++ * sizeof(int64_t));
            input.shape.dims[0] = program->replicas;
        }
        TRY(weft_request_set_input(twin, program->inputs.items[i].name, &input, error));
    }
    /* The step seeds random numbers, and has counted up if the request has run. */
    RunPosition *position = request_position(twin);
    *position = *request_position(request);
    position->step -= position->step > 0 && !position->skips_update;
    return WEFT_OK;
}

WeftStatus run_twin(WeftRequest *request, const TwinOptions *how, ValueVisitor *visitor, WeftError *error) {
    SCOPED_ARENA(scratch);
    WeftProgram *program = NULL;
    WeftRequest *twin = NULL;
    Relay relay = {{.after_task = after_task, .end = end}, visitor};
    TRY(compile_twin(request_program(request), how, &scratch, &program, error));
    WeftStatus status = weft_request_new(program, &twin, error);
    if (status == WEFT_OK)
        status = feed_like(twin, request, &scratch, error);
    if (status == WEFT_OK) {
        request_watch(twin, &relay.watcher);
        status = weft_request_run(twin, error);
    }
    weft_request_free(twin);
    weft_program_free(program);
    return status;
}
