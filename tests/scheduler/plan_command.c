/* `weft plan`, run as a user would. WEFT names the program. */
#include "support/test.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define GRAPH(buffers, tasks) "{\"buffers\": [" buffers "], \"tasks\": [" tasks "]}"
#define X "{\"name\": \"x\", \"bytes\": 4096}"
#define Y "{\"name\": \"y\", \"bytes\": 1024.0, \"keep\": true}"
#define SHRINK "{\"name\": \"shrink\", \"reads\": [\"x\"], \"writes\": [\"y\"], \"tiles\": 4}"
#define GOOD GRAPH(X "," Y, "{\"name\": \"log\", \"after\": [\"shrink\"], \"tiles\": 0}," SHRINK)

static const struct {
    const char *graph, *flags;
    int exit_status;
    const char *words;
} cases[] = {
    {GOOD, "--list", 0, "5.0 KiB, and no order needs less"},
    {GOOD, "--list", 0, "1  shrink\n"},
    {GOOD, "--order quick", 0, "2.0 on 2, 4.0 on 4, 4.0 on 8"},
    {GOOD, "--json --time-limit 1", 0, "[\"shrink\", \"log\"]"},
    {"\xef\xbb\xbf" GOOD "\r\n", "--json", 0, "\"peak_bytes\": 5120"},
    {GRAPH("", ""), "--json", 0, "\"arena_bytes\": 0"},
    {GOOD, "--json --memory-limit 5K", 0, "\"fits\": true"},
    {GOOD, "--memory-limit 5119", 1, "no order would fit"},
    {GOOD, "--dim batch=2", 2, "--dim applies to models"},
    {GOOD, "--order best", 2, "quick, exact or auto"},
    {GOOD, "--order quick --time-limit 1", 2, "leaves out"},
    {GOOD, "--plan-for 5000", 2, "at most 4096"},
    {GOOD, "--tiles tests/scheduler/diamond.json", 2, "not a file of `weft bench --tiles`"},
    {GOOD, "--time-limit 0", 2, "above 0"},
    {"{\"buffers\": [", "", 2, "not valid JSON: line 1"},
    {"[]", "", 2, "expected an object with \"buffers\" and \"tasks\""},
    {"{\"buffers\": []}", "", 2, "needs a list of \"tasks\""},
    {"{\"version\": 2}", "", 2, "version 2"},
    {GRAPH(X "," X, ""), "", 2, "buffers[1] ('x'): an earlier one has the same name"},
    {GRAPH("{\"bytes\": 1}", ""), "", 2, "buffers[0]: \"name\" must be a string"},
    {GRAPH("{\"name\": \"x\"}", ""), "", 2, "\"bytes\" is missing"},
    {GRAPH("{\"name\": \"x\", \"bytes\": 1.5}", ""), "", 2, "\"bytes\" must be a whole number"},
    {GRAPH("{\"name\": \"x\", \"bytes\": 1, \"keep\": 1}", ""), "", 2, "true or false"},
    {GRAPH("{\"name\": \"x\", \"bytes\": 1, \"kept\": true}", ""), "", 2, "unknown key \"kept\""},
    {GRAPH(X, SHRINK), "", 2, "tasks[0] ('shrink'): \"writes\" names 'y', which is not declared"},
    {GRAPH(X, "{\"name\": \"t\", \"reads\": \"x\"}"), "", 2, "\"reads\" must be a list of names"},
    {GRAPH("", "{\"name\": \"t\", \"after\": [\"t\"]}"), "", 2, "'t' -> 't'"},
};

enum { MOST_OUTPUT = 4000 };

/* Returns the exit status. */
static int run_weft(char output[MOST_OUTPUT], const char *verb, const char *path, const char *flags) {
    char command[400];
    snprintf(command, sizeof command, "\"$WEFT\" %s %s %s 2>&1", verb, path, flags);
    FILE *program = popen(command, "r");
    ck_assert_ptr_nonnull(program);
    output[fread(output, 1, MOST_OUTPUT - 1, program)] = 0;
    int status = pclose(program);
    ck_assert(WIFEXITED(status));
    return WEXITSTATUS(status);
}

TEST_EACH(task_graphs_are_planned_or_refused, cases) {
    char path[] = "/tmp/weft-graph-XXXXXX.json", output[MOST_OUTPUT];
    FILE *file = fdopen(mkstemps(path, strlen(".json")), "w");
    ck_assert(file && fputs(cases[row].graph, file) >= 0 && fclose(file) == 0);
    int status = run_weft(output, "plan", path, cases[row].flags);
    unlink(path);
    ASSERT_CONTAINS(output, cases[row].words);
    ck_assert_int_eq(status, cases[row].exit_status);
}

#define TILES "data/models/fashion.onnx --dim batch=16 --threads 1 --tiles"

TEST(plan_predicts_from_the_tiles_that_bench_has_timed) {
    char path[] = "/tmp/weft-tiles-XXXXXX.json", timed[MOST_OUTPUT], planned[MOST_OUTPUT], other[MOST_OUTPUT];
    close(mkstemps(path, strlen(".json")));
    int statuses[3];
    statuses[0] = run_weft(timed, "bench " TILES, path, "--plan-for 64 --seconds 0");
    statuses[1] = run_weft(planned, "plan " TILES, path, "--plan-for 64");
    statuses[2] = run_weft(other, "plan " TILES, path, "--plan-for 1");
    unlink(path);
    ck_assert_mem_eq(statuses, ((int[]){0, 0, 2}), sizeof statuses);
    ASSERT_CONTAINS(timed, "predicted from measurements");
    ASSERT_CONTAINS(planned, strstr(timed, "speed-up"));
    ASSERT_CONTAINS(other, "another plan's tiles");
}
