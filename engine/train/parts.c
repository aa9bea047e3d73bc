#include "train/parts.h"

#include "compile/autodiff/optimizer/replicas.h"
#include "ir/numbers.h"

size_t weft_trainer_fixed_batch(const WeftTrainer *trainer) {
    EACH (port, weft_trainer_program(trainer)->inputs)
        if (declared_samples(&trainer->options.train, port))
            return (size_t)declared_samples(&trainer->options.train, port);
    return 0;
}

Cutter cutter_for(const WeftTrainer *trainer, size_t samples) {
    const WeftProgram *program = weft_trainer_program(trainer);
    size_t replicas = (size_t)program->global_replicas, rounds = weft_trainer_micro_batches(trainer);
    size_t unit = MAX(weft_trainer_fixed_batch(trainer), 1);
    size_t most = weft_trainer_fixed_batch(trainer) ? unit : CEIL_DIV(samples, replicas * rounds);
    return (Cutter){samples - samples % unit, unit, most, replicas};
}

bool next_round(Cutter *cutter, Round *round) {
    size_t units = cutter->left / cutter->unit;
    *round = units < cutter->replicas
                 ? (Round){cutter->unit, units}
                 : (Round){MIN(units / cutter->replicas * cutter->unit, cutter->most), cutter->replicas};
    cutter->left -= round->size * round->takers;
    return units > 0;
}

size_t count_parts(const WeftTrainer *trainer, size_t samples) {
    Cutter cutter = cutter_for(trainer, samples);
    size_t parts = 0;
    for (Round round; next_round(&cutter, &round);)
        parts += round.takers;
    return parts;
}

size_t count_rounds(const WeftTrainer *trainer, size_t samples) {
    Cutter cutter = cutter_for(trainer, samples);
    size_t rounds = 0;
    for (Round round; next_round(&cutter, &round);)
        rounds++;
    return rounds;
}

size_t takers_here(const WeftProgram *program, Round round) {
    size_t before = MIN(round.takers, (size_t)first_replica(program));
    return MIN(round.takers - before, (size_t)program->replicas);
}

void weft_trainer_share(const WeftTrainer *trainer, size_t samples, size_t *first, size_t *count) {
    const WeftProgram *program = weft_trainer_program(trainer);
    Cutter cutter = cutter_for(trainer, samples);
    *first = *count = 0;
    for (Round round; next_round(&cutter, &round);) {
        *first += round.size * MIN(round.takers, (size_t)first_replica(program));
        *count += round.size * takers_here(program, round);
    }
    if (*count == 0) { /* it still needs something to repeat */
        *first = 0;
        *count = MIN(cutter.unit, samples);
    }
}

/* ---- Feeding ---- */

WeftStatus check_batch(const WeftTrainer *trainer, const WeftBatch *batch, WeftError *error) {
    size_t unit = MAX(weft_trainer_fixed_batch(trainer), 1), first, rows;
    weft_trainer_share(trainer, batch->samples, &first, &rows);
    if (!weft_trainer_program(trainer)->train)
        return error_set(error, WEFT_INVALID, "the trainer has no loss");
    if (batch->samples == 0 || batch->samples % unit)
        return error_set(error, WEFT_INVALID,
                         "the model takes %zu samples at a time, so a batch cannot have %zu", unit,
                         batch->samples);
    for (const WeftFeed *feed = batch->feeds; feed < batch->feeds + batch->n_feeds; feed++) {
        const Shape *shape = &feed->tensor.shape;
        int axis = sample_axis_of(&trainer->options.train, feed->name);
        if (shape->rank <= axis || shape->rank > MAX_RANK || !shape_is_valid(shape) ||
            (axis >= 0 && (size_t)shape->dims[axis] != rows))
            return error_set(error, WEFT_INVALID, "axis %d of '%s' should count %zu samples", axis,
                             feed->name, rows);
    }
    return WEFT_OK;
}

static WeftStatus feed_input(const Runner *runner, const WeftFeed *feed, size_t first, Round round,
                             Arena *scratch, WeftError *error) {
    const WeftProgram *program = runner->program;
    size_t replicas = (size_t)program->replicas, takers = takers_here(program, round);
    int axis = sample_axis_of(&program->options.train, feed->name);
    Shape shape = feed->tensor.shape;

    /* The tensor is `outer` rows of `held` samples. One that has no samples is one, which all replicas
     * repeat. */
    size_t outer = (size_t)shape_product(&shape, 0, MAX(axis, 0)),
           held = axis < 0 ? 1 : (size_t)shape.dims[axis];
    size_t sample = (size_t)shape_product(&shape, axis + 1, shape.rank) * weft_type_size(feed->tensor.type);
    size_t run = axis < 0 ? sample : round.size * sample;
    if (axis >= 0)
        shape.dims[axis] = (int64_t)round.size;
    const char *all = feed->tensor.data;
    if (!all || (axis < 0 && replicas == 1))
        return feed_replicas(runner, feed->name, feed->tensor.type, shape, all, error);
    if (axis >= 0 && outer == 1 && takers == replicas)
        return feed_replicas(runner, feed->name, feed->tensor.type, shape, all + first * sample, error);

    char *copy = arena_alloc(scratch, replicas * outer, run);
    if (!copy)
        return arena_error(scratch, error);
    for (size_t replica = 0; replica < replicas; replica++) {
        size_t start = axis >= 0 && replica < takers ? first + replica * round.size : 0;
        for (size_t row = 0; row < outer; row++)
            copy_bytes(copy + (replica * outer + row) * run, all + (row * held + start) * sample, run);
    }
    return feed_replicas(runner, feed->name, feed->tensor.type, shape, copy, error);
}

WeftStatus feed_round(const Runner *runner, const WeftBatch *batch, size_t first, Round round, Arena *scratch,
                      WeftError *error) {
    for (size_t i = 0; i < batch->n_feeds; i++)
        TRY(feed_input(runner, &batch->feeds[i], first, round, scratch, error));
    return WEFT_OK;
}

double number_on(const Runner *runner, const char *result, size_t replica, size_t index, size_t count) {
    const WeftTensor *numbers = weft_request_output(runner->request, result);
    return load_double(numbers->type, numbers->data, replica * count + index);
}

/* ---- Whether it may be cut ---- */

WeftStatus trainer_survey(WeftTrainer *trainer, const WeftBatch *batch, const Survey **out,
                          WeftError *error) {
    const WeftProgram *program = weft_trainer_program(trainer);
    *out = &trainer->survey;
    if (trainer->is_surveyed)
        return WEFT_OK;
    trainer_make_room(trainer, NULL);
    TRY(survey_samples(program, &program->options.train, batch->feeds, batch->n_feeds, NULL, &trainer->survey,
                       error));
    trainer->is_surveyed = true;
    return WEFT_OK;
}

WeftStatus require_sound_cut(const Survey *survey, size_t samples, size_t parts, WeftError *error) {
    if (parts == 1 || !*survey->report.mixing || survey->crosses_replicas)
        return WEFT_OK;
    return error_set(error, WEFT_INVALID,
                     "a batch of %zu cannot be cut into %zu parts without changing the loss: %s", samples,
                     parts, survey->report.mixing);
}
