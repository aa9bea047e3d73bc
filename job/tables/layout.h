/* Which columns a model takes, and how. As for images, its metadata has the last word: options and the first
 * table only change that. */
#pragma once

#include "job/tables/numbers.h"

typedef struct {
    Names features, targets, texts;
    double *mean, *deviation; /* one for each feature, or NULL */
    bool has_texts_apart;     /* the two go through the model one by one, for a loss of pairs */
    size_t max_tokens;
    const char *vocabulary; /* tells tokenizers apart */
} Layout;

/* Empty if the model has none. */
WeftStatus load_layout(const WeftModel *model, Arena *arena, Layout *out, WeftError *error);
WeftStatus store_layout(const Layout *layout, WeftModel **model, WeftError *error);

/* Opens a table whose header should have the layout's columns. */
WeftStatus open_for_layout(const char *path, const WeftModel *model, const Layout *layout,
                           const WeftTableOptions *options, Table *table, WeftError *error);

/* Where `names` lie in the table. */
WeftStatus find_columns(const Table *table, const Names *names, Arena *arena, size_t **out, WeftError *error);

/* ---- Inputs ---- */

typedef enum {
    FED_BY_DEFAULT,  /* its initializer */
    FED_BY_FEATURES, /* side by side */
    FED_BY_NAME,     /* the one column that is called as it is */
    FED_BY_TOKENS,
    FED_BY_MASK,
    FED_BY_TYPES,
    FED_BY_POSITIONS,
} Feeding;

/* Once the layout has its texts. FED_BY_NAME needs a model with several inputs, and a column in `table`. */
Feeding feeding_of(const WeftModel *model, const WeftPort *port, const Layout *layout, const Table *table);

/* Of one sample; -1 if that is free. */
int64_t row_elements(const WeftPort *port);

/* ---- prepare.c: as weft_data_prepare() ---- */

WeftStatus prepare_tables(const WeftData *data, WeftPurpose purpose, WeftModel **model, WeftNotes notes,
                          WeftError *error);

/* Whether the target is one column that names classes, and not numbers. */
bool has_labels(const WeftData *data, const Layout *layout);
