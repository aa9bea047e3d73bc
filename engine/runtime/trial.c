#include "runtime/trial.h"

#include "runtime/request_state.h"

WeftStatus bind_on_trial(const WeftProgram *program, const TrainOptions *options, const Tensor inputs[],
                         Arena *arena, Graph **graph, WeftError *error) {
    WeftProgram trial = *program;
    trial.options.train = *options;
    trial.options.optimize = false;
    trial.options.inspect = (InspectOptions){0};
    trial.replicas = 1;
    trial.needs_one_graph = true;

    WeftRequest *request;
    TRY(weft_request_new(&trial, &request, error));
    for (size_t i = 0; i < program->inputs.count; i++)
        if (inputs[i].type != WEFT_UNDEFINED)
            request->frame->cells[input_cell(request->frame, i)] = (Cell){.tensor = inputs[i]};
    Segment segment = {0};
    WeftStatus status =
        compile_segment(request->frame, NULL, NULL, STAGE_BOUND, arena, &segment, graph, error);
    weft_request_free(request);
    TRY(status);
    return segment.is_last ? WEFT_OK
                           : error_set(error, WEFT_UNSUPPORTED, "its shapes depend on computed values");
}
