/* Kinds of operator, told by name so that gradients, fused and unknown operators fall into place too. */
#include "drawing.h"

enum { MOST_WORDS = 20 };

/* The first family with a word that is part of the type wins. */
static const struct {
    const char *name, *words[MOST_WORDS];
} families[FAMILY_COUNT] = {
    {"product", {"Conv", "MatMul", "Gemm", "Einsum", "Attention", "LSTM", "GRU", "RNN", "WeightGradient"}},
    {"normalization", {"Norm", "LRN", "Softmax"}},
    {"pooling", {"Pool", "Reduce", "ArgMax", "ArgMin", "TopK", "CumSum", "Loss", "CrossEntropy"}},
    {"activation",
     {"Relu", "Elu", "Gelu", "Selu", "Celu", "Sigmoid", "Tanh", "Swish", "Mish", "Soft", "Clip", "Erf"}},
    {"arithmetic"},
    {"data",
     {"Reshape", "Flatten", "Transpose", "queeze", "Concat", "Split", "Slice", "Gather", "Scatter", "Expand",
      "Tile", "Pad", "Cast", "Shape", "Constant", "Identity", "Space", "Resize", "Pack"}},
};

Family family_of(const WeftGraphNode *node) {
    for (Family family = 0; family < FAMILY_COUNT; family++)
        for (const char *const *word = families[family].words; *word; word++)
            if (strstr(node->type, *word))
                return family;
    return FAMILY_ARITHMETIC;
}

const char *family_name(Family family) {
    return families[family].name;
}

bool is_heavy(const WeftGraphNode *node) {
    return family_of(node) == FAMILY_PRODUCT;
}
