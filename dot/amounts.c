/* Colourings that show an amount: their scales and their words. */
#include "drawing.h"

#include <math.h>

/* Beyond this a number is a mask's stand-in for infinity, and would flatten the scale for all others. */
#define HUGE_NUMBER 1e30
#define WIDEST_RATIO 1e4

typedef enum { SCALE_ROOT, SCALE_LINEAR, SCALE_LOGARITHMIC } Scale;

/* A root spreads the many small shares. */
static const struct {
    const char *name, *title;
    Scale scale;
} colourings[] = {
    [WEFT_COLOUR_BY_ROLE] = {"role", ""},
    [WEFT_COLOUR_BY_TIME] = {"time", "time on all workers"},
    [WEFT_COLOUR_BY_MEMORY] = {"memory", "outputs and weights"},
    [WEFT_COLOUR_BY_WORKER] = {"worker", "busiest worker"},
    [WEFT_COLOUR_BY_OPERATOR] = {"operator", ""},
    [WEFT_COLOUR_BY_CRITICAL_PATH] = {"critical-path", "time on the critical path"},
    [WEFT_COLOUR_BY_RANGE] = {"range", "largest magnitude", SCALE_LOGARITHMIC},
    [WEFT_COLOUR_BY_DEAD_UNITS] = {"dead-units", "channels that are always zero", SCALE_LINEAR},
    [WEFT_COLOUR_BY_GRADIENT] = {"gradient", "norm of the weights' gradients", SCALE_LOGARITHMIC},
    [WEFT_COLOUR_BY_ERROR] = {"error", "relative error"},
};

const char *weft_colouring_name(WeftColouring colouring) {
    return colouring < COUNT(colourings) ? colourings[colouring].name : NULL;
}

bool weft_colouring_needs_times(WeftColouring colouring) {
    return colouring == WEFT_COLOUR_BY_TIME || colouring == WEFT_COLOUR_BY_WORKER ||
           colouring == WEFT_COLOUR_BY_CRITICAL_PATH;
}

WeftStatus weft_view_add_critical_path(WeftView *view, const WeftGraph *plan, const WeftNodeTime nodes[],
                                       WeftError *error) {
    SCOPED_ARENA(scratch);
    WeftSpan *spans = ARENA_NEW(&scratch, WeftSpan, plan->n_nodes);
    bool *is_listed = ARENA_NEW(&scratch, bool, plan->n_nodes);
    if (!spans || !is_listed)
        return arena_error(&scratch, error);
    size_t count = 0;
    for (int task = 0; task < plan->n_tasks; task++) {
        int n = plan->tasks[task].node;
        if (n < 0 || !nodes[n].is_critical || is_listed[n])
            continue;
        spans[count++] =
            (WeftSpan){(WeftTaskId)task, .start_ns = nodes[n].start_ns, .end_ns = nodes[n].end_ns};
        is_listed[n] = true;
    }
    return weft_view_add_spans(view, plan, spans, count, 1, error);
}

const char *amounts_title(const Drawing *d) {
    return colourings[d->style.colouring].title;
}

static void tally_number(const Drawing *d, Tally *tally, const WeftGraphValue *value) {
    const double *number = value && *value->name ? map_get(&d->view->numbers, value->name) : NULL;
    if (number && !isnan(*number))
        tally->amount = MAX(tally->amount, *number), tally->has_number = true;
}

void tally_numbers(Drawing *d) {
    const WeftGraph *graph = d->view->graph;
    bool is_of_weights = d->style.colouring == WEFT_COLOUR_BY_GRADIENT;
    EACH (entry, d->view->entries) {
        int box = d->box_of[entry - d->view->entries.items];
        if (box < 0 || entry->graph != graph)
            continue;
        Tally *tally = &d->tallies.items[box];
        const WeftGraphNode *node = entry->node;
        for (int i = 0; node && is_of_weights && node->role == WEFT_ROLE_FORWARD && i < node->n_inputs; i++)
            tally_number(d, tally, weight_behind(d->view, graph, node->inputs[i]));
        for (int i = 0; node && !is_of_weights && i < node->n_outputs; i++)
            tally_number(d, tally, node->outputs[i] < 0 ? NULL : &graph->values[node->outputs[i]]);
    }
}

void choose_scale(Drawing *d) {
    d->smallest = INFINITY;
    EACH (tally, d->tallies)
        if (tally->amount > 0 && tally->amount < HUGE_NUMBER) {
            d->total += tally->amount;
            d->smallest = MIN(d->smallest, tally->amount), d->largest = MAX(d->largest, tally->amount);
        }
    d->smallest = MIN(MAX(d->smallest, d->largest / WIDEST_RATIO), d->largest / 2);
    if (d->style.colouring == WEFT_COLOUR_BY_DEAD_UNITS)
        d->largest = 1;
}

double heat_of_amount(const Drawing *d, double amount) {
    Scale scale = colourings[d->style.colouring].scale;
    if (amount <= 0 || d->largest <= 0)
        return amount > 0;
    if (scale == SCALE_LOGARITHMIC)
        return log(amount / d->smallest) / log(d->largest / d->smallest);
    return scale == SCALE_ROOT ? sqrt(amount / d->largest) : amount / d->largest;
}

double amount_of_heat(const Drawing *d, double heat) {
    Scale scale = colourings[d->style.colouring].scale;
    if (scale == SCALE_LOGARITHMIC && d->largest > 0)
        return d->smallest * pow(d->largest / d->smallest, heat);
    return d->largest * (scale == SCALE_ROOT ? heat * heat : heat);
}

Phrase amount_phrase(const Drawing *d, double amount) {
    if (!shows_numbers(d))
        return weft_colouring_needs_times(d->style.colouring) ? duration_phrase(amount)
                                                              : bytes_phrase(amount);
    bool is_share =
        d->style.colouring == WEFT_COLOUR_BY_DEAD_UNITS || d->style.colouring == WEFT_COLOUR_BY_ERROR;
    Phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, is_share ? "%.3g%%" : "%.3g", is_share ? 100 * amount : amount);
    return phrase;
}

WeftLine amount_line(const Drawing *d, const Tally *tally) {
    static const char *const words[] = {[WEFT_COLOUR_BY_RANGE] = "magnitude", "dead", "gradient", "error"};
    if (tally->has_number && isinf(tally->amount))
        return make_line(d, TEXT_NOTE, "not finite");
    if (tally->has_number)
        return make_line(d, TEXT_NOTE, "%s %s%s", words[d->style.colouring],
                         tally->n_entries > 1 && tally->amount > 0 ? "up to " : "",
                         amount_phrase(d, tally->amount).text);
    if (tally->amount <= 0)
        return (WeftLine){0};
    if (d->style.colouring == WEFT_COLOUR_BY_WORKER)
        return make_line(d, TEXT_NOTE, "worker %d", tally->worker);
    return make_line(d, TEXT_NOTE, "%s · %.1f%%", amount_phrase(d, tally->amount).text,
                     100 * tally->amount / d->total);
}
