/* Hugging Face's preprocessor_config.json. What its keys mean depends on a Python class, so a file is
 * followed only where all the classes that write those keys agree. */
#include "job/images/recipe.h"

#include <jansson.h>

enum { CONVNEXT_STRETCHES_FROM = 384 };

static bool is_set(json_t *value) {
    return value && !json_is_null(value) && !json_is_false(value);
}

static WeftStatus refuse_key(const char *key, WeftError *error) {
    return error_set(error, WEFT_UNSUPPORTED,
                     "weft cannot follow its \"%s\", so give --mean, --std and --crop", key);
}

/* N, [HEIGHT, WIDTH] or {"height": ..., "width": ...}. */
static bool read_sides(json_t *value, int sides[2]) {
    if (json_unpack(value, "i", &sides[0]) != 0)
        return json_unpack(value, "[ii!]", &sides[0], &sides[1]) == 0 ||
               json_unpack(value, "{si si}", "height", &sides[0], "width", &sides[1]) == 0;
    sides[1] = sides[0];
    return true;
}

static bool is_of_class(json_t *config, const char *family) {
    const char *name = "";
    json_unpack(config, "{s?s}", "feature_extractor_type", &name);
    json_unpack(config, "{s?s}", "image_processor_type", &name);
    return starts_with(name, family);
}

/* ConvNeXt and ResNet keep a share of the shorter side, but stretch large images. */
static WeftStatus read_share(json_t *config, int side, Recipe *r, WeftError *error) {
    double share = json_number_value(json_object_get(config, "crop_pct"));
    if (!is_of_class(config, "ConvNext") || side < 1 || side > UINT16_MAX || share < 0.1 || share > 1)
        return refuse_key("crop_pct", error);
    r->height = r->width = side;
    if (side < CONVNEXT_STRETCHES_FROM)
        r->resize = (int)(side / share);
    else
        r->stretch[0] = r->stretch[1] = side;
    return WEFT_OK;
}

static WeftStatus read_geometry(json_t *config, Recipe *r, WeftError *error) {
    json_t *size = json_object_get(config, "size"), *longest = NULL;
    bool crops = is_set(json_object_get(config, "do_center_crop"));
    int shorter = 0;
    json_unpack(size, "{si s?o}", "shortest_edge", &shorter, "longest_edge", &longest);
    if (is_set(longest))
        return refuse_key("longest_edge", error);
    if (is_set(json_object_get(config, "crop_pct")))
        return read_share(config, shorter ? shorter : (int)json_integer_value(size), r, error);

    /* In older files, one number is the shorter side for some classes and both sides for others. */
    if (json_is_integer(size) && crops && (is_of_class(config, "CLIP") || is_of_class(config, "ChineseCLIP")))
        shorter = (int)json_integer_value(size);
    else if (json_is_integer(size) && crops && !is_of_class(config, "DeiT") && !is_of_class(config, "Beit"))
        return refuse_key("size", error);
    if (shorter ? !crops : !read_sides(size, r->stretch))
        return refuse_key("size", error);
    r->resize = shorter;

    int crop[2] = {r->stretch[0], r->stretch[1]};
    if (crops && !read_sides(json_object_get(config, "crop_size"), crop))
        return refuse_key("crop_size", error);
    r->height = crop[0];
    r->width = crop[1];
    return WEFT_OK;
}

static WeftStatus read_channels(json_t *config, const char *key, double out[3], WeftError *error) {
    json_t *value = json_object_get(config, key);
    if (json_unpack(value, "[FFF!]", &out[0], &out[1], &out[2]) == 0)
        return WEFT_OK;
    if (json_unpack(value, "F", &out[0]) != 0 && json_unpack(value, "[F!]", &out[0]) != 0)
        return refuse_key(key, error);
    out[1] = out[2] = out[0];
    return WEFT_OK;
}

static WeftStatus read_values(json_t *config, Recipe *r, WeftError *error) {
    json_t *factor = json_object_get(config, "rescale_factor");
    r->white = json_is_false(json_object_get(config, "do_rescale")) ? 255
               : factor                                             ? 255 * json_number_value(factor)
                                                                    : 1;
    if (json_is_false(json_object_get(config, "do_normalize")))
        return WEFT_OK;
    TRY(read_channels(config, "image_mean", r->mean, error));
    return read_channels(config, "image_std", r->deviation, error);
}

static WeftStatus read_config(json_t *config, Recipe *r, WeftError *error) {
    static const char *const known_steps[] = {"do_resize",    "do_center_crop", "do_rescale",
                                              "do_normalize", "do_convert_rgb", "do_reduce_labels"};
    static const char *const other_steps[] = {"max_size",    "size_divisor",      "rescale_offset",
                                              "include_top", "keep_aspect_ratio", "use_square_size"};
    const char *key;
    json_t *value;
    json_object_foreach(config, key, value) {
        bool is_other = starts_with(key, "do_");
        for (size_t i = 0; i < COUNT(known_steps); i++)
            is_other &= !same_text(key, known_steps[i]);
        for (size_t i = 0; i < COUNT(other_steps); i++)
            is_other |= same_text(key, other_steps[i]);
        if (is_other && is_set(value))
            return refuse_key(key, error);
    }
    if (json_is_false(json_object_get(config, "do_resize")))
        return refuse_key("do_resize", error);
    if (is_of_class(config, "Levit")) /* it resizes to 8/7 of its "size" */
        return refuse_key("size", error);

    static const WeftImageFilter by_number[] = {
        [1] = WEFT_FILTER_LANCZOS, WEFT_FILTER_BILINEAR, WEFT_FILTER_BICUBIC};
    int number = 2; /* Pillow's */
    if (json_unpack(config, "{s?i}", "resample", &number) != 0 || number < 1 || number > 3)
        return refuse_key("resample", error);
    r->filter = by_number[number];
    r->floors_margin =
        is_set(json_object_get(config, "do_center_crop")) || is_set(json_object_get(config, "crop_pct"));
    TRY(read_geometry(config, r, error));
    return r->type == WEFT_UINT8 ? WEFT_OK : read_values(config, r, error);
}

WeftStatus read_processor(const char *path, Recipe *recipe, WeftError *error) {
    json_error_t fault;
    json_auto_t *config = json_load_file(path, 0, &fault);
    if (!config)
        return error_set(error, WEFT_INVALID, "%s, line %d: %s", path, fault.line, fault.text);
    return error_context(error, read_config(config, recipe, error), "%s", path);
}
