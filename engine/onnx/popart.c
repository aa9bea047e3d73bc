/* What PopART adds to an ONNX file: annotations on nodes, and its own way of storing narrow types. */
#include "onnx/importer.h"

#include <math.h>

enum { MOST_GROUPS = 1 << 20, LOCATION_FIELDS = 6, TILE_SET_IO = 1, CONTEXT_ACCUMULATE_OUTER = 1 };

static bool is_number_up_to(const Onnx__Attribute *attribute, int64_t most) {
    return attribute->has_i && attribute->i >= 0 && attribute->i <= most;
}

/* False if the annotation is one of these, and has no valid value. */
static bool read_annotation(const Onnx__Attribute *attribute, Placement *placement) {
    const char *name = attribute->name;
    int number = is_number_up_to(attribute, MOST_GROUPS) ? (int)attribute->i : -1;
    if (same_text(name, "__ipu_number"))
        return (placement->virtual_graph = number + 1);
    if (same_text(name, "__pipeline_stage")) /* only a job with stages reads it */
        return number >= 0;
    if (same_text(name, "__execution_phase"))
        return (placement->execution_phase = number + 1);
    if (same_text(name, "__schedule_priority")) {
        placement->priority = isfinite(attribute->f) ? attribute->f : 0;
        return attribute->has_f && isfinite(attribute->f);
    }
    if (same_text(name, "__recompute_output_in_backward_pass")) {
        bool is_valid = is_number_up_to(attribute, RECOMPUTE_CLONE);
        placement->recompute = is_valid ? (Recompute)number : RECOMPUTE_UNDEFINED;
        return is_valid;
    }
    if (same_text(name, "__tile_set")) {
        placement->on_io_tiles = number == TILE_SET_IO;
        return is_number_up_to(attribute, 2);
    }
    if (same_text(name, "__execution_context")) {
        placement->once_per_update = number == CONTEXT_ACCUMULATE_OUTER;
        return is_number_up_to(attribute, 5);
    }
    if (same_text(name, "__output_tensor_location")) {
        bool is_valid = attribute->n_ints == LOCATION_FIELDS;
        placement->location = (Ints){attribute->ints, is_valid ? LOCATION_FIELDS : 0};
        return is_valid;
    }
    return true;
}

static const char *note_on(const Onnx__Attribute *attribute) {
    if (same_text(attribute->name, "__execution_context") && attribute->i > CONTEXT_ACCUMULATE_OUTER)
        return "host and subgraph contexts (__execution_context) have no effect: those nodes run in every step";
    return NULL;
}

bool read_placement(Importer *im, const Onnx__Node *proto, Placement *placement) {
    for (size_t i = 0; i < proto->n_attribute; i++) {
        const Onnx__Attribute *attribute = proto->attribute[i];
        if (!starts_with(attribute->name, "__"))
            continue;
        const char *note = note_on(attribute);
        if (note && !add_note(im, note))
            return false;
        if (!read_annotation(attribute, placement) &&
            !findings_add(&im->findings, FOUND_SIGNATURE, attribute->name, "%s (%s): %s has no valid value",
                          proto_label(proto), proto->op_type, attribute->name))
            return false;
    }
    return true;
}

/* Only the builder's debug ids tell its initializers from standard ones. */
bool is_packed_by_popart(const Importer *im, const char *initializer) {
    char key[4096];
    snprintf(key, sizeof key, "__debug_id/input/%s", initializer);
    return weft_model_metadata(im->model, key) != NULL;
}

/* A node that the builder made carries its debug id. */
bool holds_packed_constant(const Onnx__Node *node) {
    for (size_t i = 0; i < node->n_attribute; i++)
        if (same_text(node->attribute[i]->name, "__debug_info_id"))
            return same_text(node->op_type, "Constant");
    return false;
}
