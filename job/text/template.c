/* Every post-processor is read as two templates, which say where the texts and the special tokens go.
 * Truncation leaves room for those tokens. */
#include "job/text/stages.h"

/* ---- Reading ---- */

static void set_template(Reader *reader, bool is_pair, const Slot *slots, size_t count) {
    Template *template = &reader->tokenizer->templates[is_pair];
    if (template->items)
        work_fail(reader->work, WEFT_UNSUPPORTED, "a second step that adds special tokens is not supported");
    if (!RESERVE(reader->work, template, count))
        return;
    copy_bytes(template->items, slots, count * sizeof *slots);
    template->count = count;
}

/* ["[SEP]", 102] */
static Slot read_special(Reader *reader, const json_t *part, const char *key) {
    return (Slot){SLOT_SPECIAL, .id = as_id(reader, json_array_get(field(part, key), 1), key)};
}

static void read_bert(Reader *reader, const json_t *part) {
    Slot cls = read_special(reader, part, "cls"), sep = read_special(reader, part, "sep");
    const Slot slots[] = {
        cls, {SLOT_FIRST}, sep, {SLOT_SECOND, .type_id = 1}, {SLOT_SPECIAL, .id = sep.id, .type_id = 1}};
    set_template(reader, false, slots, 3);
    set_template(reader, true, slots, COUNT(slots));
}

static void read_roberta(Reader *reader, const json_t *part) {
    Slot cls = read_special(reader, part, "cls"), sep = read_special(reader, part, "sep");
    const Slot slots[] = {cls, {SLOT_FIRST}, sep, sep, {SLOT_SECOND}, sep};
    set_template(reader, false, slots, 3);
    set_template(reader, true, slots, COUNT(slots));
}

static void read_slots(Reader *reader, const json_t *item, const json_t *specials, Template *slots) {
    const json_t *sequence = field(item, "Sequence");
    const json_t *piece = sequence ? sequence : read_container(reader, item, "SpecialToken", JSON_OBJECT);
    Slot slot = {SLOT_SPECIAL, .type_id = (int32_t)read_count(reader, piece, "type_id", 0)};
    if (sequence) {
        slot.kind =
            read_choice(reader, piece, "id", (const char *[]){"A", "B", NULL}) ? SLOT_SECOND : SLOT_FIRST;
        PUSH(reader->work, slots, slot);
        return;
    }
    const json_t *special =
        read_container(reader, specials, read_text(reader, piece, "id", NULL).data, JSON_OBJECT);
    const json_t *ids = read_container(reader, special, "ids", JSON_ARRAY);
    for (size_t i = 0; i < json_array_size(ids); i++) {
        slot.id = as_id(reader, json_array_get(ids, i), "ids");
        PUSH(reader->work, slots, slot);
    }
}

static void read_templates(Reader *reader, const json_t *part) {
    for (int is_pair = 0; is_pair < 2; is_pair++) {
        const json_t *items = read_container(reader, part, is_pair ? "pair" : "single", JSON_ARRAY);
        Template slots = {0};
        for (size_t i = 0; i < json_array_size(items); i++)
            read_slots(reader, json_array_get(items, i), field(part, "special_tokens"), &slots);
        set_template(reader, is_pair, slots.items, slots.count);
    }
}

/* It only moves the tokens' offsets in the text, which are not kept. */
static void read_byte_level(Reader *reader, const json_t *part) {}

static const PartType post_processors[] = {
    {"BertProcessing", read_bert},
    {"ByteLevel", read_byte_level},
    {"RobertaProcessing", read_roberta},
    {"TemplateProcessing", read_templates},
    {0},
};

void read_post_processor(Reader *reader, const json_t *part) {
    read_part(reader, part, "processors", post_processors);
    if (reader->tokenizer->templates[0].items)
        return;
    const Slot slots[] = {{SLOT_FIRST}, {SLOT_SECOND, .type_id = 1}};
    set_template(reader, false, slots, 1);
    set_template(reader, true, slots, 2);
}

void read_truncation(Reader *reader, const json_t *truncation) {
    WeftTokenizer *tokenizer = reader->tokenizer;
    tokenizer->info.max_length = read_count(reader, truncation, "max_length", 0);
    tokenizer->cuts_left =
        read_choice(reader, truncation, "direction", (const char *[]){"Right", "Left", NULL});
    tokenizer->cut_strategy = read_choice(reader, truncation, "strategy",
                                          (const char *[]){"LongestFirst", "OnlyFirst", "OnlySecond", NULL});
}

/* ---- Filling ---- */

/* Lessens the two counts until their sum is `room`. */
static void share_room(WeftCoder *coder, bool is_pair, size_t room, size_t kept[2]) {
    CutStrategy strategy = is_pair ? coder->tokenizer->cut_strategy : CUT_LONGEST;
    if (strategy == CUT_LONGEST) {
        bool shorter = kept[1] < kept[0];
        kept[shorter] = MIN(kept[shorter], room / 2);
        kept[!shorter] = room - kept[shorter];
        return;
    }
    bool cut = strategy == CUT_SECOND;
    if (kept[!cut] < room)
        kept[cut] = room - kept[!cut];
    else
        work_fail(
            &coder->work, WEFT_INVALID,
            "the tokenizer may cut only the %s text of a pair, but the other has %zu tokens, and %zu fit",
            cut ? "second" : "first", kept[!cut], room);
}

static void push_token(WeftCoder *coder, int32_t id, int32_t type_id) {
    PUSH(&coder->work, &coder->out_ids, id);
    PUSH(&coder->work, &coder->out_type_ids, type_id);
}

WeftTokens fill_template(WeftCoder *coder, const WeftEncodeInput *input, size_t n_first) {
    const Template *template = &coder->tokenizer->templates[input->pair != NULL];
    size_t n_special = 0, counts[2] = {n_first, coder->ids.count - n_first}, kept[2] = {counts[0], counts[1]};
    EACH (slot, *template)
        n_special += slot->kind == SLOT_SPECIAL && !input->without_special;
    if (input->max_length && input->max_length < n_special)
        work_fail(&coder->work, WEFT_INVALID, "a length of %zu has no room for the %zu special tokens",
                  input->max_length, n_special);
    else if (input->max_length && coder->ids.count > input->max_length - n_special)
        share_room(coder, input->pair != NULL, input->max_length - n_special, kept);

    coder->out_ids.count = coder->out_type_ids.count = 0;
    EACH (slot, *template) {
        if (slot->kind == SLOT_SPECIAL) {
            if (!input->without_special)
                push_token(coder, slot->id, slot->type_id);
            continue;
        }
        bool which = slot->kind == SLOT_SECOND;
        size_t first =
            (which ? n_first : 0) + (coder->tokenizer->cuts_left ? counts[which] - kept[which] : 0);
        for (size_t i = first; i < first + kept[which]; i++)
            push_token(coder, coder->ids.items[i], slot->type_id);
    }
    return (WeftTokens){
        .ids = coder->out_ids.items,
        .type_ids = coder->out_type_ids.items,
        .count = coder->out_ids.count,
        .dropped = coder->ids.count - kept[0] - kept[1],
    };
}
