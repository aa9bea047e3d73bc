#include "support/text_model.h"

/* x0 <= 1 leads to leaf 0. Otherwise x1 in {5, 7} leads to `on_member`, and anything else to leaf 2. */
#define TREES(on_member, more)                                                                                        \
    "input x f32[3,2]; y = ai.onnx.ml:TreeEnsemble(x) n_targets=2 tree_roots=[0,1] nodes_featureids=[0,1] "           \
    "nodes_modes=<u8[2] = 0 6> nodes_splits=<f32[2] = 1 0> membership_values=<f32[3] = 5 7 nan> "                     \
    "nodes_falsenodeids=[1,2] nodes_falseleafs=[0,1] leaf_targetids=[0,0,1] leaf_weights=<f32[3] = 1 2 4> " on_member \
        more "; output y"
#define TO_LEAF "nodes_truenodeids=[0,1] nodes_trueleafs=[1,1] "
#define SAMPLES                                                                                              \
    { "f32[3,2] = 0 7 2 5 nan 6" }

/* clang-format off */
static const ModelCase cases[] = {
    {"sums", TREES(TO_LEAF, ""), SAMPLES, {"f32[3,2] = 3 0 4 0 0 8"}},
    {"minima", TREES(TO_LEAF, "aggregate_function=2"), SAMPLES, {"f32[3,2] = 1 0 2 0 0 4"}},
    {"logistic means", TREES(TO_LEAF, "aggregate_function=0 post_transform=2"), SAMPLES, {"f32[3,2] = 0.817574 0.5 0.880797 0.5 0.5 0.982014"}},
    {"a cycle", TREES("nodes_truenodeids=[0,1] nodes_trueleafs=[1,0]", ""), SAMPLES, {"error: has a cycle"}},
    {"a missing leaf", TREES("nodes_truenodeids=[0,3] nodes_trueleafs=[1,1]", ""), SAMPLES, {"error: leads nowhere"}},
    {"labels", "input x i64[3]; y = ai.onnx.ml:LabelEncoder(x) keys_int64s=[4,5] values_tensor=<string[2] = \"a\" \"b\">; output y", {"i64[3] = 5 6 4"}, {"string[3] = \"b\" \"_Unused\" \"a\""}},
    {"NaN is a key", "input x f32[2]; y = ai.onnx.ml:LabelEncoder(x) keys_tensor=<f32[1] = nan> values_int64s=[3]; output y", {"f32[2] = nan 1"}, {"i64[2] = 3 -1"}},
    {"features", "input x f32[3]; weight i i64[2] = 2 0; f = ai.onnx.ml:ArrayFeatureExtractor(x, i); y = ai.onnx.ml:Binarizer(f) threshold=1.0; output y", {"f32[3] = 1 2 3"}, {"f32[1,2] = 1 0"}},
};
/* clang-format on */

TEST_EACH(predict_as_defined, cases) {
    check_model_case(&cases[row]);
}
