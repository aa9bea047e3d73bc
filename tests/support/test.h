/* check tests that register themselves. Each folder is one program and each file one suite, so
 * `CK_RUN_SUITE=arena build/tests/base/test-base` runs arena.c, and CK_RUN_CASE picks one test. */
#pragma once

#include <check.h>
#include <weft/status.h>

void test_register(const char *file, const TTest *test, int rows);

#define TEST_ROWS(name, rows)                                                                                \
    static void name##_fn(int row);                                                                          \
    __attribute__((constructor)) static void name##_register(void) {                                         \
        static const TTest test = {#name, name##_fn, __FILE__, __LINE__};                                    \
        test_register(__FILE__, &test, rows);                                                                \
    }                                                                                                        \
    static void name##_fn(int row)

#define TEST(name) TEST_ROWS(name, 1)

/* Runs once for each `row` of a table. */
#define TEST_EACH(name, table) TEST_ROWS(name, (int)(sizeof(table) / sizeof((table)[0])))

/* The error that MUST and MUST_FAIL read: pass `&test_error` to the call. */
extern _Thread_local WeftError test_error;

#define MUST(call) ck_assert_msg((call) == WEFT_OK, "%s: %s", #call, test_error.message)

/* The call fails with `status`, and its message contains `words`. */
#define MUST_FAIL(call, status, words)                                                                       \
    do {                                                                                                     \
        ck_assert_int_eq(call, status);                                                                      \
        ASSERT_CONTAINS(test_error.message, words);                                                          \
    } while (0)

#define ASSERT_CONTAINS(text, words) ck_assert_msg(strstr(text, words), "no \"%s\" in: %.1500s", words, text)

/* Seeded random numbers for property tests. */
uint64_t test_random(uint64_t *seed);
int test_random_below(uint64_t *seed, int limit);
double test_random_between(uint64_t *seed, double low, double high);
