/* What a scoring program returns beside its loss, from which accuracy and the other figures are counted. */
#include "compile/losses/losses.h"

enum { MOST_LOGITS = 1 << 22 }; /* those of a language model would take more memory than its step */

static Value *no_rows(Builder *b, int64_t width) {
    return op_full(b, WEFT_FLOAT32, SHAPE(0, width), 0);
}

static Value *as_rows(Builder *b, Value *x) {
    int64_t width = x->shape.rank > 1 ? MAX(value_dim(x, -1), 1) : 1;
    return op_reshape(b, op_cast(b, x, WEFT_FLOAT32), SHAPE(value_elements(x) / width, width));
}

static Value *best_class(Builder *b, Value *scores) {
    return build(b, "ArgMax", INPUTS(scores), ATTRS(int_attr("axis", -1)));
}

/* A model's own loss is judged by its last cross-entropy, if it has one. */
static Operands own_operands(const Graph *graph) {
    EACH_NODE_REVERSED (node, graph)
        if (node_is(node, "CrossEntropy") || node_is(node, "Nll"))
            return (Operands){.prediction = node->in[0],
                              .labels = node->in[1],
                              .ignore_index = attr_int(node, "ignoreIndex", -1)};
    return (Operands){0};
}

void add_scores(Builder *b, const LossTerm *term, const Operands *operands) {
    WeftLossKind kind = loss_kind_of(term);
    Operands x = kind == WEFT_LOSS_OF_MODEL ? own_operands(b->graph) : *operands;
    Value *labels = op_full(b, WEFT_INT64, SHAPE(0), 0), *chosen = op_full(b, WEFT_INT64, SHAPE(0), 0);
    Value *values = no_rows(b, 0), *targets = no_rows(b, 0);
    if (kind == WEFT_LOSS_OF_FLAGS || kind == WEFT_LOSS_OF_NUMBERS) {
        values = as_rows(b, x.prediction);
        targets = as_rows(b, x.target);
    } else if (x.labels) {
        labels = op_cast(b, x.labels, WEFT_INT64);
        labels = op_where(b, op_binary(b, "Equal", labels, scalar_int(b, x.ignore_index)), scalar_int(b, -1),
                          labels);
    } else if (kind == WEFT_LOSS_OF_CLASSES) {
        labels = best_class(b, x.target);
    }
    if (x.labels || kind == WEFT_LOSS_OF_CLASSES) {
        chosen = best_class(b, x.prediction);
        bool is_shown = x.prediction->shape.rank > 1 && value_elements(x.prediction) <= MOST_LOGITS;
        values = is_shown ? as_rows(b, x.prediction) : no_rows(b, value_dim(x.prediction, -1));
    }
    name_value(b, labels, SCORED_LABELS);
    name_value(b, chosen, SCORED_PREDICTIONS);
    name_value(b, values, SCORED_VALUES);
    name_value(b, targets, SCORED_TARGETS);
}
