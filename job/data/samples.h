/* Parts of a data set, shuffled and read in batches. */
#pragma once

#include "job/words.h"

static inline int column_axis(const WeftDataset *dataset, size_t column) {
    return dataset->sample_axes ? dataset->sample_axes[column] : 0;
}

/* The column's shape for so many samples. */
WeftShape column_shape(const WeftDataset *dataset, size_t column, size_t count);

/* Tells the options where the samples lie. True if that is anywhere but along first axes, so that a program
 * must be compiled again. */
bool set_sample_axes(WeftOptions *options, const WeftDataset *dataset);

/* Says so if the `outcomes` of data that is cut into such batches depend on the cut, or are not seen not to.
 */
void note_mixing(const WeftSampleReport *report, const char *outcomes, size_t batch, WeftNotes notes);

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

/* How many of `count` samples the fraction `holdout` sets aside, and whether the one at `index` is among
 * them. */
size_t count_held_out(size_t count, double holdout);
bool is_held_out(size_t index, size_t count, double holdout);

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
