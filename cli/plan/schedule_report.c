#include "plan/schedule_report.h"

#include <stdarg.h>
#include <stdlib.h>

enum { MOST_WORKERS = 64, MOST_LISTED = 10 };

static const char *task_name(const WeftSchedule *schedule, WeftTaskId task) {
    const char *name = weft_task_graph_task(weft_schedule_graph(schedule), task)->name;
    return name ? name : "";
}

static WeftBuffer buffer_of(const WeftSchedule *schedule, WeftBufferId id) {
    WeftBuffer buffer = *weft_task_graph_buffer(weft_schedule_graph(schedule), id);
    buffer.name = buffer.name ? buffer.name : "";
    return buffer;
}

static int larger_first(const void *left, const void *right) {
    const WeftBuffer *a = left, *b = right;
    return a->bytes == b->bytes ? strcmp(a->name, b->name) : a->bytes < b->bytes ? 1 : -1;
}

/* The caller frees them. */
static WeftBuffer *buffers_at_peak(const WeftSchedule *schedule) {
    const WeftScheduleSummary *summary = weft_schedule_summary(schedule);
    WeftBuffer *buffers = allocate(summary->n_at_peak + 1, sizeof *buffers);
    for (size_t i = 0; i < summary->n_at_peak; i++)
        buffers[i] = buffer_of(schedule, summary->at_peak[i]);
    qsort(buffers, summary->n_at_peak, sizeof *buffers, larger_first);
    return buffers;
}

/* ---- As JSON ---- */

/* A model's buffers may share a name, or have none; those are told apart by their number. */
static json_t *offsets_to_json(const WeftSchedule *schedule) {
    const WeftScheduleSummary *summary = weft_schedule_summary(schedule);
    json_t *offsets = json_object();
    for (WeftBufferId b = 0; b < summary->n_buffers; b++) {
        json_t *key = json_text(buffer_of(schedule, b).name);
        while (json_object_get(offsets, json_string_value(key))) {
            json_t *taken = key;
            key = json_sprintf("%s#%u", json_string_value(taken), b);
            json_decref(taken);
        }
        json_object_set_new(offsets, json_string_value(key), json_integer((json_int_t)summary->offsets[b]));
        json_decref(key);
    }
    return offsets;
}

static json_t *peak_to_json(const WeftSchedule *schedule) {
    AUTO_FREE WeftBuffer *buffers = buffers_at_peak(schedule);
    json_t *list = json_array();
    for (size_t i = 0; i < weft_schedule_summary(schedule)->n_at_peak; i++)
        json_array_append_new(list, json_pack("{so sI}", "name", json_text(buffers[i].name), "bytes",
                                              (json_int_t)buffers[i].bytes));
    return list;
}

/* Plans run one after another. */
static WeftStatus add_makespans(const WeftTimedPlan *plans, size_t count, unsigned workers, WeftMakespan *sum,
                                WeftError *error) {
    *sum = (WeftMakespan){0};
    for (size_t i = 0; i < count; i++) {
        WeftMakespan one;
        TRY(weft_schedule_measured_makespan(plans[i].schedule, workers, plans[i].tile_ns, &one, error));
        *sum = (WeftMakespan){sum->predicted + one.predicted, sum->lower_bound + one.lower_bound};
    }
    return WEFT_OK;
}

WeftStatus speedups_to_json(const WeftTimedPlan *plans, size_t count, json_t *object, WeftError *error) {
    json_t *speedups = json_array();
    json_object_set_new(object, "predicted_speedup", speedups);
    json_object_set_new(object, "predicted_from",
                        json_string(count && !plans->tile_ns ? "estimates" : "measurements"));
    WeftMakespan alone, together;
    TRY(add_makespans(plans, count, 1, &alone, error));
    for (int workers = 2; workers <= MOST_WORKERS; workers *= 2) {
        TRY(add_makespans(plans, count, workers, &together, error));
        double speedup = together.predicted ? (double)alone.predicted / (double)together.predicted : 1;
        json_array_append_new(speedups, json_pack("{si sf sI sI}", "workers", workers, "speedup", speedup,
                                                  "makespan", (json_int_t)together.predicted,
                                                  "makespan_lower_bound", (json_int_t)together.lower_bound));
    }
    return WEFT_OK;
}

WeftStatus schedule_to_json(WeftTimedPlan plan, json_t *object, WeftError *error) {
    const WeftSchedule *schedule = plan.schedule;
    const WeftScheduleSummary *summary = weft_schedule_summary(schedule);
    const struct {
        const char *key;
        uint64_t value;
    } counts[] = {
        {"peak_bytes", summary->peak_bytes},
        {"lower_bound_bytes", summary->lower_bound_bytes},
        {"arena_bytes", summary->arena_bytes},
        {"peak_step", summary->peak_step},
        {"reuse_edges", summary->n_reuse_edges},
        {"total_cost", summary->total_cost},
        {"critical_path", summary->critical_path},
        {"critical_path_without_reuse", summary->critical_path_without_reuse},
    };
    json_object_set_new(object, "optimal", json_boolean(summary->optimal));
    for (size_t i = 0; i < COUNT(counts); i++)
        json_object_set_new(object, counts[i].key, json_integer((json_int_t)counts[i].value));
    TRY(speedups_to_json(&plan, 1, object, error));
    json_t *order = json_array();
    json_object_set_new(object, "live_at_peak", peak_to_json(schedule));
    json_object_set_new(object, "order", order);
    json_object_set_new(object, "offsets", offsets_to_json(schedule));
    for (size_t step = 0; step < summary->n_tasks; step++)
        json_array_append_new(order, json_text(task_name(schedule, summary->order[step])));
    return WEFT_OK;
}

/* ---- For people ---- */

void print_plan_row(const char *title, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    printf("%-15s", title);
    vprintf(format, arguments);
    putchar('\n');
    va_end(arguments);
}

static double percent(uint64_t part, uint64_t whole) {
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

void print_memory(const WeftSchedule *schedule) {
    const WeftScheduleSummary *summary = weft_schedule_summary(schedule);
    size_t peak = summary->peak_bytes, bound = summary->lower_bound_bytes;
    print_plan_row("tasks", "%zu, with %zu buffers", summary->n_tasks, summary->n_buffers);
    if (summary->optimal)
        print_plan_row("peak", "%s, and no order needs less", size_label(peak).text);
    else
        print_plan_row("peak", "%s; another order may save up to %.2g%% (lower bound %s)",
                       size_label(peak).text, percent(peak - bound, peak), size_label(bound).text);
    print_plan_row("arena", "%s, %.1f%% above the peak", size_label(summary->arena_bytes).text,
                   percent(summary->arena_bytes - peak, peak));
}

void print_speedups(const json_t *object) {
    AUTO_TEXTS speedups = {0};
    AUTO_TEXTS gaps = {0};
    const json_t *entries = json_object_get(object, "predicted_speedup");
    for (size_t i = 0; i < json_array_size(entries); i++) {
        int workers;
        double speedup;
        json_int_t time, bound;
        json_unpack(json_array_get(entries, i), "{si sf sI sI}", "workers", &workers, "speedup", &speedup,
                    "makespan", &time, "makespan_lower_bound", &bound);
        texts_add(&speedups, "%.1f on %d", speedup, workers);
        texts_add(&gaps, "%.0f%% on %d", percent((uint64_t)(time - bound), (uint64_t)time), workers);
    }
    AUTO_FREE char *line = texts_join(&speedups, ", ");
    print_plan_row("speed-up", "%s workers (predicted from %s)", line,
                   json_string_value(json_object_get(object, "predicted_from")));
    AUTO_FREE char *savings = texts_join(&gaps, ", ");
    print_plan_row("time", "another schedule may save up to %s", savings);
}

static WeftStatus print_parallelism(WeftTimedPlan plan, WeftError *error) {
    const WeftScheduleSummary *summary = weft_schedule_summary(plan.schedule);
    print_plan_row("critical path", "%.1f%% of the work; %.1f%% without the %zu reuse edges",
                   percent(summary->critical_path, summary->total_cost),
                   percent(summary->critical_path_without_reuse, summary->total_cost),
                   summary->n_reuse_edges);
    json_auto_t *json = json_object();
    TRY(speedups_to_json(&plan, 1, json, error));
    print_speedups(json);
    return WEFT_OK;
}

static void print_peak(const WeftSchedule *schedule) {
    const WeftScheduleSummary *summary = weft_schedule_summary(schedule);
    AUTO_FREE WeftBuffer *buffers = buffers_at_peak(schedule);
    printf("\nLive at the peak, during %s (task %zu):\n",
           name_label(task_name(schedule, summary->order[summary->peak_step])).text, summary->peak_step + 1);
    size_t unlisted = summary->peak_bytes;
    for (size_t i = 0; i < MIN(summary->n_at_peak, MOST_LISTED); i++) {
        printf("%13s  %s\n", size_label(buffers[i].bytes).text, name_label(buffers[i].name).text);
        unlisted -= buffers[i].bytes;
    }
    if (unlisted)
        printf("%13s  in %zu more\n", size_label(unlisted).text, summary->n_at_peak - MOST_LISTED);
}

WeftStatus print_details(WeftTimedPlan plan, WeftError *error) {
    const WeftSchedule *schedule = plan.schedule;
    const WeftScheduleSummary *summary = weft_schedule_summary(schedule);
    if (summary->n_tasks == 0)
        return WEFT_OK;
    TRY(print_parallelism(plan, error));
    if (summary->n_at_peak)
        print_peak(schedule);
    return WEFT_OK;
}

void print_order(const WeftSchedule *schedule, const WeftGraph *planned) {
    const WeftScheduleSummary *summary = weft_schedule_summary(schedule);
    printf("\nOrder:\n");
    for (size_t step = 0; step < summary->n_tasks; step++) {
        WeftTaskId task = summary->order[step];
        printf("%13zu  %s", step + 1, name_label(task_name(schedule, task)).text);
        if (planned && planned->tasks[task].node >= 0) {
            const WeftGraphNode *node = &planned->nodes[planned->tasks[task].node];
            printf(" (%s", name_label(node->type).text);
            if (node->role != WEFT_ROLE_FORWARD)
                printf(", %s", weft_role_name(node->role));
            if (planned->tasks[task].replica > 0)
                printf(", replica %d", planned->tasks[task].replica);
            printf(")%s%s", *node->algorithm ? ": " : "", node->algorithm);
        }
        putchar('\n');
    }
}
