/* Finds the nodes that multiply by a stored matrix, and undoes what exporters do to their modules' names. */
#include "compile/parameters/layers.h"

#include "compile/parameters/analysis.h"

enum { FURTHEST = 12 }; /* nodes that a search follows */

/* ---- Weights ---- */

static StoredTensor *tensor_at(const Analysis *a, const Value *value) {
    return value ? map_find(&a->tensor_by_value, hash_pointer(value)) : NULL;
}

typedef struct {
    StoredTensor *tensor;
    WeftType type; /* as the layer gets it */
    bool is_transposed;
} Operand;

/* Looks behind the nodes that transpose, cast or dequantize it. */
static Operand stored_operand(const Analysis *a, const Value *value) {
    Operand found = {0};
    for (int steps = 0; value && !(found.tensor = tensor_at(a, value)) && steps < FURTHEST; steps++) {
        const Node *node = value->producer;
        Ints order = node ? attr_ints(node, "perm") : (Ints){0};
        const StoredTensor *scale = node_is(node, "DequantizeLinear") ? tensor_at(a, node->in[1]) : NULL;
        if (node_is(node, "Transpose"))
            found.is_transposed ^= !order.count || order.items[0];
        else if (node_is(node, "Cast") && !found.type)
            found.type = (WeftType)attr_int(node, "to", 0);
        else if (scale && !found.type)
            found.type = scale->stored->type;
        else if (!scale && !node_is(node, "Cast") && !node_is(node, "Identity"))
            return found;
        value = node->in[0];
    }
    if (found.tensor && !found.type)
        found.type = found.tensor->stored->type;
    return found;
}

/* The weight of a node that is a linear layer, whose sizes and type it fills in; or else NULL. */
static StoredTensor *describe_layer(const Analysis *a, const Node *node, Layer *layer) {
    bool is_narrow =
        node_is(node, "MatMulNBits") || (node_is(node, "MatMulBnb4") && attr_int(node, "transB", 1));
    bool is_plain = node_is(node, "MatMul") || (node_is(node, "Gemm") && !attr_int(node, "transA", 0));
    if (!(is_narrow || is_plain) || !node_output(node, 0) || stored_operand(a, node->in[0]).tensor)
        return NULL;
    AdaptedLayer *sizes = &layer->adapted;
    Operand weight = stored_operand(a, node->in[1]), scales = stored_operand(a, node_input(node, 2));
    if (is_narrow) {
        *sizes = (AdaptedLayer){
            .inputs = attr_int(node, "K", 0), .outputs = attr_int(node, "N", 0), .type = scales.type};
        weight.tensor = weight.tensor ? weight.tensor : scales.tensor; /* a flat list of bytes is none */
    } else if (weight.tensor && weight.tensor->stored->shape.rank == 2) {
        const int64_t *dims = weight.tensor->stored->shape.dims;
        bool has_output_rows = weight.is_transposed != (attr_int(node, "transB", 0) != 0);
        *sizes = (AdaptedLayer){
            .inputs = dims[has_output_rows], .outputs = dims[!has_output_rows], .type = weight.type};
        layer->is_input_major = node_is(node, "Gemm") && !has_output_rows;
    }
    bool is_sound = sizes->inputs > 0 && sizes->outputs > 0 &&
                    MAX(sizes->inputs, sizes->outputs) <= INT32_MAX && sizes->type > 0 &&
                    sizes->type < WEFT_SEQUENCE && type_in(sizes->type, TYPES_FLOAT);
    return is_sound ? weight.tensor : NULL;
}

/* ---- The output layer ---- */

/* Back from an output, as long as each node only finishes what one other has computed. */
static void mark_output_layers(Analysis *a, const Value *value, Map *marks) {
    for (int steps = 0; value && value->producer && steps < FURTHEST; steps++) {
        const Node *node = value->producer;
        if (describe_layer(a, node, &(Layer){0})) {
            has_room(a, map_store(a->arena, marks, hash_pointer(node), node));
            return;
        }
        for (const Attr *attr = node->attrs.items; attr < node->attrs.items + node->attrs.count; attr++)
            if (attr->kind == ATTR_GRAPH && (size_t)value->output_index < attr->graph->results.count)
                mark_output_layers(a, attr->graph->results.items[value->output_index].value, marks);
        const Value *computed = NULL;
        for (int i = 0; i < (node_is(node, "Concat") || !passes_on(node) ? node->n_in : 1); i++) {
            const Value *in = node->in[i];
            if (!in || in->stored || tensor_at(a, in) || producer_if(in, "Constant"))
                continue;
            if (computed && !(node_is(node, "Add") && strstr(node_label(node), "/lora")))
                return;
            computed = computed ? computed : in; /* before the adapter of an earlier tuning */
        }
        value = computed;
    }
}

/* ---- Names ---- */

static const char *label_for(const StoredTensor *tensor, const Node *node) {
    EACH (parameter, tensor->parameters)
        EACH (read, (*parameter)->reads)
            if ((*read)->use && (*read)->use->node == node)
                return (*parameter)->about.label;
    return tensor->name;
}

/* ONNX Runtime GenAI's builder writes "model.layers.0.attn.o_proj.MatMul.weight" for the weight of
 * "model.layers.0.self_attn.o_proj". */
static const char *builders_mark(const StoredTensor *tensor) {
    return strstr(tensor->name, ".MatMul.weight");
}

static const char *module_for(Analysis *a, const Site *site, const StoredTensor *tensor, bool is_output) {
    const char *name = tensor->name, *end = builders_mark(tensor), *attention = strstr(name, ".attn.");
    if (end && attention && attention < end)
        return analysis_text(a, "%.*s.self_%.*s", (int)(attention - name), name, (int)(end - attention - 1),
                             attention + 1);
    if (end)
        return analysis_text(a, "%.*s", (int)(end - name), name);
    const char *label = label_for(tensor, site->node);
    bool has_scope = site->module && *site->module;
    bool names_module = !is_generated(label) && strchr(label, '.') && starts_with(leaf_of(label), "weight");
    if (names_module && !(is_output && has_scope)) /* whose weight may be the table of embeddings */
        return module_of(a, label);
    return has_scope ? site->module : label;
}

/* TorchScript's scopes leave out a module that is never called, as `model` in self.model.decoder(x). The
 * names of weights have it. This maps each scope that lacks one to its whole name. */
static void find_short_scopes(Analysis *a, Map *whole_names) {
    Map named = {0};
    EACH (tensor, a->tensors) {
        if (starts_with(leaf_of(module_of(a, (*tensor)->name)), "lora")) /* weft named that one */
            continue;
        for (const char *name = (*tensor)->name; *name && !has_failed(a); name = module_of(a, name))
            has_room(a, map_put(a->arena, &named, name, name));
    }
    EACH (site, a->sites)
        EACH (read, site->reads) {
            if (!site->module || !is_module_name(a, (*read)->tensor->name))
                continue;
            const char *scope = site->module, *name = module_of(a, (*read)->tensor->name), *last_scope = NULL,
                       *last_name = NULL;
            for (; *scope && !map_get(&named, scope) && same_text(leaf_of(scope), leaf_of(name));
                 scope = module_of(a, scope), name = module_of(a, name)) {
                last_scope = scope;
                last_name = name;
            }
            if (last_scope && lies_in(name, scope) && !same_text(name, scope))
                has_room(a, map_put(a->arena, whole_names, last_scope, last_name));
        }
}

static const char *whole_name(Analysis *a, const Map *whole_names, const char *module) {
    for (const char *scope = module; *scope && !has_failed(a); scope = module_of(a, scope))
        if (map_get(whole_names, scope))
            return analysis_text(a, "%s%s", (const char *)map_get(whole_names, scope),
                                 module + strlen(scope));
    return module;
}

static const Node *attention_behind(const Value *value, int depth) {
    EACH_USE (use, value) {
        const Node *node = use->node;
        if (has_attr(node, "kv_num_heads"))
            return node;
        const Node *found =
            depth > 0 && node_output(node, 0) ? attention_behind(node->out[0], depth - 1) : NULL;
        if (found)
            return found;
    }
    return NULL;
}

/* That builder joins the three projections of attention, whose widths go as their heads. It may also join
 * the first two of a gated MLP. */
static void find_parts(Analysis *a, const Node *node, const StoredTensor *tensor, Layer *layer) {
    const AdaptedLayer *whole = &layer->adapted;
    layer->parts[0] = (LayerPart){whole->module, 0, whole->outputs};
    layer->n_parts = 1;
    if (builders_mark(tensor) && same_text(leaf_of(whole->module), "gate_up_proj") &&
        whole->outputs % 2 == 0) {
        const char *mlp = module_of(a, whole->module);
        int64_t half = whole->outputs / 2;
        layer->parts[0] = (LayerPart){analysis_text(a, "%s.gate_proj", mlp), 0, half};
        layer->parts[layer->n_parts++] = (LayerPart){analysis_text(a, "%s.up_proj", mlp), half, half};
    }
    bool is_joined = builders_mark(tensor) && same_text(leaf_of(whole->module), "qkv_proj");
    const Node *attention = is_joined ? attention_behind(node->out[0], FURTHEST / 2) : NULL;
    int64_t own = attention ? attr_int(attention, "num_heads", 0) : 0;
    int64_t shared = attention ? attr_int(attention, "kv_num_heads", 0) : 0;
    if (shared < 1 || own < shared || own > INT32_MAX || whole->outputs % (own + 2 * shared))
        return;
    int64_t depth = whole->outputs / (own + 2 * shared), first = 0;
    for (layer->n_parts = 0; layer->n_parts < 3; layer->n_parts++) {
        size_t i = layer->n_parts;
        const char *module = analysis_text(a, "%s.%c_proj", module_of(a, whole->module), "qkv"[i]);
        layer->parts[i] = (LayerPart){module, first, (i ? shared : own) * depth};
        first += layer->parts[i].count;
    }
}

/* A model that was exported inside a wrapper has that in front of every name. The output layer shows it,
 * since it belongs to the outermost module. */
static void drop_wrapper(Analysis *a, const Layers *layers) {
    const char *wrapper = "";
    EACH (layer, *layers)
        wrapper = layer->is_output ? module_of(a, layer->adapted.module) : wrapper;
    size_t length = strlen(wrapper);
    bool has_sibling = false; /* as a classifier of two layers has */
    EACH (layer, *layers) {
        const char *module = layer->adapted.module;
        if (!length || !lies_in(module, wrapper) || !module[length])
            return;
        has_sibling |= !layer->is_output && !strchr(module + length + 1, '.');
    }
    EACH (layer, *layers) {
        layer->adapted.module += has_sibling ? 0 : length + 1;
        for (size_t i = 0; i < layer->n_parts; i++)
            layer->parts[i].module += has_sibling ? 0 : length + 1;
    }
}

/* ---- Layers ---- */

static bool is_same_layer(Analysis *a, const Layer *one, const Layer *other) {
    return one->adapted.inputs == other->adapted.inputs && one->adapted.outputs == other->adapted.outputs &&
           one->adapted.type == other->adapted.type && is_copy(a, one->weight, other->weight, false);
}

/* A module may be called several times, or in both branches of an If. Or it may have several matrices. */
static void add_call(Analysis *a, const Site *site, const Map *outputs, const Map *whole_names, Map *numbers,
                     Layers *layers) {
    Layer layer = {.is_output = map_find(outputs, hash_pointer(site->node))};
    const StoredTensor *tensor = site->proto ? describe_layer(a, site->node, &layer) : NULL;
    const char *module =
        tensor ? whole_name(a, whole_names, module_for(a, site, tensor, layer.is_output)) : NULL;
    if (!module || starts_with(leaf_of(module), "lora"))
        return;
    layer.weight = tensor->stored;
    layer.adapted.module = module;
    uintptr_t number;
    for (int repeat = 2; (number = (uintptr_t)map_get(numbers, layer.adapted.module)); repeat++) {
        if (has_failed(a) || is_same_layer(a, &layer, &layers->items[number - 1]))
            break;
        layer.adapted.module = analysis_text(a, "%s_%d", module, repeat);
    }
    if (!number) {
        find_parts(a, site->node, tensor, &layer);
        if (!KEEP(a, layers, layer) ||
            !has_room(a, map_put(a->arena, numbers, layer.adapted.module, (void *)(number = layers->count))))
            return;
    }
    KEEP(a, &layers->items[number - 1].adapted.calls, site->proto);
}

WeftStatus find_linear_layers(Arena *arena, const WeftModel *model, Layers *out, WeftError *error) {
    TRY(weft_model_check(model, error));
    Analysis a = {.arena = arena, .model = model, .options = &(TrainOptions){0}};
    Map outputs = {0}, whole_names = {0}, numbers = {0};
    *out = (Layers){0};
    find_parameters(&a);
    find_short_scopes(&a, &whole_names);
    const Value *prediction = NULL;
    EACH (result, model->graph->results)
        prediction = !prediction || same_text(result->name, "logits") ? result->value : prediction;
    mark_output_layers(&a, prediction, &outputs);
    EACH (site, a.sites)
        if (!has_failed(&a))
            add_call(&a, site, &outputs, &whole_names, &numbers, out);
    if (!has_failed(&a))
        drop_wrapper(&a, out);
    return error_copy(error, &a.failure);
}
