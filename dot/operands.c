/* Says which operand is which, where their order matters: by the names of the boxes that they come from. */
#include "drawing.h"

enum { MOST_OPERANDS = 4, LONGEST_OPERAND = 22 };

const char *infix_of(const WeftGraphNode *node) {
    static const char *const signs[][2] = {
        {"Sub", "−"},  {"Div", "÷"},     {"Pow", "^"},         {"Mod", "mod"},          {"MatMul", "×"},
        {"Less", "<"}, {"Greater", ">"}, {"LessOrEqual", "≤"}, {"GreaterOrEqual", "≥"},
    };
    for (size_t i = 0;
         i < COUNT(signs) && node->n_inputs == 2 && node->inputs[0] >= 0 && node->inputs[1] >= 0; i++)
        if (same_text(node->type, signs[i][0]))
            return signs[i][1];
    return NULL;
}

bool commutes(const WeftGraphNode *node) {
    static const char *const types[] = {"Add", "Mul", "Sum",   "Mean",       "Max",       "Min",       "And",
                                        "Or",  "Xor", "Equal", "BitwiseAnd", "BitwiseOr", "BitwiseXor"};
    for (size_t i = 0; i < COUNT(types); i++)
        if (same_text(node->type, types[i]))
            return true;
    return false;
}

/* By operand: the box that it comes from, or -1. Returns how many come from one. */
static int find_sources(const Drawing *d, const Entry *entry, const int *box_of_value,
                        int sources[MOST_OPERANDS]) {
    int count = 0;
    for (int i = 0; i < MOST_OPERANDS; i++) {
        int value = i < entry->node->n_inputs ? entry->node->inputs[i] : -1;
        sources[i] = value < 0 || is_inline(d->view, entry->graph, value) ? -1 : box_of_value[value];
        count += value >= 0 && !is_inline(d->view, entry->graph, value);
    }
    return count;
}

/* The tensor's own name stands in where that of the box would not tell. */
static Phrase operand_phrase(const Drawing *d, const Entry *entry, const int sources[MOST_OPERANDS],
                             int index) {
    int value = entry->node->inputs[index];
    if (is_inline(d->view, entry->graph, value))
        return shorten(*constant_phrase(d, entry->graph, value).text
                           ? constant_phrase(d, entry->graph, value).text
                           : "constant",
                       LONGEST_OPERAND);
    bool tells = sources[index] >= 0;
    for (int i = 0; tells && i < MIN(entry->node->n_inputs, MOST_OPERANDS); i++)
        tells = sources[i] < 0 || entry->node->inputs[i] == value ||
                !same_text(box_name(d, sources[i]), box_name(d, sources[index]));
    const char *own = entry->graph->values[value].label;
    return shorten(tells || (!*own && sources[index] >= 0) ? box_name(d, sources[index])
                   : *own                                  ? own
                                                           : "?",
                   LONGEST_OPERAND);
}

static WeftLine operands_line(const Drawing *d, const Entry *entry, const int *box_of_value) {
    const WeftGraphNode *node = entry->node;
    int sources[MOST_OPERANDS], n_edges = find_sources(d, entry, box_of_value, sources);
    bool is_obvious =
        n_edges == 0 ||
        (n_edges == 1 && (sources[0] >= 0 || infix_of(node) || same_text(node->type, "Gather")));
    WeftLine line = {0};
    if (is_obvious || node->n_inputs < 2 || commutes(node) || opens_loop(node) ||
        !weft_is_standard_operator(node))
        return line;
    if (infix_of(node))
        return make_line(d, TEXT_FAINT, "%s %s %s", operand_phrase(d, entry, sources, 0).text, infix_of(node),
                         operand_phrase(d, entry, sources, 1).text);
    for (int i = 0; i < MIN(node->n_inputs, MOST_OPERANDS); i++) {
        WeftShortName name = weft_operand_name(node, false, i);
        bool is_named = *name.text && !strchr(name.text, '[');
        if (node->inputs[i] >= 0 && (!is_named || !is_inline(d->view, entry->graph, node->inputs[i])))
            line = make_line(d, TEXT_FAINT, "%s%s%s%s%s", line.text, *line.text ? ", " : "",
                             is_named ? name.text : "", is_named ? ": " : "",
                             operand_phrase(d, entry, sources, i).text);
    }
    return node->n_inputs > MOST_OPERANDS ? make_line(d, TEXT_FAINT, "%s, …", line.text) : line;
}

bool label_operands(Drawing *d) {
    int *box_of_value = ARENA_NEW(d->scratch, int, d->view->graph->n_values);
    if (!box_of_value)
        return false;
    memset(box_of_value, -1, (size_t)d->view->graph->n_values * sizeof(int));
    EACH (link, d->view->links)
        if (link->value >= 0)
            box_of_value[link->value] = d->box_of[link->from];
    for (size_t i = 0; i < d->boxes.count; i++)
        if (d->boxes.items[i].kind == WEFT_BOX_NODE)
            add_row(&d->boxes.items[i], operands_line(d, d->tallies.items[i].entry, box_of_value),
                    (WeftLine){0});
    return true;
}
