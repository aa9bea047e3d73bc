/* Filling a WeftError. Each function accepts a NULL error and returns the status, for `return
 * error_set(...)`. */
#pragma once

#include "base/common.h"
#include <stdarg.h>
#include <weft/status.h>

#define TRY(call)                                                                                            \
    do {                                                                                                     \
        WeftStatus tried_ = (call);                                                                          \
        if (tried_ != WEFT_OK)                                                                               \
            return tried_;                                                                                   \
    } while (0)

WeftStatus error_set(WeftError *error, WeftStatus status, const char *format, ...) PRINTF_LIKE(3, 4);
WeftStatus error_vset(WeftError *error, WeftStatus status, const char *format, va_list args)
    PRINTF_LIKE(3, 0);

/* Puts "context: " before the message, as a failure rises. Does nothing for WEFT_OK. */
WeftStatus error_context(WeftError *error, WeftStatus status, const char *format, ...) PRINTF_LIKE(3, 4);

/* Adds a line to the message, for listing every cause at once. `error` must have started out zeroed. */
WeftStatus error_append(WeftError *error, WeftStatus status, const char *format, ...) PRINTF_LIKE(3, 4);

/* WEFT_IO, with errno's text after the message. */
WeftStatus error_errno(WeftError *error, const char *format, ...) PRINTF_LIKE(2, 3);

/* WEFT_NO_MEMORY, naming the size if it is not 0. */
WeftStatus error_no_memory(WeftError *error, size_t bytes);

/* Hands on a failure that was recorded elsewhere. */
WeftStatus error_copy(WeftError *error, const WeftError *from);
