#include "helpers.h"
#include <stdlib.h>
#include <unistd.h>

#define LOOKUP "weight table f32[4100,256]; input i i64[2,10]; e = Gather(table, i); "
#define TIED LOOKUP "t = Transpose(table); y = MatMul(e, t); output e y"

static const char *const indices[] = {"i64[2,10] = 0 4099 -4100 -1 7 7 1 2 3 4 5 6 7 8 9 10 11 12 13 2050",
                                      NULL};

/* The caller removes `path`. */
static WeftModel *through_a_file(const char *text, char path[]) {
    close(mkstemp(path));
    WeftModel *model = text_model("%s", text);
    MUST(weft_model_save(model, path, &test_error));
    weft_model_free(model);
    MUST(weft_model_load(path, &model, &test_error));
    return model;
}

static const struct {
    const char *model;
    int fetches;
} cases[] = {
    {LOOKUP "output e", 1},
    {TIED, 1},
    {LOOKUP "input x f32[256]; y = Add(table, x); output e y", 0},
};

TEST_EACH(a_table_in_a_file_gives_the_same_rows, cases) {
    char path[] = "/tmp/weft-embedding-XXXXXX";
    TestRun in_memory, in_file;
    MUST(test_run(&in_memory, text_model("%s", cases[row].model), NULL, indices));
    MUST(test_run(&in_file, through_a_file(cases[row].model, path), NULL, indices));
    unlink(path);
    ck_assert_int_eq(count_planned(&in_file, "GatherFromFile"), cases[row].fetches);
    for (size_t i = 0; weft_program_output_name(in_file.program, i); i++)
        assert_close(cases[row].model, test_output(&in_file, i), test_output(&in_memory, i), 0);
    test_run_free(&in_memory);
    test_run_free(&in_file);
}

TEST(indices_are_checked) {
    char path[] = "/tmp/weft-embedding-XXXXXX";
    TestRun run;
    MUST_FAIL(test_run(&run, through_a_file(TIED, path), NULL, (const char *[]){"i64[2,10] = 4100", NULL}),
              WEFT_INVALID, "index 4100 is out of range");
    unlink(path);
    test_run_free(&run);
}

TEST(a_file_that_is_cut_short_fails_the_run) {
    char path[] = "/tmp/weft-embedding-XXXXXX";
    TestRun run;
    MUST(test_run(&run, through_a_file(TIED, path), NULL, indices));
    ck_assert_int_eq(truncate(path, 1000), 0);
    unlink(path);
    MUST_FAIL(weft_request_run(run.request, &test_error), WEFT_IO, "since it was opened");
    test_run_free(&run);
}
