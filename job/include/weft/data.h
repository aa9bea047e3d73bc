/* Data sets: samples that are read on demand and in any order, so that they need not fit in memory.
 * This is part of libweft-job. */
#ifndef WEFT_DATA_H
#define WEFT_DATA_H

#include <weft/images.h>
#include <weft/tables.h>
#include <weft/train.h>

/* Where the library says what a user would want to know, a line at a time. Without `say`, it is silent. */
typedef struct {
    void (*say)(void *context, const char *line);
    void *context;
} WeftNotes;

/* A source of samples. An implementation embeds it as its first member. One thread at a time uses it. */
typedef struct WeftDataset {
    size_t count;
    WeftFeed *columns; /* one for each input: its name, type and shape, with one sample; no data is needed */
    size_t n_columns;
    const int *sample_axes; /* by column, as for weft_options_set_sample_axis(). NULL: the first of each */

    /* Reads one column of the listed samples. `to` has the column's type and shape, with `count`
     * samples, and room for that. A column whose samples differ in length declares the longest, and may
     * shorten the other axes of `to` to suit these samples. Strings stay the data set's.
     * `variation` seeds any augmentation; 0 asks for none. */
    WeftStatus (*read)(struct WeftDataset *self, size_t column, const size_t *samples, size_t count,
                       uint64_t variation, WeftTensor *to, WeftError *error);

    /* The rest may be NULL. */
    void (*free)(struct WeftDataset *self);

    /* Hears which samples will be read next, and may start on them. */
    void (*expect)(struct WeftDataset *self, const size_t *samples, size_t count, uint64_t variation);

    /* A number that changes with any sample or label, by which a checkpoint knows its data. It is for data
     * that is slow to read: without it, the columns are read. */
    WeftStatus (*identify)(struct WeftDataset *self, uint64_t *out, WeftError *error);

    /* What the data set itself may hold in memory while it gives batches of `batch`. It may read every file's
     * header, so it is asked only under a memory limit. */
    WeftStatus (*measure)(struct WeftDataset *self, size_t batch, size_t *bytes, WeftError *error);

    /* Stores in the metadata of a model that will learn from it what only opening it has shown. It may
     * replace
     * `*model`, as weft_data_prepare() does. */
    WeftStatus (*describe)(struct WeftDataset *self, WeftModel **model, WeftError *error);

    /* What a sample is called in predictions, under `name_title`. It lasts until the next call. */
    WeftStatus (*name)(struct WeftDataset *self, size_t sample, const char **out, WeftError *error);
    const char *name_title;
} WeftDataset;

/* The loss of a language model. Its targets are the tokens of its data, one place further on. */
#define WEFT_NEXT_TOKEN "next-token"

/* For that loss, which takes text files or tables. The tokenizer is that of WeftTableOptions. */
typedef struct {
    size_t sequence; /* tokens in a sample of a text file (0: 128); the most in a row's (0: 512) */
    const char *prompt, *answer; /* a table's columns. Only the answer counts in the loss */
} WeftTextOptions;

/* Where samples come from, and how they are prepared. Zero is the default of every field. */
typedef struct {
    const char *const *inputs; /* each as the command line's --input */
    size_t n_inputs;
    const char *target; /* the file that a built-in loss compares with, unless the inputs hold that too */

    /* As for weft_options_set_loss(): they say what labels must become. */
    const char *loss, *prediction;

    WeftImageOptions images;
    WeftTableOptions table;

    /* Whole arrays in memory, taken as array files are, before `inputs`. One without a name feeds the next
     * input that needs data; the target's name is weft_model_target_name(). The data set borrows their
     * elements. */
    const WeftFeed *arrays;
    size_t n_arrays;

    WeftTextOptions text;
} WeftData;

typedef enum { WEFT_FOR_RUNNING, WEFT_FOR_JUDGING, WEFT_FOR_TRAINING } WeftPurpose;

/* Stores in the model's metadata how `data` is prepared and what its classes are called, so that what is
 * saved is what was used. Call it before compiling. It may free `*model`, and put a changed one in its place.
 */
WEFT_API WEFT_NODISCARD WeftStatus weft_data_prepare(const WeftData *data, WeftPurpose purpose,
                                                     WeftModel **model, WeftNotes notes, WeftError *error);

/* Opens `data` for the inputs of `program`, which was compiled from the prepared `model`. All three are
 * borrowed for this call only, and `notes` for as long as the data set lasts. The caller owns `*out`. */
WEFT_API WEFT_NODISCARD WeftStatus weft_dataset_open(const WeftData *data, const WeftModel *model,
                                                     const WeftProgram *program, WeftNotes notes,
                                                     WeftDataset **out, WeftError *error);
WEFT_API void weft_dataset_free(WeftDataset *dataset);

#endif
