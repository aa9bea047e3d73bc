/* Snapshots of a graph, at any stage from the model's file to the plan that runs.
 *
 * A snapshot is immutable and self-contained: threads may share it, and it outlives the model and the
 * program. It is the same whether it was taken here or read from an event stream. Nodes, values, tasks and
 * buffers refer to each other by their index, with -1 for none. No text is NULL, and all is UTF-8. */
#ifndef WEFT_GRAPH_H
#define WEFT_GRAPH_H

#include <weft/program.h>

typedef struct WeftGraph WeftGraph;

typedef enum {
    WEFT_ROLE_FORWARD,
    WEFT_ROLE_BACKWARD,
    WEFT_ROLE_OPTIMIZER,
    WEFT_ROLE_COLLECTIVE,
    WEFT_ROLE_TRANSFER,
    WEFT_ROLE_COUNT,
} WeftRole;

typedef enum {
    WEFT_VALUE_TEMPORARY,
    WEFT_VALUE_INPUT,
    WEFT_VALUE_CONSTANT,
    WEFT_VALUE_VARIABLE
} WeftValueKind;

typedef struct {
    const char *name; /* empty for most values that passes make */
    WeftValueKind kind;
    WeftType type;         /* WEFT_UNDEFINED if unknown */
    WeftShape shape;       /* a rank or a dimension of -1 is unknown */
    const char *type_text; /* "f32[batch,3]"; empty if nothing is known */
    const char *literal;   /* the contents of a small constant: "0.5", "[1, 2]"; else empty */
    uint64_t bytes;        /* 0 if unknown */
    int producer;
    const int *consumers; /* each once, in order */
    int n_consumers;
    int buffer;        /* where a plan keeps it (on the first replica), if that is in the arena */
    const char *label; /* what a weight's module calls it, where the exporter made up `name`; else `name` */
} WeftGraphValue;

typedef struct {
    const char *name;
    const char *text;      /* "3", "[1, 1]", "edge"; long lists end with an ellipsis */
    const WeftGraph *body; /* of If, Loop or Scan, as imported; else NULL */
    uint64_t digest;       /* of numbers and texts in full, to compare those that `text` cuts short; else 0 */
} WeftGraphAttribute;

/* A node of the model. */
typedef struct {
    int id; /* its `id` in the imported graph, or in one of its bodies */
    const char *name, *type;
} WeftGraphOrigin;

typedef struct {
    int id;           /* stays the same through the stages from "bound" on */
    const char *name; /* its own, else that of its first origin, else that of its output; may be empty */
    const char *type, *domain;
    const char *scope;           /* "encoder/layer.0/attention"; may be empty */
    const char *made_by;         /* the pass or rule; empty for what the model says */
    const int *inputs, *outputs; /* values; -1 where an optional one is left out */
    int n_inputs, n_outputs;
    const WeftGraphAttribute *attributes;
    int n_attributes;
    const WeftGraphOrigin
        *origins; /* what it stands for, the weightiest first. An imported node is its own */
    int n_origins;
    WeftRole role;
    int virtual_graph, execution_phase; /* -1: no wish */
    bool is_unknown;                    /* weft has no such operator */
    int version;                        /* the opset of an imported node; else 0 */
    const char *fault;                  /* why its shapes do not fit; else empty */
    /* Of an imported node, where PyTorch's exporter left them; else empty. */
    const char *classes;   /* of the model and of each part of `scope`: "ResNet/Sequential/BasicBlock" */
    const char *source;    /* the innermost line outside PyTorch itself: "resnet.py:94" */
    const char *algorithm; /* of a planned node: how it is computed, in words; may be empty */
} WeftGraphNode;

typedef struct {
    const char *name;
    int value;
} WeftGraphOutput;

typedef struct {
    int node; /* -1 for the copy of an output */
    int replica;
    int step; /* its place in the schedule */
    uint32_t tiles;
    double flops;
    WeftLane lane;
} WeftGraphTask;

/* A stretch of the arena, alive from one step of the schedule to another, both included. */
typedef struct {
    int value; /* the first that lives in it; -1 for a node's own temporary */
    uint64_t offset, bytes;
    int first_step, last_step;
} WeftGraphBuffer;

struct WeftGraph {
    const char *name;
    const char *stage;
    const char *const *passes; /* those that changed the graph since the stage before */
    int n_passes;
    const WeftGraphNode *nodes; /* producers first */
    const WeftGraphValue *values;
    const WeftGraphOutput *outputs; /* with the anchors */
    int n_nodes, n_values, n_outputs;

    /* Only at the stage "planned". */
    const WeftGraphTask *tasks;
    const int *schedule;        /* the task of each step */
    const uint64_t *live_bytes; /* in the arena, at each step */
    const WeftGraphBuffer *buffers;
    int n_tasks, n_buffers;
    uint64_t arena_bytes;
    uint64_t lower_bound_bytes; /* no schedule has fewer bytes alive at its peak; 0 if unknown */
    uint64_t memory_limit;      /* of the whole process; 0: none */
    /* What a whole plan is estimated to cost; else 0. */
    uint64_t needed_bytes; /* as a limit counts them: the arena, weights, state and all else */
    uint64_t moved_bytes;  /* to and from the spill store in a run */
    double extra_work;     /* of recomputing and spilling, as a share of the rest */
    unsigned workers;
    double speedup; /* on those workers, against one */

    bool is_partial;   /* shapes depend on computed values, so other plans do the rest of the model */
    const char *sizes; /* what shapes and bytes take the free dimensions to be: "batch = 1"; may be empty */
    bool names_free_axes; /* each `type_text` still has their names */
};

/* ---- Stages ---- */

/* "imported", "bound", ..., "final", "planned", and NULL past the last. */
WEFT_API const char *weft_stage_name(int index);

/* -1 if there is none. Case is ignored, and Fwd0, Fwd1, Bwd0, PreAlias and MainLoops are understood too. */
WEFT_API int weft_stage_index(const char *name);

/* ---- Taking snapshots. The caller owns `*out`. ---- */

/* The model as imported, even if its operators are unknown or its weights are missing. */
WEFT_API WEFT_NODISCARD WeftStatus weft_model_graph(const WeftModel *model, const WeftGraph **out,
                                                    WeftError *error);

typedef struct {
    const char *name;
    int64_t size;
} WeftDimension;

/* The same with the shapes that follow from its inputs, without reading a weight. Free dimensions that
 * `fixed` does not list keep their names: "f32[batch,tokens/2]". Where that fails, `obstacle` says why,
 * shapes reach up to the node with a `fault`, and the result is still WEFT_OK. */
WEFT_API WEFT_NODISCARD WeftStatus weft_model_shaped_graph(const WeftModel *model, const WeftDimension *fixed,
                                                           size_t n_fixed, const WeftGraph **out,
                                                           WeftError *obstacle, WeftError *error);

/* A stage for the request's current inputs, whose data may be NULL. Here "imported" has every shape that
 * binding finds. Where shapes depend on computed values, later stages reach up to the first of them. */
WEFT_API WEFT_NODISCARD WeftStatus weft_request_graph(WeftRequest *request, const char *stage,
                                                      const WeftGraph **out, WeftError *error);

/* `graph` is borrowed. Any status but WEFT_OK fails the compilation. */
typedef WeftStatus WeftStageObserver(void *context, const WeftGraph *graph, WeftError *error);

/* Shows `observer` the stages "imported" to "final" of the first plan that the program makes. */
WEFT_API void weft_options_add_stage_observer(WeftOptions *options, WeftStageObserver *observer,
                                              void *context);

/* The graph with the nodes of all bodies among its own, in a scope named after the node that owns them. If a
 * body takes inputs, that node gives them, and a further one with an `id` of -1 gathers the results. */
WEFT_API WEFT_NODISCARD WeftStatus weft_graph_open_bodies(const WeftGraph *graph, const WeftGraph **out,
                                                          WeftError *error);

/* The plans of one run as one plan. The nodes, values, tasks, steps and buffers of each follow those of the
 * ones before it, and the arena is the largest. */
WEFT_API WEFT_NODISCARD WeftStatus weft_graph_join(const WeftGraph *const plans[], size_t count,
                                                   const WeftGraph **out, WeftError *error);

WEFT_API const WeftGraph *weft_graph_retain(const WeftGraph *graph);
WEFT_API void weft_graph_free(const WeftGraph *graph);

/* ---- Asking ---- */

/* The first node that has that name, else the first that stands for a model's node of that name; or -1. */
WEFT_API int weft_graph_find_node(const WeftGraph *graph, const char *name);
WEFT_API int weft_graph_find_value(const WeftGraph *graph, const char *name);

/* The pass that removed the node with that `id` of an earlier stage; NULL if none did. */
WEFT_API const char *weft_graph_removed_by(const WeftGraph *graph, int id);

enum { WEFT_MAX_CAPTURES = 10 };

/* The first node after `after` (-1 to start) that matches `pattern`, or -1. A pattern is a type, "Conv", or
 * also describes every input: "Add(MatMul($0, _), Relu($0))". There `_` is any value, and `$0` to `$9` are
 * each one and the same value, which is stored in `captures` if that is given. A malformed pattern matches
 * nothing. */
WEFT_API int weft_graph_match(const WeftGraph *graph, const char *pattern, int after,
                              int captures[WEFT_MAX_CAPTURES]);

WEFT_API const char *weft_role_name(WeftRole role);

typedef struct {
    char text[48];
} WeftShortName;

/* What ONNX calls an input or an output of an imported node: "W", "inputs[2]". Empty if it is not known. */
WEFT_API WeftShortName weft_operand_name(const WeftGraphNode *node, bool is_output, int index);

/* The class of the module at `scope`, which is the node's or one around it. Empty if it is not known. */
WEFT_API WeftShortName weft_module_class(const WeftGraphNode *node, const char *scope);

/* Whether ONNX's specification has the node's operator. */
WEFT_API bool weft_is_standard_operator(const WeftGraphNode *node);

/* Adds the amount of each node of `from`, such as its time, to the node of `to` that best stands for the same
 * node of the model. Both are stages of one model. */
WEFT_API WEFT_NODISCARD WeftStatus weft_graph_carry(const WeftGraph *from, const double *amounts,
                                                    const WeftGraph *to, double *sums, WeftError *error);

/* ---- What a run waited for ---- */

/* From the first tile of a task to its last, in one run. Start from zeros. */
typedef struct {
    uint64_t start_ns, end_ns;
    uint32_t tiles_done;
} WeftTaskTime;

WEFT_API void weft_task_time_add(WeftTaskTime *time, const WeftSpan *span);

/* For how long at least one of the spans runs. It sorts them by their starts. */
WEFT_API uint64_t weft_spans_covered_ns(WeftSpan spans[], size_t count);

typedef struct {
    uint64_t start_ns, end_ns; /* both 0 for a node that did no work */
    int awaited;               /* the last to end of the working nodes that it reads from, or -1 */
    int before;                /* the node before it in the longest chain that leads to it, or -1 */
    uint64_t chain_ns;         /* of that chain, with itself */
    bool is_critical;          /* it worked, and is in the longest chain of all: the critical path */
} WeftNodeTime;

/* Fills in a time for each node of the plan, on one replica, and returns the length of the critical path.
 * That is 0, and nothing is awaited or critical, if a task ran more than once, as in a loop. */
WEFT_API uint64_t weft_graph_time_nodes(const WeftGraph *plan, const WeftTaskTime tasks[], int replica,
                                        WeftNodeTime nodes[]);

/* Whether a planned node computes a result for the second time, or moves one to or from the spill store. */
WEFT_API bool weft_node_is_recomputed(const WeftGraphNode *node);
WEFT_API bool weft_node_is_spill(const WeftGraphNode *node);

/* How large the arena may grow within the plan's memory limit; 0 without one. */
WEFT_API uint64_t weft_graph_arena_limit(const WeftGraph *plan);

/* ---- The contents of tensors ---- */

enum { WEFT_SUMMARY_BINS = 32, WEFT_SUMMARY_VALUES = 256 };

typedef struct {
    WeftType type;
    WeftShape shape;
    uint64_t elements, nans, infinities, zeros;
    double least, most, mean, deviation;   /* of the finite elements; NaN if there are none */
    uint64_t histogram[WEFT_SUMMARY_BINS]; /* equal bins from `least` to `most` */
    uint64_t first;                        /* the element at which `values` starts */
    int n_values;
    double values[WEFT_SUMMARY_VALUES];
} WeftSummary;

/* WEFT_UNSUPPORTED unless it holds numbers. */
WEFT_API WEFT_NODISCARD WeftStatus weft_tensor_summarize(const WeftTensor *tensor, uint64_t first,
                                                         WeftSummary *out, WeftError *error);

/* Summarises an initializer or the output of a Constant, reading it piece by piece. Safe in any thread. */
WEFT_API WEFT_NODISCARD WeftStatus weft_model_summarize(const WeftModel *model, const char *name,
                                                        uint64_t first, WeftSummary *out, WeftError *error);

/* How far a weight of `after` lies from one of `before`: the norm of their difference over the norm of the
 * first. It is 0 only if all elements are equal, and infinite if the shapes differ or the first is all zero.
 */
WEFT_API WEFT_NODISCARD WeftStatus weft_model_compare_weights(const WeftModel *before, const char *old_name,
                                                              const WeftModel *after, const char *new_name,
                                                              double *difference, WeftError *error);

#endif
