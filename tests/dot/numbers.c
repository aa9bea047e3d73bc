/* The numbers in a model's tensors, as a list, as a file and as colours. */
#include "cli/files.h"

#include <string.h>

/* h = [[1, -2], [3, -4]], r = [[1, 0], [3, 0]], and y = r times the scale. */
static void write_scaled(const char *path, const char *scale) {
    char text[512];
    snprintf(
        text, sizeof text,
        "input x f32[n,2]; weight w f32[2,2] = 1 0 0 -1; weight k f32[] = %s; h = MatMul(x, w) name=\"flip\";"
        "r = Relu(h) name=\"act\"; s = Mul(r, k) name=\"scale\"; y = Abs(s) name=\"last\"; l = ReduceSum(y) keepdims=0; output y l",
        scale);
    write_model(path, text);
    write_npy("x.npy", "f32[2,2] = 1 2 3 4");
}

static const struct {
    const char *flags, *tensor, *key;
    double value;
} numbers[] = {
    {"", "h", "min", -4},
    {"", "h", "range", 4},
    {"", "r", "dead_units", 0.5},
    {"", "y", "mean", 2},
    {"--samples 1", "h", "min", -2},
    {"--against other.onnx", "r", "error", 0},
    {"--against other.onnx", "y", "error", 0.25},
    {"--against rounded.onnx", "r", "error", 0.2}, /* 1 and 3 become 1.6 and 3.2 */
    {"--loss l", "w", "gradient", 14.422205},      /* the norm of 2 (1 + 3) and 2 (2 + 4) */
};

TEST_EACH(a_tensor_has_its_numbers, numbers) {
    char line[256];
    write_scaled("m.onnx", "2");
    write_scaled("other.onnx", "2.5");
    write_model(
        "rounded.onnx", /* in which the rounding stands for the Relu, as ONNX Runtime's quantizer has it */
        "input x f32[n,2]; weight w f32[2,2] = 1 0 0 -1; weight k f32[] = 1.6; weight z u8[] = 0\n"
        "r = MatMul(x, w); q = QuantizeLinear(r, k, z); d = DequantizeLinear(q, k, z); y = Abs(d); output y");
    snprintf(line, sizeof line, "weft tensors m.onnx -i x.npy --json %s", numbers[row].flags);
    json_t *rows = json_object_get(prints_json(line), "tensors"), *found = NULL;
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (strcmp(json_string_value(json_object_get(json_array_get(rows, i), "name")),
                   numbers[row].tensor) == 0)
            found = json_object_get(json_array_get(rows, i), numbers[row].key);
    ck_assert(json_is_number(found));
    ck_assert_double_eq_tol(json_number_value(found), numbers[row].value, 1e-5);
}

static const struct {
    const char *line;
    int status;
    const char *words;
} lines[] = {
    {"weft tensors m.onnx -i x.npy --against other.onnx", 0, "rises most at node 'scale': by 25%"},
    {"weft tensors m.onnx -i x.npy --tensor r -o r.npy >/dev/null && weft tensors m.onnx -i r.npy --tensor x --json",
     0, "\"max\": 3.0"},
    {"weft dot m.onnx -i x.npy --against other.onnx -o g.dot && grep scale g.dot", 0, "error 25%"},
    {"weft dot m.onnx -i x.npy --colour range -o g.dot && grep flip g.dot", 0, "magnitude 4"},
    {"weft dot m.onnx -i x.npy --colour dead-units -o g.dot && grep '>act<' g.dot", 0, "dead 50%"},
    {"weft dot m.onnx -i x.npy --colour gradient --loss l -o g.dot && grep flip g.dot", 0, "gradient 14.4"},
    {"weft tensors m.onnx --tensor absent", 2, "absent"},
    {"weft tensors m.onnx -o all.npy", 2, "one --tensor"},
    {"weft tensors m.onnx --against absent.onnx", 2, "absent.onnx"},
    {"weft dot m.onnx --colour error -o g.dot", 2, "--against"},
    {"weft dot m.onnx --colour gradient -o g.dot", 2, "--loss"},
};

TEST_EACH(numbers_are_listed_saved_and_drawn, lines) {
    write_scaled("m.onnx", "2");
    write_scaled("other.onnx", "2.5");
    Outcome outcome = shell("%s", lines[row].line);
    ck_assert_msg(outcome.status == lines[row].status, "status %d: %.1500s", outcome.status, outcome.err);
    ASSERT_CONTAINS(outcome.status ? outcome.err : outcome.out, lines[row].words);
}
