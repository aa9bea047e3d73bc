/* Questions about a snapshot. */
#include "inspect/describe.h"
#include "inspect/snapshot.h"

#include <ctype.h>
#include <stdio.h>

int weft_graph_find_node(const WeftGraph *graph, const char *name) {
    for (int n = 0; n < graph->n_nodes; n++)
        if (same_text(graph->nodes[n].name, name))
            return n;
    for (int n = 0; n < graph->n_nodes; n++)
        for (int i = 0; i < graph->nodes[n].n_origins; i++)
            if (same_text(graph->nodes[n].origins[i].name, name))
                return n;
    return -1;
}

int weft_graph_find_value(const WeftGraph *graph, const char *name) {
    for (int v = 0; v < graph->n_values; v++)
        if (same_text(graph->values[v].name, name))
            return v;
    for (int i = 0; i < graph->n_outputs; i++)
        if (same_text(graph->outputs[i].name, name))
            return graph->outputs[i].value;
    return -1;
}

const char *weft_graph_removed_by(const WeftGraph *graph, int id) {
    const Stream__Graph *message = snapshot_of(graph)->message;
    for (size_t r = 0; r < message->n_removals; r++)
        for (size_t i = 0; i < message->removals[r]->n_ids; i++)
            if (message->removals[r]->ids[i] == id)
                return message->removals[r]->pass;
    return NULL;
}

const char *weft_role_name(WeftRole role) {
    static const char *const names[] = {"forward", "backward", "optimizer", "collective", "transfer"};
    return role < COUNT(names) ? names[role] : "unknown";
}

static size_t count_slashes(const char *text) {
    size_t count = 0;
    for (; *text; text++)
        count += *text == '/';
    return count;
}

WeftShortName weft_module_class(const WeftGraphNode *node, const char *scope) {
    WeftShortName name = {""};
    bool is_around = starts_with(node->scope, scope) &&
                     (!*scope || !node->scope[strlen(scope)] || node->scope[strlen(scope)] == '/');
    if (!is_around || count_slashes(node->classes) != count_slashes(node->scope) + (*node->scope != '\0'))
        return name;
    const char *class = node->classes;
    for (size_t depth = count_slashes(scope) + (*scope != '\0'); depth > 0; depth--)
        class = strchr(class, '/') + 1;
    snprintf(name.text, sizeof name.text, "%.*s", (int)strcspn(class, "/"), class);
    mend_utf8(name.text);
    return name;
}

/* ---- Matching ---- */

typedef struct {
    const WeftGraph *graph;
    const char *at; /* what is left of the pattern */
    int captures[WEFT_MAX_CAPTURES];
} Matcher;

static bool skip(Matcher *m, char wanted) {
    m->at += strspn(m->at, " ");
    bool is_there = *m->at == wanted;
    m->at += is_there && wanted;
    return is_there;
}

static bool match_node(Matcher *m, int index);

static bool match_value(Matcher *m, int value) {
    if (skip(m, '_'))
        return true;
    if (value < 0)
        return false;
    if (!skip(m, '$'))
        return match_node(m, m->graph->values[value].producer);
    if (!isdigit((unsigned char)*m->at))
        return false;
    int *capture = &m->captures[*m->at++ - '0'];
    *capture = *capture < 0 ? value : *capture;
    return *capture == value;
}

static bool match_node(Matcher *m, int index) {
    if (index < 0)
        return false;
    const WeftGraphNode *node = &m->graph->nodes[index];
    m->at += strspn(m->at, " ");
    size_t length = strcspn(m->at, "(), ");
    if (length != strlen(node->type) || !starts_with(m->at, node->type))
        return false;
    m->at += length;
    if (!skip(m, '('))
        return true;
    for (int i = 0; i < node->n_inputs; i++)
        if ((i > 0 && !skip(m, ',')) || !match_value(m, node->inputs[i]))
            return false;
    return skip(m, ')');
}

int weft_graph_match(const WeftGraph *graph, const char *pattern, int after,
                     int captures[WEFT_MAX_CAPTURES]) {
    for (int n = MAX(after, -1) + 1; n < graph->n_nodes; n++) {
        Matcher m = {graph, pattern};
        memset(m.captures, -1, sizeof m.captures);
        if (!match_node(&m, n) || !skip(&m, '\0'))
            continue;
        if (captures)
            memcpy(captures, m.captures, sizeof m.captures);
        return n;
    }
    return -1;
}

/* ---- Carrying amounts between stages ---- */

enum { ANY_ROLE = WEFT_ROLE_COUNT, NO_ORIGIN = -1 };

/* A node is known under several keys, from the most telling to the least. */
static Hash key_of(const WeftGraphNode *node, int level) {
    int origin = node->n_origins ? node->origins[0].id : NO_ORIGIN;
    Hash key = hash_word(hash_word((Hash){0}, (uint64_t)origin), level < 3 ? node->role : ANY_ROLE);
    key = level < 2 ? hash_text(key, node->type) : key;
    return level < 1 ? hash_word(key, (uint64_t)node->id) : key;
}

WeftStatus weft_graph_carry(const WeftGraph *from, const double *amounts, const WeftGraph *to, double *sums,
                            WeftError *error) {
    enum { LEVELS = 4 };
    SCOPED_ARENA(scratch);
    Map sum_of = {0};
    for (int n = 0; n < to->n_nodes; n++)
        for (int level = 0; level < LEVELS; level++) {
            Hash key = key_of(&to->nodes[n], level);
            const double *rival = map_find(&sum_of, key);
            if (rival && multiplies_matrices(to->nodes[rival - sums].type))
                continue;
            if (!map_store(&scratch, &sum_of, key, &sums[n]))
                return arena_error(&scratch, error);
        }
    for (int n = 0; n < from->n_nodes; n++) {
        double *sum = NULL;
        for (int level = 0; !sum && level < LEVELS; level++)
            sum = map_find(&sum_of, key_of(&from->nodes[n], level));
        if (sum)
            *sum += amounts[n];
    }
    return WEFT_OK;
}
