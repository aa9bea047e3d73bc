/* A server may compile a model and then fork its workers. */
#include "support/text_model.h"
#include <sys/wait.h>
#include <unistd.h>

TEST_ROWS(a_forked_child_runs_and_frees_a_program, 2) {
    WeftOptions *options;
    MUST(weft_options_new(&options, &test_error));
    weft_options_set_threads(options, 3);
    TestRun run;
    MUST(test_run(&run, text_model("input x f32[400,400]; y = MatMul(x, x); output y"), options,
                  (const char *[]){"f32[400,400] = 1", NULL}));
    pid_t child = fork();
    if (child == 0) {
        float *y = test_output(&run, 0)->data;
        *y = row ? 0 : *y;
        bool is_right = (row == 0 || weft_request_run(run.request, NULL) == WEFT_OK) && *y == 400;
        test_run_free(&run);
        _exit(!is_right);
    }
    int status = -1;
    waitpid(child, &status, 0);
    ck_assert_int_eq(status, 0);
    test_run_free(&run);
    weft_options_free(options);
}
