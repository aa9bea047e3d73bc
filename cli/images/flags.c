/* The flags that say how images are prepared. */
#include "images/images.h"

#include "job/images/recipe.h"
#include <math.h>
#include <stdlib.h>

static int64_t resize;
static const char *stretch, *filter, *crop, *mean, *deviation;
static double white;
static bool flips;

/* One number for all, or else `count` of them. */
static bool parse_numbers(const char *text, int count, double out[3]) {
    int given = 0;
    for (char *end; given < count; text = end + 1) {
        out[given] = strtod(text, &end);
        if (end == text || !isfinite(out[given++]) || (*end && *end != ','))
            return false;
        if (*end)
            continue;
        if (given == 1)
            out[1] = out[2] = out[0];
        return given == 1 || given == count;
    }
    return false;
}

static WeftStatus parse_sides(const char *flag, const char *text, int out[2], WeftError *error) {
    double sides[3] = {0};
    bool is_valid = !text || parse_numbers(text, 2, sides);
    for (int i = 0; text && is_valid && i < 2; i++) {
        is_valid = sides[i] >= 1 && sides[i] <= INT32_MAX && sides[i] == floor(sides[i]);
        out[i] = is_valid ? (int)sides[i] : 0;
    }
    return is_valid ? WEFT_OK
                    : error_set(error, WEFT_INVALID, "--%s takes N or HEIGHT,WIDTH in pixels, not '%s'", flag,
                                text);
}

WeftStatus image_options_from_flags(WeftImageOptions *out, WeftError *error) {
    static double means[3], deviations[3];
    *out = (WeftImageOptions){
        .resize = (int)resize,
        .filter = filter_named(filter),
        .white = white,
        .mean = mean ? means : NULL,
        .deviation = deviation ? deviations : NULL,
        .flips = flips,
    };
    TRY(parse_sides("stretch", stretch, out->stretch, error));
    TRY(parse_sides("crop", crop, out->crop, error));
    if (filter && !out->filter)
        return error_set(error, WEFT_INVALID, "--filter takes bilinear, bicubic or lanczos, not '%s'",
                         filter);
    if (flag_was_given("white") && white == 0)
        return error_set(error, WEFT_INVALID, "--white must be above 0");
    if ((mean && !parse_numbers(mean, 3, means)) || (deviation && !parse_numbers(deviation, 3, deviations)))
        return error_set(error, WEFT_INVALID, "--mean and --std take one number, or three as R,G,B");
    return WEFT_OK;
}

bool image_flag_was_given(void) {
    for (const Flag *flag = image_flags.flags; flag->name; flag++)
        if (flag_was_given(flag->name))
            return true;
    return false;
}

bool has_image_input(const Session *session) {
    for (size_t i = 0; i < session->inputs.count; i++)
        if (is_image_input(session->model, session->inputs.items[i], &(ImageInput){0}))
            return true;
    return false;
}

static WeftStatus configure(Session *session, WeftError *error) {
    if ((image_flag_was_given() || flips) && !has_image_input(session))
        return error_set(error, WEFT_INVALID,
                         "a flag for images is given, but no --input is an image or a folder of them");
    if (flips && flag_was_given("no-shuffle"))
        return error_set(error, WEFT_INVALID,
                         "--flip draws with the shuffle, so it does not go with --no-shuffle");
    return image_options_from_flags(&session->data.images, error);
}

const FlagGroup image_flags = {
    "Images (by default as the model, or a preprocessor_config.json beside it, says)",
    (const Flag[]){
        {"resize", FLAG_COUNT, &resize, "N", "scale the shorter side to N (default: to cover the crop)"},
        {"stretch", FLAG_TEXT, &stretch, "H,W", "or scale both sides to these"},
        {"filter", FLAG_TEXT, &filter, "NAME", "for scaling, by default the first of",
         .choice = filter_choice},
        {"crop", FLAG_TEXT, &crop, "H,W", "take this much of the middle (default: the input's size)"},
        {"white", FLAG_NUMBER, &white, "X", "the value of a full pixel (default: 1, or 255 for bytes)"},
        {"mean", FLAG_TEXT, &mean, "R,G,B",
         "then subtract this (default in training: ImageNet's for colour, or 0)"},
        {"std", FLAG_TEXT, &deviation, "R,G,B",
         "and divide by this (default in training: ImageNet's for colour, or 1)"},
        {0},
    },
    .configure = configure,
};

const FlagGroup augmentation_flags = {
    "Training on images",
    (const Flag[]){{"flip", FLAG_SWITCH, &flips, NULL, "mirror half of the images, anew in each epoch"}, {0}},
};
