/* What the module weft-images.so offers. Only it links the libraries for JPEG, PNG and EXIF. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    int width, height;
    uint8_t *rgb;    /* rows of red, green and blue, as stored; what was transparent is white */
    int orientation; /* EXIF's, from 1 to 8 */
    char problem[200];
} Photo;

enum { SIGNATURE_BYTES = 8 };

typedef struct {
    /* By the first SIGNATURE_BYTES, or fewer if that is all. */
    bool (*recognises)(const uint8_t *file, size_t size);

    /* Whatever happens, the caller frees `photo->rgb`. False leaves the cause in `problem`. Safe in any
     * thread. */
    bool (*decode)(const uint8_t *file, size_t size, Photo *photo);
} Decoder;

/* The number changes whenever the structures above do. */
extern const Decoder weft_decoder_1;
