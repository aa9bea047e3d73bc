/* weft plan: the order and the memory of a model or a bare task graph, without running it. */
#include "commands.h"

#include "job/data/bytes.h"
#include "memory/flags.h"
#include "plan/graph_json.h"
#include "plan/schedule_report.h"
#include "plan/tiles_json.h"
#include <stdlib.h>
#include <weft/events.h>
#include <weft/memory.h>
#include <weft/plan.h>

static bool with_order;
static const char *plan_path;
static const char *tiles_path;

static WeftStatus report_schedule(const WeftSchedule *schedule, json_t *json, WeftError *error) {
    AUTO_FREE uint64_t *tile_ns = NULL;
    if (tiles_path)
        TRY(tiles_read(tiles_path, schedule, &tile_ns, error));
    WeftTimedPlan plan = {schedule, tile_ns};
    return wants_json ? schedule_to_json(plan, json, error) : print_details(plan, error);
}

/* ---- Task graphs ---- */

/* A model is made to fit by the engine. A task graph only has its arena to compare. */
static WeftStatus check_arena(const WeftScheduleSummary *summary, json_t *json, WeftError *error) {
    if (!flag_was_given("memory-limit"))
        return WEFT_OK;
    const Flag *flag = memory_flags.flags;
    while (!same_text(flag->name, "memory-limit"))
        flag++;
    size_t limit = *(const size_t *)flag->value, needed = summary->arena_bytes;
    json_object_set_new(json, "fits", json_boolean(needed <= limit));
    if (needed <= limit)
        return WEFT_OK;
    return error_set(error, WEFT_CHECK_FAILED, "the plan needs %s (%zu bytes), above the limit of %s; %s",
                     size_label(needed).text, needed, size_label(limit).text,
                     summary->lower_bound_bytes > limit
                         ? "no order would fit"
                         : "a longer search (--time-limit) may find one that fits");
}

static WeftStatus read_graph(const char *path, JsonGraph *graph, WeftError *error) {
    Bytes *file;
    TRY(bytes_open(path, &file, error));
    size_t size = bytes_size(file);
    AUTO_FREE char *text = allocate(size + 1, 1);
    WeftStatus status = bytes_read(file, 0, size, text, error);
    bytes_free(file);
    TRY(status);
    return error_context(error, json_graph_read(text, size, graph, error), "%s", path);
}

static WeftStatus report_graph(const WeftSchedule *schedule, WeftError *error) {
    const WeftScheduleSummary *summary = weft_schedule_summary(schedule);
    json_auto_t *json = json_object();
    if (!wants_json)
        print_memory(schedule);
    TRY(report_schedule(schedule, json, error));
    if (with_order && !wants_json)
        print_order(schedule, NULL);
    WeftStatus status = check_arena(summary, json, error);
    if (wants_json)
        print_json(stdout, json_incref(json));
    return status;
}

static WeftStatus refuse_model_flags(WeftError *error) {
    const FlagGroup *groups[] = {&input_flags,     &compile_flags, &loss_flags,  &loss_setting_flags,
                                 &optimizer_flags, &replica_flags, &memory_flags};
    if (plan_path)
        return error_set(error, WEFT_INVALID, "--save-plan applies to models, not to task graphs");
    for (size_t i = 0; i < COUNT(groups); i++)
        for (const Flag *flag = groups[i]->flags; flag && flag->name; flag++)
            if (flag_was_given(flag->name) && !same_text(flag->name, "memory-limit"))
                return error_set(error, WEFT_INVALID, "--%s applies to models, not to task graphs",
                                 flag->name);
    return WEFT_OK;
}

static WeftStatus plan_graph(const char *path, WeftError *error) {
    WeftScheduleOptions options;
    JsonGraph input;
    WeftSchedule *schedule;
    TRY(refuse_model_flags(error));
    TRY(schedule_options_from_flags(WEFT_EFFORT_EXACT, &options, error));
    TRY(read_graph(path, &input, error));
    WeftStatus status =
        error_context(error, weft_schedule_new(input.graph, &options, &schedule, error), "%s", path);
    if (status == WEFT_OK)
        status = report_graph(schedule, error);
    weft_schedule_free(schedule);
    json_graph_free(&input);
    return status;
}

/* ---- Models ---- */

/* The total is the figure that a memory limit is compared with. */
static void report_footprint(const Session *session, size_t arena_bytes) {
    WeftFootprint footprint = weft_request_footprint(session->request);
    size_t total = weft_request_memory_report(session->request).needed_bytes,
           listed = arena_bytes + footprint.constant_bytes + footprint.variable_bytes +
                    footprint.output_bytes + footprint.scratch_bytes;
    const struct {
        const char *title, *key;
        size_t bytes;
    } parts[] = {
        {"weights", "constant_bytes", footprint.constant_bytes},
        {"variables", "variable_bytes", footprint.variable_bytes},
        {"outputs", "output_bytes", footprint.output_bytes},
        {"scratch", "scratch_bytes", footprint.scratch_bytes},
        {"other", "other_bytes", total - MIN(listed, total)},
        {"in all", "total_bytes", total},
    };
    for (size_t i = 0; i < COUNT(parts); i++) {
        json_object_set_new(session->json, parts[i].key, json_integer((json_int_t)parts[i].bytes));
        if (parts[i].bytes && !wants_json)
            print_plan_row(parts[i].title, "%s", size_label(parts[i].bytes).text);
    }
}

static WeftStatus print_model_order(WeftRequest *request, WeftError *error) {
    const WeftGraph *graph;
    TRY(weft_request_graph(request, "planned", &graph, error));
    print_order(weft_request_schedule(request, NULL), graph);
    weft_graph_free(graph);
    return WEFT_OK;
}

static WeftStatus report_model(Session *session, WeftError *error) {
    bool is_whole;
    TRY(weft_request_plan(session->request, error));
    const WeftSchedule *schedule = weft_request_schedule(session->request, &is_whole);
    if (!is_whole)
        say("some shapes depend on computed values, so this plan reaches only as far as the first of them");
    json_object_set_new(session->json, "whole", json_boolean(is_whole));
    if (!wants_json)
        print_memory(schedule);
    report_footprint(session, weft_schedule_summary(schedule)->arena_bytes);
    TRY(report_schedule(schedule, session->json, error));
    if (with_order && !wants_json)
        TRY(print_model_order(session->request, error));
    if (plan_path)
        TRY(weft_request_save_plan(session->request, plan_path, error));
    if (!is_whole && flag_was_given("memory-limit"))
        return error_set(error, WEFT_UNSUPPORTED,
                         "whether the rest fits the limit cannot be known before it runs");
    return WEFT_OK;
}

static WeftStatus plan(const Texts *operands, WeftError *error) {
    const char *path = operands->items[0];
    if (has_ending(path, ".json") || has_ending(path, ".json.gz"))
        return plan_graph(path, error);
    Session session;
    WeftStatus status = session_open(&session, path, FEED_SHAPES, error);
    if (status == WEFT_OK)
        status = report_model(&session, error);
    if (flag_was_given("memory-limit") && (status == WEFT_OK || status == WEFT_CHECK_FAILED))
        json_object_set_new(session.json, "fits", json_boolean(status == WEFT_OK));
    return session_close(&session, status, error);
}

const Command plan_command = {
    .name = "plan",
    .operands = "MODEL",
    .summary =
        "Show the order and the memory of a run, without running it; MODEL may be a task graph in JSON",
    .examples = "  weft plan model.onnx --dim batch=8\n"
                "  weft plan model.onnx --order exact --memory-limit 512M\n"
                "  weft plan graph.json --json --time-limit 5\n",
    .flags =
        (const Flag[]){
            {"list", FLAG_SWITCH, &with_order, .help = "list every task, as --json always does"},
            {"save-plan", FLAG_OUTPUT, &plan_path, "FILE", "as a recording, for weft-gui, report and dot"},
            {"tiles", FLAG_TEXT, &tiles_path, "FILE.json",
             "predict speed-ups from these times, as `weft bench --tiles` has measured them"},
            {0},
        },
    .groups = {&schedule_flags, &input_flags, &compile_flags, &loss_flags, &loss_setting_flags,
               &optimizer_flags, &replica_flags, &memory_flags, &json_flags},
    .run = plan,
};
