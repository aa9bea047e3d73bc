/* A command is one table entry, and so is a group of flags that commands share. */
#pragma once

#include "frame/common.h"
#include <weft/job.h>

/* What a flag's `value` points to. It keeps its initial contents unless the flag is given. */
typedef enum {
    FLAG_SWITCH,  /* bool */
    FLAG_TEXT,    /* const char * */
    FLAG_OUTPUT,  /* const char *: a file to write, refused before any work if it could not be */
    FLAG_MODEL,   /* const char *: the same for a model, which may replace the one that it came from */
    FLAG_LIST,    /* Texts: it may be repeated */
    FLAG_COUNT,   /* int64_t, from 1 to INT32_MAX */
    FLAG_NATURAL, /* int64_t, from 0 */
    FLAG_INTEGER, /* int64_t */
    FLAG_NUMBER,  /* double: finite, and not negative */
    FLAG_SIZE,    /* size_t: 4096, 512M, 1.5G */
} FlagKind;

/* {"threads", FLAG_COUNT, &threads, "N", "workers, the caller included"}. A table ends with {0}. */
typedef struct {
    const char *name;
    FlagKind kind;
    void *value;
    const char *placeholder, *help;
    char letter;                         /* of a short form, if it has one */
    const char *(*choice)(size_t index); /* values, until NULL, that end the help and that bash completes */
} Flag;

typedef struct Session Session;

/* The hooks, all optional, are called for each session of a command that lists the group. */
typedef struct {
    const char *title; /* in --help */
    const Flag *flags;

    /* The model is loaded: set `session->options`, or add to `session->inputs`. */
    WeftStatus (*configure)(Session *session, WeftError *error);

    /* The program and the request exist, and nothing has run. */
    WeftStatus (*start)(Session *session, WeftError *error);

    /* These two get the outcome so far, and return it or a failure of their own. `finish` comes while the
     * request still exists, but also if it never did, or if `configure` or `start` was not reached. */
    WeftStatus (*after_run)(Session *session, WeftStatus status, WeftError *error);
    WeftStatus (*finish)(Session *session, WeftStatus status, WeftError *error);
} FlagGroup;

enum { MOST_GROUPS = 20 };

typedef struct {
    const char *name;
    const char *operands; /* "MODEL", "OLD NEW", "MODEL [OTHER]", "FOLDER...": also how many are needed */
    const char *summary;  /* one line */
    const char *examples; /* lines that end --help */
    const Flag *flags;
    const FlagGroup *groups[MOST_GROUPS];
    WeftStatus (*run)(const Texts *operands, WeftError *error);
} Command;

/* Table 0 is the command's own, and 1 to MOST_GROUPS are those of its groups. NULL for one without flags. */
const Flag *flag_table(const Command *command, size_t index);

/* Its help with its choices, and those alone with `separator` between. For free(). */
char *flag_help(const Flag *flag);
char *flag_choices(const Flag *flag, const char *separator);

/* The whole of main(), for a table that ends with NULL. Returns the exit status. */
int commands_main(const Command *const commands[], int argc, char **argv);

/* The one that is running. */
const Command *current_command(void);
bool flag_was_given(const char *name);
const char *flag_argument(const char *name); /* the first, or NULL */

/* --json: standard output is then one object. */
extern const FlagGroup json_flags;
extern bool wants_json;

/* From now on the signals that ask for an end cancel the request, or stop the job. Ctrl-C again ends the
 * process.
 */
void catch_interrupts(WeftRequest *request);
void stop_on_interrupts(WeftTraining *training);

/* Nothing is cancelled or stopped from now on, so it can be freed. */
void forget_interrupts(void);
