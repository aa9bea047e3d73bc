/* Cutting a batch. It is cut into rounds, in each of which the replicas of all processes take equally many
 * samples. What one replica takes in one round is a part. */
#pragma once

#include "train/trainer.h"

typedef struct {
    size_t size;   /* samples for each replica */
    size_t takers; /* the first so many replicas; the others repeat samples, with a share of 0 */
} Round;

typedef struct {
    size_t left, unit, most, replicas;
} Cutter;

Cutter cutter_for(const WeftTrainer *trainer, size_t samples);

/* False after the last. */
bool next_round(Cutter *cutter, Round *round);

size_t count_rounds(const WeftTrainer *trainer, size_t samples);
size_t count_parts(const WeftTrainer *trainer, size_t samples);

/* How many of the round's takers are replicas of this process. */
size_t takers_here(const WeftProgram *program, Round round);

WeftStatus check_batch(const WeftTrainer *trainer, const WeftBatch *batch, WeftError *error);

/* Gives the takers their samples, from this process's sample `first` on. Copies live in `scratch`. */
WeftStatus feed_round(const Runner *runner, const WeftBatch *batch, size_t first, Round round, Arena *scratch,
                      WeftError *error);

/* One number of a result that has `count` for each replica. */
double number_on(const Runner *runner, const char *result, size_t replica, size_t index, size_t count);

/* Follows the samples through the trainer's graph, the first time that it is asked. */
WeftStatus trainer_survey(WeftTrainer *trainer, const WeftBatch *batch, const Survey **out, WeftError *error);

/* Fails, naming the node, if the batch would be cut although that changes the loss. */
WeftStatus require_sound_cut(const Survey *survey, size_t samples, size_t parts, WeftError *error);
