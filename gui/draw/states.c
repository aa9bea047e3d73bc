/* What the document says of each box of a drawing. */
#include "draw/graph.h"

Drawing *drawing_new(Sheet *sheet) {
    Drawing *drawing = g_new(Drawing, 1);
    *drawing = (Drawing){sheet_ref(sheet),
                         g_new0(BoxState, sheet->picture->n_boxes),
                         -1,
                         -1,
                         -1,
                         g_hash_table_new_full(NULL, NULL, NULL, g_object_unref)};
    return drawing;
}

void drawing_free(Drawing *drawing) {
    sheet_unref(drawing->sheet);
    g_free(drawing->states);
    g_hash_table_unref(drawing->layouts);
    cairo_surface_destroy(drawing->minimap);
    g_free(drawing);
}

typedef struct {
    double done, weight;
    bool is_running;
} Progress;

/* A view or a shape has no task. It is as far as its inputs are, and counts for next to nothing
 * in a group. */
static Progress progress_of_inputs(const WeftGraph *graph, int index, const Progress *nodes) {
    const double slight = 1e-6;
    const WeftGraphNode *node = &graph->nodes[index];
    for (int i = 0; i < node->n_inputs; i++) {
        int producer = node->inputs[i] < 0 ? -1 : graph->values[node->inputs[i]].producer;
        if (producer >= 0 && nodes[producer].done < nodes[producer].weight)
            return (Progress){0, slight};
    }
    return (Progress){slight, slight};
}

static void add_progress(Progress *sum, Progress part) {
    sum->done += part.done, sum->weight += part.weight, sum->is_running |= part.is_running;
}

static void mark_progress(Drawing *drawing, const WeftDocument *document, double moment) {
    const WeftGraph *graph = document->graph, *plan = document->plan;
    const WeftPicture *picture = drawing->sheet->picture;
    g_autofree Progress *nodes = g_new0(Progress, graph->n_nodes),
                        *boxes = g_new0(Progress, picture->n_boxes);
    for (int task = 0; task < plan->n_tasks; task++) {
        double done = plan->tasks[task].tiles ? run_progress(document->run, task, moment) : -1;
        for (const int *kin = kinship_of(document->plan_to_graph, plan->tasks[task].node);
             done >= 0 && *kin >= 0; kin++)
            add_progress(&nodes[*kin], (Progress){done, 1, done > 0 && done < 1});
    }
    for (int n = 0; n < graph->n_nodes; n++) {
        int box = weft_picture_box_of(picture, n);
        if (nodes[n].weight == 0)
            nodes[n] = progress_of_inputs(graph, n, nodes);
        if (box >= 0)
            add_progress(&boxes[box], nodes[n]);
    }
    for (int box = 0; box < picture->n_boxes; box++) {
        double done = boxes[box].weight > 0 ? boxes[box].done / boxes[box].weight : 1;
        drawing->states[box].progress = done < 1e-3 ? 0 : done > 1 - 1e-3 ? 1 : (float)done;
        drawing->states[box].is_running = boxes[box].is_running;
    }
    for (const WeftEdge *edge = picture->edges; edge < picture->edges + picture->n_edges; edge++)
        if (picture->boxes[edge->to].kind == WEFT_BOX_OUTPUT)
            drawing->states[edge->to].progress = drawing->states[edge->from].progress == 1;
}

static void mark_selection(Drawing *drawing, const Selection *selection) {
    const Sheet *sheet = drawing->sheet;
    const WeftPicture *picture = sheet->picture;
    const char *name = selection->value < 0 ? "" : selection->graph->values[selection->value].name;
    drawing->selected_value = selection->graph == sheet->graph ? selection->value
                              : *name                          ? weft_graph_find_value(sheet->graph, name)
                                                               : -1;
    for (int i = 0; selection->group && i < picture->n_clusters; i++)
        if (g_str_equal(weft_view_group(sheet->view, picture->clusters[i].group)->path, selection->group))
            drawing->selected_cluster = i;
    for (int n = 0; drawing->selected_cluster < 0 && n < sheet->graph->n_nodes; n++)
        if (selection->in_graph[n] && weft_picture_box_of(picture, n) >= 0)
            drawing->states[weft_picture_box_of(picture, n)].is_selected = true;
    for (int i = 0; i < picture->n_boxes; i++)
        drawing->states[i].is_selected |=
            picture->boxes[i].kind == WEFT_BOX_REMOVED
                ? selection->graph == sheet->before && selection->node == picture->boxes[i].index
                : drawing->selected_value >= 0 && sheet_value_of(sheet, i) == drawing->selected_value;
}

void drawing_update(Drawing *drawing, const WeftDocument *document) {
    const Sheet *sheet = drawing->sheet;
    for (int i = 0; i < sheet->picture->n_boxes; i++)
        drawing->states[i] = (BoxState){.progress = 1};
    drawing->selected_value = drawing->selected_cluster = -1;
    if (sheet->graph != document->graph)
        return;
    mark_selection(drawing, &document->selection);
    for (int n = 0; g_hash_table_size(document->breakpoints) && n < sheet->graph->n_nodes; n++) {
        int box = weft_picture_box_of(sheet->picture, n);
        if (box >= 0 && g_hash_table_contains(document->breakpoints, sheet->graph->nodes[n].name))
            drawing->states[box].has_breakpoint = true;
    }
    if (weft_document_moment(document) >= 0)
        mark_progress(drawing, document, weft_document_moment(document));
}
