#include "job/tables/layout.h"

#include "job/data/metadata.h"

#define LAYOUT_KEY "weft.table"

enum { LAYOUT_VERSION = 1 };

/* ---- Metadata ---- */

static bool load_names(json_t *list, Arena *arena, Names *names) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *name = json_string_value(json_array_get(list, i));
        if (!name || !names_add(arena, names, "%s", name))
            return false;
    }
    return true;
}

static bool load_numbers(json_t *list, size_t count, Arena *arena, double **out) {
    if (json_array_size(list) != count || !(*out = ARENA_NEW(arena, double, count)))
        return false;
    for (size_t i = 0; i < count; i++)
        if (json_unpack(json_array_get(list, i), "F", &(*out)[i]) != 0)
            return false;
    return true;
}

static bool load_fields(json_t *entry, Arena *arena, Layout *out) {
    json_t *mean = json_object_get(entry, "mean"), *deviation = json_object_get(entry, "std");
    const char *vocabulary = json_string_value(json_object_get(entry, "vocabulary"));
    out->has_texts_apart = json_is_true(json_object_get(entry, "texts_apart"));
    out->max_tokens = (size_t)MAX(json_integer_value(json_object_get(entry, "max_tokens")), 0);
    return load_names(json_object_get(entry, "columns"), arena, &out->features) &&
           load_names(json_object_get(entry, "targets"), arena, &out->targets) &&
           load_names(json_object_get(entry, "texts"), arena, &out->texts) && out->texts.count <= 2 &&
           (!vocabulary || (out->vocabulary = arena_text(arena, vocabulary))) &&
           (!(mean || deviation) || (load_numbers(mean, out->features.count, arena, &out->mean) &&
                                     load_numbers(deviation, out->features.count, arena, &out->deviation)));
}

WeftStatus load_layout(const WeftModel *model, Arena *arena, Layout *out, WeftError *error) {
    json_auto_t *entry = NULL;
    *out = (Layout){0};
    TRY(read_entry(model, LAYOUT_KEY, LAYOUT_VERSION, &entry, error));
    if (load_fields(entry, arena, out))
        return WEFT_OK;
    return arena->refused ? arena_error(arena, error)
                          : error_set(error, WEFT_INVALID, "the model's metadata " LAYOUT_KEY " is damaged");
}

/* Adds `item`, or fails, to the list under `key`. */
static bool append(json_t *entry, const char *key, json_t *item) {
    if (!json_object_get(entry, key))
        json_object_set_new(entry, key, json_array());
    return json_array_append_new(json_object_get(entry, key), item) == 0;
}

WeftStatus store_layout(const Layout *layout, WeftModel **model, WeftError *error) {
    json_auto_t *entry = json_object();
    bool is_whole = entry;
    EACH (name, layout->features)
        is_whole &= append(entry, "columns", json_string(*name));
    for (size_t i = 0; layout->mean && i < layout->features.count; i++)
        is_whole &= append(entry, "mean", json_real(layout->mean[i])) &&
                    append(entry, "std", json_real(layout->deviation[i]));
    EACH (name, layout->targets)
        is_whole &= append(entry, "targets", json_string(*name));
    EACH (name, layout->texts)
        is_whole &= append(entry, "texts", json_string(*name));
    if (layout->has_texts_apart)
        is_whole &= json_object_set_new(entry, "texts_apart", json_true()) == 0;
    if (layout->texts.count)
        is_whole &=
            json_object_update_new(entry, json_pack("{sI ss}", "max_tokens", (json_int_t)layout->max_tokens,
                                                    "vocabulary", layout->vocabulary)) == 0;
    return store_entry(model, LAYOUT_KEY, LAYOUT_VERSION, is_whole ? json_incref(entry) : NULL, error);
}

/* ---- Columns ---- */

WeftStatus open_for_layout(const char *path, const WeftModel *model, const Layout *layout,
                           const WeftTableOptions *options, Table *table, WeftError *error) {
    SCOPED_ARENA(scratch);
    Names expected = {0};
    const Names lists[] = {layout->features, layout->targets, layout->texts};
    bool has_room = !options->id || ARRAY_PUSH(&scratch, &expected, options->id);
    for (size_t i = 0; i < COUNT(lists); i++)
        EACH (name, lists[i])
            has_room = has_room && ARRAY_PUSH(&scratch, &expected, *name);
    for (size_t i = 0; weft_model_input(model, 1) && weft_model_input(model, i); i++)
        has_room = has_room && ARRAY_PUSH(&scratch, &expected, weft_model_input(model, i)->name);
    return has_room ? table_open(path, &expected, options->is_unquoted, table, error)
                    : arena_error(&scratch, error);
}

WeftStatus find_columns(const Table *table, const Names *names, Arena *arena, size_t **out,
                        WeftError *error) {
    if (!(*out = ARENA_NEW(arena, size_t, names->count)))
        return arena_error(arena, error);
    for (size_t i = 0; i < names->count; i++)
        TRY(find_column(table, names->items[i], &(*out)[i], error));
    return WEFT_OK;
}

/* ---- Inputs ---- */

int64_t row_elements(const WeftPort *port) {
    int64_t count = port->shape.rank < 0 ? -1 : 1;
    for (int axis = 1; axis < port->shape.rank; axis++)
        if (port->shape.dims[axis] < 0 || __builtin_mul_overflow(count, port->shape.dims[axis], &count))
            return -1;
    return count;
}

static size_t count_required_inputs(const WeftModel *model) {
    size_t count = 0;
    for (size_t i = 0; weft_model_input(model, i); i++)
        count += !weft_model_input(model, i)->has_default;
    return count;
}

/* By the names that Hugging Face's and BERT's exports have. FED_BY_DEFAULT for any other. */
static Feeding text_feeding(const WeftPort *port) {
    static const struct {
        const char *part;
        Feeding feeding;
    } names[] = {{"mask", FED_BY_MASK},          {"type_id", FED_BY_TYPES}, {"segment", FED_BY_TYPES},
                 {"position", FED_BY_POSITIONS}, {"ids", FED_BY_TOKENS},    {"token", FED_BY_TOKENS}};
    for (size_t i = 0; i < COUNT(names) && (port->shape.rank == 2 || port->shape.rank < 0); i++)
        if (strcasestr(port->name, names[i].part))
            return names[i].feeding;
    return FED_BY_DEFAULT;
}

Feeding feeding_of(const WeftModel *model, const WeftPort *port, const Layout *layout, const Table *table) {
    if (port->has_default)
        return FED_BY_DEFAULT;
    if (count_required_inputs(model) == 1)
        return layout->texts.count ? FED_BY_TOKENS : FED_BY_FEATURES;
    if (layout->texts.count && text_feeding(port))
        return text_feeding(port);
    bool has_column =
        row_elements(port) == 1 && find_column(table, port->name, &(size_t){0}, NULL) == WEFT_OK;
    return has_column ? FED_BY_NAME : FED_BY_FEATURES;
}

bool has_labels(const WeftData *data, const Layout *layout) {
    return layout->targets.count == 1 && (!data->loss || weft_loss_kind(data->loss) == WEFT_LOSS_OF_CLASSES ||
                                          weft_loss_kind(data->loss) == WEFT_LOSS_OF_FLAGS);
}
