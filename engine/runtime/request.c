#include "runtime/inputs.h"
#include "runtime/memory_report.h"
#include "runtime/request_state.h"
#include <stdlib.h>
#include <weft/embed.h>
#include <weft/plan.h>
#include <weft/state.h>

static WeftStatus fill_request(WeftRequest *request, WeftError *error) {
    WeftProgram *program = request->program;
    request->watcher = program->options.inspect.watcher;
    request->position.part_stride = 1;
    request->spill.folder = program->options.memory_use.spill_folder;
    request->outputs = ARENA_NEW(&request->arena, Tensor, program->results.count);
    if (!request->outputs)
        return arena_error(&request->arena, error);
    TRY(frame_new(request, program->model->graph, &request->frame, error));
    for (size_t i = 0; i < program->inputs.count; i++)
        if (program->inputs.items[i].is_optional)
            request->frame->cells[input_cell(request->frame, i)].tensor.type = WEFT_NOTHING;
    TRY(states_new(request, &request->states, error));
    return weft_job_new(program->pool, &request->job, error);
}

WeftStatus weft_request_new(WeftProgram *program, WeftRequest **out, WeftError *error) {
    *out = calloc(1, sizeof **out);
    if (!*out)
        return error_no_memory(error, sizeof **out);
    (*out)->program = program;
    WeftStatus status = fill_request(*out, error);
    if (status != WEFT_OK) {
        weft_request_free(*out);
        *out = NULL;
    }
    return status;
}

void weft_request_free(WeftRequest *request) {
    if (!request)
        return;
    plan_release(request->first_plan);
    tile_times_free(&request->tile_times);
    weft_job_free(request->job);
    states_free(request->states);
    frames_free(request->frames);
    block_free(&request->memory);
    block_free(&request->addresses);
    spill_close(&request->spill);
    arena_free(&request->lasting);
    arena_free(&request->arena);
    free(request);
}

WeftStatus weft_request_set_input(WeftRequest *request, const char *name, const WeftTensor *tensor,
                                  WeftError *error) {
    WeftProgram *program = request->program;
    const WeftPort *port = map_get(&program->input_by_name, name);
    if (!port)
        return error_set(error, WEFT_INVALID, "the model has no input named '%.200s'", name);
    if (port->has_default && variables_find(program->variables, name))
        return error_set(error, WEFT_INVALID, "'%.200s' is a variable of this program, so it cannot be fed",
                         name);
    Tensor checked;
    TRY(check_input(port, tensor, program->replicas, &checked, error));
    if (states_have(request->states, name))
        return states_set_input(request->states, name, &checked, error);
    Cell *cell = &request->frame->cells[input_cell(request->frame, (size_t)(port - program->inputs.items))];
    cell->tensor = checked;
    cell->stored = NULL;
    return WEFT_OK;
}

/* -1 for any other name. */
static ptrdiff_t result_index(const WeftProgram *program, const char *name) {
    const char **result = map_get(&program->result_by_name, name);
    return result ? result - program->results.items : -1;
}

WeftStatus weft_request_set_output(WeftRequest *request, const char *name, void *buffer, size_t bytes,
                                   WeftError *error) {
    ptrdiff_t index = result_index(request->program, name);
    if (index < 0)
        return error_set(error, WEFT_INVALID, "there is no output or anchor named '%.200s'", name);
    if (states_have(request->states, name))
        return error_set(error, WEFT_INVALID, "'%.200s' is a state, whose memory is the request's", name);
    Cell *cell = &request->frame->cells[result_cell(request->frame, (size_t)index)];
    cell->external = buffer;
    cell->external_bytes = bytes;
    return WEFT_OK;
}

const WeftTensor *weft_request_output(const WeftRequest *request, const char *name) {
    ptrdiff_t index = result_index(request->program, name);
    return index < 0 ? NULL : &request->outputs[index];
}

const Tensor *request_input(const WeftRequest *request, size_t index) {
    const Cell *cell = &request->frame->cells[input_cell(request->frame, index)];
    return cell->stored || cell->tensor.type == WEFT_UNDEFINED ? NULL : &cell->tensor;
}

WeftStatus request_input_as_read(const WeftRequest *request, size_t index, Arena *arena, Tensor *out,
                                 WeftError *error) {
    const char *name = request->program->inputs.items[index].name;
    if (states_have(request->states, name))
        return states_as_read(request->states, name, arena, out, error);
    *out = request_input(request, index) ? *request_input(request, index) : (Tensor){0};
    return WEFT_OK;
}

static WeftStatus check_all_fed(const WeftRequest *request, bool needs_data, WeftError *error) {
    WeftError faults;
    faults.status = WEFT_OK;
    for (size_t i = 0; i < request->program->inputs.count; i++) {
        const WeftPort *port = &request->program->inputs.items[i];
        const Tensor *input = request_input(request, i);
        if (!input && !port->has_default)
            error_append(&faults, WEFT_INVALID, "input '%.200s' was not given", port->name);
        if (input && needs_data && !input->data && weft_tensor_bytes(input))
            error_append(&faults, WEFT_INVALID, "input '%.200s' has no data", port->name);
    }
    return error_copy(error, &faults);
}

static WeftStatus publish_output(WeftRequest *request, size_t index, Tensor tensor, WeftError *error) {
    int replicas = request->program->replicas;
    if (replicas > 1) {
        if (tensor.shape.rank == MAX_RANK)
            return error_set(error, WEFT_UNSUPPORTED, "an output has no room for an axis of replicas");
        memmove(tensor.shape.dims + 1, tensor.shape.dims, (size_t)tensor.shape.rank++ * sizeof(int64_t));
        tensor.shape.dims[0] = replicas;
    }
    if (!states_hide_output(request->states, index))
        request->outputs[index] = tensor;
    return WEFT_OK;
}

static void forget_outputs(WeftRequest *request) {
    for (size_t i = 0; i < request->program->results.count; i++)
        request->outputs[i] = (Tensor){0};
}

void request_drop_outputs(WeftRequest *request) {
    Frame *frame = request->frame;
    forget_outputs(request);
    for (size_t i = 0; i < frame->n_results; i++)
        block_free(&frame->cells[result_cell(frame, i)].own);
}

static WeftStatus plan_inputs(WeftRequest *request, WeftError *error) {
    TRY(check_all_fed(request, false, error));
    Plan *plan;
    TRY(plan_for(request->frame, NULL, &plan, error));
    plan_release(request->first_plan);
    request->first_plan = plan;
    EACH (result, plan->graph->results) {
        int index = result->cell - 1 - result_cell(request->frame, 0);
        if (result->cell && index >= 0)
            TRY(publish_output(request, (size_t)index, (Tensor){result->value->type, result->value->shape},
                               error));
    }
    return WEFT_OK;
}

WeftStatus weft_request_plan(WeftRequest *request, WeftError *error) {
    forget_outputs(request);
    return states_attempt(request->states, request, plan_inputs, error);
}

WeftStatus weft_request_load(WeftRequest *request, WeftError *error) {
    TRY(weft_request_plan(request, error));
    return plan_load(request->first_plan, error);
}

static WeftStatus run_inputs(WeftRequest *request, WeftError *error) {
    Frame *frame = request->frame;
    TRY(check_all_fed(request, true, error));
    arena_free(&request->lasting);
    request->n_bodies_run = 0;
    frame_protect_inputs(frame, request->program->inputs.count);
    WeftStatus status = frame_run(frame, error);
    if (request->watcher && request->watcher->finish)
        request->watcher->finish(request->watcher, request);
    if (!request->position.end_task)
        request_end_sections(request);
    return status;
}

WeftStatus weft_request_run(WeftRequest *request, WeftError *error) {
    Frame *frame = request->frame;
    forget_outputs(request);
    request->began_update = false;
    TRY(states_attempt(request->states, request, run_inputs, error));
    TRY(states_advance(request->states, error));
    request->position.step += !request->position.skips_update;
    for (size_t i = 0; i < frame->n_results; i++)
        TRY(publish_output(request, i, frame->cells[result_cell(frame, i)].tensor, error));
    return WEFT_OK;
}

void weft_request_set_run_number(WeftRequest *request, uint64_t number) {
    request->position.step = number;
    request->position.reseeding.step = 0;
}

void weft_request_reseed(WeftRequest *request, uint64_t seed) {
    request->position.reseeding = (Reseeding){true, seed, request->position.step};
}

void weft_request_cancel(WeftRequest *request) {
    request->is_cancelled = true;
    weft_job_cancel(request->job);
}

bool request_began_update(const WeftRequest *request) {
    return request->began_update && !request->position.skips_update;
}

bool request_is_cancelled(const WeftRequest *request) {
    return request->is_cancelled;
}

WeftStatus request_trace_stages(WeftRequest *request, StageObserver *observer, Arena *arena, Graph **graph,
                                WeftError *error) {
    TRY(states_feed(request->states, error));
    TRY(check_all_fed(request, false, error));
    Segment segment = {0};
    return compile_segment(request->frame, NULL, observer, observer->last, arena, &segment, graph, error);
}

RunPosition *request_position(WeftRequest *request) {
    return &request->position;
}

WeftProgram *request_program(const WeftRequest *request) {
    return request->program;
}

void request_watch(WeftRequest *request, Watcher *watcher) {
    request->watcher = watcher;
}

const Plan *request_first_plan(const WeftRequest *request) {
    return request->first_plan;
}

const WeftSchedule *weft_request_schedule(const WeftRequest *request, bool *is_whole) {
    if (is_whole)
        *is_whole = request->first_plan && request->first_plan->segment.is_last;
    return request->first_plan ? request->first_plan->schedule : NULL;
}

WeftFootprint weft_request_footprint(const WeftRequest *request) {
    WeftFootprint footprint = {0};
    if (!request->first_plan)
        return footprint;
    const TaskList *list = &request->first_plan->tasks;
    EACH (item, list->regions) {
        const Region *region = *item;
        footprint.constant_bytes += region->kind == REGION_CONSTANT && region->is_read ? region->bytes : 0;
        footprint.variable_bytes +=
            region->kind == REGION_VARIABLE && !region->value->variable->spill ? region->bytes : 0;
        footprint.output_bytes += region->kind == REGION_RESULT ? region->bytes : 0;
    }
    footprint.scratch_bytes = list->scratch_bytes * weft_pool_threads(request->program->pool);
    return footprint;
}
