#include "model/history.h"

#include <math.h>

enum { PROFILED_RUNS = 16 };

void history_init(History *history) {
    *history = (History){g_ptr_array_new_with_free_func((GDestroyNotify)run_unref), .loss_stride = {1, 1}};
    for (int i = 0; i < 2; i++)
        history->losses[i] = g_array_new(FALSE, FALSE, sizeof(WeftLossEvent));
}

void history_clear(History *history) {
    g_ptr_array_unref(history->runs);
    for (int i = 0; i < 2; i++)
        g_array_unref(history->losses[i]);
}

Run *history_latest(const History *history) {
    return history->runs->len ? history->runs->pdata[history->runs->len - 1] : NULL;
}

static void forget_old_runs(GPtrArray *runs) {
    size_t spans = 0;
    guint kept = 0;
    for (; kept < MIN(runs->len, HISTORY_RUNS - 1) && spans < HISTORY_SPANS; kept++)
        spans += ((Run *)runs->pdata[runs->len - 1 - kept])->n_spans;
    g_ptr_array_remove_range(runs, 0, runs->len - kept);
}

/* ---- Losses ---- */

static void merge_loss(WeftLossEvent *into, const WeftLossEvent *next) {
    uint64_t steps = into->n_steps + next->n_steps;
    double share = (double)next->n_steps / (double)MAX(steps, 1);
    into->mean += (next->mean - into->mean) * share;
    if (isnan(into->gradient_norm))
        into->gradient_norm = next->gradient_norm;
    else if (!isnan(next->gradient_norm))
        into->gradient_norm += (next->gradient_norm - into->gradient_norm) * share;
    into->least = MIN(into->least, next->least), into->most = MAX(into->most, next->most);
    into->step = next->step, into->n_steps = steps;
    into->total_steps = next->total_steps, into->learning_rate = next->learning_rate;
    memcpy(into->figures, next->figures, sizeof into->figures);
}

static void add_loss(GArray *losses, uint64_t *stride, const WeftLossEvent *loss) {
    WeftLossEvent *points = (WeftLossEvent *)losses->data;
    if (losses->len && points[losses->len - 1].n_steps < *stride) {
        merge_loss(&points[losses->len - 1], loss);
        return;
    }
    if (losses->len == HISTORY_LOSSES) {
        for (guint i = 0; i < HISTORY_LOSSES / 2; i++) {
            points[i] = points[2 * i];
            merge_loss(&points[i], &points[2 * i + 1]);
        }
        g_array_set_size(losses, HISTORY_LOSSES / 2);
        *stride *= 2;
    }
    g_array_append_vals(losses, loss, 1);
}

static void keep_pace(History *history, const WeftEvent *event) {
    if (!history->losses[0]->len)
        history->first_step = event->loss.step, history->first_loss_ns = event->time_ns;
    history->last_loss_ns = event->time_ns;
}

const WeftLossEvent *history_last_loss(const History *history, bool is_held_out) {
    const GArray *losses = history->losses[is_held_out];
    return losses->len ? &g_array_index(losses, WeftLossEvent, losses->len - 1) : NULL;
}

double history_ns_left(const History *history) {
    const WeftLossEvent *last = history_last_loss(history, false);
    if (!last || last->step <= history->first_step || last->step >= last->total_steps ||
        history->last_loss_ns <= history->first_loss_ns)
        return -1;
    return (double)(history->last_loss_ns - history->first_loss_ns) /
           (double)(last->step - history->first_step) * (double)(last->total_steps - last->step);
}

void history_add(History *history, const WeftEvent *event) {
    Run *run = history_latest(history);
    if (run && event->kind == WEFT_EVENT_RUN_BEGIN && event->run.index == run->event.index) {
        run_begin_part(run, event->graph, &event->run);
    } else if (event->kind == WEFT_EVENT_RUN_BEGIN) {
        forget_old_runs(history->runs);
        g_ptr_array_add(history->runs, run_new(event->graph, &event->run));
    } else if (event->kind == WEFT_EVENT_LOSS) {
        int curve = event->loss.is_held_out;
        if (!curve)
            keep_pace(history, event);
        add_loss(history->losses[curve], &history->loss_stride[curve], &event->loss);
    } else if (event->kind == WEFT_EVENT_PAUSED) {
        history->paused_at_ns = event->time_ns;
    } else if (run && event->kind == WEFT_EVENT_RESUMED) {
        run->paused_ns += event->time_ns - history->paused_at_ns;
        history->first_loss_ns += event->time_ns - history->paused_at_ns;
    } else if (run && event->kind == WEFT_EVENT_SPANS) {
        run_add_spans(run, event->spans, event->n_spans);
    } else if (run && event->kind == WEFT_EVENT_RUN_END) {
        run_end_part(run, &event->run);
        history->peak_resident_bytes = MAX(history->peak_resident_bytes, event->run.peak_resident_bytes);
    }
}

void history_settle(History *history) {
    for (guint i = 0; i < history->runs->len; i++)
        if (!run_join(history->runs->pdata[i], history->runs))
            g_error("there is no memory left for the plans of a run"); /* as for any of GLib's own */
}

/* ---- Means ---- */

/* A job's first run also reads and packs the weights, and a stopped one is not whole. */
static GPtrArray *steady_runs(const History *history, const WeftGraph *plan) {
    GPtrArray *runs = g_ptr_array_new();
    for (guint i = history->runs->len; i-- > 0;) {
        Run *run = history->runs->pdata[i];
        if ((!plan || run->plan == plan) && run->is_finished && (run->event.index > 0 || !runs->len))
            g_ptr_array_add(runs, run);
    }
    return runs;
}

static int by_length(gconstpointer left, gconstpointer right) {
    uint64_t a = (*(Run *const *)left)->length_ns, b = (*(Run *const *)right)->length_ns;
    return (a > b) - (a < b);
}

Run *history_typical(const History *history) {
    g_autoptr(GPtrArray) runs = steady_runs(history, NULL);
    g_ptr_array_sort(runs, by_length);
    return runs->len ? runs->pdata[runs->len / 2] : history_latest(history);
}

static void add_lane(Profile *profile, Run *const runs[], unsigned lane) {
    const WeftGraph *plan = profile->plan;
    g_autofree double *task_ns = g_new0(double, plan->n_tasks);
    for (unsigned r = 0; r < profile->n_runs; r++)
        for (guint i = 0; lane < runs[r]->n_lanes && i < runs[r]->lanes[lane]->len; i++) {
            const WeftSpan *span = &g_array_index(runs[r]->lanes[lane], WeftSpan, i);
            task_ns[span->task] += (double)(span->end_ns - span->start_ns) / profile->n_runs;
        }
    for (int task = 0; task < plan->n_tasks; task++) {
        if (task_ns[task] == 0 || plan->tasks[task].node < 0)
            continue;
        WeftSpan mean = {.task = (uint32_t)task, .worker = lane, .end_ns = (uint64_t)task_ns[task]};
        g_array_append_val(profile->spans, mean);
        profile->node_ns[plan->tasks[task].node] += task_ns[task];
        profile->total_ns += task_ns[task];
    }
}

Profile *profile_new(const History *history, const Run *like) {
    const WeftGraph *plan = like->plan;
    g_autoptr(GPtrArray) runs = steady_runs(history, plan);
    if (!runs->len)
        g_ptr_array_add(runs, (gpointer)like);
    Profile *profile = g_new(Profile, 1);
    *profile = (Profile){weft_graph_retain(plan), g_array_new(FALSE, FALSE, sizeof(WeftSpan)),
                         g_new0(double, plan->n_nodes), g_new0(double, plan->n_nodes),
                         .n_runs = MIN(runs->len, PROFILED_RUNS)};
    for (unsigned lane = 0; lane < like->n_lanes; lane++)
        add_lane(profile, (Run *const *)runs->pdata, lane);
    for (const WeftGraphTask *task = plan->tasks; task < plan->tasks + plan->n_tasks; task++)
        if (task->node >= 0)
            profile->node_flops[task->node] += /* once for each trip of a loop */
                task->flops * like->tasks[task - plan->tasks].tiles_done / MAX(task->tiles, 1);
    return profile;
}

void profile_free(Profile *profile) {
    weft_graph_free(profile->plan);
    g_array_unref(profile->spans);
    g_free(profile->node_ns);
    g_free(profile->node_flops);
    g_free(profile);
}
