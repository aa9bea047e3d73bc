/* Compares the model's tensors with and without the optional passes. The optimized plan runs twice: as it
 * is, and with the ends of its fused nodes anchored, which brings them back from nameless layouts. */
#include "inspect/describe.h"
#include "inspect/summary.h"
#include "inspect/twin.h"
#include "ir/numbers.h"
#include <math.h>
#include <weft/debug.h>

typedef struct Sample {
    Stored tensor;
    const char *made_by;
    struct Sample *other; /* from the other optimized run */
    WeftComparison comparison;
    bool has_nan, has_number; /* without the passes */
} Sample;

typedef struct {
    ValueVisitor visitor;
    Arena *arena;
    bool is_reference; /* else samples are being taken */
    Map samples;       /* by name */
    Map makers;        /* the pass behind each anchor that was added */
    ARRAY(const char *) anchors;
    ARRAY(const char *) compared;
} Comparer;

static double relative_difference(const Stored *got, const Stored *want) {
    if (got->type != want->type || shape_elements(&got->shape) != shape_elements(&want->shape))
        return INFINITY;
    double difference = 0, peak = 0;
    for (size_t i = 0, count = (size_t)shape_elements(&want->shape); i < count; i++) {
        double a = load_double(got->type, got->data, i), b = load_double(want->type, want->data, i);
        if (isfinite(a) && isfinite(b))
            difference = fmax(difference, fabs(a - b)), peak = fmax(peak, fabs(b));
        else if (a != b && !(isnan(a) && isnan(b)))
            return INFINITY;
    }
    return peak > 0 ? difference / peak : difference;
}

static bool take_sample(Comparer *c, const char *name, const Value *value, const Stored *tensor) {
    const char *made_by = map_get(&c->makers, name);
    if (!made_by)
        made_by = value->producer && value->producer->made_by ? value->producer->made_by : "";
    Sample sample = {{tensor->type, tensor->shape, arena_copy(c->arena, tensor->data, stored_bytes(tensor))},
                     arena_text(c->arena, made_by),
                     map_get(&c->samples, name)};
    Sample *kept = sample.tensor.data && sample.made_by ? arena_copy(c->arena, &sample, sizeof sample) : NULL;
    return kept && map_put(c->arena, &c->samples, name, kept);
}

static bool compare_samples(Comparer *c, const char *name, const Value *value, const Stored *tensor) {
    Sample *first = map_get(&c->samples, name);
    if (!first || first->comparison.tensor)
        return true;
    for (size_t i = 0, count = (size_t)shape_elements(&tensor->shape); i < count; i++) {
        double number = load_double(tensor->type, tensor->data, i);
        first->has_nan |= isnan(number) != 0;
        first->has_number |= isfinite(number) != 0;
    }
    WeftComparison *result = &first->comparison;
    *result = (WeftComparison){arena_text(c->arena, name),
                               arena_text(c->arena, value->producer ? node_label(value->producer) : ""),
                               first->made_by};
    for (const Sample *sample = first; sample; sample = sample->other)
        result->difference = fmax(result->difference, relative_difference(&sample->tensor, tensor));
    return result->tensor && result->node && ARRAY_PUSH(c->arena, &c->compared, result->tensor);
}

static WeftStatus see(Comparer *c, const Execution *execution, const char *name, const Value *value,
                      WeftError *error) {
    Stored tensor;
    if (!name || !value_is_used(value) || !type_is_float(value->type) ||
        !locate_value(execution, value, 0, &tensor) || !tensor.data)
        return WEFT_OK;
    bool fits = (c->is_reference ? compare_samples : take_sample)(c, name, value, &tensor);
    return fits ? WEFT_OK : arena_error(c->arena, error);
}

static bool is_continued_by_a_reader(const Node *node, const Node *origin) {
    for (const Use *use = node_output(node, 0) ? node->out[0]->uses : NULL; use; use = use->next)
        for (int i = 0; use->node->placement.role == ROLE_FORWARD && i < use->node->origins.count; i++)
            if (use->node->origins.items[i] == origin)
                return true;
    return false;
}

/* The output of the last of the model's nodes that `node` stands for, unless it has been seen. */
static bool add_anchor_for(Comparer *c, const Node *node) {
    const Node *last = NULL;
    for (int i = 0; i < node->origins.count; i++)
        last = !last || node->origins.items[i]->id > last->id ? node->origins.items[i] : last;
    const Value *output = last && node->placement.role == ROLE_FORWARD ? node_output(last, 0) : NULL;
    if (!output || output->n_results || is_continued_by_a_reader(node, last) ||
        map_get(&c->samples, output->name) || map_get(&c->makers, output->name))
        return true;
    return map_put(c->arena, &c->makers, output->name, node->made_by ? node->made_by : "") &&
           ARRAY_PUSH(c->arena, &c->anchors, output->name);
}

/* A body's tensors have a value for each trip. What it makes of them is compared. */
static bool is_in_body(const Execution *execution) {
    return execution->plan->segment.source != execution->plan->program->model->graph;
}

static WeftStatus visit(ValueVisitor *visitor, const Execution *execution, const Node *node, int replica,
                        WeftError *error) {
    Comparer *c = (Comparer *)visitor;
    if (is_in_body(execution))
        return WEFT_OK;
    for (int i = 0; replica == 0 && i < node->n_out; i++)
        TRY(see(c, execution, node->out[i] ? node->out[i]->name : NULL, node->out[i], error));
    return c->is_reference || add_anchor_for(c, node) ? WEFT_OK : arena_error(c->arena, error);
}

static WeftStatus end(ValueVisitor *visitor, const Execution *execution, WeftError *error) {
    if (is_in_body(execution))
        return WEFT_OK;
    EACH (result, execution->plan->graph->results)
        TRY(see((Comparer *)visitor, execution, result->name, result->value, error));
    return WEFT_OK;
}

/* Once each. */
static void report(Comparer *c, const char *name, double tolerance, WeftComparisonObserver *observer,
                   void *context, WeftError *verdict) {
    Sample *sample = map_get(&c->samples, name);
    if (!sample || !sample->comparison.tensor)
        return;
    const WeftComparison *found = &sample->comparison;
    if (observer)
        observer(context, found);
    if (found->difference > tolerance && verdict->status == WEFT_OK)
        error_set(
            verdict, WEFT_CHECK_FAILED,
            "\"%.300s\", from node \"%.300s\", is the first that differs: by %.3g of its largest magnitude%s%s",
            name, found->node, found->difference, *found->made_by ? ", after the pass " : "", found->made_by);
    sample->comparison.tensor = NULL;
}

/* NaNs and infinities agree with each other, whatever the passes have done. */
static WeftStatus require_numbers(const Comparer *c, const WeftModel *model, WeftError *error) {
    bool has_tensor = false, has_number = false;
    EACH (output, model->outputs) {
        const Sample *sample = map_get(&c->samples, output->name);
        if (sample && sample->has_nan)
            return error_set(error, WEFT_CHECK_FAILED,
                             "the output \"%.300s\" holds NaN, so the passes cannot be judged", output->name);
        has_tensor |= sample != NULL;
        has_number |= sample && sample->has_number;
    }
    if (has_tensor && !has_number)
        return error_set(error, WEFT_CHECK_FAILED,
                         "no output holds a finite number, so the passes cannot be judged");
    return WEFT_OK;
}

WeftStatus weft_request_compare_passes(WeftRequest *request, double tolerance,
                                       WeftComparisonObserver *observer, void *context, WeftError *error) {
    SCOPED_ARENA(scratch);
    Comparer c = {{visit, end}, &scratch};
    TRY(run_twin(request, &(TwinOptions){0}, &c.visitor, error));
    if (c.anchors.count)
        TRY(run_twin(request, &(TwinOptions){false, c.anchors.items, c.anchors.count}, &c.visitor, error));
    c.is_reference = true;
    TRY(run_twin(request, &(TwinOptions){.is_debug = true}, &c.visitor, error));

    WeftError verdict = {WEFT_OK};
    EACH_NODE (node, request_program(request)->model->graph)
        for (int i = 0; i < node->n_out; i++)
            if (node->out[i])
                report(&c, node->out[i]->name, tolerance, observer, context, &verdict);
    EACH (name, c.compared) /* gradients, as they were computed */
        report(&c, *name, tolerance, observer, context, &verdict);
    if (verdict.status != WEFT_OK)
        return error_copy(error, &verdict);
    return require_numbers(&c, request_program(request)->model, error);
}
