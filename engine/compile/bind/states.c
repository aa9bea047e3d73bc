/* The binder's share of state: its inputs, its outputs, and which plans may serve it. */
#include "compile/bind/binder_state.h"

static const int64_t *extent_in(const Frame *frame) {
    return frame->cells[extent_cell(frame)].tensor.data;
}

bool extent_fits(const Segment *segment, const Frame *frame) {
    const int64_t *extent = extent_in(frame);
    return segment->grows ? extent && *extent >= segment->least_extent && *extent <= segment->most_extent
                          : !extent;
}

static Value *input_of_port(SegmentBinder *s, const StatePort *port) {
    return find_bound(s, graph_find(s->binder.frame->graph, port->input));
}

void bind_states(SegmentBinder *s) {
    Binder *binder = &s->binder;
    Builder *b = binder->b;
    Segment *segment = binder->segment;
    const Frame *frame = binder->frame;
    if (!extent_in(frame) || build_failed(b))
        return;
    const Tensor *offsets = &frame->cells[offsets_cell(frame)].tensor;
    Assumption same_offsets = {offsets_cell(frame), NULL, offsets->type, offsets->shape,
                               arena_copy(b->graph->arena, offsets->data, weft_tensor_bytes(offsets))};
    if (!build_check_memory(b, same_offsets.contents &&
                                   ARRAY_PUSH(b->graph->arena, &segment->assumptions, same_offsets)))
        return;
    segment->grows = true;
    segment->most_extent = INT64_MAX;
    segment->growth = -1;
    Grower *g = &binder->grower;
    *g = (Grower){b, binder->scratch, segment, bind_cell(binder, extent_cell(frame)), *extent_in(frame)};
    g->extent->name = "(extent)";
    const int64_t *offset = offsets->data;
    EACH (port, b->options->state.ports) {
        if (port->axis >= 0) {
            Value *input = input_of_port(s, port);
            g->room = value_dim(input, port->axis);
            grow_input(g, input, port, *offset);
        }
        offset++;
    }
}

Value *shape_output(SegmentBinder *s, const char *name, Value *value, bool *stays_in_state) {
    Builder *b = s->binder.b;
    builder_append(b, ROLE_FORWARD);
    if (s->binder.segment->grows) {
        Value *state = NULL;
        EACH (port, b->options->state.ports)
            if (port->axis >= 0 && same_text(port->output, name))
                state = input_of_port(s, port);
        value = grow_result(&s->binder.grower, name, value, state);
        *stays_in_state = state;
    }
    EACH (kept, b->options->state.kept_last) {
        if (!same_text(kept->output, name) || *stays_in_state ||
            !build_require(b, kept->axis < value->shape.rank, "'%.200s' has no axis %d", name, kept->axis))
            continue;
        int64_t size = value_dim(value, kept->axis);
        value = size > 1 ? op_slice(b, value, kept->axis, size - 1, size) : value;
    }
    return value;
}

void confirm_growth(SegmentBinder *s) {
    Binder *binder = &s->binder;
    const Segment *segment = binder->segment;
    if (!segment->grows)
        return;
    if (!segment->is_last)
        build_unsupported(binder->b, "shapes or loops that depend on data");
    EACH (assumed, segment->assumptions) {
        bool is_of_model = assumed->cell < binder->frame->graph->n_values;
        if (assumed->contents && (is_of_model ? growth_of(&binder->grower, binder->bound[assumed->cell])->axes
                                              : assumed->cell == extent_cell(binder->frame)))
            build_unsupported(binder->b, "a shape that depends on the extent in a way that is not followed");
    }
}
