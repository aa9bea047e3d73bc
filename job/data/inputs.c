#include "job/data/inputs.h"

#include "job/data/formats.h"
#include <stdlib.h>
#include <unistd.h>

static Source *source_named(const Sources *sources, const char *name, size_t length) {
    for (Source *source = sources->items; source < sources->items + sources->count; source++)
        if (strlen(source->port->name) == length && strncmp(source->port->name, name, length) == 0)
            return source;
    return NULL;
}

static bool lacks_file(const Source *source) {
    return !source->array && !source->port->has_default && !source->port->is_optional;
}

/* "'x' float32[batch,3], 'mask' bool[batch]" */
static Label describe_inputs(const Sources *sources, bool only_lacking) {
    SCOPED_ARENA(scratch);
    Names list = {0};
    for (const Source *source = sources->items; source < sources->items + sources->count; source++)
        if (only_lacking ? lacks_file(source) : !source->port->has_default)
            names_add(&scratch, &list, "'%s' %s", source->port->name, port_label(source->port).text);
    return names_label(list.items, list.count);
}

static WeftStatus attach(Source *source, const char *path, WeftError *error) {
    if (source->array)
        return error_set(error, WEFT_INVALID, "input '%s' is given twice: by %s and by %s",
                         source->port->name, source->array->origin, path);
    return array_open(path, source->port, &source->array, error);
}

static WeftStatus attach_to_next(Sources *sources, const char *path, WeftError *error) {
    for (Source *source = sources->items; source < sources->items + sources->count; source++)
        if (lacks_file(source))
            return attach(source, path, error);
    return error_set(error, WEFT_INVALID, "%s: no input is left for it; say which it feeds with NAME=FILE",
                     path);
}

static WeftStatus attach_folder(Sources *sources, const char *folder, WeftError *error) {
    SCOPED_ARENA(scratch);
    size_t number = 0;
    for (size_t i = 0; i <= sources->count; i++) {
        if (i < sources->count && sources->items[i].port->has_default)
            continue;
        const char *path = arena_printf(&scratch, "%s/input_%zu.pb", folder, number++);
        if (!path)
            return arena_error(&scratch, error);
        bool exists = access(path, F_OK) == 0;
        if (exists && i == sources->count)
            return error_set(error, WEFT_INVALID, "%s is one too many: the model takes %zu inputs", path,
                             number - 1);
        if (exists)
            TRY(attach(&sources->items[i], path, error));
        else if (number == 1 && i < sources->count && lacks_file(&sources->items[i]))
            return error_set(error, WEFT_INVALID, "the folder %s has no input_0.pb", folder);
    }
    return WEFT_OK;
}

static WeftStatus attach_archive(Sources *sources, const char *path, WeftError *error) {
    SCOPED_ARENA(scratch);
    Names keys = {0};
    TRY(error_context(error, npz_keys(path, &scratch, &keys, error), "%s", path));
    bool is_used = false;
    for (size_t i = 0; i < keys.count; i++) {
        Source *source = source_named(sources, keys.items[i], strlen(keys.items[i]));
        const char *member = arena_printf(&scratch, "%s:%s", path, keys.items[i]);
        if (!member)
            return arena_error(&scratch, error);
        if (source)
            TRY(attach(source, member, error));
        is_used |= source != NULL;
    }
    if (is_used)
        return WEFT_OK;
    if (keys.count == 1 && same_text(keys.items[0], "arr_0")) /* np.savez() without a name */
        return attach_to_next(sources, path, error);
    return error_set(error, WEFT_INVALID, "no key of %s (%s) names an input (%s): use --input NAME=%s:KEY",
                     path, names_label(keys.items, keys.count).text, describe_inputs(sources, false).text,
                     path);
}

/* Names and paths may both contain '='. */
static WeftStatus attach_argument(Sources *sources, const char *argument, WeftError *error) {
    const char *first_equals = strchr(argument, '=');
    for (const char *equals = first_equals; equals; equals = strchr(equals + 1, '=')) {
        Source *source = source_named(sources, argument, (size_t)(equals - argument));
        if (source)
            return attach(source, equals + 1, error);
    }
    if (first_equals && access(argument, F_OK) != 0)
        return error_set(error, WEFT_INVALID, "the model has no input '%.*s'; it has %s",
                         (int)(first_equals - argument), argument, describe_inputs(sources, false).text);
    if (is_folder(argument))
        return attach_folder(sources, argument, error);
    if (has_ending(argument, ".npz"))
        return attach_archive(sources, argument, error);
    return attach_to_next(sources, argument, error);
}

WeftStatus sources_open(const WeftProgram *program, Sources *out, WeftError *error) {
    size_t count = 0;
    while (weft_program_input(program, count))
        count++;
    *out = (Sources){calloc(count + 1, sizeof *out->items)};
    if (!out->items)
        return error_no_memory(error, count * sizeof *out->items);
    for (; out->count < count; out->count++)
        out->items[out->count].port = weft_program_input(program, out->count);
    return WEFT_OK;
}

WeftStatus sources_add(Sources *sources, const char *const *inputs, size_t count, WeftError *error) {
    for (size_t i = 0; i < count; i++)
        TRY(attach_argument(sources, inputs[i], error));
    return WEFT_OK;
}

static WeftStatus borrow(Sources *sources, const WeftFeed *feed, WeftError *error) {
    Source *source = feed->name ? source_named(sources, feed->name, strlen(feed->name)) : NULL;
    for (size_t i = 0; !feed->name && !source && i < sources->count; i++)
        source = lacks_file(&sources->items[i]) ? &sources->items[i] : NULL;
    if (!source)
        return error_set(error, WEFT_INVALID, "the array '%s' feeds none of the inputs, which are %s",
                         feed->name ? name_label(feed->name).text : "without a name",
                         describe_inputs(sources, false).text);
    if (source->array)
        return error_set(error, WEFT_INVALID, "input '%s' is given twice", source->port->name);
    SCOPED_ARENA(scratch);
    const char *origin = arena_printf(&scratch, "the array for '%s'", source->port->name);
    TRY(origin ? array_new(origin, &source->array, error) : arena_error(&scratch, error));
    source->array->type = feed->tensor.type;
    source->array->shape = feed->tensor.shape;
    source->array->borrowed = feed->tensor.data;
    return WEFT_OK;
}

WeftStatus sources_borrow(Sources *sources, const WeftFeed *arrays, size_t count, WeftError *error) {
    for (size_t i = 0; i < count; i++)
        TRY(borrow(sources, &arrays[i], error));
    return WEFT_OK;
}

void sources_free(Sources *sources) {
    for (size_t i = 0; i < sources->count; i++) {
        const Source *source = &sources->items[i];
        if (!source->array || !source->array->loaded || source->tensor.data != source->array->loaded->data)
            free(source->tensor.data);
        array_free(source->array);
    }
    free(sources->items);
    *sources = (Sources){0};
}

WeftStatus sources_require_all(const Sources *sources, WeftError *error) {
    for (size_t i = 0; i < sources->count; i++)
        if (lacks_file(&sources->items[i]))
            return error_set(error, WEFT_INVALID, "no data is given for %s: use --input NAME=FILE",
                             describe_inputs(sources, true).text);
    return WEFT_OK;
}

WeftType source_type(const Source *source) {
    WeftType stored = source->array ? source->array->type : WEFT_UNDEFINED;
    bool is_float =
        stored == WEFT_FLOAT16 || stored == WEFT_BFLOAT16 || stored == WEFT_FLOAT32 || stored == WEFT_FLOAT64;
    if (is_float && source->port->takes_floats && array_row_elements(source->array) > 1)
        return stored;
    return stored >= WEFT_SEQUENCE || source->port->type == WEFT_UNDEFINED ? stored : source->port->type;
}

WeftStatus source_read(Source *source, WeftRequest *request, WeftError *error) {
    Array *array = source->array;
    if (array->is_idx) /* the format has no place for a channel */
        array_fit_rows(array, source->port);
    source->tensor = (WeftTensor){source_type(source), array->shape};
    if (source->tensor.type < WEFT_SEQUENCE && source->tensor.type != WEFT_STRING)
        TRY(error_context(error, weft_request_set_input(request, source->port->name, &source->tensor, error),
                          "%s", array->origin));
    size_t bytes = weft_tensor_bytes(&source->tensor);
    if (array->loaded && array->type == source->tensor.type && bytes) { /* a copy would pass a memory limit */
        source->tensor.data = array->loaded->data;
        return WEFT_OK;
    }
    if (!(source->tensor.data = malloc(MAX(bytes, 1))))
        return error_no_memory(error, bytes);
    WeftStatus status =
        array_read(array, 0, array_rows(array), source->tensor.type, source->tensor.data, error);
    if (status == WEFT_OK && array->loaded && source->tensor.type < WEFT_SEQUENCE &&
        source->tensor.type != WEFT_STRING) {
        weft_tensor_free(array->loaded);
        *array = (Array){array->arena, array->origin, source->tensor.type, array->shape,
                         .borrowed = source->tensor.data};
    }
    return error_context(error, status, "input '%s'", source->port->name);
}
