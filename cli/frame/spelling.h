/* Guessing what a mistyped word was meant to be. */
#pragma once

#include "frame/common.h"

/* "; did you mean WORD?", or "" if no known word is near. The caller frees it. */
char *spelling_hint(const char *typed, const Texts *known);
