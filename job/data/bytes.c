#include "job/data/bytes.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zip.h>
#include <zlib.h>

enum { CHUNK = 128 << 10 };

struct Bytes {
    uint64_t size;
    int file;
    struct timespec modified; /* when it was opened; zero for a file of our own */
    zip_t *archive;           /* if that is one, and the member is not compressed */
    zip_file_t *member;       /* it has a position, hence the lock */
    pthread_mutex_t lock;
};

/* It takes over `file`. */
static WeftStatus bytes_new(int file, uint64_t size, Bytes **out, WeftError *error) {
    if ((*out = malloc(sizeof **out))) {
        **out = (Bytes){.size = size, .file = file, .lock = PTHREAD_MUTEX_INITIALIZER};
        return WEFT_OK;
    }
    if (file >= 0)
        close(file);
    error_no_memory(error, sizeof **out);
    return WEFT_NO_MEMORY;
}

void bytes_free(Bytes *bytes) {
    if (!bytes)
        return;
    if (bytes->file >= 0)
        close(bytes->file);
    if (bytes->member)
        zip_fclose(bytes->member);
    if (bytes->archive)
        zip_discard(bytes->archive);
    free(bytes);
}

static WeftStatus keep_if(WeftStatus status, Bytes **bytes) {
    if (status != WEFT_OK) {
        bytes_free(*bytes);
        *bytes = NULL;
    }
    return status;
}

uint64_t bytes_size(const Bytes *bytes) {
    return bytes->size;
}

/* ---- Temporary files ---- */

/* Not /tmp, which is often memory. */
static const char *temporary_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/var/tmp";
}

WeftStatus bytes_temporary(Bytes **out, WeftError *error) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/weft-XXXXXX", temporary_folder());
    int file = mkostemp(path, O_CLOEXEC);
    if (file < 0)
        return error_errno(error, "cannot unpack into %s (TMPDIR chooses the folder)", temporary_folder());
    unlink(path);
    return bytes_new(file, 0, out, error);
}

WeftStatus bytes_append(Bytes *bytes, const void *data, size_t size, WeftError *error) {
    for (size_t done = 0; done < size;) {
        ssize_t written = write(bytes->file, (const char *)data + done, size - done);
        if (written < 0)
            return error_errno(error, "cannot unpack into %s (TMPDIR chooses the folder)",
                               temporary_folder());
        done += (size_t)written;
    }
    bytes->size += size;
    return WEFT_OK;
}

/* ---- Plain files and gzip ---- */

static WeftStatus copy_stream(gzFile stream, Bytes *to, WeftError *error) {
    SCOPED_ARENA(scratch);
    char *chunk = arena_alloc(&scratch, CHUNK, 1);
    if (!chunk)
        return arena_error(&scratch, error);
    int count, problem;
    while ((count = gzread(stream, chunk, CHUNK)) > 0)
        TRY(bytes_append(to, chunk, (size_t)count, error));
    const char *message = gzerror(stream, &problem), *behind_name = strstr(message, ": ");
    if (problem != Z_OK)
        return error_set(error, WEFT_INVALID, "truncated or damaged: %s",
                         behind_name ? behind_name + 2 : message);
    return WEFT_OK;
}

/* zlib passes on what is not compressed, which serves for a pipe. It takes over `file`. */
static WeftStatus unpack_stream(int file, Bytes **out, WeftError *error) {
    gzFile stream = gzdopen(file, "rb");
    if (!stream) {
        close(file);
        return error_set(error, WEFT_NO_MEMORY, "out of memory");
    }
    WeftStatus status = bytes_temporary(out, error);
    if (status == WEFT_OK)
        status = keep_if(copy_stream(stream, *out, error), out);
    gzclose(stream);
    return status;
}

WeftStatus bytes_open(const char *path, Bytes **out, WeftError *error) {
    struct stat status;
    int file = stat(path, &status) == 0 ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0)
        return error_errno(error, "cannot open it");
    if (!S_ISREG(status.st_mode) && !S_ISFIFO(status.st_mode)) {
        close(file);
        return error_set(error, WEFT_INVALID, "it is %s, not a file",
                         S_ISDIR(status.st_mode) ? "a folder" : "a device");
    }
    char start[2];
    if (S_ISFIFO(status.st_mode) || (pread(file, start, 2, 0) == 2 && memcmp(start, "\x1f\x8b", 2) == 0))
        return unpack_stream(file, out, error);
    TRY(bytes_new(file, (uint64_t)status.st_size, out, error));
    (*out)->modified = status.st_mtim;
    return WEFT_OK;
}

/* ---- Zip archives ---- */

static WeftStatus open_archive(const char *path, zip_t **out, WeftError *error) {
    int code;
    *out = zip_open(path, ZIP_RDONLY, &code);
    if (*out)
        return WEFT_OK;
    if (access(path, R_OK) != 0)
        return error_errno(error, "cannot open it");
    zip_error_t problem;
    zip_error_init_with_code(&problem, code);
    error_set(error, WEFT_INVALID, "truncated, or not an .npz file: %s", zip_error_strerror(&problem));
    zip_error_fini(&problem);
    return WEFT_INVALID;
}

WeftStatus list_members(const char *path, Arena *arena, Names *members, WeftError *error) {
    zip_t *archive;
    TRY(open_archive(path, &archive, error));
    bool fits = true;
    for (zip_int64_t i = 0; fits && i < zip_get_num_entries(archive, 0); i++) {
        const char *name = zip_get_name(archive, (zip_uint64_t)i, 0);
        fits = !name || names_add(arena, members, "%s", name);
    }
    zip_discard(archive);
    return fits ? WEFT_OK : arena_error(arena, error);
}

/* Reads a member to its end, where libzip checks its sum. `copy` may be NULL. */
static WeftStatus read_through(Bytes *bytes, Bytes *copy, WeftError *error) {
    SCOPED_ARENA(scratch);
    char *chunk = arena_alloc(&scratch, CHUNK, 1);
    if (!chunk)
        return arena_error(&scratch, error);
    zip_int64_t count;
    for (; (count = zip_fread(bytes->member, chunk, CHUNK)) > 0; bytes->size += (uint64_t)count)
        if (copy)
            TRY(bytes_append(copy, chunk, (size_t)count, error));
    return count < 0 ? error_set(error, WEFT_INVALID, "damaged: %s", zip_file_strerror(bytes->member))
                     : WEFT_OK;
}

static WeftStatus open_member(const char *path, const char *member, Bytes **bytes, WeftError *error) {
    TRY(open_archive(path, &(*bytes)->archive, error));
    zip_t *archive = (*bytes)->archive;
    zip_stat_t status;
    if (zip_stat(archive, member, 0, &status) != 0 || !((*bytes)->member = zip_fopen(archive, member, 0)))
        return error_set(error, WEFT_INVALID, "cannot open it: %s", zip_strerror(archive));
    if (status.comp_method == ZIP_CM_STORE) {
        struct stat whole;
        if (((*bytes)->file = open(path, O_RDONLY | O_CLOEXEC)) < 0 || fstat((*bytes)->file, &whole) != 0)
            return error_errno(error, "cannot open it");
        (*bytes)->modified = whole.st_mtim;
        return read_through(*bytes, NULL, error);
    }
    Bytes *packed = *bytes;
    TRY(bytes_temporary(bytes, error));
    WeftStatus copied = read_through(packed, *bytes, error);
    bytes_free(packed);
    return copied;
}

WeftStatus bytes_open_member(const char *path, const char *member, Bytes **out, WeftError *error) {
    TRY(bytes_new(-1, 0, out, error));
    return keep_if(open_member(path, member, out, error), out);
}

/* ---- Reading ---- */

static ssize_t read_some(Bytes *bytes, uint64_t offset, size_t size, void *to) {
    if (!bytes->member)
        return pread(bytes->file, to, size, (off_t)offset);
    pthread_mutex_lock(&bytes->lock);
    bool is_placed = zip_fseek(bytes->member, (zip_int64_t)offset, SEEK_SET) == 0;
    zip_int64_t count = is_placed ? zip_fread(bytes->member, to, size) : 0;
    pthread_mutex_unlock(&bytes->lock);
    return MAX(count, 0);
}

WeftStatus bytes_read(Bytes *bytes, uint64_t offset, size_t size, void *to, WeftError *error) {
    if (offset > bytes->size || size > bytes->size - offset)
        return error_set(error, WEFT_INVALID, "it is truncated");
    for (size_t done = 0; done < size;) {
        ssize_t count = read_some(bytes, offset + done, size - done, (char *)to + done);
        if (count < 0)
            return error_errno(error, "cannot read it");
        if (count == 0)
            return error_set(error, WEFT_IO, "it has changed since it was opened");
        done += (size_t)count;
    }
    return WEFT_OK;
}

WeftStatus bytes_check(const Bytes *bytes, WeftError *error) {
    struct stat now;
    const struct timespec *then = &bytes->modified;
    if (!then->tv_sec || fstat(bytes->file, &now) != 0 ||
        (now.st_mtim.tv_sec == then->tv_sec && now.st_mtim.tv_nsec == then->tv_nsec))
        return WEFT_OK;
    return error_set(error, WEFT_IO, "it has changed since it was opened");
}
