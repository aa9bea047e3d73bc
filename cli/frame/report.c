#include "frame/report.h"

#include "job/data/compare.h"
#include <math.h>
#include <stdlib.h>
#include <time.h>

char *valid_utf8(const char *text) {
    SCOPED_ARENA(scratch);
    const char *valid = arena_valid_utf8(&scratch, text);
    return format_text("%s", valid ? valid : "\uFFFD");
}

json_t *json_text(const char *text) {
    AUTO_FREE char *valid = valid_utf8(text);
    return json_string(valid);
}

json_t *json_number(double number) {
    return isfinite(number) ? json_real(number) : json_null();
}

double *numbers_of(const WeftTensor *tensor, size_t *count) {
    SCOPED_ARENA(scratch);
    const double *numbers = numbers_in(&scratch, tensor, count);
    double *copy = allocate(numbers ? *count : scratch.refused, sizeof *copy);
    copy_bytes(copy, numbers, *count * sizeof *copy);
    return copy;
}

json_t *json_shape(const WeftShape *shape) {
    json_t *dims = shape->rank < 0 ? json_null() : json_array();
    for (int axis = 0; axis < shape->rank; axis++)
        json_array_append_new(dims, shape->dims[axis] < 0 ? json_null() : json_integer(shape->dims[axis]));
    return dims;
}

/* JSON leaves the controls from U+007F to U+009F as they are, which a terminal obeys. */
static int write_escaped(const char *text, size_t size, void *stream) {
    for (const unsigned char *c = (const unsigned char *)text, *end = c + size; c < end; c++) {
        bool is_control = *c == 0xC2 && c + 1 < end && c[1] < 0xA0;
        c += is_control;
        if (is_control || *c == 0x7F)
            fprintf(stream, "\\u%04x", *c);
        else
            putc(*c, stream);
    }
    return 0;
}

void print_json(FILE *stream, json_t *object) {
    json_dump_callback(object, write_escaped, stream, JSON_REAL_PRECISION(10));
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
