/* weft test: cases in ONNX's layout, a model.onnx beside folders test_data_set_N of inputs and outputs. */
#include "commands.h"
#include "frame/junit.h"
#include "job/data/compare.h"

#include <dirent.h>
#include <ftw.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static Tolerance tolerance = {.rtol = 1e-3};
static const char *junit;

/* ---- One case ---- */

static WeftStatus check_output(const Session *session, const WeftPort *port, const char *path,
                               WeftError *error) {
    WeftTensor *wanted;
    TRY(weft_tensor_load(path, port, &wanted, error));
    WeftStatus status =
        compare_values(weft_request_output(session->request, port->name), wanted, tolerance, error);
    weft_tensor_free(wanted);
    return error_context(error, status, "output '%s'", port->name);
}

static WeftStatus check_data_set(Session *session, const char *folder, WeftError *error) {
    texts_free(&session->inputs);
    texts_add(&session->inputs, "%s%s", strchr(folder, '=') && *folder != '/' ? "./" : "", folder);
    TRY(session_feed(session, FEED_FILES, error));
    TRY(session_run(session, error));
    for (size_t i = 0;; i++) {
        AUTO_FREE char *path = format_text("%s/output_%zu.pb", folder, i);
        const WeftPort *port = weft_model_output(session->model, i);
        if (!port && i > 0 && access(path, F_OK) != 0)
            return WEFT_OK;
        if (!port)
            return error_set(error, WEFT_INVALID, "the model has no output for %s", basename(path));
        TRY(check_output(session, port, path, error));
    }
}

static int is_data_set(const struct dirent *entry) {
    return strncmp(entry->d_name, "test_data_set_", strlen("test_data_set_")) == 0;
}

static WeftStatus check_data_sets(Session *session, const char *folder, WeftError *error) {
    struct dirent **sets;
    int count = scandir(folder, &sets, is_data_set, versionsort);
    if (count < 0)
        return error_errno(error, "cannot list %s", folder);
    WeftStatus status = count ? WEFT_OK : error_set(error, WEFT_INVALID, "it has no folder test_data_set_N");
    for (int i = 0; i < count; i++) {
        AUTO_FREE char *path = format_text("%s/%s", folder, sets[i]->d_name);
        if (status == WEFT_OK)
            status = error_context(error, check_data_set(session, path, error), "%s", sets[i]->d_name);
        free(sets[i]);
    }
    free(sets);
    return status;
}

static WeftStatus check_case(const char *folder, WeftError *error) {
    AUTO_FREE char *model = format_text("%s/model.onnx", folder);
    Session session;
    WeftStatus status = session_load(&session, model, error);
    if (status == WEFT_OK)
        status = session_compile(&session, error);
    if (status == WEFT_OK)
        status = check_data_sets(&session, folder, error);
    return session_close(&session, status, error);
}

/* In a process of its own, so that a case that exhausts memory or crashes costs no other its verdict.
 * `outcome` is shared with that process. Returns NULL if it passed, or else a text that the caller frees. */
static char *judge(const char *folder, WeftError *outcome) {
    error_set(outcome, WEFT_NO_MEMORY, "it ended without a verdict");
    fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        WeftError error;
        *outcome = check_case(folder, &error) == WEFT_OK ? (WeftError){WEFT_OK} : error;
        exit(EXIT_SUCCESS);
    }
    int ending = 0;
    if (child < 0 || waitpid(child, &ending, 0) < 0)
        error_errno(outcome, "cannot run it");
    else if (WIFSIGNALED(ending))
        error_set(outcome, WEFT_IO, "it crashed: %s", strsignal(WTERMSIG(ending)));
    else if (WEXITSTATUS(ending))
        error_set(outcome, WEFT_IO, "it ended with status %d", WEXITSTATUS(ending));
    return outcome->status == WEFT_OK ? NULL : format_text("%s", outcome->message);
}

/* ---- All cases ---- */

static Texts cases; /* nftw() passes no context */

static int note_case(const char *path, const struct stat *status, int kind, struct FTW *place) {
    if (kind != FTW_D && same_text(path + place->base, "model.onnx"))
        texts_add(&cases, "%.*s", place->base ? place->base - 1 : 1, place->base ? path : ".");
    return 0;
}

static int in_name_order(const void *left, const void *right) {
    return strverscmp(*(char *const *)left, *(char *const *)right);
}

static WeftStatus find_cases(const Texts *folders, WeftError *error) {
    for (size_t i = 0; i < folders->count; i++) {
        size_t first = cases.count;
        if (nftw(folders->items[i], note_case, 16, 0) != 0)
            return error_errno(error, "cannot search %s", folders->items[i]);
        if (cases.count == first)
            return error_set(error, WEFT_INVALID, "%s holds no case: there is no model.onnx in it",
                             folders->items[i]);
        qsort(cases.items + first, cases.count - first, sizeof *cases.items, in_name_order);
    }
    return WEFT_OK;
}

static void print_verdict(const Verdict *verdict) {
    AUTO_FREE char *failure = format_text("%s", verdict->failure ? verdict->failure : "");
    make_printable(failure, ' ');
    printf("%s %s%s%s\n", verdict->failure ? "FAIL" : "ok  ", name_label(verdict->name).text,
           verdict->failure ? ": " : "", failure);
}

static WeftStatus conclude(const Verdict *verdicts, size_t count, WeftError *error) {
    size_t failed = 0;
    json_t *list = json_array();
    for (const Verdict *verdict = verdicts; verdict < verdicts + count; verdict++) {
        failed += verdict->failure != NULL;
        json_array_append_new(list, json_pack("{so sb so sf}", "name", json_text(verdict->name), "passed",
                                              !verdict->failure, "failure",
                                              verdict->failure ? json_text(verdict->failure) : json_null(),
                                              "seconds", verdict->seconds));
    }
    if (wants_json)
        print_json(stdout, json_pack("{sI sI sO}", "passed", (json_int_t)(count - failed), "failed",
                                     (json_int_t)failed, "cases", list));
    else
        printf("%zu passed, %zu failed\n", count - failed, failed);
    json_decref(list);
    if (junit)
        TRY(junit_write(junit, "weft test", verdicts, count, error));
    return failed ? error_set(error, WEFT_CHECK_FAILED, "%s", "")
                  : WEFT_OK; /* the count stays the last line */
}

static WeftStatus test(const Texts *operands, WeftError *error) {
    tolerance.of_peak = flag_was_given("atol") ? 0 : 1e-4;
    tolerance.allows_rounding = !flag_was_given("rtol");
    TRY(find_cases(operands, error));
    WeftError *outcome =
        mmap(NULL, sizeof *outcome, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (outcome == MAP_FAILED)
        return error_errno(error, "cannot share memory with the cases");
    AUTO_FREE Verdict *verdicts = allocate(cases.count, sizeof *verdicts);
    for (size_t i = 0; i < cases.count; i++) {
        double start = now_ms();
        verdicts[i] = (Verdict){cases.items[i], judge(cases.items[i], outcome)};
        verdicts[i].seconds = (now_ms() - start) / 1e3;
        if (!wants_json)
            print_verdict(&verdicts[i]);
    }
    WeftStatus status = conclude(verdicts, cases.count, error);
    for (size_t i = 0; i < cases.count; i++)
        free((char *)verdicts[i].failure);
    munmap(outcome, sizeof *outcome);
    return status;
}

const Command test_command = {
    .name = "test",
    .operands = "FOLDER...",
    .summary = "Check models against recorded outputs, in ONNX's test layout",
    .examples = "  weft test models/\n"
                "  weft test models/resnet --rtol 1e-4 --atol 1e-6 --junit results.xml\n",
    .flags =
        (const Flag[]){
            {"rtol", FLAG_NUMBER, &tolerance.rtol, "R", "relative tolerance (default: 1e-3)"},
            {"atol", FLAG_NUMBER, &tolerance.atol, "A",
             "absolute tolerance (default: 1e-4 of each output's largest magnitude)"},
            {"junit", FLAG_OUTPUT, &junit, "FILE", "also write the verdicts as JUnit XML"},
            {0},
        },
    .groups = {&compile_flags, &json_flags},
    .run = test,
};
