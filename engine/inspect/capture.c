/* The IR, as the message that a snapshot is unpacked from. */
#include "inspect/describe.h"
#include "inspect/snapshot.h"

/* After memory has run out, texts are NULL and lists empty; `arena->refused` tells at the end. */
typedef struct {
    const Subject *subject;
    Arena *arena;
    Numbering numbering;
    int *node_index; /* by id */
    Stream__Graph message;
} Capturing;

/* A list of messages, as protobuf-c wants it: pointers to initialised structs. */
static void *new_messages(Arena *arena, const ProtobufCMessageDescriptor *type, size_t wanted,
                          size_t *count) {
    void **list = ARENA_NEW(arena, void *, wanted);
    char *structs = arena_alloc(arena, wanted, type->sizeof_message);
    *count = list && structs ? wanted : 0;
    for (size_t i = 0; i < *count; i++)
        protobuf_c_message_init(type, list[i] = structs + i * type->sizeof_message);
    return list;
}

static char *text_or_empty(const char *text) {
    return (char *)(text ? text : "");
}

static bool number_value(Arena *arena, Numbering *numbering, const Value *value) {
    if (!value || numbering->place[value->id])
        return true;
    numbering->place[value->id] = (int)numbering->values.count + 1;
    return ARRAY_PUSH(arena, &numbering->values, value);
}

bool number_values(Arena *arena, const Graph *graph, Numbering *out) {
    *out = (Numbering){.place = ARENA_NEW(arena, int, graph->n_values)};
    bool fits = out->place;
    EACH (input, graph->inputs)
        fits = fits && number_value(arena, out, *input);
    EACH_NODE (node, graph)
        for (int i = 0; i < node->n_in + node->n_out; i++)
            fits = fits && number_value(arena, out, i < node->n_in ? node->in[i] : node->out[i - node->n_in]);
    EACH (result, graph->results)
        fits = fits && number_value(arena, out, result->value);
    return fits;
}

static int index_of(const Capturing *c, const Value *value) {
    return value ? c->numbering.place[value->id] - 1 : -1;
}

static int32_t *indexes_of(Capturing *c, Value *const values[], int wanted, size_t *count) {
    int32_t *indexes = ARENA_NEW(c->arena, int32_t, wanted);
    *count = indexes ? (size_t)wanted : 0;
    for (size_t i = 0; i < *count; i++)
        indexes[i] = index_of(c, values[i]);
    return indexes;
}

static const char *const *dim_names_of(const WeftModel *model, const Value *value) {
    if (!model || (value->kind != VALUE_INPUT && !value->n_results))
        return NULL;
    EACH (port, model->inputs)
        if (same_text(port->name, value->name))
            return port->dim_names;
    EACH (port, model->outputs)
        if (same_text(port->name, value->name))
            return port->dim_names;
    return NULL;
}

static void capture_value(Capturing *c, const Value *value, Stream__Value *to) {
    const Value *bound = c->subject->bound && value->name ? graph_find(c->subject->bound, value->name) : NULL;
    const Value *known = bound ? bound : value;
    const Stored *stored = stored_contents(value);
    const Shape *shape = stored ? &stored->shape : &known->shape;
    to->name = text_or_empty(value->name);
    to->kind = value->kind;
    to->type = stored ? stored->type : known->type;
    to->rank = shape->rank;
    to->dims = (int64_t *)shape->dims, to->n_dims = (size_t)MAX(shape->rank, 0);
    to->type_text = describe_type(c->arena, to->type, shape, dim_names_of(c->subject->model, value));
    to->literal = describe_literal(c->arena, stored ? value : known);
    if (shape->rank >= 0 && shape_is_valid(shape))
        to->bytes = (uint64_t)shape_elements(shape) * weft_type_size(to->type);
    to->buffer = -1;
}

/* A node of the model without a name goes by that of its output. */
static const char *own_name(const Node *node) {
    const Value *output = node_output(node, 0);
    return node->name && *node->name ? node->name : text_or_empty(output ? output->name : NULL);
}

/* Exporters that keep no scopes apart write them into names: "/encoder/layer.0/Add". */
static char *scope_of(Arena *arena, const Node *node) {
    if (node->scope)
        return (char *)node->scope;
    const char *name = own_name(node) + strspn(own_name(node), "/"), *end = strrchr(name, '/');
    if (end && !end[1 + strspn(end + 1, "0123456789")]) /* "Add:0/2" only numbers a repeated name */
        end = memrchr(name, '/', (size_t)(end - name));
    return end ? arena_printf(arena, "%.*s", (int)(end - name), name) : "";
}

static void capture_origins(Capturing *c, Origins origins, const Node *main, Stream__Node *to) {
    to->origins = new_messages(c->arena, &stream__origin__descriptor, (size_t)origins.count, &to->n_origins);
    for (size_t i = 0; i < to->n_origins; i++) {
        to->origins[i]->id = origins.items[i]->id;
        to->origins[i]->name = (char *)own_name(origins.items[i]);
        to->origins[i]->type = (char *)origins.items[i]->type;
        if (origins.items[i] == main)
            SWAP(to->origins[0], to->origins[i]);
    }
}

static ProtobufCBinaryData pack_graph(const Subject *subject, Arena *arena);

static void capture_attributes(Capturing *c, Attrs attrs, Stream__Node *to) {
    to->attributes =
        new_messages(c->arena, &stream__attribute__descriptor, (size_t)attrs.count, &to->n_attributes);
    for (size_t i = 0; i < to->n_attributes; i++) {
        const Attr *attr = &attrs.items[i];
        to->attributes[i]->name = (char *)attr->name;
        to->attributes[i]->text = describe_attribute(c->arena, attr);
        if (attr->kind == ATTR_GRAPH && c->subject->model)
            to->attributes[i]->body =
                pack_graph(&(Subject){attr->graph, "body", c->subject->model}, c->arena);
    }
}

/* A fused node inherits the name of the part that its rule began at, which says less than its main one. */
static bool has_name_of_its_own(const Node *node) {
    for (int i = 0; i < node->origins.count; i++)
        if (same_text(node->name, node->origins.items[i]->name))
            return false;
    return node->name;
}

static void capture_node(Capturing *c, const Node *node, Stream__Node *to) {
    const Node *main = c->subject->model ? node : main_origin(node);
    to->id = node->id;
    to->name = (char *)own_name(main && !has_name_of_its_own(node) ? main : node);
    to->type = (char *)node->type;
    to->domain = text_or_empty(node->domain);
    to->scope = main ? scope_of(c->arena, main) : "";
    to->made_by = text_or_empty(node->made_by);
    to->inputs = indexes_of(c, node->in, node->n_in, &to->n_inputs);
    to->outputs = indexes_of(c, node->out, node->n_out, &to->n_outputs);
    to->role = node->placement.role;
    to->virtual_graph = node->placement.virtual_graph - 1;
    to->execution_phase = node->placement.execution_phase - 1;
    to->is_unknown = !node->op;
    capture_attributes(c, node->attrs, to);
    capture_origins(c, c->subject->model ? (Origins){&node, 1} : node->origins, main, to);
}

static void capture_structure(Capturing *c) {
    const Graph *graph = c->subject->graph;
    Stream__Graph *to = &c->message;
    size_t n_nodes = 0;
    EACH_NODE (node, graph)
        c->node_index[node->id] = (int)n_nodes++;
    to->nodes = new_messages(c->arena, &stream__node__descriptor, n_nodes, &to->n_nodes);
    to->values = new_messages(c->arena, &stream__value__descriptor, c->numbering.values.count, &to->n_values);
    to->outputs = new_messages(c->arena, &stream__output__descriptor, graph->results.count, &to->n_outputs);
    for (const Node *node = graph->first; node && to->n_nodes; node = node->next)
        capture_node(c, node, to->nodes[c->node_index[node->id]]);
    for (size_t i = 0; i < to->n_values; i++)
        capture_value(c, c->numbering.values.items[i], to->values[i]);
    for (size_t i = 0; i < to->n_outputs; i++) {
        to->outputs[i]->name = text_or_empty(graph->results.items[i].name);
        to->outputs[i]->value = index_of(c, graph->results.items[i].value);
    }
}

/* Lists the scheduler's buffers that take room, and gives the index of each plus 1. */
static int *list_buffers(Capturing *c, const Plan *plan) {
    const WeftScheduleSummary *summary = weft_schedule_summary(plan->schedule);
    Stream__Graph *to = &c->message;
    size_t room;
    int *place = ARENA_NEW(c->arena, int, summary->n_buffers);
    to->buffers = new_messages(c->arena, &stream__buffer__descriptor, summary->n_buffers, &room);
    for (size_t id = 0; place && id < room; id++) {
        const WeftBuffer *buffer = weft_task_graph_buffer(plan->tasks.task_graph, id);
        if (!buffer->bytes)
            continue;
        Stream__Buffer *listed = to->buffers[to->n_buffers++];
        place[id] = (int)to->n_buffers;
        listed->value =
            id < plan->tasks.regions.count ? index_of(c, plan->tasks.regions.items[id]->value) : -1;
        listed->offset = summary->offsets[id];
        listed->bytes = buffer->bytes;
        listed->last_step = buffer->keep ? (int)summary->n_tasks - 1 : 0;
    }
    return place;
}

static void capture_plan(Capturing *c, const Plan *plan) {
    const WeftScheduleSummary *summary = weft_schedule_summary(plan->schedule);
    Stream__Graph *to = &c->message;
    const int *place = list_buffers(c, plan);
    to->arena_bytes = summary->arena_bytes;
    to->tasks = new_messages(c->arena, &stream__task__descriptor, summary->n_tasks, &to->n_tasks);
    if (c->arena->refused)
        return;
    for (int step = 0; step < (int)to->n_tasks; step++) {
        WeftTaskId id = summary->order[step];
        const LoweredTask *lowered = &plan->tasks.tasks.items[id];
        const WeftTask *task = weft_task_graph_task(plan->tasks.task_graph, id);
        *to->tasks[id] =
            (Stream__Task){to->tasks[id]->base, lowered->node ? c->node_index[lowered->node->id] : -1,
                           lowered->replica,    step,
                           task->tiles,         lowered->task.flops,
                           task->lane};
        for (size_t i = 0; i < task->n_writes + task->n_reads; i++) {
            int at = place[i < task->n_writes ? task->writes[i] : task->reads[i - task->n_writes]];
            if (!at)
                continue;
            Stream__Buffer *buffer = to->buffers[at - 1];
            buffer->first_step = i < task->n_writes ? step : buffer->first_step;
            buffer->last_step = MAX(buffer->last_step, step);
        }
    }
    for (size_t i = 0; i < to->n_values; i++) {
        const Slot *slot = tasks_slot(&plan->tasks, c->numbering.values.items[i], 0);
        if (slot && slot_region(slot)->kind == REGION_ARENA)
            to->values[i]->buffer = place[slot_region(slot)->id] - 1;
    }
}

static ProtobufCBinaryData pack_graph(const Subject *subject, Arena *arena) {
    Capturing c = {subject, arena, .node_index = ARENA_NEW(arena, int, subject->graph->n_nodes),
                   .message = STREAM__GRAPH__INIT};
    if (!c.node_index || !number_values(arena, subject->graph, &c.numbering))
        return (ProtobufCBinaryData){0};
    c.message.name = text_or_empty(subject->graph->name);
    c.message.stage = (char *)subject->stage;
    c.message.passes = (char **)subject->passes, c.message.n_passes = subject->n_passes;
    c.message.removals = subject->removals, c.message.n_removals = subject->n_removals;
    capture_structure(&c);
    if (subject->plan)
        capture_plan(&c, subject->plan);
    uint8_t *packed =
        arena->refused ? NULL : arena_alloc(arena, stream__graph__get_packed_size(&c.message), 1);
    return (ProtobufCBinaryData){packed ? stream__graph__pack(&c.message, packed) : 0, packed};
}

WeftStatus snapshot_take(const Subject *subject, const WeftGraph **out, WeftError *error) {
    SCOPED_ARENA(scratch);
    *out = NULL;
    ProtobufCBinaryData packed = pack_graph(subject, &scratch);
    return packed.data ? snapshot_unpack(packed.data, packed.len, out, error) : arena_error(&scratch, error);
}

WeftStatus snapshot_plan(const Plan *plan, const WeftGraph **out, WeftError *error) {
    return snapshot_take(&(Subject){plan->graph, "planned", .plan = plan}, out, error);
}

WeftStatus weft_model_graph(const WeftModel *model, const WeftGraph **out, WeftError *error) {
    return snapshot_take(&(Subject){model->graph, "imported", model}, out, error);
}
