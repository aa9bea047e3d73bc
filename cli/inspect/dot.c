/* weft dot: a picture of a model or a recording. */
#include "commands.h"
#include "inspect/numbers.h"
#include "inspect/pictures.h"
#include "inspect/subject.h"

static const char *output, *stage, *earlier_stage, *around, *colour, *cluster = "scope", *title, *page;
static Texts expanded;
static int64_t depth, radius = 3;
static bool shows_constants;
static WeftPictureStyle style;

static const double MEASURING_SECONDS = 0.3;

typedef struct {
    const WeftGraph *graph, *before;
    WeftModel *models[2]; /* of a diff between two: the old and the new */
    History history;      /* if there are times to show */
    Numbers numbers;      /* or numbers */
    WeftView *view;
    WeftPicture *picture;
} Subject;

static WeftStatus choose(const char *flag, const char *word, const char *const words[], int *index,
                         WeftError *error) {
    AUTO_TEXTS all = {0};
    for (*index = 0; words[*index]; ++*index) {
        if (same_text(word, words[*index]))
            return WEFT_OK;
        texts_add(&all, "%s", words[*index]);
    }
    AUTO_FREE char *list = texts_join(&all, ", ");
    return error_set(error, WEFT_INVALID, "--%s takes one of %s, not '%s'", flag, list, word);
}

static WeftStatus check_stage(const char *flag, const char *name, WeftError *error) {
    const char *names[16] = {0};
    for (int i = 0; weft_stage_name(i); i++)
        names[i] = weft_stage_name(i);
    return !name || weft_stage_index(name) >= 0 ? WEFT_OK : choose(flag, name, names, &(int){0}, error);
}

/* Without data, axes that --dim does not fix keep their names. */
static WeftStatus shaped_graph(const Session *session, const WeftGraph **out, WeftError *error) {
    AUTO_FREE WeftDimension *fixed = NULL;
    size_t count = 0;
    const WeftPort *port;
    for (size_t i = 0; (port = weft_model_input(session->model, i)); i++)
        for (int axis = 0; axis < port->shape.rank; axis++)
            if (port->dim_names[axis] && given_dim(port->dim_names[axis]) >= 0) {
                fixed = reallocate(fixed, count + 1, sizeof *fixed);
                fixed[count++] = (WeftDimension){port->dim_names[axis], given_dim(port->dim_names[axis])};
            }
    WeftError obstacle;
    TRY(weft_model_shaped_graph(session->model, fixed, count, out, &obstacle, error));
    if (obstacle.status != WEFT_OK)
        say("note: some shapes are missing, since %s", obstacle.message);
    return WEFT_OK;
}

/* A model that cannot run is still drawn as imported, with the shapes that it declares. */
static WeftStatus bind_graph(Session *session, const char *path, const char *name, const WeftGraph **out,
                             WeftError *error) {
    TRY(session_load(session, path, error));
    bool is_imported = weft_stage_index(name) == weft_stage_index("imported");
    if (is_imported && !flag_was_given("input") && !flag_was_given("loss") && !earlier_stage)
        return shaped_graph(session, out, error);
    WeftStatus status = session_compile(session, error);
    bool is_users_fault = flag_was_given("loss");
    if (status == WEFT_OK && (status = session_feed(session, FEED_SHAPES, error)) != WEFT_OK)
        is_users_fault |= flag_was_given("input") || flag_was_given("dim");
    if (status == WEFT_OK)
        status = weft_request_graph(session->request, name, out, error);
    if (status == WEFT_OK || is_users_fault || !is_imported)
        return status;
    say("note: only declared shapes are shown, since %s", error->message);
    return weft_model_graph(session->model, out, error);
}

static WeftStatus recorded_graph(const History *history, const char *name, const WeftGraph **out,
                                 WeftError *error) {
    *out = weft_graph_retain(name ? history_stage(history, name) : history_main_graph(history));
    return *out ? WEFT_OK : error_set(error, WEFT_INVALID, "the recording ends before that stage");
}

static WeftStatus load_graph(const char *path, const char *name, const WeftGraph **out, WeftError *error) {
    if (weft_is_event_stream(path)) {
        History history;
        WeftStatus status = history_read(path, &history, error);
        status = status == WEFT_OK ? recorded_graph(&history, name, out, error) : status;
        history_free(&history);
        return status;
    }
    Session session;
    if (!name)
        name = !flag_was_given("loss")      ? "imported"
               : flag_was_given("replicas") ? "distributed"
                                            : "differentiated";
    const WeftGraph *graph = NULL;
    WeftStatus status = session_close(&session, bind_graph(&session, path, name, &graph, error), error);
    if (status == WEFT_OK)
        status = weft_graph_open_bodies(graph, out, error);
    weft_graph_free(graph);
    return status;
}

static WeftStatus measure(Subject *s, Session *session, const char *path, WeftError *error) {
    const WeftGraph *graph;
    TRY(open_for_numbers(session, path, error));
    TRY(weft_request_graph(session->request, stage ? stage : "imported", &graph, error));
    WeftStatus status = weft_graph_open_bodies(graph, &s->graph, error);
    weft_graph_free(graph);
    return status == WEFT_OK ? measure_numbers(session, &(Texts){0}, &s->numbers, error) : status;
}

static WeftStatus load_numbers(Subject *s, const Texts *paths, WeftColouring colouring, WeftError *error) {
    if (paths->count > 1 || earlier_stage || weft_is_event_stream(paths->items[0]))
        return error_set(error, WEFT_INVALID, "--colour %s runs one model; name a second one with --against",
                         weft_colouring_name(colouring));
    if (colouring == WEFT_COLOUR_BY_GRADIENT && !flag_was_given("loss"))
        return error_set(error, WEFT_INVALID, "--colour gradient needs a --loss");
    Session session;
    return session_close(&session, measure(s, &session, paths->items[0], error), error);
}

static WeftStatus choose_colouring(int *colouring, WeftError *error) {
    const char *names[16] = {0};
    for (int i = 0; weft_colouring_name(i); i++)
        names[i] = weft_colouring_name(i);
    TRY(choose("colour",
               colour                      ? colour
               : flag_was_given("against") ? "error"
                                           : "role",
               names, colouring, error));
    if (flag_was_given("against") != (*colouring == WEFT_COLOUR_BY_ERROR))
        return error_set(error, WEFT_INVALID,
                         "--colour error and --against, which names a second model or bf16, go together");
    if (flag_was_given("samples") && *colouring < WEFT_COLOUR_BY_RANGE)
        return error_set(error, WEFT_INVALID,
                         "--samples is for colouring by range, dead-units, gradient or error");
    return WEFT_OK;
}

static WeftStatus load_subject(Subject *s, const Texts *paths, bool needs_times, WeftError *error) {
    const char *path = paths->items[paths->count - 1];
    const char *wanted = !stage && earlier_stage ? "final" : stage;
    if (needs_times) {
        TRY(history_of(path, MEASURING_SECONDS, &s->history, error));
        TRY(history_require_runs(&s->history, path, error));
        TRY(recorded_graph(&s->history, wanted, &s->graph, error));
    } else {
        TRY(load_graph(path, wanted, &s->graph, error));
    }
    if (paths->count > 1 || earlier_stage)
        TRY(load_graph(paths->items[0], earlier_stage ? earlier_stage : wanted, &s->before, error));
    for (size_t i = 0; paths->count > 1 && i < paths->count; i++)
        if (!weft_is_event_stream(paths->items[i]))
            TRY(weft_model_load(paths->items[i], &s->models[i], error));
    return WEFT_OK;
}

static WeftStatus fold(const Subject *s, WeftError *error) {
    if (depth < -1)
        return error_set(error, WEFT_INVALID, "--depth takes a number of levels, or -1 for all");
    if (flag_was_given("depth"))
        weft_view_fold_to_depth(s->view, (int)MIN(depth, INT32_MAX));
    for (size_t i = 0; i < expanded.count; i++)
        if (!weft_view_expand(s->view, expanded.items[i]))
            return error_set(error, WEFT_INVALID, "--expand: there is no group '%s'",
                             name_label(expanded.items[i]).text);
    if (!around)
        return flag_was_given("radius") ? error_set(error, WEFT_INVALID, "--radius needs --around") : WEFT_OK;
    int node = weft_graph_find_node(s->graph, around), value = weft_graph_find_value(s->graph, around);
    if (node < 0 && value >= 0) {
        const WeftGraphValue *v = &s->graph->values[value];
        node = v->producer < 0 && v->n_consumers ? v->consumers[0] : v->producer;
    }
    if (node < 0)
        return error_set(error, WEFT_INVALID, "--around: the %s graph has no node '%s'", s->graph->stage,
                         name_label(around).text);
    weft_view_focus(s->view, node, (int)radius);
    return WEFT_OK;
}

static WeftStatus check_placements(const WeftGraph *graph, WeftGrouping grouping, WeftError *error) {
    bool by_phase = grouping == WEFT_GROUP_BY_PHASE, is_placed = grouping == WEFT_GROUP_BY_SCOPE;
    for (int n = 0; n < graph->n_nodes; n++)
        is_placed |= (by_phase ? graph->nodes[n].execution_phase : graph->nodes[n].virtual_graph) >= 0;
    return is_placed ? WEFT_OK
                     : error_set(error, WEFT_INVALID, "--cluster %s: no node of the %s graph has one",
                                 cluster, graph->stage);
}

static WeftStatus draw(Subject *s, const Texts *paths, WeftError *error) {
    int colouring, grouping;
    if (!output)
        return error_set(error, WEFT_INVALID, "name the picture with -o: a .dot, .svg, .png or .pdf file");
    TRY(choose_colouring(&colouring, error));
    TRY(choose("cluster", cluster, (const char *[]){"scope", "phase", "virtual-graph", NULL}, &grouping,
               error));
    WeftPoint page_size = {0};
    if (page)
        TRY(read_page(page, &page_size, error));
    if (title && style.hides_title)
        return error_set(error, WEFT_INVALID, "--title and --no-title contradict each other");
    TRY(check_model_flags(paths, error));
    TRY(check_stage("stage", stage, error));
    TRY(check_stage("diff", earlier_stage, error));
    TRY(colouring >= WEFT_COLOUR_BY_RANGE
            ? load_numbers(s, paths, colouring, error)
            : load_subject(s, paths, weft_colouring_needs_times(colouring), error));
    TRY(check_placements(s->graph, grouping, error));
    TRY(weft_view_new(s->graph,
                      &(WeftViewOptions){s->before, grouping, shows_constants, s->models[1], s->models[0]},
                      &s->view, error));
    TRY(colouring == WEFT_COLOUR_BY_CRITICAL_PATH ? view_add_critical_path(s->view, &s->history, error)
                                                  : view_add_history(s->view, &s->history, error));
    EACH (row, s->numbers.rows)
        TRY(weft_view_set_number(s->view, row->name, number_for(row, colouring), error));
    TRY(fold(s, error));
    AUTO_FREE char *old = title_of(paths->items[0]), *new = title_of(paths->items[paths->count - 1]);
    AUTO_FREE char *heading =
        title ? valid_utf8(title) : format_text(paths->count > 1 ? "%s → %s" : "%s", old, new);
    style.colouring = colouring, style.title = heading;
    TRY(weft_picture_new(s->view, &style, &s->picture, error));
    if (page)
        TRY(fit_to_page(s->picture, page_size, error));
    TRY(weft_picture_save(s->picture, output, error));
    if (s->graph->is_partial)
        say("note: shapes depend on computed values, so the stage %s has only a part of the model",
            s->graph->stage);
    if (weft_view_count_uncompared(s->view))
        say("note: the values of %d weights could not be compared", weft_view_count_uncompared(s->view));
    if (s->before)
        printf("%d added, %d removed, %d changed\n", weft_view_count_changes(s->view, WEFT_ADDED),
               weft_view_count_changes(s->view, WEFT_REMOVED),
               weft_view_count_changes(s->view, WEFT_CHANGED));
    return WEFT_OK;
}

static WeftStatus dot(const Texts *operands, WeftError *error) {
    Subject s = {0};
    WeftStatus status = draw(&s, operands, error);
    weft_picture_free(s.picture);
    weft_view_free(s.view);
    weft_graph_free(s.graph);
    weft_graph_free(s.before);
    weft_model_free(s.models[0]);
    weft_model_free(s.models[1]);
    history_free(&s.history);
    arena_free(&s.numbers.arena);
    return status;
}

const Command dot_command = {
    .name = "dot",
    .operands = "MODEL [NEWER]",
    .summary = "Draw a model or a recording, or what differs between two",
    .examples = "  weft dot model.onnx -o model.svg\n"
                "  weft dot bert.onnx -o layer.pdf --expand attention --colour time\n"
                "  weft dot model.onnx -o figure.pdf --page a4 --no-title\n"
                "  weft dot model.onnx -o training.svg --loss cross-entropy\n"
                "  weft dot model.onnx -o passes.png --diff bound --stage fused\n"
                "  weft dot float.onnx -o error.svg --input batch.npz --against int8.onnx\n"
                "  weft dot old.onnx new.onnx -o changes.svg\n",
    .flags =
        (const Flag[]){
            {"output", FLAG_OUTPUT, &output, "FILE", "a .dot, .svg, .png or .pdf file", 'o'},
            {"stage", FLAG_TEXT, &stage, "NAME", "imported (the default), bound, ..., fused, ..., final"},
            {"diff", FLAG_TEXT, &earlier_stage, "STAGE", "mark what changed since that stage"},
            {"depth", FLAG_INTEGER, &depth, "N",
             "open N levels of groups; -1 opens all (default: what fits a page)"},
            {"expand", FLAG_LIST, &expanded, "SCOPE", "open that group; repeatable"},
            {"around", FLAG_TEXT, &around, "NODE", "only the neighbours of a node or a tensor"},
            {"radius", FLAG_COUNT, &radius, "N", "how far those reach (default: 3)"},
            {"colour", FLAG_TEXT, &colour, "BY",
             "role, operator or memory; or by running it: time, worker, critical-path, range, dead-units, gradient or error"},
            {"cluster", FLAG_TEXT, &cluster, "BY", "scope, phase or virtual-graph"},
            {"constants", FLAG_SWITCH, &shows_constants, NULL,
             "also draw the nodes that compute constants and shapes"},
            {"dark", FLAG_SWITCH, &style.is_dark, NULL, "for a dark background"},
            {"page", FLAG_TEXT, &page, "SIZE",
             "wrap and shrink it to fit: a4, letter, a4-landscape, 170x110mm"},
            {"sideways", FLAG_SWITCH, &style.is_sideways, NULL, "from left to right"},
            {"title", FLAG_TEXT, &title, "TEXT", "in place of the file's name"},
            {"no-title", FLAG_SWITCH, &style.hides_title, NULL, "leave out the title"},
            {"no-legend", FLAG_SWITCH, &style.hides_legend, NULL, "leave out the legend"},
            {0},
        },
    .groups = {&number_flags, &input_flags, &compile_flags, &schedule_flags, &memory_flags, &replica_flags,
               &loss_flags, &loss_setting_flags},
    .run = dot,
};
