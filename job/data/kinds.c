#include "job/data/kinds.h"

/* The first that claims the data gets it. */
static const DataKind *const kinds[] = {
    &language_data,
    &table_data,
    &image_data,
    &array_data,
};

static const DataKind *kind_of(const WeftData *data, const WeftModel *model) {
    const DataKind *const *kind = kinds;
    while (*kind != &array_data && !(*kind)->claims(data, model))
        kind++;
    return *kind;
}

WeftStatus weft_data_prepare(const WeftData *data, WeftPurpose purpose, WeftModel **model, WeftNotes notes,
                             WeftError *error) {
    const DataKind *kind = kind_of(data, *model);
    return kind->prepare ? kind->prepare(data, purpose, model, notes, error) : WEFT_OK;
}

WeftStatus weft_dataset_open(const WeftData *data, const WeftModel *model, const WeftProgram *program,
                             WeftNotes notes, WeftDataset **out, WeftError *error) {
    *out = NULL;
    if (data->n_arrays && kind_of(data, model) != &array_data)
        return error_set(error, WEFT_INVALID, "arrays in memory cannot be mixed with tables or images");
    WeftStatus status = kind_of(data, model)->open(data, model, program, notes, out, error);
    if (status != WEFT_OK) {
        weft_dataset_free(*out);
        *out = NULL;
    }
    return status;
}

void weft_dataset_free(WeftDataset *dataset) {
    if (dataset && dataset->free)
        dataset->free(dataset);
}
