/* Rounding weights to 8 bits, 4 bits and float16. */
#include "quantize/quantizer.h"

#include <math.h>

/* Without VNNI, ONNX Runtime adds two products of a byte and a weight in 16 bits: 2 * 255 * 64 fits. */
enum { SAFE_LEVEL = 64, FULL_LEVEL = 127 };
enum { TOP_NIBBLE = 15 };

#define SMALLEST_STEP 0x1p-60f /* times that of an activation, it is still no denormal */

/* A weight with a row for each channel. */
typedef struct {
    float *numbers;
    size_t channels, depth;
} Rows;

static bool is_stored_by_channels(const Layer *layer) {
    return reads_channels_first(layer) != layer->weights.items->is_transposed;
}

static void *transposed(Arena *arena, const void *from, size_t rows, size_t columns, size_t size) {
    enum { STRIP = 16 }; /* rows at a time, so that writes fill their cache lines */
    char *to = arena_alloc(arena, rows * columns, size);
    for (size_t first = 0; to && first < rows; first += STRIP)
        for (size_t j = 0; j < columns; j++)
            for (size_t i = first; i < MIN(first + STRIP, rows); i++)
                if (size == sizeof(float))
                    ((float *)to)[j * rows + i] = ((const float *)from)[i * columns + j];
                else
                    to[j * rows + i] = ((const char *)from)[i * columns + j];
    return to;
}

/* No `numbers` after a failure. */
static Rows read_rows(Rewriter *r, const Layer *layer, Arena *arena) {
    const Value *floats = layer->weights.items->floats;
    size_t channels = (size_t)value_dim(floats, is_stored_by_channels(layer) ? 0 : 1);
    Rows rows = {read_floats(r, &((Making *)r->context)->q->constants, floats, arena), channels,
                 (size_t)value_elements(floats) / channels};
    if (rows.numbers && !is_stored_by_channels(layer))
        builder_has(r->b,
                    (rows.numbers = transposed(arena, rows.numbers, rows.depth, channels, sizeof(float))));
    return rows;
}

static Hash key_of(const Layer *layer, int levels) {
    return hash_word(hash_word(layer->weights.items->floats->key, is_stored_by_channels(layer)),
                     (uint64_t)levels);
}

static void remember(Rewriter *r, Hash key, const void *made, size_t size) {
    Making *m = r->context;
    const void *copy = arena_copy(m->arena, made, size);
    builder_has(r->b, copy && map_store(m->arena, &m->made, key, copy));
}

/* ---- 8 bits, symmetric, with a scale for each channel ---- */

/* Lookups add nothing up, and depthwise kernels widen first. */
static int top_level(const WeftQuantizer *q, const Layer *layer) {
    const Value *floats = layer->weights.items->floats;
    int64_t groups = attr_int(layer->node, "group", 1);
    bool is_depthwise = groups > 1 && groups == value_dim(floats, 0) && value_dim(floats, 1) == 1;
    bool is_only_looked_up = layer->kind == LAYER_TABLE && !map_find(&q->multiplied, floats->key);
    return q->settings.uses_full_range || is_depthwise || is_only_looked_up ? FULL_LEVEL : SAFE_LEVEL;
}

/* Neighbouring pixels are alike, so what counts most is the sum of a window's errors. While that is above
 * half a step, the weight that came nearest to being rounded the other way is. */
static void balance_window(const float *window, size_t count, float step, int top, int8_t *levels) {
    float sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += window[i] / step - (float)levels[i];
    int sign = sum > 0 ? 1 : -1;
    for (int moves = (int)(fabsf(sum) + 0.5f); moves > 0; moves--) {
        size_t best = count;
        float largest = 0;
        for (size_t i = 0; i < count; i++) {
            float error = (window[i] / step - (float)levels[i]) * (float)sign;
            if (error > largest && levels[i] * sign < top) {
                largest = error;
                best = i;
            }
        }
        if (best < count)
            levels[best] = (int8_t)(levels[best] + sign);
    }
}

static size_t window_of(const Layer *layer) {
    const Shape *shape = &layer->weights.items->floats->shape;
    return (size_t)shape_product(shape, 2, shape->rank);
}

/* Gives the step. */
static float round_row(const float *row, size_t count, size_t window, int top, float least_step,
                       int8_t *levels) {
    float peak = 0;
    for (size_t i = 0; i < count; i++)
        peak = MAX(peak, fabsf(row[i]));
    float step = fmaxf(fmaxf(peak / (float)top, least_step), SMALLEST_STEP);
    for (size_t i = 0; i < count; i++)
        levels[i] = (int8_t)(row[i] / step + copysignf(0.5f, row[i]));
    for (size_t first = 0; window > 1 && first < count; first += window)
        balance_window(row + first, window, step, top, levels + first);
    return step;
}

static Bytes round_to_bytes(Rewriter *r, const Layer *layer, bool channels_first, const float *least_steps) {
    SCOPED_ARENA(scratch);
    Making *m = r->context;
    const LayerWeight *weight = layer->weights.items;
    Rows rows = read_rows(r, layer, &scratch);
    int8_t *levels = ARENA_NEW(&scratch, int8_t, rows.channels * rows.depth);
    int8_t *zeros = ARENA_NEW(&scratch, int8_t, rows.channels);
    float *steps = ARENA_NEW(m->arena, float, rows.channels);
    if (!builder_has(r->b, levels && zeros && steps))
        return (Bytes){"", "", ""};
    int top = top_level(m->q, layer);
    for (size_t c = 0; c < rows.channels; c++)
        steps[c] = round_row(rows.numbers + c * rows.depth, rows.depth, window_of(layer), top,
                             least_steps ? least_steps[c] : 0, levels + c * rows.depth);
    Shape shape = weight->floats->shape, by_channel = SHAPE((int64_t)rows.channels);
    if (channels_first != is_stored_by_channels(layer))
        SWAP(shape.dims[0], shape.dims[1]);
    if (!channels_first)
        builder_has(r->b, (levels = transposed(&scratch, levels, rows.channels, rows.depth, 1)));
    Bytes bytes = {.steps = steps, .channels = (int64_t)rows.channels, .has_channels_first = channels_first};
    bytes.levels = add_tensor(r, weight->name, "int8", (Tensor){WEFT_INT8, shape, levels});
    bytes.scales = add_tensor(r, weight->name, "scale", (Tensor){WEFT_FLOAT32, by_channel, steps});
    bytes.zeros = add_tensor(r, weight->name, "zero_point", (Tensor){WEFT_INT8, by_channel, zeros});
    return bytes;
}

static bool has_steps_of(const Bytes *bytes, const float *least_steps) {
    for (int64_t c = 0; least_steps && c < bytes->channels; c++)
        if (bytes->steps[c] < least_steps[c])
            return false;
    return true;
}

Bytes store_bytes(Rewriter *r, const Layer *layer, bool channels_first, const float *least_steps) {
    Making *m = r->context;
    Hash key = key_of(layer, top_level(m->q, layer));
    const Bytes *earlier = builder_failed(r->b) ? NULL : map_find(&m->made, key);
    bool is_shared = earlier && has_steps_of(earlier, least_steps);
    Bytes bytes = is_shared ? *earlier : round_to_bytes(r, layer, channels_first, least_steps);
    if (!earlier)
        remember(r, key, &bytes, sizeof bytes);
    if (bytes.has_channels_first != channels_first)
        bytes.levels = ADD_NODE(r, "Transpose", bytes.levels);
    return bytes;
}

void correct_bias(Rewriter *r, const Layer *layer, const Bytes *bytes, float *bias) {
    SCOPED_ARENA(scratch);
    Rows rows = read_rows(r, layer, &scratch);
    int8_t *levels = ARENA_NEW(&scratch, int8_t, rows.depth);
    if (!builder_has(r->b, levels) || layer->n_summed == 0)
        return;
    int top = top_level(((Making *)r->context)->q, layer);
    size_t window = window_of(layer), in_group = rows.channels / (size_t)attr_int(layer->node, "group", 1);
    for (size_t c = 0; c < rows.channels; c++) {
        const float *row = rows.numbers + c * rows.depth;
        const double *sums = layer->input_sums + c / in_group * (rows.depth / window);
        float step = round_row(row, rows.depth, window, top, bytes->steps[c], levels);
        double added = 0;
        for (size_t first = 0; first < rows.depth; first += window, sums++)
            for (size_t i = first; i < first + window; i++)
                added += *sums * ((float)levels[i] * step - row[i]);
        bias[c] -= (float)(added / layer->n_summed);
    }
}

/* ---- 4 bits, with a scale and a zero point for each block ---- */

static int nibble_of(float number, float per_step, int zero) {
    float level = number * per_step + (float)zero + 0.5f;
    return (int)MIN(MAX(level, 0), TOP_NIBBLE);
}

/* Tries ranges that clip the block's extremes more and more, each with the scale that then fits best. */
static Levels round_block(const float *block, size_t count, uint8_t *packed) {
    float low = 0, high = 0, best_per_step = 0;
    for (size_t i = 0; i < count; i++) {
        low = MIN(low, block[i]);
        high = MAX(high, block[i]);
    }
    float width = high / TOP_NIBBLE - low / TOP_NIBBLE;
    Levels best = {0, width > SMALLEST_STEP ? (uint8_t)lrintf(-low / width) : 0};
    double best_gain = 0;
    for (int percent = 104; percent >= 84 && width > SMALLEST_STEP; percent -= 4) {
        float per_step = 100 / (width * (float)percent), along = 0;
        int squares = 0;
        for (size_t i = 0; i < count; i++) {
            int level = nibble_of(block[i], per_step, best.zero) - best.zero;
            along += block[i] * (float)level;
            squares += level * level;
        }
        double gain = (double)along * along / MAX(squares, 1); /* what it takes off the squared error */
        if (gain > best_gain) {
            best_gain = gain;
            best_per_step = per_step;
            best.step = along / (float)squares;
        }
    }
    for (size_t i = 0; i < count; i++)
        packed[i / 2] |= (uint8_t)(nibble_of(block[i], best_per_step, best.zero) << i % 2 * 4);
    return best;
}

Nibbles store_nibbles(Rewriter *r, const Layer *layer) {
    SCOPED_ARENA(scratch);
    Making *m = r->context;
    const Nibbles *earlier = map_find(&m->made, key_of(layer, TOP_NIBBLE));
    if (earlier)
        return *earlier;
    Rows rows = read_rows(r, layer, &scratch);
    size_t block = (size_t)m->q->settings.block, blocks = CEIL_DIV(rows.depth, block),
           pairs = CEIL_DIV(blocks, 2);
    uint8_t *levels = ARENA_NEW(&scratch, uint8_t, rows.channels * blocks * block / 2);
    uint8_t *zeros = ARENA_NEW(&scratch, uint8_t, rows.channels * pairs);
    float *steps = ARENA_NEW(&scratch, float, rows.channels *blocks);
    if (!builder_has(r->b, levels && zeros && steps))
        return (Nibbles){"", "", ""};
    for (size_t c = 0; c < rows.channels; c++)
        for (size_t k = 0, at = c * blocks; k < blocks; k++, at++) {
            Levels chosen = round_block(rows.numbers + c * rows.depth + k * block,
                                        MIN(block, rows.depth - k * block), levels + at * block / 2);
            steps[at] = chosen.step;
            zeros[c * pairs + k / 2] |= (uint8_t)(chosen.zero << k % 2 * 4);
        }
    const char *name = layer->weights.items->name;
    Nibbles made = {.channels = (int64_t)rows.channels, .depth = (int64_t)rows.depth};
    Shape shape = SHAPE(made.channels, (int64_t)blocks, (int64_t)block / 2);
    made.levels = add_tensor(r, name, "int4", (Tensor){WEFT_UINT8, shape, levels});
    made.scales =
        add_tensor(r, name, "scale", (Tensor){WEFT_FLOAT32, SHAPE(made.channels * (int64_t)blocks), steps});
    made.zeros =
        add_tensor(r, name, "zero_point", (Tensor){WEFT_UINT8, SHAPE(made.channels * (int64_t)pairs), zeros});
    remember(r, key_of(layer, TOP_NIBBLE), &made, sizeof made);
    return made;
}

/* ---- Float16 ---- */

const char *store_halves(Rewriter *r, const LayerWeight *weight) {
    SCOPED_ARENA(scratch);
    Making *m = r->context;
    const char *name = map_find(&m->made, weight->floats->key);
    if (!name) {
        Tensor floats = {WEFT_FLOAT32, weight->floats->shape,
                         read_floats(r, &m->q->constants, weight->floats, &scratch)};
        Tensor halves = {WEFT_FLOAT16, floats.shape, arena_alloc(&scratch, weft_tensor_elements(&floats), 2)};
        if (!builder_has(r->b, halves.data) || weft_tensor_convert(&floats, &halves, &r->b->error) != WEFT_OK)
            return "";
        name = add_tensor(r, weight->name, "float16", halves);
        builder_has(r->b, map_store(m->arena, &m->made, weight->floats->key, name));
    }
    return weight->is_transposed ? ADD_NODE(r, "Transpose", name) : name;
}
