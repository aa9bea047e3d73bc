/* PEFT's files, written here byte by byte. */
#include "base/common.h"
#include "cli/files.h"
#include <stdio.h>
#include <sys/stat.h>
#include <weft/peft.h>

#define HALF(name, type, shape, offsets)                                                                     \
    "\"base_model.model.fc." name "\":{\"dtype\":\"" type "\",\"shape\":" shape ",\"data_offsets\":" offsets \
    "}"
#define DOWN HALF("lora_A.weight", "F32", "[4,1]", "[0,16]")
#define UP HALF("lora_B.weight", "F32", "[1,4]", "[16,32]")
#define LORA "\"peft_type\":\"LORA\""

/* The layer gives 1 for an input of 1, and the adapter adds its scale times 1 + 2 + 3 + 4. */
static const struct {
    const char *config, *header, *wanted;
} cases[] = {
    {LORA ",\"r\":4,\"lora_alpha\":2,\"use_dora\":false,\"target_parameters\":null", DOWN "," UP,
     "f32[1,1] = 6"},
    {LORA ",\"lora_alpha\":2,\"use_rslora\":true", DOWN "," UP, "f32[1,1] = 11"},
    {LORA ",\"lora_alpha\":2,\"alpha_pattern\":{\"c\":1,\"f\\\\w\":12}", DOWN "," UP, "f32[1,1] = 31"},
    {LORA, DOWN "," HALF("lora_B.weight", "BF16", "[1,4]", "[16,24]"), "f32[1,1] = 13"},
    {"\"peft_type\":\"IA3\"", DOWN "," UP, "peft_type is IA3"},
    {LORA ",\"use_dora\":true", DOWN "," UP, "use_dora is not supported"},
    {LORA ",\"init_lora_weights\":\"pissa_niter_4\"", DOWN "," UP, "changes the base"},
    {LORA, DOWN, "lacks 'base_model.model.fc.lora_B.weight'"},
    {LORA, DOWN "," UP "," HALF("bias", "F32", "[1]", "[0,4]"), "tensor 'base_model.model.fc.bias'"},
    {LORA, DOWN "," HALF("lora_B.weight", "F32", "[1,4]", "[20,36]"), "cut short"},
    {LORA, DOWN "," HALF("lora_B.weight", "F32", "[1,3]", "[16,32]"), "does not fit its bytes"},
    {LORA, DOWN "," HALF("lora_B.weight", "F32", "[2,2]", "[16,32]"), "not the halves"},
    {LORA, DOWN "," HALF("lora_B.weight", "I32", "[1,4]", "[16,32]"), "holds I32"},
    {LORA, DOWN ",", "header is damaged"},
};

static void write_adapter(const char *config, const char *header) {
    static const float numbers[] = {1, 2, 3, 4, 1, 1, 1, 1};
    char bytes[1000];
    enter_test_folder();
    mkdir("adapter", 0777);
    write_bytes("adapter/adapter_config.json", bytes, (size_t)sprintf(bytes, "{%s}", config));
    uint64_t size = (uint64_t)sprintf(bytes + 8, "{%s}", header);
    memcpy(bytes, &size, 8);
    memcpy(bytes + 8 + size, numbers, sizeof numbers);
    write_bytes("adapter/adapter_model.safetensors", bytes, 8 + size + sizeof numbers);
}

static WeftStatus load(WeftModel **out) {
    WeftModel *base =
        text_model("input x f32[1,1]; weight fc.weight f32[1,1] = 1; y = MatMul(x, fc.weight); output y");
    WeftStatus status = weft_model_load_adapter(base, "adapter", out, &test_error);
    weft_model_free(base);
    return status;
}

TEST_EACH(an_adapter_is_read_or_refused_by_name, cases) {
    WeftModel *adapted;
    write_adapter(cases[row].config, cases[row].header);
    if (strncmp(cases[row].wanted, "f32", 3) != 0) {
        ck_assert_int_ne(load(&adapted), WEFT_OK);
        ASSERT_CONTAINS(test_error.message, cases[row].wanted);
        return;
    }
    TestRun run;
    WeftTensor wanted = text_tensor(cases[row].wanted);
    MUST(load(&adapted));
    MUST(test_run(&run, adapted, NULL, (const char *[]){"f32[1,1] = 1", NULL}));
    assert_close("the output", test_output(&run, 0), &wanted, 0);
    test_run_free(&run);
}

TEST(an_adapter_is_written_as_it_was_read) {
    WeftModel *adapted;
    write_adapter(cases[0].config, cases[0].header);
    MUST(load(&adapted));
    MUST(weft_adapters_save(adapted, weft_model_adapter(adapted, 0), 1, "CAUSAL_LM", ".", &test_error));
    weft_model_free(adapted);
    ASSERT_CONTAINS(succeeds("tail -c +9 adapter_model.safetensors"), DOWN "," UP "}");
    succeeds(
        "tail -c 32 adapter/adapter_model.safetensors >given; tail -c 32 adapter_model.safetensors | cmp - given");
    json_t *config = prints_json("cat adapter_config.json");
    ck_assert_int_eq(json_integer_value(json_object_get(config, "r")), 4);
    ck_assert_int_eq(json_integer_value(json_object_get(config, "lora_alpha")), 2);
    ck_assert_str_eq(json_string_value(json_array_get(json_object_get(config, "target_modules"), 0)), "fc");
}

/* ---- An architecture whose modules GenAI's builder cuts apart ---- */

#define LAYER "model.layers.0."

static void assert_numbers(const float *got, const char *wanted) {
    WeftTensor want = text_tensor(wanted);
    assert_close("the matrix", &(WeftTensor){WEFT_FLOAT32, want.shape, (void *)got}, &want, 0);
}

/* Phi-3's qkv_proj has the outputs of q, k and v in turn: here 2, 1 and 1. */
TEST(adapters_are_saved_for_the_modules_of_their_architecture) {
    enter_test_folder();
    succeeds(
        "mkdir adapter; echo '{\"model\": {\"type\": \"phi3\", \"decoder\": {\"num_attention_heads\": 2, "
        "\"num_key_value_heads\": 1}}}' >genai_config.json");
    WeftModel *made = text_model("input x f32[1,1]; weight " LAYER "attn.q_proj.MatMul.weight f32[1,2]\n"
                                 "weight " LAYER "attn.v_proj.MatMul.weight f32[1,1]\n"
                                 "q = MatMul(x, " LAYER "attn.q_proj.MatMul.weight)\n"
                                 "v = MatMul(x, " LAYER "attn.v_proj.MatMul.weight); output q v");
    WeftModel *own = text_model("input x f32[1,1]; weight " LAYER "self_attn.qkv_proj.weight f32[1,4] = 0\n"
                                "y = MatMul(x, " LAYER "self_attn.qkv_proj.weight); output y");
    WeftModel *export, *adapted;
    MUST(weft_model_save(made, "model.onnx", &test_error));
    MUST(weft_model_load("model.onnx", &export, &test_error));
    WeftAdapter parts[] = {{LAYER "self_attn.q_proj", 1, 2, 1, 2, (float[]){3}, (float[]){1, -1}},
                           {LAYER "self_attn.v_proj", 1, 1, 1, 0.5, (float[]){4}, (float[]){7}}};
    MUST(weft_adapters_save(export, parts, COUNT(parts), NULL, "adapter", &test_error));

    TestRun run;
    MUST(weft_model_load_adapter(own, "adapter", &adapted, &test_error));
    MUST(test_run(&run, adapted, NULL, (const char *[]){"f32[1,1] = 1", NULL}));
    assert_numbers(test_output(&run, 0)->data, "f32[4] = 6 -6 0 14");
    test_run_free(&run);

    MUST(weft_model_load_adapter(export, "adapter", &adapted, &test_error));
    const WeftAdapter *q = weft_model_adapter(adapted, 0), *v = weft_model_adapter(adapted, 1);
    ck_assert(q->rank == 1 && v->rank == 1 && !weft_model_adapter(adapted, 2));
    ck_assert_str_eq(v->module, parts[1].module);
    ck_assert_double_eq(v->scale * v->down[0] * v->up[0], 14);
    ck_assert_double_eq(q->scale * q->down[0] * q->up[1], -6);
    weft_model_free(adapted);
    weft_model_free(export);
    weft_model_free(own);
    weft_model_free(made);
}
