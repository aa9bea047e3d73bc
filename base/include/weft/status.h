/* How every weft function reports failure. The library never prints, exits or aborts. */
#ifndef WEFT_STATUS_H
#define WEFT_STATUS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define WEFT_API extern "C" __attribute__((visibility("default")))
#else
#define WEFT_API __attribute__((visibility("default")))
#endif
#define WEFT_NODISCARD __attribute__((warn_unused_result))

typedef enum {
    WEFT_OK,
    WEFT_INVALID,      /* a damaged file, or arguments that do not fit together */
    WEFT_UNSUPPORTED,  /* valid, but beyond weft */
    WEFT_NO_MEMORY,    /* an allocation failed; the message gives its size */
    WEFT_IO,           /* a file, socket or peer failed */
    WEFT_CANCELLED,    /* stopped on request */
    WEFT_CHECK_FAILED, /* a check that the caller asked for: finite values, a memory limit */
} WeftStatus;

/* Owned by the caller, so that reporting cannot fail. Wherever one is taken, NULL is allowed. */
typedef struct {
    WeftStatus status;
    char message[2048];
} WeftError;

#endif
