#include "job/data/outputs.h"

#include "base/map.h"
#include "job/data/formats.h"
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

/* ---- .npz. libzip makes it in memory, since it would not sync a file of its own. ---- */

static WeftStatus add_array(zip_t *archive, const char *key, const WeftTensor *tensor, WeftError *error) {
    SCOPED_ARENA(scratch);
    const char *valid = arena_valid_utf8(&scratch, key),
               *member = valid ? arena_printf(&scratch, "%s.npy", valid) : NULL;
    if (!member)
        return arena_error(&scratch, error);
    char *bytes = NULL;
    size_t size;
    FILE *stream = open_memstream(&bytes, &size);
    WeftStatus status = stream ? npy_write(stream, tensor, error) : WEFT_OK;
    if (!stream || (ferror(stream) | fclose(stream)))
        status =
            error_set(error, WEFT_NO_MEMORY, "out of memory: asked for %zu bytes", weft_tensor_bytes(tensor));
    zip_source_t *source = status == WEFT_OK ? zip_source_buffer(archive, bytes, size, 1) : NULL;
    if (!source)
        free(bytes);
    TRY(status);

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

static WeftStatus fill_archive(const Results *results, zip_source_t *memory, WeftError *error) {
    zip_t *archive = zip_open_from_source(memory, ZIP_TRUNCATE, NULL);
    if (!archive)
        return error_set(error, WEFT_NO_MEMORY, "out of memory");
    zip_source_keep(memory);
    WeftStatus status = add_outputs(archive, results, error);
    if (status == WEFT_OK && zip_get_num_entries(archive, 0) == 0)
        status = error_set(error, WEFT_INVALID, "the results hold no array");
    if (status == WEFT_OK && zip_close(archive) != 0)
        status = error_set(error, WEFT_IO, "%s", zip_strerror(archive));
    if (status != WEFT_OK)
        zip_discard(archive);
    return status;
}

static WeftStatus copy_to_file(zip_source_t *memory, const char *path, WeftError *error) {
    WeftFile *file;
    TRY(weft_file_create(path, &file, error));
    char chunk[1 << 16];
    zip_int64_t count = zip_source_open(memory);
    while (count >= 0 && (count = zip_source_read(memory, chunk, sizeof chunk)) > 0)
        fwrite(chunk, 1, (size_t)count, weft_file_stream(file));
    return weft_file_close(
        file, count < 0 ? error_set(error, WEFT_IO, "libzip cannot read %s back", path) : WEFT_OK, error);
}

WeftStatus outputs_write(const Results *results, const char *path, WeftError *error) {
    if (has_ending(path, ".npy"))
        return write_npy(results, path, error);
    if (!has_ending(path, ".npz"))
        return write_folder(results, path, error);
    zip_source_t *memory = zip_source_buffer_create(NULL, 0, 0, NULL);
    if (!memory)
        return error_set(error, WEFT_NO_MEMORY, "out of memory");
    WeftStatus status = error_context(error, fill_archive(results, memory, error), "cannot write %s", path);
    if (status == WEFT_OK)
        status = copy_to_file(memory, path, error);
    zip_source_free(memory);
    return status;
}
