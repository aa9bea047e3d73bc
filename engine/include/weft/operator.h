/* Operators of your own. docs/custom-operators.md goes through examples/operators/swish.c.
 *
 * A library of operators needs this header alone: it calls nothing of weft's, so it links with nothing.
 * An operator's outputs must follow from its inputs and attributes, since weft computes nodes of constants
 * once, merges equal nodes and recomputes others. Its functions are called on many threads at once. */
#ifndef WEFT_OPERATOR_H
#define WEFT_OPERATOR_H

#include <weft/program.h>

enum {
    WEFT_OPERATOR_VERSION = 1, /* of the structs below */
    WEFT_MOST_OPERANDS = 16,   /* inputs, and outputs */
};

/* What its kind does not use is 0 or NULL. A single number or text is a list of one. */
typedef struct {
    const char *name;
    size_t count;
    const int64_t *ints;
    const float *floats;
    const char *const *texts;
} WeftOperatorAttribute;

/* One node, for one set of shapes. An operand that is left out has the type WEFT_UNDEFINED. Only kernels see
 * `data`, and they must not change that of inputs. Inputs of float16 and bfloat16 arrive as float32, and
 * float32 outputs are then narrowed again. */
typedef struct {
    const WeftTensor *inputs, *outputs;
    size_t n_inputs, n_outputs; /* as many as the operator takes, and as many as the node asks for */
    const WeftOperatorAttribute *attributes;
    size_t n_attributes;
    int version;   /* the model's opset for the operator's domain */
    void *context; /* the operator's */

    /* For the gradient's kernel, which fills `input_gradient`, like inputs[input], from `output_gradients`.
     * The outputs have data only if the operator asks for that. */
    size_t input;
    const WeftTensor *input_gradient, *output_gradients;
} WeftCall;

/* A tile is a share of the work, of 10 to 100 microseconds at best. Tiles run in any order, and together
 * write every element once. */
typedef struct {
    /* `scratch` is 64-byte aligned and undefined. A failure ends the run, with the message in `error`. */
    WeftStatus (*run)(const WeftCall *call, size_t tile, void *scratch, WeftError *error);

    size_t (*tiles)(const WeftCall *call);         /* NULL: one */
    size_t (*scratch_bytes)(const WeftCall *call); /* for each tile. NULL: none */
} WeftKernel;

/* In the masks, bit i stands for input i. */
typedef struct WeftOperator {
    const char *domain, *type; /* as the model's nodes have them. Weft's own operators cannot be replaced */
    size_t inputs;             /* that every node has */
    size_t optional_inputs;    /* that may follow them */
    size_t outputs;            /* at most; 0 means 1 */

    /* All that a node may have, as in "alpha:f axis:i mode:s pads:ints scales:floats names:texts". */
    const char *attributes;

    /* Checks the inputs' types and shapes, and sets those of the `call->n_outputs` outputs. */
    WeftStatus (*shape)(const WeftCall *call, WeftTensor outputs[], WeftError *error);
    uint32_t shape_inputs; /* those whose `data` it needs, as Reshape needs its second */

    WeftKernel kernel;

    WeftKernel gradient;         /* without `run`, nothing that lies before the operator can be trained */
    uint32_t no_gradient;        /* floating-point inputs that are settings */
    bool gradient_reads_outputs; /* so they are kept until the backward pass */

    /* Inputs whose first axis is that of every output, where no index along it affects another. Only then
     * can a batch that passes through them be cut for replicas or micro batches, or take another size. */
    uint32_t batched_inputs;

    void *context;
} WeftOperator;

/* NULL if the node does not have it. */
static inline const WeftOperatorAttribute *weft_call_attribute(const WeftCall *call, const char *name) {
    for (size_t i = 0; i < call->n_attributes; i++) {
        const char *own = call->attributes[i].name, *wanted = name;
        while (*own && *own == *wanted)
            own++, wanted++;
        if (*own == *wanted)
            return &call->attributes[i];
    }
    return NULL;
}

/* ---- In a shared library ---- */

typedef struct {
    int version;
    const WeftOperator *operators;
    size_t count;
} WeftOperatorLibrary;

/* Once in the library, after its array of WeftOperator: WEFT_EXPORT_OPERATORS(array) */
#define WEFT_EXPORT_OPERATORS(array)                                                                         \
    WEFT_API WeftOperatorLibrary weft_operator_library(void);                                                \
    WEFT_API WeftOperatorLibrary weft_operator_library(void) {                                               \
        WeftOperatorLibrary library = {WEFT_OPERATOR_VERSION, array, sizeof(array) / sizeof((array)[0])};    \
        return library;                                                                                      \
    }

/* ---- In a program ---- */

/* `op` is copied, with its texts. Its functions and context must outlive all that is compiled with it. */
WEFT_API void weft_options_add_operator(WeftOptions *options, const WeftOperator *op);

/* Adds those of a shared library, whose code then runs with all the rights of this process, and stays in it.
 * `path` is never searched for. Nothing else loads a library: no model, and no environment variable. */
WEFT_API void weft_options_load_operators(WeftOptions *options, const char *path);

/* The same model, knowing the operators of `options`. It and its edits can then be checked, edited, drawn and
 * compiled without those options. Both are borrowed for this call only. The caller owns `*out`. */
WEFT_API WEFT_NODISCARD WeftStatus weft_model_with_operators(const WeftModel *model,
                                                             const WeftOptions *options, WeftModel **out,
                                                             WeftError *error);

#endif
