/* libvips links a hundred libraries, which take 70 ms and 30 MB. So it is loaded when the first image is
 * read, and a program that reads none does not need it at all. */
#include "job/images/decoder.h"

#include <dlfcn.h>
#include <endian.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>
#include <vips/vips.h>

enum { MOST_PIXELS = 1 << 28 };
enum { STRIP_ROWS = 16, CACHED_ROWS = 800 }; /* what we ask for at once; what libvips keeps behind that */

/* ---- The library ---- */

#define FUNCTIONS(EACH_ONE)                                                                                  \
    EACH_ONE(g_free)                                                                                         \
    EACH_ONE(g_log_set_handler)                                                                              \
    EACH_ONE(g_object_unref)                                                                                 \
    EACH_ONE(vips_cache_set_max)                                                                             \
    EACH_ONE(vips_call)                                                                                      \
    EACH_ONE(vips_error_buffer_copy)                                                                         \
    EACH_ONE(vips_image_get_orientation)                                                                     \
    EACH_ONE(vips_image_get_typeof)                                                                          \
    EACH_ONE(vips_init)                                                                                      \
    EACH_ONE(vips_region_new)                                                                                \
    EACH_ONE(vips_region_prepare)

#define DECLARE(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses): it is a declarator */

/* Written once, and the same for every job. */
static struct {
    FUNCTIONS(DECLARE)
    WeftError failure;
} library;

static void ignore_warning(const char *domain, GLogLevelFlags level, const char *message, void *context) {}

static void load_library(void) {
    void *handle = dlopen("libvips.so.42", RTLD_LAZY | RTLD_NODELETE);
    bool is_whole = handle;
#define FIND(name) is_whole = is_whole && (library.name = dlsym(handle, #name));
    FUNCTIONS(FIND)
    if (!is_whole) {
        error_set(&library.failure, WEFT_UNSUPPORTED, "images need libvips (Debian's libvips42): %s",
                  dlerror());
        return;
    }
    library.g_log_set_handler("VIPS", G_LOG_LEVEL_WARNING, ignore_warning, NULL);
    if (library.vips_init("weft") != 0)
        error_set(&library.failure, WEFT_UNSUPPORTED, "libvips does not start");
    else /* its cache would keep the decoders of the last hundred files, which are not read again */
        library.vips_cache_set_max(0);
}

/* Its messages read "loader: cause". All threads share them, so another's may have taken ours. */
static WeftStatus report_failure(WeftError *error) {
    char *lines = library.vips_error_buffer_copy();
    lines[strcspn(lines, "\n")] = '\0';
    const char *colon = strstr(lines, ": ");
    error_set(error, WEFT_INVALID, "it is damaged or truncated%s", colon ? colon : "");
    library.g_free(lines);
    return WEFT_INVALID;
}

/* ---- Formats ---- */

typedef struct {
    const char *signature; /* '?' is any byte */
    size_t length;
    const char *loader, *prefix;
    int whole_copies; /* of the pixels that it may hold; 0 if it keeps only some rows */
} Format;

/* Naming the loader is faster than having libvips try each, and keeps a file that only calls itself an image
 * from those for PDF, SVG and the like. For BMP it has ImageMagick, which the prefix ties to that format. */
static const Format formats[] = {
    {.signature = "\xFF\xD8", .length = 2, .loader = "jpegload", .prefix = ""},
    {.signature = "\x89PNG", .length = 4, .loader = "pngload", .prefix = ""},
    {.signature = "RIFF????WEBP", .length = 12, .loader = "webpload", .prefix = "", .whole_copies = 4},
    {.signature = "BM", .length = 2, .loader = "magickload", .prefix = "bmp:", .whole_copies = 8},
    {.signature = "II?\0", .length = 4, .loader = "tiffload", .prefix = "", .whole_copies = 2},
    {.signature = "MM\0?", .length = 4, .loader = "tiffload", .prefix = "", .whole_copies = 2},
};

static WeftStatus open_file(const char *path, int *file, const Format **out, WeftError *error) {
    char start[12];
    *file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* or a pipe would wait for a writer */
    ssize_t size = *file < 0 ? -1 : pread(*file, start, sizeof start, 0);
    if (size < 0)
        return error_errno(error, "cannot open it");
    for (*out = formats; *out < formats + COUNT(formats); ++*out) {
        const char *signature = (*out)->signature;
        size_t same = 0;
        while (same < MIN((*out)->length, (size_t)size) &&
               (signature[same] == '?' || signature[same] == start[same]))
            same++;
        if (same == (*out)->length)
            return WEFT_OK;
    }
    return error_set(error, WEFT_INVALID, size ? "it is no JPEG, PNG, WebP, BMP or TIFF" : "it is empty");
}

WeftStatus photo_check(const char *path, WeftError *error) {
    Photo photo = {0};
    WeftStatus status = open_file(path, &photo.file, &(const Format *){NULL}, error);
    photo_close(&photo);
    return status;
}

/* ---- Headers ---- */

static WeftStatus load_header(const Format *format, Photo *photo, WeftError *error) {
    char name[48]; /* loaders find options in some of the marks that a file's own name may have */
    snprintf(name, sizeof name, "%s/proc/self/fd/%d", format->prefix, photo->file);
    return library.vips_call(format->loader, name, &photo->image, "access", VIPS_ACCESS_SEQUENTIAL, "fail_on",
                             VIPS_FAIL_ON_ERROR, NULL) == 0
               ? WEFT_OK
               : report_failure(error);
}

/* Without alpha. 0 for a space that has no plain meaning as red, green and blue. */
static int count_colours(const VipsImage *image) {
    switch (image->Type) {
    case VIPS_INTERPRETATION_B_W:
    case VIPS_INTERPRETATION_GREY16:
        return 1;
    case VIPS_INTERPRETATION_sRGB:
    case VIPS_INTERPRETATION_RGB:
    case VIPS_INTERPRETATION_RGB16:
        return 3;
    case VIPS_INTERPRETATION_CMYK:
        return 4;
    default:
        return 0;
    }
}

static size_t band_bytes(const VipsImage *image) {
    return image->BandFmt == VIPS_FORMAT_USHORT ? 2 : 1;
}

static size_t bytes_to_decode(int whole_copies, size_t height, size_t row_bytes) {
    return ((size_t)whole_copies * height + MIN(height, CACHED_ROWS)) * row_bytes;
}

WeftStatus photo_open(const char *path, Photo *photo, WeftError *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const Format *format;
    *photo = (Photo){0};
    TRY(open_file(path, &photo->file, &format, error));
    pthread_once(&once, load_library);
    TRY(error_copy(error, &library.failure));
    TRY(load_header(format, photo, error));
    VipsImage *image = photo->image;
    if ((int64_t)image->Xsize * image->Ysize > MOST_PIXELS)
        return error_set(error, WEFT_INVALID, "it has more than 268 million pixels");
    int colours = count_colours(image);
    if (!colours || image->Bands < colours || image->Bands > colours + 1 ||
        image->Coding != VIPS_CODING_NONE ||
        (image->BandFmt != VIPS_FORMAT_UCHAR && image->BandFmt != VIPS_FORMAT_USHORT))
        return error_set(error, WEFT_UNSUPPORTED, "it is not grey, RGB or CMYK with up to 16 bits");
    photo->width = image->Xsize;
    photo->height = image->Ysize;
    photo->orientation = library.vips_image_get_orientation(image);
    photo->decoding_bytes = bytes_to_decode(
        /* A progressive JPEG is held as coefficients of two bytes, and an interlaced PNG as pixels. */
        library.vips_image_get_typeof(image, "interlaced") ? 2 : format->whole_copies, (size_t)image->Ysize,
        (size_t)image->Xsize * (size_t)image->Bands * band_bytes(image));
    return WEFT_OK;
}

/* ImageMagick would decode all of a BMP to give its size. */
WeftStatus photo_measure(const char *path, size_t *bytes, WeftError *error) {
    __attribute__((cleanup(photo_close))) Photo photo = {0};
    const Format *format;
    int32_t header[3]; /* its own size, the width and the height */
    TRY(open_file(path, &photo.file, &format, error));
    if (*format->prefix && pread(photo.file, header, sizeof header, 14) == sizeof header &&
        le32toh(header[0]) >= 40) {
        size_t width = (size_t)labs((int32_t)le32toh(header[1])),
               height = (size_t)labs((int32_t)le32toh(header[2]));
        *bytes = bytes_to_decode(format->whole_copies, height, 3 * width);
        if (width * height <= MOST_PIXELS)
            return WEFT_OK;
    }
    photo_close(&photo);
    TRY(photo_open(path, &photo, error));
    *bytes = photo.decoding_bytes;
    return WEFT_OK;
}

void photo_close(Photo *photo) {
    if (photo->region)
        library.g_object_unref(photo->region);
    if (photo->image)
        library.g_object_unref(photo->image);
    if (photo->file >= 0)
        close(photo->file);
}

/* ---- Rows ---- */

static int product(int a, int b) {
    return (a * b + 127) / 255;
}

/* Profiles and gamma are not applied, and inks and grey follow Pillow's formulas. */
static void convert_row(const VipsImage *image, const uint8_t *from, int channels, uint8_t *to) {
    int colours = count_colours(image), bands = image->Bands;
    bool is_wide = band_bytes(image) == 2;
    for (int x = 0; x < image->Xsize; x++) {
        int pixel[5] = {0}, rgb[3];
        for (int band = 0; band < bands; band++)
            pixel[band] = is_wide ? ((const uint16_t *)from)[x * bands + band] >> 8 : from[x * bands + band];
        for (int c = 0; c < 3; c++) {
            rgb[c] = colours == 4 ? product(255 - pixel[c], 255 - pixel[3]) : pixel[colours == 3 ? c : 0];
            if (bands > colours)
                rgb[c] = 255 - product(255 - rgb[c], pixel[colours]);
        }
        if (channels == 1)
            *to++ = (uint8_t)((19595 * rgb[0] + 38470 * rgb[1] + 7471 * rgb[2] + 0x8000) >> 16);
        for (int c = 0; channels == 3 && c < 3; c++)
            *to++ = (uint8_t)rgb[c];
    }
}

WeftStatus photo_read_row(Photo *photo, int y, int channels, uint8_t *to, WeftError *error) {
    VipsImage *image = photo->image;
    if (!photo->region && !(photo->region = library.vips_region_new(image)))
        return report_failure(error);
    VipsRegion *region = photo->region;
    VipsRect strip = {.top = y, .width = photo->width, .height = MIN(STRIP_ROWS, photo->height - y)};
    if (y % STRIP_ROWS == 0 && library.vips_region_prepare(region, &strip) != 0)
        return report_failure(error);
    const uint8_t *row = region->data + (ptrdiff_t)(y - region->valid.top) * region->bpl;
    if (image->Bands == channels && count_colours(image) == channels && band_bytes(image) == 1)
        memcpy(to, row, (size_t)photo->width * (size_t)channels);
    else
        convert_row(image, row, channels, to);
    return WEFT_OK;
}
