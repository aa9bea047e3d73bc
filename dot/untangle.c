/* Keeps folding from making cycles.
 *
 * A module that is called twice has other nodes between its calls, so a single box for it would lie on a
 * cycle. Here the children of every group are put in an order that all links follow, and a child that allows
 * no such order is cut into pieces. Any run of neighbours can then fold into one box. */
#include "view.h"

typedef struct Claim Claim;

/* A leaf, with the groups that it is meant for. */
typedef struct Member {
    Part **ancestors; /* from a child of the root down to the leaf itself */
    int position;     /* in the view's order */
    ARRAY(struct Member *) readers;
    /* Within the group that is being ordered. */
    const Part *group;
    Claim *claim;
    int n_awaited; /* of the members that it reads */
    bool is_placed;
} Member;

typedef ARRAY(Member *) Members;

/* One child of the group that is being ordered. */
struct Claim {
    Part *child;
    Members left;    /* not yet placed, in order */
    Members awaited; /* the members of other claims that it reads, in order */
    size_t n_arrived;
    int n_pieces;
    const Members *seen_for; /* the piece in whose search it was last met */
};

typedef struct {
    WeftView *view;
    Arena *scratch;
} Untangler;

/* The claim that holds the first member that this one still waits for; NULL if it waits for none. */
static Claim *awaited_claim(Claim *claim) {
    while (claim->n_arrived < claim->awaited.count && claim->awaited.items[claim->n_arrived]->is_placed)
        claim->n_arrived++;
    return claim->n_arrived < claim->awaited.count ? claim->awaited.items[claim->n_arrived]->claim : NULL;
}

/* Follows the waiting to a claim that can be placed whole, or else round a cycle, whose smallest claim that
 * can begin is cut. There is one: a first member that cannot begin waits for an earlier one, and that cannot
 * go on all the way round. */
static Claim *choose_claim(Claim *claim, const Members *piece) {
    for (; awaited_claim(claim) && claim->seen_for != piece; claim = awaited_claim(claim))
        claim->seen_for = piece;
    if (!awaited_claim(claim))
        return claim;
    Claim *best = NULL, *next = claim;
    do {
        if (!next->left.items[0]->n_awaited && (!best || next->left.count < best->left.count))
            best = next;
        next = awaited_claim(next);
    } while (next != claim);
    return best;
}

/* Takes all of the claim that can go now. */
static bool take_piece(Untangler *u, Claim *claim, Members *piece) {
    size_t kept = 0;
    EACH (next, claim->left) {
        Member *member = *next;
        if (member->n_awaited) {
            claim->left.items[kept++] = member;
            continue;
        }
        member->is_placed = true;
        EACH (reader, member->readers)
            (*reader)->n_awaited -= (*reader)->group == member->group;
        if (!ARRAY_PUSH(u->scratch, piece, member))
            return false;
    }
    claim->left.count = kept;
    return true;
}

static bool stake_claims(Untangler *u, const Part *group, Members members, int depth) {
    Map by_child = {0};
    EACH (next, members) {
        Member *member = *next;
        Hash key = hash_pointer(member->ancestors[depth]);
        Claim *claim = map_find(&by_child, key);
        if (!claim &&
            (!(claim = ARENA_NEW(u->scratch, Claim, 1)) || !map_store(u->scratch, &by_child, key, claim)))
            return false;
        claim->child = member->ancestors[depth];
        member->group = group, member->claim = claim, member->n_awaited = 0, member->is_placed = false;
        if (!ARRAY_PUSH(u->scratch, &claim->left, member))
            return false;
    }
    EACH (member, members)
        EACH (reader, (*member)->readers) {
            if ((*reader)->group != group)
                continue;
            (*reader)->n_awaited++;
            if ((*reader)->claim != (*member)->claim &&
                !ARRAY_PUSH(u->scratch, &(*reader)->claim->awaited, *member))
                return false;
        }
    return true;
}

static Part *new_piece(WeftView *view, Claim *claim) {
    const WeftGroup *like = &claim->child->group;
    const char *name = ++claim->n_pieces == 1
                           ? like->name
                           : arena_printf(&view->arena, "%s (%d)", like->name, claim->n_pieces);
    return claim->child->kind == PART_LEAF ? claim->child
                                           : new_group(view, claim->child->kind, name, like->path);
}

static bool order_children(Untangler *u, Part *group, Members members, int depth) {
    Members *pieces = ARENA_NEW(u->scratch, Members, members.count);
    if (!pieces || !stake_claims(u, group, members, depth))
        return false;
    group->children = (Parts){0};
    EACH (first, members)
        while (!(*first)->is_placed) {
            Members *piece = &pieces[group->children.count];
            Claim *claim = choose_claim((*first)->claim, piece);
            Part *child = new_piece(u->view, claim);
            if (!child || !take_piece(u, claim, piece) ||
                !ARRAY_PUSH(&u->view->arena, &group->children, child))
                return false;
        }
    for (size_t i = 0; i < group->children.count; i++)
        if (group->children.items[i]->kind != PART_LEAF &&
            !order_children(u, group->children.items[i], pieces[i], depth + 1))
            return false;
    return true;
}

static Part **list_ancestors(Arena *arena, Part *leaf) {
    size_t count = 0;
    for (const Part *part = leaf; part->parent; part = part->parent)
        count++;
    Part **ancestors = ARENA_NEW(arena, Part *, count);
    for (Part *part = leaf; ancestors && part->parent; part = part->parent)
        ancestors[--count] = part;
    return ancestors;
}

bool untangle(WeftView *view, Part *root) {
    SCOPED_ARENA(scratch);
    Member *by_entry = ARENA_NEW(&scratch, Member, view->entries.count);
    Members members = {0};
    bool fits = by_entry;
    EACH (id, view->order)
        if (fits && view->entries.items[*id].leaf) {
            by_entry[*id] =
                (Member){list_ancestors(&scratch, view->entries.items[*id].leaf), (int)members.count};
            fits = by_entry[*id].ancestors && ARRAY_PUSH(&scratch, &members, &by_entry[*id]);
        }
    /* Only the link of a removed node can run against the order: it belongs to another graph. */
    EACH (link, view->links)
        if (fits && by_entry[link->from].ancestors &&
            by_entry[link->from].position < by_entry[link->to].position)
            fits = ARRAY_PUSH(&scratch, &by_entry[link->from].readers, &by_entry[link->to]);
    fits = fits && order_children(&(Untangler){view, &scratch}, root, members, 0);
    view->arena.refused = MAX(view->arena.refused, scratch.refused);
    return fits;
}
