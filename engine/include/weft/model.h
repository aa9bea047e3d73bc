/* ONNX models, as they were written. */
#ifndef WEFT_MODEL_H
#define WEFT_MODEL_H

#include <weft/tensor.h>

/* Immutable: threads may share it. */
typedef struct WeftModel WeftModel;

/* What a model declares about one of its inputs or outputs. */
typedef struct {
    const char *name;
    WeftType type;   /* of a sequence or an optional: that of the tensors inside. May be WEFT_UNDEFINED */
    WeftShape shape; /* a rank or a dimension of -1 is free */
    const char *dim_names[WEFT_MAX_RANK]; /* of free dimensions; NULL for one without a name */
    bool is_sequence, is_optional;
    bool has_default;  /* an initializer stands in when it is not fed */
    bool takes_floats; /* of any width, in place of `type`: the soft labels of a loss */
} WeftPort;

/* Large weights stay in their files, which are kept open, until a program needs them. A model loads even if
 * it cannot run, so that it can be looked at; weft_compile() lists the reasons. The caller owns `*out`. */
WEFT_API WEFT_NODISCARD WeftStatus weft_model_load(const char *path, WeftModel **out, WeftError *error);

/* `bytes` is borrowed for this call only. */
WEFT_API WEFT_NODISCARD WeftStatus weft_model_load_memory(const void *bytes, size_t size, WeftModel **out,
                                                          WeftError *error);

/* Another reference to the same model, which needs a weft_model_free() of its own. */
WEFT_API WeftModel *weft_model_retain(const WeftModel *model);

/* Programs keep their model alive, so it may be freed as soon as they are compiled. */
WEFT_API void weft_model_free(WeftModel *model);

/* In the graph's order, and NULL past the last. */
WEFT_API const WeftPort *weft_model_input(const WeftModel *model, size_t index);
WEFT_API const WeftPort *weft_model_output(const WeftModel *model, size_t index);

/* Fails, naming every cause, if loading found reasons why the model cannot run. */
WEFT_API WEFT_NODISCARD WeftStatus weft_model_check(const WeftModel *model, WeftError *error);

/* ---- What is in a model. All of it lasts as long as the model. ---- */

typedef struct {
    const char *domain; /* "" for ONNX */
    const char *type;
    int version;  /* the opset of its domain */
    size_t count; /* with bodies, and with local functions inlined */
    bool is_known;
} WeftOperatorCount;

typedef struct {
    const char *name, *producer, *producer_version; /* "" if not stated */
    int64_t ir_version;
    size_t n_nodes, n_initializers, initializer_elements, initializer_bytes;
    const WeftOperatorCount *operators; /* the most frequent first */
    size_t n_operators;
    const char *const *notes; /* on what the file asks for, and weft does not do */
    size_t n_notes;
} WeftModelSummary;

WEFT_API const WeftModelSummary *weft_model_summary(const WeftModel *model);

/* NULL past the last key, and for a key that is not there. */
WEFT_API const char *weft_model_metadata_key(const WeftModel *model, size_t index);
WEFT_API const char *weft_model_metadata(const WeftModel *model, const char *key);

/* ---- Saving ---- */

/* Replaces `path` whole or not at all. Above 2 GB, the weights go beside it, to `path` + ".data". */
WEFT_API WEFT_NODISCARD WeftStatus weft_model_save(const WeftModel *model, const char *path,
                                                   WeftError *error);

/* The bytes of an ONNX file, of at most 2 GB. The caller releases `*bytes` with free(). */
WEFT_API WEFT_NODISCARD WeftStatus weft_model_serialize(const WeftModel *model, void **bytes, size_t *size,
                                                        WeftError *error);

/* ---- Values in .pb files ---- */

/* Such a file does not say whether it holds a tensor, a sequence or an optional: `port` does, and NULL means
 * a tensor. The caller owns `*out`, with its data, and releases it with weft_tensor_free(). */
WEFT_API WEFT_NODISCARD WeftStatus weft_tensor_load(const char *path, const WeftPort *port, WeftTensor **out,
                                                    WeftError *error);
WEFT_API void weft_tensor_free(WeftTensor *loaded);

/* `port`, which may be NULL, gives the name and says whether to write an optional. */
WEFT_API WEFT_NODISCARD WeftStatus weft_tensor_save(const WeftTensor *tensor, const WeftPort *port,
                                                    const char *path, WeftError *error);

#endif
