/* Shuffling samples and reading them in batches. */
#include "job/data/samples.h"

#include <zlib.h>

size_t sample_bytes(const WeftDataset *dataset) {
    size_t bytes = 0;
    for (size_t i = 0; i < dataset->n_columns; i++)
        bytes += weft_tensor_bytes(&dataset->columns[i].tensor);
    return bytes;
}

uint64_t mix_bits(uint64_t x) {
    x = (x + 0x9e3779b97f4a7c15) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 31) * 0x94d049bb133111eb;
    return x ^ x >> 29;
}

/* A permutation of 0 .. count - 1 that needs no table, so that a job resumes anywhere: a Feistel network over
 * the next power of four, applied until the result is in range. */
static size_t permuted(size_t index, size_t count, uint64_t seed) {
    int half = 1;
    while ((uint64_t)1 << 2 * half < count)
        half++;
    uint64_t mask = ((uint64_t)1 << half) - 1;
    do {
        for (uint64_t round = 0; round < 8; round++)
            index = (index & mask) << half |
                    ((index >> half) ^ (mix_bits(seed ^ mix_bits((index & mask) << 3 | round)) & mask));
    } while (index >= count);
    return index;
}

static WeftStatus reserve(BatchBuffer *buffer, const WeftDataset *dataset, size_t count, WeftError *error) {
    if (buffer->feeds && count <= buffer->capacity)
        return WEFT_OK;
    batch_buffer_free(buffer);
    Arena *arena = &buffer->arena;
    WeftFeed *feeds = ARENA_NEW(arena, WeftFeed, dataset->n_columns);
    if (!feeds || !(buffer->indices = ARENA_NEW(arena, size_t, count)))
        return arena_error(arena, error);
    for (size_t i = 0; i < dataset->n_columns; i++) {
        feeds[i] = dataset->columns[i];
        if (!(feeds[i].tensor.data = arena_alloc(arena, count, weft_tensor_bytes(&feeds[i].tensor))))
            return arena_error(arena, error);
    }
    buffer->feeds = feeds;
    buffer->n_feeds = dataset->n_columns;
    buffer->capacity = count;
    return WEFT_OK;
}

void batch_buffer_free(BatchBuffer *buffer) {
    arena_free(&buffer->arena);
    *buffer = (BatchBuffer){0};
}

static void list_samples(const Samples *samples, size_t first, size_t count, uint64_t shuffle, size_t *to) {
    for (size_t i = 0; i < count; i++) {
        size_t index = samples->first + (shuffle ? permuted(first + i, samples->count, shuffle) : first + i);
        to[i] = samples->is_scattered ? permuted(index, samples->dataset->count, 1) : index;
    }
}

void expect_batch(const Samples *samples, size_t first, size_t count, uint64_t shuffle) {
    if (!samples->dataset->expect || first >= samples->count)
        return;
    count = MIN(count, samples->count - first);
    SCOPED_ARENA(scratch);
    size_t *indices = ARENA_NEW(&scratch, size_t, count);
    if (!indices)
        return;
    list_samples(samples, first, count, shuffle, indices);
    samples->dataset->expect(samples->dataset, indices, count, shuffle);
}

WeftStatus read_batch(const Samples *samples, size_t first, size_t count, uint64_t shuffle,
                      BatchBuffer *buffer, WeftError *error) {
    WeftDataset *dataset = samples->dataset;
    TRY(reserve(buffer, dataset, count, error));
    list_samples(samples, first, count, shuffle, buffer->indices);
    for (size_t i = 0; i < dataset->n_columns; i++) {
        WeftTensor *tensor = &buffer->feeds[i].tensor;
        tensor->shape = dataset->columns[i].tensor.shape;
        tensor->shape.dims[0] = (int64_t)count;
        TRY(dataset->read(dataset, i, buffer->indices, count, shuffle, tensor, error));
    }
    return WEFT_OK;
}

WeftStatus samples_fingerprint(const Samples *samples, uint32_t *out, WeftError *error) {
    SCOPED_BUFFER(buffer);
    size_t bytes = sample_bytes(samples->dataset);
    size_t run = (1 << 18) / MAX(bytes, 1) + 1, stride = MAX(run, samples->count / 1024);
    uLong crc = crc32_z(0, (const Bytef *)&bytes, sizeof bytes);
    for (size_t first = 0; first < samples->count; first += stride) {
        TRY(read_batch(samples, first, MIN(run, samples->count - first), 0, &buffer, error));
        for (const WeftFeed *feed = buffer.feeds; feed < buffer.feeds + buffer.n_feeds; feed++)
            if (feed->tensor.type != WEFT_STRING)
                crc = crc32_z(crc, feed->tensor.data, weft_tensor_bytes(&feed->tensor));
    }
    *out = (uint32_t)crc;
    return WEFT_OK;
}

WeftStatus score_samples(WeftTrainer *trainer, const Samples *samples, size_t batch, WeftScore *score,
                         WeftError *error) {
    SCOPED_BUFFER(buffer);
    size_t usable = samples->count - samples->count % MAX(weft_trainer_fixed_batch(trainer), 1);
    for (size_t first = 0; first < usable; first += batch) {
        size_t count = MIN(batch, usable - first), skipped, own;
        weft_trainer_share(trainer, count, &skipped, &own);
        TRY(read_batch(samples, first + skipped, own, 0, &buffer, error));
        expect_batch(samples, first + count + skipped, own, 0);
        TRY(weft_trainer_evaluate(trainer, &(WeftBatch){buffer.feeds, buffer.n_feeds, count}, score, error));
    }
    return WEFT_OK;
}
