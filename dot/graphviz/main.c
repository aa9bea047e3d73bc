/* weft-graphviz FORMAT reads a picture, and writes it rendered or, for "geometry", laid out. */
#include "graphviz/build.h"

#include <ctype.h>
#include <math.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

/* Sharp where that is affordable: cairo takes 32,767 pixels a side, and four bytes for each. */
static double png_resolution(Agraph_t *graph) {
    double width = GD_bb(graph).UR.x + 36, height = GD_bb(graph).UR.y + 36;
    return 72 * fmin(2, fmin(32000 / fmax(width, height), sqrt(1e8 / (width * height))));
}

static bool answer(WeftPicture *picture, const char *format, Arena *arena) {
    Built built;
    bool wants_geometry = same_text(format, "geometry");
    GVC_t *context = gvContext();
    if (!build_graph(picture, !wants_geometry, arena, &built))
        return false;
    bool is_fitted = picture->page.x > 0;
    if ((is_fitted && !place_graph(picture, &built)) ||
        (same_text(format, "svg") && !add_tooltips(picture, &built)))
        return false;
    if (same_text(format, "dot"))
        return agwrite(built.graph, stdout) == 0;
    if (gvLayout(context, built.graph, is_fitted ? "nop2" : "dot") != 0)
        return false;
    if (wants_geometry)
        return read_geometry(&built, arena, picture) && picture_write(picture, stdout);
    if (picture->n_clusters && !is_fitted && !raise_labels(context, picture, &built))
        return false;
    if (same_text(format, "png"))
        GD_drawing(built.graph)->dpi = png_resolution(built.graph);
    return gvRender(context, built.graph, format, stdout) == 0;
}

int main(int argc, char **argv) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    Arena arena = {0};
    WeftPicture picture;
    if (argc != 2 || isatty(STDIN_FILENO) || !picture_read(&picture, &arena, stdin)) {
        fputs("weft-graphviz works for a weft or weft-gui of the same version, which start it themselves\n",
              stderr);
        return 2;
    }
    for (char *c = argv[1]; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    bool is_done = answer(&picture, argv[1], &arena) && fflush(stdout) == 0;
    /* Taking a large layout apart is slow, and serves nobody but a leak checker. */
#ifdef __SANITIZE_ADDRESS__
    _exit(is_done ? 0 : 1);
#else
    return is_done ? 0 : 1;
#endif
}
