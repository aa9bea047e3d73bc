#include "job/words.h"
#include "base/utf8.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <utf8proc.h>

void notes_say(WeftNotes notes, const char *format, ...) {
    WeftError line;
    va_list args;
    va_start(args, format);
    error_vset(&line, WEFT_OK, format, args);
    va_end(args);
    if (notes.say)
        notes.say(notes.context, line.message);
}

/* ---- Labels ---- */

enum { LONGEST_NAME = 200 };

PRINTF_LIKE(2, 3) static void extend(Label *label, const char *format, ...) {
    size_t used = strlen(label->text);
    va_list args;
    va_start(args, format);
    vsnprintf(label->text + used, sizeof label->text - used, format, args);
    va_end(args);
}

Label size_label(size_t bytes) {
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB"};
    double size = (double)bytes;
    size_t unit = 0;
    for (; size >= 1024 && unit + 1 < COUNT(units); unit++)
        size /= 1024;
    Label label = {""};
    extend(&label, "%.*f %s", unit > 0, size, units[unit]);
    return label;
}

Label port_label(const WeftPort *port) {
    Label label = {""};
    extend(&label, "%s%s%s", port->is_optional ? "optional " : "", port->is_sequence ? "sequence of " : "",
           port->type == WEFT_UNDEFINED ? "?" : weft_type_name(port->type));
    if (port->shape.rank < 0)
        return label;
    extend(&label, "[");
    for (int axis = 0; axis < port->shape.rank; axis++) {
        extend(&label, "%s", axis ? "," : "");
        if (port->shape.dims[axis] >= 0)
            extend(&label, "%" PRId64, port->shape.dims[axis]);
        else
            extend(&label, "%s", port->dim_names[axis] ? name_label(port->dim_names[axis]).text : "?");
    }
    extend(&label, "]");
    return label;
}

Label tensor_label(WeftType type, const WeftShape *shape) {
    return port_label(&(WeftPort){.type = type, .shape = *shape});
}

size_t printable_length(const char *text) {
    int32_t code;
    size_t length = utf8_decode(text, &code);
    return length && utf8proc_category(code) != UTF8PROC_CATEGORY_CC ? length : 0;
}

Label name_label(const char *name) {
    Label label = {""};
    for (size_t length; *name && strlen(label.text) < LONGEST_NAME; name += MAX(length, 1))
        if ((length = printable_length(name)))
            extend(&label, "%.*s", (int)length, name);
        else
            extend(&label, "\\x%02x", (unsigned char)*name);
    extend(&label, "%s", *name ? "..." : "");
    return label;
}

char *arena_valid_utf8(Arena *arena, const char *text) {
    char *copy = arena_alloc(arena, strlen(text) + 1, 3), *end = copy;
    while (copy && *text) {
        size_t length = utf8_decode(text, NULL);
        end = length ? mempcpy(end, text, length) : stpcpy(end, "\uFFFD");
        text += MAX(length, 1);
    }
    return copy;
}

/* ---- Names and paths ---- */

bool names_add(Arena *arena, Names *names, const char *format, ...) {
    char *made;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&made, format, args);
    va_end(args);
    if (length < 0)
        return false;
    const char *name = arena_text(arena, made);
    free(made);
    return name && ARRAY_PUSH(arena, names, name);
}

Label names_label(const char *const *names, size_t count) {
    Label label = {""};
    extend(&label, "%s", count ? "" : "none");
    for (size_t i = 0; i < count; i++) {
        Label name = name_label(names[i]);
        if (strlen(label.text) + strlen(name.text) + 40 > sizeof label.text) {
            extend(&label, " and %zu more", count - i);
            break;
        }
        extend(&label, "%s%s", i ? ", " : "", name.text);
    }
    return label;
}

bool has_ending(const char *path, const char *ending) {
    size_t length = strlen(path), count = strlen(ending);
    return length >= count && strcasecmp(path + length - count, ending) == 0;
}

bool is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}
