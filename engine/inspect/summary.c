#include "inspect/summary.h"

#include "inspect/describe.h"
#include "ir/numbers.h"
#include <math.h>

enum { PIECE = 2048, RAW_PIECE = 32768 };

typedef void PieceVisitor(void *context, uint64_t first, const double *numbers, size_t count);

/* At most PIECE. */
static WeftStatus read_numbers(const Stored *tensor, size_t first, size_t count, double *numbers,
                               WeftError *error) {
    double raw[PIECE];
    size_t size = weft_type_size(tensor->type);
    TRY(stored_read(tensor, first * size, count * size, raw, error));
    load_doubles(tensor->type, raw, 0, count, numbers);
    return WEFT_OK;
}

static WeftStatus visit_pieces(const Stored *tensor, PieceVisitor *visit, void *context, WeftError *error) {
    double numbers[PIECE];
    for (size_t first = 0, total = (size_t)shape_elements(&tensor->shape); first < total; first += PIECE) {
        size_t count = MIN(PIECE, total - first);
        TRY(read_numbers(tensor, first, count, numbers, error));
        visit(context, first, numbers, count);
    }
    return WEFT_OK;
}

/* Leaves the sum in `mean`. */
static void add_extremes(void *context, uint64_t first, const double *numbers, size_t count) {
    WeftSummary *s = context;
    for (size_t i = 0; i < count; i++) {
        double x = numbers[i];
        if (first + i >= s->first && s->n_values < WEFT_SUMMARY_VALUES)
            s->values[s->n_values++] = x;
        s->nans += isnan(x) != 0, s->infinities += isinf(x) != 0, s->zeros += x == 0;
        if (isfinite(x))
            s->least = MIN(s->least, x), s->most = MAX(s->most, x), s->mean += x;
    }
}

/* Leaves the sum of squares in `deviation`. Halves keep the widest range finite. */
static void add_spread(void *context, uint64_t first, const double *numbers, size_t count) {
    WeftSummary *s = context;
    double half_range = s->most / 2 - s->least / 2;
    for (const double *x = numbers; x < numbers + count; x++) {
        if (!isfinite(*x))
            continue;
        int bin = half_range > 0 ? (int)((*x / 2 - s->least / 2) / half_range * WEFT_SUMMARY_BINS) : 0;
        s->histogram[MIN(bin, WEFT_SUMMARY_BINS - 1)]++;
        s->deviation += (*x - s->mean) * (*x - s->mean);
    }
}

WeftStatus summarize(const Stored *tensor, uint64_t first, WeftSummary *out, WeftError *error) {
    if (!type_is_numeric(tensor->type))
        return error_set(error, WEFT_UNSUPPORTED, "a %s has no statistics", weft_type_name(tensor->type));
    *out = (WeftSummary){tensor->type,      tensor->shape,     (uint64_t)shape_elements(&tensor->shape),
                         .least = INFINITY, .most = -INFINITY, .first = first};
    TRY(visit_pieces(tensor, add_extremes, out, error));
    double finite = (double)(out->elements - out->nans - out->infinities);
    if (finite == 0) {
        out->least = out->most = out->mean = out->deviation = NAN;
        return WEFT_OK;
    }
    out->mean /= finite;
    TRY(visit_pieces(tensor, add_spread, out, error));
    out->deviation = sqrt(out->deviation / finite);
    return WEFT_OK;
}

WeftStatus weft_tensor_summarize(const WeftTensor *tensor, uint64_t first, WeftSummary *out,
                                 WeftError *error) {
    return summarize(&(Stored){tensor->type, tensor->shape, tensor->data}, first, out, error);
}

/* In the graph, or else in the first of its bodies that has it. */
static const Stored *find_stored(const Graph *graph, const char *name) {
    const Value *value = graph_find(graph, name);
    const Stored *stored = value ? stored_contents(value) : NULL;
    for (const Node *node = graph->first; node && !stored; node = node->next)
        for (int i = 0; i < node->attrs.count && !stored; i++)
            if (node->attrs.items[i].kind == ATTR_GRAPH)
                stored = find_stored(node->attrs.items[i].graph, name);
    return stored;
}

static WeftStatus find_weight(const WeftModel *model, const char *name, const Stored **out,
                              WeftError *error) {
    *out = find_stored(model->graph, name);
    return *out ? WEFT_OK : error_set(error, WEFT_INVALID, "the model has no weight \"%s\"", name);
}

WeftStatus weft_model_summarize(const WeftModel *model, const char *name, uint64_t first, WeftSummary *out,
                                WeftError *error) {
    const Stored *stored;
    TRY(find_weight(model, name, &stored, error));
    return summarize(stored, first, out, error);
}

/* Of strings and complex numbers, only whether they are equal. */
static WeftStatus compare_exactly(const Stored *a, const Stored *b, double *difference, WeftError *error) {
    size_t total = stored_bytes(a);
    bool is_equal = a->type == b->type;
    for (size_t i = 0; is_equal && a->type == WEFT_STRING && i < (size_t)shape_elements(&a->shape); i++)
        is_equal = a->data && b->data && same_text(((char *const *)a->data)[i], ((char *const *)b->data)[i]);
    for (size_t first = 0; is_equal && a->type != WEFT_STRING && first < total; first += RAW_PIECE) {
        char left[RAW_PIECE], right[RAW_PIECE];
        size_t count = MIN(RAW_PIECE, total - first);
        TRY(stored_read(a, first, count, left, error));
        TRY(stored_read(b, first, count, right, error));
        is_equal = memcmp(left, right, count) == 0;
    }
    *difference = is_equal ? 0 : INFINITY;
    return WEFT_OK;
}

WeftStatus compare_stored(const Stored *before, const Stored *after, double *difference, WeftError *error) {
    *difference = INFINITY;
    if (!shape_equal(&before->shape, &after->shape))
        return WEFT_OK;
    TRY(compare_exactly(before, after, difference, error));
    if (*difference == 0 || !type_is_numeric(before->type) || !type_is_numeric(after->type))
        return WEFT_OK;
    double apart = 0, norm = 0, a[PIECE], b[PIECE];
    for (size_t first = 0, total = (size_t)shape_elements(&before->shape); first < total; first += PIECE) {
        size_t count = MIN(PIECE, total - first);
        TRY(read_numbers(before, first, count, a, error));
        TRY(read_numbers(after, first, count, b, error));
        for (size_t i = 0; i < count; i++)
            if (isfinite(a[i]) && isfinite(b[i]))
                apart += (a[i] - b[i]) * (a[i] - b[i]), norm += a[i] * a[i];
            else if (a[i] != b[i] && !(isnan(a[i]) && isnan(b[i])))
                return WEFT_OK;
    }
    *difference = apart > 0 ? sqrt(apart / norm) : 0;
    return WEFT_OK;
}

WeftStatus weft_model_compare_weights(const WeftModel *before, const char *old_name, const WeftModel *after,
                                      const char *new_name, double *difference, WeftError *error) {
    const Stored *old_weight, *new_weight;
    TRY(find_weight(before, old_name, &old_weight, error));
    TRY(find_weight(after, new_name, &new_weight, error));
    return compare_stored(old_weight, new_weight, difference, error);
}

static void add_non_finite(void *context, uint64_t first, const double *numbers, size_t count) {
    NonFinite *found = context;
    for (size_t i = 0; i < count; i++) {
        if (isfinite(numbers[i]))
            continue;
        if (!found->nans && (isnan(numbers[i]) || !found->infinities))
            found->first = first + i;
        *(isnan(numbers[i]) ? &found->nans : &found->infinities) += 1;
    }
}

WeftStatus count_non_finite(const Stored *tensor, NonFinite *out, WeftError *error) {
    *out = (NonFinite){0};
    return type_is_float(tensor->type) ? visit_pieces(tensor, add_non_finite, out, error) : WEFT_OK;
}

bool locate_value(const Execution *execution, const Value *value, int replica, Stored *out) {
    const void *data = execution_data(execution, value, replica);
    *out = (Stored){value->type, value->shape, data ? data : value->data};
    if (!out->data && value->stored)
        *out = *value->stored;
    return out->data || value->stored;
}

bool task_ends_node(const Plan *plan, const LoweredTask *task) {
    const LoweredTask *first = task, *end = task, *all = plan->tasks.tasks.items;
    while (first > all && first[-1].node == task->node && first[-1].replica == task->replica)
        first--;
    while (end < all + plan->tasks.tasks.count && end->node == task->node && end->replica == task->replica)
        end++;
    if (!task->node || end - first == 1)
        return task->node;
    const WeftScheduleSummary *summary = weft_schedule_summary(plan->schedule);
    size_t step = summary->n_tasks - 1;
    while (&all[summary->order[step]] < first || &all[summary->order[step]] >= end)
        step--;
    return &all[summary->order[step]] == task;
}
