/* Shuffling samples and reading them in batches. */
#include "job/data/samples.h"

#include <math.h>
#include <zlib.h>

WeftShape column_shape(const WeftDataset *dataset, size_t column, size_t count) {
    WeftShape shape = dataset->columns[column].tensor.shape;
    if (column_axis(dataset, column) != WEFT_NO_SAMPLE_AXIS)
        shape.dims[column_axis(dataset, column)] = (int64_t)count;
    return shape;
}

bool set_sample_axes(WeftOptions *options, const WeftDataset *dataset) {
    bool is_unusual = false;
    for (size_t i = 0; i < dataset->n_columns; i++) {
        if (column_axis(dataset, i) == 0)
            continue;
        weft_options_set_sample_axis(options, dataset->columns[i].name, column_axis(dataset, i));
        is_unusual = true;
    }
    return is_unusual;
}

void note_mixing(const WeftSampleReport *report, const char *outcomes, size_t batch, WeftNotes notes) {
    if (report->is_seen_to_mix)
        notes_say(notes, "the %s are for batches of %zu, since %s", outcomes, batch, report->mixing);
    else if (*report->mixing)
        notes_say(notes, "the %s may depend on the batch, here %zu, since %s", outcomes, batch,
                  report->mixing);
}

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
static size_t permute(size_t index, size_t count, uint64_t seed, bool backwards) {
    int half = 1;
    while ((uint64_t)1 << 2 * half < count)
        half++;
    uint64_t mask = ((uint64_t)1 << half) - 1;
    do {
        for (uint64_t i = 0; i < 8; i++) {
            uint64_t high = index >> half, low = index & mask, round = backwards ? 7 - i : i;
            uint64_t noise = mix_bits(seed ^ mix_bits((backwards ? high : low) << 3 | round)) & mask;
            index = backwards ? (low ^ noise) << half | high : low << half | (high ^ noise);
        }
    } while (index >= count);
    return index;
}

enum { SCATTERING_SEED = 1 };

size_t count_held_out(size_t count, double holdout) {
    return (size_t)lround(holdout * (double)count);
}

bool is_held_out(size_t index, size_t count, double holdout) {
    return index < count &&
           permute(index, count, SCATTERING_SEED, true) >= count - count_held_out(count, holdout);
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
        size_t copies = column_axis(dataset, i) == WEFT_NO_SAMPLE_AXIS ? 1 : count;
        if (!(feeds[i].tensor.data = arena_alloc(arena, copies, weft_tensor_bytes(&feeds[i].tensor))))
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
        size_t index =
            samples->first + (shuffle ? permute(first + i, samples->count, shuffle, false) : first + i);
        to[i] =
            samples->is_scattered ? permute(index, samples->dataset->count, SCATTERING_SEED, false) : index;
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

/* Of the buffer's first `count` indices. */
static WeftStatus read_column(WeftDataset *dataset, size_t column, size_t count, uint64_t variation,
                              BatchBuffer *buffer, WeftError *error) {
    WeftTensor *tensor = &buffer->feeds[column].tensor;
    tensor->shape = column_shape(dataset, column, count);
    return dataset->read(dataset, column, buffer->indices, count, variation, tensor, error);
}

static WeftStatus read_columns(WeftDataset *dataset, size_t count, uint64_t variation, BatchBuffer *buffer,
                               WeftError *error) {
    for (size_t i = 0; i < dataset->n_columns; i++)
        TRY(read_column(dataset, i, count, variation, buffer, error));
    return WEFT_OK;
}

WeftStatus read_batch(const Samples *samples, size_t first, size_t count, uint64_t shuffle,
                      BatchBuffer *buffer, WeftError *error) {
    TRY(reserve(buffer, samples->dataset, count, error));
    list_samples(samples, first, count, shuffle, buffer->indices);
    return read_columns(samples->dataset, count, shuffle, buffer, error);
}

WeftStatus read_padded(const Samples *samples, size_t first, size_t count, size_t padded, BatchBuffer *buffer,
                       WeftError *error) {
    TRY(reserve(buffer, samples->dataset, padded, error));
    list_samples(samples, first, count, 0, buffer->indices);
    for (size_t i = count; i < padded; i++)
        buffer->indices[i] = buffer->indices[0];
    return read_columns(samples->dataset, padded, 0, buffer, error);
}

/* This runs before every step, so it takes four numbers at a time. Only what is not finite, times 0, is not
 * 0. */
bool batch_has_nans(const WeftBatch *batch) {
    typedef float Four __attribute__((vector_size(16), aligned(4), may_alias));
    Four zeros = {0};
    int32_t found __attribute__((vector_size(16))) = {0};
    for (const WeftFeed *feed = batch->feeds; feed < batch->feeds + batch->n_feeds; feed++) {
        const float *numbers = feed->tensor.data;
        size_t count = feed->tensor.type == WEFT_FLOAT32 ? weft_tensor_elements(&feed->tensor) : 0, i = 0;
        for (; i + 4 <= count; i += 4)
            found |= *(const Four *)(numbers + i) * zeros != zeros;
        for (; i < count; i++)
            found[0] |= !isfinite(numbers[i]);
    }
    return found[0] | found[1] | found[2] | found[3];
}

/* ---- Fingerprints ---- */

enum { RUN_BYTES = 1 << 18, MOST_RUNS = 1024 };

static uLong add_tensor(uLong crc, const WeftTensor *tensor) {
    if (tensor->type != WEFT_STRING)
        return crc32_z(crc, tensor->data, weft_tensor_bytes(tensor));
    const char *const *texts = tensor->data;
    for (size_t i = 0; i < weft_tensor_elements(tensor); i++)
        crc = crc32_z(crc, (const Bytef *)texts[i], strlen(texts[i]) + 1);
    return crc;
}

WeftStatus samples_fingerprint(const Samples *samples, uint32_t *out, WeftError *error) {
    SCOPED_BUFFER(buffer);
    size_t bytes = sample_bytes(samples->dataset);
    size_t run = RUN_BYTES / MAX(bytes, 1) + 1, stride = MAX(run, samples->count / MOST_RUNS);
    uLong crc = crc32_z(0, (const Bytef *)&bytes, sizeof bytes);
    for (size_t first = 0; first < samples->count; first += stride) {
        TRY(read_batch(samples, first, MIN(run, samples->count - first), 0, &buffer, error));
        for (const WeftFeed *feed = buffer.feeds; feed < buffer.feeds + buffer.n_feeds; feed++)
            if (feed->tensor.type != WEFT_STRING)
                crc = add_tensor(crc, &feed->tensor);
    }
    *out = (uint32_t)crc;
    return WEFT_OK;
}

/* The column that is only sampled, or `n_columns`. */
static size_t bulk_column(const WeftDataset *dataset, const char *target) {
    size_t bulk = dataset->n_columns, most = 0;
    for (size_t i = 0; i < dataset->n_columns; i++) {
        size_t bytes = weft_tensor_bytes(&dataset->columns[i].tensor);
        if (bytes > most && !same_text(dataset->columns[i].name, target)) {
            bulk = i;
            most = bytes;
        }
    }
    return bulk;
}

WeftStatus dataset_fingerprint(WeftDataset *dataset, const char *target, uint32_t *out, WeftError *error) {
    SCOPED_BUFFER(buffer);
    uint64_t own = sample_bytes(dataset);
    size_t run = RUN_BYTES / MAX(own, 1) + 1, bulk = bulk_column(dataset, target);
    size_t stride = MAX(dataset->count / run / MOST_RUNS, 1);
    if (dataset->identify)
        TRY(dataset->identify(dataset, &own, error));
    uLong crc = crc32_z(0, (const Bytef *)&own, sizeof own);
    Samples all = all_samples(dataset);
    for (size_t first = 0; first < dataset->count && !dataset->identify; first += run) {
        size_t count = MIN(run, dataset->count - first);
        TRY(reserve(&buffer, dataset, count, error));
        list_samples(&all, first, count, 0, buffer.indices);
        for (size_t i = 0; i < dataset->n_columns; i++) {
            if (i == bulk && first / run % stride)
                continue;
            TRY(read_column(dataset, i, count, 0, &buffer, error));
            crc = add_tensor(crc, &buffer.feeds[i].tensor);
        }
    }
    *out = (uint32_t)crc;
    return WEFT_OK;
}
