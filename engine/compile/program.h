/* A compiled model. program_prepare() shapes it; after that only its caches change. */
#pragma once

#include "compile/passes.h"
#include "ir/model.h"
#include "ir/options/options.h"
#include "ir/variables/variables.h"

struct WeftProgram {
    Arena arena;
    WeftModel *model;
    WeftOptions options;
    WeftPool *pool;
    Mode mode;
    int replicas;        /* in this process. With more than 1, inputs and results gain a leading axis */
    int global_replicas; /* in all processes */

    /* The model's inputs, then those that preparing adds. Passes reach the latter with graph_find(). */
    ARRAY(WeftPort) inputs;

    /* The model's outputs, then the anchors; preparing may change the list. A name that the model does not
     * have is looked for after each pass, and is an error if none has given it to a value. */
    ARRAY(const char *) results;

    /* An initializer is bound as a variable if one of its name is here, and otherwise as a constant. */
    Variables *variables;

    /* The model must be bound as one graph, as differentiating it needs. If then computes both
     * branches, loops are unrolled, and bind/one_graph.c deals with what else would cut the plan. */
    bool needs_one_graph;

    Map halved_weights; /* halves.h */
    size_t least_limit; /* after a memory limit could not be met: one that can */
    bool has_finer_cut; /* its trainer answers a refusal with smaller micro batches */

    struct TrainState *train;
    struct InspectState *inspect;

    Map input_by_name, result_by_name;
    struct ConstantStore *constants;
    struct PlanCache *plans;
};

/* Appends a name, which is borrowed, to the results unless it is among them. */
WeftStatus program_add_result(WeftProgram *program, const char *name, WeftError *error);

/* Checks the options against the model, and lists the inputs, results and variables that they imply. */
WeftStatus program_prepare(WeftProgram *program, WeftError *error);

/* Its first step: counts the replicas, and declares their streams and grouped variables. */
WeftStatus prepare_replicas(WeftProgram *program, WeftError *error);
