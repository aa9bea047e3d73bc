/* Brings an event stream to the main loop: from a recording, from another's job, or from one started here.
 * It reads in short slices and never waits, so a job that is too quick for the window just
 * sends fewer runs. */
#pragma once

#include <gio/gio.h>
#include <weft/events.h>

typedef struct Feed Feed;

typedef struct {
    void (*event)(gpointer context, const WeftEvent *event);
    void (*output)(gpointer context, const char *text); /* what the job prints, as UTF-8 */
    void (*slice_done)(gpointer context);
    /* The last call, which may free the feed. `failure` is NULL if the job succeeded or was stopped. */
    void (*end)(gpointer context, const char *failure);
} FeedListener;

Feed *feed_open(const char *path, const FeedListener *listener, gpointer context, GError **error);

/* Starts the weft beside this program, which waits to be continued. */
Feed *feed_start(GStrv command, const FeedListener *listener, gpointer context, GError **error);

/* Ends a job that was started here. Any other goes on. */
void feed_free(Feed *feed);

void feed_send(Feed *feed, const WeftCommand *command);

/* Asks the job to stop. One that was started here is killed if it cannot be asked, or already has been. */
void feed_stop(Feed *feed);

/* Always false. */
bool set_weft_error(GError **error, const WeftError *cause);

/* Ends a task with TRUE, or with `cause`. */
void return_outcome(GTask *task, WeftStatus status, const WeftError *cause);
