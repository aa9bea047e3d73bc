#include "weft-welcome.h"

#include "model/recipe.h"
#include "recent.h"
#include "widgets.h"

struct _WeftWelcome {
    AdwBin parent_instance;
    AdwPreferencesGroup *examples, *recent;
};

G_DEFINE_FINAL_TYPE(WeftWelcome, weft_welcome, ADW_TYPE_BIN)

static void add_file(AdwPreferencesGroup *group, const char *path, const char *remark) {
    g_autofree char *name = g_filename_display_basename(path);
    g_autofree char *title = g_markup_escape_text(name, -1), *subtitle = g_markup_escape_text(remark, -1);
    GtkWidget *row = g_object_new(ADW_TYPE_ACTION_ROW, "title", title, "subtitle", subtitle, "title-lines", 1,
                                  "subtitle-lines", 1, "activatable", TRUE, NULL);
    gtk_actionable_set_action_target(GTK_ACTIONABLE(row), "^ay", path);
    gtk_actionable_set_action_name(GTK_ACTIONABLE(row), "win.open-path");
    adw_action_row_add_suffix(ADW_ACTION_ROW(row), gtk_image_new_from_icon_name("go-next-symbolic"));
    adw_preferences_group_add(group, row);
    gtk_widget_set_visible(GTK_WIDGET(group), TRUE);
}

static void list_examples(WeftWelcome *self) {
    g_autofree char *folder = path_beside_program("../share/weft/models");
    g_autoptr(GDir) examples = g_dir_open(folder, 0, NULL);
    for (const char *name; examples && (name = g_dir_read_name(examples));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        if (g_str_has_suffix(name, ".onnx"))
            add_file(self->examples, path, "Open it, then press F5 to run it or F7 to step through it");
    }
}

static void list_recent(WeftWelcome *self) {
    g_auto(GStrv) paths = recent_paths();
    for (char **path = paths; *path; path++) {
        g_autofree char *folder = g_path_get_dirname(*path), *shown = g_filename_display_name(folder);
        add_file(self->recent, *path, shown);
    }
}

static void weft_welcome_class_init(WeftWelcomeClass *klass) {
    GtkWidgetClass *widget_class = GTK_WIDGET_CLASS(klass);
    gtk_widget_class_set_template_from_resource(widget_class, RESOURCES "/weft-welcome.ui");
    gtk_widget_class_bind_template_child(widget_class, WeftWelcome, examples);
    gtk_widget_class_bind_template_child(widget_class, WeftWelcome, recent);
}

static void weft_welcome_init(WeftWelcome *self) {
    gtk_widget_init_template(GTK_WIDGET(self));
    list_examples(self);
    list_recent(self);
}
