/* A request's frames: making them, and running them. */
#pragma once

#include "compile/program.h"
#include "ir/lowering/frame.h"

/* The request owns the frame, and frees its cells with frames_free(). */
WeftStatus frame_new(WeftRequest *request, const Graph *graph, Frame **out, WeftError *error);
void frames_free(Frame *newest);

/* The frame of a body of a node that is running in `outer`, with its captured values set. */
WeftStatus frame_enter(Frame *outer, const Node *node, const Graph *body, Frame **out, WeftError *error);

/* Computes the results from the inputs, plan by plan. */
WeftStatus frame_run(Frame *frame, WeftError *error);
