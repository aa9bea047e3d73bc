/* Recorded jobs for tests, in a folder of their own. */
#pragma once

#include "support/text_model.h"
#include <pthread.h>
#include <weft/debug.h>
#include <weft/events.h>

/* y = Sqrt(Exp(x) - w), where Exp is the node "grow", Sub is "shift" and Sqrt is "root". */
#define THREE_NODES                                                                                          \
    "input x f32[4]; weight w f32[4] = 1 1 1 1\n"                                                            \
    "a = Exp(x) name=\"grow\"; b = Sub(a, w) name=\"shift\"; y = Sqrt(b) name=\"root\"; output y"

typedef struct {
    WeftRecorder *recorder;
    TestRun run;
    WeftTensor input;
    pthread_t thread;
    int runs;
    WeftError outcome;
} Job;

/* Compiles `model`, whose input is x, for recording. */
void job_open(Job *job, const char *model, const char *input, bool is_debug, WeftRecorderOptions recording);
void job_run(Job *job, int runs);
void job_close(Job *job);

/* job_run() and job_close() on a thread of their own. */
void job_start(Job *job, int runs);
WeftStatus job_wait(Job *job);

/* Skips to the next event of that kind, which must come. */
const WeftEvent *next_event(WeftReader *reader, WeftEventKind kind);
