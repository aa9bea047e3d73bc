/* Low-rank adapters (LoRA) on a model's linear layers: a layer y = W x becomes y = W x + scale up (down x).
 *
 * Each function borrows `model`, which stays as it is, and gives a new one that the caller owns and that
 * shares its weights. In a model with adapters only those train, beside what weft_options_also_train() names.
 * Saving it merges each adapter into its layer, unless the weight is shared or has fewer than 32 bits:
 * rounding would lose the update, so there the adapter stays, as plain ONNX nodes. */
#ifndef WEFT_ADAPTERS_H
#define WEFT_ADAPTERS_H

#include <weft/model.h>

/* Zero is the default of every field but the rank. */
typedef struct {
    int64_t rank;
    double alpha;              /* the scale is alpha / rank. 0: 8, as in PEFT */
    const char *const *layers; /* globs of modules, or of their last parts. None: all but the output layer */
    size_t n_layers;
    uint64_t seed;
} WeftLora;

/* Fresh adapters, which change no result: `down` is drawn as PyTorch draws a linear layer, and `up` is zero.
 */
WEFT_API WEFT_NODISCARD WeftStatus weft_model_start_adapters(const WeftModel *model, const WeftLora *lora,
                                                             WeftModel **out, WeftError *error);

typedef struct {
    const char *module; /* as PyTorch calls the layer: "model.layers.0.self_attn.q_proj" */
    int64_t inputs, outputs, rank;
    double scale;
    const float *down, *up; /* [rank, inputs] and [outputs, rank] */

    /* Only in what weft_model_adapter() gives. */
    const char *down_name, *up_name; /* as weft_trainer_read() takes them */
    bool is_input_major;             /* the module's weight is [inputs, outputs], as that of GPT-2's Conv1D */
} WeftAdapter;

/* Adapters with given numbers, which are copied. A module's name may have more or fewer leading parts than
 * the model's, as long as it fits one layer alone. */
WEFT_API WEFT_NODISCARD WeftStatus weft_model_add_adapters(const WeftModel *model,
                                                           const WeftAdapter adapters[], size_t count,
                                                           WeftModel **out, WeftError *error);

/* What one of those two has added. NULL past the last. It lasts as long as the model. */
WEFT_API const WeftAdapter *weft_model_adapter(const WeftModel *model, size_t index);

#endif
