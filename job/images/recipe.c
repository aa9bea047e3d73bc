#include "job/images/recipe.h"

#include "job/data/metadata.h"
#include <math.h>
#include <stdio.h>

#define RECIPE_KEY "weft.images"

/* Version 2 adds "stretch", "filter" and "floors_margin". It is written only for a recipe that needs them. */
enum { PLAIN_VERSION = 1, LATEST_VERSION = 2 };
enum { USUAL_SIDE = 224, LONGEST_SIDE = 1 << 14 };

static const char *const filter_names[] = {[WEFT_FILTER_BILINEAR] = "bilinear",
                                           [WEFT_FILTER_BICUBIC] = "bicubic",
                                           [WEFT_FILTER_LANCZOS] = "lanczos"};

const char *filter_choice(size_t index) {
    return index < COUNT(filter_names) - WEFT_FILTER_BILINEAR ? filter_names[WEFT_FILTER_BILINEAR + index]
                                                              : NULL;
}

WeftImageFilter filter_named(const char *name) {
    for (WeftImageFilter filter = WEFT_FILTER_BILINEAR; filter < COUNT(filter_names); filter++)
        if (same_text(name, filter_names[filter]))
            return filter;
    return WEFT_FILTER_DEFAULT;
}

/* ---- What the input declares ---- */

static bool has_channels_last(const WeftShape *shape) {
    const int64_t *dims = shape->dims;
    return dims[1] != 1 && dims[1] != 3 && (dims[3] == 1 || dims[3] == 3);
}

static int64_t channels_of(const WeftShape *shape) {
    return shape->dims[has_channels_last(shape) ? 3 : 1];
}

static const int64_t *sides_of(const WeftShape *shape) {
    return shape->dims + (has_channels_last(shape) ? 1 : 2);
}

WeftStatus find_image_port(const WeftModel *model, const char *input, const WeftPort **out,
                           WeftError *error) {
    const WeftPort *port;
    for (size_t i = 0; (port = weft_model_input(model, i)); i++)
        if (input ? same_text(port->name, input) : port->shape.rank == 4 && !port->has_default)
            break;
    if (!(*out = port))
        return error_set(error, WEFT_INVALID, "images need an input with four axes, and the model has none");
    int64_t channels = channels_of(&port->shape);
    if (port->shape.rank != 4 || (channels >= 0 && channels != 1 && channels != 3) ||
        (port->type != WEFT_UINT8 && !strstr(weft_type_name(port->type), "float")))
        return error_set(
            error, WEFT_INVALID,
            "input '%s' is %s, but images are floats or bytes on four axes, with 1 or 3 channels", port->name,
            port_label(port).text);
    return WEFT_OK;
}

/* Bytes as they are. A side that is free is left at -1. */
static Recipe raw_recipe(WeftType type, const WeftShape *shape) {
    return (Recipe){
        .type = type,
        .channels = channels_of(shape) == 1 ? 1 : 3,
        .has_channels_last = has_channels_last(shape),
        .filter = WEFT_FILTER_BILINEAR,
        .height = (int)MIN(sides_of(shape)[0], INT32_MAX),
        .width = (int)MIN(sides_of(shape)[1], INT32_MAX),
        .white = 255,
        .deviation = {1, 1, 1},
    };
}

WeftShape recipe_shape(const Recipe *r, size_t images) {
    return r->has_channels_last ? (WeftShape){4, {(int64_t)images, r->height, r->width, r->channels}}
                                : (WeftShape){4, {(int64_t)images, r->channels, r->height, r->width}};
}

static WeftStatus check_recipe(const Recipe *r, const WeftPort *port, WeftError *error) {
    const int sides[] = {r->resize, r->stretch[0], r->stretch[1], r->height - 1, r->width - 1};
    for (size_t i = 0; i < COUNT(sides); i++)
        if (sides[i] < 0 || sides[i] > LONGEST_SIDE)
            return error_set(error, WEFT_INVALID, "the sides of an image are from 1 to %d pixels",
                             LONGEST_SIDE);
    const int64_t *declared = sides_of(&port->shape);
    if ((declared[0] >= 0 && declared[0] != r->height) || (declared[1] >= 0 && declared[1] != r->width))
        return error_set(error, WEFT_INVALID, "a crop of %dx%d does not fit input '%s', which is %s",
                         r->height, r->width, port->name, port_label(port).text);
    if (r->resize && r->resize < MIN(r->height, r->width))
        return error_set(error, WEFT_INVALID, "a resize to %d is smaller than the crop of %dx%d", r->resize,
                         r->height, r->width);
    if ((r->stretch[0] || r->stretch[1]) && (r->stretch[0] < r->height || r->stretch[1] < r->width))
        return error_set(error, WEFT_INVALID, "a stretch to %dx%d is smaller than the crop of %dx%d",
                         r->stretch[0], r->stretch[1], r->height, r->width);
    if (r->filter == WEFT_FILTER_DEFAULT || r->filter >= COUNT(filter_names))
        return error_set(error, WEFT_INVALID, "the filter is bilinear, bicubic or lanczos");
    for (int c = 0; c < 3; c++)
        if (!(r->deviation[c] > 0 && r->white > 0 && isfinite(r->deviation[c] + r->white + r->mean[c])))
            return error_set(error, WEFT_INVALID, "white and the deviations must be above 0, and all finite");
    return WEFT_OK;
}

/* ---- Metadata ---- */

static WeftStatus load_recipe(const WeftModel *model, Recipe *r, WeftError *error) {
    json_auto_t *entry = NULL;
    TRY(read_entry(model, RECIPE_KEY, LATEST_VERSION, &entry, error));
    const char *filter = filter_names[WEFT_FILTER_BILINEAR];
    int floors_margin = false;
    if (json_unpack(entry, "{si s[ii] sF s[FFF] s[FFF] s?[ii] s?s s?b}", "resize", &r->resize, "crop",
                    &r->height, &r->width, "white", &r->white, "mean", &r->mean[0], &r->mean[1], &r->mean[2],
                    "std", &r->deviation[0], &r->deviation[1], &r->deviation[2], "stretch", &r->stretch[0],
                    &r->stretch[1], "filter", &filter, "floors_margin", &floors_margin) != 0)
        return error_set(error, WEFT_INVALID,
                         "the model's metadata " RECIPE_KEY " is missing, or lacks a field");
    r->filter = filter_named(filter);
    r->floors_margin = floors_margin;
    return WEFT_OK;
}

static WeftStatus store_recipe(const Recipe *r, WeftModel **model, WeftError *error) {
    json_t *entry = json_pack("{si s[ii] sf s[fff] s[fff]}", "resize", r->resize, "crop", r->height, r->width,
                              "white", r->white, "mean", r->mean[0], r->mean[1], r->mean[2], "std",
                              r->deviation[0], r->deviation[1], r->deviation[2]);
    bool is_plain = !r->stretch[0] && r->filter == WEFT_FILTER_BILINEAR && !r->floors_margin;
    if (!is_plain && json_object_update_new(entry, json_pack("{s[ii] ss sb}", "stretch", r->stretch[0],
                                                             r->stretch[1], "filter", filter_names[r->filter],
                                                             "floors_margin", r->floors_margin)) != 0) {
        json_decref(entry);
        return error_no_memory(error, 0);
    }
    return store_entry(model, RECIPE_KEY, is_plain ? PLAIN_VERSION : LATEST_VERSION, entry, error);
}

WeftStatus recipe_of(const WeftModel *model, const WeftPort *port, Recipe *out, WeftError *error) {
    *out = raw_recipe(port->type, &port->shape);
    TRY(load_recipe(model, out, error));
    return check_recipe(out, port, error);
}

WeftStatus settle_raw_recipe(WeftModel **model, const char *input, const WeftShape *shape, WeftError *error) {
    const WeftPort *port;
    if (find_image_port(*model, NULL, &port, NULL) != WEFT_OK || !same_text(port->name, input) ||
        shape->rank != 4 || (channels_of(shape) != 1 && channels_of(shape) != 3))
        return WEFT_OK;
    /* Arrays say nothing of how they were resized, so what the model knows of that stays. */
    Recipe recipe = raw_recipe(port->type, shape), stored;
    if (recipe_of(*model, port, &stored, NULL) == WEFT_OK && stored.height == recipe.height &&
        stored.width == recipe.width) {
        stored.white = recipe.white;
        memcpy(stored.mean, recipe.mean, sizeof stored.mean);
        memcpy(stored.deviation, recipe.deviation, sizeof stored.deviation);
        recipe = stored;
    }
    return check_recipe(&recipe, port, NULL) == WEFT_OK ? store_recipe(&recipe, model, error) : WEFT_OK;
}

/* ---- Settling ---- */

/* Most models of colour images have learned from ImageNet, and train best from its statistics. */
static void set_defaults(Recipe *r) {
    static const double mean[] = {0.485, 0.456, 0.406}, deviation[] = {0.229, 0.224, 0.225};
    r->height = r->height < 0 ? USUAL_SIDE : r->height;
    r->width = r->width < 0 ? USUAL_SIDE : r->width;
    r->white = r->type == WEFT_UINT8 ? 255 : 1;
    if (r->type != WEFT_UINT8 && r->channels == 3) {
        memcpy(r->mean, mean, sizeof mean);
        memcpy(r->deviation, deviation, sizeof deviation);
    }
}

/* A model that was trained on other values gives wrong answers, and nothing shows it. */
static WeftStatus refuse_guesses(const Recipe *r, const WeftImageOptions *o, WeftError *error) {
    bool knows_values = r->type == WEFT_UINT8 || (o->mean && o->deviation) ||
                        (r->channels == 1 && o->white && !o->mean && !o->deviation);
    if (!knows_values)
        return error_set(
            error, WEFT_INVALID,
            "the model does not say how its images are prepared, and no " PROCESSOR_FILE
            " lies beside it. Give the values that it was trained on:\n"
            "%s"
            "  from 0 to 1      --mean 0 --std 1\n"
            "  from -1 to 1     --mean 0.5 --std 0.5\n"
            "  from 0 to 255    --white 255 --mean 0 --std 1\n"
            "`weft edit` stores these flags in the model",
            r->channels == 3 ? "  ImageNet's       --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225\n" : "");
    if (MIN(r->height, r->width) < 0 && !o->crop[0] && !o->stretch[0])
        return error_set(error, WEFT_INVALID,
                         "the model does not say what size its images have: give --crop or --stretch");
    return WEFT_OK;
}

static void apply_options(Recipe *r, const WeftImageOptions *o, const WeftPort *port) {
    if (o->resize || o->stretch[0]) {
        r->resize = o->resize;
        memcpy(r->stretch, o->stretch, sizeof r->stretch);
    }
    if (o->stretch[0] && sides_of(&port->shape)[0] < 0)
        r->height = o->stretch[0];
    if (o->stretch[0] && sides_of(&port->shape)[1] < 0)
        r->width = o->stretch[1];
    if (o->crop[0]) {
        r->height = o->crop[0];
        r->width = o->crop[1];
    }
    r->filter = o->filter ? o->filter : r->filter;
    r->white = o->white ? o->white : r->white;
    for (int c = 0; c < 3; c++) {
        r->mean[c] = o->mean ? o->mean[c] : r->mean[c];
        r->deviation[c] = o->deviation ? o->deviation[c] : r->deviation[c];
    }
}

static Label channels_label(const Recipe *recipe, const double values[3]) {
    Label label;
    snprintf(label.text, sizeof label.text, recipe->channels == 1 ? "%g" : "%g,%g,%g", values[0], values[1],
             values[2]);
    return label;
}

static void describe(const Recipe *r, const char *file, WeftNotes notes) {
    char scaling[64];
    if (r->stretch[0])
        snprintf(scaling, sizeof scaling, "--stretch %d,%d", r->stretch[0], r->stretch[1]);
    else
        snprintf(scaling, sizeof scaling, "--resize %d", r->resize ? r->resize : MIN(r->height, r->width));
    bool names_filter = r->filter != WEFT_FILTER_BILINEAR;
    notes_say(notes, "%s%simages are prepared as with %s%s%s --crop %d,%d --white %g --mean %s --std %s",
              file ? file : "", file ? ": " : "", scaling, names_filter ? " --filter " : "",
              names_filter ? filter_names[r->filter] : "", r->height, r->width, r->white,
              channels_label(r, r->mean).text, channels_label(r, r->deviation).text);
}

WeftStatus settle_recipe(WeftModel **model, const char *input, const WeftImageOptions *options,
                         WeftPurpose purpose, WeftNotes notes, WeftError *error) {
    if (options->resize && options->stretch[0])
        return error_set(error, WEFT_INVALID, "give --resize or --stretch, not both");
    SCOPED_ARENA(scratch);
    const WeftPort *port;
    TRY(find_image_port(*model, input, &port, error));
    Recipe recipe = raw_recipe(port->type, &port->shape);
    bool is_stored = weft_model_metadata(*model, RECIPE_KEY);
    const char *file = NULL;
    TRY(is_stored ? load_recipe(*model, &recipe, error)
                  : find_beside_model(*model, PROCESSOR_FILE, &scratch, &file, error));

    /* Options that say enough stand in for a file that cannot be followed. */
    Recipe from_file = recipe;
    WeftStatus status = file ? read_processor(file, &from_file, error) : WEFT_OK;
    if (status != WEFT_OK && refuse_guesses(&recipe, options, NULL) != WEFT_OK)
        return status;
    if (status == WEFT_OK)
        recipe = from_file;
    else
        file = NULL;
    if (!is_stored && !file) {
        if (purpose != WEFT_FOR_TRAINING)
            TRY(refuse_guesses(&recipe, options, error));
        set_defaults(&recipe);
    }

    const double *triples[] = {options->mean, options->deviation};
    for (size_t i = 0; i < COUNT(triples) && recipe.channels == 1; i++)
        if (triples[i] && (triples[i][0] != triples[i][1] || triples[i][0] != triples[i][2]))
            return error_set(error, WEFT_INVALID,
                             "--mean and --std take one number, since the model has one channel");
    apply_options(&recipe, options, port);
    TRY(error_context(error, check_recipe(&recipe, port, error), "%s", file ? file : "preparing images"));
    const WeftModel *before = *model;
    TRY(store_recipe(&recipe, model, error));
    if (*model != before)
        describe(&recipe, file, notes);
    return WEFT_OK;
}
