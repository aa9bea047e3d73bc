/* Files that appear whole or not at all: written under a temporary name, synced, and renamed. */
#ifndef WEFT_FILE_H
#define WEFT_FILE_H

#include <stdio.h>
#include <weft/status.h>

/* Belongs to one thread at a time. */
typedef struct WeftFile WeftFile;

/* Whether weft_file_create() would succeed, for refusing a path before any work. It leaves nothing behind. */
WEFT_API WEFT_NODISCARD WeftStatus weft_file_check(const char *path, WeftError *error);

/* What is at `path` stays until weft_file_close(). A symbolic link is followed; a device or a pipe is simply
 * written to. The caller owns `*out`. */
WEFT_API WEFT_NODISCARD WeftStatus weft_file_create(const char *path, WeftFile **out, WeftError *error);

/* Writes need no checks, since weft_file_close() reports their failure. Do not close the stream. */
WEFT_API FILE *weft_file_stream(const WeftFile *file);

/* Frees `file`. If `status`, the outcome of making the contents, is WEFT_OK, the file takes its place.
 * Otherwise it is discarded, `error` is left alone and `status` is returned. */
WEFT_API WEFT_NODISCARD WeftStatus weft_file_close(WeftFile *file, WeftStatus status, WeftError *error);

#endif
