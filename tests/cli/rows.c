/* Reading rows in any order, as training does. */
#include "cli/files.h"
#include "frame/report.h"
#include "job/data/array.h"

#include <stdlib.h>

enum { ROWS = 3001, COLUMNS = 701 }; /* more than one band of the Fortran transposition */

static const struct {
    const char *path;
    bool is_fortran;
} forms[] = {{"x.npy"}, {"x.npy", true}, {"x.npz"}, {"small.npz"}};

TEST(an_array_that_is_overwritten_is_noticed) {
    write_npy("x.npy", "f32[2,2]");
    write_zip("x.npz", false, (const char *[]){"x.npy", NULL});
    succeeds("touch -d yesterday x.npy x.npz");
    Array *plain, *member;
    MUST(array_open("x.npy", NULL, &plain, &test_error));
    MUST(array_open("x.npz", NULL, &member, &test_error));
    MUST(array_check(member, &test_error));
    succeeds("cp x.npy y && cat y >x.npy && cp x.npz y && cat y >x.npz");
    MUST_FAIL(array_check(plain, &test_error), WEFT_IO, "x.npy: it has changed");
    MUST_FAIL(array_check(member, &test_error), WEFT_IO, "it has changed");
    array_free(plain);
    array_free(member);
}

TEST_EACH(rows_are_read_in_any_order, forms) {
    int rows = forms[row].is_fortran ? ROWS : 100;
    AUTO_FREE int32_t *numbers = allocate((size_t)rows * COLUMNS, sizeof *numbers);
    for (int i = 0; i < rows * COLUMNS; i++)
        numbers[forms[row].is_fortran ? i % COLUMNS * rows + i / COLUMNS : i] = i;
    AUTO_FREE char *shape = format_text("(%d, %d)", rows, COLUMNS);
    write_raw_npy("x.npy", "<i4", forms[row].is_fortran ? "True" : "False", shape, numbers,
                  (size_t)rows * COLUMNS * sizeof *numbers);
    if (has_ending(forms[row].path, ".npz"))
        write_zip(forms[row].path, same_text(forms[row].path, "small.npz"), (const char *[]){"x.npy", NULL});

    Array *array;
    MUST(array_open(forms[row].path, NULL, &array, &test_error));
    uint64_t seed = 1;
    double got[2 * COLUMNS];
    for (int trial = 0; trial < 50; trial++) {
        int first = trial == 1 ? rows - 2 : test_random_below(&seed, rows - 1), wrong = 0;
        MUST(array_read(array, first, 2, WEFT_FLOAT64, got, &test_error));
        for (int i = 0; i < 2 * COLUMNS; i++)
            wrong += got[i] != first * COLUMNS + i;
        ck_assert_int_eq(wrong, 0);
    }
    MUST_FAIL(array_read(array, rows - 1, 2, WEFT_FLOAT64, got, &test_error), WEFT_INVALID, "has only");
    array_free(array);
}

TEST(a_file_that_shrinks_is_an_error) {
    write_npy("x.npy", "f32[100]");
    Array *array;
    MUST(array_open("x.npy", NULL, &array, &test_error));
    succeeds("truncate -s 200 x.npy");
    float last;
    MUST_FAIL(array_read(array, 99, 1, WEFT_FLOAT32, &last, &test_error), WEFT_IO, "changed");
    array_free(array);
}

static const struct {
    WeftShape stored, declared;
    const char *fitted;
} fits[] = {
    {{3, {9, 4, 5}}, {4, {-1, 1, 4, 5}}, "uint8[9,1,4,5]"},
    {{3, {9, 4, 5}}, {4, {1, -1, -1, 1}}, "uint8[9,4,5,1]"},
    {{3, {9, 4, 5}}, {2, {-1, 20}}, "uint8[9,20]"},
    {{2, {9, 1}}, {1, {-1}}, "uint8[9]"},
    {{3, {9, 4, 5}}, {4, {-1, 1, 5, 4}}, "uint8[9,4,5]"},
    {{4, {9, 4, 5, 3}}, {4, {-1, 3, 4, 5}}, "uint8[9,4,5,3]"},
    {{2, {9, 20}}, {3, {-1, 4, 5}}, "uint8[9,20]"},
};

TEST_EACH(rows_fit_only_where_the_order_is_plain, fits) {
    Array array = {.shape = fits[row].stored};
    array_fit_rows(&array, &(WeftPort){.shape = fits[row].declared});
    Label fitted = tensor_label(WEFT_UINT8, &array.shape);
    ck_assert_str_eq(fitted.text, fits[row].fitted);
}
