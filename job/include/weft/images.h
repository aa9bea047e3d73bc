/* How image files become a model's input. This is part of libweft-job; <weft/data.h> opens them. */
#ifndef WEFT_IMAGES_H
#define WEFT_IMAGES_H

#include <stdbool.h>

/* Pillow's filters of these names. */
typedef enum {
    WEFT_FILTER_DEFAULT,
    WEFT_FILTER_BILINEAR,
    WEFT_FILTER_BICUBIC,
    WEFT_FILTER_LANCZOS,
} WeftImageFilter;

/* The steps, in order. A field that is zero keeps what the model's metadata says, or else a
 * preprocessor_config.json beside the model. If neither does, training takes the defaults below; running and
 * judging do not guess the values or a free size, and are refused. */
typedef struct {
    int resize;             /* scales the shorter side to this (default: just enough to cover the crop) */
    int stretch[2];         /* or else scales to this height and width */
    WeftImageFilter filter; /* (default: bilinear) */
    int crop[2];            /* takes this height and width from the middle (default: the input's, or 224) */
    double white;           /* the value of a full pixel (default: 1, or 255 for an input of bytes) */

    /* Three numbers each, equal ones for grey (default: ImageNet's for colour, or else 0 and 1). */
    const double *mean, *deviation;

    bool flips; /* training mirrors half of the images, anew in each epoch */
} WeftImageOptions;

#endif
