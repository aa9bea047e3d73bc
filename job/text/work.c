#include "job/text/work.h"

#include "job/text/pattern.h"

void work_free(Work *work) {
    pcre2_match_data_free(work->match);
    arena_free(&work->arena);
}

void work_fail(Work *work, WeftStatus status, const char *format, ...) {
    if (work_failed(work))
        return;
    va_list args;
    va_start(args, format);
    error_vset(&work->error, status, format, args);
    va_end(args);
}

void *work_alloc(Work *work, size_t count, size_t size) {
    void *block = arena_alloc(&work->arena, count, size);
    if (!block && !work_failed(work))
        arena_error(&work->arena, &work->error);
    return block;
}

bool work_grow(Work *work, void *items, size_t *capacity, size_t count, size_t more, size_t size) {
    size_t larger = MAX(2 * *capacity, count + more + 16);
    void *old, *grown = work_failed(work) ? NULL : work_alloc(work, larger, size);
    if (!grown)
        return false;
    memcpy(&old, items, sizeof old);
    copy_bytes(grown, old, count * size);
    memcpy(items, &grown, sizeof grown);
    *capacity = larger;
    return true;
}

bool check_growth(Work *work, size_t original, size_t size) {
    /* Unicode's longest decomposition has 11 times the bytes, and the byte-level spelling doubles them. */
    if (size > 64 * original + 4096)
        work_fail(work, WEFT_UNSUPPORTED, "the tokenizer's steps turn %zu bytes of text into %zu", original,
                  size);
    return !work_failed(work);
}

size_t valid_prefix(Span bytes) {
    size_t at = 0;
    while (at < bytes.size) {
        int32_t c = (uint8_t)bytes.data[at];
        ptrdiff_t size =
            c < 0x80 ? 1 : utf8proc_iterate((const uint8_t *)bytes.data + at, bytes.size - at, &c);
        if (size < 0)
            break;
        at += size;
    }
    return at;
}

bool is_space(int32_t c) {
    if (c <= 0x85)
        return c == ' ' || (c >= '\t' && c <= '\r') || c == 0x85;
    utf8proc_category_t category = utf8proc_category(c);
    return category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP;
}

size_t skip_spaces(Span text, size_t at) {
    for (size_t next = at; at < text.size && is_space(next_char(text, &next));)
        at = next;
    return at;
}

size_t skip_spaces_back(Span text, size_t at) {
    while (at > 0) {
        size_t before = char_before(text, at), next = before;
        if (!is_space(next_char(text, &next)))
            break;
        at = before;
    }
    return at;
}

/* A byte that Latin-1 shows stands for itself. The others, 0 to 32, 127 to 160 and 173, count on from 256. */
enum { AFTER_CONTROLS = 256 + 33, SOFT_HYPHEN = AFTER_CONTROLS + 34 };

static int32_t byte_to_char(uint8_t byte) {
    if (byte <= 32)
        return 256 + byte;
    if (byte >= 127 && byte <= 160)
        return AFTER_CONTROLS + byte - 127;
    return byte == 173 ? SOFT_HYPHEN : byte;
}

int char_to_byte(int32_t c) {
    if (c < 256)
        return byte_to_char(c) == c ? c : -1;
    if (c < AFTER_CONTROLS)
        return c - 256;
    if (c < SOFT_HYPHEN)
        return c - AFTER_CONTROLS + 127;
    return c == SOFT_HYPHEN ? 173 : -1;
}

void append_bytes_as_chars(Work *work, Buffer *buffer, Span bytes) {
    for (size_t i = 0; i < bytes.size; i++)
        append_char(work, buffer, byte_to_char(bytes.data[i]));
}
