/* Repeats a request's run under other options, and shows each value as it is computed. */
#pragma once

#include "runtime/request.h"

typedef struct ValueVisitor {
    /* The node has just run on that replica. */
    WeftStatus (*visit)(struct ValueVisitor *self, const Execution *execution, const Node *node, int replica,
                        WeftError *error);
    /* Optional: the plan has run, and its results are there. */
    WeftStatus (*end)(struct ValueVisitor *self, const Execution *execution, WeftError *error);
} ValueVisitor;

typedef struct {
    bool is_debug;
    const char *const *anchors; /* beside the request's own */
    size_t n_anchors;
} TwinOptions;

WeftStatus run_twin(WeftRequest *request, const TwinOptions *how, ValueVisitor *visitor, WeftError *error);
