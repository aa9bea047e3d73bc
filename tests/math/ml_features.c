/* The operators of ai.onnx.ml that prepare features. The wanted numbers are ONNX Runtime's. */
#include "support/text_model.h"

/* clang-format off */
static const ModelCase cases[] = {
    {"scaled",
     "input x i64[2,2]; y = ai.onnx.ml:Scaler(x) offset=[1.0,2] scale=[0.5,4]; output y",
     {"i64[2,2] = 1 2 3 -4"},
     {"f32[2,2] = 0 0 1 -24"}},
    {"a scale too many",
     "input x f32[3,2]; y = ai.onnx.ml:Scaler(x) scale=[1.0,2,3]; output y",
     {0},
     {"error: 'scale' has 3 numbers for 2 columns"}},
    {"norms",
     "input x f32[3,2]; a = ai.onnx.ml:Normalizer(x) norm=\"MAX\"; b = ai.onnx.ml:Normalizer(x) "
     "norm=\"L1\"; c = ai.onnx.ml:Normalizer(x) norm=\"L2\"; output a b c",
     {"f32[3,2] = 3 -4 0 0 1 2"},
     {"f32[3,2] = 1 -1.33333 0 0 0.5 1",
      "f32[3,2] = 0.428571 -0.571429 0 0 0.333333 0.666667",
      "f32[3,2] = 0.6 -0.8 0 0 0.447214 0.894427"}},
    {"imputed",
     "input x f32[3,2]; input i i64[1,2]; a = ai.onnx.ml:Imputer(x) replaced_value_float=nan "
     "imputed_value_floats=[8.0,9]; b = ai.onnx.ml:Imputer(i) replaced_value_int64=-1 "
     "imputed_value_int64s=[5]; output a b",
     {"f32[3,2] = 0 7 2 -5 nan 6",
      "i64[1,2] = -1 3"},
     {"f32[3,2] = 0 7 2 -5 8 6",
      "i64[1,2] = 5 3"}},
    {"joined",
     "input x f32[3,2]; y = ai.onnx.ml:FeatureVectorizer(x, x) inputdimensions=[1,3]; output y",
     {"f32[3,2] = 1 2 3 4 5 6"},
     {"f32[3,4] = 1 1 2 0 3 3 4 0 5 5 6 0"}},
    {"one-hot",
     "input x string[2,2]; input f f32[2]; a = ai.onnx.ml:OneHotEncoder(x) cats_strings=[\"a\",\"b\"]; b = "
     "ai.onnx.ml:OneHotEncoder(f) cats_int64s=[7,2] zeros=0; output a b",
     {"string[2,2] = \"b\" \"z\" \"a\" \"b\"",
      "f32[2] = 2.5 7"},
     {"f32[2,2,2] = 0 1 0 0 1 0 0 1",
      "f32[2,2] = 0 1 1 0"}},
    {"an unknown category",
     "input x string[2,2]; y = ai.onnx.ml:OneHotEncoder(x) cats_strings=[\"a\",\"b\"] zeros=0; output y",
     {"string[2,2] = \"b\" \"z\" \"a\" \"b\""},
     {"error: a category is unknown"}},
    {"there and back",
     "input x string[2,2]; i = ai.onnx.ml:CategoryMapper(x) cats_strings=[\"a\",\"b\"] cats_int64s=[4,9] "
     "default_int64=-1; y = ai.onnx.ml:CategoryMapper(i) cats_strings=[\"A\",\"B\"] cats_int64s=[4,9] "
     "default_string=\"?\"; output i y",
     {"string[2,2] = \"b\" \"z\" \"a\" \"b\""},
     {"i64[2,2] = 9 -1 4 9",
      "string[2,2] = \"B\" \"?\" \"A\" \"B\""}},
    {"the first LabelEncoder",
     "input x string[2,2]; y = ai.onnx.ml:LabelEncoder(x) classes_strings=[\"a\",\"b\"] default_int64=7; "
     "output y",
     {"string[2,2] = \"b\" \"z\" \"a\" \"b\""},
     {"i64[2,2] = 1 7 0 1"}},
};
/* clang-format on */

TEST_EACH(prepare_as_onnx_runtime_does, cases) {
    check_model_case(&cases[row]);
}
