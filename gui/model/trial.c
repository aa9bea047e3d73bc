/* What a job would need and cost under other settings. One plan is made at a time, and then that of the
 * latest settings, so a slider can be dragged as fast as one likes. */
#include "model/document.h"

void weft_document_forget_trial(WeftDocument *self) {
    g_cancellable_cancel(self->trial.running);
    g_clear_object(&self->trial.running);
    g_clear_pointer(&self->trial.problem, g_free);
    self->trial.is_outdated = false;
    self->changes |= CHANGED_TRIAL;
}

static void on_planned(GObject *source, GAsyncResult *result, gpointer unused) {
    WeftDocument *self = WEFT_DOCUMENT(source);
    g_autoptr(GError) error = NULL;
    self->pending--;
    if (g_task_get_cancellable(G_TASK(result)) != self->trial.running)
        return;
    g_autoptr(Answer) answer = errand_finish(result, &error);
    bool is_outdated = self->trial.is_outdated;
    weft_document_forget_trial(self);
    if (answer) {
        weft_document_show_plan(self, answer->plan);
    } else {
        const char *after_path = strstr(error->message, self->path);
        after_path = after_path ? after_path + strlen(self->path) : error->message;
        self->trial.problem = g_strdup(after_path + strspn(after_path, ": "));
    }
    if (is_outdated)
        weft_document_try_plan(self);
    weft_document_announce(self, 0);
    g_autofree char *cost = weft_document_plan_cost(self);
    g_debug("%s: %s", is_outdated ? "outdated" : "planned", cost);
}

void weft_document_try_plan(WeftDocument *self) {
    if (self->feed || self->is_closed)
        return;
    self->trial.is_outdated = self->trial.running != NULL;
    if (!self->trial.running) {
        self->pending++;
        errand_start_plan(self, &self->recipe, self->path, self->trial.running = g_cancellable_new(),
                          on_planned, NULL);
    }
    weft_document_announce(self, CHANGED_TRIAL);
}

char *weft_document_plan_cost(const WeftDocument *self) {
    const WeftGraph *plan = self->plan;
    if (self->trial.problem)
        return g_strdup_printf("%c%s", g_ascii_toupper(*self->trial.problem),
                               self->trial.problem + (*self->trial.problem != '\0'));
    if (!plan || !plan->needed_bytes)
        return g_strdup(plan ? "Its shapes depend on data, so the cost is known only from a run" : "");
    uint64_t recomputed = 0;
    for (int n = 0; n < plan->n_nodes; n++)
        recomputed += weft_node_is_recomputed(&plan->nodes[n]);
    GString *text = g_string_new(NULL);
    g_string_printf(text, "Needs %s", phrase_bytes((double)plan->needed_bytes).text);
    if (plan->extra_work > 0)
        g_string_append_printf(text, " · %.0f%% more work", 100 * plan->extra_work);
    if (plan->workers > 1 && plan->speedup > 0)
        g_string_append_printf(text, " · %.1f× one worker", plan->speedup);
    if (recomputed)
        g_string_append_printf(text, " · recomputes %s", phrase_count(recomputed, "nodes").text);
    if (plan->moved_bytes)
        g_string_append_printf(text, " · moves %s", phrase_bytes((double)plan->moved_bytes).text);
    return g_string_free(text, FALSE);
}
