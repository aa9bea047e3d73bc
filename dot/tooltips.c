/* What a box or an edge has no room to say. */
#include "base/utf8.h"
#include "drawing.h"

/* A line that does not fit is left out. */
static void add_line(WeftBox *box, WeftLine line) {
    size_t length = strlen(box->tooltip);
    if (*line.text && length + strlen(line.text) + 2 <= sizeof box->tooltip)
        snprintf(box->tooltip + length, sizeof box->tooltip - length, "%s%s", length ? "\n" : "", line.text);
}

/* In full, over as many lines as it takes. */
static void add_text(const Drawing *d, WeftBox *box, const char *text) {
    while (*text) {
        size_t length = strnlen(text, LONGEST_NAME);
        while (length > 1 && utf8_continues(text[length]))
            length--;
        add_line(
            box,
            make_line(d, TEXT_PLAIN, "%s",
                      shorten(make_line(d, TEXT_PLAIN, "%.*s", (int)length, text).text, LONGEST_NAME).text));
        text += length;
    }
}

static WeftLine value_line(const Drawing *d, const char *role, const WeftGraphValue *value) {
    return make_line(d, TEXT_PLAIN, "%s%s%s %s", role, *role ? ": " : "",
                     shorten(value->name, LONGEST_NAME).text,
                     shorten(*value->literal ? value->literal : value->type_text, LONGEST_NAME).text);
}

static void describe_node(const Drawing *d, WeftBox *box, const Entry *entry) {
    const WeftGraphNode *node = entry->node;
    add_text(d, box, *node->name ? node->name : node->type);
    add_text(d, box, *node->fault ? node->fault : entry->change_note ? entry->change_note : "");
    add_text(d, box, weft_module_class(node, node->scope).text);
    add_text(d, box, node->source);
    add_text(d, box, node->algorithm);
    for (int i = 0; i < node->n_attributes; i++)
        add_line(box,
                 make_line(d, TEXT_PLAIN, "%s = %s", shorten(node->attributes[i].name, LONGEST_WORD).text,
                           shorten(node->attributes[i].text, LONGEST_NAME).text));
    for (int i = 0; i < node->n_inputs + node->n_outputs; i++) {
        bool is_output = i >= node->n_inputs;
        int index = is_output ? i - node->n_inputs : i,
            value = (is_output ? node->outputs : node->inputs)[index];
        WeftShortName role = weft_operand_name(node, is_output, index);
        if (value >= 0)
            add_line(box, value_line(d,
                                     *role.text  ? role.text
                                     : is_output ? "out"
                                                 : "in",
                                     &entry->graph->values[value]));
    }
}

void add_tooltips(Drawing *d) {
    const WeftGraph *graph = d->view->graph;
    for (size_t i = 0; i < d->boxes.count; i++) {
        WeftBox *box = &d->boxes.items[i];
        const Tally *tally = &d->tallies.items[i];
        if (box->kind == WEFT_BOX_GROUP)
            add_text(d, box,
                     tally->part->kind <= PART_ORIGIN ? tally->part->group.path : tally->part->group.name);
        if (box->kind == WEFT_BOX_GROUP && tally->part->kind == PART_SCOPE)
            add_text(d, box, weft_module_class(tally->entry->node, tally->part->group.path).text);
        if (box->kind == WEFT_BOX_NODE || box->kind == WEFT_BOX_REMOVED)
            describe_node(d, box, tally->entry);
        if (!tally->part)
            add_text(d, box,
                     box->kind == WEFT_BOX_INPUT ? graph->values[box->index].name
                                                 : graph->outputs[box->index].name);
    }
    EACH (edge, d->edges)
        if (edge->value >= 0)
            memcpy(edge->tooltip, value_line(d, "", &graph->values[edge->value]).text, sizeof edge->tooltip);
}
