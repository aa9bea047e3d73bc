#include "predict.h"

#include "job/data/samples.h"
#include "job/images/files.h"
#include "job/images/recipe.h"
#include "memory/flags.h"
#include "train/progress.h"
#include <unistd.h>

typedef struct {
    Session *session;
    bool has_started;
    Progress progress;
} Watcher;

/* The `start` hooks may plan, so they wait for the first inputs. */
static WeftStatus run_batch(void *context, WeftError *error) {
    Watcher *watcher = context;
    if (!watcher->has_started)
        TRY(session_start(watcher->session, error));
    watcher->has_started = true;
    return session_run(watcher->session, error);
}

static WeftStatus show_progress(void *context, size_t done, size_t total, WeftError *error) {
    progress_count(&((Watcher *)context)->progress, done);
    return WEFT_OK;
}

static size_t largest_batch(const Prediction *p) {
    return p->is_fixed ? p->batch : MIN(p->batch, p->dataset->count);
}

static WeftStatus reserve_memory(Session *session, const Prediction *prediction, WeftError *error) {
    WeftDataset *dataset = prediction->dataset;
    size_t batch = largest_batch(prediction), held = 0;
    if (!prediction->stream && !(prediction->spec->output && is_rows_name(prediction->spec->output)) &&
        batch < dataset->count)
        return error_set(
            error, WEFT_INVALID,
            "whole arrays of outputs would grow past any --memory-limit: write a .csv or a .jsonl file");
    if (dataset->measure)
        TRY(dataset->measure(dataset, batch, &held, error));
    memory_reserve(session, held + batch * sample_bytes(dataset));
    return WEFT_OK;
}

/* For the longest samples, and before any is read, since reading may be what passes the limit. */
static WeftStatus plan_batch(Session *session, const Prediction *prediction, WeftError *error) {
    const WeftDataset *dataset = prediction->dataset;
    for (size_t i = 0; i < dataset->n_columns; i++) {
        WeftTensor shape = {.type = dataset->columns[i].tensor.type,
                            .shape = column_shape(dataset, i, largest_batch(prediction))};
        TRY(weft_request_set_input(session->request, dataset->columns[i].name, &shape, error));
    }
    return weft_request_plan(session->request, error);
}

WeftStatus predict_in_session(Session *session, WeftPredictionSpec *spec, Prediction *prediction,
                              WeftError *error) {
    bool recompiles, is_limited = flag_was_given("memory-limit");
    spec->model = session->model;
    spec->options = session->options;
    spec->notes = said_notes;
    prediction->spec = spec;
    TRY(choose_batch(prediction, session->program, &recompiles, error));
    if (is_limited)
        TRY(reserve_memory(session, prediction, error));
    if (recompiles || is_limited)
        TRY(session_compile(session, error));
    if (is_limited)
        TRY(plan_batch(session, prediction, error));
    prediction->program = session->program;
    prediction->request = session->request;
    prediction->run = run_batch;

    Watcher watcher = {.session = session, .progress = progress_start(prediction->dataset->count, 1)};
    watcher.progress.is_terminal &=
        !prediction->stream || !isatty(fileno(prediction->stream)); /* rows would cut the bar */
    spec->on_batch = show_progress;
    spec->context = &watcher;
    catch_interrupts(session->request);
    WeftStatus status = predict_batches(prediction, error);
    progress_clear(&watcher.progress);
    spec->context = NULL;
    return status;
}

WeftStatus reserve_for_images(Session *session, WeftError *error) {
    SCOPED_ARENA(scratch);
    Listing listing = {0};
    ImageInput input = {0};
    for (size_t i = 0; i < session->inputs.count; i++)
        if (is_image_input(session->model, session->inputs.items[i], &input))
            TRY(list_images(input.path, &scratch, &listing, error));
    size_t bytes;
    TRY(measure_decoding(&listing.paths, 1, &bytes, error));
    memory_reserve(session, bytes);
    TRY(session_compile(session, error));

    /* If images are all that the plan needs, a limit is refused before decoding passes it. */
    const WeftPort *port;
    Recipe recipe;
    if (find_image_port(session->model, input.name, &port, NULL) != WEFT_OK ||
        recipe_of(session->model, port, &recipe, NULL) != WEFT_OK)
        return WEFT_OK;
    WeftTensor shape = {.type = port->type,
                        .shape = recipe_shape(&recipe, (size_t)MAX(port->shape.dims[0], 1))};
    TRY(weft_request_set_input(session->request, port->name, &shape, error));
    return weft_request_plan(session->request, error) == WEFT_CHECK_FAILED ? WEFT_CHECK_FAILED : WEFT_OK;
}

/* Whether the input takes such samples, in the batch that it declares. */
static bool takes_samples(const Session *session, const WeftDataset *dataset, size_t index) {
    const WeftFeed *column = &dataset->columns[index];
    WeftTensor batch = column->tensor;
    int axis = column_axis(dataset, index);
    const WeftPort *port;
    for (size_t i = 0; (port = weft_model_input(session->model, i)); i++)
        if (same_text(port->name, column->name) && axis >= 0 && axis < port->shape.rank)
            batch.shape.dims[axis] = MAX(port->shape.dims[axis], 1);
    return weft_request_set_input(session->request, column->name, &batch, NULL) == WEFT_OK;
}

WeftDataset *arrays_as_samples(Session *session) {
    WeftDataset *dataset;
    WeftData data = session_data(session, &session->inputs);
    sources_free(&session->sources);
    bool fits =
        weft_dataset_open(&data, session->model, session->program, (WeftNotes){0}, &dataset, NULL) == WEFT_OK;
    for (size_t i = 0; fits && i < dataset->n_columns; i++)
        fits = takes_samples(session, dataset, i);
    if (fits)
        return dataset;
    weft_dataset_free(dataset);
    return NULL;
}
