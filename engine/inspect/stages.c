#include "inspect/stages.h"

#include "runtime/request.h"
#include <stdio.h>
#include <strings.h>

enum { IMPORTED, FIRST_BOUND, PLANNED = FIRST_BOUND + STAGE_COUNT };

const char *weft_stage_name(int index) {
    if (index < IMPORTED || index > PLANNED)
        return NULL;
    return index == IMPORTED ? "imported" : index == PLANNED ? "planned" : stage_name(index - FIRST_BOUND);
}

int weft_stage_index(const char *name) {
    static const struct {
        const char *name;
        Stage stage;
    } checkpoints[] = {
        {"Fwd0", STAGE_BOUND},           {"Fwd1", STAGE_SIMPLIFIED},    {"Bwd0", STAGE_DIFFERENTIATED},
        {"PreAlias", STAGE_DISTRIBUTED}, {"MainLoops", STAGE_EXPANDED},
    };
    for (int index = 0; weft_stage_name(index); index++)
        if (strcasecmp(name, weft_stage_name(index)) == 0)
            return index;
    for (size_t i = 0; i < COUNT(checkpoints); i++)
        if (strcasecmp(name, checkpoints[i].name) == 0)
            return FIRST_BOUND + (int)checkpoints[i].stage;
    return -1;
}

static WeftStatus show(Follower *f, const Subject *subject, WeftError *error) {
    if (f->only && !same_text(f->only, subject->stage))
        return WEFT_OK;
    const WeftGraph *graph;
    Subject labelled = *subject;
    labelled.labels = f->labels;
    WeftStatus status = snapshot_take(&labelled, &graph, error);
    for (size_t i = 0; status == WEFT_OK && i < f->n_subscribers; i++)
        status = f->subscribers[i].see(f->subscribers[i].context, graph, error);
    weft_graph_free(graph);
    return status;
}

static bool note_pass(Follower *f, const char *pass) {
    ARRAY(int32_t) ids = {0};
    EACH (node, f->alive)
        if ((*node)->is_removed && !ARRAY_PUSH(&f->arena, &ids, (*node)->id))
            return false;
    Stream__Removal removal = STREAM__REMOVAL__INIT;
    removal.pass = (char *)pass, removal.ids = ids.items, removal.n_ids = ids.count;
    Stream__Removal *kept = arena_copy(&f->arena, &removal, sizeof removal);
    return kept && ARRAY_PUSH(&f->arena, &f->removals, kept) && ARRAY_PUSH(&f->arena, &f->passes, pass);
}

static bool note_alive(Follower *f, const Graph *graph) {
    f->alive.count = 0;
    EACH_NODE (node, graph)
        if (!ARRAY_PUSH(&f->arena, &f->alive, node))
            return false;
    return true;
}

static bool lacks_a_result(const WeftProgram *program, const Graph *graph) {
    size_t delivered = 0;
    EACH (result, graph->results)
        delivered += result->cell > program->model->graph->n_values;
    return !program->needs_one_graph && delivered < program->results.count;
}

static WeftStatus follow(Follower *f, const Graph *graph, Stage stage, const char *pass, WeftError *error) {
    if ((pass && !note_pass(f, pass)) || !note_alive(f, graph))
        return arena_error(&f->arena, error);
    if (pass)
        return WEFT_OK;
    const WeftModel *model = f->program->model;
    if (stage == STAGE_BOUND)
        TRY(show(f, &(Subject){model, model->graph, "imported", .bound = graph}, error));
    Subject subject = {.model = model,
                       .graph = graph,
                       .stage = stage_name(stage),
                       .is_partial = lacks_a_result(f->program, graph),
                       .passes = f->passes.items,
                       .n_passes = f->passes.count,
                       .removals = f->removals.items,
                       .n_removals = f->removals.count};
    f->passes.count = 0;
    return show(f, &subject, error);
}

static WeftStatus see(StageObserver *observer, const Graph *graph, Stage stage, const char *pass,
                      WeftError *error) {
    Follower *f = (Follower *)observer;
    const Graph *first = NULL;
    if (f->is_done || (!atomic_compare_exchange_strong(&f->followed, &first, graph) && first != graph))
        return WEFT_OK;
    /* A compilation failed half way, and the next one's graph has the same address. */
    if (first && stage < f->reached) {
        f->is_done = true;
        return WEFT_OK;
    }
    f->reached = stage + !pass;
    WeftStatus status = follow(f, graph, stage, pass, error);
    f->is_done = status != WEFT_OK || f->reached == STAGE_COUNT;
    return status;
}

Follower follower_for(const WeftProgram *program, const StageSubscriber *subscribers, size_t n_subscribers) {
    return (Follower){{see, STAGE_FINAL}, program, subscribers, n_subscribers};
}

static WeftStatus attach(WeftProgram *program, WeftError *error) {
    static atomic_uint_fast64_t programs;
    InspectOptions *options = &program->options.inspect;
    if (!(program->inspect = ARENA_NEW(&program->arena, struct InspectState, 1)))
        return arena_error(&program->arena, error);
    program->inspect->follower =
        follower_for(program, options->subscribers.items, options->subscribers.count);
    program->inspect->labels = (Labels){.lock = PTHREAD_MUTEX_INITIALIZER};
    program->inspect->follower.labels = &program->inspect->labels;
    program->inspect->number = ++programs;
    options->observer = &program->inspect->follower.observer;
    return WEFT_OK;
}

static void detach(WeftProgram *program) {
    arena_free(&program->inspect->follower.arena);
    arena_free(&program->inspect->labels.arena);
}

void weft_options_add_stage_observer(WeftOptions *options, WeftStageObserver *observer, void *context) {
    options->inspect.attach = attach;
    options->inspect.detach = detach;
    OPTIONS_PUSH(options, &options->inspect.subscribers, (StageSubscriber){observer, context});
}

static WeftStatus keep(void *out, const WeftGraph *graph, WeftError *error) {
    *(const WeftGraph **)out = weft_graph_retain(graph);
    return WEFT_OK;
}

static WeftStatus refuse_stage(const char *stage, WeftError *error) {
    char names[256] = "";
    for (int index = 0; weft_stage_name(index); index++)
        snprintf(names + strlen(names), sizeof names - strlen(names), "%s%s", index ? ", " : "",
                 weft_stage_name(index));
    return error_set(error, WEFT_INVALID, "there is no stage \"%s\"; the stages are %s", stage, names);
}

WeftStatus weft_request_graph(WeftRequest *request, const char *stage, const WeftGraph **out,
                              WeftError *error) {
    *out = NULL;
    int index = weft_stage_index(stage);
    if (index < 0)
        return refuse_stage(stage, error);
    if (index == PLANNED) {
        TRY(weft_request_plan(request, error));
        return snapshot_plan(request_first_plan(request), out, error);
    }
    SCOPED_ARENA(scratch);
    StageSubscriber keeper = {keep, out};
    Follower follower = follower_for(request_program(request), &keeper, 1);
    follower.only = weft_stage_name(index);
    follower.observer.last = MAX(index - FIRST_BOUND, STAGE_BOUND);
    Graph *graph;
    WeftStatus status = request_trace_stages(request, &follower.observer, &scratch, &graph, error);
    arena_free(&follower.arena);
    if (status != WEFT_OK) {
        weft_graph_free(*out);
        *out = NULL;
    }
    return status;
}
