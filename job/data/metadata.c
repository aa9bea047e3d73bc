#include "job/data/metadata.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>
#include <utf8proc.h>
#include <weft/edit.h>
#include <weft/file.h>

#define CLASSES_KEY "weft.classes"

enum { CLASSES_VERSION = 1 };

WeftStatus read_entry(const WeftModel *model, const char *key, int latest, json_t **out, WeftError *error) {
    const char *text = weft_model_metadata(model, key);
    *out = text ? json_loads(text, 0, NULL) : NULL;
    json_int_t version = json_integer_value(json_object_get(*out, "version"));
    if (!text || (version >= 1 && version <= latest))
        return WEFT_OK;
    json_decref(*out);
    *out = NULL;
    return error_set(error, WEFT_INVALID, "the model's metadata %s is damaged, or from a later weft", key);
}

static WeftStatus set_text(WeftModel **model, const char *key, const char *text, WeftError *error) {
    if (same_text(text, weft_model_metadata(*model, key)))
        return WEFT_OK;
    WeftModel *changed;
    TRY(weft_model_set_metadata(*model, key, text, &changed, error));
    weft_model_free(*model);
    *model = changed;
    return WEFT_OK;
}

WeftStatus store_entry(WeftModel **model, const char *key, int version, json_t *entry, WeftError *error) {
    char *text = json_object_set_new(entry, "version", json_integer(version)) == 0
                     ? json_dumps(entry, JSON_COMPACT | JSON_REAL_PRECISION(15))
                     : NULL;
    json_decref(entry);
    WeftStatus status = text ? set_text(model, key, text, error) : error_no_memory(error, 0);
    free(text);
    return status;
}

WeftStatus remove_entry(WeftModel **model, const char *key, WeftError *error) {
    return set_text(model, key, NULL, error);
}

WeftStatus find_beside_model(const WeftModel *model, const char *name, Arena *arena, const char **out,
                             WeftError *error) {
    const char *path = weft_model_path(model);
    *out = NULL;
    if (!path)
        return WEFT_OK;
    const char *folder = arena_printf(arena, "%.*s", (int)(basename(path) - path), path);
    const char *beside = folder ? arena_printf(arena, "%s%s", folder, name) : NULL;
    const char *above = beside ? arena_printf(arena, "%s../%s", folder, name) : NULL;
    if (!above)
        return arena_error(arena, error);
    char *real = realpath(*folder ? folder : ".", NULL);
    bool is_in_subfolder = real && same_text(basename(real), "onnx");
    free(real);
    *out = access(beside, F_OK) == 0 ? beside : is_in_subfolder && access(above, F_OK) == 0 ? above : NULL;
    return WEFT_OK;
}

/* ---- Classes ---- */

WeftStatus composed_name(Arena *arena, const char *name, const char **out, WeftError *error) {
    utf8proc_uint8_t *composed;
    utf8proc_ssize_t length = utf8proc_map((const utf8proc_uint8_t *)name, 0, &composed,
                                           UTF8PROC_NULLTERM | UTF8PROC_STABLE | UTF8PROC_COMPOSE);
    if (length == UTF8PROC_ERROR_NOMEM)
        return error_no_memory(error, 0);
    if (length < 0)
        return error_set(error, WEFT_INVALID, "the name '%s' is not UTF-8", name_label(name).text);
    *out = arena_text(arena, (const char *)composed);
    free(composed);
    return *out ? WEFT_OK : arena_error(arena, error);
}

static int in_byte_order(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void sort_names(Names *names) {
    if (names->count < 2)
        return;
    qsort(names->items, names->count, sizeof *names->items, in_byte_order);
    size_t kept = 1;
    for (size_t i = 1; i < names->count; i++)
        if (!same_text(names->items[i], names->items[kept - 1]))
            names->items[kept++] = names->items[i];
    names->count = kept;
}

bool has_classes(const WeftModel *model) {
    return weft_model_metadata(model, CLASSES_KEY);
}

bool has_independent_classes(const WeftModel *model) {
    json_auto_t *entry = NULL;
    return read_entry(model, CLASSES_KEY, CLASSES_VERSION, &entry, NULL) == WEFT_OK &&
           json_is_true(json_object_get(entry, "independent"));
}

WeftStatus read_classes(const WeftModel *model, Arena *arena, Names *names, WeftError *error) {
    json_auto_t *entry = NULL;
    TRY(read_entry(model, CLASSES_KEY, CLASSES_VERSION, &entry, error));
    json_t *list = json_object_get(entry, "names");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *name = json_string_value(json_array_get(list, i));
        if (!name)
            return error_set(error, WEFT_INVALID,
                             "the model's metadata " CLASSES_KEY " has a name that is no text");
        TRY(composed_name(arena, name, &name, error));
        if (!ARRAY_PUSH(arena, names, name))
            return arena_error(arena, error);
    }
    return WEFT_OK;
}

static int64_t declared_scores(const WeftPort *port) {
    int axis = port ? port->shape.rank - 1 : -1;
    while (axis > 1 && port->shape.dims[axis] == 1)
        axis--;
    return axis >= 1 ? port->shape.dims[axis] : axis == 0 ? 1 : -1;
}

/* A cut declares the shape that the model may have left out. */
int64_t count_scores(const WeftModel *model, const char *prediction) {
    const WeftPort *port = weft_model_output(model, 0);
    int64_t count = prediction ? -1 : declared_scores(port);
    const char *name = prediction ? prediction : port ? port->name : NULL;
    WeftModel *cut = NULL;
    if (name && count < 0 && weft_model_cut(model, &name, 1, &cut, &(WeftError){0}) == WEFT_OK)
        count = declared_scores(weft_model_output(cut, 0));
    weft_model_free(cut);
    return count;
}

WeftStatus store_classes(const Names *names, const WeftData *data, WeftModel **model, WeftError *error) {
    if (!names->count)
        return remove_entry(model, CLASSES_KEY, error);
    int64_t scores = count_scores(*model, data->prediction);
    if (scores >= 0 && (size_t)scores != names->count && !(scores == 1 && names->count == 2))
        return error_set(error, WEFT_INVALID,
                         "there are %zu classes (%s), but the model has %" PRId64
                         ": `weft edit --classes %zu` renews its head",
                         names->count, names_label(names->items, names->count).text, scores, names->count);
    json_auto_t *list = json_array();
    EACH (name, *names)
        if (json_array_append_new(list, json_string(*name)) != 0)
            return error_no_memory(error, 0);
    json_t *independent = weft_loss_kind(data->loss) == WEFT_LOSS_OF_FLAGS && scores > 1 ? json_true() : NULL;
    return store_entry(model, CLASSES_KEY, CLASSES_VERSION,
                       json_pack("{sO so*}", "names", list, "independent", independent), error);
}
