/* Decoders turn a list of pieces into another, starting from the tokens' spellings. The last list, joined, is
 * the text. */
#include "job/text/stages.h"

#include <ctype.h>
#include <stdlib.h>

typedef struct Decoder Decoder;
struct Decoder {
    /* Appends what piece `index` becomes. The driver ends the new piece, unless the step `fuses`. */
    void (*each)(Work *work, const Decoder *step, const Pieces *in, size_t index, Buffer *out);
    void (*all)(Work *work, const Pieces *in, Pieces *out); /* in place of `each` */
    bool fuses, keeps_first_space;
    Pattern pattern;
    Span content;
    size_t left, right;
};

static Span piece_at(const Pieces *pieces, size_t index) {
    return span_part(buffer_span(&pieces->bytes), index ? pieces->ends.items[index - 1] : 0,
                     pieces->ends.items[index]);
}

static void end_piece(Work *work, Pieces *pieces) {
    PUSH(work, &pieces->ends, pieces->bytes.count);
}

static Pieces *emptied(Pieces *pieces) {
    pieces->bytes.count = pieces->ends.count = 0;
    return pieces;
}

/* ---- Piece by piece ---- */

static void copy(Work *work, const Decoder *step, const Pieces *in, size_t index, Buffer *out) {
    append(work, out, piece_at(in, index));
}

static void replace(Work *work, const Decoder *step, const Pieces *in, size_t index, Buffer *out) {
    append_replaced(work, out, piece_at(in, index), &step->pattern, step->content);
}

/* A piece that goes on with a word loses its prefix, and any other gets a space. */
static void space_words(Work *work, const Decoder *step, const Pieces *in, size_t index, Buffer *out) {
    Span piece = piece_at(in, index);
    if (index && step->content.data && span_starts(piece, step->content))
        piece = span_after(piece, step->content.size);
    else if (index)
        append_char(work, out, ' ');
    append(work, out, piece);
}

static void unmark_spaces(Work *work, const Decoder *step, const Pieces *in, size_t index, Buffer *out) {
    Span space = span_of(index || step->keeps_first_space ? " " : "");
    append_replaced(work, out, piece_at(in, index), &step->pattern, space);
}

static void end_words(Work *work, const Decoder *step, const Pieces *in, size_t index, Buffer *out) {
    append_replaced(work, out, piece_at(in, index), &step->pattern,
                    span_of(index + 1 < in->ends.count ? " " : ""));
}

static void skip_repeat(Work *work, const Decoder *step, const Pieces *in, size_t index, Buffer *out) {
    if (!index || !span_equal(piece_at(in, index), piece_at(in, index - 1)))
        replace(work, step, in, index, out);
}

static void strip(Work *work, const Decoder *step, const Pieces *in, size_t index, Buffer *out) {
    Span piece = piece_at(in, index), c = step->content;
    for (size_t i = 0; i < step->left && span_starts(piece, c); i++)
        piece = span_after(piece, c.size);
    for (size_t i = 0;
         i < step->right && piece.size >= c.size && span_equal(span_after(piece, piece.size - c.size), c);
         i++)
        piece.size -= c.size;
    append(work, out, piece);
}

/* ---- Bytes ---- */

/* A piece with a character that stands for no byte, as an added token may have, stays as it is. */
static void unspell_bytes(Work *work, const Decoder *step, const Pieces *in, size_t index, Buffer *out) {
    Span piece = piece_at(in, index);
    size_t before = out->count;
    for (size_t at = 0; at < piece.size;) {
        int byte = char_to_byte(next_char(piece, &at));
        if (byte < 0) {
            out->count = before;
            append(work, out, piece);
            return;
        }
        PUSH(work, out, (char)byte);
    }
}

/* The bytes at the start of `bad` that a character could have begun with, and at least one. */
static size_t broken_char_size(Span bad) {
    size_t size = 1;
    for (char completed[4] = "\x80\x80\x80\x80"; size < MIN(bad.size, 3); size++) {
        memcpy(completed, bad.data, size + 1);
        if (valid_prefix((Span){completed, 4}) <= size)
            break;
    }
    return size;
}

static void mend_utf8(Work *work, const Decoder *step, const Pieces *in, size_t index, Buffer *out) {
    for (Span rest = piece_at(in, index); rest.size;) {
        size_t size = valid_prefix(rest);
        if (size)
            append(work, out, span_part(rest, 0, size));
        else
            append_char(work, out, REPLACEMENT_CHARACTER);
        rest = span_after(rest, size ? size : broken_char_size(rest));
    }
}

/* The byte of a piece like <0x41>, or -1. */
static int byte_named(Span piece) {
    if (piece.size != 6 || !span_starts(piece, span_of("<0x")) || piece.data[5] != '>' ||
        !isxdigit((uint8_t)piece.data[3]) || !isxdigit((uint8_t)piece.data[4]))
        return -1;
    return (int)strtol(piece.data + 3, NULL, 16);
}

/* A run of such pieces becomes one, or else, if it is not UTF-8, a U+FFFD for each. */
static void gather_bytes(Work *work, const Pieces *in, Pieces *out) {
    for (size_t index = 0, end; index < in->ends.count && !work_failed(work); index = end) {
        size_t before = out->bytes.count;
        for (end = index; end < in->ends.count && byte_named(piece_at(in, end)) >= 0; end++)
            PUSH(work, &out->bytes, (char)byte_named(piece_at(in, end)));
        if (end == index)
            append(work, &out->bytes, piece_at(in, end++));
        Span run = span_after(buffer_span(&out->bytes), before);
        if (valid_prefix(run) == run.size) {
            end_piece(work, out);
            continue;
        }
        out->bytes.count = before;
        for (size_t i = index; i < end; i++) {
            append_char(work, &out->bytes, REPLACEMENT_CHARACTER);
            end_piece(work, out);
        }
    }
}

/* ---- The driver ---- */

static void run_step(Work *work, const Decoder *step, const Pieces *in, Pieces *out) {
    if (step->all) {
        step->all(work, in, out);
        return;
    }
    for (size_t i = 0; i < in->ends.count; i++) {
        step->each(work, step, in, i, &out->bytes);
        if (!step->fuses || i + 1 == in->ends.count)
            end_piece(work, out);
    }
}

WeftStatus weft_coder_decode(WeftCoder *coder, const int64_t *ids, size_t count, bool without_special,
                             const char **text, size_t *size, WeftError *error) {
    const WeftTokenizer *tokenizer = coder->tokenizer;
    Work *work = &coder->work;
    Pieces *pieces = emptied(&coder->pieces[0]);
    for (size_t i = 0; i < count; i++) {
        if (!weft_tokenizer_token(tokenizer, ids[i]) ||
            (without_special && tokenizer->tokens.items[ids[i]].is_special))
            continue;
        append(work, &pieces->bytes, tokenizer->tokens.items[ids[i]].text);
        end_piece(work, pieces);
    }
    size_t original = pieces->bytes.count + count;
    for (size_t i = 0; i < tokenizer->decoders.count && check_growth(work, original, pieces->bytes.count);
         i++) {
        Pieces *out = emptied(&coder->pieces[(i + 1) % 2]);
        run_step(work, tokenizer->decoders.items[i], pieces, out);
        pieces = out;
    }
    PUSH(work, &pieces->bytes, '\0');
    *text = work_failed(work) ? "" : pieces->bytes.items;
    if (size)
        *size = work_failed(work) ? 0 : pieces->bytes.count - 1;
    return coder_finish(coder, error);
}

/* ---- Reading ---- */

static void add(Reader *reader, Decoder step) {
    Decoder *kept = work_alloc(reader->work, 1, sizeof step);
    if (!kept)
        return;
    *kept = step;
    PUSH(reader->work, &reader->tokenizer->decoders, kept);
}

static void add_english_cleanup(Reader *reader) {
    static const char *const changes[][2] = {
        {" .", "."},   {" ?", "?"},     {" !", "!"},     {" ,", ","},
        {" ' ", "'"},  {" n't", "n't"}, {" 'm", "'m"},   {" do not", " don't"},
        {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"},
    };
    for (size_t i = 0; i < COUNT(changes); i++)
        add(reader,
            (Decoder){replace, .pattern.literal = span_of(changes[i][0]), .content = span_of(changes[i][1])});
}

static void read_wordpiece_decoder(Reader *reader, const json_t *part) {
    add(reader, (Decoder){space_words, .content = read_text(reader, part, "prefix", "##")});
    if (read_flag(reader, part, "cleanup", true))
        add_english_cleanup(reader);
}

static void read_ctc(Reader *reader, const json_t *part) {
    add(reader, (Decoder){skip_repeat, .pattern.literal = read_text(reader, part, "pad_token", "<pad>"),
                          .content = span_of("")});
    if (!read_flag(reader, part, "cleanup", true))
        return;
    add_english_cleanup(reader);
    add(reader, (Decoder){replace, .pattern.literal = read_text(reader, part, "word_delimiter_token", "|"),
                          .content = span_of(" ")});
}

static void read_metaspace(Reader *reader, const json_t *part) {
    add(reader, (Decoder){unmark_spaces, .pattern.literal = read_char(reader, part, "replacement"),
                          .keeps_first_space = read_prepend_scheme(reader, part) == PREPEND_NEVER});
}

static void read_bpe_decoder(Reader *reader, const json_t *part) {
    add(reader, (Decoder){end_words, .pattern.literal = read_text(reader, part, "suffix", "</w>")});
}

static void read_byte_level(Reader *reader, const json_t *part) {
    add(reader, (Decoder){unspell_bytes, .fuses = true});
    add(reader, (Decoder){mend_utf8});
}

static void read_byte_fallback(Reader *reader, const json_t *part) {
    add(reader, (Decoder){.all = gather_bytes});
}

static void read_fuse(Reader *reader, const json_t *part) {
    add(reader, (Decoder){copy, .fuses = true});
}

static void read_replace(Reader *reader, const json_t *part) {
    add(reader, (Decoder){replace, .pattern = read_pattern(reader, part),
                          .content = read_text(reader, part, "content", NULL)});
}

static void read_strip(Reader *reader, const json_t *part) {
    add(reader, (Decoder){strip, .content = read_char(reader, part, "content"),
                          .left = read_count(reader, part, "start", 0),
                          .right = read_count(reader, part, "stop", 0)});
}

static const PartType decoders[] = {
    {"BPEDecoder", read_bpe_decoder},
    {"ByteFallback", read_byte_fallback},
    {"ByteLevel", read_byte_level},
    {"CTC", read_ctc},
    {"Fuse", read_fuse},
    {"Metaspace", read_metaspace},
    {"Replace", read_replace},
    {"Strip", read_strip},
    {"WordPiece", read_wordpiece_decoder},
    {0},
};

void read_decoder(Reader *reader, const json_t *part) {
    read_part(reader, part, "decoders", decoders);
    if (!part)
        add(reader, (Decoder){space_words});
}
