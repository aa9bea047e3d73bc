/* Cutting a model into stages. Rank 0 chooses, since costs depend on the machine, and tells the others. */
#include "compile/training.h"
#include "train/pieces.h"
#include "train/stages.h"
#include <math.h>

typedef struct {
    size_t firsts[MOST_STAGES];
    Load loads[MOST_STAGES];
    double crossing_bytes[MOST_STAGES];
} Cut;

/* Gives every rank the number of each, in `arena`. */
static WeftStatus gather_numbers(const Staging *staging, double own, Arena *arena, double **all,
                                 WeftError *error) {
    if (!(*all = ARENA_NEW(arena, double, staging->job->ranks)))
        return arena_error(arena, error);
    (*all)[staging->job->rank] = own;
    return weft_transport_sum(staging->job, *all, staging->job->ranks, error);
}

/* A stage has as much as the poorest of its ranks. */
static WeftStatus find_room(WeftTrainer *trainer, double room[], WeftError *error) {
    SCOPED_ARENA(scratch);
    Staging *staging = trainer->staging;
    const MemoryOptions *memory = &trainer->options.memory_use;
    double *all,
        own = memory->limit ? (double)(memory->limit - MIN(memory->reserved, memory->limit)) : INFINITY;
    TRY(gather_numbers(staging, own, &scratch, &all, error));
    for (unsigned rank = 0; rank < staging->job->ranks; rank++) {
        double *its = &room[rank / staging->peers.ranks];
        *its = rank % staging->peers.ranks ? MIN(*its, all[rank]) : all[rank];
        staging->is_limited |= isfinite(all[rank]);
    }
    return WEFT_OK;
}

static WeftStatus choose_cut(WeftTrainer *trainer, const double room[], Cut *cut, WeftError *error) {
    SCOPED_ARENA(scratch);
    Staging *staging = trainer->staging;
    bool is_marked = false;
    TRY(list_pieces(staging, weft_trainer_program(trainer)->model->graph, &is_marked, error));
    if (staging->job->rank > 0)
        return WEFT_OK;
    Row row = {.n_stages = staging->count, .micro_batches = staging->micro_batches, .room = room};
    TRY(measure_pieces(weft_trainer_request(trainer), is_marked, &scratch, &row, error));
    TRY(balance_stages(&row, cut->firsts, cut->loads, error));
    for (unsigned stage = 0; stage < staging->count; stage++)
        cut->crossing_bytes[stage] = row.pieces[cut->firsts[stage]].live_bytes;
    return WEFT_OK;
}

static WeftStatus adopt_cut(Staging *staging, const Graph *model, const Cut *cut, WeftError *error) {
    if (!(staging->stages = ARENA_NEW(&staging->arena, WeftStage, staging->count)))
        return arena_error(&staging->arena, error);
    double ns = 0;
    for (unsigned stage = 0; stage < staging->count; stage++) {
        for (size_t piece = cut->firsts[stage]; piece < staging->n_pieces; piece++)
            staging->stage_of_piece[piece] = stage;
        ns += cut->loads[stage].ns;
    }
    for (unsigned stage = 0; stage < staging->count; stage++)
        staging->stages[stage] =
            (WeftStage){"the loss", cut->loads[stage].ns / MAX(ns, 1),
                        (size_t)cut->loads[stage].resident_bytes, (size_t)cut->crossing_bytes[stage]};
    EACH_NODE_REVERSED (node, model)
        if (node->n_in)
            staging->stages[*(const unsigned *)map_find(&staging->place_of_node, node_key(node))].first_node =
                node_label(node);
    return WEFT_OK;
}

/* The failure of the rank that needs the most memory, so that the limit which it names does for all. */
static WeftStatus share_outcome_of_plan(WeftTrainer *trainer, WeftError *fault, WeftError *error) {
    SCOPED_ARENA(scratch);
    WeftProgram *program = weft_trainer_program(trainer);
    Site site = job_site(&trainer->options);
    double *needs;
    if (fault->status == WEFT_CHECK_FAILED)
        error_context(fault, fault->status, "stage %u", trainer->staging->own);
    double own = fault->status == WEFT_CHECK_FAILED ? (double)program->least_limit
                 : fault->status                    ? INFINITY
                                                    : 0;
    TRY(gather_numbers(trainer->staging, own, &scratch, &needs, error));
    unsigned worst = 0;
    for (unsigned rank = 0; rank < site.all; rank++)
        worst = needs[rank] > needs[worst] ? rank : worst;
    program->least_limit = isfinite(needs[worst]) ? (size_t)needs[worst] : 0;
    TRY(ranks_broadcast(&site, worst, fault, sizeof *fault, error));
    return error_copy(error, fault);
}

/* Replicas whose first batches take different branches could disagree. */
static WeftStatus compare_holders(WeftTrainer *trainer, WeftError *error) {
    Site site = job_site(&trainer->options);
    Hash own = {0};
    EACH (variable, weft_trainer_program(trainer)->variables->all)
        own = hash_word(hash_word(own, (*variable)->holders), (*variable)->writers);
    Hash first = own;
    TRY(ranks_broadcast(&site, 0, &first, sizeof first, error));
    WeftError fault = {0};
    if (!hash_equal(first, own))
        error_set(&fault, WEFT_UNSUPPORTED,
                  "for its first batch, rank %u needs weights on other stages than rank 0", site.rank);
    return ranks_share_failure(&site, &fault, error);
}

static void forget_cut(Staging *staging, Variables *variables) {
    arena_free(&staging->arena);
    staging->place_of_node = (Map){0};
    staging->stages = NULL;
    staging->state = STAGES_UNCUT;
    EACH (variable, variables->all)
        (*variable)->holders = (*variable)->writers = 0;
}

static WeftStatus try_cut(WeftTrainer *trainer, WeftError *error) {
    Staging *staging = trainer->staging;
    Site site = job_site(&trainer->options);
    double room[MOST_STAGES];
    Cut cut = {0};
    WeftError fault = {0};
    TRY(weft_trainer_check_ranks(trainer, NULL, error));
    TRY(find_room(trainer, room, error));
    staging->state = STAGES_MEASURING;
    fault.status = choose_cut(trainer, room, &cut, &fault);
    TRY(ranks_share_failure(&site, &fault, error));
    TRY(ranks_broadcast(&site, 0, &cut, sizeof cut, error));
    TRY(adopt_cut(staging, weft_trainer_program(trainer)->model->graph, &cut, error));
    staging->state = STAGES_PLACING;
    fault.status = weft_request_plan(weft_trainer_request(trainer), &fault);
    TRY(share_outcome_of_plan(trainer, &fault, error));
    return compare_holders(trainer, error);
}

WeftStatus cut_and_plan(WeftTrainer *trainer, WeftError *error) {
    Variables *variables = weft_trainer_program(trainer)->variables;
    WeftStatus status = try_cut(trainer, error);
    if (status != WEFT_OK) {
        forget_cut(trainer->staging, variables);
        return status;
    }
    trainer->staging->state = STAGES_SETTLED;
    EACH (variable, variables->all)
        if (!variable_is_here(*variable))
            variable_unload(*variable);
    return WEFT_OK;
}

const WeftStage *weft_trainer_stage(const WeftTrainer *trainer, unsigned index) {
    const Staging *staging = trainer->staging;
    return staging && staging->stages && index < staging->count ? &staging->stages[index] : NULL;
}

unsigned weft_trainer_own_stage(const WeftTrainer *trainer, unsigned *count) {
    if (count)
        *count = trainer->staging ? trainer->staging->count : 1;
    return trainer->staging ? trainer->staging->own : 0;
}
