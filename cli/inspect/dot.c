/* weft dot: a picture of a model or a recording. */
#include "commands.h"
#include "inspect/pictures.h"
#include "inspect/subject.h"

#include <math.h>
#include <stdlib.h>
#include <strings.h>

static const char *output, *stage, *earlier_stage, *around, *colour = "role", *cluster = "scope", *title,
                                                            *page;
static Texts expanded;
static int64_t depth, radius = 3;
static bool shows_constants;
static WeftPictureStyle style;

static const double MEASURING_SECONDS = 0.3;

typedef struct {
    const WeftGraph *graph, *before;
    WeftModel *models[2]; /* of a diff between two: the old and the new */
    History history;      /* if there are times to show */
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

/* In points. A named sheet loses its margins. */
static WeftStatus read_page(WeftPoint *size, WeftError *error) {
    static const struct {
        const char *name;
        WeftPoint size;
    } sheets[] = {{"a3", {842, 1191}}, {"a4", {595, 842}}, {"a5", {420, 595}}, {"letter", {612, 792}}};
    static const struct {
        const char *name;
        float points;
    } units[] = {{"mm", 72 / 25.4f}, {"cm", 72 / 2.54f}, {"in", 72}, {"pt", 1}};
    const float margins = 72;
    size_t length = strcspn(page, "-");
    for (size_t i = 0; i < COUNT(sheets); i++) {
        WeftPoint inner = {sheets[i].size.x - margins, sheets[i].size.y - margins};
        *size = page[length] ? (WeftPoint){inner.y, inner.x} : inner;
        if (length == strlen(sheets[i].name) && !strncasecmp(page, sheets[i].name, length) &&
            (!page[length] || same_text(page + length, "-landscape")))
            return WEFT_OK;
    }
    char *end;
    float width = strtof(page, &end), height = *end == 'x' ? strtof(end + 1, &end) : 0;
    for (size_t i = 0; i < COUNT(units); i++) {
        *size = (WeftPoint){width * units[i].points, height * units[i].points};
        if (same_text(end, units[i].name) && width > 0 && height > 0 && isfinite(size->x + size->y))
            return WEFT_OK;
    }
    return error_set(
        error, WEFT_INVALID,
        "--page takes a3, a4, a5 or letter, perhaps with -landscape, or a size such as 170x110mm or 3.5x6in; not '%s'",
        page);
}

static WeftStatus fit(WeftPicture *picture, WeftPoint size, WeftError *error) {
    const double small_text = 10, legible_text = 5.5;
    double scale;
    TRY(weft_picture_fit(picture, size, &scale, error));
    if (scale * small_text < legible_text)
        say("note: on this page the text is only %.1f points high; fold more with --depth, or take a larger page",
            scale * small_text);
    return WEFT_OK;
}

static WeftStatus draw(Subject *s, const Texts *paths, WeftError *error) {
    int colouring, grouping;
    if (!output)
        return error_set(error, WEFT_INVALID, "name the picture with -o: a .dot, .svg, .png or .pdf file");
    TRY(choose("colour", colour, (const char *[]){"role", "time", "memory", "worker", "operator", NULL},
               &colouring, error));
    TRY(choose("cluster", cluster, (const char *[]){"scope", "phase", "virtual-graph", NULL}, &grouping,
               error));
    WeftPoint page_size = {0};
    if (page)
        TRY(read_page(&page_size, error));
    if (title && style.hides_title)
        return error_set(error, WEFT_INVALID, "--title and --no-title contradict each other");
    TRY(check_model_flags(paths, error));
    TRY(check_stage("stage", stage, error));
    TRY(check_stage("diff", earlier_stage, error));
    TRY(load_subject(s, paths, colouring == WEFT_COLOUR_BY_TIME || colouring == WEFT_COLOUR_BY_WORKER,
                     error));
    TRY(check_placements(s->graph, grouping, error));
    TRY(weft_view_new(s->graph,
                      &(WeftViewOptions){s->before, grouping, shows_constants, s->models[1], s->models[0]},
                      &s->view, error));
    TRY(view_add_history(s->view, &s->history, error));
    TRY(fold(s, error));
    AUTO_FREE char *old = title_of(paths->items[0]), *new = title_of(paths->items[paths->count - 1]);
    AUTO_FREE char *heading =
        title ? valid_utf8(title) : format_text(paths->count > 1 ? "%s → %s" : "%s", old, new);
    style.colouring = colouring, style.title = heading;
    TRY(weft_picture_new(s->view, &style, &s->picture, error));
    if (page)
        TRY(fit(s->picture, page_size, error));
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
    return status;
}

const Command dot_command = {
    "dot",
    "MODEL [NEWER]",
    "Draw a model or a recording, or what differs between two",
    "  weft dot model.onnx -o model.svg\n"
    "  weft dot bert.onnx -o layer.pdf --expand attention --colour time\n"
    "  weft dot model.onnx -o figure.pdf --page a4 --no-title\n"
    "  weft dot model.onnx -o training.svg --loss cross-entropy\n"
    "  weft dot model.onnx -o passes.png --diff bound --stage fused\n"
    "  weft dot old.onnx new.onnx -o changes.svg\n",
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
         "role, operator, memory, time or worker; time and worker run the model"},
        {"cluster", FLAG_TEXT, &cluster, "BY", "scope, phase or virtual-graph"},
        {"constants", FLAG_SWITCH, &shows_constants, NULL,
         "also draw the nodes that compute constants and shapes"},
        {"dark", FLAG_SWITCH, &style.is_dark, NULL, "for a dark background"},
        {"page", FLAG_TEXT, &page, "SIZE", "wrap and shrink it to fit: a4, letter, a4-landscape, 170x110mm"},
        {"sideways", FLAG_SWITCH, &style.is_sideways, NULL, "from left to right"},
        {"title", FLAG_TEXT, &title, "TEXT", "in place of the file's name"},
        {"no-title", FLAG_SWITCH, &style.hides_title, NULL, "leave out the title"},
        {"no-legend", FLAG_SWITCH, &style.hides_legend, NULL, "leave out the legend"},
        {0},
    },
    {&input_flags, &compile_flags, &schedule_flags, &memory_flags, &replica_flags, &loss_flags,
     &loss_setting_flags},
    dot,
};
