/* The flags that say how images are prepared. */
#include "images/images.h"

#include <math.h>
#include <stdlib.h>

static int64_t resize;
static const char *crop, *mean, *deviation;
static double white;
bool flips_images;

/* One number for all, or else `count` of them. */
static bool parse_numbers(const char *text, char separator, int count, double out[3]) {
    int given = 0;
    for (char *end; given < count; text = end + 1) {
        out[given] = strtod(text, &end);
        if (end == text || !isfinite(out[given++]) || (*end && *end != separator))
            return false;
        if (*end)
            continue;
        if (given == 1)
            out[1] = out[2] = out[0];
        return given == 1 || given == count;
    }
    return false;
}

static WeftStatus apply_flags(Recipe *recipe, WeftError *error) {
    double sides[3] = {recipe->height, recipe->width};
    if (crop && (!parse_numbers(crop, ',', 2, sides) || fmax(fabs(sides[0]), fabs(sides[1])) > INT32_MAX ||
                 sides[0] != floor(sides[0]) || sides[1] != floor(sides[1])))
        return error_set(error, WEFT_INVALID, "--crop takes N or HEIGHT,WIDTH in pixels, not '%s'", crop);
    if ((mean && !parse_numbers(mean, ',', recipe->channels, recipe->mean)) ||
        (deviation && !parse_numbers(deviation, ',', recipe->channels, recipe->deviation)))
        return error_set(error, WEFT_INVALID, "--mean and --std take one number%s",
                         recipe->channels == 3 ? ", or three as R,G,B" : ", since the model has one channel");
    recipe->height = (int)sides[0];
    recipe->width = (int)sides[1];
    recipe->resize = resize ? (int)resize : recipe->resize;
    recipe->white = flag_was_given("white") ? white : recipe->white;
    return recipe_check(recipe, error);
}

static char *list_channels(const Recipe *recipe, const double values[3]) {
    return recipe->channels == 1 ? format_text("%g", values[0])
                                 : format_text("%g,%g,%g", values[0], values[1], values[2]);
}

bool image_flag_was_given(void) {
    for (const Flag *flag = image_flags.flags; flag->name; flag++)
        if (flag_was_given(flag->name))
            return true;
    return false;
}

WeftStatus settle_recipe(WeftModel **model, const char *input, WeftError *error) {
    Recipe recipe;
    TRY(recipe_of(*model, input, &recipe, error));
    TRY(apply_flags(&recipe, error));
    AUTO_FREE char *means = list_channels(&recipe, recipe.mean);
    AUTO_FREE char *deviations = list_channels(&recipe, recipe.deviation);
    if (!has_recipe(*model) || image_flag_was_given())
        say("images are prepared as with --resize %d --crop %d,%d --white %g --mean %s --std %s",
            recipe.resize ? recipe.resize : MIN(recipe.height, recipe.width), recipe.height, recipe.width,
            recipe.white, means, deviations);
    return recipe_store(&recipe, model, error);
}

static WeftStatus configure(Session *session, WeftError *error) {
    ImageInput input;
    if (find_image_input(session->model, &session->inputs, &input))
        return settle_recipe(&session->model, input.name, error);
    if (image_flag_was_given() || flips_images)
        return error_set(error, WEFT_INVALID,
                         "a flag for images is given, but no --input is a JPEG, a PNG or a folder of them");
    return WEFT_OK;
}

const FlagGroup image_flags = {
    "Images",
    (const Flag[]){
        {"resize", FLAG_COUNT, &resize, "N", "scale the shorter side to N (default: to cover the crop)"},
        {"crop", FLAG_TEXT, &crop, "H,W", "take this much of the middle (default: the input's size, or 224)"},
        {"white", FLAG_NUMBER, &white, "X", "the value of a full pixel (default: 1, or 255 for bytes)"},
        {"mean", FLAG_TEXT, &mean, "R,G,B", "then subtract this (default: ImageNet's for colour, or else 0)"},
        {"std", FLAG_TEXT, &deviation, "R,G,B",
         "and divide by this (default: ImageNet's for colour, or else 1)"},
        {0},
    },
    .configure = configure,
};

WeftStatus name_classes_after_folder(Session *session, WeftError *error) {
    AUTO_TEXTS names = {0};
    ImageInput input;
    if (has_classes(session->model) || !find_image_input(session->model, &session->inputs, &input))
        return WEFT_OK;
    TRY(list_subfolders(input.path, &names, error));
    return error_context(error, store_classes(&names, &session->model, error), "%s", input.path);
}

/* The classes are stored before compiling, so that the trained model is saved with them. */
static WeftStatus configure_training(Session *session, WeftError *error) {
    if (flips_images && flag_was_given("no-shuffle"))
        return error_set(error, WEFT_INVALID,
                         "--flip draws with the shuffle, so it does not go with --no-shuffle");
    return name_classes_after_folder(session, error);
}

const FlagGroup augmentation_flags = {
    "Training on images",
    (const Flag[]){
        {"flip", FLAG_SWITCH, &flips_images, NULL, "mirror half of the images, anew in each epoch"}, {0}},
    .configure = configure_training,
};
