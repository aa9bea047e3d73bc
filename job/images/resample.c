/* libvips can resize too, but its filters and its shortcut for JPEG give other pixels than Pillow's, which
 * are those that published models have learned from. Pillow filters across and then down, in fixed point, and
 * rounds to bytes after each pass. Here the file's rows pass through the same two filters as they are
 * decoded, and only the small result is turned upright. */
#include "job/images/resample.h"

#include "job/images/decoder.h"
#include <math.h>

enum { FRACTION_BITS = 22 };

/* ---- Filters ---- */

static double sinc(double x) {
    return x == 0 ? 1 : sin(M_PI * x) / (M_PI * x);
}

static int radius_of(WeftImageFilter filter) {
    return filter == WEFT_FILTER_BILINEAR ? 1 : filter == WEFT_FILTER_BICUBIC ? 2 : 3;
}

static double weigh(WeftImageFilter filter, double distance) {
    double x = fabs(distance);
    if (x >= radius_of(filter))
        return 0;
    if (filter == WEFT_FILTER_BICUBIC) /* Keys's, with a = -1/2 */
        return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : (((x - 5) * x + 8) * x - 4) * -0.5;
    return filter == WEFT_FILTER_BILINEAR ? 1 - x : sinc(x) * sinc(x / 3);
}

/* One axis of the upright picture. */
typedef struct {
    int length, crop;
    double resized;
    bool is_reversed; /* in the file */

    /* For each pixel of the crop, in the file's direction: which pixels make it, and by how much. */
    struct Taps {
        int first, count;
        int32_t *weights;
    } * taps;
    int most_taps;
} Axis;

/* The filter widens when shrinking, so that fine detail does not alias. */
static bool find_taps(Arena *arena, const Recipe *recipe, Axis *axis) {
    WeftImageFilter filter = recipe->filter;
    double scale = axis->length / axis->resized, width = fmax(scale, 1), reach = radius_of(filter) * width;
    double spare = (axis->resized - axis->crop) / 2,
           margin = recipe->floors_margin ? floor(spare) : rint(spare);
    if (!(axis->taps = ARENA_NEW(arena, struct Taps, (size_t)axis->crop)))
        return false;
    for (int i = 0; i < axis->crop; i++) {
        double centre = (margin + i + 0.5) * scale, sum = 0;
        int first = (int)fmax(centre - reach + 0.5, 0),
            count = (int)fmin(centre + reach + 0.5, axis->length) - first;
        int32_t *weights = ARENA_NEW(arena, int32_t, (size_t)count);
        if (!weights)
            return false;
        for (int k = 0; k < count; k++)
            sum += weigh(filter, (first + k - centre + 0.5) / width);
        for (int k = 0; k < count; k++)
            weights[axis->is_reversed ? count - 1 - k : k] = (int32_t)lround(
                weigh(filter, (first + k - centre + 0.5) / width) / sum * (1 << FRACTION_BITS));
        axis->taps[axis->is_reversed ? axis->crop - 1 - i : i] =
            (struct Taps){.first = axis->is_reversed ? axis->length - first - count : first,
                          .count = count,
                          .weights = weights};
        axis->most_taps = MAX(axis->most_taps, count);
    }
    return true;
}

/* ---- The two passes ---- */

typedef struct {
    Axis along, between; /* the file's rows */
    bool is_transposed;  /* its rows are the picture's columns, so the pass between them comes first */
    size_t channels;
    size_t line;   /* the bytes of a row as it enters the pass between rows */
    uint8_t *row;  /* as wide as the file */
    uint8_t *ring; /* the last `between.most_taps` lines */
    int32_t *sums; /* of one line */
    uint8_t *crop; /* still in the file's orientation */
} Scaler;

static uint8_t to_byte(int32_t sum) {
    sum = (sum + (1 << (FRACTION_BITS - 1))) >> FRACTION_BITS;
    return (uint8_t)MIN(MAX(sum, 0), 255);
}

static void filter_along(const Scaler *s, const uint8_t *row, uint8_t *to) {
    for (const struct Taps *taps = s->along.taps; taps < s->along.taps + s->along.crop; taps++) {
        const uint8_t *pixel = row + (size_t)taps->first * s->channels;
        int32_t sums[3] = {0};
        for (int k = 0; s->channels == 1 && k < taps->count; k++)
            sums[0] += taps->weights[k] * pixel[k];
        for (int k = 0; s->channels == 3 && k < taps->count; k++, pixel += 3) {
            sums[0] += taps->weights[k] * pixel[0];
            sums[1] += taps->weights[k] * pixel[1];
            sums[2] += taps->weights[k] * pixel[2];
        }
        for (size_t c = 0; c < s->channels; c++)
            *to++ = to_byte(sums[c]);
    }
}

static uint8_t *line_of(const Scaler *s, int y) {
    return s->ring + (size_t)(y % s->between.most_taps) * s->line;
}

static void add_scaled(int32_t *restrict sums, const uint8_t *restrict line, int32_t weight, size_t count) {
    for (size_t i = 0; i < count; i++)
        sums[i] += weight * line[i];
}

static void filter_between(const Scaler *s, const struct Taps *taps, uint8_t *to) {
    memset(s->sums, 0, s->line * sizeof *s->sums);
    for (int k = 0; k < taps->count; k++)
        add_scaled(s->sums, line_of(s, taps->first + k), taps->weights[k], s->line);
    for (size_t i = 0; i < s->line; i++)
        to[i] = to_byte(s->sums[i]);
}

/* Rows outside the crop are read too, so that a truncated file is refused whatever the crop. */
static WeftStatus scale_rows(const Scaler *s, Photo *photo, WeftError *error) {
    const struct Taps *next = s->between.taps, *end = next + s->between.crop;
    uint8_t *to = s->crop;
    for (int y = 0; y < photo->height; y++) {
        TRY(photo_read_row(photo, y, (int)s->channels, s->is_transposed ? line_of(s, y) : s->row, error));
        if (!s->is_transposed && next < end && y >= next->first)
            filter_along(s, s->row, line_of(s, y));
        for (; next < end && next->first + next->count == y + 1; next++) {
            filter_between(s, next, s->is_transposed ? s->row : to);
            if (s->is_transposed)
                filter_along(s, s->row, to);
            to += (size_t)s->along.crop * s->channels;
        }
    }
    return WEFT_OK;
}

/* ---- Geometry ---- */

static void size_axes(const Recipe *p, Axis *down, Axis *across) {
    down->crop = p->height;
    across->crop = p->width;
    double scale = fmax(fmax((double)p->height / down->length, (double)p->width / across->length),
                        (double)p->resize / MIN(down->length, across->length));
    down->resized = p->stretch[0] ? p->stretch[0] : floor(down->length * scale + 1e-6);
    across->resized = p->stretch[0] ? p->stretch[1] : floor(across->length * scale + 1e-6);
}

static void turn_upright(const Scaler *s, uint8_t *to) {
    size_t rows = (size_t)s->between.crop, columns = (size_t)s->along.crop;
    const uint8_t *from = s->crop;
    for (size_t y = 0; y < rows; y++)
        for (size_t x = 0; x < columns; x++) {
            size_t row = s->between.is_reversed ? rows - 1 - y : y;
            size_t column = s->along.is_reversed ? columns - 1 - x : x;
            size_t place = s->is_transposed ? column * rows + row : row * columns + column;
            for (size_t c = 0; c < s->channels; c++)
                to[place * s->channels + c] = *from++;
        }
}

WeftStatus read_crop(Arena *arena, const char *path, const Recipe *recipe, uint8_t **out, WeftError *error) {
    __attribute__((cleanup(photo_close))) Photo photo;
    TRY(photo_open(path, &photo, error));
    int turn = photo.orientation;
    Scaler s = {
        .along = {.length = photo.width, .is_reversed = turn == 2 || turn == 3 || turn == 7 || turn == 8},
        .between = {.length = photo.height, .is_reversed = turn == 3 || turn == 4 || turn == 6 || turn == 7},
        .is_transposed = turn >= 5,
        .channels = (size_t)recipe->channels,
    };
    size_axes(recipe, s.is_transposed ? &s.along : &s.between, s.is_transposed ? &s.between : &s.along);
    s.line = (size_t)(s.is_transposed ? photo.width : s.along.crop) * s.channels;
    size_t area = (size_t)recipe->height * (size_t)recipe->width;
    if (!find_taps(arena, recipe, &s.along) || !find_taps(arena, recipe, &s.between) ||
        !(s.row = arena_alloc(arena, (size_t)photo.width, s.channels)) ||
        !(s.ring = arena_alloc(arena, (size_t)s.between.most_taps, s.line)) ||
        !(s.sums = ARENA_NEW(arena, int32_t, s.line)) || !(s.crop = arena_alloc(arena, area, s.channels)) ||
        !(*out = arena_alloc(arena, area, s.channels)))
        return arena_error(arena, error);
    TRY(scale_rows(&s, &photo, error));
    turn_upright(&s, *out);
    return WEFT_OK;
}
