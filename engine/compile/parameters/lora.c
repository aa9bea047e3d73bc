/* Which layer gets which adapter. */
#include "compile/parameters/analysis.h"
#include "compile/parameters/layers.h"

#include <inttypes.h>
#include <math.h>

enum { USUAL_ALPHA = 8, MOST_RANK = 1 << 16 };

static WeftStatus list_layers(Arena *arena, const WeftModel *model, Layers *layers, WeftError *error) {
    if (adaptation_of(model->document))
        return error_set(error, WEFT_INVALID, "the model has adapters already: save it, and load that file");
    TRY(find_linear_layers(arena, model, layers, error));
    return layers->count ? WEFT_OK
                         : error_set(error, WEFT_INVALID,
                                     "the model has no linear layer for an adapter: no MatMul, Gemm or "
                                     "MatMulNBits with a stored matrix");
}

static WeftStatus check_adapter(int64_t rank, double scale, WeftError *error) {
    if (rank < 1 || rank > MOST_RANK)
        return error_set(error, WEFT_INVALID, "an adapter's rank is from 1 to %d", MOST_RANK);
    return isfinite((float)scale) ? WEFT_OK
                                  : error_set(error, WEFT_INVALID, "an adapter's scale must be finite");
}

static WeftStatus attach(Arena *arena, Layer *layer, LayerPart part, WeftAdapter about, WeftError *error) {
    about.is_input_major = layer->is_input_major;
    return ARRAY_PUSH(arena, &layer->adapted.adapters, (Adapter){about, part.first})
               ? WEFT_OK
               : arena_error(arena, error);
}

static WeftStatus finish(Arena *arena, const WeftModel *model, Layers layers, uint64_t seed, WeftModel **out,
                         WeftError *error) {
    ARRAY(AdaptedLayer) adapted = {0};
    EACH (layer, layers)
        if (layer->adapted.adapters.count && !ARRAY_PUSH(arena, &adapted, layer->adapted))
            return arena_error(arena, error);
    return model_with_adapters(model, adapted.items, adapted.count, seed, out, error);
}

/* ---- Fresh ones ---- */

/* PEFT's users name a module by its last parts. */
static bool module_matches(const char *glob, const char *module) {
    for (const char *rest = module; rest; rest = strchr(rest, '.'), rest += rest != NULL)
        if (name_matches(glob, rest))
            return true;
    return false;
}

static bool is_chosen(const WeftLora *lora, const Layer *layer, const LayerPart *part, bool has_matched[]) {
    bool is_named = false;
    for (size_t i = 0; i < lora->n_layers; i++)
        if (module_matches(lora->layers[i], part->module) ||
            module_matches(lora->layers[i], layer->adapted.module))
            is_named = has_matched[i] = true;
    return lora->n_layers ? is_named : !layer->is_output;
}

WeftStatus weft_model_start_adapters(const WeftModel *model, const WeftLora *lora, WeftModel **out,
                                     WeftError *error) {
    SCOPED_ARENA(scratch);
    Layers layers;
    *out = NULL;
    double scale = (lora->alpha != 0 ? lora->alpha : USUAL_ALPHA) / (double)MAX(lora->rank, 1);
    TRY(check_adapter(lora->rank, scale, error));
    TRY(list_layers(&scratch, model, &layers, error));
    bool *has_matched = ARENA_NEW(&scratch, bool, lora->n_layers), has_any = false;
    if (!has_matched)
        return arena_error(&scratch, error);
    EACH (layer, layers)
        for (const LayerPart *part = layer->parts; part < layer->parts + layer->n_parts; part++) {
            if (!is_chosen(lora, layer, part, has_matched))
                continue;
            WeftAdapter fresh = {part->module, layer->adapted.inputs, part->count, lora->rank, scale};
            TRY(attach(&scratch, layer, *part, fresh, error));
            has_any = true;
        }
    const char *first = layers.items[0].parts[0].module;
    for (size_t i = 0; i < lora->n_layers; i++)
        if (!has_matched[i])
            return error_set(error, WEFT_INVALID, "'%s' matches no linear layer; the first is '%s'",
                             lora->layers[i], first);
    if (!has_any)
        return error_set(error, WEFT_INVALID,
                         "the only linear layer is the output layer '%s', which gets an adapter only by name",
                         first);
    return finish(&scratch, model, layers, lora->seed, out, error);
}

/* ---- Given ones ---- */

static bool ends_in(const char *module, const char *parts) {
    size_t length = strlen(module), tail = strlen(parts);
    return length > tail && module[length - tail - 1] == '.' && same_text(module + length - tail, parts);
}

/* Counts the layers and parts of that very name, or else of one that differs in its leading parts. */
static size_t find_module(Layers layers, const char *module, bool is_exact, Layer **layer, LayerPart *part) {
    size_t count = 0;
    EACH (each, layers)
        for (size_t i = each->n_parts == 1; i <= each->n_parts; i++) {
            LayerPart own =
                i ? each->parts[i - 1] : (LayerPart){each->adapted.module, 0, each->adapted.outputs};
            if (is_exact ? same_text(own.module, module)
                         : ends_in(own.module, module) || ends_in(module, own.module)) {
                *layer = each;
                *part = own;
                count++;
            }
        }
    return count;
}

static WeftStatus place(Arena *arena, Layers layers, const WeftAdapter *adapter, WeftError *error) {
    Layer *layer = NULL;
    LayerPart part;
    if (!adapter->module || !adapter->down || !adapter->up)
        return error_set(error, WEFT_INVALID, "an adapter needs a module and two matrices");
    TRY(check_adapter(adapter->rank, adapter->scale, error));
    size_t count = find_module(layers, adapter->module, true, &layer, &part);
    count = count ? count : find_module(layers, adapter->module, false, &layer, &part);
    if (count != 1 || !layer)
        return error_set(error, WEFT_INVALID, "the adapter of '%s' fits %s of the model, whose first is '%s'",
                         adapter->module, count ? "several linear layers" : "no linear layer",
                         layers.items[0].parts[0].module);
    if (adapter->inputs != layer->adapted.inputs || adapter->outputs != part.count)
        return error_set(error, WEFT_INVALID,
                         "the adapter of '%s' takes %" PRId64 " numbers to %" PRId64
                         ", but that layer takes %" PRId64 " to %" PRId64 ": it is of another model",
                         adapter->module, adapter->inputs, adapter->outputs, layer->adapted.inputs,
                         part.count);
    EACH (earlier, layer->adapted.adapters)
        if (earlier->first == part.first && earlier->about.outputs == part.count)
            return error_set(error, WEFT_INVALID, "the adapters of '%s' and '%s' fit the same layer",
                             earlier->about.module, adapter->module);
    return attach(arena, layer, part, *adapter, error);
}

WeftStatus weft_model_add_adapters(const WeftModel *model, const WeftAdapter adapters[], size_t count,
                                   WeftModel **out, WeftError *error) {
    SCOPED_ARENA(scratch);
    Layers layers;
    *out = NULL;
    if (!count)
        return error_set(error, WEFT_INVALID, "there is no adapter to add");
    TRY(list_layers(&scratch, model, &layers, error));
    for (size_t i = 0; i < count; i++)
        TRY(place(&scratch, layers, &adapters[i], error));
    return finish(&scratch, model, layers, 0, out, error);
}
