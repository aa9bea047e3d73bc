/* Safetensors: the length of a JSON header in 8 bytes, that header, and the tensors' bytes. */
#pragma once

#include "job/words.h"

typedef ARRAY(WeftFeed) NamedTensors;

/* Reads every tensor into `arena`, as float32. One that holds no floats is refused. */
WeftStatus safetensors_read(const char *path, Arena *arena, NamedTensors *out, WeftError *error);

/* The tensors are float32. `path` is replaced whole or not at all. */
WeftStatus safetensors_write(const char *path, NamedTensors tensors, WeftError *error);
