#include "images/folder.h"

#include "images/images.h"
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { MOST_DECODERS = 16 };
enum { IMAGE_COLUMN, LABEL_COLUMN, COLUMNS };

/* A batch of images, which threads decode while the model computes. */
typedef struct {
    size_t *samples, count;
    uint64_t variation;
    char *pixels;
    atomic_size_t next;
    atomic_bool has_failed;
    WeftError error; /* of the thread that set `has_failed` */
    pthread_t threads[MOST_DECODERS];
    unsigned n_threads;
} Work;

typedef struct {
    WeftDataset dataset;
    WeftFeed columns[COLUMNS];
    Recipe recipe;
    Texts paths;
    int64_t *labels;
    Work work;
} Folder;

/* ---- Decoding ---- */

static void *decode_share(void *context) {
    Folder *folder = context;
    Work *work = &folder->work;
    size_t size = weft_tensor_bytes(&folder->columns[IMAGE_COLUMN].tensor);
    for (size_t i; !work->has_failed && (i = work->next++) < work->count;) {
        size_t sample = work->samples[i];
        bool is_flipped =
            flips_images && work->variation && mix_bits(mix_bits(work->variation) + sample) >> 63;
        WeftError error;
        if (read_image(&folder->recipe, folder->paths.items[sample], is_flipped, work->pixels + i * size,
                       &error) != WEFT_OK &&
            !atomic_exchange(&work->has_failed, true))
            work->error = error;
    }
    return NULL;
}

static void join_decoders(Work *work) {
    while (work->n_threads)
        pthread_join(work->threads[--work->n_threads], NULL);
}

/* If no thread starts, whoever reads the batch decodes all of it. */
static void start_decoding(WeftDataset *self, const size_t *samples, size_t count, uint64_t variation) {
    Work *work = &((Folder *)self)->work;
    if (count == work->count && variation == work->variation &&
        (!count || memcmp(samples, work->samples, count * sizeof *samples) == 0))
        return;
    work->next = work->count;
    join_decoders(work);
    *work = (Work){reallocate(work->samples, count, sizeof *samples), count, variation,
                   reallocate(work->pixels, count, weft_tensor_bytes(&self->columns[IMAGE_COLUMN].tensor))};
    memcpy(work->samples, samples, count * sizeof *samples);
    size_t wanted = MIN(MIN(weft_default_threads(), MOST_DECODERS), count);
    while (work->n_threads < wanted &&
           pthread_create(&work->threads[work->n_threads], NULL, decode_share, self) == 0)
        work->n_threads++;
}

static WeftStatus read_column(WeftDataset *self, size_t column, const size_t *samples, size_t count,
                              uint64_t variation, WeftTensor *tensor, WeftError *error) {
    void *to = tensor->data;
    Folder *folder = (Folder *)self;
    for (size_t i = 0; column == LABEL_COLUMN && i < count; i++)
        ((int64_t *)to)[i] = folder->labels[samples[i]];
    if (column == LABEL_COLUMN || count == 0)
        return WEFT_OK;
    start_decoding(self, samples, count, variation);
    decode_share(folder);
    join_decoders(&folder->work);
    if (folder->work.has_failed && error)
        *error = folder->work.error;
    if (folder->work.has_failed)
        return folder->work.error.status;
    memcpy(to, folder->work.pixels, count * weft_tensor_bytes(&self->columns[column].tensor));
    return WEFT_OK;
}

static void free_folder(WeftDataset *self) {
    Folder *folder = (Folder *)self;
    join_decoders(&folder->work);
    for (size_t i = 0; i < COLUMNS; i++)
        free((char *)folder->columns[i].name);
    free(folder->work.samples);
    free(folder->work.pixels);
    free(folder->labels);
    texts_free(&folder->paths);
    free(folder);
}

/* ---- Listing ---- */

static WeftStatus add_class(Folder *folder, const char *root, const char *name, const Texts *classes,
                            size_t *others, WeftError *error) {
    AUTO_FREE char *path = format_text("%s/%s", root, name), *stored = valid_utf8(name);
    size_t label = 0, first = folder->paths.count;
    while (label < classes->count && !same_text(classes->items[label], stored))
        label++;
    AUTO_FREE char *known = label == classes->count ? texts_join(classes, ", ") : NULL;
    if (known)
        return error_set(
            error, WEFT_INVALID,
            "%s is not one of the model's classes, which `weft edit --classes N` forgets; it has %s", path,
            known);
    TRY(list_images(path, &folder->paths, others, error));
    if (folder->paths.count == first)
        return error_set(error, WEFT_INVALID, "%s has no JPEG or PNG file", path);
    folder->labels = reallocate(folder->labels, folder->paths.count, sizeof *folder->labels);
    for (size_t i = first; i < folder->paths.count; i++)
        folder->labels[i] = (int64_t)label;
    return WEFT_OK;
}

static WeftStatus add_classes(Folder *folder, const WeftModel *model, const char *root, WeftError *error) {
    AUTO_TEXTS subfolders = {0}, classes = {0}, all = {0};
    size_t others = 0;
    TRY(list_subfolders(root, &subfolders, error));
    TRY(read_classes(model, &classes, error));
    if (!subfolders.count)
        return error_set(error, WEFT_INVALID, "%s needs a subfolder of images for each class", root);
    for (size_t i = 0; i < subfolders.count; i++)
        TRY(add_class(folder, root, subfolders.items[i], &classes, &others, error));
    TRY(list_images(root, &all, &(size_t){0}, error));
    others += all.count - folder->paths.count;
    say("%s: %zu images in %zu classes", root, folder->paths.count, subfolders.count);
    if (others)
        say("%s: files that are no JPEG or PNG, or in no class, are left out: %zu", root, others);
    return WEFT_OK;
}

static WeftStatus check_inputs(const Session *session, const Recipe *recipe, size_t given, WeftError *error) {
    const WeftPort *port;
    for (size_t i = 0; (port = weft_model_input(session->model, i)); i++)
        if (port != recipe->port && !port->has_default)
            return error_set(error, WEFT_INVALID, "a folder of images cannot also feed the input '%s'",
                             port->name);
    return given == 1 ? WEFT_OK
                      : error_set(error, WEFT_INVALID,
                                  "a folder of images has its own labels, and takes no other data");
}

static WeftType type_of_target(const WeftProgram *program) {
    size_t index = 0;
    while (!same_text(weft_program_input(program, index)->name, weft_program_target_name(program)))
        index++;
    return weft_program_input(program, index)->type;
}

static WeftStatus fill_folder(Folder *folder, const Session *session, const ImageInput *input, size_t given,
                              WeftError *error) {
    const char *target = weft_program_target_name(session->program);
    Recipe *recipe = &folder->recipe;
    TRY(load_decoder(error));
    TRY(recipe_of(session->model, input->name, recipe, error));
    TRY(recipe_check(recipe, error));
    TRY(check_inputs(session, recipe, given, error));
    folder->columns[IMAGE_COLUMN] =
        (WeftFeed){format_text("%s", recipe->port->name), {recipe->port->type, recipe_shape(recipe, 1)}};
    folder->dataset.n_columns = target ? COLUMNS : 1;
    if (!target)
        return list_images(input->path, &folder->paths, &(size_t){0}, error);
    if (type_of_target(session->program) != WEFT_INT64)
        return error_set(error, WEFT_INVALID,
                         "the labels of a folder are classes, so they need --loss cross-entropy");
    folder->columns[LABEL_COLUMN] = (WeftFeed){format_text("%s", target), {WEFT_INT64, {1, {1}}}};
    return add_classes(folder, session->model, input->path, error);
}

WeftStatus session_dataset(const Session *session, const Texts *inputs, WeftDataset **out, WeftError *error) {
    ImageInput input;
    note_idle_dims();
    if (!find_image_input(session->model, inputs, &input))
        return weft_dataset_open(&(WeftData){texts_of(inputs), inputs->count}, session->model,
                                 session->program, said_notes, out, error);
    Folder *folder = allocate(1, sizeof *folder);
    folder->dataset = (WeftDataset){
        .columns = folder->columns, .read = read_column, .free = free_folder, .expect = start_decoding};
    WeftStatus status = fill_folder(folder, session, &input, inputs->count, error);
    if (status == WEFT_OK)
        status = check_images(&folder->paths, error);
    folder->dataset.count = folder->paths.count;
    *out = status == WEFT_OK ? &folder->dataset : NULL;
    if (!*out)
        free_folder(&folder->dataset);
    return status;
}
