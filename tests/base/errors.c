#include "base/error.h"
#include "support/test.h"

TEST(errors_gain_context_as_they_rise) {
    WeftError error = {0};
    error_context(&error, error_set(&error, WEFT_INVALID, "axis %d", 9), "node '%s'", "a");
    error_append(&error, WEFT_UNSUPPORTED, "another cause");
    ck_assert_str_eq(error.message, "node 'a': axis 9\nanother cause");
    ck_assert_int_eq(error.status, WEFT_INVALID);
}

TEST(a_long_message_is_cut_between_characters) {
    WeftError error = {0};
    for (int i = 0; i < 2000; i++)
        error_append(&error, WEFT_INVALID, "布");
    ck_assert_str_eq(error.message + strlen(error.message) - strlen("布\n..."), "布\n...");
}
