#include "recent.h"

#include <gtk/gtk.h>

enum { MOST_RECENT = 6 };

void recent_add(const char *path) {
    g_autofree char *uri = g_filename_to_uri(path, NULL, NULL);
    GtkRecentData data = {
        .mime_type = "application/octet-stream", .app_name = "weft", .app_exec = "weft-gui %f"};
    if (uri && g_file_test(path, G_FILE_TEST_IS_REGULAR) &&
        g_mkdir_with_parents(g_get_user_data_dir(), 0700) == 0)
        gtk_recent_manager_add_full(gtk_recent_manager_get_default(), uri, &data);
}

static int latest_first(gconstpointer a, gconstpointer b) {
    return g_date_time_compare(gtk_recent_info_get_modified((GtkRecentInfo *)b),
                               gtk_recent_info_get_modified((GtkRecentInfo *)a));
}

GStrv recent_paths(void) {
    g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
    GList *all = g_list_sort(gtk_recent_manager_get_items(gtk_recent_manager_get_default()), latest_first);
    int count = 0;
    for (GList *item = all; item && count < MOST_RECENT; item = item->next) {
        g_autofree char *path = g_filename_from_uri(gtk_recent_info_get_uri(item->data), NULL, NULL);
        if (path && gtk_recent_info_has_application(item->data, "weft") && gtk_recent_info_exists(item->data))
            g_strv_builder_add(paths, path), count++;
    }
    g_list_free_full(all, (GDestroyNotify)gtk_recent_info_unref);
    return g_strv_builder_end(paths);
}
