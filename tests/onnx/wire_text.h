/* Protobuf written as text, so that tests depend on ONNX's field numbers and not on weft's schema.
 *
 *     1:-5  a varint      2:'name'  a string    3{ ... }  a message
 *     4:f1.5  a float     5:x00ff   bytes       6:z5000   that many bytes: 0, 1, ... 250, 0, ... */
#pragma once

#include "cli/shell.h"
#include "ir/model.h"
#include "support/text_model.h"

#define GRAPH(fields) "1:8 7{" fields "} 8{2:17}"
#define TENSOR_TYPE(type, dims) "2{1{1:" #type " 2{" dims "}}}"
#define INPUT(name) "11{1:'" name "' " TENSOR_TYPE(1, "1{1:2}") "}" /* float32[2] */
#define OUTPUT(name) "12{1:'" name "'}"
#define UNARY(op, x, y) "1:'" x "' 2:'" y "' 4:'" op "'"
#define NODE(fields) "1{" fields "}"

typedef struct {
    uint8_t bytes[1 << 16];
    size_t size;
} Wire;

/* It lasts until the next call. */
const Wire *wire(const char *text);

/* In the test's own folder. */
void write_wire(const char *path, const char *text);

/* It must load, but need not be able to run. */
WeftModel *wire_model(const char *text);

/* "y = Add(x, w); ..." for each node, with bodies in braces. It lasts until the next call. */
const char *graph_text(const Graph *graph);
