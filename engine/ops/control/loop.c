/* Loop, Scan and SequenceMap. Their bodies have plans of their own, which are reused while shapes repeat. */
#include "ops/control/control.h"
#include "ops/control/stack.h"

/* What the first two share. The body's inputs from `first_input` on, and its outputs from `first_output` on,
 * are carried from trip to trip; its later outputs are stacked. */
typedef struct {
    HostCall *call;
    Frame *body;
    size_t first_input, first_output, n_carried, n_stacks;
    Stack *stacks;
} Trips;

static WeftStatus start_trips(Trips *trips, const Tensor *const initial[], size_t n_inputs) {
    HostCall *call = trips->call;
    TRY(enter_body(call, "body", n_inputs,
                   trips->first_output + MAX(trips->n_carried, (size_t)call->node->n_out), &trips->body));
    trips->n_stacks = trips->body->n_results - trips->first_output - trips->n_carried;
    trips->stacks = ARENA_NEW(call->scratch, Stack, trips->n_stacks);
    if (!trips->stacks)
        return arena_error(call->scratch, call->error);
    for (size_t i = 0; i < trips->n_carried; i++) {
        if (!initial[i])
            return error_set(call->error, WEFT_INVALID, "carried value %zu is missing", i);
        *body_input(trips->body, trips->first_input + i) = *initial[i];
    }
    return WEFT_OK;
}

static WeftStatus make_trip(Trips *trips) {
    Frame *body = trips->body;
    frame_protect_inputs(body, body->graph->inputs.count);
    TRY(trips->call->run(body, trips->call->error));
    for (size_t i = 0; i < trips->n_carried; i++)
        *body_input(body, trips->first_input + i) = *body_output(body, trips->first_output + i);
    for (size_t i = 0; i < trips->n_stacks; i++)
        TRY(stack_push(trips->call, &trips->stacks[i],
                       body_output(body, trips->first_output + trips->n_carried + i)));
    return WEFT_OK;
}

static const Value *declared_item(const Trips *trips, size_t stack) {
    return trips->body->graph->results.items[trips->first_output + trips->n_carried + stack].value;
}

static WeftStatus finish_trips(Trips *trips) {
    const Node *node = trips->call->node;
    Ints axes = attr_ints(node, "scan_output_axes"), directions = attr_ints(node, "scan_output_directions");
    for (size_t i = 0; i < trips->n_carried; i++)
        TRY(host_output_copy(trips->call, (int)i, body_input(trips->body, trips->first_input + i)));
    for (size_t i = 0; i < trips->n_stacks; i++)
        TRY(stack_deliver(trips->call, &trips->stacks[i], declared_item(trips, i),
                          (int)(trips->n_carried + i), listed(axes, i), listed(directions, i)));
    return WEFT_OK;
}

/* ---- Loop ---- */

/* A body may declare its counter and its condition as scalars or as lists of one. */
static Tensor single_for(const Frame *body, size_t input, WeftType type, void *data) {
    return (Tensor){type, body->graph->inputs.items[input]->shape.rank == 1 ? SHAPE(1) : SCALAR_SHAPE, data};
}

static WeftStatus loop_host(HostCall *call, const Node *node) {
    int n_own = node->n_in - node->n_captured;
    const Tensor *limit = n_own > 0 ? call->in[0] : NULL, *condition = n_own > 1 ? call->in[1] : NULL;
    int64_t n_trips = INT64_MAX, goes_on = true;
    if (limit)
        TRY(read_single(limit, "the trip count", &n_trips, call->error));
    if (condition)
        TRY(read_single(condition, "the condition", &goes_on, call->error));
    Trips trips = {call, .first_input = 2, .first_output = 1, .n_carried = (size_t)MAX(n_own - 2, 0)};
    TRY(start_trips(&trips, call->in + MIN(n_own, 2), 2 + trips.n_carried));
    bool is_running = true;
    for (int64_t trip = 0; trip < n_trips && goes_on; trip++) {
        *body_input(trips.body, 0) = single_for(trips.body, 0, WEFT_INT64, &trip);
        *body_input(trips.body, 1) = single_for(trips.body, 1, WEFT_BOOL, &is_running);
        TRY(make_trip(&trips));
        if (condition || !limit) /* a plain counted loop ignores its body's condition */
            TRY(read_single(body_output(trips.body, 0), "the body's condition", &goes_on, call->error));
    }
    return finish_trips(&trips);
}

/* ---- Scan ---- */

/* A tensor that is walked along one axis. */
typedef struct {
    const Tensor *whole;
    int axis;
    bool reversed;
    Tensor slice;
} Walk;

static WeftStatus start_walk(HostCall *call, const Tensor *whole, int64_t axis, bool reversed, Walk *walk) {
    int rank = whole ? whole->shape.rank : 0;
    if (axis < -rank || axis >= rank || !type_in(whole->type, TYPES_TENSOR))
        return error_set(call->error, WEFT_INVALID, "a scan input of rank %d has no axis %lld", rank,
                         (long long)axis);
    *walk = (Walk){whole, (int)(axis < 0 ? axis + rank : axis), reversed, *whole};
    int64_t *dims = walk->slice.shape.dims + walk->axis;
    memmove(dims, dims + 1, (size_t)(--walk->slice.shape.rank - walk->axis) * sizeof *dims);
    walk->slice.data = arena_alloc(call->scratch, weft_tensor_bytes(&walk->slice), 1);
    return walk->slice.data ? WEFT_OK : arena_error(call->scratch, call->error);
}

static int64_t walk_length(const Walk *walk) {
    return walk->whole->shape.dims[walk->axis];
}

static WeftStatus start_walks(HostCall *call, const Tensor *const wholes[], size_t count, Ints axes,
                              Ints directions, Walk **walks) {
    *walks = ARENA_NEW(call->scratch, Walk, count);
    if (!*walks)
        return arena_error(call->scratch, call->error);
    for (size_t i = 0; i < count; i++) {
        TRY(start_walk(call, wholes[i], listed(axes, i), listed(directions, i), &(*walks)[i]));
        if (walk_length(&(*walks)[i]) != walk_length(*walks))
            return error_set(call->error, WEFT_INVALID, "its inputs have the lengths %lld and %lld",
                             (long long)walk_length(*walks), (long long)walk_length(&(*walks)[i]));
    }
    return WEFT_OK;
}

static const Tensor *take_step(const Walk *walk, int64_t step, int64_t length) {
    copy_slice(walk->whole, walk->axis, walk->reversed ? length - 1 - step : step, walk->slice.data, false);
    return &walk->slice;
}

/* Scans the first `length` steps of `in`, which holds the states and then what is scanned;
 * -1 is all of them. */
static WeftStatus scan(Trips *trips, const Tensor *const in[], size_t n_scanned, int64_t length,
                       int64_t *whole_length) {
    HostCall *call = trips->call;
    Ints directions = attr_ints(call->node, call->node->version < 9 ? "directions" : "scan_input_directions");
    Walk *walks = NULL;
    TRY(start_walks(call, in + trips->n_carried, n_scanned, attr_ints(call->node, "scan_input_axes"),
                    directions, &walks));
    TRY(start_trips(trips, in, trips->n_carried + n_scanned));
    *whole_length = walk_length(walks);
    if (length > *whole_length)
        return error_set(call->error, WEFT_INVALID, "a sequence length of %lld is above %lld",
                         (long long)length, (long long)*whole_length);
    length = length < 0 ? *whole_length : length;
    for (int64_t step = 0; step < length; step++) {
        for (size_t i = 0; i < n_scanned; i++)
            *body_input(trips->body, trips->n_carried + i) = *take_step(&walks[i], step, length);
        TRY(make_trip(trips));
    }
    return WEFT_OK;
}

/* Adds one sample's results to `batch`; steps past its length are zeros. */
static WeftStatus collect_sample(Trips *trips, int64_t whole_length, Stack batch[]) {
    HostCall *call = trips->call;
    for (size_t i = 0; i < (size_t)call->node->n_out; i++) {
        if (i < trips->n_carried) {
            TRY(stack_push(call, &batch[i], body_input(trips->body, i)));
            continue;
        }
        const Stack *steps = &trips->stacks[i - trips->n_carried];
        Tensor sample = steps->item;
        if (steps->count == 0 || sample.shape.rank == MAX_RANK)
            return error_set(call->error, WEFT_UNSUPPORTED, "a sample has no steps, or too high a rank");
        memmove(sample.shape.dims + 1, sample.shape.dims, (size_t)sample.shape.rank++ * sizeof(int64_t));
        sample.shape.dims[0] = whole_length;
        sample.data = arena_alloc(call->scratch, weft_tensor_bytes(&sample), 1);
        if (!sample.data)
            return arena_error(call->scratch, call->error);
        copy_bytes(sample.data, steps->bytes, steps->count * weft_tensor_bytes(&steps->item));
        TRY(stack_push(call, &batch[i], &sample));
    }
    return WEFT_OK;
}

/* In opset 8 everything has a batch axis first, and the first input gives each sample's length. */
static WeftStatus scan_batch(Trips *trips, size_t n_scanned) {
    HostCall *call = trips->call;
    size_t count = trips->n_carried + n_scanned;
    const Tensor *lengths = call->in[0], **sample = ARENA_NEW(call->scratch, const Tensor *, count);
    Stack *batch = ARENA_NEW(call->scratch, Stack, (size_t)call->node->n_out);
    Walk *walks = NULL;
    if (!sample || !batch)
        return arena_error(call->scratch, call->error);
    TRY(start_walks(call, call->in + 1, count, (Ints){0}, (Ints){0}, &walks));
    int64_t n_samples = walk_length(walks), whole_length = 0;
    if (lengths && (lengths->type != WEFT_INT64 || (int64_t)weft_tensor_elements(lengths) != n_samples))
        return error_set(call->error, WEFT_INVALID, "sequence_lens needs %lld int64 numbers",
                         (long long)n_samples);
    for (int64_t at = 0; at < n_samples; at++) {
        for (size_t i = 0; i < count; i++)
            sample[i] = take_step(&walks[i], at, n_samples);
        TRY(scan(trips, sample, n_scanned, lengths ? ((const int64_t *)lengths->data)[at] : -1,
                 &whole_length));
        TRY(collect_sample(trips, whole_length, batch));
    }
    for (int i = 0; i < call->node->n_out; i++)
        TRY(stack_deliver(call, &batch[i], &(Value){0}, i, 0, false));
    return WEFT_OK;
}

static WeftStatus scan_host(HostCall *call, const Node *node) {
    bool has_batch = node->version < 9;
    int64_t n_own = node->n_in - node->n_captured - has_batch,
            n_scanned = attr_int(node, "num_scan_inputs", 0), length;
    if (n_scanned < 1 || n_scanned > n_own)
        return error_set(call->error, WEFT_INVALID, "num_scan_inputs is %lld, of %lld inputs",
                         (long long)n_scanned, (long long)n_own);
    Trips trips = {call, .n_carried = (size_t)(n_own - n_scanned)};
    if (has_batch)
        return scan_batch(&trips, (size_t)n_scanned);
    TRY(scan(&trips, call->in, (size_t)n_scanned, -1, &length));
    return finish_trips(&trips);
}

/* ---- SequenceMap ---- */

static WeftStatus feed_elements(HostCall *call, Frame *body, int64_t at, int64_t length) {
    for (size_t i = 0; i < body->graph->inputs.count; i++) {
        const Tensor *input = call->in[i];
        if (!input || (input->type == WEFT_SEQUENCE && input->shape.dims[0] != length))
            return error_set(call->error, WEFT_INVALID,
                             "input %zu is missing, or is a sequence of another length than the first", i);
        *body_input(body, i) = input->type == WEFT_SEQUENCE ? ((const Tensor *)input->data)[at] : *input;
    }
    return WEFT_OK;
}

static WeftStatus sequence_map_host(HostCall *call, const Node *node) {
    int64_t length = call->in[0]->shape.dims[0];
    Frame *body = NULL;
    TRY(enter_body(call, "body", (size_t)(node->n_in - node->n_captured), (size_t)node->n_out, &body));
    void **sequences = ARENA_NEW(call->scratch, void *, (size_t)node->n_out);
    if (!sequences)
        return arena_error(call->scratch, call->error);
    for (int i = 0; i < node->n_out; i++)
        TRY(host_output(call, i, WEFT_SEQUENCE, SHAPE(length), &sequences[i]));
    for (int64_t at = 0; at < length; at++) {
        TRY(feed_elements(call, body, at, length));
        TRY(call->run(body, call->error));
        for (int i = 0; i < node->n_out; i++) {
            Tensor *element = (Tensor *)sequences[i] + at;
            *element = *body_output(body, (size_t)i);
            element->data = arena_copy(call->lasting, element->data, weft_tensor_bytes(element));
            if (!element->data)
                return arena_error(call->lasting, call->error);
        }
    }
    return WEFT_OK;
}

const OpDef loop_ops[] = {
    {"Loop", .since = 1, .inputs = {0, MANY}, .outputs = MANY, .attributes = "body:g", .expand = unroll_loop,
     .host = loop_host},
    {"Scan", .since = 8, .inputs = {0, MANY}, .outputs = MANY,
     .attributes = "body:g num_scan_inputs:i directions:ints scan_input_axes:ints scan_input_directions:ints "
                   "scan_output_axes:ints scan_output_directions:ints",
     .expand = unroll_scan, .host = scan_host},
    {"SequenceMap", .since = 17, .inputs = {1, MANY}, .outputs = MANY, .types = TYPE_BIT(WEFT_SEQUENCE),
     .attributes = "body:g", .host = sequence_map_host},
    {0},
};
