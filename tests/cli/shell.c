#include "cli/shell.h"

#include <ftw.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static char folder[] = "/tmp/weft-test-XXXXXX";

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    return remove(path);
}

static void remove_folder(void) {
    nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

void enter_test_folder(void) {
    static bool is_inside;
    if (is_inside)
        return;
    is_inside = true;
    ck_assert(mkdtemp(folder) && chdir(folder) == 0);
    atexit(remove_folder);
}

/* Replaces `*text` with all of a file, which is then removed. */
static const char *take_file(const char *path, char **text) {
    FILE *file = fopen(path, "r");
    size_t size = 0;
    free(*text);
    *text = NULL;
    ck_assert_ptr_nonnull(file);
    bool is_empty = getdelim(text, &size, '\0', file) < 0;
    fclose(file);
    remove(path);
    return is_empty ? "" : *text;
}

Outcome shell(const char *format, ...) {
    static char *out, *err;
    enter_test_folder();
    char line[8192], script[sizeof line + 1024];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    snprintf(script, sizeof script,
             "PATH='%s/cli:%s/tests/cli':$PATH SOURCE='%s'; (%s\n) >.out 2>.err </dev/null", BUILD_ROOT,
             BUILD_ROOT, SOURCE_ROOT, line);
    int ending = system(script);
    Outcome outcome = {WEXITSTATUS(ending), take_file(".out", &out), take_file(".err", &err)};
    ck_assert_msg(WIFEXITED(ending) && outcome.status < 126, "%.300s: ended with %d: %.1500s", line,
                  outcome.status, outcome.err);
    return outcome;
}

const char *succeeds(const char *line) {
    Outcome outcome = shell("%s", line);
    ck_assert_msg(outcome.status == 0, "%.300s: exited with %d: %.1000s%.500s", line, outcome.status,
                  outcome.err, outcome.out);
    return outcome.out;
}

json_t *prints_json(const char *line) {
    static json_t *object;
    const char *text = succeeds(line);
    json_decref(object);
    object = json_loads(text, 0, NULL);
    ck_assert_msg(json_is_object(object), "not one JSON object: %.1500s", text);
    return object;
}

void exits_with(int status, const char *line, const char *words) {
    Outcome outcome = shell("%s", line);
    ck_assert_msg(outcome.status == status, "%.300s: exited with %d: %.1500s", line, outcome.status,
                  outcome.err);
    ASSERT_CONTAINS(outcome.err, words);
}
