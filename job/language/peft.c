#include <weft/peft.h>

#include "base/map.h"
#include "job/language/modules.h"
#include "job/language/safetensors.h"
#include <jansson.h>
#include <math.h>
#include <unistd.h>
#include <weft/file.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

/* A module's two tensors are PREFIX MODULE DOWN and PREFIX MODULE UP. */
#define PREFIX "base_model.model."
#define DOWN ".lora_A.weight"
#define UP ".lora_B.weight"

enum { USUAL_ALPHA = 8 };

static bool are_finite(const float *numbers, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        if (!isfinite(numbers[i]))
            return false;
    return true;
}

static bool is_finite(const WeftAdapter *a) {
    return are_finite(a->down, a->rank * a->inputs) && are_finite(a->up, a->rank * a->outputs);
}

/* ---- Loading ---- */

static bool is_set(const json_t *value) {
    return value && !json_is_null(value) && !json_is_false(value) &&
           !(json_is_array(value) && !json_array_size(value));
}

/* Other variants show in their tensors. These change what the same two matrices compute. */
static WeftStatus check_config(const json_t *config, WeftError *error) {
    static const char *const variants[] = {"use_dora",
                                           "use_qalora",
                                           "use_bdlora",
                                           "arrow_config",
                                           "layer_replication",
                                           "target_parameters",
                                           "alora_invocation_tokens"};
    static const char *const base_changers[] = {"pissa", "olora", "corda", "loftq", "lora_ga", "astra"};
    const char *kind = json_string_value(json_object_get(config, "peft_type"));
    const char *start = json_string_value(json_object_get(config, "init_lora_weights"));
    if (!same_text(kind, "LORA"))
        return error_set(error, WEFT_UNSUPPORTED, "its peft_type is %s, and not LORA",
                         kind ? name_label(kind).text : "missing");
    for (size_t i = 0; i < COUNT(variants); i++)
        if (is_set(json_object_get(config, variants[i])))
            return error_set(error, WEFT_UNSUPPORTED, "%s is not supported", variants[i]);
    for (size_t i = 0; start && i < COUNT(base_changers); i++)
        if (starts_with(start, base_changers[i]))
            return error_set(error, WEFT_UNSUPPORTED,
                             "init_lora_weights %s changes the base's weights too: have PEFT convert the "
                             "adapter into a plain one",
                             name_label(start).text);
    return WEFT_OK;
}

/* The keys of alpha_pattern are regular expressions for the last parts of a module's name. */
static WeftStatus key_matches(const char *key, const char *module, bool *out, WeftError *error) {
    SCOPED_ARENA(scratch);
    const char *source = arena_printf(&scratch, "(.*\\.)?(%s)$", key);
    pcre2_code *regex = source ? pcre2_compile((PCRE2_SPTR)source, PCRE2_ZERO_TERMINATED, PCRE2_ANCHORED,
                                               &(int){0}, &(PCRE2_SIZE){0}, NULL)
                               : NULL;
    pcre2_match_data *match = regex ? pcre2_match_data_create(1, NULL) : NULL;
    int found = match ? pcre2_match(regex, (PCRE2_SPTR)module, PCRE2_ZERO_TERMINATED, 0, 0, match, NULL)
                      : PCRE2_ERROR_BADDATA;
    pcre2_match_data_free(match);
    pcre2_code_free(regex);
    *out = found >= 0;
    return found >= PCRE2_ERROR_NOMATCH
               ? WEFT_OK
               : error_set(error, WEFT_INVALID, "cannot use '%s' of alpha_pattern", name_label(key).text);
}

static WeftStatus find_scale(const json_t *config, WeftAdapter *adapter, WeftError *error) {
    json_t *alpha = json_object_get(config, "lora_alpha"), *own,
           *pattern = json_object_get(config, "alpha_pattern");
    const char *key;
    json_object_foreach(pattern, key, own) {
        bool matches;
        TRY(key_matches(key, adapter->module, &matches, error));
        if (matches) {
            alpha = own;
            break;
        }
    }
    if (alpha && !json_is_number(alpha))
        return error_set(error, WEFT_INVALID, "the alpha of '%s' is no number",
                         name_label(adapter->module).text);
    double rank = (double)adapter->rank;
    adapter->scale = (alpha ? json_number_value(alpha) : USUAL_ALPHA) /
                     (json_is_true(json_object_get(config, "use_rslora")) ? sqrt(rank) : rank);
    return WEFT_OK;
}

/* Takes a tensor, and with the first half of an adapter also the second. */
static WeftStatus add_adapter(Arena *arena, const WeftFeed *half, const Map *by_name, Adapters *adapters,
                              WeftError *error) {
    bool is_down = has_ending(half->name, DOWN);
    int stem = (int)strlen(half->name) - (int)strlen(DOWN);
    if (!is_down && !has_ending(half->name, UP))
        return error_set(
            error, WEFT_UNSUPPORTED,
            "it has the tensor '%s', but only the lora_A and lora_B of linear layers are supported",
            name_label(half->name).text);
    const char *module = arena_printf(arena, "%.*s", stem, half->name);
    const char *other_name = module ? arena_printf(arena, "%s%s", module, is_down ? UP : DOWN) : NULL;
    if (!other_name)
        return arena_error(arena, error);
    const WeftFeed *other = map_get(by_name, other_name);
    if (!other)
        return error_set(error, WEFT_INVALID, "it lacks '%s'", name_label(other_name).text);
    if (!is_down)
        return WEFT_OK;
    const WeftShape *down = &half->tensor.shape, *up = &other->tensor.shape;
    if (down->rank != 2 || up->rank != 2 || down->dims[0] != up->dims[1])
        return error_set(error, WEFT_UNSUPPORTED, "'%s' has %s and %s, which are not the halves of a matrix",
                         name_label(module).text, tensor_label(WEFT_FLOAT32, down).text,
                         tensor_label(WEFT_FLOAT32, up).text);
    WeftAdapter adapter = {.module = module + (starts_with(module, PREFIX) ? strlen(PREFIX) : 0),
                           .inputs = down->dims[1],
                           .outputs = up->dims[0],
                           .rank = down->dims[0],
                           .down = half->tensor.data,
                           .up = other->tensor.data};
    if (!is_finite(&adapter))
        return error_set(error, WEFT_INVALID, "'%s' has numbers that are not finite",
                         name_label(module).text);
    return ARRAY_PUSH(arena, adapters, adapter) ? WEFT_OK : arena_error(arena, error);
}

static WeftStatus read_adapters(Arena *arena, const char *path, Adapters *adapters, WeftError *error) {
    NamedTensors tensors = {0};
    Map by_name = {0};
    TRY(safetensors_read(path, arena, &tensors, error));
    EACH (tensor, tensors)
        if (!map_put(arena, &by_name, tensor->name, tensor))
            return arena_error(arena, error);
    EACH (tensor, tensors)
        TRY(error_context(error, add_adapter(arena, tensor, &by_name, adapters, error), "%s", path));
    return WEFT_OK;
}

/* A folder may describe GenAI's export, and yet hold one that kept the architecture's own names. */
static WeftStatus add_by_either_name(Arena *arena, const WeftModel *model, Adapters adapters, WeftModel **out,
                                     WeftError *error) {
    WeftStatus status = weft_model_add_adapters(model, adapters.items, adapters.count, out, error);
    if (status != WEFT_INVALID)
        return status;
    Adapters renamed = {0};
    TRY(adapters_for_export(arena, model, adapters, &renamed, error));
    return weft_model_add_adapters(model, renamed.items, renamed.count, out, error);
}

WeftStatus weft_model_load_adapter(const WeftModel *model, const char *folder, WeftModel **out,
                                   WeftError *error) {
    SCOPED_ARENA(scratch);
    *out = NULL;
    const char *settings = arena_printf(&scratch, "%s/" WEFT_ADAPTER_CONFIG, folder);
    const char *weights = arena_printf(&scratch, "%s/" WEFT_ADAPTER_WEIGHTS, folder);
    if (!settings || !weights)
        return arena_error(&scratch, error);
    if (access(settings, F_OK) != 0 || access(weights, F_OK) != 0)
        return error_set(error, WEFT_INVALID,
                         "%s is no adapter: that is a folder with " WEFT_ADAPTER_CONFIG
                         " and " WEFT_ADAPTER_WEIGHTS,
                         folder);
    json_error_t fault;
    json_auto_t *config = json_load_file(settings, 0, &fault);
    if (!config)
        return error_set(error, WEFT_INVALID, "%s, line %d: %s", settings, fault.line, fault.text);
    TRY(error_context(error, check_config(config, error), "%s", settings));
    Adapters adapters = {0};
    TRY(read_adapters(&scratch, weights, &adapters, error));
    EACH (adapter, adapters)
        TRY(error_context(error, find_scale(config, adapter, error), "%s", settings));
    return error_context(error, add_by_either_name(&scratch, model, adapters, out, error), "%s", folder);
}

/* ---- Saving ---- */

static json_t *alpha_json(const WeftAdapter *a) {
    double alpha = a->scale * (double)a->rank;
    return fabs(alpha - round(alpha)) <= 1e-12 * fabs(alpha) && fabs(alpha) < 1e15
               ? json_integer((json_int_t)round(alpha))
               : json_real(alpha);
}

/* The first adapter sets the rule, and the patterns list the exceptions. NULL if memory ran out. */
static json_t *config_for(const WeftAdapter adapters[], size_t count, const char *task) {
    json_auto_t *modules = json_array(), *ranks = json_object(), *alphas = json_object();
    bool is_input_major = true;
    int faults = 0;
    for (const WeftAdapter *a = adapters; a < adapters + count; a++) {
        is_input_major &= a->is_input_major;
        faults |= json_array_append_new(modules, json_string(a->module));
        if (a->rank != adapters->rank)
            faults |= json_object_set_new(ranks, a->module, json_integer(a->rank));
        if (a->rank != adapters->rank || a->scale != adapters->scale)
            faults |= json_object_set_new(alphas, a->module, alpha_json(a));
    }
    return faults ? NULL
                  : json_pack("{ss ss? sn sb sI so sf ss sb sO sO sO}", "peft_type", "LORA", "task_type",
                              task, "base_model_name_or_path", "inference_mode", true, "r",
                              (json_int_t)adapters->rank, "lora_alpha", alpha_json(adapters), "lora_dropout",
                              0.0, "bias", "none", "fan_in_fan_out", is_input_major, "rank_pattern", ranks,
                              "alpha_pattern", alphas, "target_modules", modules);
}

static bool list_halves(Arena *arena, const WeftAdapter *a, NamedTensors *tensors) {
    WeftFeed down = {arena_printf(arena, PREFIX "%s" DOWN, a->module),
                     {WEFT_FLOAT32, {2, {a->rank, a->inputs}}, (void *)a->down}};
    WeftFeed up = {arena_printf(arena, PREFIX "%s" UP, a->module),
                   {WEFT_FLOAT32, {2, {a->outputs, a->rank}}, (void *)a->up}};
    return down.name && up.name && ARRAY_PUSH(arena, tensors, down) && ARRAY_PUSH(arena, tensors, up);
}

/* The settings are written first and take their place last, so a failure leaves an older pair whole. */
WeftStatus weft_adapters_save(const WeftModel *model, const WeftAdapter adapters[], size_t count,
                              const char *task, const char *folder, WeftError *error) {
    SCOPED_ARENA(scratch);
    NamedTensors tensors = {0};
    Adapters renamed = {0};
    if (!count)
        return error_set(error, WEFT_INVALID, "there is no adapter to save");
    TRY(adapters_for_peft(&scratch, model, (Adapters){.items = (WeftAdapter *)adapters, .count = count},
                          &renamed, error));
    EACH (a, renamed) {
        if (!is_finite(a))
            return error_set(error, WEFT_CHECK_FAILED,
                             "the adapter of '%s' is not finite, so it is not saved",
                             name_label(a->module).text);
        if (!list_halves(&scratch, a, &tensors))
            return arena_error(&scratch, error);
    }
    const char *settings = arena_printf(&scratch, "%s/" WEFT_ADAPTER_CONFIG, folder);
    const char *weights = arena_printf(&scratch, "%s/" WEFT_ADAPTER_WEIGHTS, folder);
    json_auto_t *config = config_for(renamed.items, renamed.count, task);
    if (!settings || !weights || !config)
        return error_set(error, WEFT_INVALID, "cannot write %s: a name is not UTF-8, or memory ran out",
                         folder);
    WeftFile *file;
    TRY(weft_file_create(settings, &file, error));
    json_dumpf(config, weft_file_stream(file), JSON_INDENT(2));
    fputc('\n', weft_file_stream(file));
    WeftStatus status = fflush(weft_file_stream(file)) == 0 ? safetensors_write(weights, tensors, error)
                                                            : error_errno(error, "cannot write %s", settings);
    return weft_file_close(file, status, error);
}
