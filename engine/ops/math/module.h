/* The tables of this folder. */
#pragma once

#include "passes/pass.h"

#define DOMAIN_ML "ai.onnx.ml"

extern const OpDef activation_ops[], arithmetic_ops[], cast_ops[], chain_ops[], graphcore_math_ops[],
    logic_ops[], random_ops[], reduce_ops[], scan_ops[], transcendental_ops[], determinant_ops[],
    microsoft_math_ops[], quantize_ops[], pack_ops[], gguf_ops[], fourier_ops[], signal_window_ops[],
    feature_ops[], category_ops[], score_ops[], svm_ops[], tree_ops[], numbered_tree_ops[];

/* Activations that an exporter has spelled out. */
extern const Rule recognition_rules[];

/* Arithmetic that does nothing, or can be done more cheaply. */
extern const Rule arithmetic_rules[];

/* Joins connected element-wise nodes into single passes over memory. */
void fuse_chains(Compilation *c);
