#include "draw/batch.h"

Batch *batch_new(void) {
    return g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
}

void batch_add(Batch *batch, WeftRect rect, WeftColour colour) {
    GArray *rects = g_hash_table_lookup(batch, GUINT_TO_POINTER(colour));
    if (!rects)
        g_hash_table_insert(batch, GUINT_TO_POINTER(colour), rects = g_array_new(FALSE, FALSE, sizeof rect));
    WeftRect *last = rects->len ? &g_array_index(rects, WeftRect, rects->len - 1) : NULL;
    if (last && last->x + last->width == rect.x && last->y == rect.y && last->height == rect.height)
        last->width += rect.width;
    else
        g_array_append_val(rects, rect);
}

void batch_finish(Batch *batch, const Canvas *canvas) {
    GHashTableIter each;
    g_hash_table_iter_init(&each, batch);
    for (gpointer colour, array; g_hash_table_iter_next(&each, &colour, &array);) {
        const GArray *rects = array;
        for (guint i = 0; i < rects->len; i++) {
            WeftRect rect = g_array_index(rects, WeftRect, i);
            cairo_rectangle(canvas->cr, rect.x, rect.y, rect.width, rect.height);
        }
        canvas_colour(canvas, GPOINTER_TO_UINT(colour), 1);
        cairo_fill(canvas->cr);
    }
    g_hash_table_unref(batch);
}
