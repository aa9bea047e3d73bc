/* One small Llama with random weights, in each of the forms that exporters write. */
#pragma once

#include "support/text_model.h"

typedef enum {
    TINY_GENAI,  /* ONNX Runtime GenAI's: GroupQueryAttention on one product for q, k and v; a tied table */
    TINY_PLAIN,  /* PyTorch's: Concat, shape arithmetic and a causal mask; takes position_ids */
    TINY_MERGED, /* Optimum's: the plain one in both branches of an If on use_cache_branch */
    TINY_4_BITS, /* the first with MatMulNBits and GatherBlockQuantized. Only this one has other weights */
    TINY_FORMS,
} TinyForm;

/* Each byte is the token of its own number, and "<|end|>" follows them. That one stops a text. */
enum {
    TINY_LAYERS = 2,
    TINY_WIDTH = 32,
    TINY_HEADS = 4,
    TINY_SHARED_HEADS = 2,
    TINY_HEAD_SIZE = 8,
    TINY_INNER = 64,
    TINY_END = 256,
    TINY_VOCABULARY = 257,
    TINY_CONTEXT = 96,
};

WeftModel *tiny_decoder(TinyForm form);

/* The same after `edits` of its text: pairs of a text and what replaces it everywhere, and then NULL. */
WeftModel *tiny_variant(TinyForm form, const char *const edits[]);

/* Makes `folder`, with model.onnx, tokenizer.json, and genai_config.json or config.json. */
void write_tiny_decoder(const char *folder, TinyForm form);
