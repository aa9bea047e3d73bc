#include "runtime/frames.h"

#include "compile/bind/growth.h"
#include "runtime/request_state.h"

WeftStatus frame_new(WeftRequest *request, const Graph *graph, Frame **out, WeftError *error) {
    WeftProgram *program = request->program;
    Frame *frame = ARENA_NEW(&request->arena, Frame, 1);
    if (!frame)
        return arena_error(&request->arena, error);
    *frame = (Frame){request, graph, .is_body = graph != program->model->graph, .older = request->frames};
    frame->n_results = frame->is_body ? graph->results.count : program->results.count;
    size_t n_added = frame->is_body ? 0 : program->inputs.count - graph->inputs.count;
    frame->n_cells = (size_t)graph->n_values + frame->n_results + n_added + STATE_CELLS;
    frame->cells = ARENA_NEW(&request->arena, Cell, frame->n_cells);
    if (!frame->cells)
        return arena_error(&request->arena, error);
    EACH (initializer, graph->initializers)
        if (frame->is_body || !variables_find(program->variables, (*initializer)->name))
            frame->cells[(*initializer)->id].stored = (*initializer)->stored;
    *out = request->frames = frame;
    return WEFT_OK;
}

void frames_free(Frame *newest) {
    for (Frame *frame = newest; frame; frame = frame->older) {
        for (Cell *cell = frame->cells; cell < frame->cells + frame->n_cells; cell++) {
            block_free(&cell->own);
            block_free(&cell->spare);
        }
    }
}

WeftStatus frame_enter(Frame *outer, const Node *node, const Graph *body, Frame **out, WeftError *error) {
    Arena *arena = &outer->request->arena;
    Hash key = hash_pointer(body);
    *out = map_find(&outer->bodies, key);
    if (!*out) {
        TRY(frame_new(outer->request, body, out, error));
        if (!map_store(arena, &outer->bodies, key, *out))
            return arena_error(arena, error);
    }
    EACH (capture, body->captures) {
        const Cell *from = &outer->cells[node->in[capture->outer_input]->id];
        Cell *to = &(*out)->cells[capture->inner->id];
        to->tensor = from->tensor;
        to->stored = from->stored;
    }
    return WEFT_OK;
}
