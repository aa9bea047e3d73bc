/* The flags that look inside `run`, `bench` and `train`. Traces and profiles are made from a recording. */
#include "commands.h"
#include "inspect/profile.h"
#include "inspect/subject.h"
#include "inspect/trace.h"
#include "memory/flags.h"
#include "replicas/ranks.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <weft/debug.h>
#include <weft/dot.h>
#include <weft/train.h>

enum { LEAST_RECORD_LIMIT = 64 << 10 };

/* A trace or a profile reads the whole recording back, so under a memory limit that is kept short. */
enum { LIMITED_RECORDING = 1 << 20, DIGEST_GROWTH = 4 };

static const char *trace_path, *plan_path;
static WeftRecorderOptions recording;
static size_t record_limit;
static bool wants_profile, wants_debug, checks_finite, wants_norm;
static Texts watched;
static WeftDotCheckpoints checkpoints;

static WeftRecorder *recorder;
static ScratchFile scratch;

static char *command_line(void) {
    AUTO_TEXTS words = {0};
    AUTO_FREE char *word = NULL;
    FILE *stream = fopen("/proc/self/cmdline", "re");
    for (size_t room = 0; stream && getdelim(&word, &room, '\0', stream) > 0;)
        texts_add(&words, "%s", words.count ? word : "weft");
    if (stream)
        fclose(stream);
    return texts_join(&words, " ");
}

static bool is_training(void) {
    return same_text(current_command()->name, "train");
}

static bool is_mute(void) {
    return is_follower() || flag_was_given("dry-run");
}

static WeftStatus check_combination(WeftError *error) {
    const struct {
        bool is_lacking;
        const char *message;
    } rules[] = {
        {recording.waits && !recording.socket, "--wait needs --serve"},
        {watched.count && !recording.socket && !recording.file, "--watch needs --record or --serve"},
        {wants_norm && !is_training(), "--gradient-norm is for training"},
        {wants_norm && !recording.socket && !recording.file && !is_mute(),
         "--gradient-norm needs --record or --serve"},
        {flag_was_given("record-limit") && !recording.file, "--record-limit needs --record"},
        {flag_was_given("record-limit") && record_limit < LEAST_RECORD_LIMIT,
         "--record-limit is at least 64K"},
        {checkpoints.folder && !checkpoints.stages, "--dot-dir needs --dot-checks"},
    };
    for (size_t i = 0; i < COUNT(rules); i++)
        if (rules[i].is_lacking)
            return error_set(error, WEFT_INVALID, "%s", rules[i].message);
    return WEFT_OK;
}

/* A recording is written in place, unlike other files, so a slip would destroy what is being read. */
static bool holds_other_data(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0 &&
           !weft_is_event_stream(path);
}

static WeftStatus start_recorder(Session *session, WeftError *error) {
    if (recording.file && holds_other_data(recording.file))
        return error_set(error, WEFT_INVALID, "--record would overwrite %s, which is not a recording",
                         recording.file);
    if (!recording.file && (trace_path || wants_profile)) {
        TRY(scratch_file_open(&scratch, error));
        recording.file = scratch.path;
    }
    if (!recording.file && !recording.socket)
        return WEFT_OK;
    AUTO_FREE char *command = command_line();
    WeftRecorderOptions options = recording;
    options.model = session->path, options.command = command, options.limit_bytes = record_limit;
    if (flag_was_given("memory-limit") && (trace_path || wants_profile)) {
        options.limit_bytes = record_limit ? record_limit : LIMITED_RECORDING;
        memory_reserve(session, DIGEST_GROWTH * options.limit_bytes);
    }
    TRY(weft_recorder_new(&options, &recorder, error));
    weft_options_set_recorder(session->options, recorder);
    if (weft_recorder_earlier_file(recorder))
        say("note: the earlier recording is kept as %s", weft_recorder_earlier_file(recorder));
    for (size_t i = 0; i < watched.count; i++)
        TRY(weft_recorder_watch(recorder, watched.items[i], error));
    if (recording.waits)
        say("waiting for a controller at %s", recording.socket);
    return WEFT_OK;
}

/* One that writes nothing. A rank's runs go to rank 0, and a dry run counts the memory that recording takes.
 */
static WeftStatus start_mute_recorder(Session *session, WeftError *error) {
    if (!recording.file && !recording.socket && !trace_path && !wants_profile && !wants_norm)
        return WEFT_OK;
    TRY(weft_recorder_new(&(WeftRecorderOptions){0}, &recorder, error));
    weft_options_set_recorder(session->options, recorder);
    return WEFT_OK;
}

static WeftStatus configure(Session *session, WeftError *error) {
    TRY(check_combination(error));
    if (wants_debug || watched.count)
        weft_options_set_debug(session->options);
    if (checks_finite && flag_was_given("loss"))
        weft_options_anchor_gradients(session->options, true);
    bool has_norm_anyway = flag_was_given("clip-norm") || flag_was_given("auto-loss-scale");
    if (wants_norm || (has_norm_anyway && (recording.file || recording.socket)))
        weft_options_add_anchor(session->options, WEFT_GRADIENT_NORM);
    if (is_mute())
        return start_mute_recorder(session, error);
    if (checkpoints.stages) {
        checkpoints.folder = checkpoints.folder ? checkpoints.folder : ".";
        TRY(weft_options_set_dot_checkpoints(session->options, &checkpoints, error));
        if (mkdir(checkpoints.folder, 0777) != 0 && errno != EEXIST)
            return error_errno(error, "cannot make the folder %s", checkpoints.folder);
    }
    TRY(start_recorder(session, error));
    if (checks_finite && is_training())
        weft_options_check_finite(session->options);
    return WEFT_OK;
}

static WeftStatus check_watched(Session *session, WeftError *error) {
    const WeftGraph *outer = NULL, *graph = NULL;
    WeftStatus status = watched.count ? weft_model_graph(session->model, &outer, error) : WEFT_OK;
    if (outer)
        status = weft_graph_open_bodies(outer, &graph, error);
    weft_graph_free(outer);
    for (size_t i = 0; status == WEFT_OK && i < watched.count; i++) {
        const char *name = watched.items[i], *prefix = "Gradient___";
        if (weft_graph_find_value(graph,
                                  name + (strncmp(name, prefix, strlen(prefix)) ? 0 : strlen(prefix))) < 0)
            status = error_set(error, WEFT_INVALID, "--watch: the model has no tensor '%s'",
                               name_label(name).text);
    }
    weft_graph_free(graph);
    return status;
}

WeftRecorder *chosen_recorder(void) {
    return recorder;
}

static WeftStatus after_run(Session *session, WeftStatus status, WeftError *error) {
    bool checks_now = status == WEFT_OK && checks_finite;
    return checks_now ? weft_request_check_finite(session->request, error) : status;
}

static WeftStatus digest(Session *session, WeftError *error) {
    History history;
    WeftStatus status = history_read(recording.file, &history, error);
    if (status == WEFT_OK && history.dropped_spans)
        say("note: %zu spans came too fast to record, and are missing", (size_t)history.dropped_spans);
    if (status == WEFT_OK && wants_profile && wants_json)
        json_object_set_new(session->json, "profile", profile_json(&history));
    else if (status == WEFT_OK && wants_profile)
        print_profile(&history);
    if (status == WEFT_OK && trace_path && history.n_recorded)
        status = trace_write(&history, trace_path, error);
    history_free(&history);
    return status;
}

/* A job that failed still leaves its trace, and its own error is the one that is reported. */
static WeftStatus finish(Session *session, WeftStatus status, WeftError *error) {
    if (status == WEFT_OK && plan_path && !is_follower())
        status = weft_request_save_plan(session->request, plan_path, error);
    WeftError *unless_failed = status == WEFT_OK ? error : NULL;
    bool needs_digest = recorder && !is_mute() && (trace_path || wants_profile);
    WeftStatus ending = weft_recorder_finish(recorder, status == WEFT_OK ? NULL : error, unless_failed);
    recorder = NULL;
    if (ending == WEFT_OK && needs_digest)
        ending = digest(session, unless_failed);
    if (scratch.stream)
        fclose(scratch.stream);
    scratch.stream = NULL;
    return status == WEFT_OK ? ending : status;
}

const FlagGroup watch_flags = {
    "Looking inside",
    (const Flag[]){
        {"profile", FLAG_SWITCH, &wants_profile, NULL,
         "time, GFLOP/s and share of each node and operator type"},
        {"trace", FLAG_OUTPUT, &trace_path, "FILE.json", "a timeline for Perfetto"},
        {"check-finite", FLAG_SWITCH, &checks_finite, NULL,
         "exit 1 on a NaN or an infinity, and say where it began"},
        {"record", FLAG_OUTPUT, &recording.file, "FILE", "the event stream, for weft report and weft-gui"},
        {"record-limit", FLAG_SIZE, &record_limit, "SIZE", "of that file (default: 64M)"},
        {"gradient-norm", FLAG_SWITCH, &wants_norm, NULL, "record it too; that is free with --clip-norm"},
        {"save-plan", FLAG_OUTPUT, &plan_path, "FILE", "the plan alone, as a recording without runs"},
        {"serve", FLAG_TEXT, &recording.socket, "SOCKET",
         "serve the event stream, and take a debugger's commands"},
        {"wait", FLAG_SWITCH, &recording.waits, NULL,
         "start paused, until a controller connects and continues"},
        {"debug", FLAG_SWITCH, &wants_debug, NULL, "run the model's nodes unfused, one at a time"},
        {"watch", FLAG_LIST, &watched, "TENSOR",
         "put its statistics in the stream; implies --debug; repeatable"},
        {"dot-checks", FLAG_TEXT, &checkpoints.stages, "STAGES",
         "write these as .dot files: Fwd0,Final or all"},
        {"dot-dir", FLAG_TEXT, &checkpoints.folder, "FOLDER", "for those files (default: .)"},
        {0},
    },
    .configure = configure,
    .start = check_watched,
    .after_run = after_run,
    .finish = finish,
};
