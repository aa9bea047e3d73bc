/* Numbers and command lines as text. */
#include "gui/fixture.h"
#include "model/phrase.h"

TEST(numbers_have_three_digits_and_a_unit) {
    ck_assert_str_eq(phrase_duration(0).text, "0 ns");
    ck_assert_str_eq(phrase_duration(1254).text, "1.25 µs");
    ck_assert_str_eq(phrase_duration(999.7e3).text, "1 ms");
    ck_assert_str_eq(phrase_duration(3600e9).text, "3600 s");
    ck_assert_str_eq(phrase_bytes(1536).text, "1.5 KiB");
    ck_assert_str_eq(phrase_amount(2.5e9, "FLOP").text, "2.5 GFLOP");
    ck_assert_str_eq(phrase_count(1, "nodes").text, "1 node");
    ck_assert_str_eq(phrase_count(1234567, "nodes").text, "1,234,567 nodes");
    ck_assert_str_eq(phrase_count(100, "").text, "100");
}

static const struct {
    Recipe recipe;
    bool debugs;
    const char *want;
} commands[] = {
    {{0}, false, "weft bench 'my model.onnx' --seconds 0.5"},
    {{0}, true, "weft bench 'my model.onnx' --seconds 0 --debug"},
    {{false, {[SETTING_INPUT] = "a=a.npy 'b=b b.npy'", [SETTING_LOSS] = "mse", [SETTING_SECONDS] = "2"}},
     false,
     "weft bench 'my model.onnx' --input a=a.npy --input 'b=b b.npy' --seconds 2"},
    {{true, {[SETTING_LOSS] = "$loss", [SETTING_TARGET] = "y y.npy", [SETTING_FLAGS] = "--seed 3"}},
     false,
     "weft train 'my model.onnx' --loss '$loss' --target 'y y.npy' --seed 3 --gradient-norm"},
    {{false, {[SETTING_INPUT] = "my data.npz"}},
     false,
     "weft bench 'my model.onnx' --input 'my data.npz' --seconds 0.5"},
    {{false, {[SETTING_DIM] = "'batch=2"}}, false, NULL},
};

TEST_EACH(a_recipe_is_a_command_line, commands) {
    write_bytes("my data.npz", "", 0);
    g_autoptr(GError) error = NULL;
    g_auto(GStrv) words =
        recipe_command(&commands[row].recipe, "my model.onnx", commands[row].debugs, &error);
    g_autofree char *line = words ? command_line_of(words) : NULL;
    ck_assert_pstr_eq(line, commands[row].want);
    if (!line)
        ASSERT_CONTAINS(error->message, "Free dimensions: ");
}
