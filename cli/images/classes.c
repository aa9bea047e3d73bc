/* The names of classes, and how such things are kept in a model's metadata. */
#include "images/images.h"

#include <inttypes.h>

#define CLASSES_KEY "weft.classes"

enum { ENTRY_VERSION = 1 };

WeftStatus read_entry(const WeftModel *model, const char *key, json_t **out, WeftError *error) {
    const char *text = weft_model_metadata(model, key);
    *out = text ? json_loads(text, 0, NULL) : NULL;
    if (!text || json_integer_value(json_object_get(*out, "version")) == ENTRY_VERSION)
        return WEFT_OK;
    json_decref(*out);
    *out = NULL;
    return error_set(error, WEFT_INVALID, "the model's metadata %s is damaged, or from a later weft", key);
}

WeftStatus store_entry(WeftModel **model, const char *key, json_t *entry, WeftError *error) {
    json_object_set_new(entry, "version", json_integer(ENTRY_VERSION));
    AUTO_FREE char *text = json_dumps(entry, JSON_COMPACT | JSON_REAL_PRECISION(9));
    json_decref(entry);
    const char *before = weft_model_metadata(*model, key);
    if (text && before ? same_text(text, before) : text == before)
        return WEFT_OK;
    WeftModel *changed;
    TRY(weft_model_set_metadata(*model, key, text, &changed, error));
    weft_model_free(*model);
    *model = changed;
    return WEFT_OK;
}

bool has_classes(const WeftModel *model) {
    return weft_model_metadata(model, CLASSES_KEY);
}

WeftStatus read_classes(const WeftModel *model, Texts *names, WeftError *error) {
    json_auto_t *entry = NULL;
    TRY(read_entry(model, CLASSES_KEY, &entry, error));
    json_t *list = json_object_get(entry, "names");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *name = json_string_value(json_array_get(list, i));
        if (!name)
            return error_set(error, WEFT_INVALID,
                             "the model's metadata " CLASSES_KEY " has a name that is no text");
        texts_add(names, "%s", name);
    }
    return WEFT_OK;
}

static int64_t declared_classes(const WeftPort *port) {
    int axis = port ? port->shape.rank - 1 : -1;
    while (axis > 1 && port->shape.dims[axis] == 1)
        axis--;
    return axis >= 1 ? port->shape.dims[axis] : -1;
}

/* -1 if it cannot be known. A cut declares the shape that the model may have left out. */
static int64_t count_classes(const WeftModel *model) {
    const WeftPort *port = weft_model_output(model, 0);
    int64_t count = declared_classes(port);
    WeftModel *cut = NULL;
    if (port && count < 0 && weft_model_cut(model, &port->name, 1, &cut, &(WeftError){0}) == WEFT_OK)
        count = declared_classes(weft_model_output(cut, 0));
    weft_model_free(cut);
    return count;
}

WeftStatus store_classes(const Texts *names, WeftModel **model, WeftError *error) {
    if (!names->count)
        return store_entry(model, CLASSES_KEY, NULL, error);
    int64_t outputs = count_classes(*model);
    if (outputs >= 0 && (size_t)outputs != names->count && !flag_was_given("prediction"))
        return error_set(error, WEFT_INVALID,
                         "there are %zu classes, from '%s' to '%s', but the model has %" PRId64
                         ": `weft edit --classes %zu` renews its head",
                         names->count, name_label(names->items[0]).text,
                         name_label(names->items[names->count - 1]).text, outputs, names->count);
    json_t *list = json_array();
    for (size_t i = 0; i < names->count; i++)
        json_array_append_new(list, json_text(names->items[i]));
    return store_entry(model, CLASSES_KEY, json_pack("{so}", "names", list), error);
}
