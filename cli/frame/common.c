#include "frame/common.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static _Noreturn void run_out(size_t count, size_t size) {
    say("out of memory: asked for %.0f bytes (%.1f MiB)", (double)count * (double)size,
        (double)count * (double)size / (1 << 20));
    exit(2);
}

void *allocate(size_t count, size_t size) {
    void *block = calloc(MAX(count, 1), MAX(size, 1));
    if (!block)
        run_out(count, size);
    return block;
}

void *reallocate(void *block, size_t count, size_t size) {
    void *moved = reallocarray(block, MAX(count, 1), MAX(size, 1));
    if (!moved)
        run_out(count, size);
    return moved;
}

void free_at(void *address_of_pointer) {
    void *block;
    memcpy(&block, address_of_pointer, sizeof block);
    free(block);
}

PRINTF_LIKE(1, 0) static char *format_list(const char *format, va_list args) {
    char *text;
    if (vasprintf(&text, format, args) < 0)
        run_out(strlen(format), 1);
    return text;
}

char *format_text(const char *format, ...) {
    va_list args;
    va_start(args, format);
    char *text = format_list(format, args);
    va_end(args);
    return text;
}

void make_printable(char *text, char newline) {
    for (size_t length; *text; text += MAX(length, 1))
        if (!(length = printable_length(text)))
            *text = (char)(*text == '\n' ? newline : '?');
}

void say(const char *format, ...) {
    char line[4096];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    make_printable(line, '\n');
    fflush(stdout);
    fprintf(stderr, "weft: %s\n", line);
}

static void say_note(void *context, const char *line) {
    say("%s", line);
}

const WeftNotes said_notes = {say_note};

void texts_add(Texts *texts, const char *format, ...) {
    if ((texts->count & (texts->count - 1)) == 0)
        texts->items = reallocate(texts->items, 2 * texts->count, sizeof *texts->items);
    va_list args;
    va_start(args, format);
    texts->items[texts->count++] = format_list(format, args);
    va_end(args);
}

char *texts_join(const Texts *texts, const char *separator) {
    size_t size = 1;
    for (size_t i = 0; i < texts->count; i++)
        size += strlen(separator) + strlen(texts->items[i]);
    char *joined = allocate(size, 1), *end = joined;
    for (size_t i = 0; i < texts->count; i++)
        end = stpcpy(stpcpy(end, i ? separator : ""), texts->items[i]);
    return joined;
}

void texts_free(Texts *texts) {
    for (size_t i = 0; i < texts->count; i++)
        free(texts->items[i]);
    free(texts->items);
    *texts = (Texts){0};
}
