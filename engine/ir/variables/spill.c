#include "ir/variables/spill.h"

#include "base/arena.h"
#include "ir/stored.h"
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

const char *spill_usual_folder(void) {
    const char *temporary = getenv("TMPDIR");
    return temporary && *temporary ? temporary : "/var/tmp";
}

static WeftStatus open_nameless(Spill *spill, WeftError *error) {
    SCOPED_ARENA(scratch);
    char *path = arena_printf(&scratch, "%s/weft-spill-XXXXXX", spill->folder);
    if (!path)
        return arena_error(&scratch, error);
    spill->file = mkostemp(path, O_CLOEXEC);
    if (spill->file < 0)
        return error_errno(error, "cannot make a spill file in '%s'", spill->folder);
    unlink(path);
    spill->is_open = true;
    return WEFT_OK;
}

WeftStatus spill_reserve(Spill *spill, size_t bytes, WeftError *error) {
    if (bytes <= spill->size)
        return WEFT_OK;
    if (!spill->folder) {
        spill->size = 0;
        TRY(block_reserve(&spill->memory, bytes, error));
    } else {
        if (!spill->is_open)
            TRY(open_nameless(spill, error));
        errno = posix_fallocate(spill->file, 0, (off_t)bytes);
        if (errno)
            return error_errno(error, "cannot spill %.1f MiB to '%s'", (double)bytes / (1 << 20),
                               spill->folder);
    }
    spill->size = bytes;
    return WEFT_OK;
}

void spill_close(Spill *spill) {
    if (spill->is_open)
        close(spill->file);
    block_free(&spill->memory);
    *spill = (Spill){0};
}

WeftStatus spill_read(const Spill *spill, size_t first, size_t bytes, void *to, WeftError *error) {
    return stored_read(&(Stored){.data = spill->memory.data, .file = spill->file, .path = spill->folder},
                       first, bytes, to, error);
}

WeftStatus spill_write(const Spill *spill, size_t first, size_t bytes, const void *from, WeftError *error) {
    if (spill->memory.data) {
        copy_bytes(spill->memory.data + first, from, bytes);
        return WEFT_OK;
    }
    for (size_t done = 0; done < bytes;) {
        ssize_t written = pwrite(spill->file, (const char *)from + done, bytes - done, (off_t)(first + done));
        if (written < 0 && errno != EINTR)
            return error_errno(error, "cannot write to the spill file in '%s'", spill->folder);
        done += (size_t)MAX(written, 0);
    }
    return WEFT_OK;
}

static size_t page_end(size_t at, size_t end) {
    return MIN((at / SPILL_PAGE + 1) * SPILL_PAGE, end);
}

static bool is_written(Sparse sparse, size_t at) {
    return atomic_load_explicit(&sparse.is_written[at / SPILL_PAGE], memory_order_relaxed);
}

/* The end of the pages from `at` on that are all written, or else none. */
static size_t run_end(Sparse sparse, size_t at, size_t end, bool written) {
    while (at < end && is_written(sparse, at) == written)
        at = page_end(at, end);
    return at;
}

WeftStatus sparse_read(Sparse sparse, size_t first, size_t bytes, void *to, WeftError *error) {
    for (size_t at = first, end = first + bytes; at < end;) {
        size_t start = run_end(sparse, at, end, false), stop = run_end(sparse, start, end, true);
        memset((char *)to + (at - first), 0, start - at);
        TRY(spill_read(sparse.spill, sparse.start + start, stop - start, (char *)to + (start - first),
                       error));
        at = stop;
    }
    return WEFT_OK;
}

WeftStatus sparse_write(Sparse sparse, size_t first, size_t bytes, const void *from, WeftError *error) {
    static const char zeros[SPILL_PAGE];
    const char *data = from;
    size_t end = first + bytes;
    for (size_t at = first; at < end; at = page_end(at, end))
        if (!is_written(sparse, at) && memcmp(data + (at - first), zeros, page_end(at, end) - at) != 0)
            atomic_store_explicit(&sparse.is_written[at / SPILL_PAGE], true, memory_order_relaxed);
    for (size_t at = first; at < end;) {
        size_t start = run_end(sparse, at, end, false);
        at = run_end(sparse, start, end, true);
        TRY(spill_write(sparse.spill, sparse.start + start, at - start, data + (start - first), error));
    }
    return WEFT_OK;
}
