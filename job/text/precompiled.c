/* SentencePiece's normalisation rules. The file has them in base64: the size of a trie in bytes, the trie as
 * a double array (Darts), and then the replacements, each ended by a NUL. */
#include "job/text/stages.h"

#include <endian.h>
#include <resolv.h>

struct CharMap {
    const uint32_t *units;
    size_t n_units;
    Span replacements;
};

const CharMap *read_char_map(Reader *reader, Span base64) {
    CharMap *map = work_alloc(reader->work, 1, sizeof *map);
    uint32_t *words = work_alloc(reader->work, base64.size / 4 + 2, sizeof *words); /* so a NUL comes last */
    if (!map || !words)
        return NULL;
    int size = b64_pton(base64.data, (uint8_t *)words, base64.size);
    size_t trie_size = le32toh(words[0]);
    bool fits = size >= 4 && trie_size % 4 == 0 && trie_size <= (size_t)size - 4;
    if (fits)
        *map = (CharMap){
            .units = words + 1,
            .n_units = trie_size / 4,
            .replacements = {(const char *)(words + 1) + trie_size, size - 4 - trie_size},
        };
    if (!fits || valid_prefix(map->replacements) < map->replacements.size)
        work_fail(reader->work, WEFT_INVALID, "\"precompiled_charsmap\" is damaged");
    return map;
}

static uint32_t unit_at(const CharMap *map, size_t index) {
    return index < map->n_units ? le32toh(map->units[index]) : 0;
}

static uint32_t children_offset(uint32_t unit) {
    return unit >> 10 << (unit & 1 << 9 ? 8 : 0);
}

/* The replacement for the shortest start of `text` that has one, or NULL. */
static const char *find_rule(const CharMap *map, Span text) {
    size_t node = children_offset(unit_at(map, 0));
    for (size_t i = 0; i < text.size && text.data[i]; i++) {
        uint8_t byte = text.data[i];
        uint32_t unit = unit_at(map, node ^ byte);
        if ((unit & 0x800000ff) != byte)
            return NULL;
        node ^= byte ^ children_offset(unit);
        if (unit & 1 << 8) {
            size_t at = unit_at(map, node) & 0x7fffffff;
            bool is_sound = at < map->replacements.size && !utf8_continues(map->replacements.data[at]);
            return is_sound ? map->replacements.data + at : NULL;
        }
    }
    return NULL;
}

/* A cluster of under 6 bytes is replaced whole, even by a rule for only its start. Others go by character. */
static void append_cluster(Work *work, Buffer *out, Span cluster, const CharMap *map) {
    const char *rule = cluster.size > 1 && cluster.size < 6 ? find_rule(map, cluster) : NULL;
    if (rule) {
        append(work, out, span_of(rule));
        return;
    }
    for (size_t start = 0, end = 0; start < cluster.size; start = end) {
        int32_t c = next_char(cluster, &end);
        rule = find_rule(map, span_part(cluster, start, end));
        rule ? append(work, out, span_of(rule)) : append_char(work, out, c);
    }
}

void append_mapped(Work *work, Buffer *out, Span text, const CharMap *map) {
    size_t start = 0;
    int32_t previous = 0, state = 0;
    for (size_t at = 0, end = 0; at < text.size; at = end) {
        int32_t c = next_char(text, &end);
        bool is_ascii = (previous | c) < 0x80;
        if (at && (is_ascii ? previous != '\r' || c != '\n'
                            : utf8proc_grapheme_break_stateful(previous, c, &state))) {
            append_cluster(work, out, span_part(text, start, at), map);
            start = at;
            state = 0;
        }
        previous = c;
    }
    append_cluster(work, out, span_after(text, start), map);
}
