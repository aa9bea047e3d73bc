/* Models and tensors written as text, so that a test is a row of a table.
 *
 *     opset 13                          optional; the default is the newest
 *     input x f32[batch,3]              a name in place of a dimension is free
 *     weight w f32[3,2] = 1 2 3 4 5 6   an initializer; without numbers, seeded random ones in -1 .. 1
 *     h = MatMul(x, w)
 *     y, mask = Dropout(h, , flag) seed=3 ratio=0.5 mode="edge" pads=[1,1] scales=[0.5,2.0] name="drop"
 *     z = ai.graphcore:Scale(y) scale=2.0 __ipu_number=1
 *     r = If(flag) then_branch={ t = Neg(x); output t } else_branch={ output x }
 *     output y z
 *
 * Statements end with a newline or a semicolon. Types are f16 bf16 f32 f64 i8 .. i64 u8 .. u64 bool, or
 * any weft_type_name(). A tensor is "f32[2,2] = 1 2 3 4", where one number fills all, or without numbers is
 * seeded and random (integers in 0 .. 1); it may stand as an attribute: value=<f32[1] = 3>. Strings are
 * quoted. */
#pragma once

#include "support/test.h"
#include <weft/weft.h>

/* These fail the test on bad text. Tensors last until the test ends. */
WeftModel *text_model(const char *format, ...) __attribute__((format(printf, 1, 2)));
WeftTensor text_tensor(const char *text);
WeftTensor random_tensor(WeftType type, WeftShape shape, uint64_t *seed);

/* A model, compiled, with a request that has run. */
typedef struct {
    WeftProgram *program;
    WeftRequest *request;
} TestRun;

/* Feeds `inputs`, a list of tensors as text that ends with NULL, in order; any further inputs get seeded
 * random numbers. `options` and `inputs` may be NULL. A failure is left in test_error. Takes over `model`. */
WeftStatus test_run(TestRun *run, WeftModel *model, const WeftOptions *options, const char *const inputs[]);
void test_run_free(TestRun *run);

/* The output or anchor of that index. */
const WeftTensor *test_output(const TestRun *run, size_t index);

/* Same type and shape, and each element within `tolerance` times the largest wanted magnitude
 * (at least 1). */
void assert_close(const char *what, const WeftTensor *got, const WeftTensor *want, double tolerance);

/* One row of a table of operator tests: the wanted outputs, or "error: some words" as the first of them. */
typedef struct {
    const char *name, *model;
    const char *inputs[8], *outputs[5];
} ModelCase;

/* Runs the case with and without optimization, on every instruction set that the CPU has. */
void check_model_case(const ModelCase *test);

/* On random inputs and every instruction set: the optimized model agrees with the unoptimized baseline,
 * within `tolerance` as in assert_close(), and gives equal bits on 1 and 3 threads. */
void check_variants_agree(const char *model, double tolerance);

/* How many nodes of that type the request's last plan runs. */
int count_planned(const TestRun *run, const char *type);
