/* Parts of a data set, shuffled and read in batches. */
#pragma once

#include "job/words.h"

size_t sample_bytes(const WeftDataset *dataset);

/* Part of a data set: all of it, or one side of a split. */
typedef struct {
    WeftDataset *dataset;
    size_t first, count;
    bool is_scattered; /* `first` and `count` are in a fixed random order, since files are often sorted */
} Samples;

static inline Samples all_samples(WeftDataset *dataset) {
    return (Samples){dataset, 0, dataset->count};
}

/* Tells data sets apart, by their shapes and up to 256 MiB of their rows. Checkpoints of format 1 have this.
 */
WeftStatus samples_fingerprint(const Samples *samples, uint32_t *out, WeftError *error);

/* The same, with all labels: of the columns, only the largest that is not `target` is not read whole. */
WeftStatus dataset_fingerprint(WeftDataset *dataset, const char *target, uint32_t *out, WeftError *error);

/* The memory that batches are read into. A zeroed one is empty. */
typedef struct {
    Arena arena;
    WeftFeed *feeds;
    size_t n_feeds, capacity;
    size_t *indices;
} BatchBuffer;

/* Reads `count` samples from `first` on, in the order that `shuffle` seeds; 0 is their own order. */
WeftStatus read_batch(const Samples *samples, size_t first, size_t count, uint64_t shuffle,
                      BatchBuffer *buffer, WeftError *error);
WeftStatus batch_buffer_reserve(BatchBuffer *buffer, const WeftDataset *dataset, size_t count,
                                WeftError *error);
void batch_buffer_free(BatchBuffer *buffer);
#define SCOPED_BUFFER(name) __attribute__((cleanup(batch_buffer_free))) BatchBuffer name = {0}

/* Announces the next read_batch(), as far as it lies within the samples. */
void expect_batch(const Samples *samples, size_t first, size_t count, uint64_t shuffle);

/* Reads `count` samples from `first` on, and fills up to `padded` with repeats of the first of them. */
WeftStatus read_padded(const Samples *samples, size_t first, size_t count, size_t padded, BatchBuffer *buffer,
                       WeftError *error);

/* Whether a float32 feed has a NaN or an infinity. */
bool batch_has_nans(const WeftBatch *batch);

/* Spreads the bits of a seed. */
uint64_t mix_bits(uint64_t x);
