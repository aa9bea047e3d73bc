/* Adapters in the library: what they compute, whom they belong to, and how they are merged. */
#include "base/common.h"
#include "cli/files.h"
#include "language/tiny_decoder.h"
#include <math.h>
#include <weft/quantize.h>

static void assert_gives(WeftModel *model, const char *input, const char *wanted, double tolerance) {
    TestRun run;
    WeftTensor want = text_tensor(wanted);
    MUST(test_run(&run, weft_model_retain(model), NULL, (const char *[]){input, NULL}));
    assert_close("the output", test_output(&run, 0), &want, tolerance);
    test_run_free(&run);
}

#define X "f32[1,3] = 1 2 3"
#define BY_INPUT "[3,2] = 1 0 0 1 1 1\n"
#define BY_OUTPUT "[2,3] = 1 0 1 0 1 1\n"

/* Each layer takes x to (4, 5). The adapter adds 0.5 (1 - 2 + 2 * 3) (2, -4) = (5, -10). */
static const struct {
    const char *name, *model, *output;
    size_t saved_nodes; /* 0: the adapter cannot be merged */
} layers[] = {
    {"MatMul", "weight fc.weight f32" BY_INPUT "y = MatMul(x, fc.weight)", "f32[1,2] = 9 -5", 1},
    {"Gemm", "weight fc.weight f32" BY_OUTPUT "weight b f32[2] = 1 2\ny = Gemm(x, fc.weight, b) transB=1",
     "f32[1,2] = 10 -3", 1},
    {"Conv1D", "weight fc.weight f32" BY_INPUT "y = Gemm(x, fc.weight)", "f32[1,2] = 9 -5", 1},
    {"a transpose", "weight fc.weight f32" BY_OUTPUT "t = Transpose(fc.weight); y = MatMul(x, t)",
     "f32[1,2] = 9 -5", 2},
    {"an old opset", "opset 9\nweight fc.weight f32" BY_INPUT "y = MatMul(x, fc.weight)", "f32[1,2] = 9 -5",
     1},
    {"a scope for a name", "weight 17 f32" BY_INPUT "y = MatMul(x, 17) name=\"/net/fc/MatMul\"",
     "f32[1,2] = 9 -5", 1},
    {"two calls",
     "weight fc.weight f32" BY_INPUT "a = MatMul(x, fc.weight); b = MatMul(x, fc.weight); y = Add(a, b)",
     "f32[1,2] = 18 -10", 3},
    {"a factor", "weight fc.weight f32" BY_INPUT "y = Gemm(x, fc.weight) alpha=2.0", "f32[1,2] = 13 0"},
    {"a weight that is read elsewhere",
     "weight fc.weight f32" BY_INPUT "a = MatMul(x, fc.weight); s = ReduceSum(fc.weight); y = Add(a, s)",
     "f32[1,2] = 13 -1"},
    {"16 bits",
     "weight fc.weight f16" BY_INPUT "h = Cast(x) to=10; a = MatMul(h, fc.weight); y = Cast(a) to=1",
     "f32[1,2] = 9 -5"},
    {"8 bits",
     "weight fc.weight i8" BY_INPUT
     "weight s f32[] = 2; w = DequantizeLinear(fc.weight, s); y = MatMul(x, w)",
     "f32[1,2] = 13 0"},
    {"4 bits",
     "weight fc.weight u8[2,1,8] = 137 137 0 0 0 0 0 0 152 137 0 0 0 0 0 0; weight s f32[2] = 1 1\n"
     "y = com.microsoft:MatMulNBits(x, fc.weight, s) K=3 N=2 bits=4 block_size=16",
     "f32[1,2] = 9 -5"},
};

static const WeftAdapter known = {"fc", 3, 2, 1, 0.5, (const float[]){1, -1, 2}, (const float[]){2, -4}};

TEST_EACH(an_adapter_adds_its_product_before_and_after_saving, layers) {
    const char *text = layers[row].model, *rest = starts_with(text, "opset") ? strchr(text, '\n') + 1 : text;
    WeftModel *base = text_model("%.*sinput x f32[n,3]\n%s\noutput y", (int)(rest - text), text, rest);
    WeftModel *adapted, *saved;
    MUST(weft_model_add_adapters(base, &known, 1, &adapted, &test_error));
    assert_gives(adapted, X, layers[row].output, 0);
    ck_assert(weft_model_adapter(adapted, 0)->is_input_major ==
              (same_text(layers[row].name, "Conv1D") || same_text(layers[row].name, "a factor")));

    enter_test_folder();
    MUST(weft_model_save(adapted, "saved.onnx", &test_error));
    MUST(weft_model_load("saved.onnx", &saved, &test_error));
    assert_gives(saved, X, layers[row].output, 0);
    size_t nodes = layers[row].saved_nodes;
    ck_assert_uint_eq(weft_model_summary(saved)->n_nodes,
                      nodes ? nodes : weft_model_summary(adapted)->n_nodes);
    weft_model_free(saved);
    weft_model_free(adapted);
    weft_model_free(base);
}

/* A weight is streamed in pieces of a MiB, which end in the middle of its rows. */
TEST(a_large_weight_is_merged_piece_by_piece) {
    enum { INPUTS = 700, OUTPUTS = 401, RANK = 2 };
    uint64_t seed = 1;
    WeftAdapter adapter = {"fc",
                           INPUTS,
                           OUTPUTS,
                           RANK,
                           3,
                           random_tensor(WEFT_FLOAT32, (WeftShape){2, {RANK, INPUTS}}, &seed).data,
                           random_tensor(WEFT_FLOAT32, (WeftShape){2, {OUTPUTS, RANK}}, &seed).data};
    WeftModel *base = text_model("input x f32[1,700]; weight fc.weight f32[700,401]\n"
                                 "y = MatMul(x, fc.weight); output y");
    WeftModel *adapted, *saved;
    TestRun before, after;
    enter_test_folder();
    MUST(weft_model_add_adapters(base, &adapter, 1, &adapted, &test_error));
    MUST(weft_model_save(adapted, "saved.onnx", &test_error));
    MUST(weft_model_load("saved.onnx", &saved, &test_error));
    ck_assert_uint_eq(weft_model_summary(saved)->n_initializers, 1);
    MUST(test_run(&before, adapted, NULL, NULL));
    MUST(test_run(&after, saved, NULL, NULL));
    assert_close("the merged output", test_output(&after, 0), test_output(&before, 0), 1e-5);
    test_run_free(&before);
    test_run_free(&after);
    weft_model_free(base);
}

static const char *modules_of(WeftModel *base, WeftLora lora) {
    static char list[2000];
    WeftModel *adapted;
    const WeftAdapter *a;
    char *end = list;
    MUST(weft_model_start_adapters(base, &lora, &adapted, &test_error));
    for (size_t i = 0; (a = weft_model_adapter(adapted, i)); i++) {
        end += sprintf(end, "%s%s %d>%d", i ? ", " : "", a->module, (int)a->inputs, (int)a->outputs);
        ck_assert(a->scale == 8.0 / (double)lora.rank && a->up[0] == 0 && a->down[0] != 0);
        for (int64_t k = 0; k < a->rank * a->inputs; k++)
            ck_assert(fabsf(a->down[k]) <= 1 / sqrt((double)a->inputs));
    }
    weft_model_free(adapted);
    weft_model_free(base);
    return list;
}

TEST_ROWS(modules_have_the_names_and_sizes_of_transformers, 2) {
    WeftLora lora = {4, .layers = (const char *[]){"layers.1"}, .n_layers = 1};
    ck_assert_str_eq(modules_of(tiny_decoder(row ? TINY_4_BITS : TINY_GENAI), lora),
                     "model.layers.1.self_attn.q_proj 32>32, model.layers.1.self_attn.k_proj 32>16, "
                     "model.layers.1.self_attn.v_proj 32>16, model.layers.1.self_attn.o_proj 32>32, "
                     "model.layers.1.mlp.gate_proj 32>64, model.layers.1.mlp.up_proj 32>64, "
                     "model.layers.1.mlp.down_proj 64>32");
}

TEST_ROWS(the_output_layer_gets_none, TINY_FORMS) {
    const char *list = modules_of(tiny_decoder((TinyForm)row), (WeftLora){2});
    ASSERT_CONTAINS(list, "model.layers.1.mlp.down_proj 64>32");
    ck_assert(!strstr(list, "lm_head") && !strstr(list, "_proj_2"));
}

#define WRAPPED                                                                                              \
    "input x f32[n,3]; weight net.h.0.c_fc.weight f32[3,4]; weight 9 f32[4,2]; weight b f32[2]\n"            \
    "h = Gemm(x, net.h.0.c_fc.weight); p = MatMul(h, 9) name=\"/net/lm_head/MatMul\"; z = Add(p, b)\n"       \
    "y = Softmax(z); output y"

TEST(a_wrapper_is_no_part_of_a_name) {
    ck_assert_str_eq(modules_of(text_model(WRAPPED), (WeftLora){2}), "h.0.c_fc 3>4");
    WeftLora lora = {2, .layers = (const char *[]){"lm_*"}, .n_layers = 1};
    ck_assert_str_eq(modules_of(text_model(WRAPPED), lora), "lm_head 4>2");
}

TEST(an_adapter_lies_in_the_scope_of_its_layer) {
    enter_test_folder();
    WeftModel *base = text_model(
                  "input x f32[1,3]; weight net.0.fc.weight f16[3,2]; w = Cast(net.0.fc.weight) to=1\n"
                  "y = MatMul(x, w) name=\"/net/net.0/fc/MatMul\"; output y"),
              *adapted;
    WeftLora lora = {2, .layers = (const char *[]){"fc"}, .n_layers = 1};
    MUST(weft_model_start_adapters(base, &lora, &adapted, &test_error));
    MUST(weft_model_save(adapted, "m.onnx", &test_error));
    succeeds("grep -q /net/net.0/fc/lora_A/MatMul m.onnx");
    ck_assert_int_eq(
        weft_quantize(&(WeftQuantizationSpec){.model = adapted}, &(WeftQuantization *){0}, &test_error),
        WEFT_INVALID);
    ASSERT_CONTAINS(test_error.message, "has adapters");
    weft_model_free(adapted);
    weft_model_free(base);
}

TEST_ROWS(a_quantized_layer_keeps_its_name, 2) {
    WeftModel *base = text_model("input x f32[n,64]; weight onnx::MatMul_1 f32[64,64]\n"
                                 "y = MatMul(x, onnx::MatMul_1) name=\"/fc/MatMul\"; output y");
    WeftQuantizationSpec spec = {.model = base,
                                 .settings.form = row ? WEFT_INT4_WEIGHTS : WEFT_FLOAT16_WEIGHTS};
    WeftQuantization *narrow;
    MUST(weft_quantize(&spec, &narrow, &test_error));
    WeftLora lora = {2, .layers = (const char *[]){"fc"}, .n_layers = 1};
    ck_assert_str_eq(modules_of(weft_model_retain(narrow->model), lora), "fc 64>64");
    weft_quantization_free(narrow);
    weft_model_free(base);
}

TEST(a_joined_mlp_has_two_modules_and_logits_need_not_come_first) {
    WeftModel *base =
        text_model("input x f32[n,3]; weight mlp.gate_up_proj.MatMul.weight f32[3,4]\n"
                   "weight lm_head.MatMul.weight f32[4,2]; h = MatMul(x, mlp.gate_up_proj.MatMul.weight)\n"
                   "logits = MatMul(h, lm_head.MatMul.weight); output h logits");
    ck_assert_str_eq(modules_of(base, (WeftLora){2}), "mlp.gate_proj 3>2, mlp.up_proj 3>2");
}

/* OPT calls self.model.decoder(x). */
TEST(a_module_that_is_never_called_is_part_of_a_name) {
    WeftModel *base = text_model(
        "input x f32[n,3]; weight onnx::MatMul_1 f32[3,4]; weight model.decoder.norm.bias f32[4]\n"
        "weight onnx::MatMul_2 f32[4,2]; h = MatMul(x, onnx::MatMul_1) name=\"/decoder/fc/MatMul\"\n"
        "g = Add(h, model.decoder.norm.bias) name=\"/decoder/norm/Add\"\n"
        "y = MatMul(g, onnx::MatMul_2) name=\"/lm_head/MatMul\"; output y");
    ck_assert_str_eq(modules_of(base, (WeftLora){2}), "model.decoder.fc 3>4");
}

TEST(what_fits_no_layer_is_refused) {
    WeftModel *base = text_model(WRAPPED), *out;
    WeftAdapter adapter = known;
    WeftLora lora = {2, .layers = (const char *[]){"q_proj"}, .n_layers = 1};
    MUST_FAIL(weft_model_start_adapters(base, &lora, &out, &test_error), WEFT_INVALID, "first is 'h.0.c_fc'");
    MUST_FAIL(weft_model_start_adapters(base, &(WeftLora){0}, &out, &test_error), WEFT_INVALID, "rank");
    MUST_FAIL(weft_model_add_adapters(base, &adapter, 1, &out, &test_error), WEFT_INVALID, "no linear layer");
    adapter.module = "transformer.h.0.c_fc";
    MUST_FAIL(weft_model_add_adapters(base, &adapter, 1, &out, &test_error), WEFT_INVALID, "takes 3 to 4");
    weft_model_free(base);
}
