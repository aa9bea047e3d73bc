/* Traces a NaN or an infinity in an output back to where it began. Each tensor that holds one remembers its
 * cause, so those that the graph masks out, or that reach no output, are never blamed. */
#include "inspect/describe.h"
#include "inspect/summary.h"
#include "inspect/twin.h"
#include "ir/numbers.h"
#include <inttypes.h>
#include <math.h>
#include <weft/debug.h>

enum { MOST_HOPS = 4 };

typedef struct {
    const char *story; /* NULL if the tensor is finite */
    NonFinite found;
    bool is_given; /* it began in a constant, as the infinities of a mask do */
} Cause;

typedef struct {
    ValueVisitor visitor;
    const WeftModel *model;
    Arena *arena;
    Map by_value; /* within the running plan */
    Map by_name;  /* across plans; only those that are not finite */
} Tracer;

static const char *kind_of(const NonFinite *found) {
    return found->nans ? "NaN" : "an infinity";
}

static char *name_node(Arena *arena, const Node *node) {
    const Node *origin = main_origin(node);
    const char *part = node->placement.role == ROLE_BACKWARD ? "the gradient of " : "";
    return arena_printf(arena, "%snode \"%.300s\" (%s)", part, node_label(origin ? origin : node),
                        (origin ? origin : node)->type);
}

/* For a tensor that no running node gives. A small constant has lost its producer, but the model knows it. */
static char *name_source(Tracer *t, const Value *value) {
    const Value *written = value->name ? graph_find(t->model->graph, value->name) : NULL;
    if (written && written->producer)
        return name_node(t->arena, written->producer);
    if (!value->name)
        return "a constant";
    return arena_printf(t->arena, "%s \"%.300s\"", value->kind == VALUE_INPUT ? "input" : "weight",
                        value->name);
}

static Hash key_of(const Value *value, int replica) {
    return hash_word(hash_word((Hash){0}, (uint64_t)value->id), (uint64_t)replica);
}

static WeftStatus find_cause(Tracer *t, const Execution *execution, const Value *value, int replica,
                             const Cause **out, WeftError *error);

static bool is_bad_at(const Execution *execution, const Value *value, int replica, uint64_t element) {
    Stored tensor;
    return locate_value(execution, value, replica, &tensor) && tensor.data &&
           !isfinite(load_double(tensor.type, tensor.data, element));
}

/* Of the producer's inputs that are not finite, the likeliest to have spoilt `value`; NULL if none is. */
static WeftStatus find_culprit(Tracer *t, const Execution *execution, const Value *value, int replica,
                               const NonFinite *found, const Cause **culprit, WeftError *error) {
    int best = -1;
    *culprit = NULL;
    for (int i = 0; value->producer && i < value->producer->n_in; i++) {
        const Value *input = value->producer->in[i];
        const Cause *cause = NULL;
        if (input)
            TRY(find_cause(t, execution, input, replica, &cause, error));
        if (!cause || !cause->story)
            continue;
        bool is_at_same_place = shape_equal(&input->shape, &value->shape) && value->kind != VALUE_CONSTANT &&
                                is_bad_at(execution, input, replica, found->first);
        int score = 4 * (!cause->found.nans == !found->nans) + 2 * is_at_same_place + !cause->is_given;
        if (score > best)
            best = score, *culprit = cause;
    }
    return WEFT_OK;
}

/* For what an earlier plan gave, or a node that runs between plans, such as Loop. NULL if none is known. */
static const Cause *earlier_cause(const Tracer *t, const char *name, int hops) {
    const Cause *cause = map_get(&t->by_name, name);
    const Value *written = cause || !hops ? NULL : graph_find(t->model->graph, name);
    const Node *node = written ? written->producer : NULL;
    for (int i = 0; node && node->op->host && !cause && i < node->n_in; i++)
        cause = node->in[i] ? earlier_cause(t, node->in[i]->name, hops - 1) : NULL;
    return cause;
}

static WeftStatus explain(Tracer *t, const Execution *execution, const Value *value, int replica,
                          Cause *cause, WeftError *error) {
    Stored tensor;
    bool is_readable = locate_value(execution, value, replica, &tensor);
    if (is_readable)
        TRY(count_non_finite(&tensor, &cause->found, error));
    if (is_readable && !cause->found.nans && !cause->found.infinities)
        return WEFT_OK;
    const Cause *culprit;
    TRY(find_culprit(t, execution, value, replica, &cause->found, &culprit, error));
    if (!culprit && !value->producer && value->name)
        culprit = earlier_cause(t, value->name, MOST_HOPS);
    if (!is_readable) { /* a weight on its way to being packed */
        *cause = culprit ? *culprit : (Cause){0};
        return WEFT_OK;
    }
    const char *place = value->producer ? name_node(t->arena, value->producer) : name_source(t, value);
    if (!place)
        return arena_error(t->arena, error);
    cause->is_given = culprit ? culprit->is_given : value->kind == VALUE_CONSTANT;
    if (!culprit)
        cause->story = arena_printf(t->arena, "it began as %s in %s", kind_of(&cause->found), place);
    else if (cause->found.nans && !culprit->found.nans)
        cause->story = arena_printf(t->arena, "%.900s, and became NaN in %s", culprit->story, place);
    else
        cause->story = culprit->story;
    return cause->story ? WEFT_OK : arena_error(t->arena, error);
}

/* What nodes give is looked at as soon as it exists; views, inputs and weights when they are first needed. */
static WeftStatus find_cause(Tracer *t, const Execution *execution, const Value *value, int replica,
                             const Cause **out, WeftError *error) {
    if ((*out = map_find(&t->by_value, key_of(value, replica))))
        return WEFT_OK;
    Cause *cause = ARENA_NEW(t->arena, Cause, 1);
    if (!cause || !map_store(t->arena, &t->by_value, key_of(value, replica), cause))
        return arena_error(t->arena, error);
    *out = cause;
    TRY(explain(t, execution, value, replica, cause, error));
    if (cause->story && value->name && !map_put(t->arena, &t->by_name, value->name, cause))
        return arena_error(t->arena, error);
    return WEFT_OK;
}

static WeftStatus visit(ValueVisitor *visitor, const Execution *execution, const Node *node, int replica,
                        WeftError *error) {
    for (int i = 0; i < node->n_out; i++)
        if (value_is_used(node->out[i]))
            TRY(find_cause((Tracer *)visitor, execution, node->out[i], replica, &(const Cause *){0}, error));
    return WEFT_OK;
}

static WeftStatus end(ValueVisitor *visitor, const Execution *execution, WeftError *error) {
    Tracer *t = (Tracer *)visitor;
    EACH (result, execution->plan->graph->results)
        for (int replica = 0; result->value && result->name && replica < execution->plan->tasks.n_replicas;
             replica++) {
            const Cause *cause;
            TRY(find_cause(t, execution, result->value, replica, &cause, error));
            if (cause->story && !map_put(t->arena, &t->by_name, result->name, cause))
                return arena_error(t->arena, error);
        }
    t->by_value = (Map){0};
    return WEFT_OK;
}

static WeftStatus count_in_tensor(const Tensor *tensor, NonFinite *sum, WeftError *error) {
    NonFinite found;
    for (int64_t i = 0; tensor->type == WEFT_SEQUENCE && i < tensor->shape.dims[0]; i++)
        TRY(count_in_tensor((const Tensor *)tensor->data + i, sum, error));
    TRY(count_non_finite(&(Stored){tensor->type, tensor->shape, tensor->data}, &found, error));
    sum->nans += found.nans, sum->infinities += found.infinities;
    return WEFT_OK;
}

/* An input may go straight to a node that runs between plans, and so be seen by none. */
static WeftStatus note_inputs(Tracer *t, WeftRequest *request, WeftError *error) {
    for (size_t i = 0; i < t->model->inputs.count; i++) {
        const char *name = t->model->inputs.items[i].name;
        Cause cause = {0};
        if (request_input(request, i))
            TRY(count_in_tensor(request_input(request, i), &cause.found, error));
        if (!cause.found.nans && !cause.found.infinities)
            continue;
        cause.story =
            arena_printf(t->arena, "it began as %s in input \"%.300s\"", kind_of(&cause.found), name);
        if (!cause.story || !map_put(t->arena, &t->by_name, name, arena_copy(t->arena, &cause, sizeof cause)))
            return arena_error(t->arena, error);
    }
    return WEFT_OK;
}

static const char *story_of(Tracer *t, const char *name) {
    const Cause *cause = earlier_cause(t, name, MOST_HOPS);
    const Value *written = graph_find(t->model->graph, name);
    const char *host = written && written->producer && written->producer->op->host
                           ? name_node(t->arena, written->producer)
                           : NULL;
    const char *story = cause ? cause->story : host ? arena_printf(t->arena, "it began in %s", host) : NULL;
    return story ? story : "that does not recur without the optional passes";
}

static WeftStatus blame(const char *name, const NonFinite *found, const char *lead_in, const char *story,
                        WeftError *error) {
    return error_set(error, WEFT_CHECK_FAILED,
                     "\"%.300s\" is not finite (%" PRIu64 " NaN, %" PRIu64 " infinite): %s%s", name,
                     found->nans, found->infinities, lead_in, story);
}

static WeftStatus trace_output(WeftRequest *request, const char *name, const NonFinite *found,
                               WeftError *error) {
    SCOPED_ARENA(scratch);
    Tracer tracer = {{visit, end}, request_program(request)->model, &scratch};
    WeftError failure;
    TRY(note_inputs(&tracer, request, error));
    WeftStatus status = run_twin(request, &(TwinOptions){.is_debug = true}, &tracer.visitor, &failure);
    return status == WEFT_OK ? blame(name, found, "", story_of(&tracer, name), error)
                             : blame(name, found, "tracing it failed: ", failure.message, error);
}

WeftStatus weft_request_check_finite(WeftRequest *request, WeftError *error) {
    const char *name;
    for (size_t i = 0; (name = weft_program_output_name(request_program(request), i)); i++) {
        const Tensor *output = weft_request_output(request, name);
        NonFinite found = {0};
        if (output && output->data)
            TRY(count_in_tensor(output, &found, error));
        if (found.nans || found.infinities)
            return trace_output(request, name, &found, error);
    }
    return WEFT_OK;
}

/* ---- Tracing every run as it goes ---- */

typedef struct {
    Watcher watcher;
    Watcher *recorder; /* may be NULL */
    Arena arena;       /* empty between plans */
    Tracer tracer;
} Guard;

static WeftStatus guard_begin(Watcher *watcher, const Execution *execution, WeftError *error) {
    Guard *guard = (Guard *)watcher;
    guard->tracer = (Tracer){.model = request_program(execution->request)->model, .arena = &guard->arena};
    return guard->recorder ? guard->recorder->begin(guard->recorder, execution, error) : WEFT_OK;
}

static void guard_span(Watcher *watcher, const Execution *execution, const WeftSpan *span) {
    Watcher *recorder = ((Guard *)watcher)->recorder;
    recorder->span(recorder, execution, span);
}

static WeftStatus guard_task(Watcher *watcher, const Execution *execution, WeftTaskId id, WeftError *error) {
    Guard *guard = (Guard *)watcher;
    const LoweredTask *task = &execution->plan->tasks.tasks.items[id];
    if (guard->recorder && guard->recorder->after_task)
        TRY(guard->recorder->after_task(guard->recorder, execution, id, error));
    if (!task_ends_node(execution->plan, task))
        return WEFT_OK;
    return visit(&guard->tracer.visitor, execution, task->node, task->replica, error);
}

static WeftStatus blame_results(Tracer *t, const Execution *execution, WeftError *error) {
    TRY(end(&t->visitor, execution, error));
    EACH (result, execution->plan->graph->results) {
        const Cause *cause = result->cell && result->name ? map_get(&t->by_name, result->name) : NULL;
        if (cause)
            return blame(result->name, &cause->found, "", cause->story, error);
    }
    return WEFT_OK;
}

/* `error` is NULL if the run has failed already. */
static WeftStatus guard_end(Watcher *watcher, const Execution *execution, WeftError *error) {
    Guard *guard = (Guard *)watcher;
    WeftStatus status = guard->recorder ? guard->recorder->end(guard->recorder, execution, error) : WEFT_OK;
    if (status == WEFT_OK && error)
        status = blame_results(&guard->tracer, execution, error);
    arena_free(&guard->arena);
    return status;
}

void weft_options_check_finite(WeftOptions *options) {
    Watcher *recorder = options->inspect.watcher;
    Guard *guard = options_alloc(options, 1, sizeof *guard);
    if (!guard)
        return;
    *guard =
        (Guard){{guard_begin, guard_end, recorder ? guard_span : NULL, .after_task = guard_task}, recorder};
    options->inspect.watcher = &guard->watcher;
    weft_options_set_debug(options);
}
