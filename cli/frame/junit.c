#include "frame/junit.h"

#include "frame/report.h"
#include <weft/file.h>

/* XML has no way at all to write most control characters, U+FFFE or U+FFFF. */
static void write_attribute(FILE *stream, const char *name, const char *value) {
    AUTO_FREE char *valid = valid_utf8(value);
    fprintf(stream, " %s=\"", name);
    for (const char *c = valid; *c; c++) {
        bool is_noncharacter = strncmp(c, "\xEF\xBF\xBE", 3) == 0 || strncmp(c, "\xEF\xBF\xBF", 3) == 0;
        if (strchr("<>&\"\t\n\r", *c))
            fprintf(stream, "&#%d;", *c);
        else if ((unsigned char)*c < ' ' || is_noncharacter)
            fputs("\uFFFD", stream);
        else
            fputc(*c, stream);
        c += is_noncharacter ? 2 : 0;
    }
    fputc('"', stream);
}

static void write_verdict(FILE *stream, const char *suite, const Verdict *verdict) {
    fputs("    <testcase", stream);
    write_attribute(stream, "classname", suite);
    write_attribute(stream, "name", verdict->name);
    fprintf(stream, " time=\"%.3f\"", verdict->seconds);
    if (verdict->failure) {
        fputs("><failure", stream);
        write_attribute(stream, "message", verdict->failure);
    }
    fputs(verdict->failure ? "/></testcase>\n" : "/>\n", stream);
}

WeftStatus junit_write(const char *path, const char *suite, const Verdict *verdicts, size_t count,
                       WeftError *error) {
    size_t failures = 0;
    double seconds = 0;
    for (size_t i = 0; i < count; i++) {
        failures += verdicts[i].failure != NULL;
        seconds += verdicts[i].seconds;
    }
    WeftFile *file;
    TRY(weft_file_create(path, &file, error));
    FILE *stream = weft_file_stream(file);
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  <testsuite", stream);
    write_attribute(stream, "name", suite);
    fprintf(stream, " tests=\"%zu\" failures=\"%zu\" errors=\"0\" time=\"%.3f\">\n", count, failures,
            seconds);
    for (size_t i = 0; i < count; i++)
        write_verdict(stream, suite, &verdicts[i]);
    fputs("  </testsuite>\n</testsuites>\n", stream);
    return weft_file_close(file, WEFT_OK, error);
}
