/* The data set that array files make: one for each input, with a row for each sample. */
#include "job/data/inputs.h"
#include "job/data/kinds.h"
#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    WeftDataset dataset;
    Arena arena;
    Sources sources;      /* their ports last only while it is opened */
    const Array **arrays; /* by column */
} Arrays;

static WeftStatus read_rows(WeftDataset *self, size_t column, const size_t *samples, size_t count,
                            uint64_t variation, WeftTensor *to, WeftError *error) {
    const WeftTensor *row = &self->columns[column].tensor;
    for (size_t i = 0, run; i < count; i += run) {
        for (run = 1; i + run < count && samples[i + run] == samples[i] + run;)
            run++;
        TRY(array_read(((Arrays *)self)->arrays[column], (int64_t)samples[i], (int64_t)run, row->type,
                       (char *)to->data + i * weft_tensor_bytes(row), error));
    }
    return WEFT_OK;
}

static void free_arrays(WeftDataset *self) {
    sources_free(&((Arrays *)self)->sources);
    arena_free(&((Arrays *)self)->arena);
    free(self);
}

static WeftStatus add_column(Arrays *arrays, Source *source, WeftError *error) {
    WeftDataset *dataset = &arrays->dataset;
    Array *array = source->array;
    array_fit_rows(array, source->port);
    if (array->shape.rank == 0 || array_rows(array) == 0)
        return error_set(error, WEFT_INVALID, "%s has no samples along a first axis", array->origin);
    if (dataset->n_columns && (size_t)array_rows(array) != dataset->count)
        return error_set(error, WEFT_INVALID, "%s has %" PRId64 " samples, but %s has %zu", array->origin,
                         array_rows(array), arrays->arrays[0]->origin, dataset->count);
    WeftFeed column = {arena_text(&arrays->arena, source->port->name), {source_type(source), array->shape}};
    if (!column.name)
        return arena_error(&arrays->arena, error);
    column.tensor.shape.dims[0] = 1;
    dataset->count = (size_t)array_rows(array);
    arrays->arrays[dataset->n_columns] = array;
    dataset->columns[dataset->n_columns++] = column;
    return WEFT_OK;
}

static WeftStatus add_columns(Arrays *arrays, const WeftProgram *program, WeftError *error) {
    const char *target = weft_program_target_name(program);
    arrays->arrays = ARENA_NEW(&arrays->arena, const Array *, arrays->sources.count);
    arrays->dataset.columns = ARENA_NEW(&arrays->arena, WeftFeed, arrays->sources.count);
    if (!arrays->arrays || !arrays->dataset.columns)
        return arena_error(&arrays->arena, error);
    for (size_t i = 0; i < arrays->sources.count; i++) {
        Source *source = &arrays->sources.items[i];
        const char *name = source->port->name;
        if (source->array)
            TRY(add_column(arrays, source, error));
        else if (target && same_text(name, target))
            return error_set(error, WEFT_INVALID, "the loss needs a target: give a FILE, or FILE.npz:KEY");
        else if (!source->port->has_default && !same_text(name, WEFT_SHARE_INPUT) &&
                 !same_text(name, WEFT_DIVISORS_INPUT))
            return error_set(error, WEFT_INVALID, "no data is given for the input '%s', which is %s",
                             name_label(name).text, port_label(source->port).text);
    }
    return arrays->dataset.n_columns
               ? WEFT_OK
               : error_set(error, WEFT_INVALID, "the model has no input to take samples");
}

static WeftStatus add_target(Arrays *arrays, const char *name, const char *path, WeftError *error) {
    if (!name)
        return error_set(error, WEFT_INVALID, "%s is given as a target, but this loss takes none", path);
    const char *input = arena_printf(&arrays->arena, "%s=%s", name, path);
    return input ? sources_add(&arrays->sources, &input, 1, error) : arena_error(&arrays->arena, error);
}

static WeftStatus open_arrays(const WeftData *data, const WeftModel *model, const WeftProgram *program,
                              WeftNotes notes, WeftDataset **out, WeftError *error) {
    Arrays *arrays = calloc(1, sizeof *arrays);
    if (!arrays)
        return error_no_memory(error, sizeof *arrays);
    arrays->dataset = (WeftDataset){.read = read_rows, .free = free_arrays};
    *out = &arrays->dataset;
    TRY(sources_open(program, &arrays->sources, error));
    TRY(sources_add(&arrays->sources, data->inputs, data->n_inputs, error));
    if (data->target)
        TRY(add_target(arrays, weft_program_target_name(program), data->target, error));
    return add_columns(arrays, program, error);
}

const DataKind array_data = {.open = open_arrays};
