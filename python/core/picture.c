/* Snapshots of a model, a plan and a run, and their pictures. */
#include "core.h"

#include "base/array.h"
#include "base/clock.h"
#include <weft/dot.h>

static const char SCENE[] = "weft.scene";

typedef struct {
    const WeftGraph *plan;
    const WeftSpan *spans;
    size_t count;
} Timing;

/* What a picture is of. It never changes once Python has it. */
typedef struct {
    Arena arena;
    const WeftGraph *graph;
    ARRAY(Timing) timings; /* of one run */
    uint64_t run_ns;
} Scene;

static void forget_timings(Scene *scene) {
    EACH (timing, scene->timings)
        weft_graph_free(timing->plan);
    arena_free(&scene->arena);
    *scene = (Scene){.graph = scene->graph};
}

static void release_scene(void *pointer) {
    Scene *scene = pointer;
    forget_timings(scene);
    weft_graph_free(scene->graph);
    free(scene);
}

/* Takes over `scene`, and gives (its capsule, the bytes of its arena, the seconds of its run). */
static PyObject *scene_object(WeftStatus status, Scene *scene, const WeftError *error) {
    Scene *own = malloc(sizeof *own);
    if (!own) {
        forget_timings(scene);
        weft_graph_free(scene->graph);
        return PyErr_NoMemory();
    }
    *own = *scene;
    OWNED *capsule = wrap(own, SCENE, release_scene);
    if (!capsule || !succeeded(status, error))
        return NULL;
    return Py_BuildValue("(OKd)", capsule, (unsigned long long)own->graph->arena_bytes,
                         (double)own->run_ns * 1e-9);
}

/* Takes over `graph`. */
static WeftStatus show_bodies(const WeftGraph *graph, Scene *scene, WeftError *error) {
    WeftStatus status = weft_graph_open_bodies(graph, &scene->graph, error);
    weft_graph_free(graph);
    return status;
}

/* ---- A model ---- */

static WeftStatus look_at_model(const WeftModel *model, Scene *scene, WeftError *error) {
    const WeftGraph *graph;
    WeftError obstacle; /* which the picture shows at its node */
    TRY(weft_model_shaped_graph(model, NULL, 0, &graph, &obstacle, error));
    return show_bodies(graph, scene, error);
}

static PyObject *model_scene(PyObject *self, PyObject *capsule) {
    WeftModel *model;
    Scene scene = {0};
    WeftError error;
    WeftStatus status;
    if (!parse_model(capsule, &model))
        return NULL;
    WITHOUT_GIL(status = look_at_model(model, &scene, &error));
    return scene_object(status, &scene, &error);
}

/* ---- A plan, or a run. Each has a program of its own, so that recording costs a session nothing. ---- */

typedef struct {
    WeftRecorder *recorder;
    WeftProgram *program;
    WeftRequest *request;
} Rehearsal;

static WeftStatus begin(Rehearsal *r, const WeftModel *model, WeftOptions *options, const char *recording,
                        WeftError *error) {
    if (recording) {
        TRY(weft_recorder_new(&(WeftRecorderOptions){.file = recording}, &r->recorder, error));
        weft_options_set_recorder(options, r->recorder);
    }
    TRY(weft_compile(model, options, &r->program, error));
    return weft_request_new(r->program, &r->request, error);
}

/* The first run finds the caches cold, and a recording leaves out runs that follow each other quickly. */
static WeftStatus perform(const Rehearsal *r, const char *stage, Scene *scene, WeftError *error) {
    enum { MEASURING_NS = 300 * 1000 * 1000 };
    if (r->recorder) {
        TRY(weft_request_run(r->request, error));
        uint64_t end_ns = clock_ns() + MEASURING_NS;
        do
            TRY(weft_request_run(r->request, error));
        while (clock_ns() < end_ns);
    }
    const WeftGraph *graph;
    TRY(weft_request_graph(r->request, stage, &graph, error));
    return show_bodies(graph, scene, error);
}

static WeftStatus take_event(Scene *run, Scene *scene, const WeftEvent *event, WeftError *error) {
    if (event->kind == WEFT_EVENT_SPANS) {
        Timing timing = {event->graph,
                         arena_copy(&run->arena, event->spans, event->n_spans * sizeof(WeftSpan)),
                         event->n_spans};
        if (!timing.spans || !ARRAY_PUSH(&run->arena, &run->timings, timing))
            return arena_error(&run->arena, error);
        weft_graph_retain(event->graph);
    }
    if (event->kind != WEFT_EVENT_RUN_END)
        return WEFT_OK;
    run->run_ns += event->run.end_ns - event->run.start_ns;
    if (event->run.continues)
        return WEFT_OK;
    run->graph = scene->graph;
    if (!scene->run_ns || run->run_ns < scene->run_ns)
        SWAP(*run, *scene);
    forget_timings(run);
    return WEFT_OK;
}

/* The quickest, which was the least disturbed. */
static WeftStatus read_best_run(const char *recording, Scene *scene, WeftError *error) {
    WeftReader *reader;
    const WeftEvent *event;
    Scene run = {0};
    uint64_t index = 0;
    WeftStatus status;
    TRY(weft_reader_open(recording, &reader, error));
    while ((status = weft_reader_next(reader, -1, &event, error)) == WEFT_OK &&
           event->kind != WEFT_EVENT_END) {
        if (event->run.index != index)
            forget_timings(&run);
        index = event->run.index;
        if ((status = take_event(&run, scene, event, error)) != WEFT_OK)
            break;
    }
    forget_timings(&run);
    weft_reader_free(reader);
    return status;
}

static WeftStatus end(Rehearsal *r, WeftStatus status, const char *recording, Scene *scene,
                      WeftError *error) {
    weft_request_free(r->request);
    weft_program_free(r->program);
    if (!r->recorder)
        return status;
    WeftStatus ending = weft_recorder_finish(r->recorder, NULL, status == WEFT_OK ? error : NULL);
    TRY(status);
    TRY(ending);
    return read_best_run(recording, scene, error);
}

/* With a file to record in, it also runs the model. */
static PyObject *request_scene(PyObject *self, PyObject *args) {
    SCOPED_LOAN(loan);
    WeftModel *model;
    PyObject *settings, *feed, *file;
    const char *stage, *recording;
    if (!PyArg_ParseTuple(args, "O&OO!sO", parse_model, &model, &settings, &PyDict_Type, &feed, &stage,
                          &file) ||
        !borrow_text(&loan, file, &recording))
        return NULL;
    OWNED_OPTIONS *options = options_from(settings);
    if (!options)
        return NULL;
    Rehearsal rehearsal = {0};
    Scene scene = {0};
    WeftError error;
    WeftStatus status;
    WITHOUT_GIL(status = begin(&rehearsal, model, options, recording, &error));
    if (status == WEFT_OK &&
        !feed_request(&loan, rehearsal.program, rehearsal.request, feed, &(bool){false})) {
        end(&rehearsal, WEFT_INVALID, recording, &scene, NULL);
        return NULL;
    }
    WITHOUT_GIL({
        status = status == WEFT_OK ? perform(&rehearsal, stage, &scene, &error) : status;
        status = end(&rehearsal, status, recording, &scene, &error);
    });
    return scene_object(status, &scene, &error);
}

/* ---- Drawing ---- */

typedef struct {
    WeftPictureStyle style;
    bool has_depth;
    int depth;
    const char *const *expanded;
    size_t n_expanded;
    const char *format;
} Wish;

static WeftStatus arrange(WeftView *view, const Scene *scene, const Wish *wish, WeftError *error) {
    EACH (timing, scene->timings)
        TRY(weft_view_add_spans(view, timing->plan, timing->spans, timing->count, 1, error));
    if (wish->has_depth)
        weft_view_fold_to_depth(view, wish->depth);
    for (size_t i = 0; i < wish->n_expanded; i++)
        if (!weft_view_expand(view, wish->expanded[i]))
            return error_set(error, WEFT_INVALID, "there is no group '%.200s' to expand", wish->expanded[i]);
    return WEFT_OK;
}

static WeftStatus render(const Scene *scene, const Wish *wish, char **bytes, size_t *size, WeftError *error) {
    WeftView *view;
    WeftPicture *picture = NULL;
    TRY(weft_view_new(scene->graph, NULL, &view, error));
    WeftStatus status = arrange(view, scene, wish, error);
    if (status == WEFT_OK)
        status = weft_picture_new(view, &wish->style, &picture, error);
    if (status == WEFT_OK)
        status = weft_picture_render(picture, wish->format, bytes, size, error);
    weft_picture_free(picture);
    weft_view_free(view);
    return status;
}

static PyObject *draw(PyObject *self, PyObject *args) {
    SCOPED_LOAN(loan);
    PyObject *capsule, *expanded;
    Wish wish = {0};
    int colouring, has_depth, is_dark, is_sideways;
    const Scene *scene;
    if (!PyArg_ParseTuple(args, "OszipiOpp", &capsule, &wish.format, &wish.style.title, &colouring,
                          &has_depth, &wish.depth, &expanded, &is_dark, &is_sideways) ||
        !(scene = PyCapsule_GetPointer(capsule, SCENE)) ||
        !borrow_texts(&loan, expanded, &wish.expanded, &wish.n_expanded))
        return NULL;
    wish.has_depth = has_depth;
    wish.style.colouring = (WeftColouring)colouring;
    wish.style.is_dark = is_dark;
    wish.style.is_sideways = is_sideways;
    char *bytes = NULL;
    size_t size = 0;
    WeftError error;
    WeftStatus status;
    WITHOUT_GIL(status = render(scene, &wish, &bytes, &size, &error));
    PyObject *copy = succeeded(status, &error) ? PyBytes_FromStringAndSize(bytes, (Py_ssize_t)size) : NULL;
    free(bytes);
    return copy;
}

PyMethodDef picture_methods[] = {
    {"model_scene", model_scene, METH_O},
    {"request_scene", request_scene, METH_VARARGS},
    {"draw", draw, METH_VARARGS},
    {0},
};
