/* The data set that array files make: one for each input, with a row for each sample. */
#include "train/dataset.h"
#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    Dataset dataset;
    Sources sources;
    const Array **arrays; /* by column */
} Arrays;

static WeftStatus read_rows(Dataset *self, size_t column, const size_t *samples, size_t count,
                            uint64_t variation, void *to, WeftError *error) {
    const WeftTensor *row = &self->columns[column].tensor;
    for (size_t i = 0, run; i < count; i += run) {
        for (run = 1; i + run < count && samples[i + run] == samples[i] + run;)
            run++;
        TRY(array_read(((Arrays *)self)->arrays[column], (int64_t)samples[i], (int64_t)run, row->type,
                       (char *)to + i * weft_tensor_bytes(row), error));
    }
    return WEFT_OK;
}

static void free_arrays(Dataset *self) {
    for (size_t i = 0; i < self->n_columns; i++)
        free((char *)self->columns[i].name);
    sources_free(&((Arrays *)self)->sources);
    free(((Arrays *)self)->arrays);
    free(self->columns);
    free(self);
}

static WeftStatus add_column(Arrays *arrays, Source *source, WeftError *error) {
    Dataset *dataset = &arrays->dataset;
    Array *array = source->array;
    array_fit_rows(array, source->port);
    if (array->shape.rank == 0 || array_rows(array) == 0)
        return error_set(error, WEFT_INVALID, "%s has no samples along a first axis", array->origin);
    if (dataset->n_columns && (size_t)array_rows(array) != dataset->count)
        return error_set(error, WEFT_INVALID, "%s has %" PRId64 " samples, but %s has %zu", array->origin,
                         array_rows(array), arrays->arrays[0]->origin, dataset->count);
    WeftFeed column = {format_text("%s", source->port->name), {source_type(source), array->shape}};
    column.tensor.shape.dims[0] = 1;
    dataset->count = (size_t)array_rows(array);
    arrays->arrays[dataset->n_columns] = array;
    dataset->columns[dataset->n_columns++] = column;
    return WEFT_OK;
}

static WeftStatus add_columns(Arrays *arrays, const WeftProgram *program, WeftError *error) {
    const char *target = weft_program_target_name(program);
    arrays->arrays = allocate(arrays->sources.count, sizeof *arrays->arrays);
    arrays->dataset.columns = allocate(arrays->sources.count, sizeof *arrays->dataset.columns);
    for (size_t i = 0; i < arrays->sources.count; i++) {
        Source *source = &arrays->sources.items[i];
        const char *name = source->port->name;
        if (source->array)
            TRY(add_column(arrays, source, error));
        else if (target && same_text(name, target))
            return error_set(error, WEFT_INVALID, "the loss needs a target: give a FILE, or FILE.npz:KEY");
        else if (!source->port->has_default && !same_text(name, WEFT_SHARE_INPUT))
            return error_set(error, WEFT_INVALID, "no data is given for the input '%s', which is %s",
                             name_label(name).text, port_label(source->port).text);
    }
    return arrays->dataset.n_columns
               ? WEFT_OK
               : error_set(error, WEFT_INVALID, "the model has no input to take samples");
}

WeftStatus dataset_open(const WeftProgram *program, const Texts *inputs, Dataset **out, WeftError *error) {
    Arrays *arrays = allocate(1, sizeof *arrays);
    arrays->dataset = (Dataset){.read = read_rows, .free = free_arrays};
    WeftStatus status = sources_open(program, inputs, &arrays->sources, error);
    if (status == WEFT_OK)
        status = add_columns(arrays, program, error);
    if (status != WEFT_OK)
        free_arrays(&arrays->dataset);
    *out = status == WEFT_OK ? &arrays->dataset : NULL;
    return status;
}
