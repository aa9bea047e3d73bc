/* The time of a frame while panning a huge graph and a huge timeline. */
#include "draw/chart.h"
#include "draw/graph.h"
#include "gui/fixture.h"

#include <stdio.h>
#include <time.h>

enum {
    WIDTH = 1440,
    HEIGHT = 900,
    FRAMES = 60,
    PIXELS_A_FRAME = 30,
    COLUMNS = 25,
    ROWS = 200,
    SPANS = 1000000,
    WORKERS = 8
};

typedef void FramePainter(const Canvas *canvas, gpointer subject, double zoom, double position);

static double cpu_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* GTK builds a frame by recording, and rasterises it afterwards. */
static void measure(const char *what, FramePainter *paint, gpointer subject, double zoom) {
    cairo_surface_t *image = cairo_image_surface_create(CAIRO_FORMAT_RGB24, WIDTH, HEIGHT);
    double building = 0, worst = 0, rasterising = 0;
    for (int frame = -1; frame < FRAMES; frame++) {
        cairo_surface_t *recording =
            cairo_recording_surface_create(CAIRO_CONTENT_COLOR, &(cairo_rectangle_t){0, 0, WIDTH, HEIGHT});
        cairo_t *recorder = cairo_create(recording), *cr = cairo_create(image);
        double began = cpu_ms();
        g_auto(Canvas) canvas = canvas_begin(recorder, WIDTH, HEIGHT, false);
        paint(&canvas, subject, zoom, (frame + 1.0) / FRAMES);
        double built = cpu_ms();
        cairo_set_source_surface(cr, recording, 0, 0);
        cairo_paint(cr);
        if (frame >= 0) /* the first also loads the fonts */
            building += built - began, worst = MAX(worst, built - began), rasterising += cpu_ms() - built;
        cairo_destroy(cr);
        cairo_destroy(recorder);
        cairo_surface_destroy(recording);
    }
    printf("%-8s zoom %-6g build %5.2f ms (worst %5.2f), rasterise %5.2f ms\n", what, zoom, building / FRAMES,
           worst, rasterising / FRAMES);
    cairo_surface_destroy(image);
}

static void paint_graph(const Canvas *canvas, gpointer drawing, double zoom, double position) {
    const WeftPicture *picture = ((Drawing *)drawing)->sheet->picture;
    double travel = MIN(FRAMES * PIXELS_A_FRAME / zoom, picture->height / 4);
    WeftPoint middle = {picture->width / 2, picture->height / 2 + (position - 0.5) * travel};
    draw_graph(canvas, drawing, camera_centred((Camera){.zoom = zoom}, middle, (WeftPoint){WIDTH, HEIGHT}));
}

static void paint_timeline(const Canvas *canvas, gpointer document, double zoom, double position) {
    double length = timeline_chart.extent(document).to;
    Plot plot = plot_of(&timeline_chart, document, (Range){position * length, (position + 1 / zoom) * length},
                        WIDTH, HEIGHT);
    draw_plot(canvas, &plot);
}

static Run *made_up_run(const WeftGraph *plan) {
    Run *run = run_new(plan, &(WeftRunEvent){.threads = WORKERS});
    uint64_t seed = 1;
    for (unsigned worker = 0; worker < WORKERS; worker++)
        for (uint64_t i = 0, ns = 0; i < SPANS / WORKERS; i++) {
            WeftSpan span = {.task = i * plan->n_tasks / (SPANS / WORKERS),
                             .n_tiles = 1,
                             .worker = worker,
                             .stolen = i % 16 == 0,
                             .start_ns = ns};
            span.end_ns = ns += 500 + test_random_below(&seed, 4000);
            run_add_spans(run, &span, 1);
        }
    return run;
}

/* Chains side by side, so that boxes fill the canvas. */
static WeftDocument *open_wide_model(void) {
    g_autoptr(GString) text = g_string_new("input x f32[8,8]; weight w f32[8,8]\n");
    for (int n = 0; n < COLUMNS * ROWS; n++) {
        g_autofree char *above = n % ROWS ? g_strdup_printf("t%d", n - 1) : g_strdup("x");
        g_string_append_printf(text, n % 2 ? "t%d = Tanh(%s)" : "t%d = MatMul(%s, w)", n, above);
        g_string_append_printf(text, n % ROWS < ROWS - 1 ? " name=\"node%d\"\n" : "; output t%d\n", n);
    }
    write_model("wide.onnx", text->str);
    return open_document("wide.onnx");
}

TEST(frames) {
    g_autoptr(WeftDocument) document = open_wide_model();
    g_autoptr(WeftScene) scene = laid_out_scene(document);
    weft_scene_fold_all(scene, false);
    AWAIT(!weft_scene_is_busy(scene));
    Drawing *drawing = drawing_new(scene->sheet);
    drawing_update(drawing, document);
    printf("%d boxes; %d spans on %d workers\n", scene->sheet->picture->n_boxes, SPANS, WORKERS);
    for (const double *zoom = (double[]){1, 0.62, 0.42, 0.41, 0.05, 0}; *zoom; zoom++)
        measure("graph", paint_graph, drawing, *zoom);
    drawing_free(drawing);
    document->run = made_up_run(document->plan);
    for (const double *zoom = (double[]){1, 100, 1000, 5000, 0}; *zoom; zoom++)
        measure("timeline", paint_timeline, document, *zoom);
}
