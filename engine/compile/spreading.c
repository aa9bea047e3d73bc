#include "compile/spreading.h"

enum { USUAL_LEAST_ELEMENTS = 8192 };

WeftStatus variable_group(WeftProgram *program, Variable *variable, WeftReplicaGrouping groups,
                          WeftRetrieval retrieval, WeftError *error) {
    Spread spread = {
        .site = site_of(&program->options),
        .groups = groups,
        .domain = each_alone(groups.replicas),
        .retrieval = retrieval,
        .whole = variable,
        .held = variable,
    };
    return spread_hold(program->variables, &spread, error);
}

static bool is_shardable(const WeftSharding *sharding, const Variable *variable) {
    size_t least = sharding->least_elements ? MAX(sharding->least_elements, 2) : USUAL_LEAST_ELEMENTS;
    return (sharding->weights || sharding->state) && (size_t)shape_elements(&variable->shape) >= least;
}

WeftStatus sharding_domain(const WeftOptions *options, const Variable *variable, WeftReplicaGrouping *out,
                           WeftError *error) {
    const WeftSharding *sharding = &options->replicas.sharding;
    unsigned replicas = site_of(options).all;
    WeftReplicaGrouping groups = variable_groups(variable, replicas);
    *out = each_alone(replicas);
    if (groups.size == 1 || !is_shardable(sharding, variable))
        return WEFT_OK;
    TRY(error_context(error, weft_comm_group_grouping(sharding->domain, replicas, out, error),
                      "the sharding domain"));
    if (out->size == replicas)
        *out = groups;
    if (out->size > 1 && groups.size < replicas && !weft_grouping_equal(*out, groups))
        return error_set(error, WEFT_INVALID,
                         "'%s' is grouped, so it can be sharded only over its own groups", variable->name);
    return WEFT_OK;
}

WeftStatus variable_shard(WeftProgram *program, Variable *variable, bool is_state, WeftError *error) {
    const WeftSharding *sharding = &program->options.replicas.sharding;
    if (!(is_state ? sharding->state : sharding->weights))
        return WEFT_OK;
    Site site = site_of(&program->options);
    Spread spread =
        variable->spread ? *variable->spread : (Spread){site, all_together(site.all), .whole = variable};
    TRY(sharding_domain(&program->options, variable, &spread.domain, error));
    if (spread.domain.size == 1 || variable->is_sharded)
        return WEFT_OK;
    Variable shards = {arena_printf(&program->arena, "Shard___%s", variable->name), variable->type,
                       SHAPE(CEIL_DIV(shape_elements(&variable->shape), spread.domain.size)),
                       .whole = variable};
    if (!shards.name)
        return arena_error(&program->arena, error);
    if (graph_find(program->model->graph, shards.name))
        return error_set(error, WEFT_INVALID, "sharding reserves the name '%s'", shards.name);
    TRY(variables_declare(program->variables, &shards, &spread.held, error));
    variable->is_sharded = true;
    return spread_hold(program->variables, &spread, error);
}
