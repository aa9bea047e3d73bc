/* Traces a NaN or an infinity in an output back to where it began. Each tensor that holds one remembers its
 * cause, so those that the graph masks out, or that reach no output, are never blamed. */
#include "compile/training.h"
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
    const TrainState *train; /* may be NULL */
    Arena *arena;
    Map by_name;   /* across plans; only those that are not finite */
    Arena in_plan; /* emptied after each plan, of which a loop runs many */
    Map by_value;  /* there */
} Tracer;

static const char *kind_of(const NonFinite *found) {
    return found->nans ? "NaN" : "an infinity";
}

static const Graph *body_at(const Node *node, int attribute) {
    const Attr *attr = &node->attrs.items[attribute];
    return attr->kind == ATTR_GRAPH ? attr->graph : NULL;
}

/* The node, within `graph` at any depth, whose body that is; NULL if there is none. */
static const Node *owner_of(const Graph *graph, const Graph *body) {
    for (const Node *node = graph->first; node && graph != body; node = node->next)
        for (int i = 0; i < node->attrs.count; i++) {
            const Graph *own = body_at(node, i);
            const Node *owner = own == body ? node : own ? owner_of(own, body) : NULL;
            if (owner)
                return owner;
        }
    return NULL;
}

static char *name_node(Tracer *t, const Node *node) {
    const Node *origin = main_origin(node) ? main_origin(node) : node;
    const Node *owner = owner_of(t->model->graph, origin->graph);
    const char *part = node->placement.role == ROLE_BACKWARD ? "the gradient of " : "";
    char *name = arena_printf(&t->in_plan, "%snode \"%.300s\" (%s)", part, node_label(origin), origin->type);
    return name && owner
               ? arena_printf(&t->in_plan, "%s within \"%.300s\" (%s)", name, node_label(owner), owner->type)
               : name;
}

static bool remember(Tracer *t, const char *name, const Cause *cause) {
    Cause *kept = map_get(&t->by_name, name);
    if (!kept && (!(kept = ARENA_NEW(t->arena, Cause, 1)) || !map_put(t->arena, &t->by_name, name, kept)))
        return false;
    *kept = *cause;
    return true;
}

/* For a tensor that no running node gives. A small constant has lost its producer, but the model knows it. */
static char *name_source(Tracer *t, const Graph *source, const Value *value) {
    const Value *written = value->name ? graph_find(source, value->name) : NULL;
    if (written && written->producer)
        return name_node(t, written->producer);
    if (!value->name)
        return "a constant";
    return arena_printf(&t->in_plan, "%s \"%.300s\"", value->kind == VALUE_INPUT ? "input" : "weight",
                        weight_label(t->train, value->name));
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

/* For what another plan gave, or a node that runs between plans. What comes out of a body, or goes into its
 * next trip, is traced to its results, and else to the inputs of its node. NULL if no cause is known. */
static const Cause *earlier_cause(const Tracer *t, const Graph *graph, const char *name, int hops) {
    const Cause *cause = map_get(&t->by_name, name);
    const Value *written = cause || !hops ? NULL : graph_find(graph, name);
    if (!written || written->stored)
        return cause;
    const Node *node = written->producer ? written->producer : owner_of(t->model->graph, graph);
    if (!node || !node->op->host)
        return NULL;
    for (int i = 0; i < node->attrs.count; i++)
        for (size_t k = 0; body_at(node, i) && !cause && k < body_at(node, i)->results.count; k++)
            cause = earlier_cause(t, body_at(node, i), body_at(node, i)->results.items[k].name, hops - 1);
    for (int i = 0; !cause && i < node->n_in; i++)
        cause = node->in[i] ? earlier_cause(t, node->graph, node->in[i]->name, hops - 1) : NULL;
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
        culprit = earlier_cause(t, execution->plan->segment.source, value->name, MOST_HOPS);
    if (!is_readable) { /* a weight on its way to being packed */
        *cause = culprit ? *culprit : (Cause){0};
        return WEFT_OK;
    }
    const char *place = value->producer ? name_node(t, value->producer)
                                        : name_source(t, execution->plan->segment.source, value);
    if (!place)
        return arena_error(&t->in_plan, error);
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
    Cause *cause = ARENA_NEW(&t->in_plan, Cause, 1);
    if (!cause || !map_store(&t->in_plan, &t->by_value, key_of(value, replica), cause))
        return arena_error(&t->in_plan, error);
    *out = cause;
    TRY(explain(t, execution, value, replica, cause, error));
    if (cause->story && value->name && !remember(t, value->name, cause))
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
            if (cause->story && !remember(t, result->name, cause))
                return arena_error(t->arena, error);
        }
    t->by_value = (Map){0};
    arena_free(&t->in_plan);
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
        Tensor input;
        TRY(request_input_as_read(request, i, t->arena, &input, error));
        if (input.type != WEFT_UNDEFINED)
            TRY(count_in_tensor(&input, &cause.found, error));
        if (!cause.found.nans && !cause.found.infinities)
            continue;
        cause.story =
            arena_printf(t->arena, "it began as %s in input \"%.300s\"", kind_of(&cause.found), name);
        if (!cause.story || !remember(t, name, &cause))
            return arena_error(t->arena, error);
    }
    return WEFT_OK;
}

static const char *story_of(Tracer *t, const char *name) {
    const Cause *cause = earlier_cause(t, t->model->graph, name, MOST_HOPS);
    const Value *written = graph_find(t->model->graph, name);
    const char *host =
        written && written->producer && written->producer->op->host ? name_node(t, written->producer) : NULL;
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
    const WeftProgram *program = request_program(request);
    Tracer tracer = {{visit, end}, program->model, program->train, &scratch};
    WeftError failure;
    TRY(note_inputs(&tracer, request, error));
    WeftStatus status = run_twin(request, &(TwinOptions){.is_debug = true}, &tracer.visitor, &failure);
    status = status == WEFT_OK ? blame(name, found, "", story_of(&tracer, name), error)
                               : blame(name, found, "tracing it failed: ", failure.message, error);
    arena_free(&tracer.in_plan);
    return status;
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
    const WeftProgram *program = request_program(execution->request);
    guard->tracer = (Tracer){.model = program->model, .train = program->train, .arena = &guard->arena};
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
    if (status == WEFT_OK && error && execution->plan->segment.source == guard->tracer.model->graph)
        status = blame_results(&guard->tracer, execution, error);
    arena_free(&guard->arena);
    arena_free(&guard->tracer.in_plan);
    return status;
}

static void guard_finish(Watcher *watcher, WeftRequest *request) {
    Watcher *recorder = ((Guard *)watcher)->recorder;
    if (recorder)
        recorder->finish(recorder, request);
}

void weft_options_check_finite(WeftOptions *options) {
    Watcher *recorder = options->inspect.watcher;
    Guard *guard = options_alloc(options, 1, sizeof *guard);
    if (!guard)
        return;
    *guard = (Guard){{guard_begin, guard_end, recorder ? guard_span : NULL, .after_task = guard_task,
                      .finish = guard_finish},
                     recorder};
    options->inspect.watcher = &guard->watcher;
    weft_options_set_debug(options);
}
