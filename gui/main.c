/* weft-gui: the application, its shortcuts and its style. */
#include "launch.h"

#include <locale.h>

#define APPLICATION_ID "org.weft.Weft"

static const struct {
    const char *action, *keys[4];
} shortcuts[] = {
    {"app.quit", {"<Control>q", "<Control>w"}},
    {"win.open", {"<Control>o"}},
    {"win.attach", {"<Control>l"}},
    {"win.export::graph", {"<Control>e"}},
    {"win.search", {"<Control>f"}},
    {"win.dimensions", {"<Control>m"}},
    {"win.run", {"F5"}},
    {"win.stop", {"<Shift>F5"}},
    {"win.pause", {"F6"}},
    {"win.breakpoint", {"F9"}},
    {"win.step", {"F7"}},
    {"win.set-up-run", {"<Control>r"}},
    {"win.set-up-training", {"<Control>t"}},
    {"win.replay", {"<Control>space"}},
    {"graph.zoom-in", {"<Control>plus", "<Control>equal", "<Control>KP_Add"}},
    {"graph.zoom-out", {"<Control>minus", "<Control>KP_Subtract"}},
    {"graph.fit", {"<Control>0"}},
    {"graph.earlier-stage", {"<Alt>Left"}},
    {"graph.later-stage", {"<Alt>Right"}},
    {"graph.changes", {"<Control>d"}},
    {"show.nodes", {"<Control>1"}},
    {"show.run", {"<Control>2"}},
    {"show.inspector", {"<Control>3"}},
    {"win.values", {"<Control>4"}},
    {"win.training", {"<Control>5"}},
    {"win.save-values", {"<Control>s"}},
};

static void quit(GSimpleAction *action, GVariant *unused, gpointer application) {
    g_application_quit(application);
}

static void about(GSimpleAction *action, GVariant *unused, gpointer application) {
    adw_show_about_window(gtk_application_get_active_window(application), "application-name", "weft",
                          "application-icon", APPLICATION_ID, "version", WEFT_VERSION, "comments",
                          "Runs and trains ONNX models on CPUs, and shows what happens inside.",
                          "license-type", GTK_LICENSE_MIT_X11, NULL);
}

static void set_style(GSimpleAction *action, GVariant *state, gpointer application) {
    const char *style = g_variant_get_string(state, NULL);
    g_simple_action_set_state(action, state);
    adw_style_manager_set_color_scheme(adw_style_manager_get_default(),
                                       g_str_equal(style, "dark")    ? ADW_COLOR_SCHEME_FORCE_DARK
                                       : g_str_equal(style, "light") ? ADW_COLOR_SCHEME_FORCE_LIGHT
                                                                     : ADW_COLOR_SCHEME_DEFAULT);
}

static const GActionEntry actions[] = {
    {"quit", quit}, {"about", about}, {"style", NULL, "s", "'system'", set_style}};

/* Where no desktop has chosen a font, GTK's fallback is too wide for lists as dense as these. */
static void choose_font(void) {
    g_autofree char *font = NULL;
    g_object_get(gtk_settings_get_default(), "gtk-font-name", &font, NULL);
    if (g_str_equal(font, "Sans 10"))
        g_object_set(gtk_settings_get_default(), "gtk-font-name", "Cantarell,Sans 11", NULL);
}

static void on_activate(GtkApplication *application, Launch *launch) {
    choose_font();
    g_action_map_add_action_entries(G_ACTION_MAP(application), actions, G_N_ELEMENTS(actions), application);
    for (size_t i = 0; i < G_N_ELEMENTS(shortcuts); i++)
        gtk_application_set_accels_for_action(application, shortcuts[i].action, shortcuts[i].keys);
    if (launch->is_dark)
        g_action_group_change_action_state(G_ACTION_GROUP(application), "style",
                                           g_variant_new_string("dark"));
    WeftWindow *window = weft_window_new(application);
    launch_begin(launch, window);
    gtk_window_present(GTK_WINDOW(window));
}

/* Closing a window ends its job, and removes that job's socket. */
static void on_shutdown(GtkApplication *application) {
    g_debug("shutting down");
    for (GList *windows; (windows = gtk_application_get_windows(application));)
        gtk_window_destroy(windows->data);
}

/* A script's machine may have no GL, no buses and no settings, and a screenshot needs none of them. */
static void do_without_a_desktop(void) {
    g_setenv("GSK_RENDERER", "cairo", FALSE);
    g_setenv("GTK_A11Y", "none", FALSE);
    g_setenv("GSETTINGS_BACKEND", "memory", FALSE);
    g_setenv("DBUS_SESSION_BUS_ADDRESS", "disabled:", FALSE);
}

int main(int argc, char **argv) {
    g_auto(Launch) launch = {0};
    g_autoptr(GError) error = NULL;
    setlocale(LC_ALL, "");
    if (!launch_parse(&launch, argv, &error))
        return refuse(error->message);
    if (launch.shows_version) {
        g_print("weft-gui " WEFT_VERSION "\n");
        return 0;
    }
    if (launch.screenshot)
        do_without_a_desktop();
    g_set_application_name("weft");
    if (!gtk_init_check())
        return refuse("there is no display to open a window on; without one, run it under xvfb-run");
    g_autoptr(AdwApplication) application = adw_application_new(APPLICATION_ID, G_APPLICATION_NON_UNIQUE);
    g_signal_connect(application, "activate", G_CALLBACK(on_activate), &launch);
    g_signal_connect(application, "shutdown", G_CALLBACK(on_shutdown), NULL);
    int status = g_application_run(G_APPLICATION(application), 0, NULL);
    return launch.screenshot ? launch.exit_status : status;
}
