#include "runtime/state.h"

#include "compile/bind/growth.h"
#include "ir/numbers.h"
#include "runtime/inputs.h"
#include "runtime/request_state.h"
#include <sys/mman.h>
#include <weft/state.h>

enum { USUAL_CAPACITY = 1024 };

typedef struct {
    const StatePort *port;
    Cell *input, *output;
    Block own;
    int64_t length; /* of a growing state: how much of its input's axis counts */
    Tensor given;   /* a growing input as it was set; a state as the last run read it */
} Held;

struct States {
    WeftRequest *request;
    Held *held;
    size_t count;
    int64_t extent, earlier_extent, capacity;
    int64_t *offsets; /* one for each of `held` */
    bool are_copied, copies_once;
    WeftError reason;
    Block shown;
};

#define EACH_HELD(held, states)                                                                              \
    for (Held *held = (states)->held; held < (states)->held + (states)->count; held++)

static bool is_growing_state(const Held *held) {
    return held->port->output && held->port->axis >= 0;
}

static Held *find_held(const States *states, const char *name) {
    for (size_t i = 0; states && i < states->count; i++)
        if (same_text(states->held[i].port->input, name) || same_text(states->held[i].port->output, name))
            return &states->held[i];
    return NULL;
}

bool states_have(const States *states, const char *name) {
    return find_held(states, name);
}

/* ---- Making ---- */

static WeftStatus check_port(const WeftProgram *program, const StatePort *port, WeftError *error) {
    const WeftPort *input = port->input ? map_get(&program->input_by_name, port->input) : NULL;
    if (port->input && !input)
        return error_set(error, WEFT_INVALID, "the model has no input named '%.200s'", port->input);
    if (port->output && (!map_get(&program->result_by_name, port->output) ||
                         !graph_find(program->model->graph, port->output)))
        return error_set(error, WEFT_INVALID, "the model has no output named '%.200s'", port->output);
    if (!input)
        return WEFT_OK;
    if (input->is_sequence || input->is_optional || input->has_default ||
        (input->type && !type_is_numeric(input->type)))
        return error_set(error, WEFT_UNSUPPORTED,
                         "'%.200s' is not a plain input of numbers, as state must be", port->input);
    if (port->axis >= 0 && input->shape.rank >= 0 &&
        (port->axis >= input->shape.rank || input->shape.dims[port->axis] >= 0))
        return error_set(error, WEFT_INVALID, "'%.200s' has no free axis %d to grow along", port->input,
                         port->axis);
    for (const StatePort *other = program->options.state.ports.items; other < port; other++)
        if (same_text(other->input, port->input) || (port->output && same_text(other->output, port->output)))
            return error_set(error, WEFT_INVALID, "'%.200s' or its output is declared as state twice",
                             port->input);
    return WEFT_OK;
}

WeftStatus states_check(const WeftProgram *program, WeftError *error) {
    const StateOptions *options = &program->options.state;
    if (options->ports.count && (program->train || program->global_replicas > 1))
        return error_set(error, WEFT_UNSUPPORTED, "a program with a loss or with replicas cannot have state");
    EACH (port, options->ports)
        TRY(check_port(program, port, error));
    EACH (port, options->kept_last)
        TRY(check_port(program, port, error));
    return WEFT_OK;
}

WeftStatus states_new(WeftRequest *request, States **out, WeftError *error) {
    const WeftProgram *program = request->program;
    size_t count = program->options.state.ports.count;
    if (!count)
        return WEFT_OK;
    States made = {request, ARENA_NEW(&request->arena, Held, count), count, .capacity = USUAL_CAPACITY,
                   .offsets = ARENA_NEW(&request->arena, int64_t, count)};
    *out = made.held && made.offsets ? arena_copy(&request->arena, &made, sizeof made) : NULL;
    if (!*out)
        return arena_error(&request->arena, error);
    Frame *frame = request->frame;
    for (size_t i = 0; i < count; i++) {
        const StatePort *port = made.held[i].port = &program->options.state.ports.items[i];
        const WeftPort *input = map_get(&program->input_by_name, port->input);
        made.held[i].input = &frame->cells[input_cell(frame, (size_t)(input - program->inputs.items))];
        if (!port->output)
            continue;
        const char **output = map_get(&program->result_by_name, port->output);
        if (!output)
            return error_set(error, WEFT_INVALID, "the state's output '%.200s' is not selected",
                             port->output);
        made.held[i].output = &frame->cells[result_cell(frame, (size_t)(output - program->results.items))];
    }
    return WEFT_OK;
}

void states_free(States *states) {
    if (!states)
        return;
    EACH_HELD(held, states) block_free(&held->own);
    block_free(&states->shown);
}

/* ---- Memory ---- */

/* The first `length` indexes along `axis`. The two differ only in that dimension. */
static void copy_start(const Tensor *to, const Tensor *from, int axis, int64_t length) {
    const Shape *shape = &from->shape;
    size_t cell = (size_t)shape_product(shape, axis + 1, shape->rank) * weft_type_size(from->type);
    for (int64_t line = 0; from->data && length && line < shape_product(shape, 0, axis); line++)
        memcpy((char *)to->data + (size_t)(line * to->shape.dims[axis]) * cell,
               (const char *)from->data + (size_t)(line * shape->dims[axis]) * cell, (size_t)length * cell);
}

/* Puts a copy of `from`, which may be the input's present tensor, in memory of its own that has `room`. What
 * it has no data for is zero. */
static WeftStatus hold(Held *held, Tensor from, int64_t length, int64_t room, WeftError *error) {
    int axis = held->port->axis;
    Tensor to = from;
    if (axis >= 0)
        to.shape.dims[axis] = room;
    if (!shape_is_valid(&to.shape))
        return error_set(error, WEFT_INVALID, "'%.200s' would be too large", held->port->input);
    size_t bytes = weft_tensor_bytes(&to);
    to.data = pages_alloc_zeroed(bytes);
    if (!to.data)
        return error_no_memory(error, bytes);
    madvise(to.data, bytes, MADV_HUGEPAGE); /* one may be small, but they lie side by side; it may fail */
    if (axis >= 0)
        copy_start(&to, &from, axis, length);
    else if (from.data)
        copy_bytes(to.data, from.data, bytes);
    block_free(&held->own);
    held->own = (Block){to.data, bytes};
    held->input->tensor = to;
    held->given = held->output ? (Tensor){0} : held->given;
    return WEFT_OK;
}

WeftStatus states_set_input(States *states, const char *name, const Tensor *tensor, WeftError *error) {
    Held *held = find_held(states, name);
    int axis = held->port->axis;
    if (axis >= tensor->shape.rank || !type_is_numeric(tensor->type))
        return error_set(error, WEFT_INVALID, "'%.200s' needs numbers with an axis %d", name, axis);
    if (!held->port->output) {
        held->given = *tensor;
        return WEFT_OK;
    }
    int64_t length = axis >= 0 ? tensor->shape.dims[axis] : 0;
    TRY(hold(held, *tensor, length, length, error));
    held->length = length;
    states->extent = axis >= 0 ? length : states->extent;
    return WEFT_OK;
}

static WeftStatus start_as_zeros(const States *states, Held *held, WeftError *error) {
    if (held->input->tensor.type != WEFT_UNDEFINED)
        return WEFT_OK;
    const WeftPort *port = map_get(&states->request->program->input_by_name, held->port->input);
    if (port->type == WEFT_UNDEFINED || port->shape.rank < 0)
        return error_set(error, WEFT_INVALID, "the state '%.200s' has no declared shape, so it must be set",
                         port->name);
    Tensor zeros = {port->type, port->shape};
    for (int axis = 0; axis < zeros.shape.rank; axis++)
        zeros.shape.dims[axis] = zeros.shape.dims[axis] < 0 ? 1 : zeros.shape.dims[axis];
    return hold(held, zeros, 0, 0, error);
}

/* ---- Runs ---- */

static WeftStatus refuse_length(const States *states, const Held *held, int64_t length, WeftError *error) {
    return error_set(error, WEFT_CHECK_FAILED, "the state is full: '%.200s' needs %lld positions, of %lld",
                     held->port->input, (long long)length, (long long)states->capacity);
}

/* An axis of 1 would broadcast. */
static int64_t room_of(const States *states) {
    return MAX(states->capacity, 2);
}

static WeftStatus feed_state(const States *states, Held *held, WeftError *error) {
    TRY(start_as_zeros(states, held, error));
    if (!is_growing_state(held))
        return WEFT_OK;
    if (held->length != states->extent)
        return error_set(error, WEFT_INVALID, "the state '%.200s' has %lld positions, and another has %lld",
                         held->port->input, (long long)held->length, (long long)states->extent);
    if (held->length > states->capacity)
        return refuse_length(states, held, held->length, error);
    const Tensor *now = &held->input->tensor;
    int64_t room = states->are_copied ? held->length : room_of(states);
    bool is_ready =
        now->shape.dims[held->port->axis] == room && (states->are_copied || now->data == held->own.data);
    if (is_ready)
        return WEFT_OK;
    TRY(hold(held, *now, held->length, room, error));
    block_free(&held->output->own);
    block_free(&held->output->spare);
    return WEFT_OK;
}

static WeftStatus feed_growing_input(States *states, Held *held, WeftError *error) {
    Tensor *fed = &held->input->tensor, wanted = held->given;
    if (states->are_copied || wanted.type == WEFT_UNDEFINED) {
        *fed = wanted;
        return WEFT_OK;
    }
    int axis = held->port->axis;
    int64_t length = wanted.shape.dims[axis];
    if (length > states->capacity)
        return refuse_length(states, held, length, error);
    states->offsets[held - states->held] = length - states->extent;
    wanted.shape.dims[axis] = room_of(states);
    if (held->own.data && fed->data == held->own.data && fed->type == wanted.type &&
        shape_equal(&fed->shape, &wanted.shape))
        copy_start(fed, &held->given, axis, length);
    else
        TRY(hold(held, held->given, length, room_of(states), error));
    fed->data = length && !held->given.data ? NULL : fed->data; /* enough for planning */
    return WEFT_OK;
}

WeftStatus states_feed(States *states, WeftError *error) {
    if (!states)
        return WEFT_OK;
    bool grows = false;
    EACH_HELD(held, states) {
        TRY(held->port->output ? feed_state(states, held, error) : feed_growing_input(states, held, error));
        grows |= is_growing_state(held) && !states->are_copied;
    }
    Frame *frame = states->request->frame;
    frame->cells[extent_cell(frame)].tensor =
        grows ? (Tensor){WEFT_INT64, .data = &states->extent} : (Tensor){0};
    frame->cells[offsets_cell(frame)].tensor =
        grows ? (Tensor){WEFT_INT64, SHAPE((int64_t)states->count), states->offsets} : (Tensor){0};
    return WEFT_OK;
}

/* Bad inputs fail either way, and so leave the states where they were. A graph may treat its first run apart,
 * as a merged export does, so that one decides nothing for the others. */
WeftStatus states_attempt(States *states, WeftRequest *request,
                          WeftStatus (*work)(WeftRequest *request, WeftError *error), WeftError *error) {
    if (states && states->copies_once)
        states->are_copied = states->copies_once = false;
    TRY(states_feed(states, error));
    if (!states || request->frame->cells[extent_cell(request->frame)].tensor.type == WEFT_UNDEFINED)
        return work(request, error);
    WeftStatus status = work(request, &states->reason);
    if (status == WEFT_OK)
        return WEFT_OK;
    Plan *plan = NULL;
    bool was_planned = (status != WEFT_INVALID && status != WEFT_UNSUPPORTED) ||
                       plan_for(request->frame, NULL, &plan, NULL) == WEFT_OK;
    plan_release(plan);
    if (was_planned)
        return error_copy(error, &states->reason);
    states->are_copied = true;
    status = states_feed(states, error);
    status = status == WEFT_OK ? work(request, error) : status;
    states->are_copied = status == WEFT_OK;
    states->copies_once = !states->extent;
    return status;
}

static WeftStatus measure_outputs(const States *states, int64_t *extent, WeftError *error) {
    *extent = -1;
    EACH_HELD(held, states) {
        int axis = held->port->axis;
        if (!held->output || (axis >= 0 && !states->are_copied))
            continue;
        const Tensor *next = &held->output->tensor;
        Tensor checked;
        const WeftPort *port = map_get(&states->request->program->input_by_name, held->port->input);
        TRY(error_context(error, check_input(port, next, 1, &checked, error), "'%.200s' cannot be fed back",
                          held->port->output));
        if (axis < 0)
            continue;
        if (axis >= next->shape.rank || (*extent >= 0 && *extent != next->shape.dims[axis]))
            return error_set(error, WEFT_INVALID, "the states grow by different amounts");
        *extent = next->shape.dims[axis];
        if (*extent > states->capacity)
            return refuse_length(states, held, *extent, error);
    }
    return WEFT_OK;
}

WeftStatus states_advance(States *states, WeftError *error) {
    if (!states)
        return WEFT_OK;
    int64_t extent;
    TRY(measure_outputs(states, &extent, error));
    if (extent < 0)
        extent = states->extent + MAX(states->request->first_plan->segment.growth, 0);
    if (extent > states->capacity)
        return refuse_length(states, states->held, extent, error);
    states->earlier_extent = states->extent;
    states->extent = extent;
    EACH_HELD(held, states) {
        held->length = extent;
        held->given = held->output ? held->input->tensor : held->given;
        if (held->output && (held->port->axis < 0 || states->are_copied))
            held->input->tensor = held->output->tensor;
    }
    return WEFT_OK;
}

WeftStatus states_as_read(const States *states, const char *name, Arena *arena, Tensor *out,
                          WeftError *error) {
    const Held *held = find_held(states, name);
    *out = held->given;
    if (!is_growing_state(held) || out->type == WEFT_UNDEFINED)
        return WEFT_OK;
    out->shape.dims[held->port->axis] = states->earlier_extent;
    out->data = arena_alloc(arena, weft_tensor_bytes(out), 1);
    if (!out->data)
        return arena_error(arena, error);
    copy_start(out, &held->given, held->port->axis, states->earlier_extent);
    return WEFT_OK;
}

bool states_hide_output(const States *states, size_t index) {
    const Frame *frame = states ? states->request->frame : NULL;
    for (size_t i = 0; states && i < states->count; i++)
        if (states->held[i].output == &frame->cells[result_cell(frame, index)])
            return is_growing_state(&states->held[i]);
    return false;
}

/* ---- The public functions ---- */

static WeftStatus require_states(const WeftRequest *request, WeftError *error) {
    return request->states ? WEFT_OK : error_set(error, WEFT_INVALID, "the program has no state");
}

WeftStatus weft_request_set_capacity(WeftRequest *request, int64_t capacity, WeftError *error) {
    TRY(require_states(request, error));
    int64_t least = MAX(request->states->extent, 1);
    if (capacity < least || capacity > INT32_MAX)
        return error_set(error, WEFT_INVALID, "the capacity must be from %lld to %d", (long long)least,
                         INT32_MAX);
    request->states->capacity = capacity;
    return WEFT_OK;
}

int64_t weft_request_extent(const WeftRequest *request) {
    return request->states ? request->states->extent : 0;
}

WeftStatus weft_request_rewind(WeftRequest *request, int64_t extent, WeftError *error) {
    TRY(require_states(request, error));
    States *states = request->states;
    if (extent < 0 || extent > states->extent)
        return error_set(error, WEFT_INVALID, "%lld is not an earlier extent than %lld", (long long)extent,
                         (long long)states->extent);
    EACH_HELD(held, states) {
        if (extent && held->port->axis < 0)
            return error_set(error, WEFT_INVALID,
                             "the state '%.200s' does not grow, so it can only start anew",
                             held->port->input);
    }
    states->extent = extent;
    EACH_HELD(held, states) {
        const Tensor *now = &held->input->tensor;
        held->length = MIN(held->length, extent);
        if (held->port->axis < 0 && now->data)
            memset(now->data, 0, weft_tensor_bytes(now));
    }
    return WEFT_OK;
}

WeftStatus weft_request_state(WeftRequest *request, const char *input, WeftTensor *out, WeftError *error) {
    Held *held = find_held(request->states, input);
    if (!held || !held->output)
        return error_set(error, WEFT_INVALID, "there is no state named '%.200s'", input);
    TRY(start_as_zeros(request->states, held, error));
    *out = held->input->tensor;
    if (held->port->axis < 0)
        return WEFT_OK;
    out->shape.dims[held->port->axis] = held->length;
    TRY(block_reserve(&request->states->shown, weft_tensor_bytes(out), error));
    out->data = request->states->shown.data;
    copy_start(out, &held->input->tensor, held->port->axis, held->length);
    return WEFT_OK;
}

const char *weft_request_why_copied(const WeftRequest *request) {
    return request->states && request->states->are_copied ? request->states->reason.message : NULL;
}
