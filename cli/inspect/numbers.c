#include "inspect/numbers.h"

#include <math.h>
#include <stdlib.h>

/* Anchors stay in memory to the end of a run, so a large model runs several times with some of them. */
enum { MOST_ANCHORED_BYTES = 512 << 20 };

static const char *against;
static int64_t samples;

const FlagGroup number_flags = {
    "Numbers",
    (const Flag[]){
        {"against", FLAG_TEXT, &against, "MODEL|bf16",
         "give each tensor's error in a second model, or in that precision"},
        {"samples", FLAG_COUNT, &samples, "N", "take only the first N along the first axis of the data"},
        {0},
    },
};

/* ---- Running ---- */

WeftStatus open_for_numbers(Session *session, const char *path, WeftError *error) {
    TRY(session_open(session, path, FEED_MADE_UP, error));
    int64_t rows = -1;
    AUTO_TEXTS made_up = {0};
    Source *first = session->sources.items, *end = first + session->sources.count;
    for (const Source *source = first; source < end; source++)
        if (source->array && source->tensor.shape.rank && rows < 0)
            rows = source->tensor.shape.dims[0];
        else if (!source->array && source->tensor.data)
            texts_add(&made_up, "%s", name_label(source->port->name).text);
    AUTO_FREE char *list = texts_join(&made_up, ", ");
    if (made_up.count)
        say("note: these numbers are for made-up values of %s", list);
    if (samples && rows < 0)
        return error_set(error, WEFT_INVALID, "--samples needs data from --input");
    for (Source *source = first; samples && source < end; source++)
        if (source->tensor.shape.rank && source->tensor.shape.dims[0] == rows)
            source->tensor.shape.dims[0] = MIN(rows, samples);
    return session_set_inputs(session, error);
}

void anchored_free(Anchored *run) {
    weft_request_free(run->request);
    weft_program_free(run->program);
    *run = (Anchored){0};
}

/* A second model may want float16 where the first has float32. */
static WeftStatus feed(const Session *session, const Anchored *run, Arena *arena, WeftError *error) {
    const WeftPort *port;
    for (size_t i = 0; (port = weft_program_input(run->program, i)); i++)
        for (const Source *source = session->sources.items;
             source < session->sources.items + session->sources.count; source++) {
            WeftTensor tensor = source->tensor;
            if (tensor.type == WEFT_UNDEFINED || !same_text(source->port->name, port->name))
                continue;
            if (port->type != source->port->type) {
                tensor.type = port->type;
                if (!(tensor.data = arena_alloc(arena, weft_tensor_bytes(&tensor), 1)))
                    return arena_error(arena, error);
                TRY(weft_tensor_convert(&source->tensor, &tensor, error));
            }
            TRY(weft_request_set_input(run->request, port->name, &tensor, error));
        }
    return WEFT_OK;
}

static WeftStatus run_model(const Session *session, const WeftModel *model, Anchored *out, WeftError *error) {
    SCOPED_ARENA(scratch);
    TRY(weft_compile(model, session->options, &out->program, error));
    TRY(weft_request_new(out->program, &out->request, error));
    TRY(feed(session, out, &scratch, error));
    return weft_request_run(out->request, error);
}

WeftStatus run_anchored(Session *session, const char *const names[], size_t count, Anchored *out,
                        WeftError *error) {
    *out = (Anchored){0};
    TRY(session_configure(session, error));
    for (size_t i = 0; i < count; i++)
        weft_options_add_anchor(session->options, names[i]);
    return run_model(session, session->model, out, error);
}

/* ---- One tensor ---- */

static TensorRow empty_row(const char *name, const char *node) {
    return (TensorRow){.name = name,
                       .node = node,
                       .least = NAN,
                       .most = NAN,
                       .mean = NAN,
                       .deviation = NAN,
                       .zeros = NAN,
                       .dead_units = NAN,
                       .gradient = NAN,
                       .error = NAN,
                       .rise = NAN};
}

static bool is_float(WeftType type) {
    return strstr(weft_type_name(type), "float");
}

/* Channels lie along the second axis of an image, and else along the last. */
static double share_of_dead_units(const WeftTensor *tensor) {
    const WeftShape *shape = &tensor->shape;
    size_t count, dead = 0, inner = 1;
    AUTO_FREE double *numbers =
        is_float(tensor->type) && shape->rank >= 2 ? numbers_of(tensor, &count) : NULL;
    if (!numbers || !count)
        return NAN;
    int axis = shape->rank >= 4 ? 1 : shape->rank - 1;
    size_t channels = (size_t)shape->dims[axis];
    for (int i = axis + 1; i < shape->rank; i++)
        inner *= (size_t)shape->dims[i];
    AUTO_FREE bool *lives = allocate(channels, sizeof *lives);
    for (size_t i = 0; i < count; i++)
        lives[i / inner % channels] |= numbers[i] != 0;
    for (size_t i = 0; i < channels; i++)
        dead += !lives[i];
    return (double)dead / (double)channels;
}

void describe_tensor(const WeftTensor *tensor, TensorRow *row) {
    *row = empty_row(row->name, row->node);
    row->type = tensor->type, row->shape = tensor->shape;
    WeftSummary s;
    if (weft_tensor_summarize(tensor, 0, &s, NULL) != WEFT_OK)
        return;
    row->least = s.least, row->most = s.most, row->mean = s.mean, row->deviation = s.deviation;
    row->nans = s.nans, row->infinities = s.infinities;
    row->zeros = (double)s.zeros / (double)s.elements;
    row->dead_units =
        s.zeros || tensor->shape.rank < 2 || !is_float(tensor->type) ? share_of_dead_units(tensor) : 0;
}

/* The hugely negative numbers of a mask differ from type to type, and mean the same. NaN if they cannot be
 * compared. */
static double relative_error(const WeftTensor *want, const WeftTensor *got) {
    const double masked = -6e4;
    if (!got || !is_float(want->type) || !is_float(got->type) || want->shape.rank != got->shape.rank ||
        memcmp(want->shape.dims, got->shape.dims, (size_t)want->shape.rank * sizeof(int64_t)) != 0)
        return NAN;
    size_t count;
    AUTO_FREE double *a = numbers_of(want, &count), *b = numbers_of(got, &count);
    double apart = 0, norm = 0;
    for (size_t i = 0; i < count; i++) {
        if ((a[i] < masked && b[i] < masked) ||
            (!isfinite(a[i]) && (a[i] == b[i] || (isnan(a[i]) && isnan(b[i])))))
            continue;
        apart += (a[i] - b[i]) * (a[i] - b[i]), norm += a[i] * a[i];
    }
    return !isfinite(apart) ? INFINITY : apart == 0 ? 0 : sqrt(apart / (norm > 0 ? norm : apart));
}

double number_for(const TensorRow *row, WeftColouring colouring) {
    switch (colouring) {
    case WEFT_COLOUR_BY_RANGE:
        return !is_float(row->type) ? NAN : row->nans ? INFINITY : fmax(fabs(row->least), fabs(row->most));
    case WEFT_COLOUR_BY_DEAD_UNITS:
        return row->dead_units;
    case WEFT_COLOUR_BY_GRADIENT:
        return row->gradient;
    default:
        return row->error;
    }
}

/* ---- All of them ---- */

typedef struct {
    Session *session;
    Numbers *out;
    const WeftGraph *graph;
    WeftModel *other; /* NULL unless --against names one */
    const WeftGraph *other_graph;
} Survey;

static bool add_row(Numbers *out, const char *name, const char *node) {
    TensorRow row = empty_row(arena_text(&out->arena, name), arena_text(&out->arena, node));
    return row.name && row.node && ARRAY_PUSH(&out->arena, &out->rows, row);
}

static const char *producer_name(const WeftGraph *graph, int value) {
    return value < 0 || graph->values[value].producer < 0 ? ""
                                                          : graph->nodes[graph->values[value].producer].name;
}

/* The inputs, and what depends on their values. */
static bool list_computed(const Survey *s) {
    const WeftGraph *graph = s->graph;
    AUTO_FREE bool *varies = allocate((size_t)graph->n_values + 1, sizeof *varies);
    for (int v = 0; v < graph->n_values; v++)
        if ((varies[v] = graph->values[v].kind == WEFT_VALUE_INPUT) &&
            !add_row(s->out, graph->values[v].name, ""))
            return false;
    for (const WeftGraphNode *node = graph->nodes; node < graph->nodes + graph->n_nodes; node++) {
        bool reads_data = starts_with(node->type, "Random");
        for (int i = 0;
             i < node->n_inputs && !same_text(node->type, "Shape") && !same_text(node->type, "Size"); i++)
            reads_data |= node->inputs[i] >= 0 && varies[node->inputs[i]];
        for (int i = 0; reads_data && i < node->n_outputs; i++) {
            int value = node->outputs[i];
            if (value >= 0 && (varies[value] = true) &&
                !add_row(s->out, graph->values[value].name, node->name))
                return false;
        }
    }
    return true;
}

/* The first node that reads the value, if all that do are of that type and take it as their data. Or NULL. */
static const WeftGraphNode *only_read_by(const WeftGraph *graph, int value, const char *type) {
    const WeftGraphValue *v = value < 0 ? NULL : &graph->values[value];
    for (int i = 0; v && i < v->n_consumers; i++) {
        const WeftGraphNode *node = &graph->nodes[v->consumers[i]];
        if (!same_text(node->type, type) || node->inputs[0] != value || !node->n_outputs ||
            node->outputs[0] < 0)
            return NULL;
    }
    return v && v->n_consumers ? &graph->nodes[v->consumers[0]] : NULL;
}

/* What the second model goes on with in place of that tensor; NULL if it has none. A quantizer leaves a
 * Relu's work to the rounding, so the tensor that bears the Relu's name is that from before it. For the same
 * reason, the rounding of a Relu's input already belongs to the Relu. */
static const char *counterpart(const Survey *s, const char *name) {
    const WeftGraph *other = s->other_graph;
    int value = other ? weft_graph_find_value(other, name) : -1, own = weft_graph_find_value(s->graph, name);
    if (value < 0)
        return other ? NULL : name;
    const WeftGraphNode *down = only_read_by(other, value, "QuantizeLinear"),
                        *up = down ? only_read_by(other, down->outputs[0], "DequantizeLinear") : NULL;
    bool stays = !up || only_read_by(s->graph, own, "QuantizeLinear") ||
                 only_read_by(s->graph, own, "Relu") || only_read_by(s->graph, own, "Clip");
    return stays ? name : other->values[up->outputs[0]].name;
}

static WeftStatus run_other(const Survey *s, const char *const names[], size_t count, Anchored *out,
                            WeftError *error) {
    TRY(session_configure(s->session, error));
    if (!s->other)
        weft_options_set_precision(s->session->options, against);
    for (size_t i = 0; i < count; i++)
        if (counterpart(s, names[i]))
            weft_options_add_anchor(s->session->options, counterpart(s, names[i]));
    return error_context(error, run_model(s->session, s->other ? s->other : s->session->model, out, error),
                         "--against %s", against);
}

static WeftStatus measure_rows(const Survey *s, TensorRow *rows, size_t count, WeftError *error) {
    AUTO_FREE const char **names = allocate(count + 1, sizeof *names);
    for (size_t i = 0; i < count; i++)
        names[i] = rows[i].name;
    Anchored run, other = {0};
    WeftStatus status = run_anchored(s->session, names, count, &run, error);
    if (status == WEFT_OK && against)
        status = run_other(s, names, count, &other, error);
    for (size_t i = 0; status == WEFT_OK && i < count; i++) {
        const WeftTensor *tensor = weft_request_output(run.request, names[i]);
        describe_tensor(tensor, &rows[i]);
        const char *name = against && *rows[i].node ? counterpart(s, names[i]) : NULL;
        if (name)
            rows[i].error = relative_error(tensor, weft_request_output(other.request, name));
    }
    anchored_free(&run);
    anchored_free(&other);
    return status;
}

static WeftStatus measure_in_turns(const Survey *s, WeftError *error) {
    TensorRow *first = s->out->rows.items, *end = first + s->out->rows.count;
    for (TensorRow *next = first; first < end; first = next) {
        for (uint64_t bytes = 0; next < end && bytes < MOST_ANCHORED_BYTES; next++) {
            int value = weft_graph_find_value(s->graph, next->name);
            bytes += value < 0 ? 0 : s->graph->values[value].bytes;
        }
        TRY(measure_rows(s, first, (size_t)(next - first), error));
    }
    return WEFT_OK;
}

/* An error is passed on, so what tells is where it grows. A tensor that has none hands on that of its inputs.
 */
static void find_rises(const Survey *s) {
    const WeftGraph *graph = s->graph;
    AUTO_FREE double *reached = allocate((size_t)graph->n_values + 1, sizeof *reached);
    EACH (row, s->out->rows) {
        int value = weft_graph_find_value(graph, row->name);
        if (value < 0 || graph->values[value].producer < 0)
            continue;
        const WeftGraphNode *node = &graph->nodes[graph->values[value].producer];
        double inherited = 0;
        for (int i = 0; i < node->n_inputs; i++)
            inherited = node->inputs[i] < 0 ? inherited : fmax(inherited, reached[node->inputs[i]]);
        row->rise = row->error - inherited;
        reached[value] = isnan(row->error) ? inherited : row->error;
    }
}

static WeftStatus add_gradient_rows(const Survey *s, const Anchored *run, WeftError *error) {
    static const char prefix[] = "Gradient___";
    const char *name;
    for (size_t i = 0; (name = weft_program_output_name(run->program, i)); i++) {
        TensorRow of_gradient = {name, ""};
        if (!starts_with(name, prefix))
            continue;
        if (!add_row(s->out, name + strlen(prefix), ""))
            return arena_error(&s->out->arena, error);
        const WeftTensor *gradient = weft_request_output(run->request, name);
        TensorRow *row = &s->out->rows.items[s->out->rows.count - 1];
        describe_tensor(gradient, &of_gradient);
        row->type = gradient->type, row->shape = gradient->shape;
        row->gradient = of_gradient.nans || of_gradient.infinities
                            ? INFINITY
                            : hypot(of_gradient.mean, of_gradient.deviation) *
                                  sqrt((double)weft_tensor_elements(gradient));
    }
    return WEFT_OK;
}

static WeftStatus measure_gradients(const Survey *s, WeftError *error) {
    Anchored run = {0};
    TRY(session_configure(s->session, error));
    weft_options_anchor_gradients(s->session->options, true);
    WeftStatus status = run_model(s->session, s->session->model, &run, error);
    if (status == WEFT_OK)
        status = add_gradient_rows(s, &run, error);
    anchored_free(&run);
    return status;
}

static WeftStatus survey(Survey *s, const Texts *names, WeftError *error) {
    TRY(weft_request_graph(s->session->request, "imported", &s->graph, error));
    if (against && !same_text(against, "bf16")) {
        TRY(weft_model_load(against, &s->other, error));
        TRY(weft_model_graph(s->other, &s->other_graph, error));
    }
    bool fits = names->count || list_computed(s);
    for (size_t i = 0; fits && i < names->count; i++)
        fits = add_row(s->out, names->items[i],
                       producer_name(s->graph, weft_graph_find_value(s->graph, names->items[i])));
    if (!fits)
        return arena_error(&s->out->arena, error);
    TRY(measure_in_turns(s, error));
    bool has_error = false;
    EACH (row, s->out->rows)
        has_error |= !isnan(row->error);
    if (against && !has_error)
        return error_set(error, WEFT_INVALID,
                         "--against %s: no computed tensor has the same name and shape in both", against);
    if (names->count)
        return WEFT_OK;
    find_rises(s);
    return flag_was_given("loss") ? measure_gradients(s, error) : WEFT_OK;
}

WeftStatus measure_numbers(Session *session, const Texts *names, Numbers *out, WeftError *error) {
    *out = (Numbers){0};
    Survey s = {session, out};
    WeftStatus status = survey(&s, names, error);
    weft_graph_free(s.graph);
    weft_graph_free(s.other_graph);
    weft_model_free(s.other);
    return status;
}
