/* `weft test`: its tolerances, its verdicts and its reports. */
#include "cli/files.h"

#include <string.h>

static void write_case(const char *folder, const char *got, const char *wanted) {
    ck_assert_int_eq(shell("mkdir -p %s/test_data_set_0", folder).status, 0);
    write_model("model.onnx", "input x; y = Identity(x); output y");
    write_pb("input_0.pb", got);
    write_pb("output_0.pb", wanted);
    ck_assert_int_eq(shell("mv model.onnx %s && mv *.pb %s/test_data_set_0", folder, folder).status, 0);
}

static const struct {
    const char *got, *wanted, *flags, *failure;
} comparisons[] = {
    {"f32[2] = 1000.9 0.09", "f32[2] = 1000 0", ""},
    {"f32[2] = 1000 0.11", "f32[2] = 1000 0", "", "1 of 2 values differ; element 1"},
    {"f32[2] = 1000 0.09", "f32[2] = 1000 0", "--atol 0.01", "element 1"},
    {"f32[1] = 1.1", "f32[1] = 1", "--rtol 0.2"},
    {"f32[3] = nan inf 1", "f32[3] = nan inf 1", ""},
    {"f32[2] = inf 2", "f32[2] = inf 1", "", "is 2, not 1"},
    {"f32[1] = 1", "f32[1] = inf", "", "not inf"},
    {"f32[1] = nan", "f32[1] = 1", "", "is nan"},
    {"bf16[1] = 1.0078125", "bf16[1] = 1", ""},
    {"i64[1] = 9007199254740993", "i64[1] = 9007199254740992", "", "values differ"},
    {"string[1] = \"a\"", "string[1] = \"b\"", "", "\"a\", not \"b\""},
    {"f32[1,2] = 0", "f32[2] = 0", "", "float32[1,2], not float32[2]"},
    {"f64[1] = 0", "f32[1] = 0", "", "float64[1], not float32[1]"},
};

TEST_EACH(outputs_are_compared, comparisons) {
    write_case("case", comparisons[row].got, comparisons[row].wanted);
    Outcome outcome = shell("weft test case %s", comparisons[row].flags);
    ck_assert_int_eq(outcome.status, comparisons[row].failure != NULL);
    ASSERT_CONTAINS(outcome.out,
                    comparisons[row].failure ? comparisons[row].failure : "1 passed, 0 failed\n");
}

TEST(every_case_gets_a_verdict) {
    write_case("all/good", "f32[1] = 1", "f32[1] = 1");
    write_case("all/deeper/wrong", "f32[1] = 1", "f32[1] = 2");
    write_case("all/unrecorded", "f32[1] = 1", "f32[1] = 1");
    succeeds("rm all/unrecorded/*/output_0.pb; mkdir all/bare 'all/<&>'; cp all/good/model.onnx all/bare;"
             "echo junk >'all/<&>/model.onnx'; ln -s .. all/loop");
    ck_assert_str_eq(shell("weft test all --junit out.xml 2>&1 | tail -1").out, "1 passed, 4 failed\n");
    const char *xml = succeeds("cat out.xml");
    ASSERT_CONTAINS(xml, "tests=\"5\" failures=\"4\"");
    ASSERT_CONTAINS(xml, "name=\"all/&#60;&#38;&#62;\"");
    ASSERT_CONTAINS(xml, "no folder test_data_set_N");
    ck_assert_int_eq(json_integer_value(json_object_get(prints_json("weft test all/good --json"), "passed")),
                     1);
}

TEST(a_folder_without_cases_is_refused) {
    exits_with(2, "weft test .", "holds no case");
    exits_with(2, "weft test absent", "No such file");
}
