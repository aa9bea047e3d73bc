/* In place of decoder.c, for a build without libvips. */
#include "job/images/decoder.h"

WeftStatus photo_check(const char *path, WeftError *error) {
    return error_set(error, WEFT_UNSUPPORTED, "this weft was built without libvips");
}

WeftStatus photo_open(const char *path, Photo *photo, WeftError *error) {
    return photo_check(path, error);
}

WeftStatus photo_measure(const char *path, size_t *bytes, WeftError *error) {
    return photo_check(path, error);
}

void photo_close(Photo *photo) {}

WeftStatus photo_read_row(Photo *photo, int y, int channels, uint8_t *to, WeftError *error) {
    return photo_check("", error);
}
