/* Which part of a picture is in sight, and how large. */
#pragma once

#include "model/sheet.h"

enum { MINIMAP_WIDTH = 110 };

/* A point of the picture lies at `point * zoom + (x, y)` on the canvas. */
typedef struct {
    double x, y, zoom;
} Camera;

WeftPoint camera_to_picture(Camera camera, double x, double y);
WeftRect camera_to_canvas(Camera camera, WeftRect rect);

/* In these, `room` is the size of the canvas. */

/* The whole picture; but if it must stay readable and would not, its beginning. */
Camera camera_framing(const WeftPicture *picture, WeftPoint room, bool stays_readable);

/* `fixed` is the point of the canvas that stays where it is. */
Camera camera_zoomed(Camera camera, double factor, WeftPoint fixed);
Camera camera_centred(Camera camera, WeftPoint on, WeftPoint room);

/* Moves only if `rect` of the picture is out of sight. */
Camera camera_showing(Camera camera, WeftRect rect, WeftPoint room);

/* Moves as little as keeps some of the picture in sight. */
Camera camera_kept_near(Camera camera, const WeftPicture *picture, WeftPoint room);

/* For a new layout: a node keeps its place on the canvas, that of `box` or with -1 the one nearest the
 * middle. */
Camera camera_carried(Camera camera, const Sheet *from, int box, const Sheet *to, WeftPoint room);
