/* The modules and nodes of the graph as a tree, and a search through its nodes, tensors and types. */
#pragma once

#include "model/document.h"
#include <adwaita.h>

#define WEFT_TYPE_NODE_LIST weft_node_list_get_type()
G_DECLARE_FINAL_TYPE(WeftNodeList, weft_node_list, WEFT, NODE_LIST, AdwBin)

void weft_node_list_bind(WeftNodeList *self, WeftDocument *document);
void weft_node_list_start_search(WeftNodeList *self);
