/* `weft plan` on a model. */
#include "cli/files.h"

static void write_layers(void) {
    write_model("m.onnx", "input x f32[n,256]; weight w f32[256,512]; h = MatMul(x, w) name=\"wide\"\n"
                          "y = Softmax(h) name=\"soft\"; l = ReduceMean(y) keepdims=0; output l");
}

static json_int_t field(json_t *object, const char *key) {
    ck_assert_msg(json_is_integer(json_object_get(object, key)), "there is no %s", key);
    return json_integer_value(json_object_get(object, key));
}

TEST(a_plan_counts_weights_and_activations) {
    write_layers();
    json_t *plan = prints_json("weft plan m.onnx --dim n=64 --json");
    json_int_t hidden = 64 * 512 * 4;
    ck_assert_int_ge(field(plan, "lower_bound_bytes"), hidden);
    ck_assert_int_ge(field(plan, "peak_bytes"), field(plan, "lower_bound_bytes"));
    ck_assert_int_ge(field(plan, "arena_bytes"), field(plan, "peak_bytes"));
    ck_assert_int_le(field(plan, "peak_bytes"), 2 * hidden + 4096);
    ck_assert_int_ge(field(plan, "constant_bytes"), 256 * 512 * 4);
    ck_assert_int_ge(field(plan, "other_bytes"), 64 * 256 * 4);
    ck_assert(json_is_true(json_object_get(plan, "whole")));
}

static const char *const spills[] = {"--spill state", "--spill state --spill weights --spill-dir .",
                                     "--memory-limit 4G"};

TEST_EACH(the_total_is_what_the_job_is_said_to_need, spills) {
    write_layers();
    Outcome outcome = shell("weft plan m.onnx --loss l --optimizer adam %s >out 2>err && "
                            "grep \"needs $(sed -n 's/^in all *//p' out),\" err",
                            spills[row]);
    ck_assert_int_eq(outcome.status, 0);
}

TEST(the_order_tells_a_nodes_tasks_apart) {
    write_layers();
    const char *order = succeeds("weft plan m.onnx --loss l --optimizer sgd --list");
    ASSERT_CONTAINS(order, "soft (Softmax)");
    ASSERT_CONTAINS(order, ", backward)");
    ASSERT_CONTAINS(order, ", optimizer)");
}

TEST(a_limit_gates_the_plan) {
    write_layers();
    exits_with(1, "weft plan m.onnx --memory-limit 1M", "the least that would do");
    ck_assert(
        json_is_true(json_object_get(prints_json("weft plan m.onnx --memory-limit 4G --json"), "fits")));
}
