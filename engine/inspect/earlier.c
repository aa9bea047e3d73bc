/* A recording is written in place from the start of its job, so it cannot wait, as other files do, until it
 * is complete to replace an earlier one. That one is therefore copied aside. */
#include "inspect/recorder.h"

#include <stdlib.h>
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

/* NULL if memory runs out. */
static char *name_for(Arena *arena, const char *path, Worth worth) {
    if (worth == HOLDS_RUNS)
        return arena_printf(arena, "%s~", path);
    const char *ending = strrchr(path, '.');
    int stem = (int)(same_text(ending, ".weft") ? (size_t)(ending - path) : strlen(path));
    for (unsigned number = 1;; number++) {
        char *name = arena_printf(arena, "%.*s.%u%s", stem, path, number, path + stem);
        if (!name || lstat(name, &(struct stat){0}) != 0)
            return name;
    }
}

static WeftStatus copy_stream(FILE *from, const char *to, WeftError *error) {
    WeftFile *file;
    TRY(weft_file_create(to, &file, error));
    char piece[1 << 14];
    for (size_t size; (size = fread(piece, 1, sizeof piece, from));)
        fwrite(piece, 1, size, weft_file_stream(file));
    return weft_file_close(file, ferror(from) ? error_errno(error, "cannot read it") : WEFT_OK, error);
}

WeftStatus keep_earlier_recording(const char *path, char **kept, WeftError *error) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || !status.st_nlink ||
        !weft_is_event_stream(path))
        return WEFT_OK;
    TRY(weft_file_check(path, error)); /* its job may still be running */
    Worth worth = worth_of(path);
    if (worth == HOLDS_NOTHING)
        return WEFT_OK;
    SCOPED_ARENA(scratch);
    const char *name = name_for(&scratch, path, worth);
    if (!name || !(*kept = strdup(name)))
        return error_no_memory(error, 0);
    FILE *earlier = fopen(path, "rbe");
    WeftStatus copying = earlier ? copy_stream(earlier, name, error) : error_errno(error, "cannot read it");
    if (earlier)
        fclose(earlier);
    return error_context(error, copying, "the earlier recording in %s cannot be kept", path);
}
