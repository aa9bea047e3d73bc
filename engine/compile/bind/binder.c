#include "compile/bind/binder_state.h"

#include "ir/fold.h"

typedef enum { NODE_WAITING, NODE_BOUND, NODE_ON_HOST, NODE_DONE_EARLIER } NodeState;

typedef struct {
    Binder binder;
    Pipeline *pipeline;
    const Segment *previous;
    uint8_t *states;  /* by the id of a model's node */
    bool *is_awaited; /* by the id of a model's value: a waiting node reads it */
    bool *is_exported;
} SegmentBinder;

/* ---- Values that come from outside the segment ---- */

static Value *bind_cell(Binder *binder, int index) {
    Builder *b = binder->b;
    Arena *arena = b->graph->arena;
    const Cell *cell = &binder->frame->cells[index];
    Assumption assumption = {index, cell->stored, cell->tensor.type, cell->tensor.shape};
    if (!build_check_memory(b, ARRAY_PUSH(arena, &binder->segment->assumptions, assumption)))
        return build_nothing(b);
    if (cell->stored)
        return constant_stored(b, cell->stored);
    Value *input = graph_new_value(b->graph, VALUE_INPUT);
    if (!build_check_memory(b, input && ARRAY_PUSH(arena, &b->graph->inputs, input) &&
                                   ARRAY_PUSH(arena, &binder->segment->input_cells, index)))
        return build_nothing(b);
    input->type = cell->tensor.type;
    input->shape = cell->tensor.shape;
    return input;
}

static Value *copy_literal(Builder *b, const Value *literal) {
    if (literal->stored)
        return constant_stored(b, literal->stored);
    return constant(b, literal->type, literal->shape, literal->data);
}

static void set_bound(Binder *binder, const Value *model_value, Value *value) {
    binder->bound[model_value->id] = value;
    if (model_value->name && !build_failed(binder->b))
        build_check_memory(binder->b, graph_name(binder->b->graph, value, model_value->name));
}

static Variable *variable_named_as(const Binder *binder, const Value *model_value) {
    return binder->frame->is_body ? NULL : variables_find(binder->program->variables, model_value->name);
}

static Value *bind_outside_value(SegmentBinder *s, const Value *model_value) {
    Binder *binder = &s->binder;
    const Value *literal = s->previous ? s->previous->literals[model_value->id] : NULL;
    if (literal)
        return copy_literal(binder->b, literal);
    Variable *variable = variable_named_as(binder, model_value);
    if (variable)
        return variable_value(binder->b, variable);
    return bind_cell(binder, model_value->id);
}

/* NULL while it is still to be computed. */
static Value *find_bound(SegmentBinder *s, const Value *model_value) {
    Binder *binder = &s->binder;
    const Node *producer = model_value->producer;
    if (!binder->bound[model_value->id] && (!producer || s->states[producer->id] == NODE_DONE_EARLIER))
        set_bound(binder, model_value, bind_outside_value(s, model_value));
    return binder->bound[model_value->id];
}

/* ---- Nodes ---- */

static void remove_nodes_after(Graph *graph, const Node *mark) {
    while (graph->last != mark)
        graph_remove(graph, graph->last);
}

static int wanted_outputs(const Node *node) {
    int count = node->n_out;
    while (count > 0 && !node->out[count - 1] && !node->op->host)
        count--;
    return count;
}

/* Builds one of the model's nodes. What cannot be bound yet leaves nothing behind. */
static NodeState build_model_node(Binder *binder, const Node *node, Value *in[], Value *out[]) {
    Builder *b = binder->b;
    const Node *mark = b->graph->last, **origin = BUILD_NEW(b, const Node *, 1);
    if (!origin)
        return NODE_WAITING;
    *origin = node;
    b->origins = (Origins){origin, 1};
    b->placement = node->placement;
    b->name = node->name;
    int n_out = wanted_outputs(node);
    bool is_built = build_unless_host(b, node, (Values){in, node->n_in}, n_out, out);
    for (int i = 0; is_built && i < n_out; i++)
        if (node->out[i] && !out[i])
            build_unsupported(b, "it does not give an output %d", i);
    if (is_built && !binder->wants_cut)
        return NODE_BOUND;
    remove_nodes_after(b->graph, mark);
    if (!binder->wants_cut)
        return NODE_ON_HOST;
    binder->wants_cut = false;
    b->error.status = WEFT_OK;
    return NODE_WAITING;
}

static Value **scratch_values(Binder *binder, int count) {
    Value **values = ARENA_NEW(binder->scratch, Value *, (size_t)count);
    if (!values && !build_failed(binder->b))
        arena_error(binder->scratch, &binder->b->error);
    return values;
}

static bool is_produced_on_host(const SegmentBinder *s, const Value *model_value) {
    return model_value->producer && s->states[model_value->producer->id] == NODE_ON_HOST;
}

static bool runs_only_on_host(const OpDef *op) {
    return op->host && !op->expand && !op->infer;
}

static NodeState bind_node(SegmentBinder *s, const Node *node) {
    Binder *binder = &s->binder;
    Variable *untied = node->n_out == 1 && node->out[0] ? variable_named_as(binder, node->out[0]) : NULL;
    if (untied) { /* a weight that an exporter merged with another, and that training has set free */
        set_bound(binder, node->out[0], variable_value(binder->b, untied));
        return NODE_BOUND;
    }
    Value **in = scratch_values(binder, node->n_in + node->n_out);
    if (!in) /* the builder has failed for want of memory */
        return NODE_WAITING;
    Value **out = in + node->n_in;
    bool follows_host = false, has_computed_input = false;
    for (int i = 0; i < node->n_in; i++) {
        in[i] = node->in[i] ? find_bound(s, node->in[i]) : NULL;
        bool is_missing = node->in[i] && !in[i];
        if (is_missing && !is_produced_on_host(s, node->in[i]))
            return NODE_WAITING;
        follows_host |= is_missing;
        has_computed_input |= in[i] && in[i]->kind == VALUE_TEMPORARY;
    }
    if (follows_host) /* it joins the host nodes before it, unless a later segment could bind it */
        return runs_only_on_host(node->op) ? NODE_ON_HOST : NODE_WAITING;
    binder->may_cut = has_computed_input && !binder->program->needs_one_graph;
    NodeState state = build_model_node(binder, node, in, out);
    for (int i = 0; state == NODE_BOUND && i < node->n_out; i++)
        if (node->out[i])
            set_bound(binder, node->out[i], out[i]);
    return state;
}

static bool bind_body_nodes(Binder *binder, const Graph *body, Value *bound[]) {
    EACH_NODE (node, body) {
        Value **in = scratch_values(binder, node->n_in + node->n_out);
        if (!in)
            return true;
        for (int i = 0; i < node->n_in; i++)
            in[i] = node->in[i] ? bound[node->in[i]->id] : NULL;
        if (build_model_node(binder, node, in, in + node->n_in) != NODE_BOUND)
            return build_failed(binder->b);
        for (int i = 0; i < node->n_out; i++) {
            if (!node->out[i])
                continue;
            Value *out = bound[node->out[i]->id] = in[node->n_in + i];
            if (out && !out->name)
                out->name = node->out[i]->name;
        }
    }
    return true;
}

static bool bind_body_in_line(Builder *b, const Graph *body, Values inputs, Values captured, Value *out[]) {
    Binder *binder = binder_of(b);
    Value **bound = scratch_values(binder, body->n_values);
    if (!bound ||
        !build_require(b, (size_t)inputs.count == body->inputs.count,
                       "its body takes %zu inputs, but is given %d", body->inputs.count, inputs.count))
        return true;
    EACH (initializer, body->initializers)
        bound[(*initializer)->id] = constant_stored(b, (*initializer)->stored);
    for (int i = 0; i < inputs.count; i++)
        bound[body->inputs.items[i]->id] = inputs.items[i];
    EACH (capture, body->captures)
        bound[capture->inner->id] = captured.items[capture->outer_input];

    const Node *mark = b->graph->last;
    Origins origins = b->origins;
    Placement placement = b->placement;
    const char *name = b->name;
    bool could_cut = binder->may_cut;
    binder->may_cut = !binder->program->needs_one_graph; /* the node can still run its body on the host */
    bool is_bound = bind_body_nodes(binder, body, bound);
    binder->may_cut = could_cut;
    b->origins = origins;
    b->placement = placement;
    b->name = name;
    if (!is_bound)
        remove_nodes_after(b->graph, mark);
    for (size_t i = 0; is_bound && i < body->results.count; i++)
        out[i] = build_failed(b) ? build_nothing(b) : bound[body->results.items[i].value->id];
    return is_bound;
}

static bool has_contents(const Builder *b, const Value *value) {
    if (value_is_constant(value) || value->known_as)
        return true;
    const Binder *binder = binder_of(b);
    for (size_t port = 0; port < b->graph->inputs.count && binder->program->replicas == 1; port++)
        if (b->graph->inputs.items[port] == value)
            return binder->frame->cells[binder->segment->input_cells.items[port]].tensor.data;
    return false;
}

/* ---- What leaves the segment ---- */

static const Value *model_result(const SegmentBinder *s, size_t index, const char **name) {
    const Frame *frame = s->binder.frame;
    *name =
        frame->is_body ? frame->graph->results.items[index].name : s->binder.program->results.items[index];
    return frame->is_body ? frame->graph->results.items[index].value : graph_find(frame->graph, *name);
}

static void deliver(SegmentBinder *s, const char *name, Value *value, int cell) {
    Graph *graph = s->binder.b->graph;
    if (!build_failed(s->binder.b) && build_check_memory(s->binder.b, graph_add_result(graph, name, value)))
        graph->results.items[graph->results.count - 1].cell = cell + 1;
}

/* Puts a value in its cell, unless that is where it came from. */
static void export_value(SegmentBinder *s, const Value *model_value) {
    Value *value = s->binder.bound[model_value->id];
    const Node *producer = model_value->producer;
    bool is_in_cell =
        value->kind == VALUE_INPUT && (!producer || s->states[producer->id] == NODE_DONE_EARLIER);
    if (!is_in_cell && !s->is_exported[model_value->id])
        deliver(s, model_value->name, value, model_value->id);
    s->is_exported[model_value->id] = true;
}

static bool is_literal(const Value *value) {
    return value_is_constant(value) && (value->data || value->stored);
}

/* A derived constant belongs to one bound graph, so a later segment derives it again, finding it in the
 * store. */
static bool must_bind_again(const SegmentBinder *s, const Node *node) {
    for (int i = 0; i < node->n_out; i++) {
        const Value *out = node->out[i] ? s->binder.bound[node->out[i]->id] : NULL;
        if (value_is_constant(out) && !is_literal(out) && s->is_awaited[node->out[i]->id])
            return true;
    }
    return false;
}

static void hand_on_inputs(SegmentBinder *s, const Node *node) {
    for (int i = 0; i < node->n_in; i++) {
        const Value *input = node->in[i];
        if (!input)
            continue;
        const Value *value = s->binder.bound[input->id];
        bool is_captured_weight =
            i >= node->n_in - node->n_captured && s->binder.frame->cells[input->id].stored;
        if (s->states[node->id] == NODE_WAITING)
            s->is_awaited[input->id] = true;
        else if (value && !is_captured_weight)
            export_value(s, input);
    }
}

/* Arranges for everything that host nodes and later segments read to reach them. */
static void hand_on(SegmentBinder *s) {
    Builder *b = s->binder.b;
    const Graph *source = s->binder.frame->graph;
    bool *is_done = BUILD_NEW(b, bool, (size_t)source->n_nodes);
    const Value **literals = BUILD_NEW(b, const Value *, (size_t)source->n_values);
    if (build_failed(b))
        return;
    if (s->previous)
        memcpy(literals, s->previous->literals, (size_t)source->n_values * sizeof *literals);
    EACH_NODE_REVERSED (node, source) {
        if (s->states[node->id] == NODE_BOUND && must_bind_again(s, node))
            s->states[node->id] = NODE_WAITING;
        for (int i = 0; s->states[node->id] == NODE_BOUND && i < node->n_out; i++) {
            const Value *out = node->out[i], *value = out ? s->binder.bound[out->id] : NULL;
            if (value && is_literal(value))
                literals[out->id] = value;
            else if (value && s->is_awaited[out->id])
                export_value(s, out);
        }
        if (s->states[node->id] == NODE_WAITING || s->states[node->id] == NODE_ON_HOST)
            hand_on_inputs(s, node);
        is_done[node->id] = s->states[node->id] != NODE_WAITING;
    }
    s->binder.segment->is_done = is_done;
    s->binder.segment->literals = literals;
}

/* A host node's output is delivered by the segment after it, and any other by the segment that binds it. */
static bool was_delivered(const SegmentBinder *s, const Value *model_value) {
    if (!s->previous || !model_value->producer)
        return s->previous;
    EACH (node, s->previous->host_nodes)
        if (*node == model_value->producer)
            return false;
    return s->previous->is_done[model_value->producer->id];
}

static void deliver_results(SegmentBinder *s) {
    const Frame *frame = s->binder.frame;
    Builder *b = s->binder.b;
    for (size_t i = 0; i < frame->n_results; i++) {
        const char *name;
        const Value *model_value = model_result(s, i, &name);
        if (!model_value && s->binder.segment->is_last)
            build_check_memory(b, ARRAY_PUSH(b->graph->arena, &s->pipeline->awaited,
                                             (AwaitedResult){name, result_cell(frame, i)}));
        Value *value = model_value && !was_delivered(s, model_value) ? find_bound(s, model_value) : NULL;
        if (value)
            deliver(s, name, value, result_cell(frame, i));
    }
}

/* ---- A segment ---- */

static void bind_inputs(SegmentBinder *s) {
    Binder *binder = &s->binder;
    const Frame *frame = binder->frame;
    EACH (input, frame->graph->inputs)
        find_bound(s, *input);
    for (size_t i = frame->graph->inputs.count; !frame->is_body && i < binder->program->inputs.count; i++) {
        const char *name = binder->program->inputs.items[i].name;
        Value *input = bind_cell(binder, input_cell(frame, i));
        if (!build_failed(binder->b))
            build_check_memory(binder->b, graph_name(binder->b->graph, input, name));
    }
}

static void refuse_host_nodes(Binder *binder) {
    const char *job = binder->program->needs_one_graph ? "when training" : "with replicas";
    EACH (node, binder->segment->host_nodes)
        error_append(&binder->b->error, WEFT_UNSUPPORTED,
                     "node '%.200s' (%s): its work or shape depends on data, which is not supported %s",
                     node_label(*node), (*node)->type, job);
}

static void bind_nodes(SegmentBinder *s) {
    Binder *binder = &s->binder;
    Builder *b = binder->b;
    binder->segment->is_last = true;
    for (const Node *node = binder->frame->graph->first; node && !build_failed(b); node = node->next) {
        if (s->previous && s->previous->is_done[node->id]) {
            s->states[node->id] = NODE_DONE_EARLIER;
            continue;
        }
        NodeState state = s->states[node->id] = bind_node(s, node);
        binder->segment->is_last &= state == NODE_BOUND;
        if (state == NODE_ON_HOST && !build_failed(b))
            build_check_memory(b, ARRAY_PUSH(b->graph->arena, &binder->segment->host_nodes, node));
    }
    if (binder->program->needs_one_graph || binder->program->replicas > 1)
        refuse_host_nodes(binder);
}

WeftStatus bind_segment(Pipeline *pipeline, const Frame *frame, const Segment *previous, Segment *segment,
                        WeftError *error) {
    SCOPED_ARENA(scratch);
    Builder *b = &pipeline->compilation.builder;
    size_t n_values = (size_t)frame->graph->n_values;
    WeftProgram *program = pipeline->compilation.program;
    Binding binding = {.model = program->model,
                       .needs_one_graph = program->needs_one_graph,
                       .resolve = binder_resolve,
                       .has_contents = has_contents,
                       .bind_body = bind_body_in_line};
    SegmentBinder s = {
        .binder = {.binding = binding,
                   .b = b,
                   .frame = frame,
                   .program = program,
                   .segment = segment,
                   .scratch = &scratch,
                   .bound = ARENA_NEW(&scratch, Value *, n_values)},
        .pipeline = pipeline,
        .previous = previous,
        .states = ARENA_NEW(&scratch, uint8_t, (size_t)frame->graph->n_nodes),
        .is_awaited = ARENA_NEW(&scratch, bool, n_values),
        .is_exported = ARENA_NEW(&scratch, bool, n_values),
    };
    if (!s.binder.bound || !s.states || !s.is_awaited || !s.is_exported)
        return arena_error(&scratch, error);
    segment->source = frame->graph;
    b->binding = &s.binder.binding;
    bind_inputs(&s);
    bind_nodes(&s);
    if (!build_failed(b))
        deliver_results(&s);
    if (!build_failed(b) && !segment->is_last)
        hand_on(&s);
    b->binding = NULL;
    pipeline->compilation.is_whole = !frame->is_body && !previous && segment->is_last;
    return error_copy(error, &b->error);
}

bool segment_fits(const Segment *segment, const Frame *frame, int replicas) {
    EACH (assumed, segment->assumptions) {
        const Cell *cell = &frame->cells[assumed->cell];
        if (cell->stored != assumed->stored)
            return false;
        if (cell->stored)
            continue;
        if (cell->tensor.type != assumed->type || !shape_equal(&cell->tensor.shape, &assumed->shape))
            return false;
        size_t bytes = assumed->contents ? weft_tensor_bytes(&cell->tensor) : 0;
        for (int replica = 0; bytes && replica < replicas; replica++)
            if (!cell->tensor.data ||
                memcmp((char *)cell->tensor.data + (size_t)replica * bytes, assumed->contents, bytes) != 0)
                return false;
    }
    return true;
}
