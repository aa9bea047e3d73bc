#include "passes/pipeline.h"

#include "passes/module.h"
#include "runtime/options.h"

const char *stage_name(Stage stage) {
    static const char *const names[STAGE_COUNT] = {
        "bound",    "simplified", "differentiated", "updating", "distributed",
        "expanded", "fused",      "laid-out",       "chained",  "final",
    };
    return names[stage];
}

static WeftStatus claim_awaited_results(Pipeline *pipeline, WeftError *error) {
    Graph *graph = pipeline->compilation.graph;
    EACH (awaited, pipeline->awaited) {
        Value *value = awaited->is_found ? NULL : graph_find(graph, awaited->name);
        if (!value)
            continue;
        if (!graph_add_result(graph, awaited->name, value))
            return arena_error(graph->arena, error);
        graph->results.items[graph->results.count - 1].cell = awaited->cell + 1;
        awaited->is_found = true;
    }
    return WEFT_OK;
}

static WeftStatus report_missing_results(const Pipeline *pipeline, WeftError *error) {
    WeftError missing = {0};
    EACH (awaited, pipeline->awaited)
        if (!awaited->is_found)
            error_append(&missing, WEFT_INVALID, "there is no tensor named '%.200s'", awaited->name);
    return error_copy(error, &missing);
}

static WeftStatus show(Pipeline *pipeline, Stage stage, const char *pass, WeftError *error) {
    StageObserver *observer = pipeline->observer;
    if (!observer)
        return WEFT_OK;
    TRY(error_context(error, graph_verify(pipeline->compilation.graph, error), "after %s",
                      pass ? pass : stage_name(stage)));
    return observer->see ? observer->see(observer, pipeline->compilation.graph, stage, pass, error) : WEFT_OK;
}

static WeftStatus run_pass(Pipeline *pipeline, const Pass *pass, WeftError *error) {
    Compilation *c = &pipeline->compilation;
    size_t changes = c->graph->n_changes;
    builder_append(&c->builder, ROLE_FORWARD);
    c->builder.made_by = pass->name;
    pass->run(c);
    TRY(error_copy(error, &c->builder.error));
    TRY(claim_awaited_results(pipeline, error));
    if (c->graph->n_changes == changes)
        return WEFT_OK;
    TRY(error_context(error, graph_sort(c->graph, error), "after %s", pass->name));
    if (pass->stage > STAGE_BOUND) /* until then, a pass may still attach a loss to any tensor */
        remove_dead_nodes(c->graph);
    return show(pipeline, pass->stage, pass->name, error);
}

WeftStatus pipeline_run(Pipeline *pipeline, Stage last, WeftError *error) {
    Compilation *c = &pipeline->compilation;
    for (Stage stage = 0; stage <= last; stage++) {
        for (const Module *const *module = modules; *module; module++)
            for (const Pass *pass = (*module)->passes; pass && pass->name; pass++)
                if (pass->stage == stage && (pass->is_required || c->options->optimize))
                    TRY(run_pass(pipeline, pass, error));
        if (stage == STAGE_BOUND)
            remove_dead_nodes(c->graph);
        TRY(show(pipeline, stage, NULL, error));
    }
    if (last != STAGE_FINAL)
        return WEFT_OK;
    TRY(report_missing_results(pipeline, error));
    return graph_verify(c->graph, error);
}
