#include "model/errand.h"

#include "model/feed.h"
#include "model/kinship.h"
#include <glib/gstdio.h>
#include <signal.h>
#include <sys/prctl.h>

/* A file that the command writes, and that is read into the answer. */
typedef struct {
    const char *flag, *name;
    WeftStatus (*read)(const char *path, Answer *answer, WeftError *error);
} Delivery;

typedef struct {
    GStrv command;
    const Delivery *delivery; /* or NULL */
} Errand;

static WeftStatus read_tensor(const char *path, Answer *answer, WeftError *error) {
    return weft_tensor_load(path, NULL, &answer->tensor, error);
}

static WeftStatus read_plan(const char *path, Answer *answer, WeftError *error) {
    WeftReader *reader = NULL;
    const WeftEvent *event;
    WeftStatus status = weft_reader_open(path, &reader, error);
    while (status == WEFT_OK && (status = weft_reader_next(reader, -1, &event, error)) == WEFT_OK &&
           event->kind != WEFT_EVENT_END)
        if (event->kind == WEFT_EVENT_GRAPH)
            hold_graph(&answer->plan, event->graph);
    weft_reader_free(reader);
    return status;
}

static const Delivery tensor_delivery = {"--output", "tensor.pb", read_tensor},
                      plan_delivery = {"--save-plan", "plan.weft", read_plan};

static void errand_free(gpointer errand) {
    g_strfreev(((Errand *)errand)->command);
    g_free(errand);
}

void answer_free(Answer *answer) {
    json_decref(answer->json);
    weft_tensor_free(answer->tensor);
    weft_graph_free(answer->plan);
    g_free(answer);
}

static void end_with_parent(gpointer unused) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static void set_failure(GError **error, GBytes *messages) {
    gsize size;
    const char *bytes = g_bytes_get_data(messages, &size);
    g_autofree char *text = g_strchomp(g_utf8_make_valid(bytes ? bytes : "", (gssize)size));
    const char *last = g_strrstr(text, "weft: ");
    g_set_error_literal(error, G_IO_ERROR, G_IO_ERROR_FAILED,
                        last ? last + strlen("weft: ") : "weft ended without a word");
}

static json_t *run_command(const Errand *errand, const char *file, GCancellable *cancellable,
                           GError **error) {
    g_autofree char *program = path_beside_program(errand->command[0]);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, program);
    g_strv_builder_addv(builder, (const char **)errand->command + 1);
    g_strv_builder_add_many(builder, "--json", file ? errand->delivery->flag : NULL, file, NULL);
    g_auto(GStrv) words = g_strv_builder_end(builder);
    g_autoptr(GSubprocessLauncher) launcher =
        g_subprocess_launcher_new(G_SUBPROCESS_FLAGS_STDOUT_PIPE | G_SUBPROCESS_FLAGS_STDERR_PIPE);
    g_subprocess_launcher_set_child_setup(launcher, end_with_parent, NULL, NULL);
    g_autoptr(GSubprocess) process =
        g_subprocess_launcher_spawnv(launcher, (const char *const *)words, error);
    g_autoptr(GBytes) printed = NULL, messages = NULL;
    if (!process)
        return NULL;
    if (!g_subprocess_communicate(process, NULL, cancellable, &printed, &messages, error)) {
        g_subprocess_force_exit(process);
        g_subprocess_wait(process, NULL, NULL);
        return NULL;
    }
    json_t *json = g_subprocess_get_successful(process)
                       ? json_loadb(g_bytes_get_data(printed, NULL), g_bytes_get_size(printed), 0, NULL)
                       : NULL;
    if (!json)
        set_failure(error, messages);
    return json;
}

static void remove_folder(const char *path) {
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *file = g_build_filename(path, name, NULL);
        g_unlink(file);
    }
    g_rmdir(path);
}

static void run_in_thread(GTask *task, gpointer source, gpointer data, GCancellable *cancellable) {
    const Errand *errand = data;
    GError *error = NULL;
    WeftError cause;
    g_autoptr(Answer) answer = g_new0(Answer, 1);
    g_autofree char *folder = errand->delivery ? g_dir_make_tmp("weft-XXXXXX", &error) : NULL;
    g_autofree char *file = folder ? g_build_filename(folder, errand->delivery->name, NULL) : NULL;
    if (!error)
        answer->json = run_command(errand, file, cancellable, &error);
    if (!error && file && errand->delivery->read(file, answer, &cause) != WEFT_OK)
        set_weft_error(&error, &cause);
    if (folder)
        remove_folder(folder);
    if (error)
        g_task_return_error(task, error);
    else
        g_task_return_pointer(task, g_steal_pointer(&answer), (GDestroyNotify)answer_free);
}

/* Takes over `task`, and the command or else the error. */
static void start(GTask *task, Errand errand, GError *error) {
    g_task_set_task_data(task, g_memdup2(&errand, sizeof errand), errand_free);
    if (error)
        g_task_return_error(task, error);
    else
        g_task_run_in_thread(task, run_in_thread);
    g_object_unref(task);
}

void errand_start(gpointer source, const Recipe *recipe, const char *model, const char *const words[],
                  bool wants_tensor, GCancellable *cancellable, GAsyncReadyCallback done, gpointer data) {
    GError *error = NULL;
    Errand errand = {recipe_tensors_command(recipe, model, words, &error),
                     wants_tensor ? &tensor_delivery : NULL};
    start(g_task_new(source, cancellable, done, data), errand, error);
}

void errand_start_plan(gpointer source, const Recipe *recipe, const char *model, GCancellable *cancellable,
                       GAsyncReadyCallback done, gpointer data) {
    GError *error = NULL;
    Errand errand = {recipe_plan_command(recipe, model, &error), &plan_delivery};
    start(g_task_new(source, cancellable, done, data), errand, error);
}

Answer *errand_finish(GAsyncResult *result, GError **error) {
    return g_task_propagate_pointer(G_TASK(result), error);
}
