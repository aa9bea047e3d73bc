/* weft bench: the time and memory that a user of the library would see. */
#include "commands.h"

#include "plan/schedule_report.h"
#include "plan/tiles_json.h"
#include <math.h>
#include <stdlib.h>

enum { MOST_SAMPLES = 4096, LEAST_RUNS = 3 };

static double seconds = 2;
static const char *tiles_path;

/* Every `stride`-th time, so that measuring a tiny model adds nothing to its memory. */
typedef struct {
    double samples[MOST_SAMPLES];
    size_t count, runs, stride;
} Times;

static void add_time(Times *times, double ms) {
    if (times->runs++ % times->stride)
        return;
    times->samples[times->count++] = ms;
    if (times->count < MOST_SAMPLES)
        return;
    times->count /= 2;
    times->stride *= 2;
    for (size_t i = 0; i < times->count; i++)
        times->samples[i] = times->samples[2 * i];
}

static int ascending(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static void report(Session *session, Times *times, double first_ms) {
    const double *sorted = times->samples;
    size_t count = times->count, peak = peak_rss_bytes();
    qsort(times->samples, count, sizeof *sorted, ascending);
    double median = (sorted[(count - 1) / 2] + sorted[count / 2]) / 2, p90 = sorted[count * 9 / 10];
    json_object_update_new(session->json,
                           json_pack("{sf sf sf sI sf sI}", "median_ms", median, "min_ms", sorted[0],
                                     "p90_ms", p90, "runs", (json_int_t)times->runs, "first_result_ms",
                                     first_ms, "peak_rss_bytes", (json_int_t)peak));
    if (wants_json)
        return;
    printf("median         %.4g ms  (fastest %.4g, 90%% within %.4g; %zu runs)\n", median, sorted[0], p90,
           times->runs);
    printf("first result   %.4g ms after opening the file\n", first_ms);
    printf("peak memory    %s\n", size_label(peak).text);
}

static double ms_in_tiles(const WeftRequest *request) {
    uint64_t ns = 0;
    WeftTimedPlan plan;
    for (size_t i = 0; weft_request_timed_plan(request, i, &plan); i++)
        ns += plan.elapsed_ns;
    return (double)ns / 1e6;
}

static WeftStatus report_tiles(Session *session, double outside_ms, WeftError *error) {
    size_t count = 0;
    while (weft_request_timed_plan(session->request, count, &(WeftTimedPlan){0}))
        count++;
    AUTO_FREE WeftTimedPlan *plans = allocate(count + 1, sizeof *plans);
    for (size_t i = 0; i < count; i++)
        weft_request_timed_plan(session->request, i, &plans[i]);
    TRY(tiles_write(tiles_path, plans, count, error));
    TRY(speedups_to_json(plans, count, session->json, error));
    json_object_set_new(session->json, "outside_tiles_ms", json_real(outside_ms));
    if (wants_json)
        return WEFT_OK;
    print_plan_row("outside tiles", "%.3g ms, which no number of workers shortens", outside_ms);
    print_speedups(session->json);
    return WEFT_OK;
}

static WeftStatus measure(Session *session, const char *path, WeftError *error) {
    double opened = now_ms();
    TRY(session_open(session, path, FEED_MADE_UP, error));
    catch_interrupts(session->request);
    TRY(session_run(session, error));
    if (tiles_path)
        weft_request_time_tiles(session->request);
    double began = now_ms();

    Times times = {.stride = 1};
    double outside_ms = INFINITY;
    for (double start = began; times.runs < LEAST_RUNS || start - began < seconds * 1e3;) {
        TRY(session_set_inputs(session, error));
        TRY(session_run(session, error));
        double end = now_ms();
        add_time(&times, end - start);
        outside_ms = fmin(outside_ms, end - start - ms_in_tiles(session->request));
        start = end;
    }
    report(session, &times, began - opened);
    return tiles_path ? report_tiles(session, outside_ms, error) : WEFT_OK;
}

static WeftStatus bench(const Texts *operands, WeftError *error) {
    Session session;
    return session_close(&session, measure(&session, operands->items[0], error), error);
}

const Command bench_command = {
    .name = "bench",
    .operands = "MODEL",
    .summary = "Measure a model's speed, start-up time and memory",
    .examples = "  weft bench model.onnx\n"
                "  weft bench bert.onnx --dim batch=8 --dim sequence=128 --threads 4\n"
                "  weft bench model.onnx --input batch.npz --seconds 10 --json\n"
                "  weft bench model.onnx --threads 1 --plan-for 64 --tiles tiles.json\n",
    .flags =
        (const Flag[]){
            {"seconds", FLAG_NUMBER, &seconds, "S", "how long to keep running (default: 2)"},
            {"tiles", FLAG_OUTPUT, &tiles_path, "FILE.json",
             "write every tile with its least time and what it waits for, and simulate more workers"},
            {0},
        },
    .groups = {&input_flags, &adapter_flags, &compile_flags, &replica_flags, &schedule_flags, &memory_flags,
               &loss_flags, &loss_setting_flags, &optimizer_flags, &watch_flags, &json_flags},
    .run = bench,
};
