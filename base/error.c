#include "base/error.h"

#include "base/utf8.h"
#include <errno.h>
#include <stdio.h>

/* Formats at `offset`. A message that does not fit ends in an ellipsis, on a UTF-8 boundary. */
PRINTF_LIKE(3, 0) static void write_at(WeftError *error, size_t offset, const char *format, va_list args) {
    size_t room = sizeof error->message - offset;
    if ((size_t)vsnprintf(error->message + offset, room, format, args) < room)
        return;
    size_t end = sizeof error->message - sizeof "...";
    while (end > 0 && utf8_continues(error->message[end]))
        end--;
    memcpy(error->message + end, "...", sizeof "...");
}

PRINTF_LIKE(2, 3) static void extend(WeftError *error, const char *format, ...) {
    va_list args;
    va_start(args, format);
    write_at(error, strlen(error->message), format, args);
    va_end(args);
}

WeftStatus error_vset(WeftError *error, WeftStatus status, const char *format, va_list args) {
    if (error) {
        error->status = status;
        write_at(error, 0, format, args);
    }
    return status;
}

WeftStatus error_set(WeftError *error, WeftStatus status, const char *format, ...) {
    va_list args;
    va_start(args, format);
    error_vset(error, status, format, args);
    va_end(args);
    return status;
}

WeftStatus error_context(WeftError *error, WeftStatus status, const char *format, ...) {
    if (!error || status == WEFT_OK)
        return status;
    WeftError cause = *error;
    va_list args;
    va_start(args, format);
    error_vset(error, status, format, args);
    va_end(args);
    extend(error, ": %s", cause.message);
    return status;
}

WeftStatus error_append(WeftError *error, WeftStatus status, const char *format, ...) {
    if (!error)
        return status;
    if (error->status == WEFT_OK) {
        error->status = status;
        error->message[0] = '\0';
    } else {
        extend(error, "\n");
    }
    va_list args;
    va_start(args, format);
    write_at(error, strlen(error->message), format, args);
    va_end(args);
    return error->status;
}

WeftStatus error_errno(WeftError *error, const char *format, ...) {
    char buffer[128];
    const char *reason = strerror_r(errno, buffer, sizeof buffer);
    va_list args;
    va_start(args, format);
    error_vset(error, WEFT_IO, format, args);
    va_end(args);
    if (error)
        extend(error, ": %s", reason);
    return WEFT_IO;
}

WeftStatus error_no_memory(WeftError *error, size_t bytes) {
    if (bytes == 0)
        return error_set(error, WEFT_NO_MEMORY, "out of memory");
    return error_set(error, WEFT_NO_MEMORY, "out of memory: asked for %zu bytes (%.1f MiB)", bytes,
                     (double)bytes / (1 << 20));
}

WeftStatus error_copy(WeftError *error, const WeftError *from) {
    if (error && error != from && from->status != WEFT_OK)
        *error = *from;
    return from->status;
}
