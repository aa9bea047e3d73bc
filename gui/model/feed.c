#include "model/feed.h"

#include "model/recipe.h"
#include <glib/gstdio.h>
#include <signal.h>
#include <sys/prctl.h>

enum { TICK_MS = 15, SLICE_US = 8000, LAST_WORDS_BYTES = 2000 };

struct Feed {
    const FeedListener *listener;
    gpointer context;
    guint timer;
    WeftReader *reader;
    bool has_begun, has_ended, is_cut_short, was_stopped;
    char *failure;
    /* Of a job that was started here. */
    GSubprocess *process;
    bool keeps_work; /* so it is never killed, only asked to stop */
    char *folder, *socket;
    GString *last_words;
};

bool set_weft_error(GError **error, const WeftError *cause) {
    g_autofree char *message = g_utf8_make_valid(cause->message, -1);
    g_set_error_literal(error, G_IO_ERROR,
                        cause->status == WEFT_CANCELLED ? G_IO_ERROR_CANCELLED : G_IO_ERROR_FAILED, message);
    return false;
}

void return_outcome(GTask *task, WeftStatus status, const WeftError *cause) {
    GError *error = NULL;
    if (status == WEFT_OK || set_weft_error(&error, cause))
        g_task_return_boolean(task, TRUE);
    else
        g_task_return_error(task, error);
}

/* A job that saves finishes its step and writes a checkpoint first, even if the window is gone by then. */
static void end_process(Feed *feed) {
    if (feed->keeps_work)
        g_subprocess_send_signal(feed->process, SIGTERM);
    else
        g_subprocess_force_exit(feed->process);
}

static void read_output(Feed *feed) {
    GPollableInputStream *pipe = G_POLLABLE_INPUT_STREAM(g_subprocess_get_stdout_pipe(feed->process));
    char bytes[1 << 16];
    gssize got = g_pollable_input_stream_read_nonblocking(pipe, bytes, sizeof bytes, NULL, NULL);
    if (got <= 0)
        return;
    g_autofree char *text = g_utf8_make_valid(bytes, got);
    g_string_append(feed->last_words, text);
    g_string_erase(feed->last_words, 0, MAX((gssize)feed->last_words->len - LAST_WORDS_BYTES, 0));
    feed->listener->output(feed->context, text);
}

static void read_events(Feed *feed) {
    for (gint64 deadline = g_get_monotonic_time() + SLICE_US;
         !feed->has_ended && g_get_monotonic_time() < deadline;) {
        const WeftEvent *event;
        WeftError error;
        WeftStatus status = weft_reader_next(feed->reader, 0, &event, &error);
        if (status != WEFT_OK && feed->process && !feed->has_begun) {
            /* It gave up before it greeted us, and is about to say why. */
            g_clear_pointer(&feed->reader, weft_reader_free);
            return;
        }
        if (status != WEFT_OK) {
            feed->has_ended = true;
            feed->failure = g_utf8_make_valid(error.message, -1);
            if (feed->process)
                end_process(feed);
        } else if (event->kind == WEFT_EVENT_NONE) {
            return;
        } else if (event->kind == WEFT_EVENT_END) {
            feed->has_ended = true, feed->is_cut_short = event->end.is_cut_short;
            if (event->end.status != WEFT_OK && event->end.status != WEFT_CANCELLED)
                feed->failure = g_utf8_make_valid(event->end.message, -1);
        } else {
            feed->has_begun = true;
            feed->listener->event(feed->context, event);
        }
    }
}

/* The last of weft's messages, each of which begins with its name. */
static char *last_message(const Feed *feed) {
    const char *message = g_strrstr(feed->last_words->str, "weft: ");
    if (message)
        return g_strchomp(g_strdup(message + strlen("weft: ")));
    return g_strdup_printf("The job ended with status %d.", g_subprocess_get_exit_status(feed->process));
}

static char *why_it_failed(const Feed *feed) {
    if (feed->was_stopped)
        return NULL;
    if (feed->process && g_subprocess_get_if_signaled(feed->process) &&
        (feed->is_cut_short || !feed->failure))
        return g_strdup_printf("The job died of signal %d (%s).", g_subprocess_get_term_sig(feed->process),
                               g_strsignal(g_subprocess_get_term_sig(feed->process)));
    if (feed->failure)
        return g_strdup(feed->failure);
    if (feed->process)
        return g_subprocess_get_successful(feed->process) ? NULL : last_message(feed);
    return feed->is_cut_short ? g_strdup("The stream breaks off: the job died, or is still writing.") : NULL;
}

static gboolean tick(gpointer data) {
    Feed *feed = data;
    bool is_alive = feed->process && g_subprocess_get_identifier(feed->process);
    if (feed->process)
        read_output(feed);
    /* Connecting fails until the job listens. */
    if (feed->reader || weft_reader_open(feed->socket, &feed->reader, NULL) == WEFT_OK)
        read_events(feed);
    feed->listener->slice_done(feed->context);
    if (is_alive || (feed->reader && !feed->has_ended))
        return G_SOURCE_CONTINUE;
    g_autofree char *failure = why_it_failed(feed);
    feed->timer = 0;
    feed->listener->end(feed->context, failure);
    return G_SOURCE_REMOVE;
}

static Feed *feed_new(const FeedListener *listener, gpointer context) {
    Feed *feed = g_new(Feed, 1);
    *feed = (Feed){listener, context, g_timeout_add(TICK_MS, tick, feed), .last_words = g_string_new(NULL)};
    return feed;
}

Feed *feed_open(const char *path, const FeedListener *listener, gpointer context, GError **error) {
    Feed *feed = feed_new(listener, context);
    WeftError cause;
    if (weft_reader_open(path, &feed->reader, &cause) != WEFT_OK && !set_weft_error(error, &cause))
        g_clear_pointer(&feed, feed_free);
    return feed;
}

static void end_with_parent(gpointer feed) {
    prctl(PR_SET_PDEATHSIG, ((const Feed *)feed)->keeps_work ? SIGTERM : SIGKILL);
}

static GSubprocess *spawn(GStrv command, Feed *feed, GError **error) {
    g_autofree char *program = path_beside_program(command[0]);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, program);
    g_strv_builder_addv(builder, (const char **)command + 1);
    g_strv_builder_add_many(builder, "--serve", feed->socket, "--wait", NULL);
    g_auto(GStrv) words = g_strv_builder_end(builder);
    g_autoptr(GSubprocessLauncher) launcher =
        g_subprocess_launcher_new(G_SUBPROCESS_FLAGS_STDOUT_PIPE | G_SUBPROCESS_FLAGS_STDERR_MERGE);
    g_subprocess_launcher_set_child_setup(launcher, end_with_parent, feed, NULL);
    return g_subprocess_launcher_spawnv(launcher, (const char *const *)words, error);
}

Feed *feed_start(GStrv command, const FeedListener *listener, gpointer context, GError **error) {
    Feed *feed = feed_new(listener, context);
    if ((feed->folder = g_dir_make_tmp("weft-XXXXXX", error))) {
        feed->socket = g_build_filename(feed->folder, "job", NULL);
        for (GStrv word = command; *word; word++)
            feed->keeps_work |= g_str_has_prefix(*word, "--save") || g_str_has_prefix(*word, "--checkpoint");
        feed->process = spawn(command, feed, error);
    }
    if (!feed->process)
        g_clear_pointer(&feed, feed_free);
    return feed;
}

void feed_free(Feed *feed) {
    g_clear_handle_id(&feed->timer, g_source_remove);
    if (feed->process)
        end_process(feed);
    g_clear_object(&feed->process);
    weft_reader_free(feed->reader);
    if (feed->folder) {
        g_unlink(feed->socket);
        g_rmdir(feed->folder);
    }
    g_free(feed->folder);
    g_free(feed->socket);
    g_free(feed->failure);
    g_string_free(feed->last_words, TRUE);
    g_free(feed);
}

/* A job that does not listen has ended, and its stream is about to say so. */
void feed_send(Feed *feed, const WeftCommand *command) {
    WeftError error;
    if (feed->reader && weft_reader_send(feed->reader, command, &error) != WEFT_OK)
        g_debug("%s", error.message);
}

void feed_stop(Feed *feed) {
    if (feed->process && (feed->was_stopped || !feed->reader))
        end_process(feed);
    feed->was_stopped = true;
    feed_send(feed, &(WeftCommand){WEFT_COMMAND_STOP});
}
