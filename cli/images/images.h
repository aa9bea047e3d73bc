/* JPEG and PNG files as a model's input. A model's metadata says how they are prepared and what its classes
 * are called; flags and folders only change the metadata, so what is saved is what was used. */
#pragma once

#include "frame/session.h"

/* ---- flags.c ---- */

extern const FlagGroup image_flags;        /* after input_flags */
extern const FlagGroup augmentation_flags; /* --flip */
extern bool flips_images;

bool image_flag_was_given(void);

/* Stores in the model how to prepare images for `input` (NULL: the first of rank 4): as the flags say, or
 * else as it did, or else by default. */
WeftStatus settle_recipe(WeftModel **model, const char *input, WeftError *error);

/* If an input is a folder of images and the model does not name its classes, the subfolders do. */
WeftStatus name_classes_after_folder(Session *session, WeftError *error);

/* ---- files.c ---- */

/* An --input that names an image or a folder of them. */
typedef struct {
    size_t index;     /* among the inputs */
    const char *name; /* of the model's input, if it was stated */
    const char *path;
} ImageInput;

bool is_image_name(const char *path);

/* Finds the first. */
bool find_image_input(const WeftModel *model, const Texts *inputs, ImageInput *out);

/* Adds the image `path`, or those at any depth in the folder `path`, in the order of their names. Hidden
 * files are passed over, and other files are counted in `*others`. */
WeftStatus list_images(const char *path, Texts *images, size_t *others, WeftError *error);
WeftStatus list_subfolders(const char *path, Texts *names, WeftError *error);

/* ---- recipe.c ---- */

typedef struct {
    const WeftPort *port;
    int channels; /* 1 or 3 */
    bool has_channels_last;
    int resize; /* of the shorter side; 0: just enough to cover the crop */
    int height, width;
    double white, mean[3], deviation[3];
} Recipe;

WeftStatus recipe_of(const WeftModel *model, const char *input, Recipe *r, WeftError *error);
WeftStatus recipe_check(const Recipe *recipe, WeftError *error);
WeftStatus recipe_store(const Recipe *recipe, WeftModel **model, WeftError *error);
bool has_recipe(const WeftModel *model);
WeftShape recipe_shape(const Recipe *recipe, size_t images);

/* ---- classes.c ---- */

bool has_classes(const WeftModel *model);

/* Adds nothing if the model does not name them. */
WeftStatus read_classes(const WeftModel *model, Texts *names, WeftError *error);

/* Fails if the first output declares another number. With no names, it removes them. */
WeftStatus store_classes(const Texts *names, WeftModel **model, WeftError *error);

/* Our entries of a model's metadata are JSON objects with a version. `*out` is NULL if there is none. */
WeftStatus read_entry(const WeftModel *model, const char *key, json_t **out, WeftError *error);

/* Replaces `*model`, and releases `entry`. NULL removes it. */
WeftStatus store_entry(WeftModel **model, const char *key, json_t *entry, WeftError *error);

/* ---- pixels.c ---- */

/* Loads the module. Call it once, before any thread reads an image. */
WeftStatus load_decoder(WeftError *error);

/* Names every file that does not even begin as an image, so that a long job is not the one to find them. */
WeftStatus check_images(const Texts *paths, WeftError *error);

/* Writes one sample, of the port's type. Safe in any thread. */
WeftStatus read_image(const Recipe *recipe, const char *path, bool is_flipped, void *to, WeftError *error);

/* All the images of `input` as one array. A single one is repeated to fill a fixed batch. */
WeftStatus images_as_array(const Recipe *recipe, const char *path, Array **out, WeftError *error);

/* ---- top.c ---- */

/* Runs the session on each image in turn, and prints its `count` best classes. */
WeftStatus classify_images(Session *session, const ImageInput *input, size_t count, WeftError *error);
