/* Takes a decoder through a text: feeds it the tokens that its cache does not hold yet, and gives the scores
 * of the next one. */
#pragma once

#include "base/block.h"
#include "job/language/decoder.h"
#include <weft/program.h>

typedef struct {
    const Decoder *decoder;
    WeftProgram *program;
    WeftRequest *request;
    size_t piece, capacity;
    Arena arena;
    int64_t *held; /* the tokens that the cache is of */
    Block ids, positions, ones, scores;
    bool has_past;
    bool continues_singly; /* after a past, the graph takes one token at a time */
    size_t longest_short;  /* a longer text gets other angles, at all of its positions */
    bool holds_long;       /* the cache is of such a text */
} TextReader;

/* `decoder` must outlive it, and `options` gain its settings. It must be closed even after a failure. */
WeftStatus text_reader_open(TextReader *r, const Decoder *decoder, WeftOptions *options, size_t piece,
                            WeftError *error);
void text_reader_close(TextReader *r);

/* Makes room for a text of `count` tokens. Within that, nothing is allocated for a token. */
WeftStatus text_reader_reserve(TextReader *r, size_t count, WeftError *error);

/* Reads the weights, by way of the plan for one token. */
WeftStatus text_reader_load(TextReader *r, WeftError *error);

/* What the cache holds of the text's start is not computed again. `*scores` lasts until the next call. */
WeftStatus text_reader_score(TextReader *r, const int64_t text[], size_t count, const float **scores,
                             size_t *n_scores, WeftError *error);
