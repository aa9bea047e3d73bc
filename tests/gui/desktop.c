#include "gui/desktop.h"

#include <signal.h>
#include <sys/prctl.h>

enum { PATIENCE_SECONDS = 60 };

static GSubprocess *window;
static GDataInputStream *log_lines;
static char recent[1500]; /* the end of the log, for a failure's message */

static void end_with_test(gpointer unused) {
    prctl(PR_SET_PDEATHSIG, SIGTERM);
}

GSubprocess *start_program(const char *line, GSubprocessFlags flags) {
    g_auto(GStrv) words = NULL;
    g_autoptr(GError) error = NULL;
    g_autoptr(GSubprocessLauncher) launcher = g_subprocess_launcher_new(flags);
    g_subprocess_launcher_set_child_setup(launcher, end_with_test, NULL, NULL);
    ck_assert(g_shell_parse_argv(line, NULL, &words, NULL));
    GSubprocess *program = g_subprocess_launcher_spawnv(launcher, (const char *const *)words, &error);
    ck_assert_msg(program, "%s", error ? error->message : "");
    return program;
}

void start_display(void) {
    enter_test_folder();
    g_autofree char *here = g_get_current_dir(), *programs = path_beside_program("../..");
    g_autofree char *path = g_strjoin(":", programs, g_getenv("PATH"), NULL);
    const char *const variables[][2] = {
        {"PATH", path}, {"XDG_DATA_HOME", here}, {"XDG_CONFIG_HOME", here}, {"GDK_BACKEND", "x11"}, {"GSK_RENDERER", "cairo"}, {"GDK_DEBUG", "gl-disable"},
        {"GTK_A11Y", "none"}, {"GSETTINGS_BACKEND", "memory"}, {"DBUS_SESSION_BUS_ADDRESS", "disabled:"}, {"GIO_USE_VFS", "local"},
        {"G_DEBUG", "fatal-warnings"}, {"G_MESSAGES_DEBUG", "weft-gui"}, {"LC_ALL", "C.UTF-8"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++)
        g_setenv(variables[i][0], variables[i][1], TRUE);
    ck_assert(g_mkdir_with_parents("gtk-4.0", 0700) == 0 && g_file_set_contents("gtk-4.0/settings.ini", "[Settings]\ngtk-enable-animations=0\n", -1, NULL));

    /* It prints the number of a free display once it listens. */
    GSubprocess *server = start_program("Xvfb -displayfd 1 -screen 0 1440x900x24 -nolisten tcp -noreset",
                                        G_SUBPROCESS_FLAGS_STDOUT_PIPE | G_SUBPROCESS_FLAGS_STDERR_SILENCE);
    char *number = g_data_input_stream_read_line(g_data_input_stream_new(g_subprocess_get_stdout_pipe(server)), NULL, NULL, NULL);
    ck_assert_msg(number, "Xvfb did not start");
    g_autofree char *display = g_strconcat(":", number, NULL);
    g_setenv("DISPLAY", display, TRUE);
    g_free(number);
}

void start_window(const char *arguments) {
    g_autofree char *line = g_strdup_printf("timeout %d weft-gui %s", 3 * PATIENCE_SECONDS, arguments);
    start_display();
    window = start_program(line, G_SUBPROCESS_FLAGS_STDOUT_PIPE | G_SUBPROCESS_FLAGS_STDERR_MERGE);
    log_lines = g_data_input_stream_new(g_subprocess_get_stdout_pipe(window));
}

static const char *next_line(void) {
    static char *line;
    g_free(line);
    line = g_data_input_stream_read_line(log_lines, NULL, NULL, NULL);
    g_autofree char *all = g_strconcat(recent, "\n", line, NULL);
    g_strlcpy(recent, all + MAX(strlen(all), sizeof recent - 1) - (sizeof recent - 1), sizeof recent);
    return line;
}

const char *expect(const char *words) {
    for (const char *line; (line = next_line());)
        if (strstr(line, words))
            return strstr(line, words) + strlen(words);
    ck_abort_msg("the window ended without saying \"%s\":%s", words, recent);
}

void input(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *words = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *line = g_strdup_printf("timeout %d xdotool %s", PATIENCE_SECONDS, words);
    g_autoptr(GSubprocess) xdotool = start_program(line, G_SUBPROCESS_FLAGS_STDOUT_SILENCE);
    if (g_subprocess_wait_check(xdotool, NULL, NULL))
        return;
    g_subprocess_send_signal(window, SIGTERM);
    expect(line);
}

void focus(const char *title) {
    input("search --sync --onlyvisible --name '%s' windowfocus --sync", title);
}

void quit_window(void) {
    input("key ctrl+q");
    while (next_line())
        continue;
    ck_assert_msg(g_subprocess_wait_check(window, NULL, NULL), "the window ended badly:%s", recent);
}
