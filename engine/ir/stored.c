#include "ir/stored.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

WeftStatus stored_check(const Stored *stored, WeftError *error) {
    struct stat now;
    if (stored->data || !stored->modified)
        return WEFT_OK;
    if (fstat(stored->file, &now) != 0)
        return error_errno(error, "cannot read '%s'", stored->path);
    if ((int64_t)now.st_mtim.tv_sec * 1000000000 + now.st_mtim.tv_nsec != stored->modified)
        return error_set(error, WEFT_IO, "'%s' has changed since it was opened", stored->path);
    return WEFT_OK;
}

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
    return stored_check(stored, error); /* last, so that a change during the read is seen too */
}
