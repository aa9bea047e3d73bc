#include "launch.h"

#include "screenshot.h"

enum { CALM_FRAMES = 4, MOST_FRAMES = 100, REFUSED = 2 };

int refuse(const char *message) {
    g_printerr("weft-gui: %s\n", message);
    return REFUSED;
}

/* ---- Flags ---- */

static gboolean take_setting(const char *flag, const char *value, gpointer recipe, GError **error) {
    SettingId id = 0;
    while (!g_str_equal(settings[id].flag, flag + strlen("--")))
        id++;
    if (id == SETTING_INPUT || id == SETTING_DIM || id == SETTING_OPERATORS)
        recipe_append(recipe, id, value);
    else
        recipe_set(recipe, id, value);
    ((Recipe *)recipe)->trains |= settings[id].use == FOR_TRAINING;
    return TRUE;
}

static bool check_flags(const Launch *launch, GStrv files, GError **error) {
    g_autofree char *folder = g_path_get_dirname(launch->screenshot ? launch->screenshot : ".");
    bool needs_file = launch->runs || launch->stage || launch->select || launch->page ||
                      launch->marks_changes || launch->colour || launch->against || launch->rivals;
    const char *fault = files && files[1]      ? "it opens one file"
                        : !files && needs_file ? "these flags need a file"
                        : launch->stage && weft_stage_index(launch->stage) < 0
                            ? "--stage: there is no such stage"
                        : !g_file_test(folder, G_FILE_TEST_IS_DIR) ? "--screenshot: its folder does not exist"
                        : launch->recipe.trains &&
                                (launch->recipe.values[SETTING_DIM] || launch->recipe.values[SETTING_SECONDS])
                            ? "--dim and --seconds are not for training"
                            : NULL;
    if (fault)
        g_set_error_literal(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, fault);
    return !fault;
}

bool launch_parse(Launch *launch, char **arguments, GError **error) {
    g_auto(GStrv) files = NULL, words = g_strdupv(arguments);
    const GOptionEntry flags[] = {
        {"run", 0, 0, G_OPTION_ARG_NONE, &launch->runs, "Run the model at once; with --loss, train it"},
        {"screenshot", 0, 0, G_OPTION_ARG_FILENAME, &launch->screenshot,
         "Save the window once it has settled, and exit", "OUT.png"},
        {"stage", 0, 0, G_OPTION_ARG_STRING, &launch->stage, "Show that stage of compilation", "NAME"},
        {"changes", 0, 0, G_OPTION_ARG_NONE, &launch->marks_changes, "Mark what its passes changed"},
        {"select", 0, 0, G_OPTION_ARG_STRING, &launch->select, "Select a node or a tensor", "NAME"},
        {"page", 0, 0, G_OPTION_ARG_STRING, &launch->page,
         "Show timeline, memory, operators, values, log or training", "NAME"},
        {"colour", 0, 0, G_OPTION_ARG_STRING, &launch->colour, "Colour the graph as weft dot does", "BY"},
        {"against", 0, 0, G_OPTION_ARG_FILENAME, &launch->against,
         "Colour it by the error in a second model, or in bf16", "MODEL"},
        {"compare", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &launch->rivals,
         "Add the curves of another recording of training", "RECORDING"},
        {"dark", 0, 0, G_OPTION_ARG_NONE, &launch->is_dark, "Use the dark style"},
        {"version", 0, 0, G_OPTION_ARG_NONE, &launch->shows_version, "Print the version"},
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &files, NULL, "[MODEL | RECORDING | SOCKET]"},
        {0},
    };
    GOptionEntry job_flags[SETTING_COUNT + 1] = {0};
    for (SettingId id = 0; id < SETTING_COUNT; id++)
        job_flags[id] = (GOptionEntry){
            settings[id].flag,  0,  G_OPTION_FLAG_FILENAME, G_OPTION_ARG_CALLBACK, take_setting,
            settings[id].title, "X"};
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_summary(
        context,
        "Shows an ONNX model, and shows it running. The job's flags are those of weft bench and weft train.");
    g_option_context_set_main_group(context, g_option_group_new(NULL, NULL, NULL, &launch->recipe, NULL));
    g_option_context_add_main_entries(context, flags, NULL);
    g_option_context_add_main_entries(context, job_flags, NULL);
    if (!g_option_context_parse_strv(context, &words, error))
        return false;
    launch->path = g_strdup(files ? files[0] : NULL);
    return check_flags(launch, files, error);
}

void launch_clear(Launch *launch) {
    char *texts[] = {launch->path, launch->screenshot, launch->stage,  launch->select,
                     launch->page, launch->colour,     launch->against};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        g_free(texts[i]);
    g_strfreev(launch->rivals);
    recipe_clear(&launch->recipe);
}

/* ---- Carrying them out ---- */

static void finish(Launch *launch, const char *failure) {
    if (failure)
        launch->exit_status = refuse(failure);
    if (launch->screenshot)
        g_application_quit(g_application_get_default());
}

/* A job that we started, and a recording, come to an end. Another's job need only have something to show. */
static bool has_settled(WeftWorkspace *workspace) {
    const WeftDocument *document = workspace->document;
    bool is_awaited = document->feed && (document->model || document->is_recording ||
                                         (!document->profile && document->state != JOB_PAUSED));
    return !is_awaited && !document->pending && !document->contents.is_awaited &&
           !weft_scene_is_busy(weft_graph_pane_scene(workspace->graph_pane));
}

static bool choose_colours(const Launch *launch, WeftScene *scene) {
    WeftColouring colouring = 0;
    while (launch->colour && weft_colouring_name(colouring) &&
           !g_str_equal(weft_colouring_name(colouring), launch->colour))
        colouring++;
    if (!weft_colouring_name(colouring) ||
        (launch->colour && (colouring == WEFT_COLOUR_BY_ERROR) != (launch->against != NULL)))
        return false;
    if (launch->against)
        weft_scene_colour_by_error(scene, launch->against);
    else if (launch->colour)
        weft_scene_set_colouring(scene, colouring);
    return true;
}

static const char *choose(Launch *launch, WeftWorkspace *workspace) {
    launch->has_chosen = true;
    if (!choose_colours(launch, weft_graph_pane_scene(workspace->graph_pane)))
        return "--colour takes role, time, memory, worker, operator, critical-path, range, dead-units or gradient; or error, with --against";
    if (launch->page && !weft_run_pane_show(workspace->run_pane, launch->page))
        return "--page takes timeline, memory, operators, values, log or training";
    if (launch->select && !weft_document_select_named(workspace->document, launch->select))
        return "--select: the graph has no node or tensor of that name";
    return NULL;
}

static gboolean on_frame(GtkWidget *window, GdkFrameClock *clock, gpointer data) {
    Launch *launch = data;
    WeftWorkspace *workspace = weft_window_workspace(launch->window);
    g_autoptr(GError) error = NULL;
    const char *failure = NULL;
    launch->calm_frames = !workspace || has_settled(workspace) ? launch->calm_frames + 1 : 0;
    if (launch->calm_frames && workspace && !launch->has_chosen)
        failure = choose(launch, workspace);
    if (!failure && launch->calm_frames < CALM_FRAMES)
        return G_SOURCE_CONTINUE;
    if (!failure && launch->screenshot && !screenshot_save(GTK_WINDOW(window), launch->screenshot, &error))
        failure = error->message;
    /* A widget that has just asked to be drawn again has no picture until the end of this frame. */
    if (g_error_matches(error, G_IO_ERROR, G_IO_ERROR_WOULD_BLOCK) && launch->calm_frames < MOST_FRAMES)
        return G_SOURCE_CONTINUE;
    if (workspace && workspace->document->problem)
        g_printerr("weft-gui: %s: %s\n", workspace->document->problem_title, workspace->document->problem);
    finish(launch, failure);
    return G_SOURCE_REMOVE;
}

static void on_opened(Launch *launch, const GError *error) {
    WeftWorkspace *workspace = weft_window_workspace(launch->window);
    g_signal_handlers_disconnect_by_data(launch->window, launch);
    if (error) {
        finish(launch, error->message);
        return;
    }
    WeftDocument *document = workspace->document;
    weft_document_show_stage(document, launch->stage);
    g_action_group_change_action_state(weft_graph_pane_actions(workspace->graph_pane), "changes",
                                       g_variant_new_boolean(launch->marks_changes));
    for (char **rival = launch->rivals; rival && *rival; rival++)
        weft_document_add_rival(document, *rival);
    if (launch->runs && document->model)
        weft_document_start(document, false);
    gtk_widget_add_tick_callback(GTK_WIDGET(launch->window), on_frame, launch, NULL);
}

void launch_begin(Launch *launch, WeftWindow *window) {
    launch->window = window;
    if (launch->screenshot)
        g_object_set(gtk_settings_get_default(), "gtk-enable-animations", FALSE, "gtk-recent-files-enabled",
                     FALSE, NULL);
    if (launch->path) {
        g_signal_connect_swapped(window, "opened", G_CALLBACK(on_opened), launch);
        weft_window_open_with(window, launch->path, &launch->recipe);
    } else {
        gtk_widget_add_tick_callback(GTK_WIDGET(window), on_frame, launch, NULL);
    }
}
