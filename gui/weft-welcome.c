#include "weft-welcome.h"

#include "model/recipe.h"
#include "recent.h"
#include "weft-window.h"
#include "widgets.h"

#define FASHION_MNIST "/usr/share/datasets/fashion-mnist"

struct _WeftWelcome {
    AdwBin parent_instance;
    AdwPreferencesGroup *examples, *recent;
};

G_DEFINE_FINAL_TYPE(WeftWelcome, weft_welcome, ADW_TYPE_BIN)

static GtkWidget *add_row(AdwPreferencesGroup *group, const char *name, const char *remark) {
    g_autofree char *title = g_markup_escape_text(name, -1), *subtitle = g_markup_escape_text(remark, -1);
    GtkWidget *row = g_object_new(ADW_TYPE_ACTION_ROW, "title", title, "subtitle", subtitle, "title-lines", 1,
                                  "subtitle-lines", 1, "activatable", TRUE, NULL);
    adw_action_row_add_suffix(ADW_ACTION_ROW(row), gtk_image_new_from_icon_name("go-next-symbolic"));
    adw_preferences_group_add(group, row);
    gtk_widget_set_visible(GTK_WIDGET(group), TRUE);
    return row;
}

static void add_file(AdwPreferencesGroup *group, const char *path, const char *name, const char *remark) {
    GtkActionable *row = GTK_ACTIONABLE(add_row(group, name, remark));
    gtk_actionable_set_action_target(row, "^ay", path);
    gtk_actionable_set_action_name(row, "win.open-path");
}

static char *example_path(void) {
    return path_beside_program("../share/weft/models/fashion.onnx");
}

static void open_training_example(GtkWidget *row) {
    static const Recipe recipe = {true,
                                  {
                                      [SETTING_INPUT] = (FASHION_MNIST "/train-images-idx3-ubyte.gz"),
                                      [SETTING_TARGET] = (FASHION_MNIST "/train-labels-idx1-ubyte.gz"),
                                      [SETTING_LOSS] = "cross-entropy",
                                      [SETTING_EPOCHS] = "3",
                                  }};
    g_autofree char *path = example_path();
    weft_window_open_with(WEFT_WINDOW(gtk_widget_get_root(row)), path, &recipe);
}

static void list_examples(WeftWelcome *self) {
    g_autofree char *path = example_path();
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return;
    add_file(self->examples, path, "A small convolutional network",
             "Press F5 to run it, or F7 to step through it");
    if (g_file_test(FASHION_MNIST, G_FILE_TEST_IS_DIR))
        g_signal_connect(
            add_row(self->examples, "The same, with Fashion-MNIST as its data", "Press F5 to watch it learn"),
            "activated", G_CALLBACK(open_training_example), NULL);
}

static void list_recent(WeftWelcome *self) {
    g_auto(GStrv) paths = recent_paths();
    for (char **path = paths; *path; path++) {
        g_autofree char *folder = g_path_get_dirname(*path), *shown = g_filename_display_name(folder);
        g_autofree char *name = title_of_path(*path);
        add_file(self->recent, *path, name, shown);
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
