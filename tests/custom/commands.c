/* The example's library on the command line. */
#include "cli/files.h"

#include <math.h>
#include <string.h>

#define LAYER "input x f32[n,4]; weight w f32[4,3]; weight gain f32[1] = 1.5; h = MatMul(x, w);"
#define CUSTOM LAYER "y = com.example:Swish(h, gain) beta=2.0; output y"
#define SPELLED_OUT                                                                                          \
    LAYER                                                                                                    \
    "b = Constant() value=<f32[] = 2>; t = Mul(h, b); s = Sigmoid(t); u = Mul(h, s); y = Mul(u, gain); output y"
#define WITH_LIBRARY " --operators " SWISH

static void write_files(void) {
    write_model("custom.onnx", CUSTOM);
    write_model("plain.onnx", SPELLED_OUT);
    write_npy("x.npy", "f32[3000,4]"); /* three tiles */
    write_npy("y.npy", "f32[3000,3]");
}

TEST(it_computes_its_formula) {
    write_files();
    succeeds("weft compare plain.onnx custom.onnx --input x.npy --rtol 1e-5 --atol 1e-6" WITH_LIBRARY);
}

static const char *const cuts[] = {"", "--replicas 2 --accumulate 2", "--recompute all"};

TEST_EACH(it_trains_as_its_formula_does, cuts) {
    write_files();
    Outcome outcome = shell(
        "for m in custom plain; do weft train $m.onnx --input x.npy --target y.npy --loss mse --batch 1500"
        " --steps 4 --optimizer sgd --lr 0.5 --save $m-2.onnx %s" WITH_LIBRARY " || exit; done",
        cuts[row]);
    ck_assert_msg(outcome.status == 0, "%s", outcome.err);
    succeeds("weft compare plain-2.onnx custom-2.onnx --input x.npy --rtol 1e-4 --atol 1e-5" WITH_LIBRARY);
    exits_with(1, "weft compare custom.onnx custom-2.onnx --input x.npy" WITH_LIBRARY, "");
}

TEST(commands_that_only_look_or_edit_take_it_too) {
    write_files();
    ASSERT_CONTAINS(succeeds("weft info custom.onnx" WITH_LIBRARY), "Can run: yes\nCan train: yes");
    ASSERT_CONTAINS(succeeds("weft edit custom.onnx --head none --classes 2 -o two.onnx" WITH_LIBRARY),
                    "float32[n,2]");
    ASSERT_CONTAINS(
        succeeds("weft plan custom.onnx --input x.npy --target y.npy --loss mse --list" WITH_LIBRARY),
        "SwishGrad");
}

TEST(only_the_user_loads_a_library) {
    write_files();
    succeeds("cp " SWISH
             " swish.so && cp swish.so com.example.so && mkdir elsewhere && mv swish.so elsewhere &&"
             "weft edit custom.onnx --metadata operators=com.example.so -o custom.onnx");
    exits_with(2, "weft run custom.onnx --input x.npy", "unknown operators: com.example:Swish");
    exits_with(2, "LD_LIBRARY_PATH=elsewhere weft run custom.onnx --input x.npy --operators swish.so",
               "./swish.so");
    succeeds("weft run custom.onnx --input x.npy --operators com.example.so");
}

static const struct {
    const char *line, *words;
} refusals[] = {
    {"weft run custom.onnx --operators x.npy", "cannot load operators: ./x.npy"},
    {"weft run custom.onnx --operators " EMPTY, "lacks WEFT_EXPORT_OPERATORS"},
    {"cp " SWISH " a.so; weft run custom.onnx --operators a.so" WITH_LIBRARY, "there are two of that name"},
    {"cp " SWISH " a.so; weft edit custom.onnx --operators a.so -o a.so", "would overwrite a.so"},
};

TEST_EACH(bad_libraries_are_refused, refusals) {
    write_files();
    exits_with(2, refusals[row].line, refusals[row].words);
}

/* Dropout at 0.5 doubles what it keeps, so the mean of squares of ones goes from 1 to about 2. */
TEST(a_loss_drops_out_on_request) {
    write_model(
        "m.onnx",
        "input x f32[4000]; d = Dropout(x); s = Mul(d, d); loss = ReduceMean(s) keepdims=0; output loss");
    write_npy("x.npy", "f32[4000] = 1");
    for (int drops = 0; drops < 2; drops++) {
        json_t *result =
            prints_json(drops ? "weft run m.onnx --input x.npy --loss loss --json --training-mode"
                              : "weft run m.onnx --input x.npy --loss loss --json");
        json_t *loss = json_array_get(json_object_get(result, "outputs"), 0);
        ck_assert_double_eq_tol(json_number_value(json_object_get(loss, "mean")), 1 + drops,
                                drops ? 0.15 : 1e-6);
    }
    exits_with(2, "weft run m.onnx --input x.npy --training-mode", "training mode needs a loss");
}
