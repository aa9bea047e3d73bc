/* An operator is one table entry, of one of three sorts:
 *  - a primitive has `infer` and `lower`, and `grad` if it is differentiable;
 *  - a composite has `expand`, and inherits all three from what it expands into;
 *  - a host operator has `host`, because the shape of its output is known only once it has run.
 * One entry serves every version of an operator, and looks at `node->version` where they differ. */
#pragma once

#include "ir/graph.h"

typedef struct Builder Builder;
typedef struct Lowering Lowering;
typedef struct HostCall HostCall;
struct AxisQuestion;

#define DOMAIN_GRAPHCORE "ai.graphcore"
#define DOMAIN_MICROSOFT "com.microsoft"
#define DOMAIN_PREVIEW "ai.onnx.preview.training"
#define DOMAIN_WEFT "weft" /* made by passes, and never read from a file */

enum { MANY = 1 << 30 };

#define INPUT_BIT(index) (1u << (index))

/* What a layer does with an input. It says which stored tensors are parameters where an exporter has not. */
typedef enum {
    OPERAND_ANY,       /* data, or else the operator is no layer */
    OPERAND_WEIGHT,    /* a matrix, a filter, a table or a normalization's scale */
    OPERAND_BIAS,      /* the layer works without it as it does with zeros */
    OPERAND_STATISTIC, /* a running mean or variance */
    OPERAND_STATE,     /* where a recurrence starts: seldom learned */
    OPERAND_SETTING,   /* a mask, a table of angles, weights of classes: never learned */
} OperandRole;

typedef struct OpDef {
    const char *type;
    const char *domain; /* NULL for ONNX */
    int since;          /* the first opset that has it */

    /* What is checked before any function below is called. */
    struct {
        int least, most; /* the first `least` are never NULL; a `most` of 0 means `least` */
    } inputs;
    int outputs;   /* at most; 0 means 1 */
    TypeSet types; /* of the first input; 0: anything */
    const char
        *attributes; /* all that are understood, of any version: "axis:i alpha:f mode:s pads:ints", also
                        floats, texts, t (tensor), g (graph). A file with another name or kind is refused */

    /* Checks the node, gives each output its type and shape with set_output(), and may leave `node->params`.
     * All `n_out` outputs exist. Failures go to build_fail(). */
    void (*infer)(Builder *b, Node *node);

    /* Emits the tasks that compute the outputs. Not called if all of them are empty. */
    WeftStatus (*lower)(Lowering *l, const Node *node);

    /* The gradient of one input, in its type and shape, or NULL for zero. dy[i] is NULL for an output that
     * has no gradient. Work that several inputs share is simply built for each: duplicates are merged. */
    Value *(*grad)(Builder *b, const Node *node, Value *const dy[], int input);

    /* Sets out[i] for each i below `node->n_out`. An entry that also has `infer` or `host` may leave out[0]
     * NULL, and then stays what it is. */
    void (*expand)(Builder *b, const Node *node, Value *out[]);

    /* Runs between two plans, on the caller's thread. Only a model's own node can be one:
     * expansions cannot. */
    WeftStatus (*host)(HostCall *call, const Node *node);
    bool (*needs_host)(const Node *node); /* for an entry that also has `infer`: which this node is */

    /* For a node that patterns match and no kernel computes: its formula, which replaces it after them. */
    Value *(*spell_out)(Builder *b, const Node *node);

    /* ---- Traits. Passes ask these, never an operator's name. Each may be left out, which is safe. ---- */

    /* Which axes it mixes (ir/axes.h). Without it, all of them, unless it is element-wise or a view. */
    int (*carry_axis)(const Node *node, const struct AxisQuestion *q);

    /* Builds the node anew on operands that have their channels last (ir/layout.h). As a rule does, it gives
     * what replaces the first output, or NULL. It is tried where an input already has them last, and
     * everywhere if the fast kernels have no other layout. Element-wise operators need none. */
    Value *(*channels_last)(Builder *b, const Node *node);
    bool needs_channels_last;

    /* Whether an output with as many elements as the first input has its very bytes. Without it, that is so
     * for all that `only_moves`. */
    bool (*keeps_order)(const Node *node);

    bool is_elementwise; /* a Step (ops/math/elementwise.h) of inputs that broadcast */
    bool only_moves;     /* each element that it gives is a copy of one that it takes, or padding */
    bool repeats;        /* along an axis that it makes or lengthens, all that it gives is alike */
    bool reduces;        /* it combines the elements along some axes, and one element alone gives itself */
    uint32_t packs;      /* INPUT_BIT of each operand that its kernel rearranges into a layout of its own */

    /* How it works on a slice of its operands at a time (ir/slicing.h). Without it, they must fit whole. */
    const struct Slicing *slicing;

    uint8_t operands[8]; /* an OperandRole for each of the first inputs */

    const void *data; /* for functions that several entries share */

    uint32_t no_grad;    /* INPUT_BIT of each float input that has no gradient, such as Resize's scales */
    uint32_t overwrites; /* INPUT_BIT of each input that is updated in place. The k-th of them is output k,
                            and the node runs after every other reader of that input and of its views */
    bool widens;         /* float16 and bfloat16 inputs are cast to float32, and float32 outputs back */
    bool is_view;    /* the output is the first input's bytes, so deriving it from a weight costs nothing */
    bool is_window;  /* the output is a part of those bytes, or they are a part of it */
    bool varies;     /* equal inputs do not give equal outputs, from run to run or replica to replica:
                        never folded, and merged only with a node of the same origin */
    bool has_effect; /* kept even if nothing reads its outputs, as is an update of a variable */
    bool stays_derived;  /* folding makes no literal of it, so that passes still see its inputs */
    bool spans_replicas; /* lowered once, for all replicas together */
} OpDef;

/* Whether a gradient can pass from a node to that input. */
static inline bool input_takes_gradient(const Node *node, int index) {
    return node->in[index] && (index >= 32 || !node->op || !(node->op->no_grad & INPUT_BIT(index)));
}

/* Each ends with {0}, and the list with NULL. It is filled in by compile/operators.c. */
extern const OpDef *const operator_tables[];

/* `domain` is as in a file, where "" and "ai.onnx" are the same. NULL if weft has no such operator. */
const OpDef *op_find(const char *domain, const char *type);

/* For building: "Add", or "com.microsoft:Attention". A bare type is ONNX's, else weft's,
 * else ai.graphcore's. */
const OpDef *op_named(const char *name);

/* Every operator, and NULL past the last. */
const OpDef *op_at(size_t index);

/* Whether a node has the inputs, outputs and attributes that its operator takes. Appends each fault to
 * `error`. */
WeftStatus op_check_signature(const Node *node, WeftError *error);
