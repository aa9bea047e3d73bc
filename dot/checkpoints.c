/* Writes chosen stages as .dot files while a program is compiled. */
#include "base/arena.h"
#include <ctype.h>
#include <strings.h>
#include <weft/dot.h>

/* Calls `visit` with each name in the list, as it is spelt there, or with the graph's stage for "all". */
typedef WeftStatus NameVisitor(const WeftDotCheckpoints *checkpoints, const char *name,
                               const WeftGraph *graph, WeftError *error);

static WeftStatus each_name(const WeftDotCheckpoints *checkpoints, NameVisitor *visit, const WeftGraph *graph,
                            WeftError *error) {
    SCOPED_ARENA(scratch);
    char *list = arena_text(&scratch, checkpoints->stages);
    if (!list)
        return arena_error(&scratch, error);
    const char *all = graph ? graph->stage : "final";
    for (char *name; (name = strsep(&list, ","));)
        TRY(visit(checkpoints, strcasecmp(name, "all") ? name : all, graph, error));
    return WEFT_OK;
}

static WeftStatus check_name(const WeftDotCheckpoints *checkpoints, const char *name, const WeftGraph *graph,
                             WeftError *error) {
    int stage = weft_stage_index(name);
    if (stage < 0 || stage > weft_stage_index("final"))
        return error_set(
            error, WEFT_INVALID,
            "\"%s\" is no dot checkpoint; there are Fwd0, Fwd1, Bwd0, PreAlias, MainLoops, Final, and the stages up to it",
            name);
    return WEFT_OK;
}

static WeftStatus write_if_due(const WeftDotCheckpoints *checkpoints, const char *name,
                               const WeftGraph *graph, WeftError *error) {
    if (weft_stage_index(name) != weft_stage_index(graph->stage))
        return WEFT_OK;
    SCOPED_ARENA(scratch);
    char *stem = arena_printf(&scratch, "%.64s", *graph->name ? graph->name : "main");
    for (char *c = stem; c && *c; c++)
        *c = isalnum((unsigned char)*c) || *c == '-' ? *c : '_';
    char *path = stem ? arena_printf(&scratch, "%s/%s_%s.dot", checkpoints->folder, name, stem) : NULL;
    if (!path)
        return arena_error(&scratch, error);
    WeftView *view;
    WeftPicture *picture = NULL;
    TRY(weft_view_new(graph, NULL, &view, error));
    weft_view_fold_to_depth(view, -1);
    WeftStatus status = weft_picture_new(view, NULL, &picture, error);
    if (status == WEFT_OK)
        status = weft_picture_save(picture, path, error);
    weft_picture_free(picture);
    weft_view_free(view);
    return status;
}

static WeftStatus see_stage(void *checkpoints, const WeftGraph *graph, WeftError *error) {
    return each_name(checkpoints, write_if_due, graph, error);
}

WeftStatus weft_options_set_dot_checkpoints(WeftOptions *options, const WeftDotCheckpoints *checkpoints,
                                            WeftError *error) {
    TRY(each_name(checkpoints, check_name, NULL, error));
    weft_options_add_stage_observer(options, see_stage, (void *)checkpoints);
    return WEFT_OK;
}
