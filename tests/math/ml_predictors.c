/* The predictors of ai.onnx.ml. The wanted numbers are ONNX Runtime's. */
#include "support/text_model.h"

/* clang-format off */
static const ModelCase cases[] = {
    {"sums of trees",
     "input x f32[3,2]; y = ai.onnx.ml:TreeEnsembleRegressor(x) nodes_treeids=[0,0,0,0,0,4] "
     "nodes_nodeids=[0,1,2,3,4,0] nodes_featureids=[0,0,1,0,0,0] nodes_values=[1.0,0,0,0,0,0] "
     "nodes_modes=[\"BRANCH_LEQ\",\"LEAF\",\"BRANCH_GT\",\"LEAF\",\"LEAF\",\"LEAF\"] "
     "nodes_truenodeids=[1,0,3,0,0,0] nodes_falsenodeids=[2,0,4,0,0,0] n_targets=2 "
     "target_treeids=[0,0,0,0,4] target_nodeids=[1,3,4,3,0] target_ids=[0,0,0,1,1] "
     "target_weights=[1.0,2,4,-3,0.5] base_values=[10.0,20]; output y",
     {"f32[3,2] = 0 7 2 -5 nan 6"},
     {"f32[3,2] = 11 20.5 14 20.5 12 17.5"}},
    {"their mean, where NaN says yes",
     "input x f32[3,2]; y = ai.onnx.ml:TreeEnsembleRegressor(x) nodes_treeids=[0,0,0,0,0,4] "
     "nodes_nodeids=[0,1,2,3,4,0] nodes_featureids=[0,0,1,0,0,0] nodes_values=[1.0,0,0,0,0,0] "
     "nodes_modes=[\"BRANCH_LEQ\",\"LEAF\",\"BRANCH_GT\",\"LEAF\",\"LEAF\",\"LEAF\"] "
     "nodes_truenodeids=[1,0,3,0,0,0] nodes_falsenodeids=[2,0,4,0,0,0] "
     "nodes_missing_value_tracks_true=[1,0,0,0,0,0] n_targets=2 target_treeids=[0,0,0,0,4] "
     "target_nodeids=[1,3,4,3,0] target_ids=[0,0,1,1,0] target_weights=[1.0,2,4,-3,0.5] "
     "aggregate_function=\"AVERAGE\"; output y",
     {"f32[3,2] = 0 7 2 -5 nan 6"},
     {"f32[3,2] = 0.75 0 0.25 2 0.75 0"}},
    {"their maximum",
     "input x f32[3,2]; y = ai.onnx.ml:TreeEnsembleRegressor(x) nodes_treeids=[0,0,0,0,0,4] "
     "nodes_nodeids=[0,1,2,3,4,0] nodes_featureids=[0,0,1,0,0,0] nodes_values=[1.0,0,0,0,0,0] "
     "nodes_modes=[\"BRANCH_NEQ\",\"LEAF\",\"BRANCH_GTE\",\"LEAF\",\"LEAF\",\"LEAF\"] "
     "nodes_truenodeids=[1,0,3,0,0,0] nodes_falsenodeids=[2,0,4,0,0,0] n_targets=2 "
     "target_treeids=[0,0,0,0,4] target_nodeids=[1,3,4,3,0] target_ids=[0,0,1,1,0] "
     "target_weights=[1.0,2,4,-3,0.5] aggregate_function=\"MAX\"; output y",
     {"f32[3,2] = 1 0 1 -5 nan 6"},
     {"f32[3,2] = 2 -3 0.5 4 1 0"}},
    {"each order at its split, for more samples than walk abreast",
     "input x f32[11,1]; y = ai.onnx.ml:TreeEnsembleRegressor(x) nodes_treeids=[0,0,0,1,1,1,2,2,2,3,3,3] "
     "nodes_nodeids=[0,1,2,0,1,2,0,1,2,0,1,2] nodes_featureids=[0,0,0,0,0,0,0,0,0,0,0,0] "
     "nodes_values=[0.0,0,0,0,0,0,0,0,0,0,0,0] nodes_modes=[\"BRANCH_LEQ\",\"LEAF\",\"LEAF\",\"BRANCH_LT\","
     "\"LEAF\",\"LEAF\",\"BRANCH_GTE\",\"LEAF\",\"LEAF\",\"BRANCH_GT\",\"LEAF\",\"LEAF\"] "
     "nodes_truenodeids=[1,0,0,1,0,0,1,0,0,1,0,0] nodes_falsenodeids=[2,0,0,2,0,0,2,0,0,2,0,0] "
     "nodes_missing_value_tracks_true=[0,0,0,1,0,0,0,0,0,0,0,0] n_targets=1 target_treeids=[0,1,2,3] "
     "target_nodeids=[1,1,1,1] target_ids=[0,0,0,0] target_weights=[1.0,2,4,8]; output y",
     {"f32[11,1] = -1 0 1 nan -inf inf -0 -1e-30 0 nan 1e-30"},
     {"f32[11,1] = 3 5 12 2 3 12 5 3 5 2 12"}},
    {"a branch to no node",
     "input x f32[3,2]; y = ai.onnx.ml:TreeEnsembleRegressor(x) nodes_treeids=[0,0,0,0,0,4] "
     "nodes_nodeids=[0,1,2,3,4,0] nodes_featureids=[0,0,1,0,0,0] nodes_values=[1.0,0,0,0,0,0] "
     "nodes_modes=[\"BRANCH_LEQ\",\"LEAF\",\"BRANCH_GT\",\"LEAF\",\"LEAF\",\"LEAF\"] "
     "nodes_truenodeids=[1,0,9,0,0,0] nodes_falsenodeids=[2,0,4,0,0,0] n_targets=2 "
     "target_treeids=[0,0,0,0,4] target_nodeids=[1,3,4,3,0] target_ids=[0,0,1,1,0] "
     "target_weights=[1.0,2,4,-3,0.5]; output y",
     {0},
     {"error: tree 0 has no node 9"}},
    {"a cycle",
     "input x f32[3,2]; y = ai.onnx.ml:TreeEnsembleRegressor(x) nodes_treeids=[0,0,0,0,0,4] "
     "nodes_nodeids=[0,1,2,3,4,0] nodes_featureids=[0,0,1,0,0,0] nodes_values=[1.0,0,0,0,0,0] "
     "nodes_modes=[\"BRANCH_LEQ\",\"LEAF\",\"BRANCH_GT\",\"LEAF\",\"LEAF\",\"LEAF\"] "
     "nodes_truenodeids=[1,0,0,0,0,0] nodes_falsenodeids=[2,0,4,0,0,0] n_targets=2 "
     "target_treeids=[0,0,0,0,4] target_nodeids=[1,3,4,3,0] target_ids=[0,0,1,1,0] "
     "target_weights=[1.0,2,4,-3,0.5]; output y",
     {0},
     {"error: has a cycle"}},
    {"too few features",
     "input x f32[3,2]; y = ai.onnx.ml:TreeEnsembleRegressor(x) nodes_treeids=[0,0,0,0,0,4] "
     "nodes_nodeids=[0,1,2,3,4,0] nodes_featureids=[0,0,2,0,0,0] nodes_values=[1.0,0,0,0,0,0] "
     "nodes_modes=[\"BRANCH_LEQ\",\"LEAF\",\"BRANCH_GT\",\"LEAF\",\"LEAF\",\"LEAF\"] "
     "nodes_truenodeids=[1,0,3,0,0,0] nodes_falsenodeids=[2,0,4,0,0,0] n_targets=2 "
     "target_treeids=[0,0,0,0,4] target_nodeids=[1,3,4,3,0] target_ids=[0,0,1,1,0] "
     "target_weights=[1.0,2,4,-3,0.5]; output y",
     {0},
     {"error: reads feature 2, but the input has 2"}},
    {"a vote for no target",
     "input x f32[3,2]; y = ai.onnx.ml:TreeEnsembleRegressor(x) nodes_treeids=[0,0,0,0,0,4] "
     "nodes_nodeids=[0,1,2,3,4,0] nodes_featureids=[0,0,1,0,0,0] nodes_values=[1.0,0,0,0,0,0] "
     "nodes_modes=[\"BRANCH_LEQ\",\"LEAF\",\"BRANCH_GT\",\"LEAF\",\"LEAF\",\"LEAF\"] "
     "nodes_truenodeids=[1,0,3,0,0,0] nodes_falsenodeids=[2,0,4,0,0,0] n_targets=2 "
     "target_treeids=[0,0,0,0,4] target_nodeids=[1,3,4,3,0] target_ids=[0,0,2,1,0] "
     "target_weights=[1.0,2,4,-3,0.5]; output y",
     {0},
     {"error: 'target_ids' has 2"}},
    {"three classes",
     "input x f32[3,2]; l, p = ai.onnx.ml:TreeEnsembleClassifier(x) nodes_treeids=[0,0,0,0,0,4] "
     "nodes_nodeids=[0,1,2,3,4,0] nodes_featureids=[0,0,1,0,0,0] nodes_values=[1.0,0,0,0,0,0] "
     "nodes_modes=[\"BRANCH_LEQ\",\"LEAF\",\"BRANCH_GT\",\"LEAF\",\"LEAF\",\"LEAF\"] "
     "nodes_truenodeids=[1,0,3,0,0,0] nodes_falsenodeids=[2,0,4,0,0,0] class_treeids=[0,0,0,0,4] "
     "class_nodeids=[1,3,4,3,0] class_ids=[0,1,2,0,2] class_weights=[1.0,2,4,0.5,0.25] "
     "classlabels_strings=[\"a\",\"b\",\"c\"] post_transform=\"SOFTMAX\"; output l p",
     {"f32[3,2] = 0 7 2 -5 nan 6"},
     {"string[3] = \"a\" \"c\" \"b\"",
      "f32[3,3] = 0.543406 0.199908 0.256687 0.0138686 0.0138686 0.972263 0.159732 0.715869 0.124399"}},
    {"two classes, by probability",
     "input x f32[3,2]; l, p = ai.onnx.ml:TreeEnsembleClassifier(x) nodes_treeids=[0,0,0,0,0,4] "
     "nodes_nodeids=[0,1,2,3,4,0] nodes_featureids=[0,0,1,0,0,0] nodes_values=[1.0,0,0,0,0,0] "
     "nodes_modes=[\"BRANCH_LEQ\",\"LEAF\",\"BRANCH_GT\",\"LEAF\",\"LEAF\",\"LEAF\"] "
     "nodes_truenodeids=[1,0,3,0,0,0] nodes_falsenodeids=[2,0,4,0,0,0] class_treeids=[0,0,0,0,4] "
     "class_nodeids=[1,3,4,3,0] class_ids=[0,0,0,0,0] class_weights=[0.125,0.5,0.25,0.25,0.125] "
     "classlabels_int64s=[0,1]; output l p",
     {"f32[3,2] = 0 7 2 -5 nan 6"},
     {"i64[3] = 0 0 1",
      "f32[3,2] = 0.75 0.25 0.625 0.375 0.125 0.875"}},
    {"two classes, by margin",
     "input x f32[3,2]; l, p = ai.onnx.ml:TreeEnsembleClassifier(x) nodes_treeids=[0,0,0,0,0,4] "
     "nodes_nodeids=[0,1,2,3,4,0] nodes_featureids=[0,0,1,0,0,0] nodes_values=[1.0,0,0,0,0,0] "
     "nodes_modes=[\"BRANCH_LEQ\",\"LEAF\",\"BRANCH_GT\",\"LEAF\",\"LEAF\",\"LEAF\"] "
     "nodes_truenodeids=[1,0,3,0,0,0] nodes_falsenodeids=[2,0,4,0,0,0] class_treeids=[0,0,0,0,4] "
     "class_nodeids=[1,3,4,3,0] class_ids=[0,0,0,0,0] class_weights=[1.0,2,-4,0.5,0.25] "
     "classlabels_int64s=[3,8] base_values=[0.5] post_transform=\"LOGISTIC\"; output l p",
     {"f32[3,2] = 0 7 2 -5 nan 6"},
     {"i64[3] = 8 3 8",
      "f32[3,2] = 0.148047 0.851953 0.962673 0.0373269 0.0373269 0.962673"}},
    {"a linear regressor",
     "input x f32[3,2]; y = ai.onnx.ml:LinearRegressor(x) targets=2 coefficients=[1.0,0,0.5,0.25] "
     "intercepts=[1.0,-1]; output y",
     {0},
     {"f32[3,2] = 1.73996 -0.710222 1.84716 -0.534675 1.59648 -0.852301"}},
    {"zeros stay zero",
     "input x f32[3,2]; y = ai.onnx.ml:LinearRegressor(x) targets=2 coefficients=[1.0,0,0.5,0.25] "
     "post_transform=\"SOFTMAX_ZERO\"; output y",
     {"f32[3,2] = 0 4 1 1 -2 4"},
     {"f32[3,2] = 0 1 0.562177 0.437824 1 0"}},
    {"probits",
     "input x f32[3,2]; y = ai.onnx.ml:LinearRegressor(x) targets=2 coefficients=[1.0,0,0.5,0.25] "
     "post_transform=\"PROBIT\"; output y",
     {"f32[3,2] = 0.1 1 0.7 0.1 0.99 -1"},
     {"f32[3,2] = -1.28171 -0.524446 0.524446 -0.318651 2.32409 -0.690398"}},
    {"too few coefficients",
     "input x f32[1,3]; y = ai.onnx.ml:LinearRegressor(x) coefficients=[1.0,2]; output y",
     {0},
     {"error: the 2 numbers of 'coefficients' do not fit"}},
    {"a linear classifier and its map",
     "input x f32[3,2]; l, p = ai.onnx.ml:LinearClassifier(x) coefficients=[1.0,0,0,1,-1,-1] "
     "intercepts=[0.0,0.1,0.2] classlabels_ints=[4,5,6] post_transform=\"LOGISTIC\"; z = "
     "ai.onnx.ml:ZipMap(p) classlabels_int64s=[4,5,6]; output l z",
     {0},
     {"i64[3] = 4 4 4",
      "f32[3,3] = 0.676987 0.445022 0.44543 0.699971 0.566352 0.307008 0.64485 0.377033 0.55124"}},
    {"a polynomial kernel",
     "input x f32[3,2]; y = ai.onnx.ml:SVMRegressor(x) n_supports=4 "
     "support_vectors=[0.5,0.25,-1,0.5,0,-0.75,1,1] coefficients=[1.0,-0.5,2,-1] rho=[0.25] "
     "kernel_params=[0.5,1,3] kernel_type=\"POLY\"; output y",
     {0},
     {"f32[3,1] = 2.71001 0.229231 4.0969"}},
    {"a sigmoid kernel",
     "input x f32[3,2]; y = ai.onnx.ml:SVMRegressor(x) n_supports=4 "
     "support_vectors=[0.5,0.25,-1,0.5,0,-0.75,1,1] coefficients=[1.0,-0.5,2,-1] rho=[0.25] "
     "kernel_params=[0.5,1,3] kernel_type=\"SIGMOID\"; output y",
     {0},
     {"f32[3,1] = 1.59466 1.38004 1.71251"}},
    {"inside or outside",
     "input x f32[3,2]; y = ai.onnx.ml:SVMRegressor(x) n_supports=4 "
     "support_vectors=[0.5,0.25,-1,0.5,0,-0.75,1,1] coefficients=[1.0,-0.5,2,-1] rho=[0.25] "
     "kernel_params=[0.5,1,3] kernel_type=\"LINEAR\" one_class=1; output y",
     {0},
     {"f32[3,1] = 1 -1 1"}},
    {"duels",
     "input x f32[3,2]; l, p = ai.onnx.ml:SVMClassifier(x) support_vectors=[0.5,0.25,-1,0.5,0,-0.75,1,1] "
     "kernel_type=\"RBF\" kernel_params=[2.0,0,3] vectors_per_class=[1,2,1] "
     "classlabels_strings=[\"a\",\"b\",\"c\"] coefficients=[1.0,-0.5,-1,-2,0.5,1,2,-1] "
     "rho=[0.1,-0.2,-0.3]; output l p",
     {0},
     {"string[3] = \"a\" \"c\" \"b\"",
      "f32[3,3] = 0.332766 -0.0210868 0.136796 0.830333 -0.288917 -0.448778 -0.140444 -0.0936604 0.636037"}},
    {"their probabilities",
     "input x f32[3,2]; l, p = ai.onnx.ml:SVMClassifier(x) support_vectors=[0.5,0.25,-1,0.5,0,-0.75,1,1] "
     "kernel_type=\"RBF\" kernel_params=[2.0,0,3] vectors_per_class=[1,2,1] "
     "classlabels_strings=[\"a\",\"b\",\"c\"] coefficients=[1.0,-0.5,-1,-2,0.5,1,2,-1] rho=[0.1,-0.2,-0.3] "
     "prob_a=[-2.0,-1,-3] prob_b=[0.1,0,-0.2]; output l p",
     {0},
     {"string[3] = \"a\" \"c\" \"b\"",
      "f32[3,3] = 0.402827 0.318087 0.279086 0.389484 0.11828 0.492236 0.295848 0.564289 0.139863"}},
    {"one duel",
     "input x f32[3,2]; l, p = ai.onnx.ml:SVMClassifier(x) support_vectors=[0.5,0.25,-1,0.5,0,-0.75,1,1] "
     "kernel_type=\"RBF\" kernel_params=[2.0,0,3] vectors_per_class=[2,2] classlabels_ints=[0,1] "
     "coefficients=[1.0,0.5,-1,-2] rho=[0.1]; output l p",
     {0},
     {"i64[3] = 0 0 1",
      "f32[3,2] = -0.28004 0.28004 -0.354759 0.354759 0.148417 -0.148417"}},
    {"no support vectors",
     "input x f32[3,2]; l, p = ai.onnx.ml:SVMClassifier(x) classlabels_ints=[1,2,3] "
     "coefficients=[1.0,0,0,1,-1,-1] rho=[0.5] kernel_params=[0.0,0,0]; output l p",
     {0},
     {"i64[3] = 1 1 1",
      "f32[3,3] = 1.23996 0.179194 0.0808476 1.34716 0.666984 -0.514143 1.09648 -0.102161 0.505683"}},
};
/* clang-format on */

TEST_EACH(predict_as_onnx_runtime_does, cases) {
    check_model_case(&cases[row]);
}
