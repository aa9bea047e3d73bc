/* The report's charts, as inline SVG. However long the job, each has a few marks for every pixel at most. */
#pragma once

#include "inspect/html.h"
#include <weft/dot.h>

enum { WIDTH = 720, LEFT = 72, RIGHT = WIDTH - 20, TOP = 12, CURVE_HEIGHT = 170 };

typedef struct {
    double least, most;
    const char *unit; /* NULL: it has no ticks */
} Axis;

typedef struct {
    FILE *page;
    Axis x, y;
    double bottom;
} Chart;

double x_of(const Chart *chart, double value);
double y_of(const Chart *chart, double value);

/* With its grid. The caller closes the <svg>. */
void open_chart(const Chart *chart, const char *label, double finest_x);
void write_key(FILE *page, WeftPaint paint, const char *text);
