/* Edges between boxes, and which of them are too long to draw. An edge that crosses many ranks costs Graphviz
 * a node in each, which makes a training graph take minutes, and the eye cannot follow it anyway. */
#include "drawing.h"

enum { LONGEST_EDGE = 8, LONGEST_EDGE_ON_A_PAGE = 14, LONGEST_BETWEEN_ROLES = 2 };

/* Whether it leads from one repetition to another, or lies within one that is not drawn. */
static bool is_repeated(const WeftView *view, const Link *link) {
    const Part *a = view->entries.items[link->from].leaf, *b = view->entries.items[link->to].leaf;
    if (!a || !b)
        return false;
    while (a != b)
        if (a->depth > b->depth)
            a = a->parent;
        else
            b = b->parent;
    bool repeats = shows_once(view, a);
    for (; a->parent; a = a->parent)
        repeats |= shows_once(view, a->parent) && a->parent->children.items[0] != a;
    return repeats;
}

bool connect_boxes(Drawing *d) {
    Map seen = {0};
    EACH (tally, d->tallies)
        tally->is_upward = d->view->has_backward && !d->view->is_focused &&
                           main_role(tally) != WEFT_ROLE_FORWARD &&
                           d->view->options.grouping == WEFT_GROUP_BY_SCOPE;
    EACH (link, d->view->links) {
        int from = d->box_of[link->from], to = d->box_of[link->to];
        Hash key = hash_word(hash_word((Hash){0}, (uint64_t)from), (uint64_t)to);
        if (from < 0 || to < 0 || from == to || map_find(&seen, key) || is_repeated(d->view, link))
            continue;
        if (d->boxes.items[to].kind == WEFT_BOX_OUTPUT)
            d->tallies.items[to].is_upward = d->tallies.items[from].is_upward;
        WeftEdge edge = {from, to, link->value, .is_dashed = link->value < 0,
                         .is_upward = d->tallies.items[to].is_upward};
        if (!map_store(d->scratch, &seen, key, link) || !ARRAY_PUSH(d->scratch, &d->edges, edge))
            return false;
    }
    /* An input that only the backward pass reads belongs with it. */
    for (int is_upward = 1; is_upward >= 0; is_upward--)
        EACH (edge, d->edges)
            if (edge->is_upward == is_upward && d->boxes.items[edge->from].kind == WEFT_BOX_INPUT)
                d->tallies.items[edge->from].is_upward = is_upward;
    return true;
}

typedef struct {
    ARRAY(int) next;
    int n_before, n_waiting, rank;
    bool is_listed;
} Place;

static bool changes_direction(const Drawing *d, const WeftEdge *edge) {
    return d->tallies.items[edge->from].is_upward != d->tallies.items[edge->to].is_upward;
}

/* Lists boxes after all that lead to them. A cycle, which folding can make, starts where an edge enters. */
static void sort_places(Place *places, int count, int *order) {
    int listed = 0, done = 0;
    enum { SOURCES, ENTRANCES, THE_REST };
    for (int round = SOURCES; round <= THE_REST; round++)
        for (int box = 0; box < count; box++) {
            bool is_due =
                !places[box].n_waiting || round == THE_REST || (round == ENTRANCES && places[box].rank);
            if (is_due && !places[box].is_listed)
                places[order[listed++] = box].is_listed = true;
            for (; done < listed; done++)
                EACH (next, places[order[done]].next) {
                    Place *place = &places[*next];
                    if (place->is_listed)
                        continue;
                    place->rank = MAX(place->rank, places[order[done]].rank + 1);
                    if (--place->n_waiting == 0)
                        places[order[listed++] = *next].is_listed = true;
                }
        }
}

/* Close to the ranks that Graphviz will choose: as early as possible, then later to shorten edges. */
static Place *rank_boxes(Drawing *d) {
    int count = (int)d->boxes.count, *order = ARENA_NEW(d->scratch, int, count);
    Place *places = order ? ARENA_NEW(d->scratch, Place, count) : NULL;
    EACH (edge, d->edges) {
        if (changes_direction(d, edge))
            continue;
        if (!places || !ARRAY_PUSH(d->scratch, &places[edge->from].next, edge->to))
            return NULL;
        places[edge->to].n_before++, places[edge->to].n_waiting++;
    }
    if (places)
        sort_places(places, count, order);
    for (int i = count - 1; places && i >= 0; i--) {
        Place *place = &places[order[i]];
        int latest = INT32_MAX;
        EACH (next, place->next)
            latest = MIN(latest, places[*next].rank - 1);
        if (place->next.count && !place->n_before)
            place->rank = MAX(place->rank, latest);
    }
    return places;
}

/* Of the edges from the forward to the backward pass, one is drawn: from as late to as early as there is. */
static WeftEdge *find_turn(const Drawing *d, const Place *places) {
    WeftEdge *turn = NULL;
    EACH (edge, d->edges)
        if (changes_direction(d, edge) && edge->is_upward &&
            (!turn || places[edge->from].rank - places[edge->to].rank >
                          places[turn->from].rank - places[turn->to].rank))
            turn = edge;
    return turn;
}

bool find_stubs(Drawing *d) {
    const Place *places = rank_boxes(d);
    if (!places)
        return false;
    const WeftEdge *turn = find_turn(d, places);
    EACH (edge, d->edges) {
        const Tally *from = &d->tallies.items[edge->from], *to = &d->tallies.items[edge->to];
        int longest = d->boxes.count <= 2 * SMALL_GRAPH ? LONGEST_EDGE_ON_A_PAGE : LONGEST_EDGE;
        if (from->is_upward && to->part && main_role(from) != main_role(to))
            longest = LONGEST_BETWEEN_ROLES;
        int length = places[edge->to].rank - places[edge->from].rank;
        edge->is_stub = changes_direction(d, edge) ? edge != turn : MAX(length, -length) > longest;
        edge->is_stub |= d->boxes.count > MOST_BOXES_IN_ONE_PIECE &&
                         edge->from / BOXES_IN_A_COLUMN != edge->to / BOXES_IN_A_COLUMN;
    }
    return true;
}
