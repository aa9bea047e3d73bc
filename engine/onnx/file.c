/* Files that appear whole or not at all. */
#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <weft/file.h>

struct WeftFile {
    FILE *stream;
    char path[PATH_MAX];
    char temporary[PATH_MAX + 64]; /* "" for a device or a pipe */
};

/* The length of `path` up to and with its last slash. */
static int folder_length(const char *path) {
    return (int)(basename(path) - path);
}

static bool is_stream(const struct stat *status) {
    return !S_ISREG(status->st_mode) && !S_ISDIR(status->st_mode);
}

/* The name does not grow with the file's own, which may be as long as names can be. */
static FILE *create_temporary(WeftFile *file) {
    static atomic_uint serial;
    FILE *stream;
    do {
        snprintf(file->temporary, sizeof file->temporary, "%.*s.weft-%d-%u.part", folder_length(file->path),
                 file->path, (int)getpid(), serial++);
        stream = fopen(file->temporary, "wxe");
    } while (!stream && errno == EEXIST);
    return stream;
}

/* NULL, with errno, on failure. */
static FILE *open_stream(WeftFile *file, const char *path) {
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (!exists && (errno != ENOENT || !*basename(path)))
        return NULL;
    snprintf(file->path, sizeof file->path, "%s", path);
    if (!exists)
        return create_temporary(file);
    if (!S_ISREG(old.st_mode))
        return fopen(path, "we");
    if (!realpath(path, file->path) || access(path, W_OK) != 0)
        return NULL;
    FILE *stream = create_temporary(file);
    if (stream)
        fchmod(fileno(stream), old.st_mode & 0777); /* some file systems have no modes */
    return stream;
}

WeftStatus weft_file_create(const char *path, WeftFile **out, WeftError *error) {
    WeftFile *file = calloc(1, sizeof *file);
    *out = NULL;
    if (!file)
        return error_no_memory(error, sizeof *file);
    file->stream = open_stream(file, path);
    if (file->stream) {
        *out = file;
        return WEFT_OK;
    }
    if (errno == ENOMEM)
        error_no_memory(error, 0);
    else if (errno == ENOENT && folder_length(path))
        error_set(error, WEFT_IO, "cannot write %s: there is no folder %.*s", path, folder_length(path),
                  path);
    else
        error_errno(error, "cannot write %s", path);
    WeftStatus status = errno == ENOMEM ? WEFT_NO_MEMORY : WEFT_IO;
    free(file);
    return status;
}

FILE *weft_file_stream(const WeftFile *file) {
    return file->stream;
}

/* Makes the new name last. A folder that cannot be synced has the file all the same. */
static void sync_folder(char *path) {
    path[folder_length(path)] = '\0';
    int folder = open(*path ? path : ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0) {
        fsync(folder);
        close(folder);
    }
}

WeftStatus weft_file_close(WeftFile *file, WeftStatus status, WeftError *error) {
    bool is_temporary = file->temporary[0];
    if (status == WEFT_OK && (fflush(file->stream) != 0 || ferror(file->stream) ||
                              (is_temporary && fsync(fileno(file->stream)) != 0)))
        status = error_errno(error, "cannot write %s", file->path);
    if (fclose(file->stream) != 0 && status == WEFT_OK)
        status = error_errno(error, "cannot write %s", file->path);
    if (is_temporary && status == WEFT_OK && rename(file->temporary, file->path) != 0)
        status = error_errno(error, "cannot write %s", file->path);
    if (is_temporary && status == WEFT_OK)
        sync_folder(file->path);
    else if (is_temporary)
        unlink(file->temporary);
    free(file);
    return status;
}

WeftStatus weft_file_check(const char *path, WeftError *error) {
    struct stat old;
    if (stat(path, &old) == 0 && is_stream(&old)) /* opening a pipe would wait, and closing it would end it */
        return access(path, W_OK) == 0 ? WEFT_OK : error_errno(error, "cannot write %s", path);
    WeftFile *file;
    TRY(weft_file_create(path, &file, error));
    WeftStatus discarded = weft_file_close(file, WEFT_CANCELLED, error);
    return discarded == WEFT_CANCELLED ? WEFT_OK : discarded;
}
