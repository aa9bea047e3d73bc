/* Edits a document's recipe, shows it as a command line, and starts it. */
#pragma once

#include "model/document.h"
#include <adwaita.h>

#define WEFT_TYPE_RUN_DIALOG weft_run_dialog_get_type()
G_DECLARE_FINAL_TYPE(WeftRunDialog, weft_run_dialog, WEFT, RUN_DIALOG, AdwWindow)

void weft_run_dialog_present(GtkWindow *parent, WeftDocument *document, bool trains);
