/* Samples that are read on demand and in any order, so that they need not fit in memory. */
#pragma once

#include "data/inputs.h"
#include <weft/train.h>

/* A source of samples. A kind of source embeds this as its first member. */
typedef struct Dataset {
    size_t count;
    WeftFeed *columns; /* one for each input: its name, type and shape, with a first axis of 1 and no data */
    size_t n_columns;

    /* Reads one column of the listed samples. `variation` seeds any augmentation; 0 asks for none. */
    WeftStatus (*read)(struct Dataset *self, size_t column, const size_t *samples, size_t count,
                       uint64_t variation, void *to, WeftError *error);
    void (*free)(struct Dataset *self);

    /* If set, it hears which samples will be read next, and may start on them. */
    void (*expect)(struct Dataset *self, const size_t *samples, size_t count, uint64_t variation);
} Dataset;

/* Opens what `inputs` name, as --input does, for the inputs of `program`. The caller owns `*out`. */
WeftStatus dataset_open(const WeftProgram *program, const Texts *inputs, Dataset **out, WeftError *error);
void dataset_free(Dataset *dataset);
size_t sample_bytes(const Dataset *dataset);

/* Part of a data set: all of it, or one side of a split. */
typedef struct {
    Dataset *dataset;
    size_t first, count;
    bool is_scattered; /* `first` and `count` are in a fixed random order, since files are often sorted */
} Samples;

static inline Samples all_samples(Dataset *dataset) {
    return (Samples){dataset, 0, dataset->count};
}

/* Tells data sets apart, by their shapes and up to 256 MiB of their contents. */
WeftStatus samples_fingerprint(const Samples *samples, uint32_t *out, WeftError *error);

/* The memory that batches are read into. A zeroed one is empty. */
typedef struct {
    WeftFeed *feeds;
    size_t n_feeds, capacity;
    size_t *indices;
} BatchBuffer;

/* Reads `count` samples from `first` on, in the order that `shuffle` seeds; 0 is their own order. */
WeftStatus read_batch(const Samples *samples, size_t first, size_t count, uint64_t shuffle,
                      BatchBuffer *buffer, WeftError *error);
void batch_buffer_free(BatchBuffer *buffer);

/* Announces the next read_batch(), as far as it lies within the samples. */
void expect_batch(const Samples *samples, size_t first, size_t count, uint64_t shuffle);

/* Adds all samples to `score`, `batch` at a time. */
WeftStatus score_samples(WeftTrainer *trainer, const Samples *samples, size_t batch, WeftScore *score,
                         WeftError *error);

/* Spreads the bits of a seed. */
uint64_t mix_bits(uint64_t x);
