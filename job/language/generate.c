#include "job/language/reader.h"
#include "job/language/sampler.h"
#include "job/words.h"
#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <weft/memory.h>
#include <weft/state.h>

enum {
    FIRST_ROOM = 1024, /* for an answer that may be longer; the room doubles when it has been used */
    ROOM_UNIT = 32,
};

struct WeftGenerator {
    Arena arena;
    Decoder decoder;
    TextReader reader;
    WeftCoder *coder;
    WeftNotes notes;
    size_t context;
    ARRAY(int64_t) text;
    Block candidates;
    bool has_noted_copies;

    /* The answer. */
    bool is_answering;
    WeftSampling sampling;
    ARRAY(int64_t) stop_tokens;
    size_t first, most;           /* counts of the text's tokens: before it, and at its longest */
    size_t shown_from, shown_end; /* the last tokens that gave text, which decoding takes as its context */
};

/* ---- Opening ---- */

/* A tokenizer keeps about twice its file's size. What parsing took besides is gone before the weights come.
 */
static void limit_memory(const WeftGenerator *g, const WeftGeneratorSpec *spec, WeftOptions *options) {
    enum { BYTES_PER_ID = sizeof(Candidate) + sizeof(float) };
    struct stat file;
    size_t own = (size_t)weft_tokenizer_info(g->decoder.tokenizer).n_ids * BYTES_PER_ID +
                 (stat(g->decoder.tokenizer_path, &file) == 0 ? 2 * (size_t)file.st_size : 0);
    if (spec->memory_limit)
        weft_options_set_memory_limit(options, spec->memory_limit, spec->reserved_bytes + own);
}

static WeftStatus open_generator(WeftGenerator *g, const WeftGeneratorSpec *spec, WeftOptions *options,
                                 WeftError *error) {
    if (!spec->path)
        return error_set(error, WEFT_INVALID, "a generator needs the path of its model");
    TRY(spec->model ? decoder_adopt(&g->decoder, spec->model, spec->path, spec->tokenizer, error)
                    : decoder_open(&g->decoder, spec->path, spec->tokenizer, error));
    size_t longest = g->decoder.context ? (size_t)g->decoder.context : INT32_MAX;
    if (spec->context > longest)
        return error_set(error, WEFT_INVALID, "a context of %zu tokens is more than the model's %zu",
                         spec->context, longest);
    g->context = spec->context ? spec->context : longest;
    g->notes = spec->notes;
    if (!g->decoder.caches.count)
        notes_say(g->notes,
                  "note: the model takes no past_key_values, so each token computes the whole text");
    TRY(weft_coder_new(g->decoder.tokenizer, &g->coder, error));
    limit_memory(g, spec, options);
    return text_reader_open(&g->reader, &g->decoder, options, spec->piece, error);
}

WeftStatus weft_generator_new(const WeftGeneratorSpec *spec, WeftGenerator **out, WeftError *error) {
    WeftOptions *own = NULL;
    *out = calloc(1, sizeof **out);
    if (!*out)
        return error_no_memory(error, sizeof **out);
    WeftStatus status = spec->options ? WEFT_OK : weft_options_new(&own, error);
    if (status == WEFT_OK)
        status = open_generator(*out, spec, own ? own : spec->options, error);
    weft_options_free(own);
    if (status != WEFT_OK) {
        weft_generator_free(*out);
        *out = NULL;
    }
    return status;
}

void weft_generator_free(WeftGenerator *g) {
    if (!g)
        return;
    text_reader_close(&g->reader);
    weft_coder_free(g->coder);
    decoder_close(&g->decoder);
    block_free(&g->candidates);
    arena_free(&g->arena);
    free(g);
}

const WeftTokenizer *weft_generator_tokenizer(const WeftGenerator *g) {
    return g->decoder.tokenizer;
}

WeftProgram *weft_generator_program(const WeftGenerator *g) {
    return g->reader.program;
}

WeftRequest *weft_generator_request(const WeftGenerator *g) {
    return g->reader.request;
}

/* ---- The text ---- */

static WeftStatus hold_tokens(WeftGenerator *g, size_t count, WeftError *error) {
    if (count <= g->text.capacity)
        return WEFT_OK;
    size_t capacity = MAX(count, 2 * g->text.capacity);
    int64_t *larger = ARENA_NEW(&g->arena, int64_t, capacity);
    if (!larger)
        return arena_error(&g->arena, error);
    copy_bytes(larger, g->text.items, g->text.count * sizeof *larger);
    g->text.items = larger;
    g->text.capacity = capacity;
    return WEFT_OK;
}

WeftStatus weft_generator_add_tokens(WeftGenerator *g, const int64_t ids[], size_t count, WeftError *error) {
    for (size_t i = 0; i < count; i++)
        if (ids[i] < 0 || ids[i] > INT32_MAX)
            return error_set(error, WEFT_INVALID, "%lld is not the id of a token", (long long)ids[i]);
    TRY(hold_tokens(g, g->text.count + count, error));
    for (size_t i = 0; i < count; i++)
        g->text.items[g->text.count++] = ids[i];
    g->is_answering = false;
    return WEFT_OK;
}

WeftStatus weft_generator_add_text(WeftGenerator *g, const char *text, size_t size, WeftError *error) {
    WeftEncodeInput input = {text, size, .without_special = true};
    WeftTokens tokens;
    TRY(weft_coder_encode(g->coder, &input, &tokens, error));
    if (g->text.count)
        return weft_generator_add_tokens(g, tokens.ids, tokens.count, error);
    size_t own_count = tokens.count;
    int64_t own_first = own_count ? tokens.ids[0] : -1;
    input.without_special = false;
    TRY(weft_coder_encode(g->coder, &input, &tokens, error));
    /* Chat templates spell out the start token that the tokenizer would add. */
    size_t twice =
        own_count && tokens.count > own_count && tokens.ids[0] == own_first && tokens.ids[1] == own_first;
    return weft_generator_add_tokens(g, tokens.ids + twice, tokens.count - twice, error);
}

const int64_t *weft_generator_tokens(const WeftGenerator *g, size_t *count) {
    *count = g->text.count;
    return g->text.items;
}

void weft_generator_cut(WeftGenerator *g, size_t count) {
    g->text.count = MIN(g->text.count, count);
    g->first = MIN(g->first, count);
    g->is_answering = false;
}

/* ---- An answer ---- */

const char *weft_text_ending_name(WeftTextEnding ending) {
    static const char *const names[] = {NULL, "stop", "max-tokens", "context"};
    return (size_t)ending < COUNT(names) ? names[ending] : NULL;
}

/* For at least the next token. A room that has grown doubles, so that a long talk takes few plans. */
static WeftStatus make_room(WeftGenerator *g, size_t wanted, WeftError *error) {
    if (wanted <= g->reader.capacity)
        return WEFT_OK;
    size_t room = MIN(MAX(ROUND_UP(wanted, ROOM_UNIT), 2 * g->reader.capacity), g->context);
    TRY(hold_tokens(g, room, error));
    return text_reader_reserve(&g->reader, room, error);
}

static WeftStatus take_sampling(WeftGenerator *g, const WeftSampling *sampling, WeftError *error) {
    if (!(sampling->temperature >= 0) || !isfinite(sampling->temperature))
        return error_set(error, WEFT_INVALID, "the temperature must be 0 or more");
    if (!(sampling->top_p >= 0 && sampling->top_p <= 1))
        return error_set(error, WEFT_INVALID, "top-p must be above 0, and at most 1");
    g->sampling = *sampling;
    g->stop_tokens.count = 0;
    bool fits = true;
    for (size_t i = 0; i < sampling->n_stop_tokens; i++)
        fits &= ARRAY_PUSH(&g->arena, &g->stop_tokens, sampling->stop_tokens[i]);
    for (size_t i = 0; !sampling->ignores_eos && i < g->decoder.stop_tokens.count; i++)
        fits &= ARRAY_PUSH(&g->arena, &g->stop_tokens, g->decoder.stop_tokens.items[i]);
    return fits ? WEFT_OK : arena_error(&g->arena, error);
}

WeftStatus weft_generator_start(WeftGenerator *g, const WeftSampling *sampling, WeftError *error) {
    g->is_answering = false;
    TRY(take_sampling(g, sampling, error));
    if (!g->text.count && g->decoder.start_token < 0)
        return error_set(error, WEFT_INVALID,
                         "the prompt is empty, and the model's files name no start token");
    size_t count = MAX(g->text.count, 1);
    if (count >= g->context)
        return error_set(error, WEFT_INVALID,
                         "the prompt has %zu tokens, which leaves no room in a context of %zu", count,
                         g->context);
    size_t length = MIN(sampling->max_tokens ? sampling->max_tokens : SIZE_MAX, g->context - count);
    TRY(make_room(g, count + MIN(length, FIRST_ROOM), error));
    TRY(text_reader_load(&g->reader, error));
    if (!g->text.count)
        TRY(weft_generator_add_tokens(g, &g->decoder.start_token, 1, error));
    g->first = g->shown_end = count;
    g->most = count + length;
    g->shown_from = 0;
    g->is_answering = true;
    return WEFT_OK;
}

static WeftTextEnding ending_of(const WeftGenerator *g, int64_t token) {
    EACH (stop, g->stop_tokens)
        if (*stop == token)
            return WEFT_END_OF_TEXT;
    if (g->text.count + 1 < g->most)
        return WEFT_GOES_ON;
    return g->most - g->first == g->sampling.max_tokens ? WEFT_MAX_TOKENS : WEFT_CONTEXT_FULL;
}

/* What the tokens from `first` on add to those from `from` on: a token's text may depend on the one before.
 */
static WeftStatus added_text(WeftGenerator *g, size_t from, size_t first, size_t end, const char **text,
                             size_t *size, WeftError *error) {
    const int64_t *ids = end ? g->text.items + from : NULL;
    size_t known;
    TRY(weft_coder_decode(g->coder, ids, first - from, true, text, &known, error));
    TRY(weft_coder_decode(g->coder, ids, end - from, true, text, size, error));
    for (known = MIN(known, *size); ((*text)[known] & 0xc0) == 0x80;)
        known--;
    *text += known;
    *size -= known;
    return WEFT_OK;
}

/* A character may take several tokens, so an unfinished one waits. */
static WeftStatus find_new_text(WeftGenerator *g, size_t count, WeftGenerated *out, WeftError *error) {
    static const char unfinished[] = "\xef\xbf\xbd";
    TRY(added_text(g, g->shown_from, g->shown_end, count, &out->text, &out->size, error));
    if (!out->ending && out->size >= strlen(unfinished) &&
        same_text(out->text + out->size - strlen(unfinished), unfinished)) {
        out->text += out->size;
        out->size = 0;
    }
    if (out->size) {
        g->shown_from = g->shown_end;
        g->shown_end = count;
    }
    return WEFT_OK;
}

static void note_copies(WeftGenerator *g) {
    const char *reason = weft_request_why_copied(g->reader.request);
    if (reason && !g->has_noted_copies)
        notes_say(g->notes, "note: each token copies the cache and takes a new plan, because of %s", reason);
    g->has_noted_copies |= reason != NULL;
}

WeftStatus weft_generator_next(WeftGenerator *g, WeftGenerated *out, WeftError *error) {
    if (!g->is_answering)
        return error_set(error, WEFT_INVALID,
                         "no answer is under way: it has ended, or the text has changed");
    const float *scores;
    size_t n_scores, count = g->text.count;
    TRY(make_room(g, count + 1, error));
    TRY(text_reader_score(&g->reader, g->text.items, count, &scores, &n_scores, error));
    if (count > g->first)
        note_copies(g);
    TRY(block_reserve(&g->candidates, n_scores * sizeof(Candidate), error));
    TRY(sample_token(scores, n_scores, &g->sampling, count, (Candidate *)g->candidates.data, &out->token,
                     error));
    out->ending = ending_of(g, out->token);
    g->text.items[count] = out->token;
    TRY(find_new_text(g, count + 1, out, error));
    g->text.count++;
    g->is_answering = !out->ending;
    return WEFT_OK;
}

WeftStatus weft_generator_answer(WeftGenerator *g, const char **text, size_t *size, WeftError *error) {
    return added_text(g, 0, g->first, g->text.count, text, size, error);
}
