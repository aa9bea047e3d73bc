/* The formats behind an Array. Each reader fills it in from `array->bytes`. */
#pragma once

#include "job/data/array.h"
#include <stdio.h>

#define NPY_MAGIC "\x93NUMPY"

WeftStatus npy_open(Array *array, WeftError *error);
WeftStatus idx_open(Array *array, WeftError *error);

/* Fails unless exactly the array's elements, of `size` bytes each, follow `array->start`. */
WeftStatus check_array_size(const Array *array, size_t size, WeftError *error);

/* The keys of an .npz file. */
WeftStatus npz_keys(const char *path, Arena *arena, Names *keys, WeftError *error);

/* The .npy file of a tensor of numbers, made piece by piece so that it needs no memory. A type that NumPy
 * lacks is written as float32, int8 or uint8. */
typedef struct {
    const WeftTensor *tensor;
    WeftType stored;
    size_t header_bytes, bytes, done;
} NpyMaker;

NpyMaker npy_start(const WeftTensor *tensor);

/* Fills some of `room` bytes, and gives their number, which is 0 at the end. */
size_t npy_next(NpyMaker *maker, void *to, size_t room);

/* Strings too. */
WeftStatus npy_write(FILE *stream, const WeftTensor *tensor, WeftError *error);
