/* From the bytes of a crop to one sample of a model's input. */
#include "job/images/resample.h"

#include <math.h>

static void normalise(const Recipe *recipe, const uint8_t *crop, bool is_flipped, float *sample) {
    size_t width = (size_t)recipe->width, area = (size_t)recipe->height * width;
    size_t channels = (size_t)recipe->channels;
    for (size_t c = 0; c < channels; c++) {
        float factor = (float)(recipe->white / 255 / recipe->deviation[c]);
        float offset = (float)(-recipe->mean[c] / recipe->deviation[c]);
        for (size_t row = 0; row < area; row += width)
            for (size_t x = 0; x < width; x++)
                sample[recipe->has_channels_last ? (row + x) * channels + c : c * area + row + x] =
                    (float)crop[(row + (is_flipped ? width - 1 - x : x)) * channels + c] * factor + offset;
    }
    for (size_t i = 0; recipe->type == WEFT_UINT8 && i < area * channels; i++)
        sample[i] = fminf(fmaxf(rintf(sample[i]), 0), 255);
}

WeftStatus read_image(const Recipe *recipe, const char *path, bool is_flipped, void *to, WeftError *error) {
    SCOPED_ARENA(scratch);
    uint8_t *crop;
    TRY(error_context(error, read_crop(&scratch, path, recipe, &crop, error), "cannot read the image %s",
                      path));
    WeftTensor sample = {.type = WEFT_FLOAT32, .shape = recipe_shape(recipe, 1)};
    if (!(sample.data = ARENA_NEW(&scratch, float, weft_tensor_elements(&sample))))
        return arena_error(&scratch, error);
    normalise(recipe, crop, is_flipped, sample.data);
    return weft_tensor_convert(&sample, &(WeftTensor){recipe->type, sample.shape, to}, error);
}
