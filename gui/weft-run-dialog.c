#include "weft-run-dialog.h"

#include "widgets.h"

struct _WeftRunDialog {
    AdwWindow parent_instance;
    WeftDocument *document;
    Recipe recipe;
    GtkGrid *grid;
    GtkToggleButton *trains;
    GtkLabel *command;
    GtkWidget *start;
    GtkEditable *entries[SETTING_COUNT];
};

G_DEFINE_FINAL_TYPE(WeftRunDialog, weft_run_dialog, ADW_TYPE_WINDOW)

/* Lines would otherwise break after the dashes of a flag. */
static void show_command(GtkLabel *label, const char *text) {
    g_autoptr(PangoAttrList) attributes = pango_attr_list_new();
    for (const char *flag = text; (flag = strstr(flag, " --"));) {
        PangoAttribute *whole = pango_attr_allow_breaks_new(FALSE);
        whole->start_index = (guint)(++flag - text);
        whole->end_index = whole->start_index + (guint)strcspn(flag, " ");
        pango_attr_list_insert(attributes, whole);
    }
    pango_attr_list_insert(attributes, pango_attr_insert_hyphens_new(FALSE));
    g_object_set(label, "label", text, "attributes", attributes, NULL);
}

static void refresh(WeftRunDialog *self) {
    self->recipe.trains = gtk_toggle_button_get_active(self->trains);
    for (SettingId id = 0; id < SETTING_COUNT; id++) {
        recipe_set(&self->recipe, id, gtk_editable_get_text(self->entries[id]));
        for (int column = 0; column < 2; column++)
            gtk_widget_set_visible(gtk_grid_get_child_at(self->grid, column, (int)id),
                                   recipe_uses(&self->recipe, id));
    }
    g_autoptr(GError) error = NULL;
    g_auto(GStrv) command =
        recipe_command(&self->recipe, self->document->path, weft_document_debugs(self->document), &error);
    g_autofree char *line = command ? command_line_of(command) : NULL;
    show_command(self->command, line ? line : error->message);
    gtk_widget_set_sensitive(
        self->start, line && (!self->recipe.trains ||
                              (self->recipe.values[SETTING_LOSS] && self->recipe.values[SETTING_INPUT])));
}

static void on_started(WeftRunDialog *self) {
    recipe_copy(&self->document->recipe, &self->recipe);
    weft_document_start(self->document, false);
    gtk_window_close(GTK_WINDOW(self));
}

static void on_copied(WeftRunDialog *self) {
    gdk_clipboard_set_text(gtk_widget_get_clipboard(GTK_WIDGET(self)), gtk_label_get_text(self->command));
}

/* ---- A row for each setting ---- */

static SettingId id_of(GtkWidget *entry) {
    return GPOINTER_TO_INT(g_object_get_data(G_OBJECT(entry), "setting"));
}

static void on_file_chosen(GtkWidget *entry, const char *path) {
    g_auto(Recipe) recipe = {0};
    SettingId id = id_of(entry);
    recipe_set(&recipe, id,
               settings[id].takes == TAKES_FILES ? gtk_editable_get_text(GTK_EDITABLE(entry)) : path);
    if (settings[id].takes == TAKES_FILES)
        recipe_append(&recipe, id, path);
    if (g_utf8_validate(recipe.values[id], -1, NULL))
        gtk_editable_set_text(GTK_EDITABLE(entry), recipe.values[id]);
}

static void on_browse(GtkWidget *entry) {
    const Setting *setting = &settings[id_of(entry)];
    choose_file(entry, setting->title, setting->takes == TAKES_NEW_FILE ? "trained.onnx" : NULL,
                G_CALLBACK(on_file_chosen));
}

static GtkWidget *choices_button(WeftRunDialog *self, SettingId id) {
    g_autoptr(GMenu) menu = g_menu_new();
    g_autoptr(GSimpleActionGroup) actions = g_simple_action_group_new();
    g_autoptr(GPropertyAction) choose = g_property_action_new("choose", self->entries[id], "text");
    const char *choice;
    for (size_t i = 0; (choice = settings[id].choice(i)); i++) {
        g_autofree char *action = g_strconcat("setting.choose::", choice, NULL);
        g_menu_append(menu, choice, action);
    }
    GtkWidget *button =
        g_object_new(GTK_TYPE_MENU_BUTTON, "menu-model", menu, "tooltip-text", "Choose", NULL);
    g_action_map_add_action(G_ACTION_MAP(actions), G_ACTION(choose));
    gtk_widget_insert_action_group(button, "setting", G_ACTION_GROUP(actions));
    return button;
}

static void add_row(WeftRunDialog *self, SettingId id) {
    const Setting *setting = &settings[id];
    const char *value = self->document->recipe.values[id];
    GtkWidget *entry = g_object_new(GTK_TYPE_ENTRY, "text", value ? value : "", "placeholder-text",
                                    setting->hint, "hexpand", TRUE, "activates-default", TRUE, NULL);
    GtkWidget *label =
        g_object_new(GTK_TYPE_LABEL, "label", setting->title, "xalign", 1.0, "mnemonic-widget", entry, NULL);
    GtkWidget *box = gtk_box_new(GTK_ORIENTATION_HORIZONTAL, 0);
    self->entries[id] = GTK_EDITABLE(entry);
    g_object_set_data(G_OBJECT(entry), "setting", GINT_TO_POINTER(id));
    g_signal_connect_swapped(entry, "changed", G_CALLBACK(refresh), self);
    gtk_widget_add_css_class(box, "linked");
    gtk_box_append(GTK_BOX(box), entry);
    if (setting->choice)
        gtk_box_append(GTK_BOX(box), choices_button(self, id));
    if (setting->takes >= TAKES_FILE) {
        GtkWidget *browse = g_object_new(GTK_TYPE_BUTTON, "icon-name", "document-open-symbolic",
                                         "tooltip-text", "Choose a File", NULL);
        g_signal_connect_swapped(browse, "clicked", G_CALLBACK(on_browse), entry);
        gtk_box_append(GTK_BOX(box), browse);
    }
    gtk_grid_attach(self->grid, label, 0, (int)id, 1, 1);
    gtk_grid_attach(self->grid, box, 1, (int)id, 1, 1);
}

void weft_run_dialog_present(GtkWindow *parent, WeftDocument *document, bool trains) {
    WeftRunDialog *self = g_object_new(WEFT_TYPE_RUN_DIALOG, "transient-for", parent, NULL);
    self->document = g_object_ref(document);
    for (SettingId id = 0; id < SETTING_COUNT; id++)
        add_row(self, id);
    gtk_toggle_button_set_active(self->trains, trains);
    refresh(self);
    gtk_widget_grab_focus(GTK_WIDGET(self->entries[SETTING_INPUT]));
    gtk_window_present(GTK_WINDOW(self));
}

static void weft_run_dialog_finalize(GObject *object) {
    WeftRunDialog *self = WEFT_RUN_DIALOG(object);
    recipe_clear(&self->recipe);
    g_clear_object(&self->document);
    G_OBJECT_CLASS(weft_run_dialog_parent_class)->finalize(object);
}

static void weft_run_dialog_class_init(WeftRunDialogClass *klass) {
    GtkWidgetClass *widget_class = GTK_WIDGET_CLASS(klass);
    G_OBJECT_CLASS(klass)->finalize = weft_run_dialog_finalize;
    gtk_widget_class_set_template_from_resource(widget_class, RESOURCES "/weft-run-dialog.ui");
    gtk_widget_class_bind_template_child(widget_class, WeftRunDialog, grid);
    gtk_widget_class_bind_template_child(widget_class, WeftRunDialog, trains);
    gtk_widget_class_bind_template_child(widget_class, WeftRunDialog, command);
    gtk_widget_class_bind_template_child(widget_class, WeftRunDialog, start);
    gtk_widget_class_bind_template_callback(widget_class, refresh);
    gtk_widget_class_bind_template_callback(widget_class, on_started);
    gtk_widget_class_bind_template_callback(widget_class, on_copied);
}

static void weft_run_dialog_init(WeftRunDialog *self) {
    gtk_widget_init_template(GTK_WIDGET(self));
}
