#include "support/test.h"

#include <stdio.h>
#include <stdlib.h>

enum { TIMEOUT_SECONDS = 240 }; /* only there to end a hang */

_Thread_local WeftError test_error;
static SRunner *runner;

static Suite *suite_for(const char *file) {
    static const char *current_file;
    static Suite *current;
    static char names[8192], *unused = names;
    if (current_file && strcmp(file, current_file) == 0)
        return current;
    const char *stem = basename(file), *name = unused;
    unused +=
        snprintf(unused, (size_t)(names + sizeof names - unused), "%.*s", (int)strcspn(stem, "."), stem) + 1;
    current_file = file;
    current = suite_create(name);
    if (runner)
        srunner_add_suite(runner, current);
    else
        runner = srunner_create(current);
    return current;
}

void test_register(const char *file, const TTest *test, int rows) {
    TCase *tcase = tcase_create(test->name);
    tcase_set_timeout(tcase, TIMEOUT_SECONDS);
    tcase_add_loop_test(tcase, test, 0, rows);
    suite_add_tcase(suite_for(file), tcase);
}

uint64_t test_random(uint64_t *seed) {
    *seed = *seed * 6364136223846793005 + 1442695040888963407;
    uint64_t mixed = (*seed ^ *seed >> 31) * 0x9e3779b97f4a7c15;
    return mixed ^ mixed >> 29;
}

int test_random_below(uint64_t *seed, int limit) {
    return (int)(test_random(seed) % (uint64_t)limit);
}

double test_random_between(uint64_t *seed, double low, double high) {
    return low + (high - low) * (double)(test_random(seed) >> 11) * 0x1p-53;
}

int main(void) {
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
