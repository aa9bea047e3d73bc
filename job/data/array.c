#include "job/data/formats.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

enum { CHUNK = 16 << 10 }; /* elements that are converted at a time */

int64_t array_rows(const Array *array) {
    return array->shape.rank ? array->shape.dims[0] : 1;
}

size_t array_row_elements(const Array *array) {
    size_t count = 1;
    for (int axis = 1; axis < array->shape.rank; axis++)
        count *= (size_t)array->shape.dims[axis];
    return count;
}

/* ---- Opening ---- */

WeftStatus check_array_size(const Array *array, size_t size, WeftError *error) {
    double bound = (double)MAX(size, sizeof(double));
    for (int axis = 0; axis < array->shape.rank; axis++)
        bound *= (double)MAX(array->shape.dims[axis], 1);
    Label label = tensor_label(array->type, &array->shape);
    if (bound > 0x1p60)
        return error_set(error, WEFT_INVALID, "its header is damaged: the size of %s overflows", label.text);
    uint64_t needs = (uint64_t)array_rows(array) * array_row_elements(array) * size;
    uint64_t has = bytes_size(array->bytes) - array->start;
    if (has != needs)
        return error_set(error, WEFT_INVALID, "%s: %s needs %" PRIu64 " bytes, but it has %" PRIu64,
                         has < needs ? "it is truncated" : "it holds more than one array, or is damaged",
                         label.text, needs, has);
    return WEFT_OK;
}

static WeftStatus open_bytes(Array *array, WeftError *error) {
    char start[24] = {0};
    TRY(bytes_read(array->bytes, 0, MIN(bytes_size(array->bytes), sizeof start - 1), start, error));
    if (bytes_size(array->bytes) == 0)
        return error_set(error, WEFT_INVALID, "it is empty");
    if (strncmp(start, NPY_MAGIC, strlen(NPY_MAGIC)) == 0)
        return npy_open(array, error);
    if (!start[0] && !start[1])
        return idx_open(array, error);
    if (same_text(start, "version https://git-lfs"))
        return error_set(error, WEFT_INVALID,
                         "it is a Git LFS pointer: fetch the file itself with `git lfs pull`");
    return error_set(
        error, WEFT_INVALID,
        "it is not a .npy or IDX file, and is not named as an .npz, a .pb or an image is. Tables, which end in "
        ".csv, .tsv or .jsonl, are for run, train, eval and compare");
}

WeftStatus npz_keys(const char *path, Arena *arena, Names *keys, WeftError *error) {
    Names members = {0};
    TRY(list_members(path, arena, &members, error));
    EACH (member, members)
        if (has_ending(*member, ".npy") && !names_add(arena, keys, "%.*s", (int)strlen(*member) - 4, *member))
            return arena_error(arena, error);
    return WEFT_OK;
}

/* With `key` NULL, the only array or the one that is named `name`. */
static WeftStatus open_member(Array *array, const char *path, const char *key, const char *name,
                              WeftError *error) {
    SCOPED_ARENA(scratch);
    Names keys = {0};
    TRY(npz_keys(path, &scratch, &keys, error));
    EACH (own, keys) {
        if (!same_text(*own, key ? key : name) && (key || keys.count > 1))
            continue;
        const char *member = arena_printf(&scratch, "%s.npy", *own);
        if (!member)
            return arena_error(&scratch, error);
        TRY(bytes_open_member(path, member, &array->bytes, error));
        return open_bytes(array, error);
    }
    return error_set(error, WEFT_INVALID, "choose one of its arrays with %s:KEY; it has %s", path,
                     names_label(keys.items, keys.count).text);
}

static WeftStatus open_any(Array *array, const char *path, const WeftPort *port, WeftError *error) {
    const char *key = access(path, F_OK) != 0 ? strcasestr(path, ".npz:") : NULL;
    if (key) {
        const char *archive = arena_printf(&array->arena, "%.*s", (int)(key + 4 - path), path);
        return archive ? open_member(array, archive, key + 5, NULL, error)
                       : arena_error(&array->arena, error);
    }
    if (has_ending(path, ".npz"))
        return open_member(array, path, NULL, port ? port->name : "", error);
    TRY(bytes_open(path, &array->bytes, error));
    return open_bytes(array, error);
}

WeftStatus array_new(const char *origin, Array **out, WeftError *error) {
    Arena arena = {0};
    const char *copy = arena_text(&arena, origin);
    if (!(*out = copy ? ARENA_NEW(&arena, Array, 1) : NULL)) {
        WeftStatus status = arena_error(&arena, error);
        arena_free(&arena);
        return status;
    }
    **out = (Array){.arena = arena, .origin = copy};
    return WEFT_OK;
}

WeftStatus array_open(const char *path, const WeftPort *port, Array **out, WeftError *error) {
    TRY(array_new(path, out, error));
    Array *array = *out;
    WeftStatus status = has_ending(path, ".pb")
                            ? weft_tensor_load(path, port, &array->loaded, error)
                            : error_context(error, open_any(array, path, port, error), "%s", path);
    if (array->loaded) {
        array->type = array->loaded->type;
        array->shape = array->loaded->shape;
    }
    if (status != WEFT_OK) {
        array_free(array);
        *out = NULL;
    }
    return status;
}

void array_free(Array *array) {
    if (!array)
        return;
    weft_tensor_free(array->loaded);
    bytes_free(array->bytes);
    Arena arena = array->arena; /* which holds the array too */
    arena_free(&arena);
}

/* ---- Reading ---- */

static void swap_bytes(char *data, size_t bytes, size_t width) {
    for (char *word = data; width > 1 && word < data + bytes; word += width)
        for (char *low = word, *high = word + width - 1; low < high; low++, high--) {
            char byte = *low;
            *low = *high;
            *high = byte;
        }
}

static WeftStatus read_as_stored(const Array *array, size_t first, size_t count, void *to, WeftError *error) {
    size_t size = weft_type_size(array->type);
    const void *held = array->loaded ? array->loaded->data : array->texts ? array->texts : array->borrowed;
    if (count == 0)
        return WEFT_OK;
    if (held) {
        memcpy(to, (const char *)held + first * size, count * size);
        return WEFT_OK;
    }
    TRY(bytes_read(array->bytes, array->start + first * size, count * size, to, error));
    bool is_complex = array->type == WEFT_COMPLEX64 || array->type == WEFT_COMPLEX128;
    if (array->is_swapped)
        swap_bytes(to, count * size, is_complex ? size / 2 : size);
    for (size_t i = 0; array->type == WEFT_BOOL && i < count; i++)
        ((uint8_t *)to)[i] = ((uint8_t *)to)[i] != 0;
    return WEFT_OK;
}

/* Rounding to a float type is expected. Cutting off a fraction, or wrapping around,
 * would be a wrong answer. */
static WeftStatus check_nothing_lost(const WeftTensor *from, const WeftTensor *to, size_t first,
                                     WeftError *error) {
    if (strstr(weft_type_name(to->type), "float"))
        return WEFT_OK;
    size_t count = weft_tensor_elements(from);
    SCOPED_ARENA(scratch);
    double *before = ARENA_NEW(&scratch, double, 2 * count);
    if (!before)
        return arena_error(&scratch, error);
    double *after = before + count;
    TRY(weft_tensor_convert(from, &(WeftTensor){WEFT_FLOAT64, from->shape, before}, error));
    TRY(weft_tensor_convert(to, &(WeftTensor){WEFT_FLOAT64, from->shape, after}, error));
    for (size_t i = 0; i < count; i++)
        if (before[i] != after[i])
            return error_set(error, WEFT_INVALID,
                             "element %zu is %.10g, which does not fit the %s that is needed", first + i,
                             before[i], weft_type_name(to->type));
    return WEFT_OK;
}

static bool is_convertible(WeftType type) {
    return type != WEFT_STRING && type != WEFT_COMPLEX64 && type != WEFT_COMPLEX128 && type < WEFT_SEQUENCE;
}

static WeftStatus read_converted(const Array *array, size_t first, size_t count, WeftType type, char *to,
                                 WeftError *error) {
    if (type == array->type)
        return read_as_stored(array, first, count, to, error);
    if (!is_convertible(type) || !is_convertible(array->type))
        return error_set(error, WEFT_INVALID, "it holds %s, which cannot become the %s that is needed",
                         weft_type_name(array->type), weft_type_name(type));
    if (array->type == WEFT_UINT16 && type == WEFT_BFLOAT16)
        return error_set(error, WEFT_INVALID,
                         "its uint16 may be numbers, or the bits of bfloat16: save it as float32");
    SCOPED_ARENA(scratch);
    void *chunk = arena_alloc(&scratch, MIN(count, CHUNK), weft_type_size(array->type));
    if (!chunk)
        return arena_error(&scratch, error);
    for (size_t done = 0; done < count; done += CHUNK) {
        WeftShape shape = {1, {(int64_t)MIN(count - done, CHUNK)}};
        WeftTensor stored = {array->type, shape, chunk},
                   wanted = {type, shape, to + done * weft_type_size(type)};
        TRY(read_as_stored(array, first + done, (size_t)shape.dims[0], chunk, error));
        TRY(weft_tensor_convert(&stored, &wanted, error));
        TRY(check_nothing_lost(&stored, &wanted, first + done, error));
    }
    return WEFT_OK;
}

WeftStatus array_read(const Array *array, int64_t first, int64_t count, WeftType type, void *to,
                      WeftError *error) {
    if (first < 0 || count < 0 || count > array_rows(array) - first)
        return error_set(error, WEFT_INVALID, "%s has only %" PRId64 " rows", array->origin,
                         array_rows(array));
    size_t width = array_row_elements(array);
    WeftStatus status = read_converted(array, (size_t)first * width, (size_t)count * width, type, to, error);
    return error_context(error, status, "%s", array->origin);
}

/* ---- Shapes ---- */

/* The dimensions behind the first, but for those that are 1. */
static WeftShape row_core(const WeftShape *shape) {
    WeftShape core = {0};
    for (int axis = 1; axis < shape->rank; axis++)
        if (shape->dims[axis] != 1)
            core.dims[core.rank++] = shape->dims[axis];
    return core;
}

WeftStatus array_check(const Array *array, WeftError *error) {
    return array->bytes ? error_context(error, bytes_check(array->bytes, error), "%s", array->origin)
                        : WEFT_OK;
}

void array_fit_rows(Array *array, const WeftPort *port) {
    if (port->is_sequence || port->shape.rank < 1 || array->shape.rank < 1 ||
        port->shape.rank == array->shape.rank)
        return;
    WeftShape has = row_core(&array->shape), wants = row_core(&port->shape), fitted = port->shape;
    if (wants.rank == 1 && wants.dims[0] == (int64_t)array_row_elements(array))
        has = wants;
    if (has.rank != wants.rank)
        return;
    fitted.dims[0] = array->shape.dims[0];
    for (int axis = 1, next = 0; axis < fitted.rank; axis++) {
        if (fitted.dims[axis] == 1)
            continue;
        if (fitted.dims[axis] >= 0 && fitted.dims[axis] != has.dims[next])
            return;
        fitted.dims[axis] = has.dims[next++];
    }
    array->shape = fitted;
}
