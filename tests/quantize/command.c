/* weft quantize: its data, its report and its refusals. forms.c has the forms themselves. */
#include "cli/files.h"
#include "language/tiny_decoder.h"

#include <string.h>

/* The second layer's input has one column a thousand times the others, which the layer then ignores. No one
 * range suits that. */
#define MODEL                                                                                                         \
    "input x f32[1,4]; input unread f32[1,4]; weight a f32[4,4]; weight k f32[4] = 1000 1 1 1;"                       \
    "weight b f32[4,3] = 0 0 0 1 -1 0.5 -1 0.5 1 0.5 1 -1; weight c f32[3,3] = 1 0.1 0 0 1 0.1 0.1 0 1;"              \
    "g = MatMul(x, a) name=\"/first/MatMul\"; t = Tanh(g); h = Mul(t, k); l = MatMul(h, b) name=\"/fragile/MatMul\";" \
    "u = Tanh(l); y = MatMul(u, c) name=\"/last/MatMul\"; output y"
#define DATA " --input x=x.npy --input unread=x.npy"
#define QUANTIZE "weft quantize m.onnx -o q.onnx --threads 1"

static void write_files(void) {
    write_model("m.onnx", MODEL);
    write_npy("x.npy", "f32[100,4]");
}

static double number_in(json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

static json_t *item_of(json_t *object, const char *key, size_t index) {
    return json_array_get(json_object_get(object, key), index);
}

TEST(the_report_is_what_compare_finds) {
    write_files();
    succeeds("weft edit m.onnx --metadata author=me -o m.onnx");
    json_t *result = prints_json(QUANTIZE DATA " --json");
    double cosine = number_in(item_of(result, "outputs", 0), "cosine"),
           bytes = number_in(result, "new_bytes");
    ck_assert(number_in(result, "judged") == 100 &&
              json_is_true(json_object_get(result, "judged_calibration")));
    ck_assert(number_in(result, "old_ms") > 0 && number_in(result, "new_ms") > 0);
    result = prints_json("weft compare m.onnx q.onnx --min-cosine 0 --json" DATA);
    ck_assert_double_eq_tol(cosine, number_in(item_of(result, "outputs", 0), "cosine"), 1e-9);
    ck_assert(bytes == number_in(prints_json("printf '{\"size\": %d}' $(wc -c <q.onnx)"), "size"));
    const char *about = succeeds("weft info q.onnx");
    ASSERT_CONTAINS(about, "author");
    ASSERT_CONTAINS(about, "unread");
    ASSERT_CONTAINS(succeeds(QUANTIZE DATA " --samples 40 --batch 7"),
                    "40 to calibrate, and 40 others to judge");
}

static const char *const choices[] = {"",
                                      "--float-layers 1",
                                      "--min-agreement 0.9",
                                      "--min-cosine 0.99",
                                      "--keep-float fragile",
                                      "--keep-float b",
                                      "--to dynamic --min-cosine 0.99"};

TEST_EACH(the_layer_that_hurts_stays_in_float, choices) {
    write_files();
    char line[200];
    snprintf(line, sizeof line, QUANTIZE DATA " --json %s", choices[row]);
    json_t *result = prints_json(line);
    for (size_t i = 0; i < 3; i++)
        ck_assert(json_is_true(json_object_get(item_of(result, "layers", i), "quantized")) == (i != 1));
    succeeds("weft compare m.onnx q.onnx --min-cosine 0.999" DATA);
}

TEST(without_data_it_says_that_nothing_is_checked) {
    write_files();
    exits_with(0, QUANTIZE " --to int4 --block 16 --keep-float fragile", "nothing has checked its answers");
    succeeds("weft compare m.onnx q.onnx --min-cosine 0.9" DATA);
}

static const TinyForm decoders[] = {TINY_GENAI, TINY_MERGED};

TEST_EACH(a_language_models_folder_becomes_another, decoders) {
    enter_test_folder();
    write_tiny_decoder("llama", decoders[row]);
    succeeds("seq 100 130 >text.txt");
    json_t *result =
        prints_json("weft quantize llama --to dynamic --input text.txt --sequence 32 -o small/ --json");
    ck_assert_double_gt(number_in(item_of(result, "outputs", 0), "cosine"), 0.99);
    ck_assert_double_lt(number_in(result, "new_bytes"), number_in(result, "old_bytes"));
    succeeds("weft eval small --input text.txt --sequence 32");
    exits_with(2, "weft quantize llama --to int4 -o small/../llama/", "would overwrite llama");
}

static const struct {
    int status;
    const char *line, *words;
} refusals[] = {
    {2, "weft quantize m.onnx --to int4", "-o OUT.onnx"},
    {2, QUANTIZE, "give --input"},
    {2, QUANTIZE " --to int3", "static, dynamic, int4 or float16"},
    {2, QUANTIZE " --to dynamic --min-cosine 0.9", "needs data"},
    {2, QUANTIZE " --to dynamic --block 32", "only int4"},
    {2, QUANTIZE " --to int4 --block 33", "16, 32"},
    {2, QUANTIZE " --to int4 --keep-float head", "'head' matches no layer"},
    {2, QUANTIZE DATA " --float-layers 3", "only 3 layers"},
    {2, QUANTIZE DATA " --min-agreement 98", "between 0 and 1"},
    {1, QUANTIZE DATA " --min-cosine 1", "too far off even if"},
    {2, "ln -s m.onnx link.onnx; weft quantize m.onnx --to int4 -o link.onnx", "would overwrite m.onnx"},
    {2, "weft quantize m.onnx -o x.npy" DATA, "would overwrite x.npy"},
};

TEST_EACH(a_refusal_writes_nothing, refusals) {
    write_files();
    exits_with(refusals[row].status, refusals[row].line, refusals[row].words);
    succeeds("test ! -e q.onnx");
}
