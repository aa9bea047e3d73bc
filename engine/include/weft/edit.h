/* Changing a published model, so that it can learn another task.
 *
 * Each function borrows `model`, which stays as it is, and gives a new one that the caller owns. The two
 * share their weights. On failure `*out` is NULL. What no output needs any more is dropped,
 * inputs included. */
#ifndef WEFT_EDIT_H
#define WEFT_EDIT_H

#include <weft/model.h>

/* The named tensors of the main graph become the outputs. */
WEFT_API WEFT_NODISCARD WeftStatus weft_model_cut(const WeftModel *model, const char *const tensors[],
                                                  size_t count, WeftModel **out, WeftError *error);

/* Gives `classes` outputs to the last Gemm, MatMul or Conv before the first output. Its weights become
 * "head.weight" and "head.bias", drawn from `seed` as PyTorch draws them. A final Softmax stays. */
WEFT_API WEFT_NODISCARD WeftStatus weft_model_renew_head(const WeftModel *model, int64_t classes,
                                                         uint64_t seed, WeftModel **out, WeftError *error);

typedef enum {
    WEFT_POOL_NONE,  /* the linear layer acts on the last axis, as it is */
    WEFT_POOL_FIRST, /* [batch, tokens, width]: the first token */
    WEFT_POOL_MEAN,  /* the mean of the tokens that the mask keeps, or of [batch, channels, height, width] */
} WeftPooling;

typedef struct {
    WeftPooling pooling;
    const char *mask; /* [batch, tokens]. NULL: the input with "mask" in its name, if there is one */
    int64_t classes;
    uint64_t seed;
} WeftHead;

/* Pools the first output and adds a linear layer, with weights as above. Its result, "logits", is the only
 * output. With 0 classes there is no layer, and the pooled vector is the output "embedding". */
WEFT_API WEFT_NODISCARD WeftStatus weft_model_add_head(const WeftModel *model, const WeftHead *head,
                                                       WeftModel **out, WeftError *error);

/* Adds or replaces an entry, or with a NULL `value` removes it. The graph is left alone. */
WEFT_API WEFT_NODISCARD WeftStatus weft_model_set_metadata(const WeftModel *model, const char *key,
                                                           const char *value, WeftModel **out,
                                                           WeftError *error);

#endif
