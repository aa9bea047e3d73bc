/* What the tests of this folder share. */
#pragma once

#include "kernels/isa.h"
#include "support/text_model.h"

/* A model, and how many nodes of some types its optimized plan must have. */
typedef struct {
    const char *name, *model;
    struct {
        const char *type;
        int count;
    } planned[4];
} FusionCase;

/* The plan has those nodes, and agrees with the model as it is written. */
void check_fusion_case(const FusionCase *test);

/* The caller frees them. */
WeftOptions *options_for(Isa isa);

/* Runs on seeded random inputs, and frees `options`, which may be NULL. */
TestRun run_with(const char *model, WeftOptions *options);

/* A model that is put together from parts. */
typedef struct {
    char text[4096];
} Text;

Text text_of(const char *format, ...) PRINTF_LIKE(1, 2);
