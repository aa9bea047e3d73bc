/* What a program with a loss knows about its training, and the passes that use it. */
#pragma once

#include "compile/program.h"
#include "ir/formulas.h"

/* Prefixes of generated names. */
#define GRADIENT_PREFIX "Gradient___"
#define UPDATED_PREFIX "UpdatedVar___"
#define LOSS_PREFIX "Loss___"

/* What a scoring program returns beside the loss: empty unless that is a cross-entropy. */
#define SCORED_LABELS LOSS_PREFIX "labels"
#define SCORED_PREDICTIONS LOSS_PREFIX "predictions"

/* And for an observer, as float32 [rows, width]. Values may have no rows; targets have none beside labels. */
#define SCORED_VALUES LOSS_PREFIX "values"
#define SCORED_TARGETS LOSS_PREFIX "targets"

typedef struct {
    const struct LossDef *def; /* NULL if `prediction` is itself the loss */
    const char *prediction, *target;
    bool is_fed;            /* the target is an input that the program has gained */
    const Node *activation; /* of the model: what the loss looks behind */
    double weight;
} LossTerm;

WeftLossKind loss_kind_of(const LossTerm *term);

/* The terms and their settings in words, for telling one job from another. NULL if memory ran out. */
const char *describe_loss(const WeftProgram *program, Arena *arena);

/* What the model sees of its input `name`: `input` itself, unless the loss is of pairs. */
Value *pair_rows(Builder *b, const WeftProgram *program, const char *name, Value *input);

/* A node that runs between two plans reads what was fed, and not that view of it. */
void refuse_pairs_on_host(Builder *b, const WeftProgram *program, const Node *node);

typedef struct {
    WeftWeight about;
    Variable *variable; /* if it is trained, or a statistic */
} Weight;

typedef struct TrainState {
    const char *loss;      /* the tensor that holds the sum of the terms */
    ARRAY(LossTerm) terms; /* one at least. Labels and figures are those of the first */
    int64_t ignore_index;
    struct Analysis *analysis; /* of the parameters; NULL in a program that only scores */
    ARRAY(Weight) weights;
    Map weight_by_name;
    ARRAY(const char *) watched; /* tensors whose gradients are anchored */
    ARRAY(Variable *) state;     /* the optimizer's, without what is zero between updates */
} TrainState;

/* NULL if no weight has that name. */
static inline Weight *find_weight(const TrainState *train, const char *name) {
    return name ? map_get(&train->weight_by_name, name) : NULL;
}

/* What to call a tensor before the user. `train` may be NULL. */
static inline const char *weight_label(const TrainState *train, const char *name) {
    const Weight *weight = train ? find_weight(train, name) : NULL;
    return weight ? weight->about.label : name;
}

static inline bool is_trained(const Weight *weight) {
    return weight && weight->about.role == WEFT_WEIGHT_TRAINED;
}

static inline bool is_watched(const TrainState *train, const char *name) {
    EACH (watched, train->watched)
        if (same_text(*watched, name))
            return true;
    return false;
}

/* `value`, or if the gradient of `name` is anchored, a tap that keeps folding and rewrites away from it. */
Value *tap_if_watched(Builder *b, const WeftProgram *program, Value *value, const char *name);

/* `x` in the type that the model gives `weight`, for an anchor: master copies are the optimizer's affair. */
static inline Value *as_model_has_it(Builder *b, Value *x, const Value *weight) {
    return weight->variable ? op_cast(b, x, variable_model_type(weight->variable)) : x;
}

/* `name` is NULL if there was no memory for it. */
static inline void name_value(Builder *b, Value *value, const char *name) {
    if (!build_failed(b))
        build_check_memory(b, name && graph_name(b->graph, value, name));
}

/* ---- Preparing a program, in this order ---- */

WeftStatus train_prepare(WeftProgram *program, WeftError *error);
WeftStatus prepare_loss(WeftProgram *program, WeftError *error);
WeftStatus prepare_weights(WeftProgram *program, WeftError *error);
WeftStatus prepare_optimizer(WeftProgram *program, WeftError *error);

/* Adds a variable that starts as `stored`. */
WeftStatus declare_stored(WeftProgram *program, const char *name, const Stored *stored, Variable **out,
                          WeftError *error);

/* Makes a variable of the tensor, if it is an initializer. */
WeftStatus keep_unfolded(WeftProgram *program, const char *name, WeftError *error);

/* Fills out[i] with the gradient of the sum of `y` by xs.items[i], at the end of the graph. */
void build_gradients(Builder *b, Value *y, Values xs, Value *out[]);
