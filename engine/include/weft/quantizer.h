/* Rewriting a model with narrow numbers, as ordinary ONNX. docs/quantizing.md has the forms.
 * weft_quantize() of libweft-job does all of this from data files, and judges the result.
 *
 *     weft_quantizer_new(), for WEFT_STATIC_INT8 weft_quantizer_observe() on each batch,
 * weft_quantizer_make()
 */
#ifndef WEFT_QUANTIZER_H
#define WEFT_QUANTIZER_H

#include <weft/train.h>

typedef enum {
    WEFT_STATIC_INT8,  /* weights and activations, with ranges that calibration has found */
    WEFT_DYNAMIC_INT8, /* the weights of products; their inputs get a range in each run */
    WEFT_INT4_WEIGHTS, /* the weights of products, in blocks */
    WEFT_FLOAT16_WEIGHTS,
} WeftQuantizedForm;

/* "static", "dynamic", "int4", "float16", and NULL past the last. */
WEFT_API const char *weft_quantized_form_name(size_t form);

/* Zero is the default of every field. */
typedef struct {
    WeftQuantizedForm form;
    int block; /* 4-bit weights that share a scale: 16, 32 (0), 64, 128 or 256 */

    /* 8-bit weights run to 127, not to 64. ONNX Runtime's sums then saturate on x86 CPUs without VNNI. */
    bool uses_full_range;

    /* Globs, as for weft_options_freeze(): layers that stay as they are. Each must match one. */
    const char *const *kept;
    size_t n_kept;
} WeftQuantizerSettings;

/* A node that has float32 weights. */
typedef struct {
    const char *name, *type;
    size_t weights;
    const char *why_float; /* NULL if it can be quantized */
} WeftLayer;

/* Belongs to one thread at a time. */
typedef struct WeftQuantizer WeftQuantizer;

/* `options`, which may be NULL, serve calibration. All are borrowed for this call only. It fails if no layer
 * can be quantized. The caller owns `*out`. */
WEFT_API WEFT_NODISCARD WeftStatus weft_quantizer_new(const WeftModel *model, const WeftOptions *options,
                                                      const WeftQuantizerSettings *settings,
                                                      WeftQuantizer **out, WeftError *error);
WEFT_API void weft_quantizer_free(WeftQuantizer *quantizer);

/* In the model's order, and NULL past the last. It belongs to the quantizer. */
WEFT_API const WeftLayer *weft_quantizer_layer(const WeftQuantizer *quantizer, size_t index);

/* Runs the model on one batch, and notes the numbers that pass through it. */
WEFT_API WEFT_NODISCARD WeftStatus weft_quantizer_observe(WeftQuantizer *quantizer, const WeftFeed feeds[],
                                                          size_t count, WeftError *error);

/* `stays_float` has an entry for each layer, or is NULL. The caller owns `*out`, which has the inputs,
 * outputs and metadata of the original, and outlives the quantizer. */
WEFT_API WEFT_NODISCARD WeftStatus weft_quantizer_make(WeftQuantizer *quantizer, const bool stays_float[],
                                                       WeftModel **out, WeftError *error);

/* What weft_model_save() would write, to within a few bytes for each tensor. 0 if memory ran out. */
WEFT_API uint64_t weft_model_file_bytes(const WeftModel *model);

#endif
