/* A recording is written in place from the start of its job, so it cannot wait, as other files do, until it
 * is complete to replace an earlier one. That one is therefore copied aside. */
#include "inspect/recorder.h"

#include <sys/stat.h>
#include <weft/file.h>

typedef enum { HOLDS_NOTHING, HOLDS_RUNS, HOLDS_TRAINING } Worth;

/* One that cannot be read may be of a later version, so it gets the benefit of the doubt. */
static Worth worth_of(const char *path) {
    WeftReader *reader;
    const WeftEvent *event;
    Worth worth = HOLDS_NOTHING;
    WeftStatus status = weft_reader_open(path, &reader, NULL);
    while (status == WEFT_OK && worth != HOLDS_TRAINING &&
           (status = weft_reader_next(reader, -1, &event, NULL)) == WEFT_OK && event->kind != WEFT_EVENT_END)
        worth = event->kind == WEFT_EVENT_LOSS      ? HOLDS_TRAINING
                : event->kind == WEFT_EVENT_RUN_END ? HOLDS_RUNS
                                                    : worth;
    weft_reader_free(reader);
    return status == WEFT_OK ? worth : HOLDS_TRAINING;
}

WeftStatus keep_earlier_recording(const char *path, char **kept, WeftError *error) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || !status.st_nlink ||
        !weft_is_event_stream(path))
        return WEFT_OK;
    Worth worth = worth_of(path);
    return worth == HOLDS_NOTHING ? WEFT_OK
                                  : weft_file_copy_aside(path, worth == HOLDS_TRAINING, kept, error);
}
