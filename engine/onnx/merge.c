/* W += scale up down, for the layers whose weights are theirs alone and wide enough to hold the sum. */
#include "onnx/adapters.h"

#include "onnx/tensors.h"

enum { FURTHEST = 8 }; /* nodes between a layer and its weight */

typedef struct {
    Document *document;
    Arena *scratch;
    GraphList graphs;
    Map makers, initializers;
    Map readers; /* by name: how many there are, a graph's outputs among them */
    Map leaving; /* names */
} Merger;

static bool count_up(Arena *arena, Map *counts, const char *name) {
    return map_put(arena, counts, name, (void *)((uintptr_t)map_get(counts, name) + 1));
}

static bool index_graph(Merger *m, const Onnx__Graph *graph) {
    bool has_room = true;
    for (size_t i = 0; i < graph->n_initializer; i++)
        has_room &= map_put(m->scratch, &m->initializers, graph->initializer[i]->name, graph->initializer[i]);
    for (size_t i = 0; i < graph->n_output; i++)
        has_room &= count_up(m->scratch, &m->readers, graph->output[i]->name);
    for (size_t i = 0; i < graph->n_node; i++) {
        const Onnx__Node *node = graph->node[i];
        for (size_t k = 0; k < node->n_input; k++)
            has_room &= count_up(m->scratch, &m->readers, node->input[k]);
        has_room &= !node->n_output || map_put(m->scratch, &m->makers, node->output[0], node);
    }
    return has_room;
}

/* ---- Whose weight it is ---- */

typedef struct {
    Onnx__Tensor *tensor;
    bool has_output_rows; /* [outputs, inputs] */
} Target;

typedef struct {
    ARRAY(Target) targets;
    ARRAY(const char *) names; /* on the ways from the layer's calls to those */
    Map readers, seen;         /* as far as they lie on these ways */
} Ways;

static const Onnx__Attribute *attribute_of(const Onnx__Node *node, const char *name) {
    for (size_t i = 0; i < node->n_attribute; i++)
        if (same_text(node->attribute[i]->name, name))
            return node->attribute[i];
    return NULL;
}

static bool swaps_axes(const Onnx__Node *node) {
    const Onnx__Attribute *order = attribute_of(node, "perm"), *flag = attribute_of(node, "transB");
    return same_text(node->op_type, "Transpose") ? !order || (order->n_ints && order->ints[0])
                                                 : flag && flag->i;
}

/* False if the way does not end in an initializer of 32 or 64 bits. */
static bool follow_to_weight(Merger *m, const Onnx__Node *node, Ways *ways) {
    const Onnx__Attribute *factor = node ? attribute_of(node, "alpha") : NULL;
    if (!node || (factor && factor->f != 1))
        return false;
    Target target = {0};
    for (int steps = 0; steps < FURTHEST; steps++) {
        if (map_find(&ways->seen, hash_pointer(node)))
            return true;
        const char *name = node->input[steps == 0];
        bool is_new = !map_get(&ways->readers, name);
        target.has_output_rows ^= swaps_axes(node);
        if (!map_store(m->scratch, &ways->seen, hash_pointer(node), node) ||
            !count_up(m->scratch, &ways->readers, name) || !ARRAY_PUSH(m->scratch, &ways->names, name))
            return false;
        if ((target.tensor = map_get(&m->initializers, name)))
            return (target.tensor->data_type == WEFT_FLOAT32 || target.tensor->data_type == WEFT_FLOAT64) &&
                   (!is_new || ARRAY_PUSH(m->scratch, &ways->targets, target));
        node = map_get(&m->makers, name);
        if (!node || !(same_text(node->op_type, "Transpose") || same_text(node->op_type, "Identity")))
            return false;
    }
    return false;
}

static bool is_float32(const Merger *m, const char *name) {
    const Onnx__Tensor *tensor = map_get(&m->initializers, name);
    return tensor && tensor->data_type == WEFT_FLOAT32;
}

static bool can_merge(Merger *m, const AdaptedLayer *layer, Ways *ways) {
    EACH (result, layer->bare_results)
        if ((uintptr_t)map_get(&m->readers, *result) != 1 ||
            !follow_to_weight(m, map_get(&m->makers, *result), ways))
            return false;
    EACH (name, ways->names)
        if (map_get(&ways->readers, *name) != map_get(&m->readers, *name))
            return false;
    EACH (adapter, layer->adapters) /* a later edit may have cut it off, or quantized it */
        if (!is_float32(m, adapter->about.down_name) || !is_float32(m, adapter->about.up_name))
            return false;
    return true;
}

/* ---- Adding ---- */

typedef struct {
    BlobChange change;
    const AdaptedLayer *layer;
    Stored *factors; /* down and up, for each adapter */
    WeftType type;
    bool has_output_rows;
} Sum;

static double update_at(const Sum *sum, int64_t output, int64_t input) {
    double total = 0;
    for (size_t i = 0; i < sum->layer->adapters.count; i++) {
        const Adapter *adapter = &sum->layer->adapters.items[i];
        const WeftAdapter *a = &adapter->about;
        if (output < adapter->first || output >= adapter->first + a->outputs)
            continue;
        const float *down = (const float *)sum->factors[2 * i].data + input;
        const float *up = (const float *)sum->factors[2 * i + 1].data + (output - adapter->first) * a->rank;
        double product = 0;
        for (int64_t r = 0; r < a->rank; r++)
            product += (double)up[r] * down[r * a->inputs];
        total += a->scale * product;
    }
    return total;
}

static void add_updates(const BlobChange *change, size_t first_byte, size_t bytes, void *piece) {
    const Sum *sum = (const Sum *)change;
    size_t size = weft_type_size(sum->type);
    int64_t width = sum->has_output_rows ? sum->layer->inputs : sum->layer->outputs;
    int64_t row = (int64_t)(first_byte / size) / width, column = (int64_t)(first_byte / size) % width;
    for (size_t i = 0; i < bytes / size; i++) {
        double update = sum->has_output_rows ? update_at(sum, row, column) : update_at(sum, column, row);
        if (sum->type == WEFT_FLOAT32)
            ((float *)piece)[i] = (float)(((float *)piece)[i] + update);
        else
            ((double *)piece)[i] += update;
        if (++column == width) {
            column = 0;
            row++;
        }
    }
}

static WeftStatus read_factor(Merger *m, const char *name, Stored *out, WeftError *error) {
    TRY(tensor_decode(m->document, map_get(&m->initializers, name), false, out, error));
    return make_resident(m->document->arena, out, error);
}

static WeftStatus merge_into(Merger *m, const AdaptedLayer *layer, Target target, WeftError *error) {
    Document *document = m->document;
    Stored weight, *factors = ARENA_NEW(document->arena, Stored, 2 * layer->adapters.count);
    Sum *sum = ARENA_NEW(document->arena, Sum, 1);
    if (!sum || !factors)
        return arena_error(document->arena, error);
    for (size_t i = 0; i < layer->adapters.count; i++) {
        TRY(read_factor(m, layer->adapters.items[i].about.down_name, &factors[2 * i], error));
        TRY(read_factor(m, layer->adapters.items[i].about.up_name, &factors[2 * i + 1], error));
    }
    TRY(tensor_decode(document, target.tensor, false, &weight, error));
    TRY(tensor_encode(document, &weight, target.tensor, error));
    *sum = (Sum){{add_updates}, layer, factors, weight.type, target.has_output_rows};
    target.tensor->has_raw_data = false; /* a small one becomes a blob too */
    bool has_room =
        (target.tensor->has_blob ||
         document_add_blob(document, target.tensor, weight, stored_bytes(&weight))) &&
        map_store(document->arena, &document->blob_changes, hash_word((Hash){0}, target.tensor->blob), sum);
    return has_room ? WEFT_OK : arena_error(document->arena, error);
}

/* ---- Taking the adapters out ---- */

static WeftStatus merge_layer(Merger *m, const AdaptedLayer *layer, WeftError *error) {
    Ways ways = {0};
    if (!can_merge(m, layer, &ways))
        return WEFT_OK;
    EACH (target, ways.targets)
        TRY(merge_into(m, layer, *target, error));
    EACH (name, layer->additions)
        map_put(m->scratch, &m->leaving, *name, layer);
    EACH (name, layer->bare_results)
        map_put(m->scratch, &m->leaving, *name, layer);
    return WEFT_OK;
}

static bool is_leaving(const Merger *m, char *const *names, size_t count) {
    return count && map_get(&m->leaving, names[0]);
}

/* A call precedes its sum, which reads its bare result first, and hands it back the name of that. */
static void remove_leaving(const Merger *m, Onnx__Graph *graph) {
    size_t kept = 0;
    for (size_t i = 0; i < graph->n_node; i++) {
        Onnx__Node *node = graph->node[i];
        bool is_sum = same_text(node->op_type, "Add") && is_leaving(m, node->input, node->n_input);
        bool is_call = node->n_input > 1 && !is_leaving(m, node->input + 1, 1) &&
                       (same_text(node->op_type, "MatMul") || same_text(node->op_type, "Gemm"));
        if (is_sum)
            ((Onnx__Node *)map_get(&m->makers, node->input[0]))->output[0] = node->output[0];
        else if (is_call || !is_leaving(m, node->output, node->n_output))
            graph->node[kept++] = node;
    }
    graph->n_node = kept;
    kept = 0;
    for (size_t i = 0; i < graph->n_initializer; i++)
        if (!map_get(&m->leaving, graph->initializer[i]->name))
            graph->initializer[kept++] = graph->initializer[i];
    graph->n_initializer = kept;
}

WeftStatus merge_adapters(Document *document, WeftError *error) {
    SCOPED_ARENA(scratch);
    const Adaptation *adaptation = adaptation_of(document);
    Merger m = {document, &scratch};
    if (!adaptation)
        return WEFT_OK;
    if (!list_graphs(&scratch, document->model->graph, &m.graphs))
        return arena_error(&scratch, error);
    EACH (graph, m.graphs)
        if (!index_graph(&m, *graph))
            return arena_error(&scratch, error);
    EACH (layer, adaptation->layers)
        TRY(merge_layer(&m, layer, error));
    if (scratch.refused)
        return arena_error(&scratch, error);
    EACH (graph, m.graphs)
        remove_leaving(&m, *graph);
    return WEFT_OK;
}
