/* How images are prepared for a model. Its metadata has the last word: options and files only change that,
 * so what is saved is what was used. */
#pragma once

#include "job/words.h"

typedef struct {
    /* What the input declares. */
    WeftType type;
    int channels; /* 1 or 3 */
    bool has_channels_last;

    /* As in WeftImageOptions. */
    int resize, stretch[2];
    WeftImageFilter filter;
    int height, width;
    bool floors_margin; /* of the crop, as Hugging Face does; torchvision rounds a half to even */
    double white, mean[3], deviation[3];
} Recipe;

/* The input of that name; for NULL, the first with four axes. */
WeftStatus find_image_port(const WeftModel *model, const char *input, const WeftPort **out, WeftError *error);

/* Stores the recipe in the model, from its metadata or a file beside it, and `options`. */
WeftStatus settle_recipe(WeftModel **model, const char *input, const WeftImageOptions *options,
                         WeftPurpose purpose, WeftNotes notes, WeftError *error);

/* Stores that `input` takes the bytes of images of `shape` as they are. Does nothing if it takes no images.
 */
WeftStatus settle_raw_recipe(WeftModel **model, const char *input, const WeftShape *shape, WeftError *error);

/* The one that is stored. */
WeftStatus recipe_of(const WeftModel *model, const WeftPort *port, Recipe *out, WeftError *error);

WeftShape recipe_shape(const Recipe *recipe, size_t images);

/* "bilinear" and the like. The filter of an unknown name is WEFT_FILTER_DEFAULT. */
WeftImageFilter filter_named(const char *name);
const char *filter_choice(size_t index); /* those names, and NULL past the last */

/* Sets the steps from Hugging Face's file of this name (processor.c). */
#define PROCESSOR_FILE "preprocessor_config.json"
WeftStatus read_processor(const char *path, Recipe *recipe, WeftError *error);

/* Writes one sample, of the input's type (sample.c). Safe in any thread. */
WeftStatus read_image(const Recipe *recipe, const char *path, bool is_flipped, void *to, WeftError *error);
