/* PEFT's files, written here byte by byte. */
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
    MUST(weft_adapters_save(weft_model_adapter(adapted, 0), 1, "CAUSAL_LM", ".", &test_error));
    weft_model_free(adapted);
    ASSERT_CONTAINS(succeeds("tail -c +9 adapter_model.safetensors"), DOWN "," UP "}");
    succeeds(
        "tail -c 32 adapter/adapter_model.safetensors >given; tail -c 32 adapter_model.safetensors | cmp - given");
    json_t *config = prints_json("cat adapter_config.json");
    ck_assert_int_eq(json_integer_value(json_object_get(config, "r")), 4);
    ck_assert_int_eq(json_integer_value(json_object_get(config, "lora_alpha")), 2);
    ck_assert_str_eq(json_string_value(json_array_get(json_object_get(config, "target_modules"), 0)), "fc");
}
