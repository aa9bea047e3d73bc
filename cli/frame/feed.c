/* Feeding a session's request: from files, and with made-up values where a command needs no data. */
#include "frame/overwrites.h"
#include "frame/session.h"
#include "job/data/metadata.h"
#include "job/images/files.h"
#include "job/images/recipe.h"

#include <errno.h>
#include <stdlib.h>
#include <weft/replicas.h>

static Texts inputs, dims;

static const WeftPort *port_with_dim(const WeftModel *model, const char *name, size_t length) {
    const WeftPort *port;
    for (size_t i = 0; (port = weft_model_input(model, i)); i++)
        for (int axis = 0; axis < port->shape.rank; axis++) {
            const char *own = port->dim_names[axis];
            if (own && strlen(own) == length && strncmp(own, name, length) == 0)
                return port;
        }
    return NULL;
}

static void add_once(Texts *texts, const char *text) {
    for (size_t i = 0; i < texts->count; i++)
        if (same_text(texts->items[i], text))
            return;
    texts_add(texts, "%s", text);
}

static WeftStatus refuse_dim(const WeftModel *model, const char *setting, WeftError *error) {
    AUTO_TEXTS names = {0};
    const WeftPort *port;
    for (size_t i = 0; (port = weft_model_input(model, i)); i++)
        for (int axis = 0; axis < port->shape.rank; axis++)
            if (port->dim_names[axis])
                add_once(&names, port->dim_names[axis]);
    AUTO_FREE char *list = texts_join(&names, ", ");
    return error_set(error, WEFT_INVALID, "--dim %s: the model has no free dimension of that name; it has %s",
                     setting, names.count ? list : "no named ones");
}

/* The N of NAME=N, or -1. */
static int64_t size_in(const char *setting) {
    const char *equals = strrchr(setting, '=');
    char *end;
    errno = 0;
    int64_t size = equals ? strtoll(equals + 1, &end, 10) : -1;
    return size >= 0 && end != equals + 1 && !*end && !errno ? size : -1;
}

static WeftStatus configure_inputs(Session *session, WeftError *error) {
    for (size_t i = 0; i < inputs.count; i++)
        texts_add(&session->inputs, "%s", inputs.items[i]);
    for (size_t i = 0; i < dims.count; i++) {
        const char *setting = dims.items[i];
        if (size_in(setting) < 0)
            return error_set(error, WEFT_INVALID, "--dim takes NAME=N, not '%s'", setting);
        if (!port_with_dim(session->model, setting, (size_t)(strrchr(setting, '=') - setting)))
            return refuse_dim(session->model, setting, error);
    }
    return WEFT_OK;
}

void note_idle_dims(void) {
    if (dims.count)
        say("note: the data gives every dimension, so --dim has no effect");
    texts_free(&dims);
}

const FlagGroup input_flags = {
    "Inputs",
    (const Flag[]){
        {"input", FLAG_LIST, &inputs, "DATA",
         "[NAME=]FILE (.npy, .pb, IDX or an image), an .npz keyed by input name, a table (.csv, .tsv, .jsonl), a text (.txt), or a folder of images or of input_0.pb, ...; repeatable",
         'i'},
        {"dim", FLAG_LIST, &dims, "NAME=N", "fixes a free dimension where no data does; repeatable"},
        {0},
    },
    .configure = configure_inputs,
};

/* ---- Data sets ---- */

WeftData session_data(const Session *session, const Texts *files) {
    WeftData data = session->data;
    data.inputs = texts_of(files);
    data.n_inputs = files->count;
    data.loss = flag_argument("loss");
    data.prediction = flag_argument("prediction");
    return data;
}

static WeftStatus spare_companions(const Session *session, WeftError *error) {
    SCOPED_ARENA(scratch);
    static const char *const companions[] = {PROCESSOR_FILE, "tokenizer.json"};
    for (size_t i = 0; i < COUNT(companions); i++) {
        const char *path;
        TRY(find_beside_model(session->model, companions[i], &scratch, &path, error));
        if (path)
            TRY(spare_file(path, error));
    }
    return WEFT_OK;
}

WeftStatus session_job(const Session *session, WeftJobSpec *out, WeftError *error) {
    note_idle_dims();
    WeftData data = session_data(session, &session->inputs);
    *out = (WeftJobSpec){
        .model = session->model,
        .options = session->options,
        .loss = data.loss,
        .prediction = data.prediction,
        .data = data,
        .notes = said_notes,
    };
    return spare_companions(session, error);
}

WeftStatus session_prepare_data(Session *session, WeftPurpose purpose, WeftError *error) {
    TRY(spare_companions(session, error));
    WeftData data = session_data(session, &session->inputs);
    return weft_data_prepare(&data, purpose, &session->model, said_notes, error);
}

WeftStatus session_dataset(const Session *session, const Texts *files, WeftDataset **out, WeftError *error) {
    note_idle_dims();
    WeftData data = session_data(session, files);
    return weft_dataset_open(&data, session->model, session->program, said_notes, out, error);
}

/* ---- Made-up inputs ---- */

int64_t given_dim(const char *name) {
    size_t length = strlen(name);
    for (size_t i = dims.count; i-- > 0;)
        if (strncmp(dims.items[i], name, length) == 0 &&
            strrchr(dims.items[i], '=') == dims.items[i] + length)
            return size_in(dims.items[i]);
    return -1;
}

/* What the data says, or else --dim; -1 if neither does. */
static int64_t size_of_dim(const Session *session, const char *name) {
    const Sources *sources = &session->sources;
    int lead = weft_program_replicas(session->program) > 1;
    for (const Source *source = sources->items; source < sources->items + sources->count; source++)
        for (int axis = 0;
             source->array && axis < MIN(source->port->shape.rank, source->array->shape.rank - lead); axis++)
            if (source->port->dim_names[axis] && same_text(source->port->dim_names[axis], name))
                return source->array->shape.dims[lead + axis];
    return given_dim(name);
}

static WeftShape bind_shape(const Session *session, const WeftPort *port, Texts *guessed) {
    WeftShape shape = port->shape;
    shape.rank = MAX(shape.rank, 0); /* a loss's target, where a scalar stands for every sample */
    for (int axis = 0; axis < shape.rank; axis++) {
        const char *name = port->dim_names[axis];
        if (name)
            shape.dims[axis] = size_of_dim(session, name);
        if (shape.dims[axis] >= 0)
            continue;
        shape.dims[axis] = 1;
        AUTO_FREE char *unnamed = format_text("axis %d of %s", axis, port->name);
        add_once(guessed, name ? name : unnamed);
    }
    unsigned replicas = weft_program_replicas(session->program);
    if (replicas > 1 && shape.rank < WEFT_MAX_RANK) {
        memmove(shape.dims + 1, shape.dims, (size_t)shape.rank++ * sizeof *shape.dims);
        shape.dims[0] = replicas;
    }
    return shape;
}

/* Ones are valid token ids, lengths and counts, and mask nothing out. These may have a single valid value. */
static bool is_safest_at_zero(const char *name) {
    static const char *const words[] = {"type", "segment", "position", "label", "target", "index", "indices"};
    for (size_t i = 0; i < COUNT(words); i++)
        if (strcasestr(name, words[i]))
            return true;
    return false;
}

static WeftStatus make_up_values(const char *name, WeftTensor *tensor, WeftError *error) {
    enum { BLOCK = 1021 };
    size_t count = weft_tensor_elements(tensor), size = weft_type_size(tensor->type);
    tensor->data = allocate(count, size);
    for (size_t i = 0; tensor->type == WEFT_STRING && i < count; i++)
        ((const char **)tensor->data)[i] = "text";
    if (tensor->type == WEFT_STRING || strstr(weft_type_name(tensor->type), "complex"))
        return WEFT_OK;

    bool varies = strstr(weft_type_name(tensor->type), "float") && !strcasestr(name, "mask");
    float block[BLOCK];
    for (int i = 0; i < BLOCK; i++)
        block[i] = varies ? (float)(i * 631 % BLOCK + 1) / (BLOCK + 1) : (float)!is_safest_at_zero(name);
    for (size_t at = 0; at < count; at += BLOCK) {
        WeftShape shape = {1, {(int64_t)MIN(count - at, BLOCK)}};
        TRY(weft_tensor_convert(&(WeftTensor){WEFT_FLOAT32, shape, block},
                                &(WeftTensor){tensor->type, shape, (char *)tensor->data + at * size}, error));
    }
    return WEFT_OK;
}

static WeftStatus make_up(Session *session, Source *source, Feed feed, Texts *guessed, WeftError *error) {
    const WeftPort *port = source->port;
    bool is_models = weft_model_input(session->model, (size_t)(source - session->sources.items));
    if (port->is_sequence || port->type == WEFT_UNDEFINED || (port->shape.rank < 0 && is_models)) {
        session->guessed = true;
        return error_set(error, WEFT_INVALID,
                         "input '%s' is %s, which is too vague to make up: give --input %s=FILE", port->name,
                         port_label(port).text, port->name);
    }
    source->tensor = (WeftTensor){port->type, bind_shape(session, port, guessed)};
    TRY(weft_request_set_input(session->request, port->name, &source->tensor, error)); /* checks its size */
    return feed == FEED_SHAPES ? WEFT_OK : make_up_values(port->name, &source->tensor, error);
}

/* ---- Feeding ---- */

WeftStatus session_set_inputs(Session *session, WeftError *error) {
    for (size_t i = 0; i < session->sources.count; i++) {
        const Source *source = &session->sources.items[i];
        if (source->tensor.type == WEFT_UNDEFINED)
            continue;
        WeftStatus status =
            weft_request_set_input(session->request, source->port->name, &source->tensor, error);
        if (status != WEFT_OK)
            return source->array ? error_context(error, status, "%s", source->array->origin) : status;
    }
    return WEFT_OK;
}

static WeftStatus attach_images(Session *session, const ImageInput *input, WeftError *error) {
    /* A command that has no flags for images only times or draws the model, so any values will do. */
    TRY(settle_recipe(&session->model, input->name, &session->data.images, WEFT_FOR_TRAINING, said_notes,
                      error));
    const WeftPort *port;
    TRY(find_image_port(session->model, input->name, &port, error));
    Source *source = session->sources.items;
    while (!same_text(source->port->name, port->name))
        source++;
    if (source->array)
        return error_set(error, WEFT_INVALID, "input '%s' is given twice: by %s and by %s",
                         source->port->name, source->array->origin, input->path);
    return images_as_array(session->model, port, input->path, said_notes, &source->array, error);
}

/* Images come first, so that a bare FILE goes to an input that they have left. */
static WeftStatus open_sources(Session *session, WeftError *error) {
    AUTO_TEXTS arrays = {0};
    sources_free(&session->sources);
    TRY(sources_open(session->program, &session->sources, error));
    for (size_t i = 0; i < session->inputs.count; i++) {
        ImageInput input;
        if (is_image_input(session->model, session->inputs.items[i], &input))
            TRY(attach_images(session, &input, error));
        else
            texts_add(&arrays, "%s", session->inputs.items[i]);
    }
    return sources_add(&session->sources, texts_of(&arrays), arrays.count, error);
}

WeftStatus session_feed(Session *session, Feed feed, WeftError *error) {
    Sources *sources = &session->sources;
    TRY(open_sources(session, error));
    if (feed == FEED_FILES) {
        TRY(sources_require_all(sources, error));
        note_idle_dims();
    }
    for (Source *source = sources->items; source < sources->items + sources->count; source++)
        if (source->array)
            TRY(source_read(source, session->request, error));

    AUTO_TEXTS guessed = {0};
    for (Source *source = sources->items; source < sources->items + sources->count; source++) {
        if (source->array || source->port->has_default)
            continue;
        if (source->port->is_optional)
            source->tensor = (WeftTensor){WEFT_NOTHING, .data = allocate(1, 1)};
        else
            TRY(make_up(session, source, feed, &guessed, error));
    }
    session->guessed = guessed.count > 0;
    AUTO_FREE char *list = texts_join(&guessed, ", ");
    if (session->guessed)
        say("free dimensions are taken to be 1: %s (set them with --dim NAME=N, or give --input)", list);
    return session_set_inputs(session, error);
}
