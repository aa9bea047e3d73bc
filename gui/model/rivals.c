#include "model/document.h"

typedef struct {
    char *path;
    Rival *rival;
} Reading;

void rival_free(gpointer rival) {
    history_clear(&((Rival *)rival)->history);
    g_free(((Rival *)rival)->title);
    g_free(rival);
}

static WeftStatus read_losses(const char *path, History *history, WeftError *error) {
    WeftReader *reader = NULL;
    const WeftEvent *event;
    WeftStatus status = weft_reader_open(path, &reader, error);
    while (status == WEFT_OK && (status = weft_reader_next(reader, -1, &event, error)) == WEFT_OK &&
           event->kind != WEFT_EVENT_END)
        if (event->kind == WEFT_EVENT_LOSS)
            history_add(history, event);
    weft_reader_free(reader);
    return status;
}

/* A socket would be read for as long as its job runs. */
static void read_in_thread(GTask *task, gpointer self, gpointer data, GCancellable *unused) {
    Reading *r = data;
    WeftError cause;
    if (!g_file_test(r->path, G_FILE_TEST_IS_REGULAR))
        g_task_return_new_error(task, G_IO_ERROR, G_IO_ERROR_FAILED, "%s is not a file", r->path);
    else
        return_outcome(task, read_losses(r->path, &r->rival->history, &cause), &cause);
}

static void on_read(GObject *source, GAsyncResult *result, gpointer data) {
    WeftDocument *self = WEFT_DOCUMENT(source);
    Reading *r = data;
    g_autoptr(GError) error = NULL;
    self->pending--;
    if (g_task_propagate_boolean(G_TASK(result), &error) && r->rival->history.losses[0]->len) {
        if (self->rivals->len == MOST_RIVALS)
            g_ptr_array_remove_index(self->rivals, 0);
        g_debug("comparing with %s", r->rival->title);
        g_ptr_array_add(self->rivals, r->rival);
        weft_document_announce(self, CHANGED_LOSS);
    } else {
        weft_document_set_problem(self, "That cannot be compared",
                                  error ? error->message : "The recording has no losses.");
        rival_free(r->rival);
    }
    g_free(r->path);
    g_free(r);
}

void weft_document_add_rival(WeftDocument *self, const char *path) {
    Reading *reading = g_new(Reading, 1);
    *reading = (Reading){g_strdup(path), g_new(Rival, 1)};
    reading->rival->title = title_of_path(path);
    history_init(&reading->rival->history);
    g_autoptr(GTask) task = g_task_new(self, NULL, on_read, reading);
    g_task_set_task_data(task, reading, NULL);
    self->pending++;
    g_task_run_in_thread(task, read_in_thread);
}
