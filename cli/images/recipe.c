/* How images are prepared for a model: what its input declares, and what its metadata adds. */
#include "images/images.h"

#define RECIPE_KEY "weft.images"

enum { USUAL_SIDE = 224, LONGEST_SIDE = 1 << 14 };

static WeftStatus find_port(const WeftModel *model, const char *input, Recipe *recipe, WeftError *error) {
    const WeftPort *port;
    for (size_t i = 0; (port = weft_model_input(model, i)); i++)
        if (input ? same_text(port->name, input) : port->shape.rank == 4 && !port->has_default)
            break;
    if (!port)
        return error_set(error, WEFT_INVALID, "images need an input with four axes, and the model has none");
    const int64_t *dims = port->shape.dims;
    recipe->port = port;
    recipe->has_channels_last = dims[1] != 1 && dims[1] != 3 && (dims[3] == 1 || dims[3] == 3);
    int64_t channels = dims[recipe->has_channels_last ? 3 : 1];
    recipe->channels = channels == 1 ? 1 : 3;
    if (port->shape.rank != 4 || (channels >= 0 && channels != recipe->channels) ||
        (port->type != WEFT_UINT8 && !strstr(weft_type_name(port->type), "float")))
        return error_set(
            error, WEFT_INVALID,
            "input '%s' is %s, but images are floats or bytes on four axes, with 1 or 3 channels", port->name,
            port_label(port).text);
    return WEFT_OK;
}

static const int64_t *declared_sides(const Recipe *recipe) {
    return recipe->port->shape.dims + (recipe->has_channels_last ? 1 : 2);
}

/* Most models of colour images have learned from ImageNet, and expect its statistics. */
static void set_defaults(Recipe *recipe) {
    static const double mean[] = {0.485, 0.456, 0.406}, deviation[] = {0.229, 0.224, 0.225};
    const int64_t *sides = declared_sides(recipe);
    bool is_bytes = recipe->port->type == WEFT_UINT8, is_usual = !is_bytes && recipe->channels == 3;
    recipe->height = sides[0] < 0 ? USUAL_SIDE : (int)MIN(sides[0], INT32_MAX);
    recipe->width = sides[1] < 0 ? USUAL_SIDE : (int)MIN(sides[1], INT32_MAX);
    recipe->white = is_bytes ? 255 : 1;
    for (int c = 0; c < 3; c++) {
        recipe->mean[c] = is_usual ? mean[c] : 0;
        recipe->deviation[c] = is_usual ? deviation[c] : 1;
    }
}

WeftStatus recipe_check(const Recipe *r, WeftError *error) {
    const int64_t *sides = declared_sides(r);
    if (MIN(r->height, r->width) < 1 || r->resize < 0 ||
        MAX(MAX(r->height, r->width), r->resize) > LONGEST_SIDE)
        return error_set(error, WEFT_INVALID, "the sides of an image are from 1 to %d pixels", LONGEST_SIDE);
    if ((sides[0] >= 0 && sides[0] != r->height) || (sides[1] >= 0 && sides[1] != r->width))
        return error_set(error, WEFT_INVALID, "a crop of %dx%d does not fit input '%s', which is %s",
                         r->height, r->width, r->port->name, port_label(r->port).text);
    if (r->resize && r->resize < MIN(r->height, r->width))
        return error_set(error, WEFT_INVALID, "a resize to %d is smaller than the crop of %dx%d", r->resize,
                         r->height, r->width);
    if (!(r->deviation[0] > 0 && r->deviation[1] > 0 && r->deviation[2] > 0 && r->white > 0))
        return error_set(error, WEFT_INVALID, "white and the deviations must be above 0");
    return WEFT_OK;
}

bool has_recipe(const WeftModel *model) {
    return weft_model_metadata(model, RECIPE_KEY);
}

WeftStatus recipe_of(const WeftModel *model, const char *input, Recipe *r, WeftError *error) {
    json_auto_t *entry = NULL;
    *r = (Recipe){0};
    TRY(find_port(model, input, r, error));
    set_defaults(r);
    TRY(read_entry(model, RECIPE_KEY, &entry, error));
    if (entry && json_unpack(entry, "{si s[ii] sF s[FFF] s[FFF]}", "resize", &r->resize, "crop", &r->height,
                             &r->width, "white", &r->white, "mean", &r->mean[0], &r->mean[1], &r->mean[2],
                             "std", &r->deviation[0], &r->deviation[1], &r->deviation[2]) != 0)
        return error_set(error, WEFT_INVALID, "the model's metadata " RECIPE_KEY " lacks a field");
    return WEFT_OK;
}

WeftStatus recipe_store(const Recipe *r, WeftModel **model, WeftError *error) {
    return store_entry(model, RECIPE_KEY,
                       json_pack("{si s[ii] sf s[fff] s[fff]}", "resize", r->resize, "crop", r->height,
                                 r->width, "white", r->white, "mean", r->mean[0], r->mean[1], r->mean[2],
                                 "std", r->deviation[0], r->deviation[1], r->deviation[2]),
                       error);
}

WeftShape recipe_shape(const Recipe *r, size_t images) {
    return r->has_channels_last ? (WeftShape){4, {(int64_t)images, r->height, r->width, r->channels}}
                                : (WeftShape){4, {(int64_t)images, r->channels, r->height, r->width}};
}
