/* From an image file to one sample: turned upright, resized, cropped and normalised. */
#include "frame/module.h"
#include "images/decoder.h"
#include "images/images.h"

#include <math.h>
#include <stddef.h>
#include <stdlib.h>

enum { LARGEST_FILE = 1 << 30 };

static const Decoder *decoder;

WeftStatus load_decoder(WeftError *error) {
    const void *found = decoder;
    if (!found)
        TRY(error_context(error, module_symbol("images/weft-images.so", "weft_decoder_1", &found, error),
                          "this weft cannot read images"));
    decoder = found;
    return WEFT_OK;
}

static WeftStatus decode_file(Bytes *bytes, Photo *photo, WeftError *error) {
    size_t size = bytes_size(bytes);
    if (size > LARGEST_FILE)
        return error_set(error, WEFT_INVALID, "it is larger than 1 GiB");
    AUTO_FREE uint8_t *file = allocate(size, 1);
    TRY(bytes_read(bytes, 0, size, file, error));
    return decoder->decode(file, size, photo) ? WEFT_OK
                                              : error_set(error, WEFT_INVALID, "%s", photo->problem);
}

static WeftStatus check_signature(const char *path, WeftError *error) {
    FILE *file = fopen(path, "re");
    if (!file)
        return error_errno(error, "cannot open %s", path);
    uint8_t start[SIGNATURE_BYTES];
    size_t size = fread(start, 1, sizeof start, file);
    fclose(file);
    return decoder->recognises(start, size)
               ? WEFT_OK
               : error_set(error, WEFT_INVALID, size ? "%s is neither a JPEG nor a PNG" : "%s is empty",
                           path);
}

WeftStatus check_images(const Texts *paths, WeftError *error) {
    size_t unreadable = 0;
    for (size_t i = 0; i < paths->count; i++)
        if (check_signature(paths->items[i], error) != WEFT_OK) {
            say("%s", error->message);
            unreadable++;
        }
    return unreadable ? error_set(error, WEFT_INVALID, "%zu of the %zu images cannot be read", unreadable,
                                  paths->count)
                      : WEFT_OK;
}

/* ---- Resampling ---- */

/* One axis of the upright picture, as a walk through the stored bytes. */
typedef struct {
    int length;
    ptrdiff_t first, step;
} Axis;

static Axis walk_along(int length, ptrdiff_t step, bool is_backwards) {
    return is_backwards ? (Axis){length, (length - 1) * step, -step} : (Axis){length, 0, step};
}

static void turn_upright(const Photo *photo, Axis *down, Axis *across) {
    int turn = photo->orientation;
    Axis columns = walk_along(photo->width, 3, turn == 2 || turn == 3 || turn == 7 || turn == 8);
    Axis rows = walk_along(photo->height, 3 * (ptrdiff_t)photo->width,
                           turn == 3 || turn == 4 || turn == 6 || turn == 7);
    *across = turn < 5 ? columns : rows;
    *down = turn < 5 ? rows : columns;
}

/* The source pixels that make each pixel of the crop. */
typedef struct {
    int count; /* for each */
    int *starts;
    float *weights; /* [crop][count] */
} Taps;

/* A triangle filter that widens when shrinking, so that fine detail does not alias: Pillow's "bilinear". */
static Taps find_taps(int length, double resized, int crop) {
    double scale = length / resized, reach = fmax(scale, 1), margin = rint((resized - crop) / 2);
    int count = (int)fmin(2 * ceil(reach) + 1, length);
    Taps taps = {count, allocate((size_t)crop, sizeof(int)),
                 allocate((size_t)crop * (size_t)count, sizeof(float))};
    for (int i = 0; i < crop; i++) {
        double centre = (margin + i + 0.5) * scale;
        float *weights = taps.weights + (size_t)i * (size_t)count, sum = 0;
        taps.starts[i] = (int)fmin(fmax(centre - reach + 0.5, 0), length - count);
        for (int k = 0; k < count; k++)
            sum += weights[k] = (float)fmax(0, 1 - fabs(taps.starts[i] + k + 0.5 - centre) / reach);
        for (int k = 0; k < count; k++)
            weights[k] /= sum;
    }
    return taps;
}

/* Pillow keeps bytes after each pass. Doing so too gives a model the pixels that it gets from Python. */
static void round_levels(float *levels, size_t count) {
    for (size_t i = 0; i < count; i++)
        levels[i] =
            (float)(int)(levels[i] + 0.5f); /* NOLINT(bugprone-incorrect-roundings): none is negative */
}

static void filter_row(const uint8_t *row, Axis across, const Taps *taps, int width, float *to) {
    for (int x = 0; x < width; x++, to += 3) {
        const uint8_t *pixel = row + across.first + taps->starts[x] * across.step;
        const float *weights = taps->weights + (size_t)x * (size_t)taps->count;
        for (int k = 0; k < taps->count; k++)
            for (int c = 0; c < 3; c++)
                to[c] += weights[k] * (float)pixel[k * across.step + c];
    }
}

/* [height][width][3], from 0 to 255. The caller frees it. */
static float *resample(const Photo *photo, const Recipe *recipe) {
    Axis down, across;
    turn_upright(photo, &down, &across);
    double scale = fmax(fmax((double)recipe->height / down.length, (double)recipe->width / across.length),
                        (double)recipe->resize / MIN(down.length, across.length));
    Taps ys = find_taps(down.length, floor(down.length * scale + 1e-6), recipe->height);
    Taps xs = find_taps(across.length, floor(across.length * scale + 1e-6), recipe->width);

    size_t line = 3 * (size_t)recipe->width;
    int top = ys.starts[0], n_rows = ys.starts[recipe->height - 1] + ys.count - top;
    AUTO_FREE float *rows = allocate((size_t)n_rows * line, sizeof *rows);
    for (int y = 0; y < n_rows; y++)
        filter_row(photo->rgb + down.first + (top + y) * down.step, across, &xs, recipe->width,
                   rows + y * line);
    round_levels(rows, (size_t)n_rows * line);
    float *crop = allocate((size_t)recipe->height * line, sizeof *crop);
    for (int y = 0; y < recipe->height; y++)
        for (int k = 0; k < ys.count; k++) {
            const float weight = ys.weights[y * ys.count + k], *row = rows + (ys.starts[y] - top + k) * line;
            for (size_t i = 0; i < line; i++)
                crop[y * line + i] += weight * row[i];
        }
    round_levels(crop, (size_t)recipe->height * line);
    free(xs.starts);
    free(xs.weights);
    free(ys.starts);
    free(ys.weights);
    return crop;
}

/* ---- Samples ---- */

static WeftStatus normalise(const Recipe *recipe, const float *crop, bool is_flipped, void *to,
                            WeftError *error) {
    size_t width = (size_t)recipe->width, area = (size_t)recipe->height * width,
           channels = (size_t)recipe->channels;
    AUTO_FREE float *sample = allocate(area * channels, sizeof *sample);
    for (size_t c = 0; c < channels; c++) {
        float factor = (float)(recipe->white / 255 / recipe->deviation[c]);
        float offset = (float)(-recipe->mean[c] / recipe->deviation[c]);
        for (size_t row = 0; row < area; row += width)
            for (size_t x = 0; x < width; x++) {
                const float *rgb = crop + 3 * (row + (is_flipped ? width - 1 - x : x));
                float value = channels == 3 ? rgb[c] : 0.299f * rgb[0] + 0.587f * rgb[1] + 0.114f * rgb[2];
                sample[recipe->has_channels_last ? (row + x) * channels + c : c * area + row + x] =
                    value * factor + offset;
            }
    }
    for (size_t i = 0; recipe->port->type == WEFT_UINT8 && i < area * channels; i++)
        sample[i] = fminf(fmaxf(rintf(sample[i]), 0), 255);
    WeftShape shape = recipe_shape(recipe, 1);
    return weft_tensor_convert(&(WeftTensor){WEFT_FLOAT32, shape, sample},
                               &(WeftTensor){recipe->port->type, shape, to}, error);
}

WeftStatus read_image(const Recipe *recipe, const char *path, bool is_flipped, void *to, WeftError *error) {
    Bytes *bytes = NULL;
    Photo photo = {0};
    WeftStatus status = bytes_open(path, &bytes, error);
    if (status == WEFT_OK)
        status = decode_file(bytes, &photo, error);
    bytes_free(bytes);
    AUTO_FREE float *crop = status == WEFT_OK ? resample(&photo, recipe) : NULL;
    free(photo.rgb);
    TRY(error_context(error, status, "cannot read the image %s", path));
    return normalise(recipe, crop, is_flipped, to, error);
}

WeftStatus images_as_array(const Recipe *recipe, const char *path, Array **out, WeftError *error) {
    AUTO_TEXTS paths = {0};
    TRY(load_decoder(error));
    TRY(list_images(path, &paths, &(size_t){0}, error));
    size_t count = paths.count == 1 ? (size_t)MAX(recipe->port->shape.dims[0], 1) : paths.count;
    TRY(array_new(path, out, error));
    Array *array = *out;
    array->type = recipe->port->type;
    array->shape = recipe_shape(recipe, count);
    TRY(bytes_temporary(&array->bytes, error));
    size_t size = array_row_elements(array) * weft_type_size(array->type);
    AUTO_FREE void *sample = allocate(size, 1);
    for (size_t i = 0; i < count; i++) {
        if (i < paths.count)
            TRY(read_image(recipe, paths.items[i], false, sample, error));
        TRY(bytes_append(array->bytes, sample, size, error));
    }
    return WEFT_OK;
}
