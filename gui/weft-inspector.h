/* The facts about the selection, and the contents of its tensor. */
#pragma once

#include "model/document.h"
#include <adwaita.h>

#define WEFT_TYPE_INSPECTOR weft_inspector_get_type()
G_DECLARE_FINAL_TYPE(WeftInspector, weft_inspector, WEFT, INSPECTOR, AdwBin)

void weft_inspector_bind(WeftInspector *self, WeftDocument *document);

/* Clears the selection, and gives the keyboard to the first free dimension. */
void weft_inspector_edit_dimensions(WeftInspector *self);
