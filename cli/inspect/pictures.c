#include "inspect/pictures.h"

#include <stdlib.h>

bool has_role(const WeftGraph *graph, WeftRole role) {
    for (int n = 0; graph && n < graph->n_nodes; n++)
        if (graph->nodes[n].role == role)
            return true;
    return false;
}

const WeftGraph *history_main_graph(const History *history) {
    const WeftGraph *distributed = history_stage(history, "distributed");
    const WeftGraph *differentiated = history_stage(history, "differentiated");
    if (has_role(distributed, WEFT_ROLE_COLLECTIVE))
        return distributed;
    return has_role(differentiated, WEFT_ROLE_BACKWARD) ? differentiated : history_stage(history, "imported");
}

/* A worker's time in a task is summed here first, since the view looks up every node on each call. */
static WeftStatus add_plan(WeftView *view, const History *history, const WeftGraph *plan, WeftError *error) {
    size_t tasks = (size_t)plan->n_tasks, workers = 0;
    AUTO_FREE WeftSpan *sums = NULL;
    for (const RecordedRun *run = history->timeline; run < history->timeline + history->n_recorded; run++)
        for (size_t i = 0; run->plan == plan && run->counts && i < run->n_spans; i++) {
            const WeftSpan *span = &run->spans[i];
            for (; workers <= span->worker; workers++) {
                sums = reallocate(sums, (workers + 1) * tasks, sizeof *sums);
                for (size_t task = 0; task < tasks; task++)
                    sums[workers * tasks + task] = (WeftSpan){(WeftTaskId)task, .worker = (unsigned)workers};
            }
            sums[span->worker * tasks + span->task].end_ns += span->end_ns - span->start_ns;
        }
    return weft_view_add_spans(view, plan, sums, workers * tasks, 1.0 / (double)history->counted_runs, error);
}

WeftStatus view_add_history(WeftView *view, const History *history, WeftError *error) {
    for (size_t i = 0; i < history->n_plans; i++)
        TRY(add_plan(view, history, history->plans[i].graph, error));
    return WEFT_OK;
}

WeftStatus view_add_critical_path(WeftView *view, const History *history, WeftError *error) {
    const RecordedRun *run = history_typical_run(history);
    uint64_t ns;
    AUTO_FREE WeftNodeTime *nodes = time_nodes(run, 0, &ns);
    if (!ns)
        return error_set(error, WEFT_INVALID, "this run has no critical path, since it %s",
                         run->n_ranks > 1         ? "spans several ranks"
                         : run->run.dropped_spans ? "was not recorded whole"
                                                  : "repeats nodes in a loop, or has no work");
    return weft_view_add_critical_path(view, run->plan, nodes, error);
}

char *title_of(const char *path) {
    const char *name = basename(path);
    if (name > path && same_text(name, "model.onnx"))
        for (name--; name > path && name[-1] != '/';)
            name--;
    json_t *mended = json_text(name);
    char *title = format_text("%s", json_string_value(mended));
    json_decref(mended);
    return title;
}
