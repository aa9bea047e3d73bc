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

TEST_EACH(task_graphs_are_planned_or_refused, cases) {
    char path[] = "/tmp/weft-graph-XXXXXX.json", command[200], output[4000] = "";
    FILE *file = fdopen(mkstemps(path, strlen(".json")), "w");
    ck_assert(file && fputs(cases[row].graph, file) >= 0 && fclose(file) == 0);
    snprintf(command, sizeof command, "\"$WEFT\" plan %s %s 2>&1", path, cases[row].flags);
    FILE *program = popen(command, "r");
    ck_assert(program && fread(output, 1, sizeof output - 1, program) > 0);
    int status = pclose(program);
    unlink(path);
    ASSERT_CONTAINS(output, cases[row].words);
    ck_assert(WIFEXITED(status) && WEXITSTATUS(status) == cases[row].exit_status);
}
