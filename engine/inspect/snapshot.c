/* A packed graph, checked and turned into the public structs. */
#include "inspect/snapshot.h"

#include <stdlib.h>

enum { DEEPEST_BODY = 8 }; /* bodies below that are only named */

static WeftStatus unpack_at_depth(const uint8_t *packed, size_t size, int depth, const WeftGraph **out,
                                  WeftError *error);

static bool is_index(int index, size_t count) {
    return index >= 0 && (size_t)index < count;
}

static bool is_index_or_none(int index, size_t count) {
    return index == -1 || is_index(index, count);
}

static WeftStatus read_values(Snapshot *s, WeftGraphValue *values, WeftError *error) {
    for (size_t i = 0; i < s->message->n_values; i++) {
        const Stream__Value *from = s->message->values[i];
        if (from->kind > WEFT_VALUE_VARIABLE || from->type > WEFT_NOTHING || from->rank < -1 ||
            from->rank > MAX_RANK || from->n_dims != (size_t)MAX(from->rank, 0) ||
            !is_index_or_none(from->buffer, s->message->n_buffers))
            return stream_damaged(error, "a value is malformed");
        values[i] = (WeftGraphValue){
            .name = mend_utf8(from->name),
            .kind = from->kind,
            .type = from->type,
            .shape = {from->rank},
            .type_text = mend_utf8(from->type_text),
            .literal = mend_utf8(from->literal),
            .bytes = from->bytes,
            .producer = -1,
            .buffer = from->buffer,
            .label = mend_utf8(*from->label ? from->label : from->name),
        };
        copy_bytes(values[i].shape.dims, from->dims, from->n_dims * sizeof *from->dims);
    }
    return WEFT_OK;
}

static WeftStatus read_attribute(Snapshot *s, const Stream__Attribute *from, int depth,
                                 WeftGraphAttribute *to, WeftError *error) {
    *to = (WeftGraphAttribute){mend_utf8(from->name), mend_utf8(from->text), .digest = from->digest};
    if (!from->body.len || depth == DEEPEST_BODY)
        return WEFT_OK;
    TRY(unpack_at_depth(from->body.data, from->body.len, depth + 1, &to->body, error));
    if (ARRAY_PUSH(&s->arena, &s->bodies, to->body))
        return WEFT_OK;
    weft_graph_free(to->body);
    return arena_error(&s->arena, error);
}

static WeftStatus read_node(Snapshot *s, const Stream__Node *from, int depth, WeftGraphNode *to,
                            WeftError *error) {
    WeftGraphAttribute *attributes = ARENA_NEW(&s->arena, WeftGraphAttribute, from->n_attributes);
    WeftGraphOrigin *origins = ARENA_NEW(&s->arena, WeftGraphOrigin, from->n_origins);
    if (!attributes || !origins)
        return arena_error(&s->arena, error);
    if (from->role >= WEFT_ROLE_COUNT)
        return stream_damaged(error, "a node has an unknown role");
    for (size_t i = 0; i < from->n_attributes; i++)
        TRY(read_attribute(s, from->attributes[i], depth, &attributes[i], error));
    for (size_t i = 0; i < from->n_origins; i++) {
        const Stream__Origin *origin = from->origins[i];
        origins[i] = (WeftGraphOrigin){origin->id, mend_utf8(origin->name), mend_utf8(origin->type)};
    }
    *to = (WeftGraphNode){
        .id = from->id,
        .name = mend_utf8(from->name),
        .type = mend_utf8(from->type),
        .domain = mend_utf8(from->domain),
        .scope = mend_utf8(from->scope),
        .made_by = mend_utf8(from->made_by),
        .inputs = from->inputs,
        .n_inputs = (int)from->n_inputs,
        .outputs = from->outputs,
        .n_outputs = (int)from->n_outputs,
        .attributes = attributes,
        .n_attributes = (int)from->n_attributes,
        .origins = origins,
        .n_origins = (int)from->n_origins,
        .role = from->role,
        .virtual_graph = from->virtual_graph,
        .execution_phase = from->execution_phase,
        .is_unknown = from->is_unknown,
        .version = (int)MIN(from->version, LATEST_VERSION),
        .fault = mend_utf8(from->fault),
        .classes = mend_utf8(from->classes),
        .source = mend_utf8(from->source),
        .algorithm = mend_utf8(from->algorithm),
    };
    return WEFT_OK;
}

/* Sets producers and counts uses. Every producer must come before its consumers, so walks cannot loop. */
static bool link_producers(const WeftGraph *graph, WeftGraphValue *values) {
    for (int n = 0; n < graph->n_nodes; n++) {
        const WeftGraphNode *node = &graph->nodes[n];
        for (int i = 0; i < node->n_inputs; i++) {
            if (!is_index_or_none(node->inputs[i], (size_t)graph->n_values))
                return false;
            if (node->inputs[i] >= 0)
                values[node->inputs[i]].n_consumers++;
        }
        for (int i = 0; i < node->n_outputs; i++) {
            int v = node->outputs[i];
            if (v == -1)
                continue;
            if (!is_index(v, (size_t)graph->n_values) || values[v].producer >= 0)
                return false;
            if (!values[v].n_consumers) /* else a model that cannot run has a cycle, which is cut here */
                values[v].producer = n;
        }
    }
    return true;
}

static WeftStatus link_values(Snapshot *s, WeftGraphValue *values, WeftError *error) {
    const WeftGraph *graph = &s->graph;
    if (!link_producers(graph, values))
        return stream_damaged(error, "a node's values are malformed");
    for (WeftGraphValue *value = values; value < values + graph->n_values; value++) {
        if (!(value->consumers = ARENA_NEW(&s->arena, int, value->n_consumers)))
            return arena_error(&s->arena, error);
        value->n_consumers = 0;
    }
    for (int n = 0; n < graph->n_nodes; n++)
        for (int i = 0; i < graph->nodes[n].n_inputs; i++) {
            int v = graph->nodes[n].inputs[i];
            if (v >= 0 && (!values[v].n_consumers || values[v].consumers[values[v].n_consumers - 1] != n))
                ((int *)values[v].consumers)[values[v].n_consumers++] = n;
        }
    return WEFT_OK;
}

static WeftStatus read_structure(Snapshot *s, int depth, WeftError *error) {
    const Stream__Graph *from = s->message;
    WeftGraphNode *nodes = ARENA_NEW(&s->arena, WeftGraphNode, from->n_nodes);
    WeftGraphValue *values = ARENA_NEW(&s->arena, WeftGraphValue, from->n_values);
    WeftGraphOutput *outputs = ARENA_NEW(&s->arena, WeftGraphOutput, from->n_outputs);
    if (!nodes || !values || !outputs)
        return arena_error(&s->arena, error);
    s->graph = (WeftGraph){
        .name = mend_utf8(from->name),
        .stage = mend_utf8(from->stage),
        .passes = (const char *const *)from->passes,
        .n_passes = (int)from->n_passes,
        .nodes = nodes,
        .n_nodes = (int)from->n_nodes,
        .values = values,
        .n_values = (int)from->n_values,
        .outputs = outputs,
        .n_outputs = (int)from->n_outputs,
        .lower_bound_bytes = from->lower_bound_bytes,
        .memory_limit = from->memory_limit,
        .needed_bytes = from->needed_bytes,
        .moved_bytes = from->moved_bytes,
        .extra_work = from->extra_work,
        .workers = from->workers,
        .speedup = from->speedup,
        .is_partial = from->is_partial,
        .sizes = mend_utf8(from->sizes),
        .names_free_axes = from->names_free_axes,
    };
    for (size_t i = 0; i < from->n_passes; i++)
        mend_utf8(from->passes[i]);
    for (size_t i = 0; i < from->n_nodes; i++)
        TRY(read_node(s, from->nodes[i], depth, &nodes[i], error));
    for (size_t i = 0; i < from->n_outputs; i++) {
        if (!is_index_or_none(from->outputs[i]->value, from->n_values))
            return stream_damaged(error, "an output is malformed");
        outputs[i] = (WeftGraphOutput){mend_utf8(from->outputs[i]->name), from->outputs[i]->value};
    }
    TRY(read_values(s, values, error));
    return link_values(s, values, error);
}

static WeftStatus read_tasks(Snapshot *s, WeftError *error) {
    size_t count = s->message->n_tasks;
    WeftGraphTask *tasks = ARENA_NEW(&s->arena, WeftGraphTask, count);
    int *schedule = ARENA_NEW(&s->arena, int, count);
    if (!tasks || !schedule)
        return arena_error(&s->arena, error);
    memset(schedule, -1, count * sizeof *schedule);
    for (size_t i = 0; i < count; i++) {
        const Stream__Task *from = s->message->tasks[i];
        if (!is_index_or_none(from->node, s->message->n_nodes) || !is_index(from->step, count) ||
            schedule[from->step] >= 0 || from->lane > WEFT_LANE_IO || from->replica < 0)
            return stream_damaged(error, "a task is malformed");
        tasks[i] = (WeftGraphTask){
            .node = from->node,
            .replica = from->replica,
            .step = from->step,
            .tiles = from->tiles,
            .flops = from->flops,
            .lane = from->lane,
        };
        schedule[from->step] = (int)i;
    }
    s->graph.tasks = tasks, s->graph.schedule = schedule, s->graph.n_tasks = (int)count;
    return WEFT_OK;
}

static WeftStatus read_buffers(Snapshot *s, WeftError *error) {
    size_t steps = s->message->n_tasks;
    WeftGraphBuffer *buffers = ARENA_NEW(&s->arena, WeftGraphBuffer, s->message->n_buffers);
    uint64_t *live = ARENA_NEW(&s->arena, uint64_t, steps + 1);
    if (!buffers || !live)
        return arena_error(&s->arena, error);
    for (size_t i = 0; i < s->message->n_buffers; i++) {
        const Stream__Buffer *from = s->message->buffers[i];
        if (!is_index_or_none(from->value, s->message->n_values) || !is_index(from->last_step, steps) ||
            !is_index(from->first_step, (size_t)from->last_step + 1))
            return stream_damaged(error, "a buffer is malformed");
        buffers[i] =
            (WeftGraphBuffer){from->value, from->offset, from->bytes, from->first_step, from->last_step};
        live[from->first_step] += from->bytes;
        live[from->last_step + 1] -= from->bytes;
    }
    for (size_t step = 1; step < steps; step++)
        live[step] += live[step - 1];
    s->graph.buffers = buffers, s->graph.n_buffers = (int)s->message->n_buffers;
    s->graph.live_bytes = live, s->graph.arena_bytes = s->message->arena_bytes;
    return WEFT_OK;
}

static WeftStatus read_snapshot(Snapshot *s, int depth, WeftError *error) {
    if (!s->packed)
        return arena_error(&s->arena, error);
    TRY(message_unpack(&stream__graph__descriptor, s->packed, s->size, &s->arena, &s->message, error));
    for (size_t i = 0; i < s->message->n_removals; i++)
        mend_utf8(s->message->removals[i]->pass);
    TRY(read_structure(s, depth, error));
    TRY(read_tasks(s, error));
    return read_buffers(s, error);
}

static WeftStatus unpack_at_depth(const uint8_t *packed, size_t size, int depth, const WeftGraph **out,
                                  WeftError *error) {
    *out = NULL;
    Snapshot *s = calloc(1, sizeof *s);
    if (!s)
        return error_no_memory(error, sizeof *s);
    s->references = 1;
    s->packed = arena_copy(&s->arena, packed, size), s->size = size;
    WeftStatus status = read_snapshot(s, depth, error);
    if (status == WEFT_OK)
        *out = &s->graph;
    else
        weft_graph_free(&s->graph);
    return status;
}

WeftStatus snapshot_unpack(const uint8_t *packed, size_t size, const WeftGraph **out, WeftError *error) {
    return unpack_at_depth(packed, size, 0, out, error);
}

WeftStatus snapshot_of_message(const Stream__Graph *message, Arena *arena, const WeftGraph **out,
                               WeftError *error) {
    *out = NULL;
    uint8_t *packed = arena->refused ? NULL : arena_alloc(arena, stream__graph__get_packed_size(message), 1);
    return packed ? snapshot_unpack(packed, stream__graph__pack(message, packed), out, error)
                  : arena_error(arena, error);
}

const WeftGraph *weft_graph_retain(const WeftGraph *graph) {
    if (graph)
        atomic_fetch_add(&((Snapshot *)graph)->references, 1);
    return graph;
}

void weft_graph_free(const WeftGraph *graph) {
    Snapshot *s = (Snapshot *)graph;
    if (!s || atomic_fetch_sub(&s->references, 1) > 1)
        return;
    EACH (body, s->bodies)
        weft_graph_free(*body);
    arena_free(&s->arena);
    free(s);
}
