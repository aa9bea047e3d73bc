/* The kinds of data set. A new one is a file and a row in kinds.c; its settings are a field of WeftData. */
#pragma once

#include "job/words.h"

typedef struct {
    /* Whether `data` is of this kind, by the names of its files. */
    bool (*claims)(const WeftData *data, const WeftModel *model);

    /* As weft_data_prepare(); NULL if the model has nothing to remember. */
    WeftStatus (*prepare)(const WeftData *data, WeftPurpose purpose, WeftModel **model, WeftNotes notes,
                          WeftError *error);

    /* As weft_dataset_open(). Once `*out` is set, the caller frees it if this fails. */
    WeftStatus (*open)(const WeftData *data, const WeftModel *model, const WeftProgram *program,
                       WeftNotes notes, WeftDataset **out, WeftError *error);
} DataKind;

extern const DataKind image_data, language_data, table_data;

/* Whether the data can be only a language model's, by its first file's name or by its settings. */
bool is_for_language(const WeftData *data);

/* What no other kind claims. */
extern const DataKind array_data;
