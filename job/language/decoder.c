#include "job/language/decoder.h"

#include "job/words.h"
#include <jansson.h>
#include <stdlib.h>
#include <unistd.h>
#include <weft/state.h>

/* ---- Files ---- */

typedef struct {
    json_t *genai, *generation, *config, *tokenizer;
} Configs;

static void configs_free(Configs *c) {
    json_decref(c->genai);
    json_decref(c->generation);
    json_decref(c->config);
    json_decref(c->tokenizer);
}

static const char *folder_of(Arena *arena, const char *path) {
    const char *slash = strrchr(path, '/');
    return is_folder(path) ? path : slash ? arena_printf(arena, "%.*s", (int)(slash - path), path) : ".";
}

/* Hubs keep exports in onnx/, and the other files above that. What lies above any other folder is not the
 * model's. */
static bool is_hubs_subfolder(const char *folder) {
    char *real = realpath(folder, NULL);
    bool is_it = real && has_ending(real, "/onnx");
    free(real);
    return is_it;
}

/* NULL if it is not there. */
static const char *file_near(Arena *arena, const char *path, const char *name) {
    const char *folder = folder_of(arena, path);
    for (int up = 0; folder && up <= is_hubs_subfolder(folder); up++) {
        const char *file = arena_printf(arena, "%s/%s%s", folder, up ? "../" : "", name);
        if (file && access(file, F_OK) == 0)
            return file;
    }
    return NULL;
}

static WeftStatus read_config(Arena *arena, const char *path, const char *name, json_t **out,
                              WeftError *error) {
    const char *file = file_near(arena, path, name);
    json_error_t fault;
    *out = file ? json_load_file(file, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &fault) : NULL;
    return file && !*out ? error_set(error, WEFT_INVALID, "%s, line %d: %s", file, fault.line, fault.text)
                         : WEFT_OK;
}

static json_t *genai_decoder(json_t *genai) {
    return json_object_get(json_object_get(genai, "model"), "decoder");
}

WeftStatus decoder_find_model(Arena *arena, const char *path, const char **out, WeftError *error) {
    *out = arena_text(arena, path);
    if (!*out || !is_folder(path))
        return *out ? WEFT_OK : arena_error(arena, error);
    json_auto_t *genai = NULL;
    TRY(read_config(arena, path, "genai_config.json", &genai, error));
    const char *names[] = {json_string_value(json_object_get(genai_decoder(genai), "filename")), "model.onnx",
                           "decoder_model_merged.onnx", "onnx/model.onnx", "onnx/decoder_model_merged.onnx"};
    for (size_t i = 0; i < COUNT(names); i++)
        if (names[i] && (*out = arena_printf(arena, "%s/%s", path, names[i])) && access(*out, F_OK) == 0)
            return WEFT_OK;
    return error_set(error, WEFT_INVALID, "%s is a folder that has no model.onnx: name the ONNX file itself",
                     path);
}

WeftStatus decoder_visit_files(const char *path, WeftStatus (*visit)(const char *file, WeftError *error),
                               WeftError *error) {
    static const char *const names[] = {"genai_config.json", "generation_config.json", "config.json",
                                        "tokenizer_config.json", "tokenizer.json"};
    SCOPED_ARENA(scratch);
    for (size_t i = 0; i < COUNT(names); i++) {
        const char *file = file_near(&scratch, path, names[i]);
        if (file)
            TRY(visit(file, error));
    }
    return WEFT_OK;
}

/* ---- Settings ---- */

/* -1 for anything but a whole number. */
static int64_t natural(const json_t *value) {
    double number = json_is_number(value) ? json_number_value(value) : -1;
    return number >= 0 && number <= INT32_MAX && number == (double)(int64_t)number ? (int64_t)number : -1;
}

static bool add_stop_token(Decoder *d, int64_t id) {
    EACH (known, d->stop_tokens)
        if (*known == id)
            return true;
    return id < 0 || ARRAY_PUSH(&d->arena, &d->stop_tokens, id);
}

/* tokenizer_config.json spells a token, by itself or as the "content" of an object. */
static int64_t spelled_token(const Decoder *d, const json_t *value) {
    const char *text = json_string_value(json_is_object(value) ? json_object_get(value, "content") : value);
    return text ? weft_tokenizer_id(d->tokenizer, text) : -1;
}

static int64_t short_context(const json_t *config) {
    static const char key[] = "original_max_position_embeddings";
    const json_t *rope = json_object_get(config, "rope_parameters");
    rope = json_is_object(rope) ? rope : json_object_get(config, "rope_scaling");
    const json_t *length = json_object_get(config, key);
    return json_object_get(rope, "long_factor")
               ? MAX(natural(length ? length : json_object_get(rope, key)), 0)
               : 0;
}

static WeftStatus read_settings(Decoder *d, const Configs *c, WeftError *error) {
    static const char *const context_keys[] = {"context_length", "max_position_embeddings", "n_positions",
                                               "max_seq_len"};
    json_t *sources[] = {json_object_get(c->genai, "model"), c->generation, c->config};
    bool fits = true;
    d->start_token = -1;
    d->short_context = short_context(c->config);
    for (size_t i = 0; i < COUNT(sources); i++) {
        json_t *stop = json_object_get(sources[i], "eos_token_id");
        fits &= add_stop_token(d, natural(stop));
        for (size_t k = 0; k < json_array_size(stop); k++)
            fits &= add_stop_token(d, natural(json_array_get(stop, k)));
        if (d->start_token < 0)
            d->start_token = natural(json_object_get(sources[i], "bos_token_id"));
        for (size_t k = 0; k < COUNT(context_keys) && !d->context; k++)
            d->context = MAX(natural(json_object_get(sources[i], context_keys[k])), 0);
    }
    fits &= add_stop_token(d, spelled_token(d, json_object_get(c->tokenizer, "eos_token")));
    if (d->start_token < 0)
        d->start_token = spelled_token(d, json_object_get(c->tokenizer, "bos_token"));
    if (!d->context)
        d->context = MAX(natural(json_object_get(c->tokenizer, "model_max_length")), 0);
    return fits ? WEFT_OK : arena_error(&d->arena, error);
}

/* ---- Inputs and outputs ---- */

/* genai_config.json may give an input or an output another name than the usual one. */
static const char *name_of(const Configs *c, const char *list, const char *usual) {
    const char *name =
        json_string_value(json_object_get(json_object_get(genai_decoder(c->genai), list), usual));
    return name ? name : usual;
}

static const char *find_output(const WeftModel *model, const char *name) {
    const WeftPort *port;
    for (size_t i = 0; (port = weft_model_output(model, i)); i++)
        if (same_text(port->name, name))
            return port->name;
    return NULL;
}

/* past_key_values.0.key is continued by present.0.key, past_0 by present_0, and so on. NULL if by nothing. */
static const char *present_of(Decoder *d, const char *past) {
    static const char *const spellings[][2] = {
        {"past_key_values", "present"}, {"past_key_values", "new_past_key_values"}, {"past", "present"}};
    for (size_t i = 0; i < COUNT(spellings); i++) {
        if (!starts_with(past, spellings[i][0]))
            continue;
        const char *present = find_output(
            d->model, arena_printf(&d->arena, "%s%s", spellings[i][1], past + strlen(spellings[i][0])));
        if (present)
            return present;
    }
    return NULL;
}

/* The free axis whose name speaks of the past, or failing that the first free one after the batch. */
static int axis_of_positions(const WeftPort *port) {
    int first = WEFT_NO_AXIS;
    for (int axis = 1; axis < port->shape.rank; axis++) {
        const char *name = port->dim_names[axis];
        if (port->shape.dims[axis] >= 0)
            continue;
        if (name && (strstr(name, "past") || strstr(name, "seq")))
            return axis;
        first = first < 0 ? axis : first;
    }
    return first;
}

static int64_t head_size(const Configs *c) {
    int64_t size = natural(json_object_get(genai_decoder(c->genai), "head_size"));
    return size > 0 ? size : natural(json_object_get(c->config, "head_dim"));
}

static WeftStatus refuse_axes(const WeftPort *port, WeftError *error) {
    return error_set(error, WEFT_UNSUPPORTED, "the cache '%s' is %s, which has no free axis of positions",
                     name_label(port->name).text, port_label(port).text);
}

/* The caches that grow are what counts the positions. */
static WeftStatus require_growth(const Decoder *d, WeftError *error) {
    EACH (cache, d->caches)
        if (cache->axis >= 0)
            return WEFT_OK;
    const WeftPort *port;
    for (size_t i = 0; d->caches.count && (port = weft_model_input(d->model, i)); i++)
        if (same_text(port->name, d->caches.items[0].past))
            return refuse_axes(port, error);
    return WEFT_OK;
}

static WeftStatus add_cache(Decoder *d, const Configs *c, const WeftPort *port, const char *present,
                            WeftError *error) {
    DecoderCache cache = {port->name, present, axis_of_positions(port), {port->type, port->shape}};
    int64_t *dims = cache.empty.shape.dims;
    if (port->shape.rank < 0)
        return refuse_axes(port, error);
    if (cache.axis >= 0)
        dims[cache.axis] = 0;
    d->has_fixed_state |= cache.axis < 0;
    for (int axis = 0; axis < port->shape.rank; axis++) {
        const char *name = port->dim_names[axis];
        if (dims[axis] < 0 && (axis == 0 || (name && strstr(name, "batch"))))
            dims[axis] = 1;
        if (dims[axis] < 0 && axis + 1 == port->shape.rank)
            dims[axis] = head_size(c);
        if (dims[axis] < 0)
            return error_set(error, WEFT_UNSUPPORTED,
                             "the cache '%s' is %s, and no genai_config.json gives the size of axis %d",
                             name_label(port->name).text, port_label(port).text, axis);
    }
    return ARRAY_PUSH(&d->arena, &d->caches, cache) ? WEFT_OK : arena_error(&d->arena, error);
}

static WeftStatus place_input(Decoder *d, const Configs *c, const WeftPort *port, WeftError *error) {
    const struct {
        const char *name;
        const WeftPort **role;
        bool is_index;
    } roles[] = {
        {"input_ids", &d->tokens, true},       {"attention_mask", &d->mask},
        {"position_ids", &d->positions, true}, {"cache_position", &d->cache_positions, true},
        {"use_cache_branch", &d->has_past},
    };
    for (size_t i = 0; i < COUNT(roles); i++) {
        if (!same_text(port->name, name_of(c, "inputs", roles[i].name)))
            continue;
        if (roles[i].is_index && port->type != WEFT_INT64 && port->type != WEFT_INT32)
            return error_set(error, WEFT_UNSUPPORTED, "the input '%s' is %s, and not int64 or int32",
                             name_label(port->name).text, port_label(port).text);
        *roles[i].role = port;
        return WEFT_OK;
    }
    const char *present = present_of(d, port->name);
    if (present)
        return add_cache(d, c, port, present, error);
    if (port->has_default)
        return WEFT_OK;
    return error_set(
        error, WEFT_UNSUPPORTED,
        "this is not a decoder that weft knows: its input '%s' is none of input_ids, "
        "attention_mask, position_ids, cache_position, use_cache_branch, or a past with its present",
        name_label(port->name).text);
}

static WeftStatus find_roles(Decoder *d, const Configs *c, WeftError *error) {
    const WeftPort *port;
    for (size_t i = 0; (port = weft_model_input(d->model, i)); i++)
        TRY(place_input(d, c, port, error));
    d->logits = find_output(d->model, name_of(c, "outputs", "logits"));
    if (!d->tokens || !d->logits)
        return error_set(error, WEFT_INVALID, "this is not a language model: it has no %s",
                         d->tokens ? "output 'logits'" : "input 'input_ids'");
    return require_growth(d, error);
}

/* ---- Opening ---- */

static WeftStatus describe(Decoder *d, const char *path, const char *tokenizer, WeftError *error) {
    __attribute__((cleanup(configs_free))) Configs c = {0};
    TRY(read_config(&d->arena, path, "genai_config.json", &c.genai, error));
    TRY(read_config(&d->arena, path, "generation_config.json", &c.generation, error));
    TRY(read_config(&d->arena, path, "config.json", &c.config, error));
    TRY(read_config(&d->arena, path, "tokenizer_config.json", &c.tokenizer, error));
    TRY(error_context(error, find_roles(d, &c, error), "%s", path));
    d->tokenizer_path =
        tokenizer ? arena_text(&d->arena, tokenizer) : file_near(&d->arena, path, "tokenizer.json");
    if (!d->tokenizer_path)
        return error_set(error, WEFT_INVALID, "there is no tokenizer.json %s %s",
                         is_folder(path) ? "in" : "beside", path);
    TRY(weft_tokenizer_load(d->tokenizer_path, &d->tokenizer, error));
    return read_settings(d, &c, error);
}

WeftStatus decoder_open(Decoder *decoder, const char *path, const char *tokenizer, WeftError *error) {
    *decoder = (Decoder){0};
    TRY(decoder_find_model(&decoder->arena, path, &decoder->model_path, error));
    TRY(weft_model_load(decoder->model_path, &decoder->model, error));
    return describe(decoder, path, tokenizer, error);
}

WeftStatus decoder_adopt(Decoder *decoder, const WeftModel *model, const char *path, const char *tokenizer,
                         WeftError *error) {
    *decoder = (Decoder){.model = weft_model_retain(model)};
    TRY(decoder_find_model(&decoder->arena, path, &decoder->model_path, error));
    return describe(decoder, path, tokenizer, error);
}

void decoder_close(Decoder *decoder) {
    weft_tokenizer_free(decoder->tokenizer);
    weft_model_free(decoder->model);
    arena_free(&decoder->arena);
    *decoder = (Decoder){0};
}
