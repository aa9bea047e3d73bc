/* A model on its way from file to results, under the flags of the current command.
 *
 *     Session session;
 *     WeftStatus status = session_open(&session, path, FEED_MADE_UP, error);
 *     if (status == WEFT_OK)
 *         status = session_run(&session, error);
 *     return session_close(&session, status, error);
 */
#pragma once

#include "frame/command.h"
#include "frame/report.h"
#include "job/data/inputs.h"
#include <weft/job.h>

extern const FlagGroup input_flags;    /* --input, --dim */
extern const FlagGroup compile_flags;  /* --threads, --passes, --isa, --seed, --operators */
extern const FlagGroup operator_flags; /* the last of those alone */

/* Loads a model from its file or folder, with the operators that the flags name. No output may overwrite its
 * weights, or the settings in that folder. */
WeftStatus open_model(const char *path, WeftModel **out, WeftError *error);

/* What --threads says; 0 if it is not given. */
int64_t chosen_threads(void);

/* What --dim says of a free dimension; -1 if nothing. */
int64_t given_dim(const char *name);

/* For a command whose inputs all come from files: says, once, if --dim was given. */
void note_idle_dims(void);

/* What becomes of an input for which no file is given. */
typedef enum {
    FEED_FILES,   /* it is refused */
    FEED_MADE_UP, /* it gets harmless values; free dimensions are as --dim says, or else 1 */
    FEED_SHAPES,  /* the same shape without data: enough for weft_request_plan() */
} Feed;

struct Session {
    const char *path;
    WeftModel *model;
    WeftOptions *options;
    WeftProgram *program;
    WeftRequest *request;
    WeftTraining *training; /* if it is set, the program and the request are its own */
    bool borrows_request;   /* so they are if this is set: the command frees them */
    uint64_t seed;
    Texts inputs;    /* as given to --input */
    WeftData data;   /* how they are prepared; session_data() adds the files */
    Sources sources; /* one for each input of the program, once it is fed */
    bool guessed;    /* a free dimension was taken to be 1 */
    json_t *json;    /* the object that --json prints; hooks may add to it */
};

/* All the steps below. Whatever happens, session_close() must follow. */
WeftStatus session_open(Session *session, const char *path, Feed feed, WeftError *error);

/* Loads the model and makes the options: `configure` hooks. */
WeftStatus session_load(Session *session, const char *path, WeftError *error);

/* What the flags say about data, for these `files`. */
WeftData session_data(const Session *session, const Texts *files);

/* weft_data_prepare() for the session's own inputs, before compiling; and weft_dataset_open(), after it. */
WeftStatus session_prepare_data(Session *session, WeftPurpose purpose, WeftError *error);
WeftStatus session_dataset(const Session *session, const Texts *files, WeftDataset **out, WeftError *error);

/* Makes the options anew, for one more program. */
WeftStatus session_configure(Session *session, WeftError *error);

/* Makes the program and the request, in place of any earlier ones. */
WeftStatus session_compile(Session *session, WeftError *error);

/* Or else describes a job on the session's model, options and inputs, for libweft-job to carry out. */
WeftStatus session_job(const Session *session, WeftJobSpec *out, WeftError *error);

/* Reads `session->inputs` whole, and sets the request's inputs. */
WeftStatus session_feed(Session *session, Feed feed, WeftError *error);

/* Hands the tensors of `session->sources` to the request, as session_feed() has done once. */
WeftStatus session_set_inputs(Session *session, WeftError *error);

/* `start` hooks. */
WeftStatus session_start(Session *session, WeftError *error);

/* One run, and then the `after_run` hooks. */
WeftStatus session_run(Session *session, WeftError *error);

/* Only those hooks, for a run that has ended with `status`. */
WeftStatus session_ran(Session *session, WeftStatus status, WeftError *error);

/* `finish` hooks; then prints `session->json`, if it is wanted and not empty, and frees everything. Returns
 * `status` or a hook's failure. */
WeftStatus session_close(Session *session, WeftStatus status, WeftError *error);
