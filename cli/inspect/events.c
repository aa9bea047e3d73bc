/* weft events: a recording, or a running job, as JSON Lines. */
#include "commands.h"
#include "inspect/profile.h"
#include "inspect/trace.h"
#include <math.h>

static const char *trace_path;
static bool wants_profile;

static json_t *loss_json(const WeftLossEvent *loss) {
    json_t *object =
        json_pack("{ss sI sI so sb}", "event", "loss", "step", (json_int_t)loss->step, "steps",
                  (json_int_t)loss->n_steps, "loss", json_number(loss->mean), "held_out", loss->is_held_out);
    if (loss->total_steps && !loss->is_held_out)
        json_object_set_new(object, "learning_rate", json_number(loss->learning_rate));
    if (!isnan(loss->gradient_norm))
        json_object_set_new(object, "gradient_norm", json_number(loss->gradient_norm));
    for (WeftFigure figure = WEFT_FIGURE_LOSS + 1; figure < WEFT_N_FIGURES; figure++)
        if (!isnan(loss->figures[figure]))
            json_object_set_new(object, weft_figure_name(figure), json_number(loss->figures[figure]));
    return object;
}

static json_t *tensor_json(const WeftTensorEvent *tensor) {
    const WeftSummary *s = &tensor->summary;
    if (*tensor->problem)
        return json_pack("{ss so so}", "event", "tensor", "name", json_text(tensor->name), "problem",
                         json_text(tensor->problem));
    return json_pack("{ss so ss so so so so so sI sI}", "event", "tensor", "name", json_text(tensor->name),
                     "type", weft_type_name(s->type), "shape", json_shape(&s->shape), "min",
                     json_number(s->least), "mean", json_number(s->mean), "max", json_number(s->most),
                     "deviation", json_number(s->deviation), "nans", (json_int_t)s->nans, "infinities",
                     (json_int_t)s->infinities);
}

/* The plans of a run so far. */
typedef struct {
    uint64_t index, start_ns, arena_bytes, n_plans, end_ns, peak_resident_bytes;
} Parts;

static void add_part(Parts *parts, const WeftEvent *e) {
    if (!parts->n_plans || parts->index != e->run.index)
        *parts = (Parts){e->run.index, e->run.start_ns};
    parts->start_ns = MIN(parts->start_ns, e->run.start_ns),
    parts->end_ns = MAX(parts->end_ns, e->run.end_ns);
    parts->peak_resident_bytes = MAX(parts->peak_resident_bytes, e->run.peak_resident_bytes);
    parts->n_plans++, parts->arena_bytes = MAX(parts->arena_bytes, e->graph->arena_bytes);
}

/* NULL for an event that is too fine for a line. */
static json_t *event_json(const WeftEvent *e, Parts *parts) {
    switch (e->kind) {
    case WEFT_EVENT_JOB:
        return json_pack("{ss so so sI}", "event", "job", "model", json_text(e->job.model), "command",
                         json_text(e->job.command), "started", (json_int_t)e->job.started);
    case WEFT_EVENT_GRAPH:
        return json_pack("{ss so si}", "event", "stage", "stage", json_text(e->graph->stage), "nodes",
                         e->graph->n_nodes);
    case WEFT_EVENT_RUN_END:
        add_part(parts, e);
        return e->run.continues
                   ? NULL
                   : json_pack("{ss sI sI sf sI sI sI si}", "event", "run", "index", (json_int_t)e->run.index,
                               "step", (json_int_t)e->run.step, "ms",
                               ((double)parts->end_ns - (double)parts->start_ns) / 1e6, "plans",
                               (json_int_t)parts->n_plans, "arena_bytes", (json_int_t)parts->arena_bytes,
                               "peak_rss_bytes", (json_int_t)parts->peak_resident_bytes, "ranks",
                               (int)e->run.ranks);
    case WEFT_EVENT_LOSS:
        return loss_json(&e->loss);
    case WEFT_EVENT_TENSOR:
        return tensor_json(&e->tensor);
    case WEFT_EVENT_PAUSED:
        return json_pack("{ss so}", "event", "paused", "after",
                         e->pause.node < 0 ? json_null() : json_text(e->graph->nodes[e->pause.node].name));
    case WEFT_EVENT_END:
        return json_pack("{ss so sb sI sI}", "event", "end", "failure",
                         e->end.status ? json_text(e->end.message) : json_null(), "cut_short",
                         e->end.is_cut_short, "runs", (json_int_t)e->end.runs, "dropped_spans",
                         (json_int_t)e->end.dropped_spans);
    default:
        return NULL;
    }
}

static WeftStatus print_events(WeftReader *reader, WeftError *error) {
    const WeftEvent *event;
    Parts parts = {0};
    do {
        TRY(weft_reader_next(reader, -1, &event, error));
        json_t *line = event_json(event, &parts);
        if (!line)
            continue;
        json_object_set_new(line, "seconds", json_real((double)event->time_ns / 1e9));
        print_json(stdout, line);
        fflush(stdout);
    } while (event->kind != WEFT_EVENT_END && !ferror(stdout));
    return WEFT_OK;
}

static WeftStatus digest(const char *path, WeftError *error) {
    History history;
    WeftStatus status = history_read(path, &history, error);
    if (status == WEFT_OK)
        status = history_require_runs(&history, path, error);
    if (status == WEFT_OK && wants_json)
        print_json(stdout, profile_json(&history));
    else if (status == WEFT_OK && wants_profile)
        print_profile(&history);
    if (status == WEFT_OK && trace_path)
        status = trace_write(&history, trace_path, error);
    history_free(&history);
    return status;
}

static WeftStatus events(const Texts *operands, WeftError *error) {
    if (wants_json && !wants_profile)
        return error_set(error, WEFT_INVALID, "--json needs --profile; events are JSON Lines as they are");
    if (trace_path || wants_profile)
        return digest(operands->items[0], error);
    WeftReader *reader;
    TRY(weft_reader_open(operands->items[0], &reader, error));
    WeftStatus status = print_events(reader, error);
    weft_reader_free(reader);
    return status;
}

const Command events_command = {
    "events",
    "FILE",
    "Print a recording, or follow a job's socket, as JSON Lines",
    "  weft events run.weft\n"
    "  weft events /tmp/train.sock\n"
    "  weft events run.weft --trace trace.json\n",
    (const Flag[]){
        {"trace", FLAG_OUTPUT, &trace_path, "FILE.json", "instead, write a timeline for Perfetto"},
        {"profile", FLAG_SWITCH, &wants_profile, NULL,
         "instead, print the time of each node and operator type"},
        {0},
    },
    {&json_flags},
    events,
};
