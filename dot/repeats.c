/* Groups that no name gives: repeated blocks, and stretches of a list that is too long to show. */
#include "view.h"

enum {
    LONGEST_PERIOD = 512,
    LONGEST_LIST = 150,
    SHORTEST_STRETCH = 40,
    MOST_STRETCHES = 20,
    SHORTEST_LOOSE_RUN = 5
};

typedef struct {
    size_t period, times;
} Repetition;

static Repetition repetition_at(const Parts *parts, size_t first, bool is_long_list) {
    Part *const *items = parts->items + first;
    size_t left = parts->count - first;
    Repetition best = {1, 1};
    bool has_block = false;
    for (size_t period = 1; period <= MIN(left / 2, LONGEST_PERIOD); period++) {
        has_block |= items[period - 1]->group.n_nodes >= 3;
        size_t end = period;
        while (end < left && hash_equal(items[end]->signature, items[end - period]->signature))
            end++;
        size_t times = end / period;
        bool is_worth_it = has_block ? times >= 2 : is_long_list && times >= 3 && times * period >= 8;
        if (is_worth_it && times * period > best.times * best.period)
            best = (Repetition){period, times};
    }
    return best;
}

static Part *group_of(WeftView *view, PartKind kind, const char *name, const char *path, Part **items,
                      size_t count) {
    Part *group = new_group(view, kind, name, path);
    if (!group)
        return NULL;
    group->children = (Parts){items, count, count};
    seal_group(group);
    return group;
}

static Part *new_repeat(WeftView *view, const Part *parent, Part **items, Repetition repetition) {
    const char *path = parent->group.path, *name = "block";
    Part **blocks = items;
    if (repetition.period == 1 && items[0]->kind == PART_SCOPE) {
        name = arena_printf(&view->arena, "%s … %s", items[0]->group.name,
                            items[repetition.times - 1]->group.name);
    } else {
        blocks = ARENA_NEW(&view->arena, Part *, repetition.times);
        for (size_t i = 0; blocks && i < repetition.times; i++) {
            blocks[i] = group_of(view, PART_STRETCH, arena_printf(&view->arena, "block %zu", i + 1), path,
                                 items + i * repetition.period, repetition.period);
            if (!blocks[i] || !gather_stretches(view, blocks[i]))
                return NULL;
        }
    }
    Part *repeat = blocks ? group_of(view, PART_REPEAT, name, path, blocks, repetition.times) : NULL;
    if (repeat)
        repeat->group.repeats = (int)repetition.times;
    return repeat;
}

bool gather_repeats(WeftView *view, Part *group) {
    Parts gathered = {0};
    for (size_t first = 0; first < group->children.count;) {
        Repetition repetition = repetition_at(&group->children, first, group->children.count > SMALL_GRAPH);
        Part **items = group->children.items + first;
        Part *next = repetition.times > 1 ? new_repeat(view, group, items, repetition) : items[0];
        if (!next || !ARRAY_PUSH(&view->arena, &gathered, next))
            return false;
        first += repetition.period * repetition.times;
    }
    group->children = gathered;
    return true;
}

/* "Cast … Expand" */
static Part *name_run(WeftView *view, const Part *parent, Part **items, size_t count) {
    const char *name =
        arena_printf(&view->arena, "%s … %s", items[0]->group.name, items[count - 1]->group.name);
    Part **copy = arena_copy(&view->arena, items, count * sizeof *items);
    Part *run = copy ? group_of(view, PART_STRETCH, name, parent->group.path, copy, count) : NULL;
    return run && gather_stretches(view, run) ? run : NULL;
}

bool gather_loose_nodes(WeftView *view, Part *group) {
    Part **items = group->children.items;
    size_t count = group->children.count, nodes = 0;
    EACH (child, group->children)
        nodes += (size_t)(*child)->group.n_nodes;
    Parts gathered = {0};
    for (size_t first = 0, length; first < count; first += length) {
        for (length = 0; first + length < count && items[first + length]->kind == PART_LEAF;)
            length++;
        bool is_gathered = length >= SHORTEST_LOOSE_RUN && nodes > SMALL_GRAPH && 4 * length < nodes;
        length = MAX(length, 1);
        if (is_gathered && !(items[first] = name_run(view, group, items + first, length)))
            return false;
        for (size_t i = 0; i < (is_gathered ? 1 : length); i++)
            if (!ARRAY_PUSH(&view->arena, &gathered, items[first + i]))
                return false;
    }
    group->children = gathered;
    return true;
}

bool gather_stretches(WeftView *view, Part *group) {
    size_t count = group->children.count, length = MAX(CEIL_DIV(count, MOST_STRETCHES), SHORTEST_STRETCH);
    if (count <= LONGEST_LIST)
        return true;
    Parts gathered = {0};
    for (size_t first = 0; first < count; first += length) {
        const char *name =
            arena_printf(&view->arena, "%s%s%zu", group->kind == PART_STRETCH ? group->group.name : "",
                         group->kind == PART_STRETCH ? "." : "part ", gathered.count + 1);
        Part *stretch = group_of(view, PART_STRETCH, name, name, group->children.items + first,
                                 MIN(length, count - first));
        if (!stretch || !gather_stretches(view, stretch) || !ARRAY_PUSH(&view->arena, &gathered, stretch))
            return false;
    }
    group->children = gathered;
    return true;
}
