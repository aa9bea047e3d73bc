#include "model/document.h"

#include "model/stages.h"
#include <sys/stat.h>
#include <weft/operator.h>

G_DEFINE_FINAL_TYPE(WeftDocument, weft_document, G_TYPE_OBJECT)

static guint changed_signal;

/* ---- Announcing ---- */

static const WeftGraph *stage_at(const WeftDocument *self, int index) {
    return index >= 0 && index < (int)self->stages->len ? self->stages->pdata[index] : NULL;
}

/* The model as written; or, if a job has made them, with its backward pass and its collectives. */
static int natural_stage(const WeftDocument *self) {
    int chosen = 0;
    for (int i = 0; stage_at(self, i); i++)
        if (g_str_equal(stage_at(self, i)->stage, "differentiated"))
            chosen = i;
    int collectives = count_role(stage_at(self, chosen), WEFT_ROLE_COLLECTIVE);
    for (int i = chosen + 1; stage_at(self, i); i++)
        if (count_role(stage_at(self, i), WEFT_ROLE_COLLECTIVE) > collectives)
            return i;
    return chosen;
}

static int latest_stage_up_to(const WeftDocument *self, const char *wanted) {
    int chosen = 0;
    while (stage_at(self, chosen + 1) &&
           weft_stage_index(stage_at(self, chosen + 1)->stage) <= weft_stage_index(wanted))
        chosen++;
    return chosen;
}

static void choose_graph(WeftDocument *self) {
    int chosen = self->wanted_stage ? latest_stage_up_to(self, self->wanted_stage) : natural_stage(self);
    if (hold_graph(&self->graph, stage_at(self, chosen)))
        self->changes |= CHANGED_GRAPH;
    if (hold_graph(&self->before, self->marks_changes ? stage_at(self, chosen - 1) : NULL))
        self->changes |= CHANGED_GRAPH;
}

static bool choose_plan(WeftDocument *self) {
    const WeftGraph *last = stage_at(self, (int)self->stages->len - 1);
    return hold_graph(&self->plan, self->run ? self->run->plan : last && last->n_tasks ? last : NULL);
}

void weft_document_announce(WeftDocument *self, unsigned changes) {
    self->changes |= changes;
    if (self->changes & CHANGED_STAGES)
        choose_graph(self);
    bool has_new_plan = choose_plan(self);
    self->changes |= has_new_plan ? CHANGED_RUN : 0;
    if (has_new_plan || self->changes & CHANGED_GRAPH) {
        g_clear_pointer(&self->plan_to_graph, kinship_free);
        self->plan_to_graph = self->plan && self->graph ? kinship_new(self->plan, self->graph) : NULL;
    }
    if (has_new_plan || self->changes & (CHANGED_GRAPH | CHANGED_SELECTION))
        weft_document_mark_selection(self);
    changes = self->changes;
    self->changes = 0;
    if (changes && !self->is_closed)
        g_signal_emit(self, changed_signal, 0, changes);
}

void weft_document_follow(WeftDocument *self, GCallback follow, gpointer view) {
    g_signal_connect_object(self, "changed", follow, view, G_CONNECT_SWAPPED);
    ((void (*)(gpointer, unsigned))follow)(view, CHANGED_ALL);
}

void weft_document_show_stage(WeftDocument *self, const char *stage) {
    g_free(self->wanted_stage);
    self->wanted_stage = g_strdup(stage);
    choose_graph(self);
    weft_document_announce(self, 0);
}

void weft_document_mark_changes(WeftDocument *self, bool marks_changes) {
    self->marks_changes = marks_changes;
    choose_graph(self);
    weft_document_announce(self, 0);
}

void weft_document_set_problem(WeftDocument *self, const char *title, const char *problem) {
    g_free(self->problem_title);
    g_free(self->problem);
    self->problem_title = g_strdup(title);
    self->problem = problem ? g_utf8_make_valid(problem, -1) : NULL;
    weft_document_announce(self, CHANGED_JOB);
}

/* ---- Opening ---- */

typedef struct {
    GStrv dims;
    unsigned serial;
    GPtrArray *stages;
    WeftError obstacle;
} Compiled;

static Compiled *compiled_new(WeftDocument *self) {
    Compiled *compiled = g_new0(Compiled, 1);
    compiled->dims = g_strdupv(self->dims), compiled->serial = ++self->stages_asked;
    compiled->stages = graph_array_new();
    return compiled;
}

static void compiled_free(gpointer data) {
    g_ptr_array_unref(((Compiled *)data)->stages);
    g_strfreev(((Compiled *)data)->dims);
    g_free(data);
}

static void adopt(WeftDocument *self, Compiled *compiled) {
    if (compiled->stages->len && g_str_equal(((WeftGraph *)compiled->stages->pdata[0])->stage, "imported"))
        g_ptr_array_set_size(self->stages, 0);
    for (guint i = 0; i < compiled->stages->len; i++)
        g_ptr_array_add(self->stages, (gpointer)weft_graph_retain(compiled->stages->pdata[i]));
    if (compiled->obstacle.status != WEFT_OK)
        weft_document_set_problem(self, "This model can be looked at, but not run as it is",
                                  compiled->obstacle.message);
    weft_document_announce(self, CHANGED_STAGES);
}

static void compile_in_thread(GTask *task, gpointer source, gpointer data, GCancellable *unused) {
    const WeftDocument *self = source;
    Compiled *compiled = data;
    compiled->obstacle.status =
        stages_compile(self->model, compiled->dims, compiled->stages, &compiled->obstacle);
    g_task_return_boolean(task, TRUE);
}

/* A job that has started meanwhile brings its own stages. */
static void on_compiled(GObject *source, GAsyncResult *result, gpointer unused) {
    WeftDocument *self = WEFT_DOCUMENT(source);
    self->pending--;
    Compiled *compiled = g_task_get_task_data(G_TASK(result));
    if (self->state != JOB_NONE || compiled->serial != self->stages_asked)
        return;
    adopt(self, compiled);
    const Recipe *recipe = &self->recipe; /* those stages know nothing of these settings */
    if (!self->problem &&
        (recipe->trains || recipe->values[SETTING_MEMORY_LIMIT] || recipe->values[SETTING_THREADS]))
        weft_document_try_plan(self);
}

static WeftStatus load_model(WeftDocument *self, WeftError *error) {
    const char *named = self->recipe.values[SETTING_OPERATORS];
    g_auto(GStrv) libraries = named ? setting_words(SETTING_OPERATORS, named, NULL) : NULL;
    WeftModel *plain = NULL;
    WeftOptions *options = NULL;
    WeftStatus status = weft_model_load(self->path, &plain, error);
    if (status == WEFT_OK)
        status = weft_options_new(&options, error);
    for (char **library = libraries; options && library && *library; library++)
        weft_options_load_operators(options, *library);
    if (status == WEFT_OK)
        status = weft_model_with_operators(plain, options, &self->model, error);
    weft_options_free(options);
    weft_model_free(plain);
    return status;
}

static void load_in_thread(GTask *task, gpointer source, gpointer data, GCancellable *unused) {
    WeftDocument *self = source;
    Compiled *compiled = data;
    WeftError cause;
    WeftStatus status = weft_is_event_stream(self->path) ? WEFT_OK : load_model(self, &cause);
    if (self->model)
        status = stages_import(self->model, compiled->dims, compiled->stages, &compiled->obstacle, &cause);
    return_outcome(task, status, &cause);
}

static void work_in_thread(WeftDocument *self, GTaskThreadFunc work, GAsyncReadyCallback done,
                           gpointer data) {
    g_autoptr(GTask) task = g_task_new(self, NULL, done, data);
    g_task_set_task_data(task, compiled_new(self), compiled_free);
    g_task_run_in_thread(task, work);
}

void weft_document_read_dims(WeftDocument *self) {
    g_clear_pointer(&self->dims, g_strfreev);
    if (self->recipe.values[SETTING_DIM])
        g_shell_parse_argv(self->recipe.values[SETTING_DIM], NULL, &self->dims, NULL);
}

static void restage_in_thread(GTask *task, gpointer source, gpointer data, GCancellable *unused) {
    const WeftDocument *self = source;
    Compiled *compiled = data;
    WeftError cause;
    if (stages_import(self->model, compiled->dims, compiled->stages, &compiled->obstacle, &cause) != WEFT_OK)
        compiled->obstacle = cause;
    if (compiled->obstacle.status == WEFT_OK)
        compile_in_thread(task, source, data, unused);
    else
        g_task_return_boolean(task, TRUE);
}

void weft_document_set_dimension(WeftDocument *self, const char *name, int64_t size) {
    g_autofree char *setting = g_strdup_printf("%s=%" G_GINT64_FORMAT, name, size);
    recipe_set(&self->recipe, SETTING_DIM, NULL);
    for (char **other = self->dims; other && *other; other++)
        if (size_given((char *[]){*other, NULL}, name) < 0)
            recipe_append(&self->recipe, SETTING_DIM, *other);
    if (size >= 0)
        recipe_append(&self->recipe, SETTING_DIM, setting);
    weft_document_read_dims(self);
    weft_document_forget_job(self);
    self->state = JOB_NONE;
    self->pending++;
    work_in_thread(self, restage_in_thread, on_compiled, NULL);
    weft_document_select(self, NULL, -1, -1);
    weft_document_set_problem(self, NULL, NULL);
}

/* Exporters call every file model.onnx, and leave the naming to its folder. */
char *title_of_path(const char *path) {
    g_autofree char *name = g_filename_display_basename(path), *folder = g_path_get_dirname(path);
    g_autofree char *folder_name = g_filename_display_basename(folder);
    return g_str_equal(name, "model.onnx") ? g_build_filename(folder_name, name, NULL)
                                           : g_steal_pointer(&name);
}

void weft_document_open_async(const char *path, const Recipe *recipe, GAsyncReadyCallback done,
                              gpointer data) {
    g_autoptr(WeftDocument) self = g_object_new(WEFT_TYPE_DOCUMENT, NULL);
    struct stat status;
    self->path = g_canonicalize_filename(path, NULL);
    self->title = title_of_path(self->path);
    self->is_recording = stat(path, &status) == 0 && S_ISREG(status.st_mode) && weft_is_event_stream(path);
    if (recipe)
        recipe_copy(&self->recipe, recipe);
    weft_document_read_dims(self);
    work_in_thread(self, load_in_thread, done, data);
}

WeftDocument *weft_document_open_finish(GAsyncResult *result, GError **error) {
    WeftDocument *self = g_task_get_source_object(G_TASK(result));
    if (!g_task_propagate_boolean(G_TASK(result), error) ||
        (!self->model && !weft_document_attach(self, error)))
        return NULL;
    adopt(self, g_task_get_task_data(G_TASK(result)));
    if (self->model && !self->problem) {
        self->pending++;
        work_in_thread(self, compile_in_thread, on_compiled, NULL);
    }
    return g_object_ref(self);
}

void weft_document_close(WeftDocument *self) {
    g_clear_pointer(&self->feed, feed_free);
    weft_document_forget_answers(self);
    weft_document_forget_trial(self);
    self->is_closed = true;
}

/* ---- The object ---- */

static void weft_document_finalize(GObject *object) {
    WeftDocument *self = WEFT_DOCUMENT(object);
    g_clear_pointer(&self->feed, feed_free);
    g_clear_pointer(&self->run, run_unref);
    g_clear_pointer(&self->profile, profile_free);
    g_clear_pointer(&self->plan_to_graph, kinship_free);
    weft_document_forget_answers(self);
    weft_document_forget_trial(self);
    history_clear(&self->history);
    g_ptr_array_unref(self->rivals);
    recipe_clear(&self->recipe);
    const WeftGraph *graphs[] = {self->graph, self->before, self->plan, self->selection.graph,
                                 self->contents.graph};
    for (size_t i = 0; i < G_N_ELEMENTS(graphs); i++)
        weft_graph_free(graphs[i]);
    void *blocks[] = {self->path,
                      self->title,
                      self->problem_title,
                      self->problem,
                      self->wanted_stage,
                      self->command,
                      self->contents.problem,
                      self->selection.group,
                      self->selection.in_graph,
                      self->selection.in_plan};
    for (size_t i = 0; i < G_N_ELEMENTS(blocks); i++)
        g_free(blocks[i]);
    g_strfreev(self->dims);
    g_array_unref(self->selection.nodes);
    g_ptr_array_unref(self->stages);
    g_hash_table_unref(self->watched);
    g_hash_table_unref(self->breakpoints);
    g_string_free(self->log, TRUE);
    weft_model_free(self->model);
    G_OBJECT_CLASS(weft_document_parent_class)->finalize(object);
}

static void weft_document_class_init(WeftDocumentClass *klass) {
    G_OBJECT_CLASS(klass)->finalize = weft_document_finalize;
    changed_signal = g_signal_new("changed", WEFT_TYPE_DOCUMENT, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL,
                                  G_TYPE_NONE, 1, G_TYPE_UINT);
}

static void weft_document_init(WeftDocument *self) {
    self->stages = graph_array_new();
    self->selection = (Selection){.node = -1, .value = -1, .nodes = g_array_new(FALSE, FALSE, sizeof(int))};
    self->contents.value = -1;
    self->watched = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    self->breakpoints = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    self->log = g_string_new(NULL);
    self->playhead_ns = -1;
    history_init(&self->history);
    self->rivals = g_ptr_array_new_with_free_func(rival_free);
}
