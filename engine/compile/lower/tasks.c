/* Lowers a graph, node by node and replica by replica, into a list of tasks. */
#include "compile/lower/tasks.h"
#include "compile/pass.h"
#include "ir/options/options.h"
#include "ir/variables/variables.h"
#include "ops/shape/growing.h"

typedef struct {
    Lowering lowering;
    TaskList *list;
    Map shared; /* the slots of constants, by key, and of the copies of variables */
} Lister;

static TaskList *list_of(Lowering *l) {
    return ((Lister *)l)->list;
}

static Slot **slot_entry(Lowering *l, const Value *value, int replica) {
    return &list_of(l)->slots[(size_t)value->id * (size_t)l->n_replicas + (size_t)replica];
}

static Slot *new_contents(Lowering *l, Region *region, size_t offset, size_t bytes) {
    Slot *slot = ARENA_NEW(l->arena, Slot, 1);
    Contents *contents = ARENA_NEW(l->arena, Contents, 1);
    if (!slot || !contents)
        return lowering_out_of_memory(l, l->arena->refused);
    *contents = (Contents){.region = region, .writer = -1};
    *slot = (Slot){.contents = contents, .offset = offset, .bytes = bytes};
    if (region->kind == REGION_VARIABLE) {
        slot->variable = region->value->variable;
        slot->copy_start = region->start;
    }
    return slot;
}

static Slot *new_region(Lowering *l, Region like) {
    Region *region = arena_copy(l->arena, &like, sizeof like);
    if (!region || !ARRAY_PUSH(l->arena, &list_of(l)->regions, region))
        return lowering_out_of_memory(l, l->arena->refused);
    region->id = (int)list_of(l)->regions.count - 1;
    return new_contents(l, region, 0, region->bytes);
}

static Slot *shared_region(Lowering *l, Hash key, Region like) {
    Map *shared = &((Lister *)l)->shared;
    Slot *slot = map_find(shared, key);
    if (slot)
        return slot;
    slot = new_region(l, like);
    return map_store(l->arena, shared, key, slot) ? slot : lowering_out_of_memory(l, l->arena->refused);
}

static Slot *place_value(Lowering *l, const Value *value, int replica) {
    Region region = {REGION_ARENA, .bytes = value_bytes(value), .value = value};
    if (value->kind == VALUE_CONSTANT) {
        while (value->producer && value->producer->op->is_view && !value->data)
            value = value->producer->in[0];
        return shared_region(l, value->key, (Region){REGION_CONSTANT, .bytes = region.bytes, .value = value});
    }
    if (value->kind == VALUE_VARIABLE) {
        const int *copies = value->variable->copy_of_replica;
        region.kind = REGION_VARIABLE;
        region.start = copies ? (size_t)copies[replica] * region.bytes : 0;
        return shared_region(l, hash_word(hash_pointer(value->variable), region.start), region);
    }
    return new_region(l, region);
}

static Slot *find_slot(Lowering *l, const Value *value, int replica) {
    Slot **entry = slot_entry(l, value, replica);
    if (!*entry)
        *entry = place_value(l, value, replica);
    return *entry;
}

static void assign_slot(Lowering *l, const Value *value, int replica, Slot *slot) {
    *slot_entry(l, value, replica) = slot;
    if (!slot->contents->region->value)
        slot->contents->region->value = value;
}

static Slot *new_temporary(Lowering *l, size_t bytes) {
    return new_region(l, (Region){REGION_ARENA, .bytes = bytes});
}

/* Constants, and inputs other than states, are not ours to overwrite, and only one task can have any other
 * bytes: the rest get a copy. */
static Slot *next_contents(Lowering *l, Slot *slot) {
    RegionKind kind = slot->contents->region->kind;
    bool is_borrowed = kind == REGION_INPUT && !has_attr(l->node, WRITES_STATE);
    if (is_borrowed || kind == REGION_CONSTANT || slot->contents->later) {
        Slot *copy = new_temporary(l, slot->bytes);
        if (emit_bytes_copy(l, slot, copy) != WEFT_OK)
            return lowering_out_of_memory(l, l->arena->refused);
        slot = copy;
    }
    Slot *next = new_contents(l, slot->contents->region, slot->offset, slot->bytes);
    if (next) {
        slot->contents->later = next->contents;
        next->contents->earlier = slot->contents;
    }
    return next;
}

static bool keep_operands(Lowering *l, Slots *slots) {
    slots->items = arena_copy(l->arena, slots->items, (size_t)slots->count * sizeof(Slot *));
    return slots->items;
}

static WeftStatus list_task(Lowering *l, const Task *task) {
    TaskList *list = list_of(l);
    int index = (int)list->tasks.count;
    LoweredTask lowered = {*task, l->node, l->replica, list->n_operands};
    lowered.task.args = arena_copy(l->arena, task->args, task->args_size);
    if (!lowered.task.args || !keep_operands(l, &lowered.task.in) || !keep_operands(l, &lowered.task.out) ||
        !ARRAY_PUSH(l->arena, &list->tasks, lowered))
        return arena_error(l->arena, l->error);
    for (int i = 0; i < task->in.count; i++)
        if (task->in.items[i] && !ARRAY_PUSH(l->arena, &task->in.items[i]->contents->readers, index))
            return arena_error(l->arena, l->error);
    for (int i = 0; i < task->out.count; i++) {
        Contents *contents = task->out.items[i] ? task->out.items[i]->contents : NULL;
        if (contents && contents->writer >= 0 && contents->writer != index)
            return error_set(l->error, WEFT_INVALID, "two of its tasks write the same slot");
        if (contents)
            contents->writer = index;
    }
    list->n_operands += (size_t)(task->in.count + task->out.count);
    list->scratch_bytes = MAX(list->scratch_bytes, task->scratch_bytes);
    return WEFT_OK;
}

static const LoweringTarget into_list = {list_task, find_slot, new_temporary, next_contents, assign_slot};

/* The first replica whose inputs are the very same bytes as this one's. This is why the replicas that share a
 * variable and a reduced gradient update it once. `seen` holds those of the replicas before. */
static int twin_replica(Lowering *l, const Node *node, Arena *scratch, Map *seen) {
    if (node->op->varies || l->n_replicas == 1)
        return l->replica;
    Hash places = {0};
    for (int i = 0; i < node->n_in; i++) {
        const Slot *slot = slot_of(l, node->in[i]);
        places = hash_word(hash_word(places, slot ? (uintptr_t)slot->contents : 0), slot ? slot->offset : 0);
    }
    const int *twin = map_find(seen, places);
    if (twin)
        return *twin;
    const int *own = arena_copy(scratch, &l->replica, sizeof l->replica);
    if (!own || !map_store(scratch, seen, places, own))
        lowering_out_of_memory(l, scratch->refused);
    return l->replica;
}

static WeftStatus place_overwritten(Lowering *l, const Node *node) {
    int output = 0;
    for (int i = 0; i < MIN(node->n_in, 32) && output < node->n_out; i++) {
        if (!(node->op->overwrites & INPUT_BIT(i)))
            continue;
        Slot *slot = slot_of(l, node->in[i]);
        if (slot && slot->contents->later && slot->contents->region->kind == REGION_VARIABLE)
            return error_set(l->error, WEFT_INVALID,
                             "the variable '%s' would be updated twice from the same value",
                             slot->contents->region->value->variable->name);
        slot_assign(l, node->out[output++], l->replica, slot_overwriting(l, slot));
    }
    return WEFT_OK;
}

static WeftStatus lower_on_replicas(Lowering *l, const Node *node) {
    l->node = node;
    l->replica = 0;
    if (node->op->spans_replicas)
        return lower_node(l, node);
    SCOPED_ARENA(scratch);
    Map seen = {0};
    for (; l->replica < l->n_replicas; l->replica++) {
        int twin = twin_replica(l, node, &scratch, &seen);
        for (int i = 0; twin != l->replica && i < node->n_out; i++)
            slot_assign(l, node->out[i], l->replica, slot_on_replica(l, node->out[i], twin));
        if (twin != l->replica)
            continue;
        TRY(node_blame(node, place_overwritten(l, node), l->error));
        TRY(lower_node(l, node));
    }
    return WEFT_OK;
}

static void place_inputs(Lowering *l, const Graph *graph) {
    for (size_t port = 0; port < graph->inputs.count; port++) {
        const Value *input = graph->inputs.items[port];
        size_t bytes = value_bytes(input);
        for (int replica = 0; replica < l->n_replicas; replica++) {
            Region region = {REGION_INPUT, .port = (int)port, .start = (size_t)replica * bytes,
                             .bytes = bytes, .value = input};
            *slot_entry(l, input, replica) = new_region(l, region);
        }
    }
}

/* A result is computed right where it is delivered, if those bytes serve nothing else afterwards. */
static WeftStatus deliver_result(Lowering *l, const Value *value, int port) {
    Slot *slot = slot_of(l, value);
    if (!slot)
        return error_no_memory(l->error, l->refused);
    Region *region = slot->contents->region;
    size_t bytes = value_bytes(value), start = (size_t)l->replica * bytes;
    if (region->kind != REGION_ARENA || region->bytes != bytes || slot->contents->later)
        return emit_bytes_copy(l, slot,
                               new_region(l, (Region){REGION_RESULT, .port = port, .start = start,
                                                      .bytes = bytes, .value = value}));
    region->kind = REGION_RESULT;
    region->port = port;
    region->start = start;
    return WEFT_OK;
}

static bool needs_delivery(const Result *result) {
    return result->cell && !is_passed_sequence(result->value);
}

WeftStatus lower_graph(const Lowering *settings, const Graph *graph, TaskList *list) {
    Lister lister = {*settings, list};
    Lowering *l = &lister.lowering;
    l->target = &into_list;
    list->n_replicas = l->n_replicas;
    list->slots = ARENA_NEW(l->arena, Slot *, (size_t)graph->n_values * (size_t)l->n_replicas);
    if (!list->slots)
        return arena_error(l->arena, l->error);
    place_inputs(l, graph);
    EACH_NODE (node, graph)
        if (!node_is_constant(node))
            TRY(lower_on_replicas(l, node));
    l->node = NULL;
    for (size_t port = 0; port < graph->results.count; port++)
        for (l->replica = 0; needs_delivery(&graph->results.items[port]) && l->replica < l->n_replicas;
             l->replica++)
            TRY(deliver_result(l, graph->results.items[port].value, (int)port));
    if (l->refused)
        return error_no_memory(l->error, l->refused);
    list->spill_bytes = l->spill_bytes;
    if (!l->options->inspect.keeps_inputs && pattern_is_on(l->options, "InPlace"))
        tasks_work_in_place(list, pattern_is_on(settings->options, "InitAccumulate"));
    /* Bands take memory that no limit accounts for. */
    unsigned workers = l->options->memory_use.limit ? 1 : l->options->schedule.workers;
    return tasks_connect(list, graph, workers, l->arena, l->error);
}
