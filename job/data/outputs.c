#include "job/data/outputs.h"

#include "base/map.h"
#include "job/data/formats.h"
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <weft/file.h>
#include <zip.h>

const WeftTensor *result_at(const Results *results, size_t index) {
    return results->gathered
               ? &results->gathered[index]
               : weft_request_output(results->request, weft_program_output_name(results->program, index));
}

WeftStatus outputs_check(const char *path, WeftError *error) {
    if (has_ending(path, ".npz") || has_ending(path, ".npy"))
        return weft_file_check(path, error);
    if (!is_folder(path) && access(path, F_OK) == 0)
        return error_set(
            error, WEFT_INVALID,
            "%s is a file, but an output that does not end in .npy, .npz, .csv, .tsv or .jsonl is a folder",
            path);
    SCOPED_ARENA(scratch);
    char *first = arena_printf(&scratch, is_folder(path) ? "%s/output_0.pb" : "%s", path);
    if (!first)
        return arena_error(&scratch, error);
    while (has_ending(first, "/"))
        first[strlen(first) - 1] = '\0';
    return weft_file_check(first, error);
}

static WeftStatus write_folder(const Results *results, const char *folder, WeftError *error) {
    if (!is_folder(folder) && mkdir(folder, 0777) != 0)
        return error_errno(error, "cannot make the folder %s", folder);
    SCOPED_ARENA(scratch);
    const char *name;
    for (size_t i = 0; (name = weft_program_output_name(results->program, i)); i++) {
        const WeftPort *declared = weft_model_output(results->model, i);
        WeftPort port = {name,
                         .is_optional = declared && same_text(declared->name, name) && declared->is_optional};
        const char *path = arena_printf(&scratch, "%s/output_%zu.pb", folder, i);
        if (!path)
            return arena_error(&scratch, error);
        TRY(weft_tensor_save(result_at(results, i), &port, path, error));
    }
    return WEFT_OK;
}

static WeftStatus refuse_npy(const char *path, WeftError *error) {
    return error_set(error, WEFT_INVALID, "the results are not a single array, so write an .npz, not %s",
                     path);
}

WeftStatus outputs_check_count(const WeftProgram *program, const char *path, WeftError *error) {
    return has_ending(path, ".npy") && weft_program_output_name(program, 1) ? refuse_npy(path, error)
                                                                            : WEFT_OK;
}

static WeftStatus write_npy(const Results *results, const char *path, WeftError *error) {
    TRY(outputs_check_count(results->program, path, error));
    if (result_at(results, 0)->type >= WEFT_SEQUENCE)
        return refuse_npy(path, error);
    WeftFile *file;
    TRY(weft_file_create(path, &file, error));
    return weft_file_close(file, npy_write(weft_file_stream(file), result_at(results, 0), error), error);
}

/* ---- .npz. libzip would not sync a file of its own, so it writes to ours, and reads the tensors in place.
 * ----
 */

static zip_int64_t give_size(void *stat, size_t bytes) {
    zip_stat_init(stat);
    ((zip_stat_t *)stat)->valid = ZIP_STAT_SIZE;
    ((zip_stat_t *)stat)->size = bytes;
    return sizeof(zip_stat_t);
}

static zip_int64_t serve_member(void *context, void *data, zip_uint64_t size, zip_source_cmd_t command) {
    NpyMaker *maker = context;
    if (command == ZIP_SOURCE_OPEN)
        maker->done = 0;
    if (command == ZIP_SOURCE_FREE)
        free(maker);
    return command == ZIP_SOURCE_READ       ? (zip_int64_t)npy_next(maker, data, size)
           : command == ZIP_SOURCE_STAT     ? give_size(data, maker->bytes)
           : command == ZIP_SOURCE_SUPPORTS ? ZIP_SOURCE_SUPPORTS_READABLE
                                            : 0;
}

static zip_int64_t serve_archive(void *context, void *data, zip_uint64_t size, zip_source_cmd_t command) {
    FILE *stream = context;
    const zip_source_args_seek_t *seek = data;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_WRITABLE;
    case ZIP_SOURCE_STAT:
        return give_size(data, 0);
    case ZIP_SOURCE_WRITE:
        return fwrite(data, 1, size, stream) == size ? (zip_int64_t)size : -1;
    case ZIP_SOURCE_SEEK_WRITE:
        return fseeko(stream, seek->offset, seek->whence);
    case ZIP_SOURCE_TELL_WRITE:
        return ftello(stream);
    case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&(zip_error_t){.zip_err = ZIP_ER_WRITE, .sys_err = errno}, data, size);
    default:
        return 0;
    }
}

static WeftStatus source_of_texts(zip_t *archive, const WeftTensor *tensor, zip_source_t **out,
                                  WeftError *error) {
    char *bytes = NULL;
    size_t size;
    FILE *stream = open_memstream(&bytes, &size);
    WeftStatus status = stream ? npy_write(stream, tensor, error) : WEFT_OK;
    if (!stream || (ferror(stream) | fclose(stream)))
        status = error_no_memory(error, weft_tensor_bytes(tensor));
    *out = status == WEFT_OK ? zip_source_buffer(archive, bytes, size, 1) : NULL;
    if (!*out)
        free(bytes);
    return status;
}

static WeftStatus source_of_numbers(zip_t *archive, const WeftTensor *tensor, zip_source_t **out,
                                    WeftError *error) {
    NpyMaker *maker = malloc(sizeof *maker);
    if (!maker)
        return error_no_memory(error, sizeof *maker);
    *maker = npy_start(tensor);
    if (!(*out = zip_source_function(archive, serve_member, maker)))
        free(maker);
    return WEFT_OK;
}

static WeftStatus add_array(zip_t *archive, const char *key, const WeftTensor *tensor, WeftError *error) {
    SCOPED_ARENA(scratch);
    const char *valid = arena_valid_utf8(&scratch, key),
               *member = valid ? arena_printf(&scratch, "%s.npy", valid) : NULL;
    if (!member)
        return arena_error(&scratch, error);
    zip_source_t *source;
    TRY((tensor->type == WEFT_STRING ? source_of_texts : source_of_numbers)(archive, tensor, &source, error));
    zip_int64_t index = source ? zip_file_add(archive, member, source, ZIP_FL_ENC_UTF_8) : -1;
    if (index < 0)
        zip_source_free(source);
    if (index < 0 || zip_set_file_compression(archive, (zip_uint64_t)index, ZIP_CM_STORE, 0) != 0)
        return error_set(error, WEFT_IO, "cannot add '%s': %s", key, zip_strerror(archive));
    return WEFT_OK;
}

/* A sequence becomes KEY/0, KEY/1, ..., and an empty optional nothing. */
static WeftStatus add_value(zip_t *archive, const char *key, const WeftTensor *value, WeftError *error) {
    SCOPED_ARENA(scratch);
    for (int64_t i = 0; value->type == WEFT_SEQUENCE && i < value->shape.dims[0]; i++) {
        const char *item = arena_printf(&scratch, "%s/%zu", key, (size_t)i);
        if (!item)
            return arena_error(&scratch, error);
        TRY(add_value(archive, item, (const WeftTensor *)value->data + i, error));
    }
    return value->type < WEFT_SEQUENCE ? add_array(archive, key, value, error) : WEFT_OK;
}

/* A model may list one output twice. */
static WeftStatus add_outputs(zip_t *archive, const Results *results, WeftError *error) {
    SCOPED_ARENA(scratch);
    Map added = {0};
    const char *name;
    for (size_t i = 0; (name = weft_program_output_name(results->program, i)); i++) {
        if (map_get(&added, name))
            continue;
        if (!map_put(&scratch, &added, name, name))
            return arena_error(&scratch, error);
        TRY(add_value(archive, name, result_at(results, i), error));
    }
    return WEFT_OK;
}

static WeftStatus fill_archive(const Results *results, FILE *stream, WeftError *error) {
    zip_source_t *source = zip_source_function_create(serve_archive, stream, NULL);
    zip_t *archive = source ? zip_open_from_source(source, ZIP_TRUNCATE, NULL) : NULL;
    if (!archive) {
        zip_source_free(source);
        return error_no_memory(error, 0);
    }
    WeftStatus status = add_outputs(archive, results, error);
    if (status == WEFT_OK && zip_get_num_entries(archive, 0) == 0)
        status = error_set(error, WEFT_INVALID, "the results hold no array");
    if (status == WEFT_OK && zip_close(archive) != 0)
        status = error_set(error, WEFT_IO, "%s", zip_strerror(archive));
    if (status != WEFT_OK)
        zip_discard(archive);
    return status;
}

/* libzip goes back to complete each member's header, which a pipe does not allow. */
static WeftStatus write_npz(const Results *results, FILE *stream, WeftError *error) {
    if (ftello(stream) == 0 && !(fcntl(fileno(stream), F_GETFL) & O_APPEND))
        return fill_archive(results, stream, error);
    FILE *draft = tmpfile();
    if (!draft)
        return error_errno(error, "cannot make a temporary file");
    WeftStatus status = fill_archive(results, draft, error);
    char chunk[1 << 16];
    bool has_failed = fseeko(draft, 0, SEEK_SET) != 0;
    for (size_t count; status == WEFT_OK && !has_failed && (count = fread(chunk, 1, sizeof chunk, draft));)
        fwrite(chunk, 1, count, stream);
    if (status == WEFT_OK && (has_failed || ferror(draft)))
        status = error_errno(error, "cannot use a temporary file");
    fclose(draft);
    return status;
}

WeftStatus outputs_write(const Results *results, const char *path, WeftError *error) {
    if (has_ending(path, ".npy"))
        return write_npy(results, path, error);
    if (!has_ending(path, ".npz"))
        return write_folder(results, path, error);
    WeftFile *file;
    TRY(weft_file_create(path, &file, error));
    WeftStatus status = write_npz(results, weft_file_stream(file), error);
    return weft_file_close(file, error_context(error, status, "cannot write %s", path), error);
}
