/* Files for a test's folder. Models and tensors are text, as in support/text_model.h. */
#pragma once

#include "cli/shell.h"
#include "support/text_model.h"

void write_bytes(const char *path, const void *bytes, size_t size);
void write_model(const char *path, const char *text);
void write_pb(const char *path, const char *tensor);

/* A .npy file with the header's three values as NumPy writes them: "<f4", "False", "(2, 3)". */
void write_raw_npy(const char *path, const char *descr, const char *fortran, const char *shape,
                   const void *data, size_t size);

/* The same from a float32, int64 or uint8 tensor. */
void write_npy(const char *path, const char *tensor);

/* Packs existing files, of a list that ends with NULL. */
void write_zip(const char *path, bool compressed, const char *const members[]);

/* The .pb file holds exactly that tensor. */
void assert_pb(const char *path, const char *tensor);
