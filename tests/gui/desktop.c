#include "gui/desktop.h"

#include <signal.h>
#include <sys/prctl.h>

enum { PATIENCE_MS = 60000 }; /* only there to end a hang */

static GSubprocess *window;
static GString *said; /* its log */
static size_t heard;  /* how much of that has been expected */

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
    static bool has_started;
    if (has_started)
        return;
    has_started = true;
    enter_test_folder();
    g_autofree char *here = g_get_current_dir(), *programs = path_beside_program("../..");
    g_autofree char *path = g_strjoin(":", programs, g_getenv("PATH"), NULL);
    const char *const variables[][2] = {
        {"PATH", path},           {"XDG_DATA_HOME", here},         {"XDG_CONFIG_HOME", here},
        {"GDK_BACKEND", "x11"},   {"GSK_RENDERER", "cairo"},       {"GDK_DEBUG", "gl-disable"},
        {"GTK_A11Y", "none"},     {"GSETTINGS_BACKEND", "memory"}, {"DBUS_SESSION_BUS_ADDRESS", "disabled:"},
        {"GIO_USE_VFS", "local"}, {"G_DEBUG", "fatal-warnings"},   {"G_MESSAGES_DEBUG", "weft-gui"},
        {"LC_ALL", "C.UTF-8"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++)
        g_setenv(variables[i][0], variables[i][1], TRUE);
    ck_assert(g_mkdir_with_parents("gtk-4.0", 0700) == 0 &&
              g_file_set_contents("gtk-4.0/settings.ini", "[Settings]\ngtk-enable-animations=0\n", -1, NULL));

    /* It prints the number of a free display once it listens. */
    GSubprocess *server = start_program("Xvfb -displayfd 1 -screen 0 1440x940x24 -nolisten tcp -noreset",
                                        G_SUBPROCESS_FLAGS_STDOUT_PIPE | G_SUBPROCESS_FLAGS_STDERR_SILENCE);
    char *number = g_data_input_stream_read_line(
        g_data_input_stream_new(g_subprocess_get_stdout_pipe(server)), NULL, NULL, NULL);
    ck_assert_msg(number, "Xvfb did not start");
    g_autofree char *display = g_strconcat(":", number, NULL);
    g_setenv("DISPLAY", display, TRUE);
    g_free(number);
}

GSubprocess *start_window(const char *arguments) {
    g_autofree char *line = g_strconcat("weft-gui ", arguments, NULL);
    start_display();
    window = start_program(line, G_SUBPROCESS_FLAGS_STDOUT_PIPE | G_SUBPROCESS_FLAGS_STDERR_MERGE);
    said = g_string_new(NULL);
    return window;
}

/* ---- What the window says ---- */

static const char *last_words(void) {
    return said->str + said->len - MIN(said->len, 1500);
}

static gint64 after_ms(int ms) {
    return g_get_monotonic_time() + (gint64)ms * 1000;
}

/* False once the window has ended, or it is too late. */
static bool listen_until(gint64 deadline) {
    GPollableInputStream *pipe = G_POLLABLE_INPUT_STREAM(g_subprocess_get_stdout_pipe(window));
    char bytes[4096];
    gssize got;
    while ((got = g_pollable_input_stream_read_nonblocking(pipe, bytes, sizeof bytes, NULL, NULL)) < 0 &&
           g_get_monotonic_time() < deadline)
        g_usleep(5000);
    g_string_append_len(said, bytes, MAX(got, 0));
    return got > 0;
}

static const char *hear(const char *words, gint64 deadline) {
    static char rest[256];
    const char *found;
    while (!(found = strstr(said->str + heard, words)) || !strchr(found, '\n'))
        if (!listen_until(deadline))
            return NULL;
    found += strlen(words);
    heard = (size_t)(strchr(found, '\n') - said->str);
    g_snprintf(rest, sizeof rest, "%.*s", (int)strcspn(found, "\n"), found);
    return rest;
}

const char *expect(const char *words) {
    const char *rest = hear(words, after_ms(PATIENCE_MS));
    ck_assert_msg(rest, "the window did not say \"%s\":\n%s", words, last_words());
    return rest;
}

/* ---- What it is told ---- */

static bool xdotool(const char *words) {
    g_autofree char *line = g_strconcat("xdotool ", words, NULL);
    g_autoptr(GSubprocess) program = start_program(line, G_SUBPROCESS_FLAGS_STDOUT_SILENCE);
    return g_subprocess_wait_check(program, NULL, NULL);
}

void input(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *words = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    ck_assert_msg(xdotool(words), "xdotool %s failed:\n%s", words, last_words());
}

void enter(const char *text) {
    input("type --delay 1 '%s'", text);
    input("key Return");
}

/* A search also fails if some other window closes under it. */
void focus(const char *title) {
    g_autofree char *words = g_strdup_printf("search --onlyvisible --name '%s' windowfocus", title);
    for (gint64 deadline = after_ms(PATIENCE_MS); !xdotool(words); listen_until(after_ms(50)))
        ck_assert_msg(g_get_monotonic_time() < deadline, "no window is called %s:\n%s", title, last_words());
}

/* GTK's dialog ignores Return until it has looked at the name, and nothing tells when that is. A Return
 * that comes after the dialog has closed goes to what is under the pointer, so that waits below the window.
 */
void choose_file(const char *title, const char *name) {
    g_autofree char *path = g_canonicalize_filename(name, NULL);
    focus(title);
    input("mousemove 0 939 key ctrl+a");
    enter(path);
    for (gint64 deadline = after_ms(PATIENCE_MS); !hear("chose ", after_ms(500)); input("key Return"))
        ck_assert_msg(g_get_monotonic_time() < deadline, "the dialog did not take %s:\n%s", path,
                      last_words());
}

void quit_window(void) {
    input("key ctrl+q");
    expect("shutting down");
    while (listen_until(after_ms(PATIENCE_MS)))
        continue;
    ck_assert_msg(g_subprocess_wait_check(window, NULL, NULL), "the window ended badly:\n%s", last_words());
}
