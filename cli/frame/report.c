#include "frame/report.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <time.h>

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

Label name_label(const char *name) {
    Label label = {""};
    for (; *name && (strlen(label.text) < LONGEST_NAME || (*name & 0xC0) == 0x80); name++)
        extend(&label, (unsigned char)*name < ' ' || *name == 0x7f ? "\\x%02x" : "%c", *name);
    extend(&label, "%s", *name ? "..." : "");
    return label;
}

/* The length of the character at `text`, or 0 if it is not UTF-8. */
static size_t character_length(const char *text) {
    unsigned char first = (unsigned char)*text;
    if (first < 0x80)
        return 1;
    size_t length = strnlen(text, first >= 0xF0 ? 4 : first >= 0xE0 ? 3 : 2);
    json_t *accepted = json_stringn(text, length);
    json_decref(accepted);
    return accepted ? length : 0;
}

char *valid_utf8(const char *text) {
    char *copy = allocate(strlen(text) + 1, 3), *end = copy;
    while (*text) {
        size_t length = character_length(text);
        end = length ? mempcpy(end, text, length) : stpcpy(end, "\uFFFD");
        text += MAX(length, 1);
    }
    return copy;
}

json_t *json_text(const char *text) {
    AUTO_FREE char *valid = valid_utf8(text);
    return json_string(valid);
}

json_t *json_number(double number) {
    return isfinite(number) ? json_real(number) : json_null();
}

json_t *json_shape(const WeftShape *shape) {
    json_t *dims = shape->rank < 0 ? json_null() : json_array();
    for (int axis = 0; axis < shape->rank; axis++)
        json_array_append_new(dims, shape->dims[axis] < 0 ? json_null() : json_integer(shape->dims[axis]));
    return dims;
}

void print_json(FILE *stream, json_t *object) {
    json_dumpf(object, stream, JSON_REAL_PRECISION(10));
    fputc('\n', stream);
    json_decref(object);
}

double now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec * 1e-6;
}

/* Not getrusage(), whose figure includes the process that started this one. */
size_t peak_rss_bytes(void) {
    FILE *status = fopen("/proc/self/status", "re");
    if (!status)
        return 0;
    size_t kibibytes = 0;
    char line[256];
    while (!kibibytes && fgets(line, sizeof line, status))
        if (strncmp(line, "VmHWM:", 6) == 0)
            kibibytes = strtoull(line + 6, NULL, 10);
    fclose(status);
    return kibibytes << 10;
}
