/* Adds nodes to a bound graph. Each node gets its shapes at once, a composite is expanded, and small
 * constants are folded; nothing else is simplified. What is computed from weights alone becomes a derived
 * constant: its node stays in the graph, but runs only once, into the program's store. So to fold, transpose
 * or pack a weight, just build the node that does it.
 *
 * A builder keeps its first failure and turns later calls into no-ops, which return a harmless scalar and
 * never NULL. Formulas therefore need no checks; code that indexes or divides by a shape does. */
#pragma once

#include "ir/isa.h"
#include "ir/op.h"

/* How Dropout and BatchNormalization behave. */
typedef enum { MODE_AS_WRITTEN, MODE_TRAINING, MODE_INFERENCE } Mode;

struct Builder {
    Graph *graph;
    const struct WeftOptions *options;
    Isa isa;
    Mode mode;
    int replicas; /* in all processes */
    WeftError error;

    /* What new nodes get. */
    Node *before; /* their place; NULL is the end */
    Origins origins;
    Placement placement;
    Tags tags;
    const char *made_by;
    const char *name;

    struct Binding *binding; /* only while a model is being bound */
    const Node *building;    /* for messages */
    int nesting;
    Value failed;
};

#define INPUTS(...) ((Values){(Value *const[]){__VA_ARGS__}, (int)COUNT(((Value *const[]){__VA_ARGS__}))})
#define NO_INPUTS ((Values){0})

static inline Values node_inputs(const Node *node) {
    return (Values){node->in, node->n_in};
}

/* build(b, "Softmax", INPUTS(x), ATTRS(int_attr("axis", -1))), with the meaning of the newest opset. */
Value *build(Builder *b, const char *op, Values inputs, Attrs attrs);
void build_many(Builder *b, const char *op, Values inputs, Attrs attrs, int n_out, Value *out[]);

/* The same operator, version and attributes on other inputs; fills `like->n_out` outputs. */
void build_like(Builder *b, const Node *like, Values inputs, Value *out[]);

/* The same with `n_out` outputs, but false, with nothing built, for a node that can only run on the host. */
bool build_unless_host(Builder *b, const Node *like, Values inputs, int n_out, Value *out[]);

/* New nodes go before `node`, and inherit its origins, placement and tags. */
void builder_replace(Builder *b, Node *node);

/* New nodes also stand for `node`, which a fusion swallows. */
void builder_absorb(Builder *b, const Node *node);

/* New nodes go to the end, in that role and with no origin. */
void builder_append(Builder *b, Role role);

/* ---- Failing ---- */

static inline bool build_failed(const Builder *b) {
    return b->error.status != WEFT_OK;
}

/* The node's name and type are put in front. Both return the harmless scalar. */
Value *build_fail(Builder *b, const char *format, ...) PRINTF_LIKE(2, 3);
Value *build_unsupported(Builder *b, const char *format, ...) PRINTF_LIKE(2, 3);

/* Fails unless `condition` holds. True if the builder is still sound: `if (!build_require(...)) return;` */
#define build_require(b, condition, ...)                                                                     \
    ((condition) ? !build_failed(b) : (build_fail(b, __VA_ARGS__), false))

/* The harmless scalar. */
Value *build_nothing(Builder *b);

/* Fails for want of memory unless `allocated`. True if the builder is still sound. */
bool build_check_memory(Builder *b, bool allocated);

/* Zeroed memory that lasts as long as the graph; NULL, and a failed builder, if there is none. */
void *build_alloc(Builder *b, size_t count, size_t size);
#define BUILD_NEW(b, Type, count) ((Type *)build_alloc(b, count, sizeof(Type)))

/* ---- Inside `infer` and `expand` ---- */

/* Does nothing for an index past the node's outputs. The builder checks the shape afterwards. */
void set_output(Node *node, int index, WeftType type, Shape shape);

/* `infer` for an output like the first input. */
void infer_like_input(Builder *b, Node *node);

/* `axis`, counted from the front. Fails, giving 0, outside -rank .. rank - 1. */
int checked_axis(Builder *b, int64_t axis, int rank);

/* The position of a text attribute among `choices`, which end with NULL. The first is the default. */
int checked_choice(Builder *b, const Node *node, const char *attribute, const char *const choices[]);

/* Fails, giving a scalar's shape, if there are too many dimensions or they are not valid. */
Shape checked_shape(Builder *b, Ints dims);

/* The contents of a value that a shape depends on; NULL, and a failed builder, if they cannot be had.
 * A value that is not constant is fine too: the binder then ties the plan to it, or cuts the plan here and
 * comes back to this node when the value exists. */
const void *known_data(Builder *b, Value *value);

/* The same for numbers of any type. An absent (NULL) value gives an empty list, NULL or `otherwise`. */
Ints known_ints(Builder *b, Value *value);
const double *known_numbers(Builder *b, Value *value);
int64_t known_int(Builder *b, Value *value, int64_t otherwise);
double known_number(Builder *b, Value *value, double otherwise);

/* A list that is an attribute in older opsets and an input in newer ones; empty if it is neither. */
Ints attr_or_input_ints(Builder *b, const Node *node, const char *attribute, int input);

/* Whether `value` is a literal whose elements are all one number, and which.
 * It never fails or ties the plan. */
bool is_uniform(const Value *value, double *number);

/* ---- Constants ---- */

/* `data` is copied. */
Value *constant(Builder *b, WeftType type, Shape shape, const void *data);
Value *constant_stored(Builder *b, const Stored *stored);
Value *constant_ints(Builder *b, Ints ints);
Value *scalar(Builder *b, WeftType type, double number);
Value *scalar_int(Builder *b, int64_t number);

static inline Value *scalar_like(Builder *b, const Value *like, double number) {
    return scalar(b, like->type, number);
}
