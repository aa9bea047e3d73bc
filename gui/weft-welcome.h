/* The page of a window that has nothing open: the examples and the recent files. */
#pragma once

#include <adwaita.h>

#define WEFT_TYPE_WELCOME weft_welcome_get_type()
G_DECLARE_FINAL_TYPE(WeftWelcome, weft_welcome, WEFT, WELCOME, AdwBin)
