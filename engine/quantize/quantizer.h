/* What the parts of the quantizer share. A model passes through four rewrites:
 *
 *     functions.c local functions are inlined
 *     opset.c     a newer opset, if the form's operators need one
 *     folds.c     batch normalisation into the layer before it, for the static form
 *     static.c and forms.c    narrow numbers, in the layers that layers.c has listed
 *
 * Unlike a pass, it names operators: the patterns are those that other runtimes recognise. */
#pragma once

#include "ir/options/options.h"
#include "quantize/constants.h"
#include <weft/quantizer.h>

typedef struct {
    const char *name;
    const Value *floats; /* for read_floats() */
    int input;           /* of the node */
    bool is_transposed;  /* the node reads it through a Transpose, as one side of a tied pair does */
} LayerWeight;

typedef enum { LAYER_OTHER, LAYER_CONVOLUTION, LAYER_PRODUCT, LAYER_TABLE } LayerKind;

typedef struct {
    WeftLayer about;
    const Node *node;
    LayerKind kind;
    ARRAY(LayerWeight) weights; /* all but LAYER_OTHER have one */
    bool is_in_body, has_constant_input;
    bool is_chosen; /* for the model that is being made */

    /* For a layer that may have a bias: what calibration has fed each channel of its input. */
    double *input_sums, n_summed;
} Layer;

/* The numbers that have passed through a tensor. */
typedef struct Histogram Histogram;

struct WeftQuantizer {
    Arena arena;
    WeftOptions options;
    WeftQuantizerSettings settings; /* `kept` is gone once the layers are listed */
    WeftModel *model;               /* after the first three rewrites */
    Constants constants;
    ARRAY(Layer *) layers;
    Map layer_by_node;
    Map multiplied; /* by the key of a weight that a product reads */

    WeftProgram *program; /* for calibration */
    WeftRequest *request;
    Histogram **histograms; /* by the id of a value of the main graph */
    bool is_calibrated;
};

/* The context of the last rewrite. */
typedef struct {
    WeftQuantizer *q;
    Arena *arena;
    Map made; /* what layers share: weights, and quantized inputs */
    struct Spot *spots;
    uint8_t *roles;
} Making;

/* ---- functions.c, opset.c, folds.c. With nothing to do, they may give the model itself, retained. ---- */

WeftStatus inline_functions(const WeftModel *model, WeftModel **out, WeftError *error);
WeftStatus raise_opset(const WeftModel *model, const WeftOptions *options, int least, WeftModel **out,
                       WeftError *error);
WeftStatus fold_into_layers(const WeftModel *model, const WeftOptions *options, WeftModel **out,
                            WeftError *error);

/* ---- layers.c ---- */

WeftStatus list_layers(WeftQuantizer *q, WeftError *error);

/* NULL unless the node is a layer that is chosen. */
const Layer *chosen_layer(const WeftQuantizer *q, const Node *node);

/* Whether the first axis of the weight, as the node reads it, counts outputs. For a table, those are its
 * rows. */
bool reads_channels_first(const Layer *layer);

/* Of a convolution or a product. */
int64_t input_channels(const Layer *layer);

/* ---- weights.c. These write initializers, once for all the layers that share them. ---- */

typedef struct {
    const char *levels, *scales, *zeros; /* int8, with a scale and a zero point of 0 for each channel */
    const float *steps;                  /* the contents of `scales` */
    int64_t channels;
    bool has_channels_first;
} Bytes;

/* `least_steps`, if given, has a bound for each channel. No `steps` after a failure. */
Bytes store_bytes(Rewriter *r, const Layer *layer, bool channels_first, const float *least_steps);

/* Takes off each channel's `bias` what rounding the weights to `bytes` has added to its mean. */
void correct_bias(Rewriter *r, const Layer *layer, const Bytes *bytes, float *bias);

typedef struct {
    const char *levels, *scales, *zeros; /* as MatMulNBits takes them */
    int64_t channels, depth;
} Nibbles;

Nibbles store_nibbles(Rewriter *r, const Layer *layer);
const char *store_halves(Rewriter *r, const LayerWeight *weight);

/* ---- ranges.c ---- */

typedef struct {
    float step;
    uint8_t zero;
} Levels;

Histogram *histogram_new(Arena *arena);
void histogram_add(Histogram *histogram, const float *numbers, size_t count);

/* The 256 levels with the least squared error. False if a number was not finite. */
bool histogram_levels(const Histogram *histogram, Levels *out);

/* ---- static.c ---- */

/* Decides, for the chosen layers, which tensors of the main graph have 8 bits. */
WeftStatus place_levels(Making *m, WeftError *error);

/* Whether calibration must see that value. */
bool needs_range(const Making *m, const Value *value);

/* False if the node is not its business. */
bool write_static(Rewriter *r, const Node *node, Onnx__Node *proto);

/* ---- forms.c ---- */

NodeVisitor write_node;
