/* Finding images among the inputs, and in folders. */
#pragma once

#include "job/data/array.h"

bool is_image_file(const char *path);

/* An input that names an image or a folder of them. */
typedef struct {
    const char *name; /* of the model's input, if it was stated */
    const char *path;
} ImageInput;

bool is_image_input(const WeftModel *model, const char *argument, ImageInput *out);

typedef struct {
    Names paths;
    size_t n_others;        /* files that are no images */
    const char *unreadable; /* the first of them that is a picture in another format */
} Listing;

/* Adds the image `path`, or those at any depth in the folder `path`, in the order of their names. Hidden
 * files are passed over. */
WeftStatus list_images(const char *path, Arena *arena, Listing *listing, WeftError *error);
void note_others(const char *path, size_t count, WeftNotes notes);

/* As they are spelled on disk; and as the classes that they stand for. */
WeftStatus list_subfolders(const char *path, Arena *arena, Names *names, WeftError *error);
WeftStatus list_class_folders(const char *path, Arena *arena, Names *names, WeftError *error);

/* The most that so many threads hold while they decode these files, by their headers. */
WeftStatus measure_decoding(const Names *paths, size_t threads, size_t *bytes, WeftError *error);

/* All the images of `input` as one array for `port`. A single one is repeated to fill a fixed batch. */
WeftStatus images_as_array(const WeftModel *model, const WeftPort *port, const char *path, WeftNotes notes,
                           Array **out, WeftError *error);
