#include "inspect/subject.h"

WeftStatus scratch_file_open(ScratchFile *file, WeftError *error) {
    if (!(file->stream = tmpfile()))
        return error_errno(error, "cannot make a temporary file");
    snprintf(file->path, sizeof file->path, "/proc/self/fd/%d", fileno(file->stream));
    return WEFT_OK;
}

static WeftStatus run_recorded(Session *session, const char *path, double seconds, const char *file,
                               WeftRecorder **recorder, WeftError *error) {
    TRY(session_load(session, path, error));
    TRY(weft_recorder_new(&(WeftRecorderOptions){file, .model = path}, recorder, error));
    weft_options_set_recorder(session->options, *recorder);
    TRY(session_compile(session, error));
    TRY(session_feed(session, FEED_MADE_UP, error));
    TRY(session_start(session, error));
    TRY(session_run(session, error));
    double began = now_ms();
    do
        TRY(session_run(session, error));
    while (now_ms() - began < seconds * 1e3);
    return WEFT_OK;
}

WeftStatus history_of(const char *path, double seconds, History *out, WeftError *error) {
    if (weft_is_event_stream(path))
        return history_read(path, out, error);
    *out = (History){0};
    ScratchFile file;
    TRY(scratch_file_open(&file, error));
    Session session;
    WeftRecorder *recorder = NULL;
    WeftStatus status =
        session_close(&session, run_recorded(&session, path, seconds, file.path, &recorder, error), error);
    WeftStatus ending = weft_recorder_finish(recorder, NULL, status == WEFT_OK ? error : NULL);
    if (status == WEFT_OK)
        status = ending == WEFT_OK ? history_read(file.path, out, error) : ending;
    fclose(file.stream);
    return status;
}

WeftStatus check_model_flags(const Texts *paths, WeftError *error) {
    for (size_t i = 0; i < paths->count; i++)
        if (!weft_is_event_stream(paths->items[i]))
            return WEFT_OK;
    const Command *command = current_command();
    const char *given = flag_was_given("seconds") ? "seconds" : NULL;
    for (size_t i = 0; i < COUNT(command->groups) && command->groups[i]; i++)
        for (const Flag *flag = command->groups[i]->flags; flag->name; flag++)
            given = flag_was_given(flag->name) ? flag->name : given;
    return given ? error_set(error, WEFT_INVALID, "--%s is for a model, and %s is a recording", given,
                             paths->items[0])
                 : WEFT_OK;
}
