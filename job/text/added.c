/* Added tokens, special or not, are found in the text as they are spelled, and bypass the model. */
#include "job/text/stages.h"

/* ---- Reading ---- */

static void add_pattern(Reader *reader, AddedTokens *added, Span pattern, AddedToken token) {
    if (!pattern.size)
        return;
    added->starts[(uint8_t)pattern.data[0]] = true;
    trie_put(reader->work, &added->trie, pattern, (int32_t)added->tokens.count);
    PUSH(reader->work, &added->tokens, token);
}

/* The entry's own "id" does not count: a token that the model lacks gets the next number, in the file's
 * order. */
static void read_added_token(Reader *reader, const json_t *entry, int32_t *next_id) {
    WeftTokenizer *tokenizer = reader->tokenizer;
    Span content = read_text(reader, entry, "content", NULL);
    if (!content.size)
        return;
    AddedToken token = {
        .id = trie_get(&tokenizer->added_ids, content),
        .is_single_word = read_flag(reader, entry, "single_word", false),
        .strips_left = read_flag(reader, entry, "lstrip", false),
        .strips_right = read_flag(reader, entry, "rstrip", false),
    };
    if (token.id < 0)
        token.id = trie_get(&tokenizer->vocabulary, content);
    if (token.id < 0)
        token.id = (*next_id)++;
    bool is_special = read_flag(reader, entry, "special", false);
    trie_put(reader->work, &tokenizer->added_ids, content, token.id);
    if (token.is_single_word && !tokenizer->word_char.regex)
        tokenizer->word_char = keep_regex(reader, span_of("[" WORD_CHARS "]"));
    bool is_normalized = read_flag(reader, entry, "normalized", !is_special);
    Buffer spelling = {0};
    append(reader->work, &spelling, is_normalized ? normalize(tokenizer, reader->work, content) : content);
    name_id(reader, token.id, (Token){.text = buffer_span(&spelling), .is_special = is_special});
    add_pattern(reader, is_normalized ? &tokenizer->normalized_added : &tokenizer->raw_added,
                buffer_span(&spelling), token);
}

void read_added_tokens(Reader *reader, const json_t *list) {
    if (list && !json_is_array(list))
        work_fail(reader->work, WEFT_INVALID, "it must be an array");
    int32_t next_id = (int32_t)reader->tokenizer->n_model_tokens;
    for (size_t i = 0; i < json_array_size(list) && !work_failed(reader->work); i++)
        read_added_token(reader, json_array_get(list, i), &next_id);
}

/* ---- Finding them ---- */

static bool is_word_char_at(WeftCoder *coder, Span text, size_t at) {
    size_t end = at;
    next_char(text, &end);
    return next_match(&coder->work, &coder->tokenizer->word_char, span_part(text, at, end), &(Match){0});
}

static bool touches_word(WeftCoder *coder, Span text, size_t start, size_t end) {
    return (start > 0 && is_word_char_at(coder, text, char_before(text, start))) ||
           (end < text.size && is_word_char_at(coder, text, end));
}

/* Encodes the leftmost and longest of the added tokens each time, and gives what lies between to `encode`. */
static void encode_around(WeftCoder *coder, const AddedTokens *added, Span text, bool is_start,
                          void (*encode)(WeftCoder *coder, Span text, bool is_start)) {
    size_t done = 0;
    for (size_t at = 0, size; added->tokens.count && at < text.size; at += size) {
        size = 1;
        if (!added->starts[(uint8_t)text.data[at]])
            continue;
        int32_t index = trie_longest(&added->trie, span_of(""), span_after(text, at), &size);
        const AddedToken *token = index < 0 ? NULL : &added->tokens.items[index];
        if (!token || (token->is_single_word && touches_word(coder, text, at, at + size)))
            continue;
        size_t start = token->strips_left ? skip_spaces_back(text, at) : at;
        if (done < start)
            encode(coder, span_part(text, done, start), is_start && done == 0);
        PUSH(&coder->work, &coder->ids, token->id);
        done = token->strips_right ? skip_spaces(text, at + size) : at + size;
    }
    if (done < text.size)
        encode(coder, span_after(text, done), is_start && done == 0);
}

static void encode_words(WeftCoder *coder, Span text, bool is_start) {
    split_and_encode(coder, 0, text, is_start);
    encode_queued(coder);
}

static void encode_normalized(WeftCoder *coder, Span text, bool is_start) {
    text = normalize(coder->tokenizer, &coder->work, text);
    encode_around(coder, &coder->tokenizer->normalized_added, text, is_start && !coder->work.lost_start,
                  encode_words);
}

void encode_text(WeftCoder *coder, Span text) {
    coder->input_size = text.size;
    encode_around(coder, &coder->tokenizer->raw_added, text, true, encode_normalized);
}
