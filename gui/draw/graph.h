/* Draws a sheet: only what is in sight, and only the detail that can be seen at that size. */
#pragma once

#include "draw/camera.h"
#include "draw/canvas.h"
#include "model/document.h"

enum { CAPTION_HEIGHT = 26 }; /* at the bottom of the canvas */

typedef struct {
    bool is_selected, has_breakpoint, is_running;
    float progress; /* 0 while it waits, 1 when it is done or nothing runs */
} BoxState;

/* A sheet with its shaped texts, its minimap, and what the document says of each box. */
typedef struct {
    Sheet *sheet;
    BoxState *states;
    int selected_value, selected_cluster, hovered_box; /* or -1 */
    GHashTable *layouts;                               /* by WeftLine */
    cairo_surface_t *minimap;
} Drawing;

Drawing *drawing_new(Sheet *sheet);
void drawing_free(Drawing *drawing);

/* Takes over the document's selection, breakpoints and moment. */
void drawing_update(Drawing *drawing, const WeftDocument *document);

void draw_graph(const Canvas *canvas, Drawing *drawing, Camera camera);

/* Where the minimap shows the picture. Its zoom is 0 if all is in sight, and there is none. */
Camera minimap_camera(const WeftPicture *picture, Camera camera, double width, double height);
WeftRect minimap_frame(const WeftPicture *picture, Camera minimap);
