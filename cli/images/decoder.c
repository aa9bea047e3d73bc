#include "images/decoder.h"

#include <libexif/exif-data.h>
#include <png.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <turbojpeg.h>

enum { MOST_PIXELS = 1 << 28, MOST_EXIF = 0xfff0 };

static bool refuse(Photo *photo, const char *cause) {
    snprintf(photo->problem, sizeof photo->problem, "%s", cause);
    return false;
}

/* With room for a fourth channel. */
static bool make_room(Photo *photo, size_t width, size_t height) {
    if (width * height > MOST_PIXELS)
        return refuse(photo, "it has more than 268 million pixels");
    photo->width = (int)width;
    photo->height = (int)height;
    photo->rgb = malloc(4 * width * height);
    return photo->rgb || refuse(photo, "out of memory for its pixels");
}

/* Multiplies by the fourth channel: black ink as Adobe stores it, or opacity over `backdrop`. */
static void drop_fourth_channel(Photo *photo, int backdrop) {
    for (size_t i = 0; i < (size_t)photo->width * (size_t)photo->height; i++) {
        int share = photo->rgb[4 * i + 3];
        for (size_t c = 0; c < 3; c++)
            photo->rgb[3 * i + c] =
                (uint8_t)((photo->rgb[4 * i + c] * share + backdrop * (255 - share) + 127) / 255);
    }
}

static void read_orientation(const uint8_t *bytes, size_t size, Photo *photo) {
    ExifData *exif = exif_data_new_from_data(bytes, (unsigned)size);
    if (!exif)
        return;
    const ExifEntry *entry = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
    int value = entry && entry->size >= 2 ? exif_get_short(entry->data, exif_data_get_byte_order(exif)) : 1;
    photo->orientation = value >= 1 && value <= 8 ? value : 1;
    exif_data_unref(exif);
}

static bool decode_jpeg(tjhandle jpeg, const uint8_t *file, size_t size, Photo *photo) {
    int width = 0, height = 0, subsampling, colours = 0;
    if (tjDecompressHeader3(jpeg, file, size, &width, &height, &subsampling, &colours) != 0 && width < 1)
        return refuse(photo, tjGetErrorStr2(jpeg));
    if (width < 1 || height < 1)
        return refuse(photo, "it is truncated");
    if (!make_room(photo, (size_t)width, (size_t)height))
        return false;
    bool is_inks = colours == TJCS_CMYK || colours == TJCS_YCCK;
    /* Cameras leave stray bytes between markers. Any other warning means that pixels are lost. */
    if (tjDecompress2(jpeg, file, size, photo->rgb, 0, 0, 0, is_inks ? TJPF_CMYK : TJPF_RGB,
                      TJFLAG_ACCURATEDCT) != 0 &&
        !strstr(tjGetErrorStr2(jpeg), "extraneous bytes"))
        return refuse(photo, tjGetErrorStr2(jpeg));
    if (is_inks)
        drop_fourth_channel(photo, 0);
    read_orientation(file, size, photo);
    return true;
}

/* libpng's simple interface does not give the eXIf chunk, and libexif wants it behind JPEG's prefix. */
static void read_png_orientation(const uint8_t *file, size_t size, Photo *photo) {
    for (size_t at = 8, length; at + 12 <= size; at += 12 + length) {
        length = png_get_uint_32(file + at);
        if (memcmp(file + at + 4, "eXIf", 4) != 0 || length > MOST_EXIF || at + 12 + length > size)
            continue;
        uint8_t exif[6 + MOST_EXIF] = "Exif";
        memcpy(exif + 6, file + at + 8, length);
        read_orientation(exif, 6 + length, photo);
    }
}

static bool decode_png(png_image *png, const uint8_t *file, size_t size, Photo *photo) {
    if (!png_image_begin_read_from_memory(png, file, size))
        return refuse(photo, png->message);
    png->format = PNG_FORMAT_RGBA;
    png->flags |= PNG_IMAGE_FLAG_16BIT_sRGB; /* as viewers take it, and not as linear light */
    if (!make_room(photo, png->width, png->height))
        return false;
    if (!png_image_finish_read(png, NULL, photo->rgb, 0, NULL))
        return refuse(photo, png->message);
    drop_fourth_channel(photo, 255);
    read_png_orientation(file, size, photo);
    return true;
}

static bool is_png(const uint8_t *file, size_t size) {
    return size >= SIGNATURE_BYTES && png_sig_cmp(file, 0, SIGNATURE_BYTES) == 0;
}

static bool recognises(const uint8_t *file, size_t size) {
    return is_png(file, size) || (size >= 2 && file[0] == 0xFF && file[1] == 0xD8);
}

static bool decode(const uint8_t *file, size_t size, Photo *photo) {
    *photo = (Photo){.orientation = 1};
    if (is_png(file, size)) {
        png_image png = {.version = PNG_IMAGE_VERSION};
        bool is_read = decode_png(&png, file, size, photo);
        png_image_free(&png);
        return is_read;
    }
    if (!recognises(file, size))
        return refuse(photo, size ? "it is neither a JPEG nor a PNG" : "it is empty");
    tjhandle jpeg = tjInitDecompress();
    if (!jpeg)
        return refuse(photo, "out of memory");
    bool is_read = decode_jpeg(jpeg, file, size, photo);
    tjDestroy(jpeg);
    return is_read;
}

const Decoder weft_decoder_1 = {recognises, decode};
