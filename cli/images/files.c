/* Finding images among the inputs, and in folders. */
#include "images/images.h"

#include <dirent.h>
#include <stdlib.h>
#include <unistd.h>

enum { DEEPEST = 32 }; /* symbolic links may form a loop */

bool is_image_name(const char *path) {
    return has_ending(path, ".jpg") || has_ending(path, ".jpeg") || has_ending(path, ".png");
}

static int is_visible(const struct dirent *entry) {
    return entry->d_name[0] != '.' && !same_text(entry->d_name, "__MACOSX");
}

/* In the order of their bytes, since the locale is C. */
static WeftStatus list_folder(const char *path, Texts *names, WeftError *error) {
    struct dirent **entries;
    int count = scandir(path, &entries, is_visible, alphasort);
    if (count < 0)
        return error_errno(error, "cannot read the folder %s", path);
    for (int i = 0; i < count; i++) {
        texts_add(names, "%s", entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return WEFT_OK;
}

static WeftStatus walk(const char *path, int depth, size_t enough, Texts *images, size_t *others,
                       WeftError *error) {
    if (!is_folder(path)) {
        if (is_image_name(path))
            texts_add(images, "%s", path);
        else
            ++*others;
        return WEFT_OK;
    }
    if (depth == DEEPEST)
        return error_set(error, WEFT_INVALID, "folders are nested more than %d deep at %s", DEEPEST, path);
    AUTO_TEXTS names = {0};
    TRY(list_folder(path, &names, error));
    for (size_t i = 0; i < names.count && images->count < enough; i++) {
        AUTO_FREE char *inner = format_text("%s%s%s", path, has_ending(path, "/") ? "" : "/", names.items[i]);
        TRY(walk(inner, depth + 1, enough, images, others, error));
    }
    return WEFT_OK;
}

WeftStatus list_images(const char *path, Texts *images, size_t *others, WeftError *error) {
    return walk(path, 0, SIZE_MAX, images, others, error);
}

WeftStatus list_subfolders(const char *path, Texts *names, WeftError *error) {
    AUTO_TEXTS all = {0};
    if (is_folder(path))
        TRY(list_folder(path, &all, error));
    for (size_t i = 0; i < all.count; i++) {
        AUTO_FREE char *inner = format_text("%s/%s", path, all.items[i]);
        if (is_folder(inner))
            texts_add(names, "%s", all.items[i]);
    }
    return WEFT_OK;
}

static bool holds_images(const char *path) {
    AUTO_FREE char *first_tensor = format_text("%s/input_0.pb", path);
    AUTO_TEXTS images = {0};
    WeftError ignored; /* whoever reads the folder says why it cannot be */
    return access(first_tensor, F_OK) != 0 && walk(path, 0, 1, &images, &(size_t){0}, &ignored) == WEFT_OK &&
           images.count;
}

bool find_image_input(const WeftModel *model, const Texts *inputs, ImageInput *out) {
    for (size_t index = 0; index < inputs->count; index++) {
        const char *argument = inputs->items[index];
        const WeftPort *port;
        *out = (ImageInput){index, NULL, argument};
        for (size_t i = 0; (port = weft_model_input(model, i)); i++) {
            size_t length = strlen(port->name);
            if (strncmp(argument, port->name, length) == 0 && argument[length] == '=')
                *out = (ImageInput){index, port->name, argument + length + 1};
        }
        if (holds_images(out->path))
            return true;
    }
    return false;
}
