/* External data: finding the files, and keeping a model from reading any that are not its own. */
#include "onnx/importer.h"
#include "onnx/tensors.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

typedef struct {
    Stored place; /* its file is -1 if it cannot be used */
    uint64_t size;
} DataFile;

/* Each ends in a slash, and has no symbolic link in it. */
typedef struct {
    char named[PATH_MAX + 1]; /* where the model's path leads */
    char real[PATH_MAX + 1];  /* where the model's own symbolic link points, as in a download cache */
} Folders;

static WeftStatus find_folders(const char *model, Folders *folders, WeftError *error) {
    char named[PATH_MAX + 1];
    snprintf(named, sizeof named, "%.*s.", (int)(basename(model) - model), model);
    if (!realpath(named, folders->named) || !realpath(model, folders->real))
        return error_errno(error, "cannot find the folder of %s", model);
    *basename(folders->real) = '\0';
    if (!same_text(folders->named, "/"))
        memcpy(folders->named + strlen(folders->named), "/", 2);
    return WEFT_OK;
}

static bool resolve(const char *folder, const char *location, char found[PATH_MAX]) {
    char joined[PATH_MAX];
    errno = ENAMETOOLONG;
    return snprintf(joined, sizeof joined, "%s%s", folder, location) < PATH_MAX && realpath(joined, found);
}

static WeftStatus open_data(Document *document, const char *location, DataFile *data, WeftError *error) {
    if (!document->path)
        return error_set(error, WEFT_INVALID, "%s cannot be found by a model that is loaded from memory",
                         location);
    if (!*location)
        return error_set(error, WEFT_INVALID, "a tensor names no file");
    Folders folders;
    TRY(find_folders(document->path, &folders, error));
    char found[PATH_MAX] = "";
    if (*location != '/' && !resolve(folders.named, location, found) &&
        !resolve(folders.real, location, found))
        return error_errno(error, "%s is missing from %s", location, folders.named);
    if (!starts_with(found, folders.named) && !starts_with(found, folders.real))
        return error_set(error, WEFT_INVALID, "%s %s", location,
                         *location == '/' ? "is an absolute path, which may lie outside the model's folder"
                                          : "lies outside the model's folder");
    return document_open(document, found, &data->place, &data->size, error);
}

static const DataFile *data_file(Importer *im, Map *files, const char *location) {
    DataFile *data = map_get(files, location);
    if (data)
        return data;
    data = ARENA_NEW(im->scratch, DataFile, 1);
    if (!data || !map_put(im->scratch, files, location, data))
        return NULL;
    data->place.path = location;
    WeftError problem;
    WeftStatus status = open_data(im->document, location, data, &problem);
    if (status == WEFT_OK)
        return data;
    data->place.file = -1;
    return status != WEFT_NO_MEMORY &&
                   findings_add(&im->findings, FOUND_EXTERNAL_DATA, location, "%s", problem.message)
               ? data
               : NULL;
}

static const char *entry_of(const Onnx__Tensor *tensor, const char *key) {
    for (size_t i = 0; i < tensor->n_external_data; i++)
        if (same_text(tensor->external_data[i]->key, key))
            return tensor->external_data[i]->value;
    return "";
}

/* 0 if there is no such entry, and a number beyond any file if it is not a number. */
static uint64_t number_of(const Onnx__Tensor *tensor, const char *key) {
    const char *text = entry_of(tensor, key);
    return text[strspn(text, "0123456789")] ? UINT64_MAX : strtoull(text, NULL, 10);
}

static bool resolve_tensor(Importer *im, Map *files, Onnx__Tensor *tensor) {
    const DataFile *data = data_file(im, files, entry_of(tensor, "location"));
    if (!data)
        return false;
    Stored described, place = data->place;
    place.offset = number_of(tensor, "offset");
    uint64_t length = number_of(tensor, "length");
    if (!length && tensor_describe(tensor, &described, NULL) == WEFT_OK)
        length = wire_bytes(described.type, (size_t)shape_elements(&described.shape));
    if (place.file >= 0 && (place.offset > data->size || length > data->size - place.offset)) {
        place.file = -1;
        if (!findings_add(&im->findings, FOUND_EXTERNAL_DATA, place.path,
                          "%s is truncated: it has %" PRIu64 " bytes, but '%s' needs %" PRIu64
                          " from offset %" PRIu64,
                          place.path, data->size, tensor->name, length, place.offset))
            return false;
    }
    tensor->n_external_data = 0;
    tensor->has_data_location = tensor->has_raw_data = false;
    tensor->data_location = 0;
    return document_add_blob(im->document, tensor, place, place.file < 0 ? 1 : length);
}

bool resolve_external_data(Importer *im) {
    TensorList tensors = {0};
    Map files = {0};
    if (!list_tensors(im->scratch, &im->document->model->base, &tensors))
        return false;
    EACH (tensor, tensors)
        if ((*tensor)->data_location == LOCATION_EXTERNAL && !resolve_tensor(im, &files, *tensor))
            return false;
    return true;
}
