#include "job/predict/scores.h"

#include "job/data/metadata.h"
#include <math.h>
#include <weft/graph.h>

static bool is_one_of(const char *type, const char *const types[]) {
    while (*types && !same_text(type, *types))
        types++;
    return *types;
}

/* The last node that does more to the output than move or round it. */
static const char *last_operator(const WeftGraph *graph, size_t output) {
    static const char *const movers[] = {"Identity",       "Reshape",          "Flatten", "Squeeze",
                                         "Unsqueeze",      "Transpose",        "Cast",    "Dropout",
                                         "QuantizeLinear", "DequantizeLinear", "ZipMap",  NULL};
    int value = graph->outputs[output].value;
    /* A model with a cycle can be loaded too. */
    for (int steps = 0; steps < graph->n_nodes && value >= 0 && graph->values[value].producer >= 0; steps++) {
        const WeftGraphNode *node = &graph->nodes[graph->values[value].producer];
        if (!is_one_of(node->type, movers) || !node->n_inputs)
            return node->type;
        value = node->inputs[0];
    }
    return "";
}

WeftStatus classifier_of(const WeftModel *model, Arena *arena, Classifier *out, WeftError *error) {
    static const char *const of_logits[] = {"Gemm",       "MatMul", "Conv", "GlobalAveragePool",
                                            "LogSoftmax", "Add",    NULL};
    *out = (Classifier){0};
    const WeftPort *first = weft_model_output(model, 0);
    if (!first || first->is_sequence || (first->type && !strstr(weft_type_name(first->type), "float")))
        return WEFT_OK;
    const WeftGraph *graph;
    TRY(weft_model_graph(model, &graph, error));
    const char *last = last_operator(graph, 0);
    bool is_sigmoid = same_text(last, "Sigmoid"), is_log = same_text(last, "LogSoftmax");
    out->output = first->name;
    out->kind = is_sigmoid || same_text(last, "Softmax") ? SCORES_PROBABILITIES
                : is_one_of(last, of_logits)             ? SCORES_LOGITS
                                                         : SCORES_UNKNOWN;
    weft_graph_free(graph);
    out->is_independent = is_sigmoid || has_independent_classes(model);
    out->is_certain = out->kind == SCORES_PROBABILITIES || is_log || has_classes(model);
    return read_classes(model, arena, &out->names, error);
}

static bool looks_like_probabilities(const double *scores, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += scores[i] >= 0 ? scores[i] : NAN;
    return fabs(sum - 1) < 2e-3;
}

static void take_softmax(const double *scores, size_t count, double *out) {
    double most = -INFINITY, sum = 0;
    for (size_t i = 0; i < count; i++)
        most = fmax(most, scores[i]);
    for (size_t i = 0; i < count; i++)
        sum += out[i] = exp(scores[i] - most);
    for (size_t i = 0; i < count; i++)
        out[i] /= sum;
}

void to_probabilities(const Classifier *classifier, const double *scores, size_t count, double *out) {
    bool is_independent = classifier->is_independent || count == 1;
    if (classifier->kind == SCORES_PROBABILITIES ||
        (classifier->kind == SCORES_UNKNOWN && !is_independent && looks_like_probabilities(scores, count)))
        copy_bytes(out, scores, count * sizeof *out);
    else if (is_independent)
        for (size_t i = 0; i < count; i++)
            out[i] = 1 / (1 + exp(-scores[i]));
    else
        take_softmax(scores, count, out);
    if (count == 1) {
        out[1] = out[0];
        out[0] = 1 - out[1];
    }
}

size_t best_class(const double *probabilities, size_t count) {
    size_t best = 0;
    for (size_t i = 0; i < count; i++) {
        if (isnan(probabilities[i]))
            return SIZE_MAX;
        best = probabilities[i] > probabilities[best] ? i : best;
    }
    return best;
}
