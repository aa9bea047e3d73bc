#include "job/images/files.h"

#include "job/data/metadata.h"
#include "job/images/decoder.h"
#include "job/images/recipe.h"
#include <dirent.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DEEPEST = 32 }; /* symbolic links may form a loop */

static bool has_any_ending(const char *path, const char *const endings[]) {
    while (*endings && !has_ending(path, *endings))
        endings++;
    return *endings;
}

/* Downloads and stores that name files by a hash leave the ending out. A pipe is never looked into. */
bool is_image_file(const char *path) {
    struct stat status;
    if (!strchr(basename(path), '.'))
        return stat(path, &status) == 0 && S_ISREG(status.st_mode) && photo_check(path, NULL) == WEFT_OK;
    return has_any_ending(path, (const char *[]){".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".bmp",
                                                 ".dib", ".tif", ".tiff", NULL});
}

static bool is_other_picture(const char *path) {
    return has_any_ending(path, (const char *[]){".gif", ".heic", ".heif", ".avif", ".jxl", ".jp2", ".ppm",
                                                 ".pgm", ".pbm", ".pnm", ".tga", ".exr", ".dcm", NULL});
}

static int is_visible(const struct dirent *entry) {
    return entry->d_name[0] != '.' && !same_text(entry->d_name, "__MACOSX");
}

/* Gives whole paths. */
static WeftStatus list_folder(const char *path, Arena *arena, Names *paths, WeftError *error) {
    struct dirent **entries;
    int count = scandir(path, &entries, is_visible, NULL);
    if (count < 0)
        return error_errno(error, "cannot read the folder %s", path);
    bool has_room = true;
    for (int i = 0; i < count; i++) {
        has_room = has_room && names_add(arena, paths, "%s%s%s", path, has_ending(path, "/") ? "" : "/",
                                         entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    sort_names(paths);
    return has_room ? WEFT_OK : arena_error(arena, error);
}

static WeftStatus walk(const char *path, int depth, size_t enough, Arena *arena, Listing *listing,
                       WeftError *error) {
    if (is_folder(path)) {
        if (depth == DEEPEST)
            return error_set(error, WEFT_INVALID, "folders are nested more than %d deep at %s", DEEPEST,
                             path);
        Names inner = {0};
        TRY(list_folder(path, arena, &inner, error));
        for (size_t i = 0; i < inner.count && listing->paths.count < enough; i++)
            TRY(walk(inner.items[i], depth + 1, enough, arena, listing, error));
        return WEFT_OK;
    }
    if (is_image_file(path))
        return ARRAY_PUSH(arena, &listing->paths, path) ? WEFT_OK : arena_error(arena, error);
    listing->n_others++;
    if (!listing->unreadable && is_other_picture(path))
        listing->unreadable = path;
    return WEFT_OK;
}

WeftStatus list_images(const char *path, Arena *arena, Listing *listing, WeftError *error) {
    path = arena_text(arena, path);
    return path ? walk(path, 0, SIZE_MAX, arena, listing, error) : arena_error(arena, error);
}

void note_others(const char *path, size_t count, WeftNotes notes) {
    if (count)
        notes_say(notes, "%s: files that are no JPEG, PNG, WebP, BMP or TIFF are left out: %zu", path, count);
}

WeftStatus list_subfolders(const char *path, Arena *arena, Names *names, WeftError *error) {
    Names all = {0};
    if (is_folder(path))
        TRY(list_folder(path, arena, &all, error));
    EACH (inner, all)
        if (is_folder(*inner) && !ARRAY_PUSH(arena, names, basename(*inner)))
            return arena_error(arena, error);
    return WEFT_OK;
}

WeftStatus list_class_folders(const char *path, Arena *arena, Names *names, WeftError *error) {
    TRY(list_subfolders(path, arena, names, error));
    EACH (name, *names)
        TRY(error_context(error, composed_name(arena, *name, name, error), "%s", path));
    sort_names(names);
    return WEFT_OK;
}

static bool holds_images(const char *path) {
    SCOPED_ARENA(scratch);
    const char *first_tensor = arena_printf(&scratch, "%s/input_0.pb", path);
    Listing listing = {0};
    /* Whoever reads the folder says why it cannot be. */
    return first_tensor && access(first_tensor, F_OK) != 0 &&
           walk(path, 0, 1, &scratch, &listing, NULL) == WEFT_OK && listing.paths.count;
}

bool is_image_input(const WeftModel *model, const char *argument, ImageInput *out) {
    const WeftPort *port;
    *out = (ImageInput){.path = argument};
    for (size_t i = 0; (port = weft_model_input(model, i)); i++)
        if (starts_with(argument, port->name) && argument[strlen(port->name)] == '=')
            *out = (ImageInput){.name = port->name, .path = argument + strlen(port->name) + 1};
    return holds_images(out->path);
}

WeftStatus measure_decoding(const Names *paths, size_t threads, size_t *bytes, WeftError *error) {
    size_t largest = 0;
    EACH (path, *paths) {
        TRY(error_context(error, photo_measure(*path, bytes, error), "cannot read the image %s", *path));
        largest = MAX(largest, *bytes);
    }
    *bytes = DECODER_RESIDENT_BYTES + threads * largest;
    return WEFT_OK;
}

WeftStatus images_as_array(const WeftModel *model, const WeftPort *port, const char *path, WeftNotes notes,
                           Array **out, WeftError *error) {
    SCOPED_ARENA(scratch);
    Recipe recipe;
    Listing listing = {0};
    TRY(recipe_of(model, port, &recipe, error));
    TRY(list_images(path, &scratch, &listing, error));
    note_others(path, listing.n_others, notes);
    size_t count = listing.paths.count == 1 ? (size_t)MAX(port->shape.dims[0], 1) : listing.paths.count;
    TRY(array_new(path, out, error));
    Array *array = *out;
    array->type = recipe.type;
    array->shape = recipe_shape(&recipe, count);
    TRY(bytes_temporary(&array->bytes, error));
    size_t size = array_row_elements(array) * weft_type_size(array->type);
    void *sample = arena_alloc(&scratch, size, 1);
    if (!sample)
        return arena_error(&scratch, error);
    for (size_t i = 0; i < count; i++) {
        if (i < listing.paths.count)
            TRY(read_image(&recipe, listing.paths.items[i], false, sample, error));
        TRY(bytes_append(array->bytes, sample, size, error));
    }
    return WEFT_OK;
}
