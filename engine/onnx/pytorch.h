/* What PyTorch's default exporter records about the module, in the metadata of a graph, its values and nodes.
 */
#pragma once

#include "onnx/document.h"

#define FOLDED_FROM_KEY "pkg.onnxscript.optimizer.folded_from"

typedef ARRAY(const char *) Names;

/* A parameter, buffer or plain tensor of the module. */
typedef struct {
    const char *argument; /* as calls write it: "p_head_weight" */
    const char *target;   /* as the module does: "head.weight" */
    bool is_parameter;
} Member;

/* With no members, the file has no record. */
typedef struct {
    ARRAY(Member) members;
    Map by_argument, by_target;
    Map declarations; /* of the main graph's values, by name */
} ExportRecord;

/* The call of a PyTorch operator that a node came from. Several nodes may share one. */
typedef struct {
    const char *text; /* the same for those; NULL if it is not recorded */
    const char *function;
    Names arguments; /* the tensors */
} TorchCall;

/* Each gives false if memory ran out. */
bool read_export_record(Arena *arena, const Onnx__Graph *graph, ExportRecord *out);
bool read_torch_call(Arena *arena, const Onnx__Node *node, TorchCall *out);

/* The members and intermediate values from which the exporter computed an initializer. */
bool read_folded_from(Arena *arena, const ExportRecord *record, const char *name, Names *out);

/* Whether the node came from a module whose class has `word` in its name. */
bool is_from_class(const Onnx__Node *node, const char *word);

/* Whether the exporter took the node's bias out. */
bool is_without_bias(const Onnx__Node *node);

/* The modules that the node lies in, as "net/layer.2". `*out` stays as it is if they are not recorded. */
bool read_recorded_scope(Arena *arena, const Onnx__Node *node, const char **out);
bool copy_recorded_scope(Document *document, const Onnx__Node *from, Onnx__Node *to);
