/* From an image file to the bytes of its crop: upright, resized and cut as Pillow would, to the last bit. */
#pragma once

#include "job/images/recipe.h"

/* Gives [height][width][channels] in `arena`. Only a few rows of the file are in memory at a time. */
WeftStatus read_crop(Arena *arena, const char *path, const Recipe *recipe, uint8_t **out, WeftError *error);
