/* Inputs and outputs fold with their layers: a decoder has two of each for every layer's cache. */
#include "drawing.h"

#include <ctype.h>

enum { FEWEST_FOLDED = 3 };

typedef struct {
    int first, count;
} Kind;

static Hash sign_port(const Entry *entry) {
    const WeftGraph *graph = entry->graph;
    bool is_input = entry->kind == WEFT_BOX_INPUT;
    int value = is_input ? entry->index : graph->outputs[entry->index].value;
    Hash signature = hash_word(hash_word((Hash){0}, entry->kind), entry->change);
    for (const char *c = is_input ? graph->values[value].name : graph->outputs[entry->index].name; *c; c++)
        if (!isdigit((unsigned char)*c))
            signature = hash_word(signature, (uint8_t)*c);
    return hash_text(signature, value < 0 ? "" : graph->values[value].type_text);
}

/* By entry: a sum over the boxes that a port touches. A box that shows one node alone keeps its ports apart.
 */
static uint64_t *sign_neighbours(Drawing *d) {
    const WeftView *view = d->view;
    uint64_t *sums = ARENA_NEW(d->scratch, uint64_t, view->entries.count);
    int *n_entries = ARENA_NEW(d->scratch, int, d->boxes.count);
    Map seen = {0};
    if (!sums || !n_entries)
        return NULL;
    for (size_t id = 0; id < view->entries.count; id++)
        if (d->box_of[id] >= 0)
            n_entries[d->box_of[id]]++;
    EACH (link, view->links) {
        int port = view->entries.items[link->from].node ? link->to : link->from;
        int box = d->box_of[port == link->to ? link->from : link->to];
        Hash key = hash_word(hash_word((Hash){0}, (uint64_t)box), (uint64_t)port);
        if (view->entries.items[port].node || map_find(&seen, key))
            continue;
        sums[port] += box >= 0 && n_entries[box] > 1 ? hash_word((Hash){0}, (uint64_t)box).low : key.low;
        if (!map_store(d->scratch, &seen, key, link))
            return NULL;
    }
    return sums;
}

int *fold_ports(Drawing *d) {
    size_t count = d->view->entries.count;
    const uint64_t *neighbours = sign_neighbours(d);
    Kind **kinds = ARENA_NEW(d->scratch, Kind *, count);
    int *leaders = ARENA_NEW(d->scratch, int, count);
    Map by_signature = {0};
    if (!neighbours || !kinds || !leaders)
        return NULL;
    for (size_t id = 0; id < count; id++) {
        const Entry *entry = &d->view->entries.items[id];
        if (entry->node || entry->distance < 0)
            continue;
        Hash key = hash_word(sign_port(entry), neighbours[id]);
        kinds[id] = map_find(&by_signature, key);
        kinds[id] = kinds[id] ? kinds[id] : arena_copy(d->scratch, &(Kind){(int)id}, sizeof(Kind));
        if (!kinds[id] || !map_store(d->scratch, &by_signature, key, kinds[id]))
            return NULL;
        kinds[id]->count++;
    }
    for (size_t id = 0; id < count; id++)
        leaders[id] = kinds[id] && kinds[id]->count >= FEWEST_FOLDED ? kinds[id]->first : (int)id;
    return leaders;
}
