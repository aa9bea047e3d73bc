/* Charts of a document along one axis that can be zoomed. Each kind is a table of functions. */
#pragma once

#include "draw/canvas.h"
#include "model/document.h"
#include "model/phrase.h"

typedef struct {
    double from, to;
} Range;

enum { RULER_HEIGHT = 22, LEGEND_HEIGHT = 24 };

typedef struct ChartKind ChartKind;

typedef struct {
    const ChartKind *kind;
    WeftDocument *document;
    Range range;       /* in sight */
    WeftRect area;     /* between the ruler, the legend and the margins */
    WeftPoint pointer; /* negative when it is elsewhere */
} Plot;

struct ChartKind {
    const char *name;
    const char *when_empty;
    unsigned follows;  /* a mask of Change */
    float left, right; /* margins */
    double least_range;
    Range (*extent)(const WeftDocument *document); /* empty if there is nothing to show */
    Phrase (*tick)(double value);
    void (*draw)(const Canvas *canvas, const Plot *plot);
    char *(*describe)(const Plot *plot);           /* what is under the pointer, or NULL */
    void (*pick)(const Plot *plot);                /* selects it; may be NULL */
    double (*focus)(const WeftDocument *document); /* what to keep in sight, if not negative; may be NULL */
    void (*scrub)(WeftDocument *document, double at); /* a press on the ruler; may be NULL */
    float (*margin)(const WeftDocument *document);    /* adds to `left`; may be NULL */
};

extern const ChartKind timeline_chart, memory_chart, loss_chart;

/* `range` is moved and cut to fit the extent; an empty one stands for all of it. */
Plot plot_of(const ChartKind *kind, WeftDocument *document, Range range, double width, double height);

double plot_x(const Plot *plot, double value);
double plot_value(const Plot *plot, double x);

/* A Painter of a Plot. */
void draw_plot(const Canvas *canvas, gconstpointer data);

/* For the kinds. */
double round_step(double least); /* 1, 2 or 5 times a power of ten */
Phrase whole_number(double value);
void clip_to_area(const Canvas *canvas, const Plot *plot); /* until cairo_restore() */
void draw_level(const Canvas *canvas, const Plot *plot, double y, const char *label);
void draw_cursor(const Canvas *canvas, const Plot *plot, double value, WeftColour colour);
