#include "inspect/jobs.h"

#include "cli/shell.h"

void job_open(Job *job, const char *model, const char *input, bool is_debug, WeftRecorderOptions recording) {
    enter_test_folder();
    *job = (Job){.input = text_tensor(input)};
    WeftOptions *options;
    WeftModel *loaded = text_model("%s", model);
    MUST(weft_options_new(&options, &test_error));
    MUST(weft_recorder_new(&recording, &job->recorder, &test_error));
    weft_options_set_recorder(options, job->recorder);
    weft_options_set_threads(options, 2);
    if (is_debug)
        weft_options_set_debug(options);
    MUST(weft_compile(loaded, options, &job->run.program, &test_error));
    MUST(weft_request_new(job->run.program, &job->run.request, &test_error));
    MUST(weft_request_set_input(job->run.request, "x", &job->input, &test_error));
    weft_options_free(options);
    weft_model_free(loaded);
}

void job_run(Job *job, int runs) {
    for (int i = 0; i < runs && job->outcome.status == WEFT_OK; i++)
        job->outcome.status = weft_request_run(job->run.request, &job->outcome);
}

void job_close(Job *job) {
    MUST(weft_recorder_finish(job->recorder, job->outcome.status ? &job->outcome : NULL, &test_error));
    test_run_free(&job->run);
}

static void *run_and_close(void *job) {
    job_run(job, ((Job *)job)->runs);
    job_close(job);
    return NULL;
}

void job_start(Job *job, int runs) {
    job->runs = runs;
    ck_assert_int_eq(pthread_create(&job->thread, NULL, run_and_close, job), 0);
}

WeftStatus job_wait(Job *job) {
    pthread_join(job->thread, NULL);
    return job->outcome.status;
}

const WeftEvent *next_event(WeftReader *reader, WeftEventKind kind) {
    for (const WeftEvent *event;;) {
        MUST(weft_reader_next(reader, -1, &event, &test_error));
        if (event->kind == kind)
            return event;
        ck_assert_msg(event->kind != WEFT_EVENT_END, "the stream ended without an event of kind %d", kind);
    }
}
