/* Everything that a window knows of one model, recording or job. Views read its fields, change them through
 * these functions, and follow its signal "changed", which carries a mask of Change. It needs no display. */
#pragma once

#include "model/errand.h"
#include "model/feed.h"
#include "model/history.h"
#include "model/kinship.h"
#include "model/recipe.h"
#include <weft/dot.h>

typedef enum {
    CHANGED_STAGES = 1 << 0,
    CHANGED_GRAPH = 1 << 1, /* the stage that is shown, or the one that it is compared with */
    CHANGED_SELECTION = 1 << 2,
    CHANGED_TENSOR = 1 << 3,
    CHANGED_JOB = 1 << 4, /* its state, its breakpoints, or the problem */
    CHANGED_RUN = 1 << 5, /* the run that is shown, its plan or its spans */
    CHANGED_PROFILE = 1 << 6,
    CHANGED_PLAYHEAD = 1 << 7,
    CHANGED_LOSS = 1 << 8,
    CHANGED_LOG = 1 << 9,
    CHANGED_VALUES = 1 << 10,
    CHANGED_NUMBERS = 1 << 11,
    CHANGED_TRIAL = 1 << 12,
    CHANGED_ALL = (1 << 13) - 1,
} Change;

typedef enum { JOB_NONE, JOB_STARTING, JOB_RUNNING, JOB_PAUSED, JOB_DONE, JOB_STOPPED, JOB_FAILED } JobState;

typedef enum { TINT_BY_OPERATOR, TINT_BY_ROLE, TINT_BY_REPLICA } SpanTint;

/* A node, a value or a group, of any stage. */
typedef struct {
    const WeftGraph *graph; /* NULL if nothing is selected */
    int node, value;        /* either may be -1 */
    char *group;            /* the path of a group */
    bool is_module;         /* that group is all of one, and no more */
    GArray *nodes;          /* the node, the value's producer, or the group's members */
    /* For each node of the document's graph and of its plan, whether it stands for any of `nodes`. */
    bool *in_graph, *in_plan;
} Selection;

/* The contents of the tensor that the selection is about; with nothing selected, after a run, of the first
 * output. */
typedef struct {
    const WeftGraph *graph;
    int value;          /* -1 if there is nothing to show */
    const char *source; /* "in the file" */
    char *problem;      /* NULL if `summary` holds */
    WeftSummary summary;
    bool is_awaited;
} Contents;

/* Something that the model is run again for. */
typedef struct {
    char *subject;         /* what was asked for; NULL if nothing */
    GCancellable *running; /* until there is an answer or a problem */
    Answer *answer;
    char *problem;
} Question;

/* Planning the recipe's job without running it. */
typedef struct {
    GCancellable *running;
    bool is_outdated; /* the recipe has changed since that began */
    char *problem;    /* why there is no such plan, or NULL */
} Trial;

/* The losses of another recording, to draw beside the job's own. */
typedef struct {
    char *title;
    History history;
} Rival;

enum { MOST_RIVALS = 4 };

#define WEFT_TYPE_DOCUMENT weft_document_get_type()
G_DECLARE_FINAL_TYPE(WeftDocument, weft_document, WEFT, DOCUMENT, GObject)

struct _WeftDocument {
    GObject parent_instance;
    char *path, *title;
    WeftModel *model;              /* NULL for a recording or another's job */
    char *problem_title, *problem; /* or NULL */
    unsigned changes;              /* not yet announced */
    int pending;                   /* threads at work for it */
    bool is_closed;

    GStrv dims;            /* "batch=8": what the stages are compiled for until a job brings its own */
    unsigned stages_asked; /* tells a late compilation from the wanted one */
    GPtrArray *stages;
    const WeftGraph *graph, *before; /* either may be NULL */
    char *wanted_stage;              /* NULL leaves the choice to the document */
    bool marks_changes;

    Selection selection;
    Contents contents;
    unsigned contents_asked; /* tells a late answer from the wanted one */
    GHashTable *watched;     /* the latest WeftSummary of each name that the stream brought */

    Question values;   /* all of one tensor, by its name */
    Question numbers;  /* the statistics of every tensor: against a second model, "bf16", or "" for nothing */
    bool shows_values; /* so they are computed even before a run */

    Recipe recipe;
    Trial trial;
    Feed *feed;
    JobState state;
    bool is_recording, starts_paused, stops_on_nan, is_stopping;
    bool debugs_one_run; /* `weft bench` repeats it a few times, which must not pause again */
    char *command;
    GString *log;
    GHashTable *breakpoints; /* names of nodes */
    WeftPauseEvent pause;

    History history;
    GPtrArray *rivals;
    Run *run;              /* the one that is shown, or NULL */
    const WeftGraph *plan; /* that run's, or else the stage "planned", or NULL */
    Kinship *plan_to_graph;
    Profile *profile;
    bool follows_job; /* newer runs replace it */
    gint64 run_seen_at, run_shown_at, profiled_at;
    double playhead_ns; /* negative: none */
    SpanTint tint;
};

/* ---- document.c ---- */

/* Opens a model, a recording or a job's socket. `recipe` may be NULL; its free dimensions hold for viewing
 * too. */
void weft_document_open_async(const char *path, const Recipe *recipe, GAsyncReadyCallback done,
                              gpointer data);
WeftDocument *weft_document_open_finish(GAsyncResult *result, GError **error);

/* Ends its job, and tells the views nothing more. Threads may keep the document a little longer. */
void weft_document_close(WeftDocument *self);

/* What a document of that file is called. */
char *title_of_path(const char *path);

/* Calls `follow(view, changes)` now, and after each change for as long as `view` lives. */
void weft_document_follow(WeftDocument *self, GCallback follow, gpointer view);

/* Derives what follows from `changes` and those that have gathered, and emits them. */
void weft_document_announce(WeftDocument *self, unsigned changes);

/* Shows the latest stage up to that one, now and whenever there are new stages. */
void weft_document_show_stage(WeftDocument *self, const char *stage);
void weft_document_mark_changes(WeftDocument *self, bool marks_changes);

/* Fixes a free dimension, or with a negative `size` frees it, for viewing and for the next job. The last job,
 * which must have ended, is forgotten. */
void weft_document_set_dimension(WeftDocument *self, const char *name, int64_t size);

/* Takes `dims` from the recipe. */
void weft_document_read_dims(WeftDocument *self);

/* NULL for both clears it. */
void weft_document_set_problem(WeftDocument *self, const char *title, const char *problem);

/* ---- selection.c ---- */

/* A `graph` of NULL selects nothing. */
void weft_document_select(WeftDocument *self, const WeftGraph *graph, int node, int value);
void weft_document_select_group(WeftDocument *self, const WeftGraph *graph, const char *path, GArray *nodes);

/* A node or else a tensor of the shown graph. False if there is none. */
bool weft_document_select_named(WeftDocument *self, const char *name);

/* Asks for the selection's contents, with the values from element `first` on. */
void weft_document_read_contents(WeftDocument *self, uint64_t first);
void weft_document_take_tensor(WeftDocument *self, const WeftTensorEvent *tensor);
void weft_document_mark_selection(WeftDocument *self);

/* ---- questions.c. The answers last until the inputs change. ---- */

void weft_document_ask_values(WeftDocument *self, const char *tensor);
void weft_document_ask_numbers(WeftDocument *self, const char *against);
void weft_document_forget_answers(WeftDocument *self);

/* Gives a view the numbers that have been answered. */
WeftStatus weft_document_give_numbers(const WeftDocument *self, WeftView *view, WeftColouring colouring,
                                      WeftError *error);

/* Writes the tensor of `values` as .npy. Finish it with errand_finish(). */
void weft_document_save_values(WeftDocument *self, const char *path, GAsyncReadyCallback done, gpointer data);

/* "on made-up inputs" */
const char *weft_document_basis(const WeftDocument *self);

/* ---- trial.c ---- */

/* Plans the recipe's job, and shows that plan in place of any run. No job may be under way. */
void weft_document_try_plan(WeftDocument *self);
void weft_document_forget_trial(WeftDocument *self);

/* "Needs 180 MiB · recomputes 12 nodes · about 9% more work" */
char *weft_document_plan_cost(const WeftDocument *self);

/* ---- rivals.c ---- */

/* Reads a recording in the background, and adds it. Beyond MOST_RIVALS, the oldest goes. */
void weft_document_add_rival(WeftDocument *self, const char *path);
void rival_free(gpointer rival);

/* ---- job.c ---- */

bool weft_document_attach(WeftDocument *self, GError **error);

void weft_document_forget_job(WeftDocument *self);

/* The runs go, since they are of another plan. The losses stay. */
void weft_document_show_plan(WeftDocument *self, const WeftGraph *plan);

/* Whether the next job runs the nodes unfused, since it may have to pause after one of them. */
bool weft_document_debugs(const WeftDocument *self);
void weft_document_start(WeftDocument *self, bool starts_paused);
void weft_document_command(WeftDocument *self, WeftCommandKind kind);
void weft_document_toggle_breakpoint(WeftDocument *self, const char *node);
void weft_document_stop_on_nan(WeftDocument *self, bool stops);

/* Moves to an earlier (-1) or later (1) run. Past the latest, it follows the job again. */
void weft_document_turn_run(WeftDocument *self, int direction);

/* Moves to the first run that is still kept of that step of training, or of a later one. */
void weft_document_show_step(WeftDocument *self, double step);
void weft_document_set_playhead(WeftDocument *self, double ns);

/* The time of the shown run that views should depict; negative when they should show it whole. */
double weft_document_moment(const WeftDocument *self);

/* "Paused after conv1", "Training · step 20 · loss 0.31" */
char *weft_document_status(const WeftDocument *self);
