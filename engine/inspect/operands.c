/* The names that ONNX's specification gives to the inputs and outputs of its operators. */
#include "base/common.h"
#include <stdio.h>
#include <weft/graph.h>

typedef struct {
    const char *type;
    int since;                    /* of two rows for one type, the newer comes first */
    const char *inputs, *outputs; /* a star marks a last one that repeats */
} Signature;

static const Signature signatures[] = {
    {"Abs", 1, "X", "Y"},
    {"Acos", 1, "input", "output"},
    {"Acosh", 1, "input", "output"},
    {"Add", 1, "A B", "C"},
    {"AffineGrid", 1, "theta size", "grid"},
    {"And", 1, "A B", "C"},
    {"ArgMax", 1, "data", "reduced"},
    {"ArgMin", 1, "data", "reduced"},
    {"ArrayFeatureExtractor", 1, "X Y", "Z"},
    {"Asin", 1, "input", "output"},
    {"Asinh", 1, "input", "output"},
    {"Atan", 1, "input", "output"},
    {"Atanh", 1, "input", "output"},
    {"Attention", 1, "Q K V attn_mask past_key past_value nonpad_kv_seqlen",
     "Y present_key present_value qk_matmul_output"},
    {"AveragePool", 1, "X", "Y"},
    {"BatchNormalization", 14, "X scale B input_mean input_var", "Y running_mean running_var"},
    {"BatchNormalization", 1, "X scale B mean var", "Y mean var saved_mean saved_var"},
    {"Bernoulli", 1, "input", "output"},
    {"Binarizer", 1, "X", "Y"},
    {"BitCast", 1, "input", "output"},
    {"BitShift", 1, "X Y", "Z"},
    {"BitwiseAnd", 1, "A B", "C"},
    {"BitwiseNot", 1, "X", "Y"},
    {"BitwiseOr", 1, "A B", "C"},
    {"BitwiseXor", 1, "A B", "C"},
    {"BlackmanWindow", 1, "size", "output"},
    {"Cast", 1, "input", "output"},
    {"CastLike", 1, "input target_type", "output"},
    {"CastMap", 1, "X", "Y"},
    {"CategoryMapper", 1, "X", "Y"},
    {"CausalConvWithState", 1, "input weight bias past_state", "output present_state"},
    {"Ceil", 1, "X", "Y"},
    {"Celu", 1, "X", "Y"},
    {"CenterCropPad", 1, "input_data shape", "output_data"},
    {"Clip", 1, "input min max", "output"},
    {"Col2Im", 1, "input image_shape block_shape", "output"},
    {"Compress", 1, "input condition", "output"},
    {"Concat", 1, "inputs*", "concat_result"},
    {"ConcatFromSequence", 1, "input_sequence", "concat_result"},
    {"Constant", 1, "", "output"},
    {"ConstantOfShape", 1, "input", "output"},
    {"Conv", 1, "X W B", "Y"},
    {"ConvInteger", 1, "x w x_zero_point w_zero_point", "y"},
    {"ConvTranspose", 1, "X W B", "Y"},
    {"Cos", 1, "input", "output"},
    {"Cosh", 1, "input", "output"},
    {"CumProd", 1, "x axis", "y"},
    {"CumSum", 1, "x axis", "y"},
    {"DFT", 1, "input dft_length axis", "output"},
    {"DeformConv", 1, "X W offset B mask", "Y"},
    {"DepthToSpace", 1, "input", "output"},
    {"DequantizeLinear", 1, "x x_scale x_zero_point", "y"},
    {"DequantizePacked", 1, "x", "y"},
    {"Det", 1, "X", "Y"},
    {"DictVectorizer", 1, "X", "Y"},
    {"Div", 1, "A B", "C"},
    {"Dropout", 1, "data ratio training_mode", "output mask"},
    {"DynamicQuantizeLinear", 1, "x", "y y_scale y_zero_point"},
    {"Einsum", 1, "Inputs*", "Output"},
    {"Elu", 1, "X", "Y"},
    {"Equal", 1, "A B", "C"},
    {"Erf", 1, "input", "output"},
    {"Exp", 1, "input", "output"},
    {"Expand", 1, "input shape", "output"},
    {"Expm1", 1, "input", "output"},
    {"EyeLike", 1, "input", "output"},
    {"FeatureVectorizer", 1, "X*", "Y"},
    {"Flatten", 1, "input", "output"},
    {"Floor", 1, "X", "Y"},
    {"GRU", 1, "X W R B sequence_lens initial_h", "Y Y_h"},
    {"Gather", 1, "data indices", "output"},
    {"GatherElements", 1, "data indices", "output"},
    {"GatherND", 1, "data indices", "output"},
    {"GeGLU", 1, "A B", "Y"},
    {"Gelu", 1, "X", "Y"},
    {"Gemm", 1, "A B C", "Y"},
    {"GlobalAveragePool", 1, "X", "Y"},
    {"GlobalLpPool", 1, "X", "Y"},
    {"GlobalMaxPool", 1, "X", "Y"},
    {"Greater", 1, "A B", "C"},
    {"GreaterOrEqual", 1, "A B", "C"},
    {"GridSample", 1, "X grid", "Y"},
    {"GroupNormalization", 1, "X scale bias", "Y"},
    {"GroupedMatMul", 1, "input weights group_indices bias", "output"},
    {"HammingWindow", 1, "size", "output"},
    {"HannWindow", 1, "size", "output"},
    {"HardSigmoid", 1, "X", "Y"},
    {"HardSwish", 1, "X", "Y"},
    {"Hardmax", 1, "input", "output"},
    {"Identity", 1, "input", "output"},
    {"If", 1, "cond", "outputs*"},
    {"ImageDecoder", 1, "encoded_stream", "image"},
    {"Imputer", 1, "X", "Y"},
    {"InstanceNormalization", 1, "input scale B", "output"},
    {"IsInf", 1, "X", "Y"},
    {"IsNaN", 1, "X", "Y"},
    {"LRN", 1, "X", "Y"},
    {"LSTM", 1, "X W R B sequence_lens initial_h initial_c P", "Y Y_h Y_c"},
    {"LabelEncoder", 1, "X", "Y"},
    {"LayerNormalization", 1, "X Scale B", "Y Mean InvStdDev"},
    {"LeakyRelu", 1, "X", "Y"},
    {"Less", 1, "A B", "C"},
    {"LessOrEqual", 1, "A B", "C"},
    {"LinearAttention", 1, "query key value past_state decay beta", "output present_state states"},
    {"LinearClassifier", 1, "X", "Y Z"},
    {"LinearRegressor", 1, "X", "Y"},
    {"Log", 1, "input", "output"},
    {"Log1p", 1, "input", "output"},
    {"LogCumSumExp", 1, "X", "Y"},
    {"LogSoftmax", 1, "input", "output"},
    {"Loop", 1, "M cond v_initial*", "v_final_and_scan_outputs*"},
    {"LpNormalization", 1, "input", "output"},
    {"LpPool", 1, "X", "Y"},
    {"MatMul", 1, "A B", "Y"},
    {"MatMulInteger", 1, "A B a_zero_point b_zero_point", "Y"},
    {"Max", 1, "data_0*", "max"},
    {"MaxPool", 1, "X", "Y Indices"},
    {"MaxRoiPool", 1, "X rois", "Y"},
    {"MaxUnpool", 1, "X I output_shape", "output"},
    {"Mean", 1, "data_0*", "mean"},
    {"MeanVarianceNormalization", 1, "X", "Y"},
    {"MelWeightMatrix", 1, "num_mel_bins dft_length sample_rate lower_edge_hertz upper_edge_hertz", "output"},
    {"Min", 1, "data_0*", "min"},
    {"Mish", 1, "X", "Y"},
    {"Mod", 1, "A B", "C"},
    {"Mul", 1, "A B", "C"},
    {"Multinomial", 1, "input", "output"},
    {"Neg", 1, "X", "Y"},
    {"NegativeLogLikelihoodLoss", 1, "input target weight", "loss"},
    {"NonMaxSuppression", 1, "boxes scores max_output_boxes_per_class iou_threshold score_threshold",
     "selected_indices"},
    {"NonZero", 1, "X", "Y"},
    {"Normalizer", 1, "X", "Y"},
    {"Not", 1, "X", "Y"},
    {"OneHot", 1, "indices depth values", "output"},
    {"OneHotEncoder", 1, "X", "Y"},
    {"Optional", 1, "input", "output"},
    {"OptionalGetElement", 1, "input", "output"},
    {"OptionalHasElement", 1, "input", "output"},
    {"Or", 1, "A B", "C"},
    {"PRelu", 1, "X slope", "Y"},
    {"Pack", 1, "X", "Y"},
    {"Pad", 1, "data pads constant_value axes", "output"},
    {"Pow", 1, "X Y", "Z"},
    {"QLinearConv", 1, "x x_scale x_zero_point w w_scale w_zero_point y_scale y_zero_point B", "y"},
    {"QLinearMatMul", 1, "a a_scale a_zero_point b b_scale b_zero_point y_scale y_zero_point", "y"},
    {"QuantizeLinear", 1, "x y_scale y_zero_point", "y"},
    {"RMSNormalization", 1, "X scale", "Y"},
    {"RNN", 1, "X W R B sequence_lens initial_h", "Y Y_h"},
    {"RandomNormal", 1, "", "output"},
    {"RandomNormalLike", 1, "input", "output"},
    {"RandomUniform", 1, "", "output"},
    {"RandomUniformLike", 1, "input", "output"},
    {"Range", 1, "start limit delta", "output"},
    {"Reciprocal", 1, "X", "Y"},
    {"ReduceL1", 1, "data axes", "reduced"},
    {"ReduceL2", 1, "data axes", "reduced"},
    {"ReduceLogSum", 1, "data axes", "reduced"},
    {"ReduceLogSumExp", 1, "data axes", "reduced"},
    {"ReduceMax", 1, "data axes", "reduced"},
    {"ReduceMean", 1, "data axes", "reduced"},
    {"ReduceMin", 1, "data axes", "reduced"},
    {"ReduceProd", 1, "data axes", "reduced"},
    {"ReduceSum", 1, "data axes", "reduced"},
    {"ReduceSumSquare", 1, "data axes", "reduced"},
    {"RegexFullMatch", 1, "X", "Y"},
    {"Relu", 1, "X", "Y"},
    {"Reshape", 1, "data shape", "reshaped"},
    {"Resize", 11, "X roi scales sizes", "Y"},
    {"Resize", 1, "X scales", "Y"},
    {"ReverseSequence", 1, "input sequence_lens", "Y"},
    {"RoiAlign", 1, "X rois batch_indices", "Y"},
    {"RotaryEmbedding", 1, "X cos_cache sin_cache position_ids", "Y"},
    {"Round", 1, "X", "Y"},
    {"STFT", 1, "signal frame_step window frame_length", "output"},
    {"SVMClassifier", 1, "X", "Y Z"},
    {"SVMRegressor", 1, "X", "Y"},
    {"Scaler", 1, "X", "Y"},
    {"Scan", 9, "initial_state_and_scan_inputs*", "final_state_and_scan_outputs*"},
    {"Scan", 1, "sequence_lens initial_state_and_scan_inputs*", "final_state_and_scan_outputs*"},
    {"Scatter", 1, "data indices updates", "output"},
    {"ScatterElements", 1, "data indices updates", "output"},
    {"ScatterND", 1, "data indices updates", "output"},
    {"Selu", 1, "X", "Y"},
    {"SequenceAt", 1, "input_sequence position", "tensor"},
    {"SequenceConstruct", 1, "inputs*", "output_sequence"},
    {"SequenceEmpty", 1, "", "output"},
    {"SequenceErase", 1, "input_sequence position", "output_sequence"},
    {"SequenceInsert", 1, "input_sequence tensor position", "output_sequence"},
    {"SequenceLength", 1, "input_sequence", "length"},
    {"SequenceMap", 1, "input_sequence additional_inputs*", "out_sequence*"},
    {"Shape", 1, "data", "shape"},
    {"Shrink", 1, "input", "output"},
    {"Sigmoid", 1, "X", "Y"},
    {"Sign", 1, "input", "output"},
    {"Sin", 1, "input", "output"},
    {"Sinh", 1, "input", "output"},
    {"Size", 1, "data", "size"},
    {"Slice", 1, "data starts ends axes steps", "output"},
    {"Softmax", 1, "input", "output"},
    {"SoftmaxCrossEntropyLoss", 1, "scores labels weights", "output log_prob"},
    {"Softplus", 1, "X", "Y"},
    {"Softsign", 1, "input", "output"},
    {"SpaceToDepth", 1, "input", "output"},
    {"Split", 2, "input split", "outputs*"},
    {"Split", 1, "input split", "outputs...*"},
    {"SplitToSequence", 1, "input split", "output_sequence"},
    {"Sqrt", 1, "X", "Y"},
    {"Squeeze", 1, "data axes", "squeezed"},
    {"StringConcat", 1, "X Y", "Z"},
    {"StringNormalizer", 1, "X", "Y"},
    {"StringSplit", 1, "X", "Y Z"},
    {"Sub", 1, "A B", "C"},
    {"Sum", 1, "data_0*", "sum"},
    {"SwiGLU", 1, "A B", "Y"},
    {"Swish", 1, "X", "Y"},
    {"Tan", 1, "input", "output"},
    {"Tanh", 1, "input", "output"},
    {"TensorScatter", 1, "past_cache update write_indices", "present_cache"},
    {"TfIdfVectorizer", 1, "X", "Y"},
    {"ThresholdedRelu", 1, "X", "Y"},
    {"Tile", 6, "input repeats", "output"},
    {"Tile", 1, "input tiles axis", "output"},
    {"TopK", 1, "X K", "Values Indices"},
    {"Transpose", 1, "data", "transposed"},
    {"TreeEnsemble", 1, "X", "Y"},
    {"TreeEnsembleClassifier", 1, "X", "Y Z"},
    {"TreeEnsembleRegressor", 1, "X", "Y"},
    {"Trilu", 1, "input k", "output"},
    {"Unique", 1, "X", "Y indices inverse_indices counts"},
    {"Unpack", 1, "X count", "Y"},
    {"Unsqueeze", 1, "data axes", "expanded"},
    {"Upsample", 1, "X scales", "Y"},
    {"Where", 1, "condition X Y", "output"},
    {"Xor", 1, "A B", "C"},
    {"ZipMap", 1, "X", "Z"},
};

static const Signature *signature_of(const WeftGraphNode *node) {
    if (*node->domain && !same_text(node->domain, "ai.onnx.ml"))
        return NULL;
    for (const Signature *row = signatures; row < signatures + COUNT(signatures); row++)
        if (same_text(row->type, node->type) && (!node->version || row->since <= node->version))
            return row;
    return NULL;
}

bool weft_is_standard_operator(const WeftGraphNode *node) {
    return signature_of(node);
}

/* Once its bodies are opened, an If reads the results of one branch and then those of the other. */
static WeftShortName branch_name(const WeftGraphNode *node, int index) {
    WeftShortName name = {""};
    for (const WeftGraphAttribute *a = node->attributes; a && a < node->attributes + node->n_attributes;
         a++) {
        if (a->body || !strstr(a->name, "_branch"))
            continue;
        if (index >= 0 && index < node->n_outputs)
            snprintf(name.text, sizeof name.text, "%.4s", a->name);
        index -= node->n_outputs;
    }
    return name;
}

WeftShortName weft_operand_name(const WeftGraphNode *node, bool is_output, int index) {
    WeftShortName name = {""};
    const Signature *signature = node->version ? signature_of(node) : NULL;
    if (signature && !is_output && index > 0 && same_text(node->type, "If"))
        return branch_name(node, index - 1);
    const char *word = !signature ? "" : is_output ? signature->outputs : signature->inputs;
    for (; *word && index >= 0; index--) {
        int length = (int)strcspn(word, " *");
        if (word[length] == '*') {
            snprintf(name.text, sizeof name.text, "%.*s[%d]", length, word, index);
            break;
        }
        if (index == 0)
            snprintf(name.text, sizeof name.text, "%.*s", length, word);
        word += length + (word[length] == ' ');
    }
    return name;
}
