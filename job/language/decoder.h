/* A language model's folder, and what each input and output of its graph is for. */
#pragma once

#include "base/array.h"
#include <weft/model.h>
#include <weft/tokenizer.h>

/* The keys or the values of one layer, or the state of a recurrent or convolutional one. */
typedef struct {
    const char *past, *present; /* the input, and the output that continues it */
    int axis;                   /* of the positions; WEFT_NO_AXIS for a state of fixed size */
    WeftTensor empty;           /* for one sequence with no past. The first axis counts sequences */
} DecoderCache;

typedef struct {
    Arena arena;
    const char *model_path, *tokenizer_path;
    WeftModel *model;
    WeftTokenizer *tokenizer;

    /* The model's inputs. All but the first may be NULL. Each but the last is int64 or int32. */
    const WeftPort *tokens;          /* [sequences, new] */
    const WeftPort *mask;            /* [sequences, past + new], of ones; may be of any type */
    const WeftPort *positions;       /* [sequences, new], counted from the start of the past */
    const WeftPort *cache_positions; /* the same, as [new] */
    const WeftPort *has_past;        /* one bool, which chooses the branch of a merged export */

    const char *logits; /* [sequences, new, vocabulary] */
    ARRAY(DecoderCache) caches;
    bool has_fixed_state; /* among them */

    /* From genai_config.json, generation_config.json, config.json and tokenizer_config.json. */
    int64_t context;       /* the most positions; 0 if no file says */
    int64_t short_context; /* beyond which LongRoPE takes other angles; 0 likewise */
    int64_t start_token;   /* -1 if no file says */
    ARRAY(int64_t) stop_tokens;
} Decoder;

/* `path` is a folder, or an ONNX file in one or in its onnx/. `tokenizer` names a tokenizer.json in place of
 * the folder's, and may be NULL. `*decoder` must be closed even after a failure. */
WeftStatus decoder_open(Decoder *decoder, const char *path, const char *tokenizer, WeftError *error);
void decoder_close(Decoder *decoder);

/* The ONNX file that `path` stands for. It lives in `arena`. */
WeftStatus decoder_find_model(Arena *arena, const char *path, const char **out, WeftError *error);

/* Calls `visit` for the tokenizer and each file of settings that decoder_open() would read. */
WeftStatus decoder_visit_files(const char *path, WeftStatus (*visit)(const char *file, WeftError *error),
                               WeftError *error);

/* As decoder_open(), for a model that is already loaded, or has been edited. It takes a reference. */
WeftStatus decoder_adopt(Decoder *decoder, const WeftModel *model, const char *path, const char *tokenizer,
                         WeftError *error);
