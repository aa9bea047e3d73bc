/* Ranks as threads of the test, and models and trainers that run on them. */
#pragma once

#include "support/text_model.h"
#include <weft/replicas.h>

enum { MOST_RANKS = 8 };

/* How replicas are dealt out. */
typedef struct {
    unsigned ranks, local;
} Split;

/* Its messages are not buffered, so ranks that disagree on their order hang. */
typedef struct Cluster Cluster;

Cluster *cluster_new(unsigned ranks);

/* NULL if there is one rank. */
WeftTransport *cluster_transport(Cluster *cluster, unsigned rank);

/* All ranks must succeed, or all fail. Rank 0's failure is left in test_error. */
typedef WeftStatus RankWork(unsigned rank, void *context, WeftError *error);
WeftStatus on_all_ranks(Cluster *cluster, RankWork *work, void *context);

/* With one thread. */
WeftOptions *new_options(void);

/* ---- Running ---- */

typedef struct {
    Split split;
    Cluster *cluster;
    TestRun ranks[MOST_RANKS];
} Runs;

/* Runs once, with row r of `x` as the first input of replica r. Takes over the options, which may be NULL. */
WeftStatus run_split(Runs *runs, Split split, const char *text, WeftOptions *options, WeftTensor x);
void run_again(Runs *runs);

/* A row for each replica of all ranks. It lasts until the test ends. */
WeftTensor output_of(const Runs *runs, const char *name);
void assert_output(const Runs *runs, const char *name, const char *wanted);
void runs_free(Runs *runs);

/* ---- Training ---- */

typedef struct {
    Split split;
    Cluster *cluster;
    WeftTrainer *ranks[MOST_RANKS];
} Trainers;

/* Takes over the options. */
Trainers trainers_new(Split split, const char *text, WeftOptions *options);

/* One update on the input "x". Returns the loss, on which all ranks agree. */
double trainers_step(Trainers *trainers, WeftTensor x);

/* A float32 variable, whole, on which all ranks agree. */
WeftTensor trainers_read(Trainers *trainers, const char *name, WeftShape shape);
void trainers_free(Trainers *trainers);
