/* Tensors as they pass in and out of weft. */
#ifndef WEFT_TENSOR_H
#define WEFT_TENSOR_H

#include <weft/status.h>

/* Element types, numbered as in ONNX. In memory, a type of fewer than 8 bits takes a byte for each element
 * (signed integers are sign-extended), and a string is a `const char *` to UTF-8. */
typedef enum {
    WEFT_UNDEFINED,
    WEFT_FLOAT32,
    WEFT_UINT8,
    WEFT_INT8,
    WEFT_UINT16,
    WEFT_INT16,
    WEFT_INT32,
    WEFT_INT64,
    WEFT_STRING,
    WEFT_BOOL,
    WEFT_FLOAT16,
    WEFT_FLOAT64,
    WEFT_UINT32,
    WEFT_UINT64,
    WEFT_COMPLEX64,
    WEFT_COMPLEX128,
    WEFT_BFLOAT16,
    WEFT_FLOAT8_E4M3FN,
    WEFT_FLOAT8_E4M3FNUZ,
    WEFT_FLOAT8_E5M2,
    WEFT_FLOAT8_E5M2FNUZ,
    WEFT_UINT4,
    WEFT_INT4,
    WEFT_FLOAT4_E2M1,
    WEFT_FLOAT8_E8M0,
    WEFT_UINT2,
    WEFT_INT2,
    WEFT_FLOAT6_E2M3,
    WEFT_FLOAT6_E3M2,
    WEFT_SEQUENCE = 62, /* a sequence has rank 1, and its elements are WeftTensor */
    WEFT_NOTHING = 63,  /* an empty optional, of rank 0; a full one is simply its content */
} WeftType;

enum { WEFT_MAX_RANK = 12 };

typedef struct {
    int rank;
    int64_t dims[WEFT_MAX_RANK];
} WeftShape;

/* A dense, row-major view. It does not own `data`, which is aligned as its elements need. */
typedef struct {
    WeftType type;
    WeftShape shape;
    void *data;
} WeftTensor;

/* "float32", "int4", ...; "undefined" for a number that is no type. */
WEFT_API const char *weft_type_name(WeftType type);

/* Bytes per element in memory; 0 for a number that is no type. */
WEFT_API size_t weft_type_size(WeftType type);

WEFT_API size_t weft_tensor_elements(const WeftTensor *tensor);
WEFT_API size_t weft_tensor_bytes(const WeftTensor *tensor);

/* Fills `to->data` with the elements of `from`, as ONNX's Cast would. Both are numeric and equally long. */
WEFT_API WEFT_NODISCARD WeftStatus weft_tensor_convert(const WeftTensor *from, const WeftTensor *to,
                                                       WeftError *error);

#endif
