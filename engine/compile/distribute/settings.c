/* Variable settings at work: from options and metadata to grouped variables, and reading those back. */
#include "compile/spreading.h"
#include "ir/numbers.h"
#include <limits.h>
#include <stdlib.h>

static WeftStatus read_metadata(const WeftProgram *program, const char *prefix, const char *name,
                                unsigned *out, WeftError *error) {
    SCOPED_ARENA(scratch);
    const char *key = arena_printf(&scratch, "%s/%s", prefix, name);
    if (!key)
        return arena_error(&scratch, error);
    const char *text = weft_model_metadata(program->model, key);
    char *end = NULL;
    long number = text ? strtol(text, &end, 10) : 0;
    if (text && (end == text || *end || number < 0 || number > INT_MAX))
        return error_set(error, WEFT_INVALID, "the metadata %s is '%.100s', which is no count", prefix, text);
    *out = (unsigned)number;
    return WEFT_OK;
}

static WeftStatus find_settings(const WeftProgram *program, const char *name, WeftVariableSettings *out,
                                WeftError *error) {
    unsigned type = 0, size = 0, retrieval = 0;
    if (program->model->metadata.count) {
        TRY(read_metadata(program, "__comm_group_type", name, &type, error));
        TRY(read_metadata(program, "__comm_group_size", name, &size, error));
        TRY(read_metadata(program, "__variable_settings", name, &retrieval, error));
    }
    *out = (WeftVariableSettings){{type, size}, .retrieval = retrieval};
    EACH (named, program->options.replicas.variables)
        if (same_text(named->name, name))
            *out = named->settings;
    return WEFT_OK;
}

WeftStatus weft_program_variable_settings(const WeftProgram *program, const char *name,
                                          WeftVariableSettings *out, WeftError *error) {
    const Value *value = graph_find(program->model->graph, name);
    if (!value || !value->stored)
        return error_set(error, WEFT_INVALID, "'%s' is no initializer", name);
    return find_settings(program, name, out, error);
}

/* An initializer of which there is just one value to read is left as it is: a constant, unless it trains. */
static WeftStatus declare_grouped(WeftProgram *program, const Value *initializer, WeftError *error) {
    const Stored *stored = initializer->stored;
    WeftVariableSettings settings;
    WeftReplicaGrouping groups;
    TRY(find_settings(program, initializer->name, &settings, error));
    TRY(weft_variable_settings_grouping(settings, (unsigned)program->global_replicas, &groups, error));
    if (weft_grouping_values_returned(groups, settings.retrieval) == 1)
        return WEFT_OK;
    if (!type_is_numeric(stored->type))
        return error_set(error, WEFT_UNSUPPORTED, "only numbers can differ from group to group");
    Variable *variable, like = {initializer->name, stored->type, stored->shape, stored};
    TRY(weft_grouping_shape_on_replica(groups, like.name, &like.shape, error));
    TRY(variables_declare(program->variables, &like, &variable, error));
    return variable_group(program, variable, groups, settings.retrieval, error);
}

WeftStatus declare_grouped_variables(WeftProgram *program, WeftError *error) {
    const Graph *graph = program->model->graph;
    EACH (named, program->options.replicas.variables) {
        const Value *value = graph_find(graph, named->name);
        if (!value || !value->stored)
            return error_set(error, WEFT_INVALID, "'%s' has variable settings, but is no initializer",
                             named->name);
    }
    EACH (initializer, graph->initializers)
        TRY(error_context(error, declare_grouped(program, *initializer, error), "the settings of '%.200s'",
                          (*initializer)->name));
    return WEFT_OK;
}

WeftStatus weft_program_read_variable(WeftProgram *program, const char *name, void *to, size_t bytes,
                                      WeftError *error) {
    Variable *variable = variables_find(program->variables, name);
    if (!variable || variable->whole)
        return error_set(error, WEFT_INVALID, "'%s' is no variable", name);
    const Spread *spread = variable->spread;
    unsigned count = spread ? weft_grouping_values_returned(spread->groups, spread->retrieval) : 1;
    size_t each = variable_bytes(variable);
    if (bytes != count * each)
        return error_set(error, WEFT_INVALID, "'%s' returns %u values of %zu bytes, which do not make %zu",
                         name, count, each, bytes);
    if (!spread)
        return variable_read_local(variable, 0, bytes, to, error);
    for (unsigned i = 0; i < count; i++) {
        unsigned group =
            spread->retrieval == WEFT_ALL_REPLICAS ? weft_grouping_group_of(spread->groups, i) : i;
        TRY(spread_read(spread, group * each, each, (char *)to + i * each, error));
    }
    return WEFT_OK;
}
