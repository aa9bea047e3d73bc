/* All the views of one document. */
#pragma once

#include "weft-graph-pane.h"
#include "weft-inspector.h"
#include "weft-node-list.h"
#include "weft-run-pane.h"

#define WEFT_TYPE_WORKSPACE weft_workspace_get_type()
G_DECLARE_FINAL_TYPE(WeftWorkspace, weft_workspace, WEFT, WORKSPACE, AdwBin)

struct _WeftWorkspace {
    AdwBin parent_instance;
    WeftDocument *document;
    WeftNodeList *node_list;
    WeftGraphPane *graph_pane;
    WeftRunPane *run_pane;
    WeftInspector *inspector;
    GtkRevealer *banner;
    GtkLabel *problem_title, *problem;
};

WeftWorkspace *weft_workspace_new(WeftDocument *document);
