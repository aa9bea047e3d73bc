/* Reading an image file row by row, as Pillow would decode it. Safe in any thread. */
#pragma once

#include "base/error.h"

typedef struct {
    int width, height;     /* as stored */
    int orientation;       /* EXIF's, from 1 to 8 */
    size_t decoding_bytes; /* what the decoder holds at most */
    int file;
    void *image, *region; /* libvips's */
} Photo;

/* What libvips and the libraries that it links keep resident once they are in use. */
enum { DECODER_RESIDENT_BYTES = 34 << 20 };

/* Whether the file begins as an image of a known format. This does not load libvips. */
WeftStatus photo_check(const char *path, WeftError *error);

/* Its `decoding_bytes`, without decoding it. */
WeftStatus photo_measure(const char *path, size_t *bytes, WeftError *error);

/* Reads the header. Whatever happens, photo_close() must follow. */
WeftStatus photo_open(const char *path, Photo *photo, WeftError *error);
void photo_close(Photo *photo);

/* Row `y` as bytes of grey, or of red, green and blue; what was transparent is white. Rows come in order. */
WeftStatus photo_read_row(Photo *photo, int y, int channels, uint8_t *to, WeftError *error);
