/* One forward, one backward, with a flush. A stage begins as many micro batches as there are stages from it
 * to the last, then finishes one for each that it begins, and at last finishes the rest:
 *
 *     stage 0   F0 F1 F2       B0 F3 B1    B2    B3 update
 *     stage 1      F0 F1    B0 F2 B1 F3 B2    B3 update
 *     stage 2         F0 B0 F1 B1 F2 B2 F3 B3 update
 *
 * A micro batch under way is a flight. It has a request of its own, in whose arena its activations wait. What
 * one section sends goes into the same exchange as what the next receives, or neighbours would deadlock. */
#include "compile/autodiff/optimizer/replicas.h"
#include "ops/collective/crossing.h"
#include "train/stages.h"

enum { COPIED_AT_ONCE = 1 << 20 };

typedef struct {
    Runner runner;
    Round round;
    Arena copies;
    Execution execution;
    size_t exchanges[MOST_SECTIONS + 1]; /* as tasks; after the last comes the end of the list */
    int n_sections;
} Flight;

typedef struct {
    WeftTrainer *trainer;
    const Staging *staging;
    const WeftBatch *batch;
    const RoundHooks *hooks;
    Cutter cutter;
    size_t count, first_sample;
    Flight *flights;
    size_t n_flights;
    Arena *scratch;
    ARRAY(WeftMessage) messages; /* of the next exchange */
} Passage;

/* ---- Messages ---- */

static WeftStatus post(Passage *p, unsigned stage, bool is_sent, void *data, size_t bytes, WeftError *error) {
    WeftMessage message = {rank_of_stage(p->staging, stage), is_sent, data, bytes, .is_urgent = true};
    return !bytes || ARRAY_PUSH(p->scratch, &p->messages, message) ? WEFT_OK : arena_error(p->scratch, error);
}

static WeftStatus deliver(Passage *p, WeftError *error) {
    WeftTransport *job = p->staging->job;
    size_t count = p->messages.count;
    p->messages.count = 0;
    return count ? job->exchange(job, p->messages.items, count, NULL, error) : WEFT_OK;
}

static const Node *exchange_node(const Flight *flight, int exchange) {
    return flight->execution.plan->tasks.tasks.items[flight->exchanges[exchange]].node;
}

static WeftStatus post_side(Passage *p, const Flight *flight, int exchange, bool is_sent, WeftError *error) {
    const Node *node = exchange_node(flight, exchange);
    const Crossing *crossings = exchange_of(node) + (is_sent ? 0 : node->n_in);
    for (int i = 0; i < (is_sent ? node->n_in : node->n_out); i++) {
        const Value *value = is_sent ? node->in[i] : node->out[i];
        for (int replica = 0; replica < (crossings[i].is_shared ? 1 : flight->runner.program->replicas);
             replica++)
            TRY(post(p, crossings[i].stage, is_sent, execution_data(&flight->execution, value, replica),
                     value_bytes(value), error));
    }
    return WEFT_OK;
}

/* They leave as copies, since the arena may serve the next micro batch by then. */
static WeftStatus post_to_neighbour(Passage *p, const Flight *flight, int exchange, WeftError *error) {
    Block *outbox = &p->trainer->outbox;
    TRY(block_reserve(
        outbox, leaving_bytes(exchange_node(flight, exchange), flight->runner.program->replicas), error));
    TRY(post_side(p, flight, exchange, true, error));
    char *place = outbox->data;
    EACH (message, p->messages) {
        message->data = memcpy(place, message->data, message->bytes);
        place += message->bytes;
    }
    return WEFT_OK;
}

/* ---- Sections ---- */

/* The last micro batch has the trainer's own request, as it would without stages. */
static Flight *flight_of(const Passage *p, size_t index) {
    return &p->flights[(p->count - 1 - index) % p->n_flights];
}

static WeftStatus run_sections(const Passage *p, size_t index, int first, int end, WeftError *error) {
    const Flight *flight = flight_of(p, index);
    const WeftProgram *program = flight->runner.program;
    RunPosition position = {.part_stride = 1};
    if (has_optimizer(&program->options))
        position = position_of_part(p->trainer, program, index, p->count);
    position.first_task = flight->exchanges[first];
    position.end_task = flight->exchanges[end];
    bool has_work = first == SECTION_FORWARD;
    for (size_t i = position.first_task; i < position.end_task && !has_work; i++) {
        const LoweredTask *task = &flight->execution.plan->tasks.tasks.items[i];
        has_work = task->task.tiles &&
                   !(position.skips_update && task->node && task->node->placement.once_per_update);
    }
    *request_position(flight->runner.request) = position;
    return has_work ? weft_request_run(flight->runner.request, error) : WEFT_OK;
}

static WeftStatus receive_and_run(Passage *p, size_t index, int section, WeftError *error) {
    TRY(post_side(p, flight_of(p, index), section, false, error));
    TRY(deliver(p, error));
    return run_sections(p, index, section, section + 1, error);
}

static WeftStatus find_sections(Flight *flight, WeftError *error) {
    const TaskList *list = &flight->execution.plan->tasks;
    flight->n_sections = 0;
    for (size_t i = 0; i < list->tasks.count; i++)
        if (exchange_of(list->tasks.items[i].node))
            flight->exchanges[flight->n_sections++] = i;
    flight->exchanges[flight->n_sections] = list->tasks.count;
    return flight->n_sections && flight->exchanges[0] == 0
               ? WEFT_OK
               : error_set(error, WEFT_INVALID, "the trainer's request was planned before its stages were");
}

static WeftStatus go_forward(Passage *p, size_t index, WeftError *error) {
    Flight *flight = flight_of(p, index);
    const Runner *runner = &flight->runner;
    arena_free(&flight->copies);
    next_round(&p->cutter, &flight->round);
    TRY(feed_round(runner, p->batch, p->first_sample, flight->round, &flight->copies, error));
    p->first_sample += flight->round.size * takers_here(runner->program, flight->round);
    if (p->hooks->feed)
        TRY(p->hooks->feed(p->hooks->context, runner, flight->round, &flight->copies, error));
    TRY(request_place(runner->request, &flight->execution, error));
    TRY(find_sections(flight, error));
    TRY(receive_and_run(p, index, SECTION_FORWARD, error));
    return post_to_neighbour(p, flight, SECTION_BACKWARD, error);
}

static WeftStatus update(Passage *p, size_t index, WeftError *error) {
    const Flight *flight = flight_of(p, index);
    for (int section = SECTION_UPDATE; section < flight->n_sections; section++) {
        if (section > SECTION_UPDATE)
            TRY(post_side(p, flight, section, true, error));
        TRY(receive_and_run(p, index, section, error));
    }
    return WEFT_OK;
}

/* Without an update, what is left still has work: storing a spilled sum, or copying a result. */
static WeftStatus finish(Passage *p, size_t index, WeftError *error) {
    const Flight *flight = flight_of(p, index);
    bool trains = has_optimizer(&flight->runner.program->options);
    if (trains) {
        TRY(receive_and_run(p, index, SECTION_BACKWARD, error));
        TRY(post_to_neighbour(p, flight, SECTION_UPDATE, error));
    }
    TRY(trains && index + 1 == p->count
            ? update(p, index, error)
            : run_sections(p, index, trains ? SECTION_UPDATE : SECTION_BACKWARD, flight->n_sections, error));
    if (p->staging->own + 1 == p->staging->count)
        p->hooks->collect(p->hooks->context, &flight->runner, flight->round);
    return WEFT_OK;
}

/* ---- A batch ---- */

/* Replicas lay a variable out alike on every stage, sharded or not. */
static WeftStatus renew_copies(Passage *p, Variable *weight, WeftError *error) {
    Block *piece = &p->trainer->outbox;
    unsigned owner = lowest_stage(weight->writers);
    bool is_sent = owner == p->staging->own;
    StageSet others = is_sent ? weight->holders & ~weight->writers : weight->writers;
    size_t total = variable_local_bytes(weight);
    TRY(block_reserve(piece, MIN(total, COPIED_AT_ONCE), error));
    for (size_t first = 0; first < total; first += COPIED_AT_ONCE) {
        size_t bytes = MIN(total - first, COPIED_AT_ONCE);
        if (is_sent)
            TRY(variable_read_local(weight, first, bytes, piece->data, error));
        for (StageSet stages = others; stages; stages &= stages - 1)
            TRY(post(p, lowest_stage(stages), is_sent, piece->data, bytes, error));
        TRY(deliver(p, error));
        if (!is_sent)
            TRY(variable_write_local(weight, first, bytes, piece->data, error));
    }
    return WEFT_OK;
}

static WeftStatus fly(Passage *p, const Runner *runner, WeftError *error) {
    for (size_t i = 0; i < p->n_flights; i++) {
        WeftRequest **further = &p->trainer->further_requests[i];
        if (i && !*further)
            TRY(weft_request_new(runner->program, further, error));
        p->flights[i].runner = (Runner){runner->program, i ? *further : runner->request};
    }
    for (size_t begun = 0, finished = 0; finished < p->count;)
        TRY(begun < MIN(p->count, finished + p->n_flights) ? go_forward(p, begun++, error)
                                                           : finish(p, finished++, error));
    TRY(deliver(p, error));
    EACH (item, runner->program->variables->all) {
        Variable *variable = *item;
        if (has_optimizer(&runner->program->options) && variable->writers &&
            variable->writers != variable->holders && variable_is_here(variable))
            TRY(renew_copies(p, variable, error));
    }
    return WEFT_OK;
}

WeftStatus run_through_stages(WeftTrainer *trainer, const Runner *runner, const WeftBatch *batch,
                              const RoundHooks *hooks, WeftError *error) {
    SCOPED_ARENA(scratch);
    const Staging *staging = trainer->staging;
    Passage p = {trainer, staging, batch, hooks, cutter_for(trainer, batch->samples), .scratch = &scratch};
    p.count = count_rounds(trainer, batch->samples);
    p.n_flights =
        has_optimizer(&runner->program->options) ? MIN(batches_under_way(staging, staging->own), p.count) : 1;
    if (!(p.flights = ARENA_NEW(&scratch, Flight, p.n_flights)))
        return arena_error(&scratch, error);
    WeftStatus status = fly(&p, runner, error);
    for (Flight *flight = p.flights; flight < p.flights + p.n_flights; flight++) {
        arena_free(&flight->copies);
        if (flight->runner.request)
            request_end_sections(flight->runner.request);
    }
    return status;
}

void flights_free(WeftTrainer *trainer) {
    for (size_t i = 0; i < COUNT(trainer->further_requests); i++) {
        weft_request_free(trainer->further_requests[i]);
        trainer->further_requests[i] = NULL;
    }
    block_free(&trainer->outbox);
}
