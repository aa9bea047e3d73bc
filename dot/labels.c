/* What boxes and clusters say. A box is rows of one or two lines. */
#include "drawing.h"

#include <stdlib.h>

enum { LISTED_WORDS = 3, NOTE_ROWS = 3 };

void add_row(WeftBox *box, WeftLine left, WeftLine right) {
    if (!*left.text)
        SWAP(left, right);
    if (*left.text)
        box->lines[box->n_lines++] = left;
    right.is_right = true;
    if (*right.text)
        box->lines[box->n_lines++] = right;
}

static WeftLine type_line(const Drawing *d, const WeftGraph *graph, int value, int more) {
    WeftLine line = make_line(d, TEXT_PLAIN, "%s%s",
                              value < 0 ? "" : shorten(graph->values[value].type_text, LONGEST_NAME).text,
                              more > 0 && value >= 0 && *graph->values[value].type_text ? ", …" : "");
    line.value = graph == d->view->graph ? value : -1;
    return line;
}

const WeftGraphValue *weight_behind(const WeftView *view, const WeftGraph *graph, int value) {
    if (value < 0 || !is_inline(view, graph, value))
        return NULL;
    const WeftGraphValue *v = &graph->values[value];
    while (v->producer >= 0 && graph->nodes[v->producer].n_inputs &&
           graph->nodes[v->producer].inputs[0] >= 0 &&
           is_inline(view, graph, graph->nodes[v->producer].inputs[0]))
        v = &graph->values[graph->nodes[v->producer].inputs[0]];
    bool is_index = v->type == WEFT_INT64 || v->type == WEFT_BOOL;
    bool is_large = v->kind == WEFT_VALUE_VARIABLE || v->bytes > weft_type_size(v->type);
    return v->producer < 0 && !is_index && is_large ? v : NULL;
}

Phrase constant_phrase(const Drawing *d, const WeftGraph *graph, int value) {
    const WeftGraphValue *weight = weight_behind(d->view, graph, value);
    if (!weight)
        return shorten(graph->values[value].literal, LONGEST_WORD);
    if (same_text(graph->stage, "imported") && strchr(graph->values[value].type_text, '['))
        weight = &graph->values[value]; /* as the node sees it, behind a hidden Transpose */
    Phrase phrase = shorten(weight->type_text + strcspn(weight->type_text, "["), LONGEST_WORD);
    memmove(phrase.text + 1, phrase.text, strlen(phrase.text) + 1);
    phrase.text[0] = 'W';
    return phrase;
}

/* The first weight, or else the first small constant; and on which side it stands, as in "6 − in". */
static WeftLine constants_line(const Drawing *d, const Entry *entry) {
    const WeftGraphNode *node = entry->node;
    int weight = -1, literal = -1, n_weights = 0;
    WeftShortName role = {""};
    for (int i = node->n_inputs - 1; i >= 0; i--) {
        int value = node->inputs[i];
        if (weight_behind(d->view, entry->graph, value))
            weight = value, n_weights++;
        else if (value >= 0 && is_inline(d->view, entry->graph, value) &&
                 *entry->graph->values[value].literal)
            literal = value, role = weft_operand_name(node, false, i);
    }
    int shown = weight >= 0 ? weight : literal;
    if (shown < 0)
        return (WeftLine){0};
    Phrase constant = constant_phrase(d, entry->graph, shown);
    WeftLine line = make_line(d, TEXT_FAINT, "%s%s", constant.text, n_weights > 1 ? ", …" : "");
    if (weight < 0 && *role.text && !strchr(role.text, '[') && !commutes(node))
        line = make_line(d, TEXT_FAINT, "%s: %s", role.text, constant.text);
    if (infix_of(node)) {
        Phrase sides[2];
        for (int i = 0; i < 2; i++)
            sides[i] = is_inline(d->view, entry->graph, node->inputs[i])
                           ? constant_phrase(d, entry->graph, node->inputs[i])
                           : (Phrase){""};
        line = make_line(d, TEXT_FAINT, "%s %s %s", *sides[0].text ? sides[0].text : "in", infix_of(node),
                         *sides[1].text ? sides[1].text : "in");
    }
    line.value = entry->graph == d->view->graph ? shown : -1;
    return line;
}

/* Without what the cluster around it already says. */
static const char *local_name(const Drawing *d, const WeftBox *box, const Entry *entry) {
    const char *name = entry->node->name, *bare = name + strspn(name, "/");
    if (box->cluster < 0 || !entry->leaf->parent)
        return name;
    const char *path = entry->leaf->parent->group.path;
    if (entry->leaf->parent->kind == PART_ORIGIN && !d->view->is_focused)
        return "";
    return *path && starts_with(bare, path) && bare[strlen(path)] == '/' ? bare + strlen(path) + 1 : name;
}

/* In rows that end at a semicolon or a space. The last takes what is left. */
static void add_note(const Drawing *d, WeftBox *box, const char *note, WeftLine remark) {
    for (int row = 1; *note; row++, remark = (WeftLine){0}) {
        size_t length = strcspn(note, ";");
        const char *space =
            length > LONGEST_NAME && !strstr(note, "→") ? memrchr(note, ' ', LONGEST_NAME) : NULL;
        length = row == NOTE_ROWS ? strlen(note) : space ? (size_t)(space - note) : length;
        add_row(
            box,
            make_line(d, TEXT_NOTE, "%s",
                      shorten(make_line(d, TEXT_NOTE, "%.*s", (int)length, note).text, LONGEST_NAME).text),
            remark);
        note += length + strspn(note + length, "; ");
    }
}

/* The message begins by naming the node. */
static const char *cause_of(const WeftGraphNode *node) {
    const char *cause = strstr(node->fault, "): ");
    return cause ? cause + strlen("): ") : node->fault;
}

static void label_node(const Drawing *d, WeftBox *box, const Entry *entry) {
    const WeftGraphNode *node = entry->node;
    const char *name = local_name(d, box, entry);
    add_row(
        box,
        make_line(d, TEXT_HEADING, "%s%s", shorten(node->type, LONGEST_NAME).text, *node->type ? "" : "?"),
        make_line(d, TEXT_FAINT, "%s", same_text(name, node->type) ? "" : shorten(name, LONGEST_NAME).text));
    int output = !node->n_outputs
                     ? -1
                     : node->outputs[opens_loop(node) ? node->n_outputs - 1 : 0]; /* not its counter */
    add_row(box, type_line(d, entry->graph, output, node->n_outputs - 1), constants_line(d, entry));
    if (*node->fault || entry->change_note)
        add_note(d, box, *node->fault ? cause_of(node) : entry->change_note,
                 entry->pass ? make_line(d, TEXT_FAINT, "by %s", shorten(entry->pass, LONGEST_WORD).text)
                             : (WeftLine){0});
}

static const char *port_name(const Entry *port) {
    const WeftGraph *graph = port->graph;
    return port->kind == WEFT_BOX_INPUT ? graph->values[port->index].name : graph->outputs[port->index].name;
}

/* "past.*.key": a star for each number in which they differ. */
static Phrase name_pattern(const char *first, const char *last) {
    Phrase pattern = {""};
    for (size_t length = 0; *first && *last && length + 1 < sizeof pattern.text; length++) {
        size_t digits = strspn(first, "0123456789"), others = strspn(last, "0123456789");
        bool differs = digits != others || strncmp(first, last, digits) != 0;
        pattern.text[length] = differs ? '*' : *first;
        first += differs ? digits : 1, last += differs ? others : 1;
    }
    return pattern;
}

static void label_port(const Drawing *d, WeftBox *box, const Tally *tally) {
    const WeftGraph *graph = d->view->graph;
    int value = box->kind == WEFT_BOX_INPUT ? box->index : graph->outputs[box->index].value;
    const char *name = port_name(tally->entry);
    WeftLine heading = make_line(d, TEXT_HEADING, "%s", *name ? shorten(name, LONGEST_NAME).text : "?");
    if (tally->n_entries > 1)
        heading = make_line(d, TEXT_HEADING, "%s  ×%d",
                            shorten(name_pattern(name, port_name(tally->last_port)).text, LONGEST_NAME).text,
                            tally->n_entries);
    heading.value = value;
    WeftLine type = type_line(d, graph, value, 0);
    bool is_long = tally->n_entries > 1 || strlen(heading.text) + strlen(type.text) > LONGEST_NAME;
    add_row(box, heading, is_long ? (WeftLine){0} : type);
    add_row(box, is_long ? type : (WeftLine){0}, (WeftLine){0});
}

typedef struct {
    const char *word;
    int count;
    double weight; /* what it is listed by */
} WordCount;

typedef ARRAY(WordCount) WordCounts;

typedef struct {
    WordCounts types, passes;
    ARRAY(const WeftGraphValue *) weights; /* once for each use */
    const Entry *last;                     /* of those in the view's graph */
} Contents;

static bool count_word(const Drawing *d, WordCounts *words, const char *word, double weight) {
    EACH (seen, *words)
        if (same_text(seen->word, word)) {
            seen->count++, seen->weight += weight;
            return true;
        }
    return ARRAY_PUSH(d->scratch, words, (WordCount){word, 1, weight});
}

static bool survey(const Drawing *d, const Part *part, Contents *contents) {
    EACH (child, part->children)
        if (!survey(d, *child, contents))
            return false;
    if (part->kind != PART_LEAF)
        return true;
    const Entry *entry = leaf_entry(d->view, part);
    bool counts_weights = entry->kind == WEFT_BOX_NODE && entry->node->role == WEFT_ROLE_FORWARD;
    for (int i = 0; counts_weights && i < entry->node->n_inputs; i++) {
        const WeftGraphValue *weight = weight_behind(d->view, entry->graph, entry->node->inputs[i]);
        if (weight && !ARRAY_PUSH(d->scratch, &contents->weights, weight))
            return false;
    }
    if (entry->kind == WEFT_BOX_NODE && (!contents->last || entry > contents->last))
        contents->last = entry;
    return count_word(d, &contents->types, entry->node->type, is_heavy(entry->node) ? 100 : 1) &&
           (!entry->pass || count_word(d, &contents->passes, entry->pass, 1));
}

static int by_address(const void *a, const void *b) {
    const WeftGraphValue *const *left = a, *const *right = b;
    return ((uintptr_t)*left > (uintptr_t)*right) - ((uintptr_t)*left < (uintptr_t)*right);
}

static WeftLine weights_line(const Drawing *d, Contents *contents) {
    const WeftGraphValue **weights = contents->weights.items;
    if (!contents->weights.count)
        return (WeftLine){0};
    qsort(weights, contents->weights.count, sizeof(const WeftGraphValue *), by_address);
    double numbers = 0, bytes = 0;
    bool may_be_packed = false; /* several to a byte, so that they cannot be counted */
    for (size_t i = 0; i < contents->weights.count; i++) {
        if (i > 0 && weights[i] == weights[i - 1])
            continue;
        numbers += (double)weights[i]->bytes / (double)MAX(weft_type_size(weights[i]->type), 1);
        bytes += (double)weights[i]->bytes;
        may_be_packed |= weights[i]->type == WEFT_UINT8;
    }
    return may_be_packed ? make_line(d, TEXT_FAINT, "%s of weights", bytes_phrase(bytes).text)
                         : make_line(d, TEXT_FAINT, "%s weights", count_phrase(numbers).text);
}

/* "Conv ×4, Relu ×2, Add, …" */
static WeftLine words_line(const Drawing *d, const char *start, WordCounts words, bool shows_counts) {
    WeftLine line = make_line(d, TEXT_FAINT, "%s", start);
    for (size_t listed = 0; listed < words.count; listed++) {
        if (listed == LISTED_WORDS || strlen(line.text) > LONGEST_WORD)
            return make_line(d, TEXT_FAINT, "%s, …", line.text);
        WordCount *most = words.items;
        EACH (other, words)
            most = other->weight > most->weight ? other : most;
        line = make_line(d, TEXT_FAINT, "%s%s%s", line.text, listed ? ", " : "",
                         shorten(most->word, LONGEST_WORD).text);
        if (shows_counts && most->count > 1)
            line = make_line(d, TEXT_FAINT, "%s ×%d", line.text, most->count);
        most->weight = 0;
    }
    return line;
}

static WeftLine group_heading(const Drawing *d, const WeftGroup *group, TextStyle style) {
    return make_line(d, style, "%s%s%.0d", *group->name ? shorten(group->name, LONGEST_NAME).text : "?",
                     group->repeats > 1 ? "  ×" : "", group->repeats > 1 ? group->repeats : 0);
}

static WeftLine change_line(const Drawing *d, const Tally *tally) {
    static const char *const words[] = {
        [WEFT_ADDED] = "added", [WEFT_REMOVED] = "removed", [WEFT_CHANGED] = "changed"};
    WeftLine line = {0};
    for (WeftChange change = WEFT_ADDED; change < WEFT_CHANGE_COUNT; change++)
        if (tally->changes[change])
            line = make_line(d, TEXT_NOTE, "%s%s%d %s", line.text, *line.text ? ", " : "",
                             tally->changes[change], words[change]);
    return line;
}

static bool label_group(const Drawing *d, WeftBox *box, const Tally *tally) {
    const Part *part = tally->part;
    Contents contents = {0};
    if (!survey(d, part, &contents))
        return false;
    const WeftGraphNode *last = contents.last ? contents.last->node : NULL;
    bool has_one_result = last && last->n_outputs && last->role == WEFT_ROLE_FORWARD;
    add_row(box, group_heading(d, &part->group, TEXT_HEADING),
            make_line(d, TEXT_FAINT, "%d node%s", part->group.n_nodes, part->group.n_nodes == 1 ? "" : "s"));
    add_row(box, type_line(d, d->view->graph, has_one_result ? last->outputs[0] : -1, 0),
            weights_line(d, &contents));
    add_row(box, words_line(d, "", contents.types, true), (WeftLine){0});
    add_row(box, change_line(d, tally), (WeftLine){0});
    if (contents.passes.count)
        add_row(box, words_line(d, "by ", contents.passes, false), (WeftLine){0});
    return true;
}

bool label_boxes(Drawing *d) {
    for (size_t i = 0; i < d->boxes.count; i++) {
        WeftBox *box = &d->boxes.items[i];
        const Tally *tally = &d->tallies.items[i];
        if (!tally->part)
            label_port(d, box, tally);
        else if (box->kind != WEFT_BOX_GROUP)
            label_node(d, box, tally->entry);
        else if (!label_group(d, box, tally))
            return false;
        add_row(box, amount_line(d, tally), (WeftLine){0});
    }
    EACH (cluster, d->clusters) {
        const Part *part = d->view->groups.items[cluster->group];
        cluster->label = group_heading(d, &part->group,
                                       part->kind == PART_SECTION || part->kind == PART_REPEAT ? TEXT_HEADING
                                                                                               : TEXT_PLAIN);
    }
    return true;
}

/* ---- Stubs ---- */

typedef struct {
    const WeftEdge *first;
    int count;
} Stubs;

const char *box_name(const Drawing *d, int index) {
    const WeftBox *box = &d->boxes.items[index];
    const Tally *tally = &d->tallies.items[index];
    const char *name = !tally->part || box->kind == WEFT_BOX_GROUP ? "" : local_name(d, box, tally->entry);
    return *name ? name : box->lines[0].text;
}

static WeftLine stub_line(const Drawing *d, const char *arrow, Stubs stubs, bool is_incoming) {
    if (!stubs.count)
        return (WeftLine){0};
    int other = is_incoming ? stubs.first->from : stubs.first->to;
    WeftLine line =
        make_line(d, TEXT_FAINT, "%s %s%s%.0d", arrow, shorten(box_name(d, other), LONGEST_WORD).text,
                  stubs.count > 1 ? " +" : "", stubs.count - 1);
    line.value = stubs.first->value, line.link = other;
    return line;
}

bool label_stubs(Drawing *d) {
    Stubs *in = ARENA_NEW(d->scratch, Stubs, d->boxes.count),
          *out = ARENA_NEW(d->scratch, Stubs, d->boxes.count);
    if (!in || !out)
        return false;
    EACH (edge, d->edges) {
        if (edge->is_stub && !in[edge->to].count++)
            in[edge->to].first = edge;
        /* Nearly every forward node feeds its own gradient, which goes without saying. */
        bool is_saved_for_backward = edge->is_upward && !d->tallies.items[edge->from].is_upward;
        if (edge->is_stub && !is_saved_for_backward && !out[edge->from].count++)
            out[edge->from].first = edge;
    }
    for (size_t i = 0; i < d->boxes.count; i++)
        add_row(&d->boxes.items[i], stub_line(d, "←", in[i], true), stub_line(d, "→", out[i], false));
    return true;
}
