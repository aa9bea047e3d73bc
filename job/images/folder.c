/* Images as a data set. With a loss, they come from one folder that has a subfolder for each class. */
#include "base/hash.h"
#include "job/data/kinds.h"
#include "job/data/labels.h"
#include "job/data/metadata.h"
#include "job/data/samples.h"
#include "job/images/decoder.h"
#include "job/images/files.h"
#include "job/images/recipe.h"
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { MOST_DECODERS = 16 };
enum { IMAGE_COLUMN, LABEL_COLUMN, COLUMNS };

/* A batch of images, which threads decode while the model computes. */
typedef struct {
    Arena arena;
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
    Arena arena;
    WeftFeed columns[COLUMNS];
    Recipe recipe;
    bool flips;
    Listing images;
    ARRAY(int64_t) labels;
    Work work;
} Folder;

/* ---- Decoding ---- */

static size_t count_decoders(size_t batch) {
    return MIN(MIN(weft_default_threads(), MOST_DECODERS), batch);
}

static void *decode_share(void *context) {
    Folder *folder = context;
    Work *work = &folder->work;
    size_t size = weft_tensor_bytes(&folder->columns[IMAGE_COLUMN].tensor);
    for (size_t i; !work->has_failed && (i = work->next++) < work->count;) {
        size_t sample = work->samples[i];
        bool is_flipped =
            folder->flips && work->variation && mix_bits(mix_bits(work->variation) + sample) >> 63;
        WeftError error;
        if (read_image(&folder->recipe, folder->images.paths.items[sample], is_flipped,
                       work->pixels + i * size, &error) != WEFT_OK &&
            !atomic_exchange(&work->has_failed, true))
            work->error = error;
    }
    return NULL;
}

static void join_decoders(Work *work) {
    while (work->n_threads)
        pthread_join(work->threads[--work->n_threads], NULL);
}

static void abandon(Work *work) {
    work->next = work->count;
    join_decoders(work);
    arena_free(&work->arena);
    *work = (Work){0};
}

static void start_decoding(WeftDataset *self, const size_t *samples, size_t count, uint64_t variation) {
    Work *work = &((Folder *)self)->work;
    if (!count || (count == work->count && variation == work->variation &&
                   memcmp(samples, work->samples, count * sizeof *samples) == 0))
        return;
    abandon(work);
    work->samples = arena_copy(&work->arena, samples, count * sizeof *samples);
    work->pixels = arena_alloc(&work->arena, count, weft_tensor_bytes(&self->columns[IMAGE_COLUMN].tensor));
    if (!work->samples || !work->pixels) {
        work->has_failed = arena_error(&work->arena, &work->error);
        return;
    }
    work->count = count;
    work->variation = variation;
    while (work->n_threads < count_decoders(count) &&
           pthread_create(&work->threads[work->n_threads], NULL, decode_share, self) == 0)
        work->n_threads++;
}

static WeftStatus read_column(WeftDataset *self, size_t column, const size_t *samples, size_t count,
                              uint64_t variation, WeftTensor *to, WeftError *error) {
    Folder *folder = (Folder *)self;
    for (size_t i = 0; column == LABEL_COLUMN && i < count; i++)
        set_label(to, i, folder->labels.items[samples[i]]);
    if (column == LABEL_COLUMN || count == 0)
        return WEFT_OK;
    start_decoding(self, samples, count, variation);
    join_decoders(&folder->work);
    decode_share(folder); /* all of it, if no thread could start */
    if (folder->work.has_failed)
        return error_copy(error, &folder->work.error);
    memcpy(to->data, folder->work.pixels, count * weft_tensor_bytes(&self->columns[column].tensor));
    return WEFT_OK;
}

static void free_folder(WeftDataset *self) {
    abandon(&((Folder *)self)->work);
    arena_free(&((Folder *)self)->arena);
    free(self);
}

/* ---- What can be known without decoding ---- */

static WeftStatus name_sample(WeftDataset *self, size_t sample, const char **out, WeftError *error) {
    *out = ((Folder *)self)->images.paths.items[sample];
    return WEFT_OK;
}

static WeftStatus measure(WeftDataset *self, size_t batch, size_t *bytes, WeftError *error) {
    const Folder *folder = (Folder *)self;
    TRY(measure_decoding(&folder->images.paths, count_decoders(batch), bytes, error));
    WeftTensor steps = {.type = WEFT_FLOAT64, .shape = recipe_shape(&folder->recipe, count_decoders(batch))};
    *bytes += folder->arena.reserved + batch * sample_bytes(self) +
              weft_tensor_bytes(&steps); /* bytes, then floats */
    return WEFT_OK;
}

/* Of a large file, the size and the middle: a change to a compressed picture moves all that follows it. */
static WeftStatus hash_file(const char *path, Hash *hash, WeftError *error) {
    char middle[16 << 10];
    Bytes *bytes;
    TRY(bytes_open(path, &bytes, error));
    uint64_t size = bytes_size(bytes), taken = MIN(size, sizeof middle);
    WeftStatus status = bytes_read(bytes, (size - taken) / 2, taken, middle, error);
    bytes_free(bytes);
    TRY(status);
    *hash = hash_bytes(hash_word(*hash, size), middle, taken);
    return WEFT_OK;
}

static WeftStatus identify(WeftDataset *self, uint64_t *out, WeftError *error) {
    const Folder *folder = (Folder *)self;
    const Recipe *r = &folder->recipe;
    const double steps[] = {r->resize,  r->stretch[0],    r->stretch[1],   r->filter,       r->height,
                            r->width,   r->floors_margin, r->white,        r->mean[0],      r->mean[1],
                            r->mean[2], r->deviation[0],  r->deviation[1], r->deviation[2], folder->flips};
    Hash hash = hash_bytes((Hash){0}, steps, sizeof steps);
    EACH (label, folder->labels)
        hash = hash_word(hash, (uint64_t)*label);
    EACH (path, folder->images.paths)
        TRY(error_context(error, hash_file(*path, &hash, error), "%s", *path));
    *out = hash.low;
    return WEFT_OK;
}

/* Names every file that does not even begin as an image, so that a long job is not the one to find them. */
static WeftStatus check_images(const Names *paths, WeftNotes notes, WeftError *error) {
    size_t unreadable = 0;
    WeftError fault;
    EACH (path, *paths) {
        if (error_context(&fault, photo_check(*path, &fault), "cannot read the image %s", *path) == WEFT_OK)
            continue;
        if (paths->count == 1)
            return error_copy(error, &fault);
        notes_say(notes, "%s", fault.message);
        unreadable++;
    }
    return unreadable ? error_set(error, WEFT_INVALID, "%zu of the %zu images cannot be read", unreadable,
                                  paths->count)
                      : WEFT_OK;
}

/* ---- Listing ---- */

static WeftStatus add_class(Folder *folder, const char *root, const char *name, const Names *classes,
                            WeftError *error) {
    const char *path = arena_printf(&folder->arena, "%s%s%s", root, has_ending(root, "/") ? "" : "/", name);
    if (!path)
        return arena_error(&folder->arena, error);
    TRY(error_context(error, composed_name(&folder->arena, name, &name, error), "%s", root));
    size_t label = 0;
    while (label < classes->count && !same_text(classes->items[label], name))
        label++;
    if (label == classes->count)
        return error_set(
            error, WEFT_INVALID,
            "%s is not one of the model's classes, which `weft edit --classes N` forgets; it has %s", path,
            names_label(classes->items, classes->count).text);
    TRY(list_images(path, &folder->arena, &folder->images, error));
    if (folder->images.paths.count == folder->labels.count)
        return error_set(error, WEFT_INVALID, "%s has no JPEG, PNG, WebP, BMP or TIFF file", path);
    while (folder->labels.count < folder->images.paths.count)
        if (!ARRAY_PUSH(&folder->arena, &folder->labels, (int64_t)label))
            return arena_error(&folder->arena, error);
    return WEFT_OK;
}

static WeftStatus add_classes(Folder *folder, const WeftModel *model, const char *root, WeftNotes notes,
                              WeftError *error) {
    SCOPED_ARENA(scratch);
    Names subfolders = {0}, classes = {0};
    Listing all = {0};
    TRY(list_subfolders(root, &scratch, &subfolders, error));
    TRY(read_classes(model, &scratch, &classes, error));
    if (!subfolders.count)
        return error_set(error, WEFT_INVALID, "%s needs a subfolder of images for each class", root);
    EACH (name, subfolders)
        TRY(add_class(folder, root, *name, &classes, error));
    if (folder->images.unreadable) /* a loss or an accuracy without it would be that of other data */
        return error_set(error, WEFT_UNSUPPORTED,
                         "%s is in a format that weft does not read: convert it, or move it out",
                         folder->images.unreadable);
    TRY(list_images(root, &scratch, &all, error));
    notes_say(notes, "%s: %zu images in %zu classes", root, folder->labels.count, subfolders.count);
    note_others(root, all.n_others, notes);
    if (all.paths.count > folder->labels.count)
        notes_say(notes, "%s: images in no class are left out: %zu", root,
                  all.paths.count - folder->labels.count);
    return WEFT_OK;
}

static WeftStatus add_unlabelled(Folder *folder, const WeftData *data, const WeftModel *model,
                                 WeftNotes notes, WeftError *error) {
    for (size_t i = 0; i < data->n_inputs; i++) {
        ImageInput input;
        if (!is_image_input(model, data->inputs[i], &input))
            return error_set(error, WEFT_INVALID, "%s cannot be taken in batches with images",
                             data->inputs[i]);
        folder->images.n_others = 0;
        TRY(list_images(input.path, &folder->arena, &folder->images, error));
        note_others(input.path, folder->images.n_others, notes);
    }
    return WEFT_OK;
}

/* ---- The kind ---- */

static bool find_first(const WeftData *data, const WeftModel *model, ImageInput *out) {
    for (size_t i = 0; i < data->n_inputs; i++)
        if (is_image_input(model, data->inputs[i], out))
            return true;
    return false;
}

static bool claims(const WeftData *data, const WeftModel *model) {
    return find_first(data, model, &(ImageInput){0});
}

static WeftStatus prepare(const WeftData *data, WeftPurpose purpose, WeftModel **model, WeftNotes notes,
                          WeftError *error) {
    SCOPED_ARENA(scratch);
    ImageInput input = {.path = ""};
    Names classes = {0};
    find_first(data, *model, &input);
    TRY(settle_recipe(model, input.name, &data->images, purpose, notes, error));
    if (purpose == WEFT_FOR_RUNNING || has_classes(*model))
        return WEFT_OK;
    TRY(list_class_folders(input.path, &scratch, &classes, error));
    return error_context(error, store_classes(&classes, data, model, error), "%s", input.path);
}

static WeftStatus fill_folder(Folder *folder, const WeftData *data, const WeftModel *model,
                              const WeftProgram *program, WeftNotes notes, WeftError *error) {
    ImageInput input = {.path = ""};
    const WeftPort *port, *other;
    find_first(data, model, &input);
    TRY(find_image_port(model, input.name, &port, error));
    TRY(recipe_of(model, port, &folder->recipe, error));
    for (size_t i = 0; (other = weft_model_input(model, i)); i++)
        if (other != port && !other->has_default)
            return error_set(error, WEFT_INVALID, "a folder of images cannot also feed the input '%s'",
                             other->name);
    folder->columns[IMAGE_COLUMN] =
        (WeftFeed){arena_text(&folder->arena, port->name), {port->type, recipe_shape(&folder->recipe, 1)}};
    if (!folder->columns[IMAGE_COLUMN].name)
        return arena_error(&folder->arena, error);
    bool has_labels = weft_program_target_name(program);
    if (data->target || (has_labels && data->n_inputs > 1))
        return error_set(error, WEFT_INVALID,
                         "a folder of images has its own labels, and takes no other data");
    folder->dataset.n_columns = has_labels ? COLUMNS : 1;
    if (!has_labels)
        return add_unlabelled(folder, data, model, notes, error);
    TRY(label_column(data, model, program, &folder->arena, &folder->columns[LABEL_COLUMN], error));
    return add_classes(folder, model, input.path, notes, error);
}

static WeftStatus open_folder(const WeftData *data, const WeftModel *model, const WeftProgram *program,
                              WeftNotes notes, WeftDataset **out, WeftError *error) {
    Folder *folder = calloc(1, sizeof *folder);
    if (!folder)
        return error_no_memory(error, sizeof *folder);
    folder->dataset = (WeftDataset){
        .columns = folder->columns,
        .read = read_column,
        .free = free_folder,
        .expect = start_decoding,
        .identify = identify,
        .measure = measure,
        .name = name_sample,
        .name_title = "path",
    };
    folder->flips = data->images.flips;
    *out = &folder->dataset;
    TRY(fill_folder(folder, data, model, program, notes, error));
    folder->dataset.count = folder->images.paths.count;
    return check_images(&folder->images.paths, notes, error);
}

const DataKind image_data = {.claims = claims, .prepare = prepare, .open = open_folder};
