/* The picture of a document's graph. It remembers what is folded from one stage to the next, lays out in a
 * thread, and emits "changed" when that begins or ends. It needs no display. */
#pragma once

#include "model/document.h"
#include "model/sheet.h"

#define WEFT_TYPE_SCENE weft_scene_get_type()
G_DECLARE_FINAL_TYPE(WeftScene, weft_scene, WEFT, SCENE, GObject)

struct _WeftScene {
    GObject parent_instance;
    WeftDocument *document;
    Sheet *sheet;  /* the latest that was laid out, or NULL */
    Sheet *coming; /* the one that Graphviz is at, or NULL */
    WeftColouring colouring;
    char *against; /* for colouring by error: a second model, or "bf16" */
    bool is_dark, shows_constants, is_focused;
    bool has_chosen_colouring; /* until then, times are shown as soon as there are any */
    GHashTable *foldings;      /* by group: those that differ from a new view's */
    guint idle;                /* gathers changes into one layout */
    enum { KEEP_FOLDING, REVEAL_SELECTION, FOLD_ALL, UNFOLD_ALL } wish;
};

WeftScene *weft_scene_new(WeftDocument *document, bool is_dark);

void weft_scene_set_colouring(WeftScene *self, WeftColouring colouring);
void weft_scene_colour_by_error(WeftScene *self, const char *against);
void weft_scene_set_dark(WeftScene *self, bool is_dark);
void weft_scene_show_constants(WeftScene *self, bool shows_constants);

/* Shows only the surroundings of the selected node. */
void weft_scene_focus(WeftScene *self, bool is_focused);

/* `group` is one of the sheet's view. */
void weft_scene_fold(WeftScene *self, int group, WeftFolding folding);
void weft_scene_fold_all(WeftScene *self, bool is_folded);

/* The node of the sheet that best stands for the selection, or -1. */
int weft_scene_selected_node(const WeftScene *self);

/* Writes the picture as it is folded and coloured. The ending of `path` chooses dot, SVG, PNG or PDF. */
void weft_scene_export_async(WeftScene *self, const char *path, GAsyncReadyCallback done, gpointer data);
bool weft_scene_export_finish(GAsyncResult *result, GError **error);

/* Gives up the layout in progress, and keeps the picture before it. */
void weft_scene_cancel(WeftScene *self);
bool weft_scene_is_busy(const WeftScene *self);
