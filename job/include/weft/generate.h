/* Text from a language model, a token at a time. This is part of libweft-job; docs/language.md has the rest.
 *
 *     weft_generator_new(&(WeftGeneratorSpec){"smollm2"}, &generator, &error);
 *     weft_generator_add_text(generator, prompt, strlen(prompt), &error);
 *     weft_generator_start(generator, &(WeftSampling){.max_tokens = 100}, &error);
 *     for (WeftGenerated next = {0}; !next.ending && !weft_generator_next(generator, &next, &error);)
 *         fwrite(next.text, 1, next.size, stdout);
 *
 * A generator holds one text, and belongs to one thread at a time. More may be added after an answer, and
 * only that is computed. A failed call leaves the text as it was. */
#ifndef WEFT_GENERATE_H
#define WEFT_GENERATE_H

#include <weft/data.h>
#include <weft/tokenizer.h>

typedef struct WeftGenerator WeftGenerator;

/* Zero is the default of every field but `path`. */
typedef struct {
    const char *path;       /* the model's folder, or an ONNX file in it */
    const WeftModel *model; /* in place of the folder's, such as one with an adapter */
    const char *tokenizer;  /* a tokenizer.json in place of the folder's */
    WeftOptions *options;   /* the generator adds its own settings to them, so they serve it alone */
    size_t context; /* the most tokens of a text; at most, and by default, what the model's files say */
    size_t piece;   /* a prompt is computed so many tokens at a time. 0: 256 */
    size_t memory_limit,
        reserved_bytes; /* as for weft_options_set_memory_limit(); the generator adds its own */
    WeftNotes notes;
} WeftGeneratorSpec;

/* `spec` is borrowed for this call only, but its notes are kept. The caller owns `*out`. */
WEFT_API WEFT_NODISCARD WeftStatus weft_generator_new(const WeftGeneratorSpec *spec, WeftGenerator **out,
                                                      WeftError *error);
WEFT_API void weft_generator_free(WeftGenerator *generator);

/* These three are the generator's. The request is there to be watched or cancelled. */
WEFT_API const WeftTokenizer *weft_generator_tokenizer(const WeftGenerator *generator);
WEFT_API WeftProgram *weft_generator_program(const WeftGenerator *generator);
WEFT_API WeftRequest *weft_generator_request(const WeftGenerator *generator);

/* ---- The text ---- */

/* Special tokens may be spelled out in it. At the very start it also gets those that the tokenizer adds,
 * unless it begins with them. */
WEFT_API WEFT_NODISCARD WeftStatus weft_generator_add_text(WeftGenerator *generator, const char *text,
                                                           size_t size, WeftError *error);
WEFT_API WEFT_NODISCARD WeftStatus weft_generator_add_tokens(WeftGenerator *generator, const int64_t ids[],
                                                             size_t count, WeftError *error);

/* All that was added or generated. It lasts until the text next changes. */
WEFT_API const int64_t *weft_generator_tokens(const WeftGenerator *generator, size_t *count);

/* Keeps at most the first `count` tokens, and takes up what has been computed as far as the text then
 * goes on alike. */
WEFT_API void weft_generator_cut(WeftGenerator *generator, size_t count);

/* ---- An answer ---- */

typedef struct {
    size_t max_tokens;  /* 0: until the context is full */
    double temperature; /* 0: always the likeliest token */
    size_t top_k;       /* only so many of the likeliest; 0: all */
    double top_p;       /* and of those the fewest that have this share of the probability; 0 is 1 */
    uint64_t seed;
    bool ignores_eos;           /* goes on after the tokens that the model's files name as ends */
    const int64_t *stop_tokens; /* further ones that end the answer */
    size_t n_stop_tokens;
} WeftSampling;

/* Makes room for the answer and reads the weights. `sampling` is copied. An empty text gets the model's start
 * token. A text that leaves no room in the context is refused. */
WEFT_API WEFT_NODISCARD WeftStatus weft_generator_start(WeftGenerator *generator,
                                                        const WeftSampling *sampling, WeftError *error);

typedef enum { WEFT_GOES_ON, WEFT_END_OF_TEXT, WEFT_MAX_TOKENS, WEFT_CONTEXT_FULL } WeftTextEnding;

/* "stop", "max-tokens", "context"; NULL for WEFT_GOES_ON. */
WEFT_API const char *weft_text_ending_name(WeftTextEnding ending);

typedef struct {
    int64_t token;
    const char *text; /* what it adds, in whole characters and without special tokens; may be empty */
    size_t size;
    WeftTextEnding ending; /* of the answer, with this token */
} WeftGenerated;

/* The first call computes the prompt. `out->text` lasts until the next call on the generator. */
WEFT_API WEFT_NODISCARD WeftStatus weft_generator_next(WeftGenerator *generator, WeftGenerated *out,
                                                       WeftError *error);

/* What the answer so far adds to the text, without special tokens. It lasts as long as `out->text` above. */
WEFT_API WEFT_NODISCARD WeftStatus weft_generator_answer(WeftGenerator *generator, const char **text,
                                                         size_t *size, WeftError *error);

#endif
