#include "job/language/corpus.h"

#include "base/utf8.h"
#include <inttypes.h>

enum {
    PIECE = 32 << 10, /* bytes that are tokenized at a time */
    MARGIN = 256,     /* on each side of a cut, within which the cut must change no token */
    SEARCH = 2 << 10, /* for white space to cut at, before any character will do */
};

void corpus_free(Corpus *corpus) {
    bytes_free(corpus->file);
    arena_free(&corpus->arena);
}

WeftStatus scribe_encode(Scribe *scribe, const char *text, size_t size, WeftTokens *out, WeftError *error) {
    return weft_coder_encode(scribe->coder, &(WeftEncodeInput){text, size, .without_special = true}, out,
                             error);
}

/* A text's own tokens are told from those around it by encoding one both ways. */
WeftStatus scribe_open(Scribe *scribe, Corpus *corpus, const Decoder *decoder, WeftError *error) {
    WeftTokens tokens;
    *scribe = (Scribe){corpus, decoder};
    TRY(bytes_temporary(&corpus->file, error));
    TRY(weft_coder_new(decoder->tokenizer, &scribe->coder, error));
    TRY(scribe_encode(scribe, "a", 1, &tokens, error));
    size_t n_own = tokens.count, start = 0;
    int64_t first_own = n_own ? tokens.ids[0] : -1;
    TRY(weft_coder_encode(scribe->coder, &(WeftEncodeInput){"a", 1}, &tokens, error));
    while (start < tokens.count && tokens.ids[start] != first_own)
        start++;
    for (size_t i = 0; i < tokens.count; i++)
        if ((i < start && !ARRAY_PUSH(&corpus->arena, &scribe->opening, tokens.ids[i])) ||
            (i >= start + n_own && !ARRAY_PUSH(&corpus->arena, &scribe->closing, tokens.ids[i])))
            return arena_error(&corpus->arena, error);
    return WEFT_OK;
}

void scribe_close(Scribe *scribe) {
    weft_coder_free(scribe->coder);
}

bool scribe_opens_twice(const Scribe *scribe, WeftTokens tokens) {
    return tokens.count && scribe->opening.count &&
           tokens.ids[0] == scribe->opening.items[scribe->opening.count - 1];
}

WeftStatus scribe_append(Scribe *scribe, const int64_t *ids, size_t count, WeftError *error) {
    Corpus *corpus = scribe->corpus;
    int32_t narrow[1024];
    for (size_t first = 0; first < count; first += COUNT(narrow)) {
        size_t part = MIN(count - first, COUNT(narrow));
        for (size_t i = 0; i < part; i++) {
            narrow[i] = (int32_t)ids[first + i];
            corpus->hash = hash_word(corpus->hash, (uint64_t)narrow[i]);
        }
        TRY(bytes_append(corpus->file, narrow, part * sizeof *narrow, error));
    }
    corpus->n_tokens += count;
    return WEFT_OK;
}

/* ---- A text in pieces. Each is encoded behind the end of the one before, whose tokens are then skipped: a
 * tokenizer may treat the start of a text specially. ---- */

typedef struct {
    Scribe *scribe;
    Bytes *file;
    uint64_t start; /* of the end that the last piece hands on */
    size_t n_known; /* its tokens */
    bool is_done;
} Stream;

static size_t start_of_character(const char *text, size_t at) {
    while (at && utf8_continues(text[at]))
        at--;
    return at;
}

/* How many tokens the margin before `cut` has, or 0 if what follows would change them. */
static WeftStatus try_cut(Scribe *scribe, const char *text, size_t cut, size_t *count, WeftError *error) {
    SCOPED_ARENA(scratch);
    WeftTokens tokens;
    size_t first = start_of_character(text, cut - MARGIN), end = start_of_character(text, cut + MARGIN);
    TRY(scribe_encode(scribe, text + first, cut - first, &tokens, error));
    *count = tokens.count;
    const int64_t *alone = arena_copy(&scratch, tokens.ids, tokens.count * sizeof *alone);
    if (!alone)
        return arena_error(&scratch, error);
    TRY(scribe_encode(scribe, text + first, end - first, &tokens, error));
    if (!*count || tokens.count <= *count || memcmp(alone, tokens.ids, *count * sizeof *alone) != 0)
        *count = 0;
    return WEFT_OK;
}

static WeftStatus check_utf8(const Stream *stream, const char *text, size_t size, WeftError *error) {
    for (size_t at = 0, length; at < size; at += length)
        if (!text[at] || !(length = utf8_decode(text + at, NULL)))
            return error_set(error, WEFT_INVALID, "byte %" PRIu64 " is not UTF-8 text",
                             stream->start + at + 1);
    return WEFT_OK;
}

/* Takes a piece from the next `window` bytes, unless they have no place to cut at. */
static WeftStatus take_piece(Stream *stream, size_t window, WeftError *error) {
    SCOPED_ARENA(scratch);
    size_t size = (size_t)MIN(window, bytes_size(stream->file) - stream->start), cut = size, n_margin = 0;
    char *text = arena_alloc(&scratch, size + 1, 1);
    if (!text)
        return arena_error(&scratch, error);
    TRY(bytes_read(stream->file, stream->start, size, text, error));
    stream->is_done = size < window;
    TRY(check_utf8(stream, text, stream->is_done ? size : size - 4, error));
    for (size_t at = window / 2; !stream->is_done && !n_margin; at++) {
        bool starts_space = strchr(" \n", text[at]) && !strchr(" \n", text[at - 1]);
        if (at + 2 * MARGIN >= size)
            return WEFT_OK;
        if (starts_space || (at > window / 2 + SEARCH && !utf8_continues(text[at])))
            TRY(try_cut(stream->scribe, text, cut = at, &n_margin, error));
    }
    WeftTokens tokens;
    TRY(scribe_encode(stream->scribe, text, cut, &tokens, error));
    size_t skipped =
        stream->n_known ? MIN(stream->n_known, tokens.count) : scribe_opens_twice(stream->scribe, tokens);
    TRY(scribe_append(stream->scribe, tokens.ids + skipped, tokens.count - skipped, error));
    stream->start += stream->is_done ? size : start_of_character(text, cut - MARGIN);
    stream->n_known = n_margin;
    return WEFT_OK;
}

static WeftStatus take_pieces(Stream *stream, WeftError *error) {
    char mark[4] = "";
    TRY(bytes_read(stream->file, 0, (size_t)MIN(bytes_size(stream->file), 3), mark, error));
    stream->start = same_text(mark, "\uFEFF") ? 3 : 0;
    for (size_t window = 2 * (size_t)PIECE; !stream->is_done;) {
        uint64_t start = stream->start;
        TRY(take_piece(stream, window, error));
        window = 2 * (stream->start == start ? window : PIECE);
    }
    return bytes_check(stream->file, error);
}

WeftStatus scribe_add_text(Scribe *scribe, const char *path, WeftError *error) {
    const Decoder *decoder = scribe->decoder;
    if (scribe->corpus->n_tokens && !scribe->closing.count)
        TRY(scribe_append(scribe, decoder->stop_tokens.items, MIN(decoder->stop_tokens.count, 1), error));
    TRY(scribe_append(scribe, scribe->opening.items, scribe->opening.count, error));
    Stream stream = {scribe};
    WeftStatus status = bytes_open(path, &stream.file, error);
    if (status == WEFT_OK) {
        status = take_pieces(&stream, error);
        bytes_free(stream.file);
    }
    TRY(error_context(error, status, "%s", path));
    return scribe_append(scribe, scribe->closing.items, scribe->closing.count, error);
}
