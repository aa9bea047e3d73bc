/* A document's job: starting it, steering it, and choosing which of its runs to show. */
#include "model/document.h"
#include "model/phrase.h"
#include "model/stages.h"

enum {
    LOG_BYTES = 1 << 16,
    SLOW_RUN_US = 250000,  /* a run that lasts this long is shown while it happens */
    RUN_STAYS_US = 700000, /* quicker ones replace each other at a pace that the eye can follow */
    PROFILE_STAYS_US = 5000000,
};

static void set_state(WeftDocument *self, JobState state) {
    if (state == self->state)
        return;
    self->state = state;
    self->changes |= CHANGED_JOB;
    g_autofree char *status = weft_document_status(self);
    g_debug("job: %s", status);
}

static void send(WeftDocument *self, WeftCommandKind kind, const char *name) {
    if (self->feed && !self->is_recording)
        feed_send(self->feed, &(WeftCommand){kind, name});
}

/* ---- The run that is shown ---- */

static void show_run(WeftDocument *self, Run *run) {
    if (run == self->run)
        return;
    if (run && !self->run)
        self->tint = count_role(run->plan, WEFT_ROLE_BACKWARD) ? TINT_BY_ROLE : TINT_BY_OPERATOR;
    g_clear_pointer(&self->run, run_unref);
    self->run = run ? run_ref(run) : NULL;
    self->run_shown_at = g_get_monotonic_time();
    self->playhead_ns = -1;
    self->changes |= CHANGED_RUN | CHANGED_PLAYHEAD;
}

static void take_profile(WeftDocument *self) {
    g_clear_pointer(&self->profile, profile_free);
    self->profile = self->run && self->run->n_spans ? profile_new(&self->history, self->run) : NULL;
    self->profiled_at = g_get_monotonic_time();
    self->changes |= CHANGED_PROFILE;
}

/* A job that is asked to pause does so before a run, of which there is nothing to see yet. */
static Run *paused_run(const WeftDocument *self) {
    GPtrArray *runs = self->history.runs;
    Run *latest = history_latest(&self->history);
    return !latest->n_spans && runs->len > 1 ? runs->pdata[runs->len - 2] : latest;
}

static void keep_up(WeftDocument *self) {
    GPtrArray *runs = self->history.runs;
    if (!runs->len || !self->follows_job || self->is_recording)
        return;
    Run *latest = history_latest(&self->history), *whole = latest->is_finished ? latest
                                                           : runs->len > 1     ? runs->pdata[runs->len - 2]
                                                                               : NULL;
    gint64 now = g_get_monotonic_time();
    if (self->state == JOB_PAUSED)
        show_run(self, paused_run(self));
    else if (!latest->is_finished && now - self->run_seen_at > SLOW_RUN_US)
        show_run(self, latest);
    else if (whole && (!self->run || (self->run != latest && now - self->run_shown_at > RUN_STAYS_US)))
        show_run(self, whole);
    if (self->run && self->run->event.index > 0 &&
        (!self->profile || now - self->profiled_at > PROFILE_STAYS_US) && self->state == JOB_RUNNING)
        take_profile(self);
}

static void show_run_at(WeftDocument *self, int index) {
    GPtrArray *runs = self->history.runs;
    self->follows_job = index >= (int)runs->len;
    if (runs->len)
        show_run(self, runs->pdata[CLAMP(index, 0, (int)runs->len - 1)]);
    if (self->run && self->profile && self->profile->plan != self->run->plan)
        take_profile(self);
    weft_document_announce(self, 0);
}

void weft_document_turn_run(WeftDocument *self, int direction) {
    guint at;
    show_run_at(self, g_ptr_array_find(self->history.runs, self->run, &at) ? (int)at + direction : 0);
}

void weft_document_show_step(WeftDocument *self, double step) {
    GPtrArray *runs = self->history.runs;
    guint index = 0;
    while (index + 1 < runs->len && (double)((Run *)runs->pdata[index])->event.step + 1.5 < step)
        index++;
    show_run_at(self, (int)index);
}

void weft_document_set_playhead(WeftDocument *self, double ns) {
    self->playhead_ns = self->run ? MIN(ns, (double)self->run->length_ns) : -1;
    self->follows_job = self->playhead_ns < 0;
    weft_document_announce(self, CHANGED_PLAYHEAD);
}

double weft_document_moment(const WeftDocument *self) {
    bool is_under_way = self->run && (!self->run->is_finished || self->state == JOB_FAILED) &&
                        self->run == history_latest(&self->history);
    return self->playhead_ns < 0 && is_under_way ? (double)self->run->length_ns : self->playhead_ns;
}

/* ---- Events ---- */

static void on_output(gpointer context, const char *text) {
    WeftDocument *self = context;
    GString *log = g_string_append(self->log, text);
    if (log->len > LOG_BYTES)
        g_string_erase(log, 0, g_utf8_find_next_char(log->str + log->len - LOG_BYTES / 2, NULL) - log->str);
    self->changes |= CHANGED_LOG;
}

static void greet_job(WeftDocument *self, const WeftJobEvent *job) {
    if (!self->command)
        self->command = g_utf8_make_valid(job->command, -1);
    GHashTableIter each;
    g_hash_table_iter_init(&each, self->breakpoints);
    for (gpointer name; g_hash_table_iter_next(&each, &name, NULL);)
        send(self, WEFT_COMMAND_BREAK_AT, name);
    if (self->stops_on_nan)
        send(self, WEFT_COMMAND_BREAK_ON_NAN, NULL);
    if (self->model && !self->starts_paused)
        send(self, WEFT_COMMAND_CONTINUE, NULL);
    self->changes |= CHANGED_LOG;
}

static void add_stage(WeftDocument *self, const WeftGraph *graph) {
    GPtrArray *stages = self->stages;
    int stage = weft_stage_index(graph->stage);
    while (stages->len && weft_stage_index(((WeftGraph *)stages->pdata[stages->len - 1])->stage) >= stage)
        g_ptr_array_remove_index(stages, stages->len - 1);
    stages_add(stages, graph);
    self->changes |= CHANGED_STAGES;
}

static void take_pause(WeftDocument *self, const WeftEvent *event) {
    /* The job waited for us, and our word to go on is on its way. */
    if (self->model && !self->starts_paused && event->run.index == 0 && event->pause.node < 0)
        return;
    if (self->debugs_one_run && event->run.index > 0) {
        send(self, WEFT_COMMAND_CONTINUE, NULL);
        return;
    }
    history_settle(&self->history);
    const Run *run = history_latest(&self->history);
    self->pause = event->pause;
    self->pause.node += self->pause.node < 0 ? 0 : run->part.node;
    self->pause.steps_done += run->part.task;
    self->follows_job = true;
    show_run(self, paused_run(self));
    set_state(self, JOB_PAUSED);
    weft_document_announce(self, 0);
    weft_document_select(self, run->plan, self->pause.node, -1);
}

static void on_event(gpointer context, const WeftEvent *event) {
    WeftDocument *self = context;
    history_add(&self->history, event);
    switch (event->kind) {
    case WEFT_EVENT_JOB:
        greet_job(self, &event->job);
        break;
    case WEFT_EVENT_GRAPH:
        add_stage(self, event->graph);
        break;
    case WEFT_EVENT_RUN_BEGIN:
        if (self->state == JOB_STARTING)
            add_stage(self, event->graph);
        if (history_latest(&self->history)->event.start_ns == event->run.start_ns)
            self->run_seen_at = g_get_monotonic_time();
        set_state(self, JOB_RUNNING);
        break;
    case WEFT_EVENT_SPANS:
    case WEFT_EVENT_RUN_END:
        self->changes |= self->run == history_latest(&self->history) ? CHANGED_RUN : 0;
        break;
    case WEFT_EVENT_LOSS:
        self->changes |= CHANGED_LOSS;
        break;
    case WEFT_EVENT_TENSOR:
        weft_document_take_tensor(self, &event->tensor);
        break;
    case WEFT_EVENT_PAUSED:
        if (!self->is_recording)
            take_pause(self, event);
        break;
    case WEFT_EVENT_RESUMED:
        set_state(self, JOB_RUNNING);
        break;
    default:
        break;
    }
}

/* The stage "planned" begins as the first plan of a run, and becomes all of them once a run has ended. */
static void complete_plan(WeftDocument *self) {
    const WeftGraph *last = self->stages->len ? self->stages->pdata[self->stages->len - 1] : NULL;
    const Run *run = self->run;
    if (run && run->is_finished && run->parts->len > 1 && last && last->is_partial)
        add_stage(self, run->plan);
}

static void on_slice_done(gpointer context) {
    WeftDocument *self = context;
    history_settle(&self->history);
    keep_up(self);
    complete_plan(self);
    weft_document_announce(self, 0);
}

static void on_end(gpointer context, const char *failure) {
    WeftDocument *self = context;
    g_clear_pointer(&self->feed, feed_free);
    if (self->follows_job)
        show_run(self, failure ? history_latest(&self->history) : history_typical(&self->history));
    complete_plan(self);
    take_profile(self);
    set_state(self, failure ? JOB_FAILED : self->is_stopping ? JOB_STOPPED : JOB_DONE);
    if (failure)
        weft_document_set_problem(
            self, self->is_recording ? "The recorded job did not finish" : "The job failed", failure);
    weft_document_read_contents(self, 0);
}

static const FeedListener listener = {on_event, on_output, on_slice_done, on_end};

/* ---- Starting and steering ---- */

bool weft_document_attach(WeftDocument *self, GError **error) {
    self->feed = feed_open(self->path, &listener, self, error);
    self->state = JOB_STARTING, self->follows_job = true;
    return self->feed;
}

void weft_document_forget_job(WeftDocument *self) {
    g_clear_pointer(&self->feed, feed_free);
    g_clear_pointer(&self->command, g_free);
    history_clear(&self->history);
    history_init(&self->history);
    g_hash_table_remove_all(self->watched);
    weft_document_forget_answers(self);
    weft_document_forget_trial(self);
    g_string_truncate(self->log, 0);
    show_run(self, NULL);
    take_profile(self);
    self->follows_job = true, self->is_stopping = false;
    self->changes |= CHANGED_LOSS | CHANGED_LOG;
}

void weft_document_show_plan(WeftDocument *self, const WeftGraph *plan) {
    GPtrArray *stages = self->stages;
    show_run(self, NULL);
    take_profile(self);
    g_ptr_array_set_size(self->history.runs, 0);
    self->history.peak_resident_bytes = 0;
    add_stage(self, plan);
    if (stages->len > 1 && g_str_equal(((WeftGraph *)stages->pdata[stages->len - 2])->stage, "final"))
        g_ptr_array_remove_index(stages, stages->len - 2); /* it has the old plan's spills */
    self->changes |= CHANGED_JOB;
}

bool weft_document_debugs(const WeftDocument *self) {
    return self->stops_on_nan || g_hash_table_size(self->breakpoints);
}

void weft_document_start(WeftDocument *self, bool starts_paused) {
    g_autoptr(GError) error = NULL;
    bool debugs = starts_paused || weft_document_debugs(self);
    g_auto(GStrv) command = recipe_command(&self->recipe, self->path, debugs, &error);
    weft_document_forget_job(self);
    weft_document_read_dims(self);
    self->starts_paused = starts_paused;
    self->debugs_one_run = debugs && !self->recipe.trains && !self->recipe.values[SETTING_SECONDS];
    if (command) {
        self->command = command_line_of(command);
        self->feed = feed_start(command, &listener, self, &error);
    }
    set_state(self, error ? JOB_FAILED : JOB_STARTING);
    weft_document_set_problem(self, error ? "The job could not start" : NULL, error ? error->message : NULL);
}

void weft_document_command(WeftDocument *self, WeftCommandKind kind) {
    self->is_stopping |= kind == WEFT_COMMAND_STOP;
    if (kind == WEFT_COMMAND_STOP && self->feed)
        feed_stop(self->feed);
    else
        send(self, kind, NULL);
}

void weft_document_toggle_breakpoint(WeftDocument *self, const char *node) {
    bool was_set = g_hash_table_remove(self->breakpoints, node);
    if (!was_set)
        g_hash_table_add(self->breakpoints, g_strdup(node));
    send(self, was_set ? WEFT_COMMAND_CLEAR_BREAK : WEFT_COMMAND_BREAK_AT, node);
    weft_document_announce(self, CHANGED_JOB);
}

void weft_document_stop_on_nan(WeftDocument *self, bool stops) {
    self->stops_on_nan = stops;
    send(self, stops ? WEFT_COMMAND_BREAK_ON_NAN : WEFT_COMMAND_CLEAR_NAN, NULL);
    weft_document_announce(self, CHANGED_JOB);
}

/* ---- In words ---- */

static char *pause_status(const WeftDocument *self) {
    const WeftPauseEvent *pause = &self->pause;
    const WeftGraph *plan = history_latest(&self->history)->plan;
    if (pause->node < 0)
        return g_strdup(history_latest(&self->history)->n_spans ? "Paused between two plans"
                                                                : "Paused before the first node");
    const WeftGraphNode *node = &plan->nodes[pause->node];
    return g_strdup_printf("%s %s · task %d of %d",
                           pause->reason == WEFT_PAUSE_NAN ? "First NaN in" : "Paused after",
                           *node->name ? node->name : node->type, pause->steps_done, plan->n_tasks);
}

char *weft_document_status(const WeftDocument *self) {
    static const char *const verbs[] = {"", "Starting…", "Running", "", "Finished", "Stopped", "Failed"};
    if (self->state == JOB_PAUSED)
        return pause_status(self);
    if (self->state == JOB_NONE) {
        const WeftModelSummary *model = weft_model_summary(self->model);
        Phrase nodes = phrase_count(model->n_nodes, "nodes");
        if (model->initializer_bytes < sizeof(float) * model->initializer_elements) /* they may be packed */
            return g_strdup_printf("%s · %s of weights", nodes.text,
                                   phrase_bytes((double)model->initializer_bytes).text);
        return g_strdup_printf("%s · %s", nodes.text,
                               phrase_count(model->initializer_elements, "parameters").text);
    }
    const WeftLossEvent *last = history_last_loss(&self->history, false);
    bool trains = last && self->state == JOB_RUNNING && !self->is_recording;
    GString *status = g_string_new(self->is_recording ? "Recording"
                                   : trains           ? "Training"
                                                      : verbs[self->state]);
    if (last) {
        g_string_append_printf(status, " · step %s", phrase_count(last->step, "").text);
        if (last->total_steps)
            g_string_append_printf(status, " of %s", phrase_count(last->total_steps, "").text);
        g_string_append_printf(status, " · loss %.4g", last->mean);
    }
    if (trains && history_ns_left(&self->history) >= 0)
        g_string_append_printf(status, " · %s left", phrase_wait(history_ns_left(&self->history)).text);
    if (self->run && self->run->is_finished && self->state != JOB_FAILED)
        g_string_append_printf(status, " · %s a %s", phrase_duration((double)self->run->length_ns).text,
                               self->run->n_ranks > 1 ? "step" : "run");
    return g_string_free(status, FALSE);
}
