#include "screenshot.h"

bool screenshot_save(GtkWindow *window, const char *path, GError **error) {
    GtkWidget *widget = GTK_WIDGET(window);
    g_autoptr(GdkPaintable) paintable = gtk_widget_paintable_new(widget);
    GtkSnapshot *snapshot = gtk_snapshot_new();
    gdk_paintable_snapshot(paintable, snapshot, gdk_paintable_get_intrinsic_width(paintable),
                           gdk_paintable_get_intrinsic_height(paintable));
    g_autoptr(GskRenderNode) node = gtk_snapshot_free_to_node(snapshot);
    if (!node) {
        g_set_error(error, G_IO_ERROR, G_IO_ERROR_WOULD_BLOCK, "the window has not been drawn");
        return false;
    }
    graphene_rect_t bounds = GRAPHENE_RECT_INIT(0, 0, gdk_paintable_get_intrinsic_width(paintable),
                                                gdk_paintable_get_intrinsic_height(paintable));
    g_autoptr(GdkTexture) texture =
        gsk_renderer_render_texture(gtk_native_get_renderer(GTK_NATIVE(window)), node, &bounds);
    g_autoptr(GBytes) png = gdk_texture_save_to_png_bytes(texture);
    return g_file_set_contents(path, g_bytes_get_data(png, NULL), (gssize)g_bytes_get_size(png), error);
}
