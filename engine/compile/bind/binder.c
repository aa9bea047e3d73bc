#include "compile/bind/binder_state.h"
#include "ir/widening.h"

#include "compile/training.h"
#include "ir/fold.h"

/* ---- Values that come from outside the segment ---- */

Value *bind_cell(Binder *binder, int index) {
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

static Variable *variable_named_as(const Binder *binder, const Value *model_value) {
    return binder->frame->is_body ? NULL : variables_find(binder->program->variables, model_value->name);
}

/* A step computes on a master copy as it is. Scoring rounds it, and so scores the model that is saved. */
static Value *bind_variable(Builder *b, Variable *variable) {
    Value *value = variable_value(b, variable);
    WeftType type = variable_model_type(variable);
    return b->options->train.is_scoring ? op_round_to(b, value, type) : op_cast(b, value, type);
}

static void set_bound(Binder *binder, const Value *model_value, Value *value) {
    if (model_value->producer && !binder->frame->is_body)
        value = tap_if_watched(binder->b, binder->program, value, model_value->name);
    binder->bound[model_value->id] = value;
    /* A variable has its name already, which the cast of a master copy must not take. */
    if (model_value->name && !variable_named_as(binder, model_value) && !build_failed(binder->b))
        build_check_memory(binder->b, graph_name(binder->b->graph, value, model_value->name));
}

static Value *bind_outside_value(SegmentBinder *s, const Value *model_value) {
    Binder *binder = &s->binder;
    const Value *literal = s->previous ? s->previous->literals[model_value->id] : NULL;
    if (literal)
        return copy_literal(binder->b, literal);
    Variable *variable = variable_named_as(binder, model_value);
    if (variable)
        return bind_variable(binder->b, variable);
    return bind_cell(binder, model_value->id);
}

Value *find_bound(SegmentBinder *s, const Value *model_value) {
    Binder *binder = &s->binder;
    const Node *producer = model_value->producer;
    Value **bound = &binder->bound[model_value->id];
    if (*bound || (producer && s->states[producer->id] != NODE_DONE_EARLIER))
        return *bound;
    set_bound(binder, model_value, bind_outside_value(s, model_value));
    if (model_value->kind == VALUE_INPUT && !binder->frame->is_body) /* the name stays with what is fed */
        *bound = pair_rows(binder->b, binder->program, model_value->name, *bound);
    return *bound;
}

/* ---- Nodes ---- */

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
    bool is_built = (binder->segment->grows && grow_node(&binder->grower, (Call){node, in, out, n_out})) ||
                    build_unless_host(b, node, (Values){in, node->n_in}, n_out, out);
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
    bool is_one_graph = binder->binding.needs_one_graph;
    binder->may_cut = has_computed_input && !is_one_graph;
    binder->may_scout =
        has_computed_input && is_one_graph && (can_scout(binder->program) || !node_is_needed(s, node));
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
    binder->may_cut = !binder->binding.needs_one_graph; /* the node can still run its body on the host */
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
    for (size_t port = 0; port < b->graph->inputs.count && binder->program->global_replicas == 1; port++)
        if (b->graph->inputs.items[port] == value)
            return binder->frame->cells[binder->segment->input_cells.items[port]].tensor.data;
    return false;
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
    const char *job = binder->program->options.replicas.staging ? "with stages"
                      : binder->program->global_replicas > 1    ? "with replicas"
                                                                : "beside a Gradient node";
    EACH (node, binder->segment->host_nodes)
        error_append(&binder->b->error, WEFT_UNSUPPORTED,
                     "node '%.200s' (%s): its work or shape depends on data, which is not supported %s",
                     node_label(*node), (*node)->type, job);
}

/* After weft_program_select(). What the other outputs need is not even bound, since that may run a loop, or
 * fail. */
static bool omits_outputs(const Binder *binder) {
    const WeftProgram *program = binder->program;
    return !binder->frame->is_body && !program->train &&
           program->results.count < program->model->outputs.count;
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
        if (omits_outputs(binder) && !node_is_needed(s, node)) {
            s->states[node->id] = NODE_LEFT_OUT;
            continue;
        }
        NodeState state = s->states[node->id] = bind_node(s, node);
        if (state != NODE_BOUND && binder->binding.needs_one_graph && !node_is_needed(s, node)) {
            s->states[node->id] = NODE_LEFT_OUT;
            continue;
        }
        binder->segment->is_last &= state == NODE_BOUND;
        if (state == NODE_ON_HOST)
            refuse_pairs_on_host(b, binder->program, node);
        if (state == NODE_ON_HOST && !build_failed(b))
            build_check_memory(b, ARRAY_PUSH(b->graph->arena, &binder->segment->host_nodes, node));
    }
    if (binder->binding.needs_one_graph ? !can_scout(binder->program) : binder->program->replicas > 1)
        refuse_host_nodes(binder);
}

WeftStatus bind_segment(Pipeline *pipeline, const Frame *frame, const Segment *previous, Segment *segment,
                        WeftError *error) {
    SCOPED_ARENA(scratch);
    Builder *b = &pipeline->compilation.builder;
    size_t n_values = (size_t)frame->graph->n_values;
    WeftProgram *program = pipeline->compilation.program;
    Binding binding = {.model = program->model,
                       .needs_one_graph = program->needs_one_graph && !frame->is_body,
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
        .needs = ARENA_NEW(&scratch, uint8_t, n_values),
    };
    if (!s.binder.bound || !s.states || !s.is_awaited || !s.is_exported || !s.needs)
        return arena_error(&scratch, error);
    segment->source = frame->graph;
    b->binding = &s.binder.binding;
    if (binding.needs_one_graph || omits_outputs(&s.binder))
        mark_needs(&s);
    bind_inputs(&s);
    bind_states(&s);
    bind_nodes(&s);
    if (!build_failed(b) && binding.needs_one_graph && !segment->is_last)
        turn_into_scout(&s);
    else if (!build_failed(b))
        deliver_results(&s);
    confirm_growth(&s);
    if (!build_failed(b) && !segment->is_last)
        hand_on(&s);
    b->binding = NULL;
    pipeline->compilation.is_whole =
        !frame->is_body && segment->is_last && (!previous || binding.needs_one_graph);
    return error_copy(error, &b->error);
}

bool segment_fits(const Segment *segment, const Frame *frame, int replicas) {
    if (!extent_fits(segment, frame))
        return false;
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
