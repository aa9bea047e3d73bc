/* How long a picture of a 10,000-node model takes. */
#include "base/clock.h"
#include <stdio.h>
#include <stdlib.h>
#include <weft/builder.h>
#include <weft/dot.h>

enum { NODES = 10000 };

/* No names and no repetition, with skips of every length. */
static WeftStatus tangled_model(WeftModel **out, WeftError *error) {
    static const char *const types[] = {"Relu", "Tanh", "Neg", "Add", "Mul", "Sub"}, *values[NODES + 1];
    WeftBuilder *b;
    if (weft_builder_new(17, &b, error) != WEFT_OK)
        return error->status;
    values[0] = weft_builder_input(b, &(WeftPort){"x", WEFT_FLOAT32, {1, {8}}});
    for (int i = 0; i < NODES; i++) {
        long type = lrand48() % 6, skip = lrand48() % (1 << lrand48() % 10) % (i + 1);
        values[i + 1] =
            weft_builder_op(b, types[type], (const char *[]){values[i], values[i - skip]}, type < 3 ? 1 : 2);
    }
    weft_builder_output(b, &(WeftPort){values[NODES]});
    return weft_builder_finish(b, out, error);
}

int main(void) {
    WeftError error;
    WeftModel *model;
    const WeftGraph *graph;
    WeftView *view;
    WeftPicture *picture;
    char *svg;
    size_t size;
    uint64_t start = clock_ns();
    if (tangled_model(&model, &error) || weft_model_graph(model, &graph, &error) ||
        weft_view_new(graph, NULL, &view, &error) || weft_picture_new(view, NULL, &picture, &error) ||
        weft_picture_render(picture, "svg", &svg, &size, &error)) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    printf("%d nodes as %d boxes in %.2f s\n", NODES, picture->n_boxes, (double)(clock_ns() - start) / 1e9);
}
