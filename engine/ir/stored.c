#include "ir/stored.h"

#include <errno.h>
#include <unistd.h>

WeftStatus stored_read(const Stored *stored, size_t first, size_t bytes, void *to, WeftError *error) {
    if (stored->data || bytes == 0) {
        if (bytes)
            memcpy(to, (const char *)stored->data + first, bytes);
        return WEFT_OK;
    }
    if (stored->file < 0)
        return error_set(error, WEFT_IO, "the weights file '%s' is missing", stored->path);
    for (size_t done = 0; done < bytes;) {
        ssize_t got =
            pread(stored->file, (char *)to + done, bytes - done, (off_t)(stored->offset + first + done));
        if (got == 0)
            return error_set(error, WEFT_IO, "'%s' has been cut short since it was opened", stored->path);
        if (got < 0 && errno != EINTR)
            return error_errno(error, "cannot read '%s'", stored->path);
        done += (size_t)MAX(got, 0);
    }
    return WEFT_OK;
}
