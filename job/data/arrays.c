/* The data set that array files make: one for each input, with its samples along any one axis, or none. */
#include "job/data/inputs.h"
#include "job/data/kinds.h"
#include "job/data/samples.h"
#include "job/images/recipe.h"
#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    WeftDataset dataset;
    Arena arena;
    Sources sources;      /* their ports last only while it is opened */
    const Array **arrays; /* by column */
    int *axes;
} Arrays;

/* Texts and .pb files are held whole. */
static WeftStatus measure(WeftDataset *self, size_t batch, size_t *bytes, WeftError *error) {
    *bytes = 0;
    for (size_t i = 0; i < self->n_columns; i++) {
        const Array *array = ((Arrays *)self)->arrays[i];
        *bytes += array->arena.reserved + (array->loaded ? weft_tensor_bytes(array->loaded) : 0);
    }
    return WEFT_OK;
}

/* The array is read as a matrix, with a row for each sample at each place of the axes before theirs. */
static WeftStatus read_rows(WeftDataset *self, size_t column, const size_t *samples, size_t count,
                            uint64_t variation, WeftTensor *to, WeftError *error) {
    Array matrix = *((Arrays *)self)->arrays[column];
    int axis = column_axis(self, column);
    if (axis == WEFT_NO_SAMPLE_AXIS)
        return array_read(&matrix, 0, array_rows(&matrix), to->type, to->data, error);
    size_t places = 1, width = 1;
    for (int other = 0; other < matrix.shape.rank; other++)
        if (other != axis)
            *(other < axis ? &places : &width) *= (size_t)matrix.shape.dims[other];
    matrix.shape = (WeftShape){2, {(int64_t)(places * self->count), (int64_t)width}};
    char *next = to->data;
    for (size_t place = 0; place < places; place++) {
        for (size_t i = 0, run; i < count; i += run, next += run * width * weft_type_size(to->type)) {
            for (run = 1; i + run < count && samples[i + run] == samples[i] + run;)
                run++;
            TRY(array_read(&matrix, (int64_t)(place * self->count + samples[i]), (int64_t)run, to->type, next,
                           error));
        }
    }
    return array_check(((Arrays *)self)->arrays[column], error);
}

/* Bytes on four axes are pixels, which the model gets as they are. What floats were made from is unknown. */
static WeftStatus describe(WeftDataset *self, WeftModel **model, WeftError *error) {
    for (size_t i = 0; i < self->n_columns; i++)
        if (((Arrays *)self)->arrays[i]->type == WEFT_UINT8)
            TRY(settle_raw_recipe(model, self->columns[i].name, &self->columns[i].tensor.shape, error));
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
    WeftFeed column = {arena_text(&arrays->arena, source->port->name), {source_type(source), array->shape}};
    if (!column.name)
        return arena_error(&arrays->arena, error);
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

/* A flag or a size may decide a branch or a shape, so the smallest arrays are read for that. */
static WeftStatus read_small_columns(Arrays *arrays, WeftError *error) {
    enum { MOST_ELEMENTS = 16 };
    for (size_t i = 0; i < arrays->dataset.n_columns; i++) {
        WeftTensor *tensor = &arrays->dataset.columns[i].tensor;
        if (weft_tensor_elements(tensor) > MOST_ELEMENTS)
            continue;
        if (!(tensor->data = arena_alloc(&arrays->arena, 1, weft_tensor_bytes(tensor))))
            return arena_error(&arrays->arena, error);
        TRY(array_read(arrays->arrays[i], 0, array_rows(arrays->arrays[i]), tensor->type, tensor->data,
                       error));
    }
    return WEFT_OK;
}

/* Where the graph allows no choice, the usual one gives the plainest message. */
static WeftStatus take_first_axes(Arrays *arrays, WeftError *error) {
    for (size_t i = 0; i < arrays->dataset.n_columns; i++) {
        const Array *array = arrays->arrays[i], *first = arrays->arrays[0];
        arrays->axes[i] = 0;
        if (array->shape.rank == 0 || array_rows(array) == 0)
            return error_set(error, WEFT_INVALID, "%s has no samples along a first axis", array->origin);
        if (array_rows(array) != array_rows(first))
            return error_set(error, WEFT_INVALID, "%s has %" PRId64 " samples, but %s has %" PRId64,
                             array->origin, array_rows(array), first->origin, array_rows(first));
    }
    return WEFT_OK;
}

static WeftStatus find_samples(Arrays *arrays, const WeftProgram *program, WeftNotes notes,
                               WeftError *error) {
    WeftDataset *dataset = &arrays->dataset;
    if (!(dataset->sample_axes = arrays->axes = ARENA_NEW(&arrays->arena, int, dataset->n_columns)))
        return arena_error(&arrays->arena, error);
    TRY(read_small_columns(arrays, error));
    bool is_empty = !array_rows(arrays->arrays[0]);
    WeftStatus status = is_empty ? WEFT_INVALID
                                 : weft_program_find_sample_axes(program, dataset->columns,
                                                                 dataset->n_columns, arrays->axes, error);
    TRY(status == WEFT_INVALID ? take_first_axes(arrays, error) : status);
    for (size_t i = 0; i < dataset->n_columns; i++) {
        WeftTensor *column = &dataset->columns[i].tensor;
        if (arrays->axes[i] == WEFT_NO_SAMPLE_AXIS)
            continue;
        dataset->count = (size_t)column->shape.dims[arrays->axes[i]];
        column->shape.dims[arrays->axes[i]] = 1;
        column->data = NULL;
    }
    if (!dataset->count)
        notes_say(notes,
                  "the model does not keep the data's rows apart, so all of it is taken as one sample");
    for (size_t i = 0; i < dataset->n_columns && dataset->count; i++) {
        if (arrays->axes[i] > 0)
            notes_say(notes, "the samples of %s lie along its axis %d", arrays->arrays[i]->origin,
                      arrays->axes[i]);
        else if (arrays->axes[i] == WEFT_NO_SAMPLE_AXIS)
            notes_say(notes, "%s serves all samples", arrays->arrays[i]->origin);
    }
    dataset->count = MAX(dataset->count, 1);
    return WEFT_OK;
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
    arrays->dataset =
        (WeftDataset){.read = read_rows, .free = free_arrays, .describe = describe, .measure = measure};
    *out = &arrays->dataset;
    TRY(sources_open(program, &arrays->sources, error));
    TRY(sources_borrow(&arrays->sources, data->arrays, data->n_arrays, error));
    TRY(sources_add(&arrays->sources, data->inputs, data->n_inputs, error));
    if (data->target)
        TRY(add_target(arrays, weft_program_target_name(program), data->target, error));
    TRY(add_columns(arrays, program, error));
    return find_samples(arrays, program, notes, error);
}

const DataKind array_data = {.open = open_arrays};
