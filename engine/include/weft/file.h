/* Files that appear whole or not at all: written under a temporary name, synced, and renamed. */
#ifndef WEFT_FILE_H
#define WEFT_FILE_H

#include <stdio.h>
#include <weft/model.h>

/* Belongs to one thread at a time. */
typedef struct WeftFile WeftFile;

/* Whether weft_file_create() would succeed, for refusing a path before any work. It leaves nothing behind. */
WEFT_API WEFT_NODISCARD WeftStatus weft_file_check(const char *path, WeftError *error);

/* What is at `path` stays until weft_file_close(). A symbolic link is followed; a device, a pipe or a path
 * such as /dev/stdout is simply written to. A file that is mounted by itself is overwritten once the new
 * contents are complete. Temporary files that killed jobs left in the folder go. The caller owns `*out`. */
WEFT_API WEFT_NODISCARD WeftStatus weft_file_create(const char *path, WeftFile **out, WeftError *error);

/* Writes need no checks, since weft_file_close() reports their failure. Do not close the stream. */
WEFT_API FILE *weft_file_stream(const WeftFile *file);

/* Frees `file`. If `status`, the outcome of making the contents, is WEFT_OK, the file takes its place.
 * Otherwise it is discarded, `error` is left alone and `status` is returned. */
WEFT_API WEFT_NODISCARD WeftStatus weft_file_close(WeftFile *file, WeftStatus status, WeftError *error);

/* Opens a log or a recording, which is written in place so that it can be read while it grows. Until the
 * caller closes `*out` with fclose(), the functions here refuse that file, in this process and in others. */
WEFT_API WEFT_NODISCARD WeftStatus weft_file_open_growing(const char *path, bool keeps_contents, FILE **out,
                                                          WeftError *error);

/* Copies such a file aside before it is begun anew: NAME.END to the first of NAME.1.END, NAME.2.END and so on
 * that is free, or unless `is_numbered` over NAME.END~. The caller releases that name, `*kept`, with free().
 * It is NULL if there was nothing to lose: no file, an empty one, a device, a pipe or a descriptor. */
WEFT_API WEFT_NODISCARD WeftStatus weft_file_copy_aside(const char *path, bool is_numbered, char **kept,
                                                        WeftError *error);

/* The path that it, or the model that it is an edit of, was loaded from; NULL if there is none. */
WEFT_API const char *weft_model_path(const WeftModel *model);

/* A copy whose weft_model_path() is `path`. Jobs look for a tokenizer and settings beside that, so a trained
 * model that was saved elsewhere can go on using those of its original. */
WEFT_API WEFT_NODISCARD WeftStatus weft_model_with_path(const WeftModel *model, const char *path,
                                                        WeftModel **out, WeftError *error);

/* Whether `path` leads to the model's own file or to its external data, under whatever name. */
WEFT_API bool weft_model_reads_file(const WeftModel *model, const char *path);

#endif
