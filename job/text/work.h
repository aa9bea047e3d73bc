/* What every stage of a tokenizer works with: pieces of UTF-8, buffers, and a failure that sticks. */
#pragma once

#include "base/array.h"
#include "base/utf8.h"
#include <utf8proc.h>

/* Valid UTF-8 unless said otherwise. It may hold NULs. */
typedef struct {
    const char *data;
    size_t size;
} Span;

typedef ARRAY(char) Buffer;
typedef ARRAY(int32_t) Ids;

/* Only the first failure is kept, and later steps do no harm, so the stages need not pass statuses up. */
typedef struct {
    Arena arena;
    WeftError error;
    struct pcre2_real_match_data_8 *match;
    Ids points;      /* code points, while they are normalised */
    Buffer stage[2]; /* the normalisers write into these in turn */
    bool lost_start; /* a normaliser has removed the text's first character */
} Work;

void work_free(Work *work);
void work_fail(Work *work, WeftStatus status, const char *format, ...) PRINTF_LIKE(3, 4);

static inline bool work_failed(const Work *work) {
    return work->error.status != WEFT_OK;
}

/* Zeroed; NULL if memory ran out. */
void *work_alloc(Work *work, size_t count, size_t size);

/* Makes room for `more` items after an ARRAY's last, and one to spare. New room is zeroed. False if memory
 * ran out. */
#define RESERVE(work, array, more)                                                                           \
    ((array)->capacity - (array)->count > (more) ||                                                          \
     work_grow(work, &(array)->items, &(array)->capacity, (array)->count, more, sizeof *(array)->items))
bool work_grow(Work *work, void *items, size_t *capacity, size_t count, size_t more, size_t size);

#define PUSH(work, array, ...)                                                                               \
    do {                                                                                                     \
        if (RESERVE(work, array, 1))                                                                         \
            (array)->items[(array)->count++] = (__VA_ARGS__);                                                \
    } while (0)

/* Fails if steps that multiply a text, as no real tokenizer's do, have made `size` bytes out of `original`.
 */
bool check_growth(Work *work, size_t original, size_t size);

/* ---- Spans ---- */

static inline Span span_of(const char *text) {
    return (Span){text, strlen(text)};
}

static inline Span span_part(Span text, size_t start, size_t end) {
    return (Span){text.data + start, end - start};
}

static inline Span span_after(Span text, size_t start) {
    return span_part(text, start, text.size);
}

static inline bool span_starts(Span text, Span prefix) {
    return text.size >= prefix.size && memcmp(text.data, prefix.data, prefix.size) == 0;
}

static inline bool span_equal(Span a, Span b) {
    return a.size == b.size && span_starts(a, b);
}

static inline Span buffer_span(const Buffer *buffer) {
    return (Span){buffer->items ? buffer->items : "", buffer->count};
}

static inline void append(Work *work, Buffer *buffer, Span text) {
    if (!RESERVE(work, buffer, text.size))
        return;
    copy_bytes(buffer->items + buffer->count, text.data, text.size);
    buffer->count += text.size;
}

/* ---- Characters ---- */

static inline void append_char(Work *work, Buffer *buffer, int32_t c) {
    if (!RESERVE(work, buffer, 4))
        return;
    if (c < 0x80)
        buffer->items[buffer->count++] = (char)c;
    else
        buffer->count += utf8proc_encode_char(c, (uint8_t *)buffer->items + buffer->count);
}

/* The character at `*at`, which then moves past it. */
static inline int32_t next_char(Span text, size_t *at) {
    int32_t c = (uint8_t)text.data[*at];
    *at += c < 0x80 ? 1 : utf8proc_iterate((const uint8_t *)text.data + *at, text.size - *at, &c);
    return c;
}

/* Where the character before `at` starts. */
static inline size_t char_before(Span text, size_t at) {
    while (utf8_continues(text.data[--at])) {
    }
    return at;
}

/* How many of any bytes are UTF-8, from the start. */
size_t valid_prefix(Span bytes);

/* Unicode's White_Space. */
bool is_space(int32_t c);

/* Where the white space that begins at `at` ends, and where that which ends at `at` begins. */
size_t skip_spaces(Span text, size_t at);
size_t skip_spaces_back(Span text, size_t at);

/* Byte-level vocabularies spell each byte as a visible character. char_to_byte() gives -1 for any other. */
void append_bytes_as_chars(Work *work, Buffer *buffer, Span bytes);
int char_to_byte(int32_t c);
