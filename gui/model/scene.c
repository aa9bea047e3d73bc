#include "model/scene.h"

#include "model/waits.h"

G_DEFINE_FINAL_TYPE(WeftScene, weft_scene, G_TYPE_OBJECT)

enum { FOCUS_RADIUS = 3 };

static guint changed_signal;

static int first_marked(const WeftDocument *document) {
    const Selection *selection = &document->selection;
    if (!selection->nodes->len || selection->group)
        return -1;
    g_autoptr(Kinship) kinship = kinship_new(selection->graph, document->graph);
    return *kinship_of(kinship, g_array_index(selection->nodes, int, 0));
}

int weft_scene_selected_node(const WeftScene *self) {
    return self->sheet && self->sheet->graph == self->document->graph ? first_marked(self->document) : -1;
}

/* ---- Folding ---- */

static char *key_of(const WeftGroup *group) {
    return g_strdup_printf("%s\n%s", group->path, group->name);
}

static void remember_foldings(WeftScene *self, const WeftView *view, const GArray *before) {
    const WeftGroup *group;
    for (int i = 1; (group = weft_view_group(view, i)); i++)
        if (group->folding != g_array_index(before, WeftFolding, i))
            g_hash_table_insert(self->foldings, key_of(group), GINT_TO_POINTER(group->folding));
}

static void fold_view(WeftScene *self, WeftView *view) {
    g_autoptr(GArray) before = g_array_new(FALSE, FALSE, sizeof(WeftFolding));
    const WeftGroup *group;
    for (int i = 0; (group = weft_view_group(view, i)); i++) {
        g_autofree char *key = key_of(group);
        gpointer folding;
        if (i > 0 && g_hash_table_lookup_extended(self->foldings, key, NULL, &folding))
            weft_view_fold(view, i, GPOINTER_TO_INT(folding));
        g_array_append_val(before, group->folding);
    }
    int node = first_marked(self->document);
    if (self->wish == REVEAL_SELECTION && node >= 0)
        weft_view_reveal(view, node);
    else if (self->wish == FOLD_ALL || self->wish == UNFOLD_ALL)
        weft_view_fold_to_depth(view, self->wish == FOLD_ALL ? 0 : -1);
    self->wish = KEEP_FOLDING;
    remember_foldings(self, view, before);
    weft_view_focus(view, self->is_focused ? node : -1, FOCUS_RADIUS);
}

/* ---- Laying out ---- */

static void lay_out_in_thread(GTask *task, gpointer self, gpointer sheet, GCancellable *unused) {
    WeftError cause;
    return_outcome(task, weft_picture_lay_out(((Sheet *)sheet)->picture, &cause), &cause);
}

static void on_laid_out(GObject *source, GAsyncResult *result, gpointer unused) {
    WeftScene *self = WEFT_SCENE(source);
    g_autoptr(GError) error = NULL;
    if (g_task_get_task_data(G_TASK(result)) != self->coming)
        return;
    g_autoptr(Sheet) other = g_steal_pointer(&self->coming);
    if (g_task_propagate_boolean(G_TASK(result), &error)) {
        g_debug("its subtitle is %s", other->picture->subtitle.text);
        Sheet *laid_out = other;
        other = self->sheet, self->sheet = laid_out;
        g_debug("showing %d boxes of the stage %s, for %s", laid_out->picture->n_boxes,
                laid_out->graph->stage, laid_out->graph->sizes);
    } else {
        weft_document_set_problem(self->document, "The graph cannot be laid out", error->message);
    }
    g_signal_emit(self, changed_signal, 0);
}

static bool needs_numbers(const WeftScene *self) {
    return self->colouring >= WEFT_COLOUR_BY_RANGE;
}

static const char *wanted_numbers(const WeftScene *self) {
    return self->colouring == WEFT_COLOUR_BY_ERROR ? self->against : "";
}

static bool has_numbers(const WeftScene *self) {
    const Question *numbers = &self->document->numbers;
    return needs_numbers(self) && numbers->answer && g_str_equal(numbers->subject, wanted_numbers(self));
}

static WeftStatus draw_sheet(WeftScene *self, WeftError *error) {
    const WeftDocument *document = self->document;
    const Profile *profile = document->profile;
    WeftView *view;
    WeftPicture *picture;
    WeftViewOptions options = {document->before, .shows_constants = self->shows_constants};
    WeftStatus status = weft_view_new(document->graph, &options, &view, error);
    if (status != WEFT_OK)
        return status;
    fold_view(self, view);
    bool needs_times = weft_colouring_needs_times(self->colouring);
    bool shows_path = self->colouring == WEFT_COLOUR_BY_CRITICAL_PATH;
    g_autofree WeftNodeTime *path =
        shows_path && document->run ? time_nodes(document->run, 0, &(uint64_t){0}) : NULL;
    bool has_times = shows_path ? path != NULL : profile != NULL;
    WeftPictureStyle style = {(needs_times && !has_times) || (needs_numbers(self) && !has_numbers(self))
                                  ? WEFT_COLOUR_BY_ROLE
                                  : self->colouring,
                              self->is_dark, document->title};
    if (path)
        status = weft_view_add_critical_path(view, document->run->plan, path, error);
    else if (needs_times && has_times)
        status = weft_view_add_spans(view, profile->plan, (const WeftSpan *)profile->spans->data,
                                     profile->spans->len, 1, error);
    if (has_numbers(self))
        status = weft_document_give_numbers(document, view, self->colouring, error);
    if (status == WEFT_OK && (status = weft_picture_new(view, &style, &picture, error)) == WEFT_OK)
        self->coming = sheet_new(document->graph, document->before, view, picture);
    else
        weft_view_free(view);
    if (status == WEFT_OK && has_numbers(self))
        self->coming->basis = weft_document_basis(document);
    return status;
}

static void drop_layout(WeftScene *self) {
    g_clear_handle_id(&self->idle, g_source_remove);
    if (self->coming)
        weft_picture_cancel(self->coming->picture);
    g_clear_pointer(&self->coming, sheet_unref);
}

static gboolean start_layout(gpointer data) {
    WeftScene *self = data;
    WeftError error;
    self->idle = 0;
    if (draw_sheet(self, &error) == WEFT_OK) {
        g_autoptr(GTask) task = g_task_new(self, NULL, on_laid_out, NULL);
        g_task_set_task_data(task, sheet_ref(self->coming), (GDestroyNotify)sheet_unref);
        g_task_run_in_thread(task, lay_out_in_thread);
    } else {
        weft_document_set_problem(self->document, "The graph cannot be drawn", error.message);
    }
    g_signal_emit(self, changed_signal, 0);
    return G_SOURCE_REMOVE;
}

static void redo(WeftScene *self) {
    drop_layout(self);
    if (self->document->graph)
        /* At any lower priority, a busy job's events could keep it waiting for good. */
        self->idle = g_idle_add_full(G_PRIORITY_DEFAULT, start_layout, self, NULL);
}

void weft_scene_cancel(WeftScene *self) {
    drop_layout(self);
    const WeftGroup *group;
    g_hash_table_remove_all(self->foldings);
    for (int i = 1; self->sheet && (group = weft_view_group(self->sheet->view, i)); i++)
        g_hash_table_insert(self->foldings, key_of(group), GINT_TO_POINTER(group->folding));
    g_signal_emit(self, changed_signal, 0);
}

bool weft_scene_is_busy(const WeftScene *self) {
    return self->idle || self->coming;
}

/* ---- Exporting ---- */

typedef struct {
    Sheet *sheet;
    char *path;
} Export;

static void export_free(gpointer data) {
    Export *export = data;
    g_clear_pointer(&export->sheet, sheet_unref);
    g_free(export->path);
    g_free(export);
}

static void export_in_thread(GTask *task, gpointer self, gpointer data, GCancellable *unused) {
    const Export *export = data;
    WeftError cause = {WEFT_INVALID, "there is no picture yet"};
    return_outcome(
        task, export->sheet ? weft_picture_save(export->sheet->picture, export->path, &cause) : cause.status,
        &cause);
}

void weft_scene_export_async(WeftScene *self, const char *path, GAsyncReadyCallback done, gpointer data) {
    g_autoptr(GTask) task = g_task_new(self, NULL, done, data);
    Export *export = g_new(Export, 1);
    *export = (Export){self->sheet ? sheet_ref(self->sheet) : NULL, g_strdup(path)};
    g_task_set_task_data(task, export, export_free);
    g_task_run_in_thread(task, export_in_thread);
}

bool weft_scene_export_finish(GAsyncResult *result, GError **error) {
    return g_task_propagate_boolean(G_TASK(result), error);
}

/* ---- What changes the picture ---- */

static bool hides_selection(const WeftScene *self) {
    int node = weft_scene_selected_node(self),
        box = node < 0 ? -1 : weft_picture_box_of(self->sheet->picture, node);
    return node >= 0 &&
           (self->is_focused || (box >= 0 && self->sheet->picture->boxes[box].kind == WEFT_BOX_GROUP));
}

static WeftColouring natural_colouring(const WeftDocument *document) {
    if (document->profile && !document->before)
        return WEFT_COLOUR_BY_TIME;
    return count_role(document->graph, WEFT_ROLE_BACKWARD) ? WEFT_COLOUR_BY_ROLE : WEFT_COLOUR_BY_OPERATOR;
}

static void follow(WeftScene *self, unsigned changes) {
    const WeftDocument *document = self->document;
    WeftColouring old = self->colouring;
    if (!self->has_chosen_colouring && changes & (CHANGED_GRAPH | CHANGED_PROFILE))
        self->colouring = natural_colouring(document);
    bool shows_times = weft_colouring_needs_times(self->colouring);
    bool must_reveal = changes & CHANGED_SELECTION && document->selection.node >= 0 &&
                       (weft_scene_is_busy(self) || hides_selection(self));
    if (must_reveal)
        self->wish = REVEAL_SELECTION;
    /* Newer times must not keep a slow layout from ever ending. */
    bool has_new_times = changes & CHANGED_PROFILE && shows_times && !(self->coming && document->feed);
    if (needs_numbers(self) && !document->numbers.subject && !document->feed) /* the inputs have changed */
        weft_document_ask_numbers(self->document, wanted_numbers(self));
    bool has_new_numbers = changes & CHANGED_NUMBERS && needs_numbers(self);
    if (must_reveal || has_new_times || has_new_numbers || old != self->colouring || changes & CHANGED_GRAPH)
        redo(self);
}

void weft_scene_set_colouring(WeftScene *self, WeftColouring colouring) {
    WeftDocument *document = self->document;
    const char *obstacle = colouring < WEFT_COLOUR_BY_RANGE ? NULL
                           : !document->model ? "They come from running the model, so open its file."
                           : colouring == WEFT_COLOUR_BY_GRADIENT && !document->recipe.trains
                               ? "A gradient needs a loss: give one with Train…"
                               : NULL;
    const Run *run = document->run;
    if (colouring == WEFT_COLOUR_BY_CRITICAL_PATH && run && run->is_finished) {
        g_autofree WeftNodeTime *path = time_nodes(run, 0, &(uint64_t){0});
        obstacle = path ? NULL : "A run with a loop, or of several ranks, has no critical path.";
    }
    if (obstacle)
        weft_document_set_problem(document, "There are no such numbers to colour by", obstacle);
    else
        self->colouring = colouring, self->has_chosen_colouring = true;
    if (needs_numbers(self))
        weft_document_ask_numbers(document, wanted_numbers(self));
    redo(self);
}

void weft_scene_colour_by_error(WeftScene *self, const char *against) {
    g_free(self->against);
    self->against = g_strdup(against);
    weft_scene_set_colouring(self, WEFT_COLOUR_BY_ERROR);
}

void weft_scene_set_dark(WeftScene *self, bool is_dark) {
    self->is_dark = is_dark;
    redo(self);
}

void weft_scene_show_constants(WeftScene *self, bool shows_constants) {
    self->shows_constants = shows_constants;
    redo(self);
}

void weft_scene_focus(WeftScene *self, bool is_focused) {
    self->is_focused = is_focused;
    redo(self);
}

void weft_scene_fold(WeftScene *self, int group, WeftFolding folding) {
    g_hash_table_insert(self->foldings, key_of(weft_view_group(self->sheet->view, group)),
                        GINT_TO_POINTER(folding));
    redo(self);
}

void weft_scene_fold_all(WeftScene *self, bool is_folded) {
    self->wish = is_folded ? FOLD_ALL : UNFOLD_ALL;
    redo(self);
}

/* ---- The object ---- */

WeftScene *weft_scene_new(WeftDocument *document, bool is_dark) {
    WeftScene *self = g_object_new(WEFT_TYPE_SCENE, NULL);
    self->document = g_object_ref(document), self->is_dark = is_dark;
    weft_document_follow(document, G_CALLBACK(follow), self);
    return self;
}

static void weft_scene_finalize(GObject *object) {
    WeftScene *self = WEFT_SCENE(object);
    drop_layout(self);
    g_clear_pointer(&self->sheet, sheet_unref);
    g_free(self->against);
    g_hash_table_unref(self->foldings);
    g_object_unref(self->document);
    G_OBJECT_CLASS(weft_scene_parent_class)->finalize(object);
}

static void weft_scene_class_init(WeftSceneClass *klass) {
    G_OBJECT_CLASS(klass)->finalize = weft_scene_finalize;
    changed_signal =
        g_signal_new("changed", WEFT_TYPE_SCENE, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL, G_TYPE_NONE, 0);
}

static void weft_scene_init(WeftScene *self) {
    self->against = g_strdup("bf16");
    self->foldings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}
