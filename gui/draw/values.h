/* One plane of a tensor as a table, a heat map or an image, and a classifier's best classes. */
#pragma once

#include "draw/canvas.h"
#include "model/slice.h"
#include <jansson.h>

typedef enum { SHOW_TABLE, SHOW_HEAT, SHOW_IMAGE, SHOW_CLASSES } Showing;

enum { CELL_WIDTH = 78, CELL_HEIGHT = 18 };

typedef struct {
    Slice slice;
    Showing showing;
    double least, most;              /* of the plane's finite numbers: see measure_plane() */
    int64_t first_row, first_column; /* of a table */
    const json_t *classes;           /* of one sample: objects with a name and a probability */
} Plane;

void measure_plane(Plane *plane);
void draw_plane(const Canvas *canvas, const Plane *plane);

/* The rows and columns of its table. A single row is wrapped into tens. */
void table_size(const Plane *plane, int64_t *rows, int64_t *columns);

/* The element at a point of a canvas of that size. False if there is none. */
bool plane_element_at(const Plane *plane, WeftPoint size, WeftPoint at, int64_t *row, int64_t *column);

char *number_text(const Plane *plane, double number);
