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
    bool has_default; /* an initializer stands in when it is not fed */
} WeftPort;

/* Large weights stay in their files, which are kept open, until a program needs them. A model loads even if
 * it cannot run, so that it can be looked at; weft_compile() lists the reasons. The caller owns `*out`. */
WEFT_API WEFT_NODISCARD WeftStatus weft_model_load(const char *path, WeftModel **out, WeftError *error);

/* `bytes` is borrowed for this call only. */
WEFT_API WEFT_NODISCARD WeftStatus weft_model_load_memory(const void *bytes, size_t size, WeftModel **out,
                                                          WeftError *error);

/* Programs keep their model alive, so it may be freed as soon as they are compiled. */
WEFT_API void weft_model_free(WeftModel *model);

/* In the graph's order, and NULL past the last. */
WEFT_API const WeftPort *weft_model_input(const WeftModel *model, size_t index);
WEFT_API const WeftPort *weft_model_output(const WeftModel *model, size_t index);

#endif
