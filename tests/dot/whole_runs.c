/* A run that takes several plans is timed and traced as one. */
#include "cli/files.h"

#include <string.h>

/* Seven trips of a product, between two nodes; and then a shape that depends on data. */
static void write_loop(const char *activation) {
    char text[1024];
    snprintf(text, sizeof text,
             "input x f32[64,64]; weight w f32[64,64]; weight trips i64[] = 7; s = Abs(x) name=\"before\";"
             "r = Loop(trips, , s) name=\"again\" body={ input i i64[]; input go bool[]; input v f32[64,64];"
             " p = MatMul(v, w) name=\"product\"; u = %s(p) name=\"inner\"; output go u };"
             "z = NonZero(r) name=\"find\"; c = Cast(z) to=1 name=\"after\"; output c r",
             activation);
    write_model("m.onnx", text);
}

static json_t *row_with(json_t *rows, const char *key, const char *value) {
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (strcmp(json_string_value(json_object_get(json_array_get(rows, i), key)), value) == 0)
            return json_array_get(rows, i);
    return NULL;
}

TEST(a_profile_has_bodies_and_nodes_on_the_host) {
    write_loop("Tanh");
    json_t *profile = json_object_get(
        prints_json("weft bench m.onnx --seconds 0 --passes none --profile --json"), "profile");
    ck_assert_int_eq(json_integer_value(json_object_get(profile, "runs")), 3);
    const char *const names[] = {"before", "product", "inner", "find", "after"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        ck_assert_msg(row_with(json_object_get(profile, "nodes"), "name", names[i]), "no %s", names[i]);
    json_t *products = row_with(json_object_get(profile, "types"), "type", "MatMul");
    ck_assert_double_eq_tol(json_real_value(json_object_get(products, "count")), 7, 1e-6);
    ck_assert_double_eq_tol(json_real_value(json_object_get(products, "gflops")) *
                                json_real_value(json_object_get(products, "ms")),
                            7 * 2 * 64 * 64 * 64 / 1e6, 1e-3);
}

TEST(a_profile_counts_a_node_once_whatever_it_becomes) {
    write_model("m.onnx", "input x f32[8,8]; weight w f32[8,8]; a = Gemm(x, w, x) alpha=2.0 beta=3.0;"
                          "y = Gemm(a, w, x) alpha=2.0 beta=3.0; output y");
    json_t *profile = json_object_get(
        prints_json("weft bench m.onnx --seconds 0 --passes none --profile --json"), "profile");
    ck_assert_uint_gt(json_array_size(json_object_get(profile, "kernels")), 1);
    json_t *products = row_with(json_object_get(profile, "types"), "type", "Gemm");
    ck_assert_double_eq_tol(json_real_value(json_object_get(products, "count")), 2, 1e-6);
}

static const struct {
    const char *activation, *line, *words;
} lines[] = {
    {"Tanh", "weft bench m.onnx --seconds 0 --record r >/dev/null && weft events r | grep -c '\"run\"'",
     "4\n"},
    {"Tanh", "weft bench m.onnx --seconds 0 --trace t.json >/dev/null && grep -c '\"cat\":\"run\"' t.json",
     "4\n"},
    {"Tanh", "weft dot m.onnx --colour time -o g.dot && grep product g.dot", "s · "},
    {"Tanh", "weft dot m.onnx --stage final -o g.dot 2>&1 && cat g.dot", "partial"},
    {"Tanh", "weft bench m.onnx --seconds 0 --record r && weft dot r --stage planned -o g.dot && cat g.dot",
     "NonZero"},
    {"Tanh", "weft bench m.onnx --seconds 0 --record r --watch p && weft events r", "\"name\": \"p\""},
    {"Sqrt", "weft bench m.onnx --seconds 0 --check-finite 2>&1; true",
     "NaN in node \"inner\" (Sqrt) within \"again\" (Loop)"},
    {"Tanh", "weft check-passes m.onnx", "tensors agree"},
};

TEST_EACH(commands_see_the_whole_run, lines) {
    write_loop(lines[row].activation);
    const char *out = succeeds(lines[row].line);
    ASSERT_CONTAINS(out, lines[row].words);
}
