/* weft report: one page that needs no other file and no script. */
#include "commands.h"
#include "frame/overwrites.h"
#include "inspect/baseline.h"
#include "inspect/html.h"
#include "inspect/pictures.h"
#include "inspect/profile.h"
#include "inspect/subject.h"
#include "judge/figures.h"

#include <math.h>
#include <stdlib.h>
#include <weft/file.h>

enum { SLOWEST_NODES = 15, SLOWEST_TYPES = 8, MOST_RIVALS = 4 };

static const char *output, *summary_path, *baseline_path;
static Limits limits = {-1, -1, -1};
static Texts result_paths, rival_paths;
static double seconds = 1;

static const char style[] =
    "body{margin:0 auto;padding:24px;max-width:1400px;font:14px/1.45 system-ui,sans-serif;color:#1b2530;background:#f3f5f7}"
    "h3{margin:8px 0 0;font-size:13px}h1{margin:0;font-size:24px}h2{margin:0;font-size:16px}h1,td,code,.alert{overflow-wrap:anywhere}"
    "p{margin:2px 0 10px;color:#56626f}"
    ".alert{padding:10px 14px;border-left:4px solid #d55e00;background:#fbeee5;color:#1b2530;white-space:pre-wrap}"
    ".figures{display:flex;flex-wrap:wrap;gap:12px;margin:16px 0}.figures div{flex:1 1 130px;color:#56626f}"
    ".figures b{display:block;font-size:22px;color:#1b2530}"
    "section,.figures div{padding:14px 18px;border:1px solid #dde2e7;border-radius:10px;background:#fff}"
    "section{margin-bottom:12px;overflow-x:auto}"
    "main{display:flex;flex-wrap:wrap;gap:0 12px}main>div{flex:2 1 600px;min-width:0}"
    ".graph svg{display:block;margin:auto;max-width:100%;height:auto}"
    ".chart{width:100%;max-width:900px}.chart text{font-size:11px;fill:#56626f}.grid{stroke:#e6eaee}"
    ".arena,.limit{stroke:#56626f;stroke-dasharray:4 3}.limit{stroke:#d55e00;stroke-width:1.5}"
    ".gap{fill:#f3f5f7}.critical{stroke:#1b2530;stroke-width:3}.chart .rank{font-weight:600;fill:#1b2530}"
    "small{display:block;color:#56626f}"
    ".curve{fill:none;stroke-width:1.8;stroke-linejoin:round;stroke-linecap:round}"
    ".key{display:inline-block;margin-right:12px}.key i{display:inline-block;width:10px;height:10px;margin-right:5px;border:1px solid}"
    "table{width:100%;border-collapse:collapse;font-size:13px;font-variant-numeric:tabular-nums}"
    "table+table{margin-top:14px}th{color:#56626f;font-weight:500}"
    "th,td{padding:3px 8px;border-bottom:1px solid #eef1f4;text-align:left;vertical-align:top}"
    ".n{text-align:right;white-space:nowrap;width:1%}.share{width:90px}.word{min-width:130px}"
    ".share i{display:block;height:10px;margin-top:4px;border-radius:2px}.facts>tbody>tr>th{width:30%}";

static void write_figure(FILE *page, const char *label, const char *value) {
    fprintf(page, "<div><b>%s</b>%s</div>\n", value, label);
}

/* Of the last evaluation. */
static void write_held_out(FILE *page, const History *history) {
    const WeftLossEvent *last = NULL;
    for (size_t i = 0; i < history->n_losses; i++)
        last = history->losses[i].is_held_out ? &history->losses[i] : last;
    for (WeftFigure figure = 0; last && figure < WEFT_N_FIGURES; figure++) {
        AUTO_FREE char *label = format_text("held-out %s", figure_title(figure));
        if (!isnan(last->figures[figure]))
            write_figure(page, label, figure_value(figure, last->figures[figure]).text);
    }
}

static void write_figures(FILE *page, const History *history, const RecordedRun *run) {
    AUTO_TEXTS values = {0};
    double ns = (double)(run->run.end_ns - run->run.start_ns), busy_ns = 0;
    for (const WeftSpan *span = run->spans; span < run->spans + run->n_spans; span++) {
        const RunRank *rank = rank_of_lane(run, span->worker);
        busy_ns +=
            span->worker < rank->first_lane + rank->threads ? (double)(span->end_ns - span->start_ns) : 0;
    }
    texts_add(&values, "%.4g ms", ns / 1e6);
    texts_add(&values, "%zu", (size_t)history->runs);
    texts_add(&values, "%.0f%%", ns > 0 ? 100 * busy_ns / ns / count_workers(run) : 0);
    texts_add(&values, "%s", size_label(run->plan->arena_bytes).text);
    texts_add(&values, "%s", size_label(history->peak_resident_bytes).text);
    AUTO_FREE char *workers =
        format_text("busy, on %u worker%s", count_workers(run), count_workers(run) == 1 ? "" : "s");
    const char *const labels[] = {run->n_ranks > 1 ? "median step" : "median run", "runs", workers, "arena",
                                  "peak resident memory"};
    fputs("<div class=\"figures\">\n", page);
    for (size_t i = 0; i < COUNT(labels); i++)
        write_figure(page, labels[i], values.items[i]);
    for (size_t i = history->n_losses; i-- > 0;)
        if (!history->losses[i].is_held_out) {
            AUTO_FREE char *loss = format_text("%.4g", history->losses[i].mean);
            AUTO_FREE char *step = format_text("%zu", (size_t)history->losses[i].step);
            AUTO_FREE char *planned = format_text("steps of %zu", (size_t)history->losses[i].total_steps);
            write_figure(page, history->losses[i].total_steps ? planned : "steps", step);
            write_figure(page, "last loss", loss);
            break;
        }
    write_held_out(page, history);
    fputs("</div>\n", page);
}

static void write_head(FILE *page, const History *history, const char *title) {
    fputs("<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\"/>\n"
          "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\"/>\n<title>",
          page);
    html_text(page, title);
    fprintf(page, " · weft report</title>\n<style>%s</style>\n</head>\n<body>\n<h1>", style);
    html_text(page, title);
    fputs("</h1>\n<p><code>", page);
    html_text(page, *history->command ? history->command : history->model);
    fputs("</code></p>\n", page);
    if (history->failure || history->is_cut_short) {
        fputs("<p class=\"alert\">", page);
        html_text(page, history->failure ? history->failure
                                         : "The recording stops short: the job died, or was still running.");
        fputs("</p>\n", page);
    }
    if (history->dropped_spans)
        fprintf(page,
                "<p class=\"alert\">%zu spans came too fast to record, so some times are too low.</p>\n",
                (size_t)history->dropped_spans);
}

static void write_profile(FILE *page, const History *history, ProfileKey key, size_t most) {
    Profile profile = profile_of(history, key);
    fprintf(
        page,
        "<table>\n<tr><th>%s</th><th class=\"word\">%s</th><th class=\"n\">ms</th><th class=\"n\">GFLOP/s</th>"
        "<th class=\"n\">Share</th><th></th></tr>\n",
        key == BY_NODE ? "Node" : "Type", key == BY_NODE ? "Runs as" : "Planned nodes");
    for (const ProfileRow *row = profile.rows; row < profile.rows + MIN(profile.count, most); row++) {
        fputs("<tr><td>", page);
        html_text(page, name_label(key == BY_NODE ? row->name : row->type).text);
        fprintf(page, row->role == WEFT_ROLE_FORWARD ? "</td><td>" : ", %s</td><td>",
                weft_role_name(row->role));
        if (key == BY_NODE) {
            html_text(page, name_label(row->kernel).text);
            fputs("<small>", page);
            html_text(page, row->algorithm);
            fputs("</small>", page);
        } else {
            fprintf(page, "%.4g", row->count);
        }
        fprintf(page, "</td><td class=\"n\">%.3f</td><td class=\"n\">", row->ns / 1e6);
        fprintf(page, row->flops > 0 ? "%.1f" : "–", row->flops / row->ns);
        fprintf(
            page,
            "</td><td class=\"n\">%.1f%%</td><td class=\"share\"><i style=\"width:%.1f%%;background:#%06x\"></i></td></tr>\n",
            100 * row->ns / profile.ns, 100 * row->ns / profile.rows[0].ns,
            weft_role_paint(row->role, false).stroke);
    }
    fputs("</table>\n", page);
    free(profile.rows);
}

static void write_run(FILE *page, const History *history, const RecordedRun *run) {
    html_open_section(page, "Timeline",
                      "The median %s. Point at a span for its node, and at a gap for its cause.",
                      run->n_ranks > 1 ? "step" : "run");
    html_timeline(page, history, run);
    html_close_section(page);
    if (run->n_ranks > 1) {
        html_open_section(page, "Ranks",
                          "Shares of that step. In a bubble, none of a rank's workers has a task.");
        html_ranks(page, run);
        html_close_section(page);
    }
    html_open_section(page, "Slowest operators",
                      "The mean of %zu run%s. Times add up all workers, so GFLOP/s is that of one.",
                      history->counted_runs, history->counted_runs == 1 ? "" : "s");
    write_profile(page, history, BY_TYPE, SLOWEST_TYPES);
    write_profile(page, history, BY_NODE, SLOWEST_NODES);
    html_close_section(page);
}

static WeftStatus render_view(const WeftView *view, WeftPictureStyle look, char **svg, WeftError *error) {
    WeftPicture *picture;
    TRY(weft_picture_new(view, &look, &picture, error));
    WeftStatus status = weft_picture_render(picture, "svg", svg, &(size_t){0}, error);
    weft_picture_free(picture);
    return status;
}

static WeftStatus render_graph(const History *history, const char *title, char **svg, WeftError *error) {
    const WeftGraph *graph = history_main_graph(history);
    if (!graph)
        return error_set(error, WEFT_INVALID, "the job ended before it had a graph");
    WeftView *view;
    WeftPictureStyle look = {history->n_recorded ? WEFT_COLOUR_BY_TIME : WEFT_COLOUR_BY_ROLE, .title = title};
    TRY(weft_view_new(graph, NULL, &view, error));
    WeftStatus status = view_add_history(view, history, error);
    if (status == WEFT_OK)
        status = render_view(view, look, svg, error);
    weft_view_free(view);
    return status;
}

/* That of `diff`, unless it is NULL. The rest of the page is still worth having without it. */
static void write_graph(FILE *page, const History *history, const WeftView *diff, const char *title) {
    AUTO_FREE char *svg = NULL;
    WeftError error = {0};
    static const char opening[] = "<svg width=\"";
    WeftStatus status = diff ? render_view(diff, (WeftPictureStyle){.title = title}, &svg, &error)
                             : render_graph(history, title, &svg, &error);
    const char *start = status == WEFT_OK ? strstr(svg, opening) : NULL;
    /* One that would shrink too much beside the charts goes below them. */
    fprintf(page, "<div class=\"graph\" style=\"flex:1 1 %.0fpx\">\n",
            start ? strtod(start + strlen(opening), NULL) : 0);
    html_open_section(page, diff ? "Graph, against the baseline" : "Graph",
                      "A box with a heavy outline folds many nodes.");
    if (start) {
        fputs(start, page);
    } else {
        say("note: the report has no graph: %s", error.message);
        html_text(page, error.message);
    }
    html_close_section(page);
    fputs("</div>\n", page);
}

typedef struct {
    History job, baseline, rivals[MOST_RIVALS];
    Comparison comparison;
    json_t *results; /* an object for each of `result_paths` */
} Report;

static void write_training(FILE *page, const Report *r) {
    const History *jobs[MOST_RIVALS + 2] = {&r->job};
    const char *names[MOST_RIVALS + 2] = {NULL};
    size_t count = 1;
    if (r->baseline.n_losses)
        jobs[count] = &r->baseline, names[count++] = "baseline";
    for (size_t i = 0; i < rival_paths.count; i++)
        jobs[count] = &r->rivals[i], names[count++] = rival_paths.items[i];
    html_open_section(page, "Training", "By update.%s",
                      count > 1 ? " The others' held-out curves are dashed." : "");
    html_training(page, jobs, names, count);
    html_close_section(page);
}

static void write_page(FILE *page, const Report *r) {
    const History *history = &r->job;
    const Comparison *comparison = &r->comparison;
    const WeftGraph *plan = history_plan(history);
    AUTO_FREE char *title = title_of(history->model);
    const RecordedRun *run = history_typical_run(history);
    write_head(page, history, title);
    if (run)
        write_figures(page, history, run);
    fputs("<main>\n<div>\n", page);
    if (baseline_path)
        html_comparison(page, comparison);
    if (history->n_losses || rival_paths.count)
        write_training(page, r);
    for (size_t i = 0; i < result_paths.count; i++) {
        html_open_section(page, basename(result_paths.items[i]), "%s", "");
        html_json(page, json_array_get(r->results, i));
        html_close_section(page);
    }
    if (run)
        write_run(page, history, run);
    if (plan) {
        html_schedule(page, plan);
        html_memory(page, plan, run && run->run.pipeline_stages > 1);
    }
    fputs("</div>\n", page);
    if (comparison->diff && weft_view_change(comparison->diff, 0))
        write_graph(page, history, comparison->diff, title);
    write_graph(page, history, NULL, title);
    fputs("</main>\n</body>\n</html>\n", page);
}

static WeftStatus check_flags(const char *path, WeftError *error) {
    if (!output && !summary_path)
        return error_set(error, WEFT_INVALID,
                         "name the page with -o FILE.html, or a summary with --summary FILE.md");
    if (output && has_ending(output, ".md"))
        return error_set(error, WEFT_INVALID, "-o writes a web page; for Markdown, use --summary %s", output);
    if ((result_paths.count || rival_paths.count) && !output)
        return error_set(error, WEFT_INVALID, "--results and --compare go on the page, which needs -o");
    if (rival_paths.count > MOST_RIVALS)
        return error_set(error, WEFT_INVALID, "--compare takes up to %d recordings", MOST_RIVALS);
    if (!baseline_path && (limits.slowdown >= 0 || limits.memory_growth >= 0 || limits.changes >= 0))
        return error_set(error, WEFT_INVALID, "a limit needs a --baseline to hold the job against");
    /* A model would run in this process, whose peak memory is then not its own. */
    if (baseline_path && !(weft_is_event_stream(baseline_path) && weft_is_event_stream(path)))
        return error_set(
            error, WEFT_INVALID,
            "--baseline compares two recordings, and %s is none: make one with weft bench --record",
            weft_is_event_stream(path) ? baseline_path : path);
    return WEFT_OK;
}

static WeftStatus write_files(const Report *r, WeftError *error) {
    WeftFile *file;
    if (output) {
        TRY(weft_file_create(output, &file, error));
        write_page(weft_file_stream(file), r);
        TRY(weft_file_close(file, WEFT_OK, error));
    }
    if (!summary_path)
        return WEFT_OK;
    AUTO_FREE char *title = title_of(r->job.model);
    TRY(weft_file_create(summary_path, &file, error));
    write_markdown(weft_file_stream(file), title, &r->comparison);
    return weft_file_close(file, WEFT_OK, error);
}

static WeftStatus make_report(Report *r, const Texts *operands, WeftError *error) {
    TRY(check_flags(operands->items[0], error));
    TRY(check_model_flags(operands, error));
    for (size_t i = 0; i < result_paths.count; i++) {
        json_error_t problem;
        if (json_array_append_new(r->results, json_load_file(result_paths.items[i], 0, &problem)) != 0)
            return error_set(error, WEFT_INVALID, "--results %s: %s", result_paths.items[i], problem.text);
    }
    if (baseline_path)
        TRY(history_read(baseline_path, &r->baseline, error));
    for (size_t i = 0; i < rival_paths.count; i++) {
        TRY(spare_file(rival_paths.items[i], error));
        TRY(history_read(rival_paths.items[i], &r->rivals[i], error));
        if (!r->rivals[i].n_losses)
            return error_set(error, WEFT_INVALID, "--compare: %s has no losses", rival_paths.items[i]);
    }
    TRY(history_of(operands->items[0], seconds, &r->job, error));
    TRY(compare_jobs(&r->job, baseline_path ? &r->baseline : NULL, limits, &r->comparison, error));
    TRY(write_files(r, error));
    AUTO_FREE char *failures = texts_join(&r->comparison.failures, "; ");
    return r->comparison.failures.count ? error_set(error, WEFT_CHECK_FAILED, "%s", failures) : WEFT_OK;
}

static WeftStatus report(const Texts *operands, WeftError *error) {
    Report r = {.results = json_array()};
    WeftStatus status = make_report(&r, operands, error);
    json_decref(r.results);
    comparison_free(&r.comparison);
    history_free(&r.baseline);
    history_free(&r.job);
    for (size_t i = 0; i < MOST_RIVALS; i++)
        history_free(&r.rivals[i]);
    return status;
}

const Command report_command = {
    .name = "report",
    .operands = "FILE",
    .summary = "Write a page on a recording, or on a model, which it runs",
    .examples = "  weft report run.weft -o report.html\n"
                "  weft report model.onnx -o report.html --dim batch=8\n"
                "  weft report run.weft -o report.html --results bench.json\n"
                "  weft report run.weft --baseline main.weft --summary summary.md --max-memory-growth 5\n",
    .flags =
        (const Flag[]){
            {"output", FLAG_OUTPUT, &output, "FILE.html", "the page", 'o'},
            {"summary", FLAG_OUTPUT, &summary_path, "FILE.md", "time, memory and changes as Markdown"},
            {"baseline", FLAG_TEXT, &baseline_path, "FILE", "an earlier recording to compare with"},
            {"compare", FLAG_LIST, &rival_paths, "FILE", "add the curves of another training; repeatable"},
            {"max-slowdown", FLAG_NUMBER, &limits.slowdown, "PERCENT",
             "exit 1 if the median run has grown by more"},
            {"max-memory-growth", FLAG_NUMBER, &limits.memory_growth, "PERCENT",
             "the same for the arena, the weights and the peak"},
            {"max-changes", FLAG_NATURAL, &limits.changes, "N",
             "exit 1 if more nodes are added, removed or changed"},
            {"results", FLAG_LIST, &result_paths, "FILE.json",
             "also show what a command printed with --json; repeatable"},
            {"seconds", FLAG_NUMBER, &seconds, "S", "how long to run a model (default: 1)"},
            {0},
        },
    .groups = {&input_flags, &compile_flags, &schedule_flags, &memory_flags, &replica_flags, &loss_flags,
               &loss_setting_flags},
    .run = report,
};
