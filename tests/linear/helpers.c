#include "helpers.h"
#include <stdio.h>

WeftOptions *options_for(Isa isa) {
    WeftOptions *options;
    MUST(weft_options_new(&options, &test_error));
    weft_options_set_instruction_set(options, isa_name(isa));
    weft_options_set_threads(options, 1);
    return options;
}

TestRun run_with(const char *model, WeftOptions *options) {
    TestRun run;
    WeftStatus status = test_run(&run, text_model("%s", model), options, NULL);
    ck_assert_msg(status == WEFT_OK, "%s: %.1500s", test_error.message, model);
    weft_options_free(options);
    return run;
}

void check_fusion_case(const FusionCase *test) {
    TestRun run = run_with(test->model, NULL);
    for (size_t i = 0; i < COUNT(test->planned) && test->planned[i].type; i++) {
        int count = count_planned(&run, test->planned[i].type);
        ck_assert_msg(count == test->planned[i].count, "%s: %d of %s", test->name, count,
                      test->planned[i].type);
    }
    test_run_free(&run);
    check_variants_agree(test->model, 2e-5);
}

Text text_of(const char *format, ...) {
    Text result;
    va_list args;
    va_start(args, format);
    ck_assert_int_lt(vsnprintf(result.text, sizeof result.text, format, args), sizeof result.text);
    va_end(args);
    return result;
}
