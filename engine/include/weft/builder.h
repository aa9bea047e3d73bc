/* Making an ONNX model from calls.
 *
 *     const char *x = weft_builder_input(b, &(WeftPort){"x", WEFT_FLOAT32, {2, {-1, 3}}, {"batch"}});
 *     const char *y = weft_builder_op(b, "LeakyRelu", WEFT_INPUTS(x));
 *     weft_builder_set_float(b, "alpha", 0.1f);
 *     weft_builder_output(b, &(WeftPort){y, WEFT_FLOAT32, {2, {-1, 3}}, {"batch"}});
 *
 * Values are known by their names, which last until weft_builder_finish(). All arguments are copied.
 * A builder keeps its first failure and turns later calls into no-ops, which return "" and never NULL.
 * It belongs to one thread at a time, and never simplifies. */
#ifndef WEFT_BUILDER_H
#define WEFT_BUILDER_H

#include <weft/model.h>

typedef struct WeftBuilder WeftBuilder;

/* Operators have the meaning of ONNX's `opset`, and of version 1 in other domains. The caller owns `*out`. */
WEFT_API WEFT_NODISCARD WeftStatus weft_builder_new(int opset, WeftBuilder **out, WeftError *error);

/* Frees the builder, also on failure. The caller owns `*out`, which is like a loaded model: it can be saved
 * and serialized, and weft_model_check() lists unknown operators, attributes and names. */
WEFT_API WEFT_NODISCARD WeftStatus weft_builder_finish(WeftBuilder *builder, WeftModel **out,
                                                       WeftError *error);

/* Abandons a builder instead. */
WEFT_API void weft_builder_free(WeftBuilder *builder);

/* ---- Values ---- */

/* Both return the value's name: the given one (NULL: "input", "init_input") behind the open scopes, as in
 * "block/weight". A repeat gets "/1", "/2", ... */
WEFT_API const char *weft_builder_input(WeftBuilder *builder, const WeftPort *port);
WEFT_API const char *weft_builder_initializer(WeftBuilder *builder, const char *name,
                                              const WeftTensor *tensor);

/* Makes the value `port->name` an output. With WEFT_UNDEFINED as its type, nothing is declared about it. */
WEFT_API void weft_builder_output(WeftBuilder *builder, const WeftPort *port);

/* ---- Nodes ---- */

/* Stands for the arguments `inputs` and `n_inputs`, in C. */
#define WEFT_INPUTS(...)                                                                                     \
    (const char *const[]){__VA_ARGS__}, sizeof((const char *const[]){__VA_ARGS__}) / sizeof(const char *)

/* `op` is "Add", or has a domain: "ai.graphcore:Scale". An input that is left out is NULL. Returns the name
 * of the only output, such as "Add:0". */
WEFT_API const char *weft_builder_op(WeftBuilder *builder, const char *op, const char *const inputs[],
                                     size_t n_inputs);

/* For any number of outputs. Each of `outputs` is a wanted name, NULL for the default, or "" to leave the
 * output out; it is replaced with the name that the output has got. */
WEFT_API void weft_builder_node(WeftBuilder *builder, const char *op, const char *const inputs[],
                                size_t n_inputs, const char *outputs[], size_t n_outputs);

/* The name and the attributes of the node that was added last. */
WEFT_API void weft_builder_set_name(WeftBuilder *builder, const char *name);
WEFT_API void weft_builder_set_int(WeftBuilder *builder, const char *name, int64_t value);
WEFT_API void weft_builder_set_float(WeftBuilder *builder, const char *name, float value);
WEFT_API void weft_builder_set_text(WeftBuilder *builder, const char *name, const char *value);
WEFT_API void weft_builder_set_ints(WeftBuilder *builder, const char *name, const int64_t values[],
                                    size_t count);
WEFT_API void weft_builder_set_floats(WeftBuilder *builder, const char *name, const float values[],
                                      size_t count);
WEFT_API void weft_builder_set_texts(WeftBuilder *builder, const char *name, const char *const values[],
                                     size_t count);
WEFT_API void weft_builder_set_tensor(WeftBuilder *builder, const char *name, const WeftTensor *value);

/* ---- Scopes ---- */

/* Until it is closed, new names start with `name` and a slash. With NULL, it only bounds placements. */
WEFT_API void weft_builder_open_scope(WeftBuilder *builder, const char *name);

/* Gives the last node a graph attribute, such as "then_branch". Until it is closed, inputs, nodes and outputs
 * go into that graph, which may read the values around it. Afterwards the same node is the last again. */
WEFT_API void weft_builder_open_body(WeftBuilder *builder, const char *attribute);

/* Closes the innermost scope or body. */
WEFT_API void weft_builder_close(WeftBuilder *builder);

typedef enum {
    WEFT_PLACE_VIRTUAL_GRAPH,   /* from 0 */
    WEFT_PLACE_EXECUTION_PHASE, /* from 0 */
    WEFT_PLACE_PRIORITY,        /* higher runs earlier */
    WEFT_PLACE_RECOMPUTE,       /* 1: outputs are recomputed in the backward pass; 0: they are kept */
    WEFT_PLACE_IO_TILES,        /* 1 or 0 */
} WeftPlace;

/* Annotates the nodes that follow, as PopART does, until the innermost scope is closed. PopART's other
 * annotations, such as "__output_tensor_location", are set as attributes. */
WEFT_API void weft_builder_place(WeftBuilder *builder, WeftPlace what, double value);

/* ---- The model ---- */

WEFT_API void weft_builder_metadata(WeftBuilder *builder, const char *key, const char *value);

#endif
