#include "frame/session.h"

#include "frame/overwrites.h"
#include "job/language/decoder.h"

/* NULL past the last. */
static const FlagGroup *group_at(size_t index) {
    return index < COUNT(current_command()->groups) ? current_command()->groups[index] : NULL;
}

/* ---- Custom operators ---- */

static Texts libraries;

#define OPERATORS_FLAG                                                                                       \
    {                                                                                                        \
        "operators", FLAG_LIST, &libraries, "LIBRARY.so",                                                    \
            "custom operators; its code runs with your rights; repeatable"                                   \
    }

const FlagGroup operator_flags = {"Custom operators", (const Flag[]){OPERATORS_FLAG, {0}}};

static WeftStatus options_with_operators(WeftOptions **out, WeftError *error) {
    TRY(weft_options_new(out, error));
    for (size_t i = 0; i < libraries.count; i++)
        weft_options_load_operators(*out, libraries.items[i]);
    return WEFT_OK;
}

WeftStatus open_model(const char *path, WeftModel **out, WeftError *error) {
    WeftModel *plain;
    WeftOptions *options = NULL;
    *out = NULL;
    SCOPED_ARENA(scratch);
    if (is_folder(path))
        TRY(decoder_visit_files(path, spare_file, error));
    TRY(decoder_find_model(&scratch, path, &path, error));
    TRY(weft_model_load(path, &plain, error));
    WeftStatus status = spare_model(plain, path, error);
    if (status == WEFT_OK)
        status = options_with_operators(&options, error);
    if (status == WEFT_OK)
        status = weft_model_with_operators(plain, options, out, error);
    weft_options_free(options);
    weft_model_free(plain);
    return status;
}

/* ---- How to compile ---- */

static int64_t threads, seed;
static const char *passes = "all", *isa, *precision;

static WeftStatus configure_compiling(Session *session, WeftError *error) {
    if (!same_text(passes, "all") && !same_text(passes, "none"))
        return error_set(error, WEFT_INVALID, "--passes takes all or none, not '%s'", passes);
    weft_options_set_optimize(session->options, same_text(passes, "all"));
    weft_options_set_seed(session->options, session->seed);
    if (threads)
        weft_options_set_threads(session->options, (unsigned)threads);
    if (precision)
        weft_options_set_precision(session->options, precision);
    if (isa)
        weft_options_set_instruction_set(session->options, isa);
    return WEFT_OK;
}

const FlagGroup compile_flags = {
    "Compiling",
    (const Flag[]){
        {"threads", FLAG_COUNT, &threads, "N", "workers, the caller included (default: the usable CPUs)"},
        {"passes", FLAG_TEXT, &passes, "all|none", "none: no optional rewrite and no fusion"},
        {"isa", FLAG_TEXT, &isa, "NAME", "baseline, avx2 or avx512 (default: the CPU's best)"},
        {"precision", FLAG_TEXT, &precision, "f32|bf16",
         "bf16: round the factors of products to bfloat16; sums stay float32"},
        {"seed", FLAG_NATURAL, &seed, "N", "for all that is random (default: 0)"},
        OPERATORS_FLAG,
        {0},
    },
    .configure = configure_compiling,
};

int64_t chosen_threads(void) {
    return threads;
}

/* ---- The steps ---- */

WeftStatus session_load(Session *session, const char *path, WeftError *error) {
    *session = (Session){path, .seed = (uint64_t)seed, .json = json_object()};
    TRY(open_model(path, &session->model, error));
    const WeftModelSummary *summary = weft_model_summary(session->model);
    for (size_t i = 0; i < summary->n_notes; i++)
        say("note: %s", summary->notes[i]);
    return session_configure(session, error);
}

WeftStatus session_configure(Session *session, WeftError *error) {
    weft_options_free(session->options);
    TRY(options_with_operators(&session->options, error));
    for (size_t i = 0; group_at(i); i++)
        if (group_at(i)->configure)
            TRY(group_at(i)->configure(session, error));
    return WEFT_OK;
}

WeftStatus session_compile(Session *session, WeftError *error) {
    weft_request_free(session->request);
    weft_program_free(session->program);
    session->request = NULL;
    session->program = NULL;
    TRY(error_context(error, weft_compile(session->model, session->options, &session->program, error), "%s",
                      session->path));
    return weft_request_new(session->program, &session->request, error);
}

WeftStatus session_start(Session *session, WeftError *error) {
    for (size_t i = 0; group_at(i); i++)
        if (group_at(i)->start)
            TRY(group_at(i)->start(session, error));
    return WEFT_OK;
}

WeftStatus session_open(Session *session, const char *path, Feed feed, WeftError *error) {
    TRY(session_load(session, path, error));
    TRY(session_compile(session, error));
    TRY(session_feed(session, feed, error));
    return session_start(session, error);
}

WeftStatus session_run(Session *session, WeftError *error) {
    return session_ran(session, weft_request_run(session->request, error), error);
}

WeftStatus session_ran(Session *session, WeftStatus status, WeftError *error) {
    for (size_t i = 0; group_at(i); i++)
        if (group_at(i)->after_run)
            status = group_at(i)->after_run(session, status, error);
    return status;
}

WeftStatus session_close(Session *session, WeftStatus status, WeftError *error) {
    forget_interrupts();
    for (size_t i = 0; group_at(i); i++)
        if (group_at(i)->finish)
            status = group_at(i)->finish(session, status, error);
    if (wants_json && json_object_size(session->json))
        print_json(stdout, json_incref(session->json));
    json_decref(session->json);
    if (session->training) {
        weft_training_free(session->training);
    } else if (!session->borrows_request) {
        weft_request_free(session->request);
        weft_program_free(session->program);
    }
    sources_free(&session->sources);
    weft_options_free(session->options);
    weft_model_free(session->model);
    texts_free(&session->inputs);
    return status;
}
