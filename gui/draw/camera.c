#include "draw/camera.h"

#include "model/kinship.h"
#include <math.h>

static const double LEAST_ZOOM = 0.002, MOST_ZOOM = 4, READABLE_ZOOM = 0.72, NATURAL_ZOOM = 1.1;

enum { MARGIN = 20 };

WeftPoint camera_to_picture(Camera camera, double x, double y) {
    return (WeftPoint){(x - camera.x) / camera.zoom, (y - camera.y) / camera.zoom};
}

WeftRect camera_to_canvas(Camera camera, WeftRect rect) {
    return (WeftRect){rect.x * camera.zoom + camera.x, rect.y * camera.zoom + camera.y,
                      rect.width * camera.zoom, rect.height * camera.zoom};
}

Camera camera_centred(Camera camera, WeftPoint on, WeftPoint room) {
    return (Camera){room.x / 2 - on.x * camera.zoom, room.y / 2 - on.y * camera.zoom, camera.zoom};
}

static double top_of_inputs(const WeftPicture *picture) {
    double top = INFINITY;
    for (const WeftBox *box = picture->boxes; box < picture->boxes + picture->n_boxes; box++)
        top = box->kind == WEFT_BOX_INPUT ? MIN(top, box->rect.y) : top;
    return isinf(top) ? 0 : top;
}

Camera camera_framing(const WeftPicture *picture, WeftPoint room, bool stays_readable) {
    double across = (room.x - 2 * MARGIN) / MAX(picture->width, 1),
           down = (room.y - 2 * MARGIN) / MAX(picture->height, 1);
    Camera camera = {.zoom = CLAMP(MIN(across, down), LEAST_ZOOM, NATURAL_ZOOM)};
    WeftPoint middle = {picture->width / 2, picture->height / 2};
    if (!stays_readable || camera.zoom >= READABLE_ZOOM || !picture->n_boxes)
        return camera_centred(camera, middle, room);
    room.x = MAX(room.x - MINIMAP_WIDTH - MARGIN, room.x / 2);
    across = (room.x - 2 * MARGIN) / MAX(picture->width, 1);
    camera.zoom = CLAMP(across, READABLE_ZOOM, 1);
    double half = (room.x / 2 - MARGIN) / camera.zoom;
    if (across < READABLE_ZOOM)
        middle.x = CLAMP(centre_of(picture->boxes[0].rect).x, half, picture->width - half);
    camera = camera_centred(camera, middle, room);
    /* A backward pass may climb far above the inputs, where reading starts. */
    double top = MIN(top_of_inputs(picture), picture->height - (room.y - 2 * MARGIN) / camera.zoom);
    camera.y = MARGIN - MAX(top, 0) * camera.zoom;
    return camera;
}

Camera camera_zoomed(Camera camera, double factor, WeftPoint fixed) {
    factor = CLAMP(camera.zoom * factor, LEAST_ZOOM, MOST_ZOOM) / camera.zoom;
    return (Camera){fixed.x + (camera.x - fixed.x) * factor, fixed.y + (camera.y - fixed.y) * factor,
                    camera.zoom * factor};
}

Camera camera_showing(Camera camera, WeftRect rect, WeftPoint room) {
    WeftRect seen = camera_to_canvas(camera, rect);
    Camera centred = camera_centred(camera, centre_of(rect), room);
    if (seen.x < 0 || seen.x + seen.width > room.x)
        camera.x = centred.x;
    if (seen.y < 0 || seen.y + seen.height > room.y)
        camera.y = centred.y;
    return camera;
}

Camera camera_kept_near(Camera camera, const WeftPicture *picture, WeftPoint room) {
    camera.x = CLAMP(camera.x, room.x / 4 - picture->width * camera.zoom, room.x * 3 / 4);
    camera.y = CLAMP(camera.y, room.y / 4 - picture->height * camera.zoom, room.y * 3 / 4);
    return camera;
}

Camera camera_carried(Camera camera, const Sheet *from, int box, const Sheet *to, WeftPoint room) {
    g_autoptr(Kinship) kinship = kinship_new(from->graph, to->graph);
    WeftPoint middle = camera_to_picture(camera, room.x / 2, room.y / 2);
    Camera carried = camera;
    double nearest = INFINITY;
    for (int n = 0; n < from->graph->n_nodes; n++) {
        int old = weft_picture_box_of(from->picture, n),
            new = weft_picture_box_of(to->picture, *kinship_of(kinship, n));
        if (old < 0 || new < 0)
            continue;
        WeftRect was = from->picture->boxes[old].rect, is = to->picture->boxes[new].rect;
        double distance = old == box ? -1 : hypotf(centre_of(was).x - middle.x, centre_of(was).y - middle.y);
        if (distance >= nearest)
            continue;
        nearest = distance;
        carried.x = camera.x + (centre_of(was).x - centre_of(is).x) * camera.zoom;
        carried.y = camera.y + (was.y - is.y) * camera.zoom;
    }
    return isinf(nearest) ? camera_framing(to->picture, room, true) : carried;
}
