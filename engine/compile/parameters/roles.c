/* The role of what no record speaks of: by its place in its layer, then by its name, then by its numbers. */
#include "compile/parameters/analysis.h"

static bool is_read_as(const Parameter *parameter, OperandRole operand) {
    EACH (read, parameter->reads)
        if (operand_of(*read) == operand)
            return true;
    return false;
}

static bool is_only_read_as(const Parameter *parameter, OperandRole operand) {
    EACH (read, parameter->reads)
        if (operand_of(*read) != operand)
            return false;
    return true;
}

static bool is_of_layer(const Parameter *parameter) {
    return is_read_as(parameter, OPERAND_WEIGHT) || is_read_as(parameter, OPERAND_BIAS);
}

bool is_affine_part(const Analysis *a, const Read *read) {
    const Node *node = read->use->node;
    const Node *product = node_is(node, "Add") ? node->in[1 - read->use->index]->producer : node;
    const Node *sum = node_is(product, "Mul") && product->out[0] ? sole_consumer(product->out[0]) : NULL;
    if (!node_is(sum, "Add") || !read->module || !*read->module)
        return false;
    int found = 0;
    for (int i = 0; i < 4; i++) {
        const StoredTensor *tensor =
            map_find(&a->tensor_by_value, hash_pointer((i < 2 ? product : sum)->in[i % 2]));
        found += tensor && tensor->holder != HELD_IN_CONSTANT;
    }
    return found == 2;
}

/* Paddle's exporter, for one, has no initializers. */
static bool keeps_weights_in_constants(const Analysis *a) {
    int64_t lead = 0;
    EACH (parameter, a->parameters)
        if (is_read_as(*parameter, OPERAND_WEIGHT)) {
            bool is_node = (*parameter)->tensor->holder == HELD_IN_CONSTANT;
            if (!is_node && a->writer != WRITTEN_BY_ANY)
                return false;
            lead += (is_node ? 1 : -1) * shape_elements(&(*parameter)->about.shape);
        }
    return lead > 0;
}

static bool weighs_loss(const Parameter *parameter) {
    EACH (read, parameter->reads)
        if (!(*read)->weighs_loss)
            return false;
    return true;
}

/* PyTorch's layers call their parameters "weight", "bias", "weight_ih_l0", "in_proj_bias" and the like. */
static bool has_layer_name(const char *name) {
    const char *leaf = leaf_of(name);
    return starts_with(leaf, "weight") || starts_with(leaf, "bias") || starts_with(leaf, "in_proj_") ||
           strstr(leaf, "_proj_weight") || strstr(name, "parametrizations.");
}

/* TorchScript's exporter folds into initializers only what depends on those. Other made-up names are those of
 * a simplifier, or of the default exporter, and may be of anything. */
static bool is_from_members(const StoredTensor *tensor) {
    return strstr(tensor->name, "::") || starts_with(tensor->name, "_v_") ||
           !tensor->name[strspn(tensor->name, "0123456789")] || tensor->pattern == PATTERN_IRREGULAR;
}

/* ONNX Runtime's quantizer stores "w" as "w_quantized" and "w_scale". */
static bool is_quantizers_scale(Analysis *a, const char *name) {
    int stem = (int)strlen(name) - (int)strlen("_scale");
    return stem > 0 && same_text(name + stem, "_scale") &&
           map_get(&a->definitions, analysis_text(a, "%.*s_quantized", stem, name));
}

/* TorchScript's exporter stores the module's parameters and buffers alike. */
static void judge_member(Analysis *a, Parameter *parameter) {
    const StoredTensor *tensor = parameter->tensor;
    bool is_made_up = is_generated(tensor->name);
    if (!is_made_up && has_layer_name(tensor->name))
        give_role(parameter, WEFT_WEIGHT_TRAINED, "it has the name of a layer's parameter");
    else if (is_made_up && (is_of_layer(parameter) || is_affine_part(a, parameter->reads.items[0])))
        give_role(parameter, WEFT_WEIGHT_TRAINED, "a layer takes it as its weight or bias");
    else if (is_made_up && !is_from_members(tensor) && !may_span_batch(a, parameter))
        guess_role(parameter, WEFT_WEIGHT_CONSTANT, "it has no module's name, and no layer takes it");
    else if (tensor->pattern == PATTERN_REGULAR && !may_span_batch(a, parameter))
        guess_role(parameter, WEFT_WEIGHT_CONSTANT,
                   "it may be a parameter, but its numbers look like a buffer's");
    else if (is_made_up)
        guess_role(parameter, WEFT_WEIGHT_TRAINED, "the exporter computed it from parameters or buffers");
    else
        guess_role(parameter, WEFT_WEIGHT_TRAINED, "the file does not tell parameters from buffers");
}

static void judge_initializer(Parameter *parameter) {
    if (parameter->about.shape.rank == 0)
        give_role(parameter, WEFT_WEIGHT_CONSTANT, "it is a single number that no module names");
    else if (is_only_read_as(parameter, OPERAND_STATE) && parameter->tensor->pattern == PATTERN_UNIFORM)
        give_role(parameter, WEFT_WEIGHT_CONSTANT, "it is the blank state that a recurrence starts from");
    else if (is_of_layer(parameter))
        give_role(parameter, WEFT_WEIGHT_TRAINED, "a layer takes it as its weight or bias");
    else
        give_role(parameter, WEFT_WEIGHT_TRAINED,
                  "it is stored as weights are, and nothing speaks against it");
}

static void judge_constant_node(const Analysis *a, Parameter *parameter) {
    const char *reason = "it is in a Constant node, and the file keeps its weights in initializers";
    bool looks_learned = is_of_layer(parameter) && parameter->tensor->pattern == PATTERN_IRREGULAR;
    (looks_learned && a->writer == WRITTEN_BY_ANY ? guess_role : give_role)(parameter, WEFT_WEIGHT_CONSTANT,
                                                                            reason);
}

static void judge_as_listed(const Analysis *a, Parameter *parameter) {
    bool is_statistic = is_read_as(parameter, OPERAND_STATISTIC);
    give_role(parameter, WEFT_WEIGHT_CONSTANT, "the checkpoint does not hold it");
    EACH (name, a->options->listed)
        if (same_text(*name, parameter->about.name))
            give_role(parameter, is_statistic ? WEFT_WEIGHT_STATISTIC : WEFT_WEIGHT_TRAINED,
                      "the checkpoint holds it");
}

/* It is a parameter of its own even if it equals another. */
static void judge_adapter(Parameter *parameter) {
    give_role(parameter, WEFT_WEIGHT_TRAINED, "it is half of an adapter");
    parameter->is_untied = true;
}

static void judge(Analysis *a, Parameter *parameter, bool has_weights_in_constants) {
    const StoredTensor *tensor = parameter->tensor;
    bool is_node = tensor->holder == HELD_IN_CONSTANT;
    if (!type_in(parameter->about.type, TYPES_FLOAT))
        give_role(parameter, WEFT_WEIGHT_QUANTIZED, "integers take no small steps");
    else if (tensor->is_in_function)
        give_role(parameter, WEFT_WEIGHT_CONSTANT, "it is a part of a local function");
    else if (a->options->listed.count)
        judge_as_listed(a, parameter);
    else if (is_adapter_weight(a->model, tensor->name))
        judge_adapter(parameter);
    else if (is_read_as(parameter, OPERAND_STATISTIC))
        give_role(parameter, WEFT_WEIGHT_STATISTIC, "a batch normalization keeps it up to date");
    else if (parameter->is_recorded)
        return;
    else if (!parameter->reads.count)
        give_role(parameter, WEFT_WEIGHT_UNREACHED, "no node computes with it");
    else if (is_node && !has_weights_in_constants)
        judge_constant_node(a, parameter);
    else if (is_only_read_as(parameter, OPERAND_SETTING) || is_quantizers_scale(a, tensor->name))
        give_role(parameter, WEFT_WEIGHT_CONSTANT, "its operator takes it as a setting");
    else if (weighs_loss(parameter))
        guess_role(parameter, WEFT_WEIGHT_CONSTANT, "it weighs the terms of the loss, and would only shrink");
    else if (recognise_table(a, parameter))
        return;
    else if (a->writer == WRITTEN_BY_PYTORCH && !is_node)
        judge_member(a, parameter);
    else if (parameter->about.shape.rank == 0 && !is_node && is_module_name(a, tensor->name) &&
             a->writer == WRITTEN_BY_ANY)
        guess_role(parameter, WEFT_WEIGHT_CONSTANT, "it is a single number, which is seldom learned");
    else
        judge_initializer(parameter);
}

/* Where nodes have no modules, a fresh tensor that several read may be one parameter or several. */
static void doubt_sharing(const Analysis *a, Parameter *parameter) {
    const StoredTensor *tensor = parameter->tensor;
    if (a->writer == WRITTEN_BY_BUILDER || a->options->listed.count || parameter->is_recorded ||
        parameter->module || parameter->is_untied || parameter->about.role != WEFT_WEIGHT_TRAINED ||
        tensor->pattern != PATTERN_UNIFORM)
        return;
    if (parameter->reads.count > 1)
        guess_role(parameter, WEFT_WEIGHT_TRAINED,
                   "it is taken for one parameter of several nodes, though it may be equal ones to untie");
    else if (parameter->about.untied_from == tensor->name)
        guess_role(parameter, WEFT_WEIGHT_TRAINED,
                   "it is parted from an equal one, though it may be the same one to tie");
}

void judge_by_use(Analysis *a) {
    bool has_weights_in_constants = keeps_weights_in_constants(a);
    EACH (parameter, a->parameters) {
        judge(a, *parameter, has_weights_in_constants);
        doubt_sharing(a, *parameter);
    }
}
