/* Shares out the reads of each tensor among the things that it stands for, and names those. */
#include "compile/parameters/analysis.h"

/* Whether a read is of something that the exporter merged with the rest, though no record says so. Fresh
 * scales and biases are all alike, and modules do not share them. */
static bool is_merged_by_value(Analysis *a, const Read *read) {
    const char *name = read->tensor->name;
    if (a->writer == WRITTEN_BY_BUILDER || read->tensor->pattern != PATTERN_UNIFORM)
        return false;
    if (!read->module) /* as in a file of PyTorch's default exporter that has lost its record */
        return a->writer == WRITTEN_BY_PYTORCH && is_layer_read(read);
    if (is_layer_read(read))
        return true;
    if (!is_module_name(a, name)) /* such as the biases that TensorFlow adds in nodes of their own */
        return a->writer == WRITTEN_BY_ANY && shape_elements(&read->tensor->stored->shape) > 1;
    const char *owner = module_of(a, name);
    return !lies_in(read->module, owner) && !lies_in(owner, read->module);
}

static const char *key_of_node(Analysis *a, const Read *read) {
    return analysis_text(a, "input %d of %p", read->index, (const void *)read->node);
}

/* Reads with equal keys are of one thing. */
static const char *key_of(Analysis *a, const Read *read, const char *label) {
    const struct Claim *claim = &read->claim;
    if (user_unties(a, read, label))
        return key_of_node(a, read);
    if (claim->targets.count)
        return claim->targets.items[0];
    if (operand_of(read) == OPERAND_STATISTIC)
        return read->module ? analysis_text(a, "statistic %d in %s", read->use->index, read->module)
                            : key_of_node(a, read);
    if (claim->reason)
        return "a constant";
    if (!is_merged_by_value(a, read))
        return "";
    return read->module ? analysis_text(a, "in %s", read->module) : key_of_node(a, read);
}

/* "onnx::MatMul_41", which "/encoder/query/MatMul" reads, is "encoder.query.weight". */
static const char *label_of(Analysis *a, const Read *read) {
    static const char *const words[] = {[OPERAND_WEIGHT] = "weight", [OPERAND_BIAS] = "bias"};
    const char *name = read->tensor->name;
    if (read->claim.targets.count)
        return read->claim.targets.items[0];
    if (read->claim.reason || read->tensor->holder == HELD_IN_CONSTANT || !read->module || !*read->module)
        return name;
    bool is_borrowed = is_module_name(a, name) && is_merged_by_value(a, read) && !lies_in(name, read->module);
    if (!is_generated(name) && !is_borrowed)
        return name;
    const char *word = is_layer_read(read) ? words[operand_of(read)] : NULL;
    if (is_affine_part(a, read))
        word = node_is(read->use->node, "Mul") ? "weight" : "bias";
    return word ? analysis_text(a, "%s.%s", read->module, word) : name;
}

/* What the tensor's name speaks of keeps that name. */
static bool is_namesake(Analysis *a, const Read *read) {
    const Member *member = map_get(&a->record.by_target, read->tensor->name);
    if (member && read->claim.reason)
        return read->claim.targets.count && same_text(read->claim.targets.items[0], member->target);
    return operand_of(read) != OPERAND_STATISTIC && same_text(label_of(a, read), read->tensor->name);
}

static void start_parameter(Analysis *a, Parameter *parameter, const Read *read, const char *label) {
    const StoredTensor *tensor = parameter->tensor;
    WeftWeight *about = &parameter->about;
    parameter->targets = read->claim.targets;
    parameter->module = read->module;
    parameter->is_recorded = read->claim.reason;
    parameter->is_untied = user_unties(a, read, label);
    give_role(parameter, read->claim.role, read->claim.reason);
    about->consumer = node_label(read->use->node);
    about->untied_from = tensor->original ? tensor->original->name : NULL;

    /* A name that leaves a body must be the only one in the file, and nothing there may go on needing it. */
    bool must_move = tensor->graph > 0 && (tensor->is_pinned || tensor->is_input ||
                                           (uintptr_t)map_get(&a->definitions, tensor->name) > 1);
    bool is_first = tensor->parameters.count == 1;
    /* A folded tensor is not the parameter itself, so it must not take its name. */
    bool is_plain = !is_generated(tensor->name) && !folded_from(a, tensor).count;
    if (!is_first || must_move)
        about->name = unused_name(a, is_plain ? label : tensor->name);
    if (!is_first)
        about->untied_from = tensor->name;
    about->label =
        same_text(label, tensor->name) && !read->claim.targets.count && !is_first ? about->name : label;
}

static void add_read(Analysis *a, Map *by_key, Read *read, bool is_whole) {
    const char *label = label_of(a, read), *key = is_whole ? "" : key_of(a, read, label);
    Parameter *parameter = map_get(by_key, key);
    if (!parameter) {
        parameter = add_parameter(a, read->tensor);
        if (!parameter || !has_room(a, map_put(a->arena, by_key, key, parameter)))
            return;
        start_parameter(a, parameter, read, label);
    }
    KEEP(a, &parameter->reads, read);
}

void share_out_reads(Analysis *a) {
    EACH (item, a->tensors) {
        StoredTensor *tensor = *item;
        Map by_key = {0};
        bool is_whole = a->options->listed.count > 0 || is_adapter_weight(a->model, tensor->name);
        EACH (read, tensor->reads)
            is_whole |= !(*read)->proto;
        for (int pass = 0; pass < 2; pass++)
            EACH (read, tensor->reads)
                if (is_namesake(a, *read) == (pass == 0))
                    add_read(a, &by_key, *read, is_whole);
        if (!tensor->reads.count)
            add_parameter(a, tensor);
    }
}
