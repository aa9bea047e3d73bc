#include "ir/builder.h"

#include "ir/fold.h"
#include "ir/widening.h"

enum { DEEPEST_EXPANSION = 200 };

PRINTF_LIKE(3, 0) static Value *fail(Builder *b, WeftStatus status, const char *format, va_list args) {
    if (!build_failed(b)) {
        error_vset(&b->error, status, format, args);
        const Node *culprit = b->origins.count ? b->origins.items[0] : b->building;
        if (culprit)
            node_blame(culprit, status, &b->error);
    }
    return build_nothing(b);
}

Value *build_fail(Builder *b, const char *format, ...) {
    va_list args;
    va_start(args, format);
    Value *nothing = fail(b, WEFT_INVALID, format, args);
    va_end(args);
    return nothing;
}

Value *build_unsupported(Builder *b, const char *format, ...) {
    va_list args;
    va_start(args, format);
    Value *nothing = fail(b, WEFT_UNSUPPORTED, format, args);
    va_end(args);
    return nothing;
}

Value *build_nothing(Builder *b) {
    b->failed.type = WEFT_FLOAT32;
    return &b->failed;
}

bool build_check_memory(Builder *b, bool allocated) {
    if (!allocated && !build_failed(b))
        arena_error(b->graph->arena, &b->error);
    return !build_failed(b);
}

void *build_alloc(Builder *b, size_t count, size_t size) {
    void *memory = arena_alloc(b->graph->arena, count, size);
    build_check_memory(b, memory);
    return memory;
}

void builder_replace(Builder *b, Node *node) {
    b->before = node;
    b->origins = node->origins;
    b->placement = node->placement;
    b->tags = node->tags;
    b->tags.layout = LAYOUT_KEPT;
    b->name = node->name;
}

void builder_append(Builder *b, Role role) {
    b->before = NULL;
    b->origins = (Origins){0};
    b->placement = (Placement){.role = role};
    b->tags = (Tags){0};
    b->name = NULL;
}

static bool has_origin(Origins origins, const Node *origin) {
    for (int i = 0; i < origins.count; i++)
        if (origins.items[i] == origin)
            return true;
    return false;
}

void builder_absorb(Builder *b, const Node *node) {
    enum { MOST_ORIGINS = 64 }; /* or folding a long chain into one node would take quadratic time */
    if (!node || !node->origins.count || b->origins.count >= MOST_ORIGINS)
        return;
    int room = MIN(b->origins.count + node->origins.count, MOST_ORIGINS), count = b->origins.count;
    const Node **items = BUILD_NEW(b, const Node *, (size_t)room);
    if (!items)
        return;
    copy_bytes(items, b->origins.items, (size_t)count * sizeof *items);
    for (int i = 0; i < node->origins.count && count < room; i++)
        if (!has_origin(b->origins, node->origins.items[i]))
            items[count++] = node->origins.items[i];
    b->origins = (Origins){items, count};
}

void set_output(Node *node, int index, WeftType type, Shape shape) {
    if (index < node->n_out) {
        node->out[index]->type = type;
        node->out[index]->shape = shape;
    }
}

void infer_like_input(Builder *b, Node *node) {
    set_output(node, 0, node->in[0]->type, node->in[0]->shape);
}

int checked_axis(Builder *b, int64_t axis, int rank) {
    if (!build_require(b, axis >= -rank && axis < rank, "axis %lld is out of range for rank %d",
                       (long long)axis, rank))
        return 0;
    return (int)(axis < 0 ? axis + rank : axis);
}

int checked_choice(Builder *b, const Node *node, const char *attribute, const char *const choices[]) {
    const char *given = attr_text(node, attribute, choices[0]);
    for (int i = 0; choices[i]; i++)
        if (same_text(given, choices[i]))
            return i;
    build_fail(b, "unknown %s '%.100s'", attribute, given);
    return 0;
}

static bool check_shape(Builder *b, const Shape *shape) {
    if (shape->rank > MAX_RANK)
        build_unsupported(b, "rank %d is above the limit of %d", shape->rank, MAX_RANK);
    else if (!shape_is_valid(shape))
        build_fail(b, "the shape %s is negative or too large", shape_text(shape).text);
    return !build_failed(b);
}

Shape checked_shape(Builder *b, Ints dims) {
    Shape shape = {dims.count};
    copy_bytes(shape.dims, dims.items, (size_t)MIN(dims.count, MAX_RANK) * sizeof(int64_t));
    return check_shape(b, &shape) ? shape : SCALAR_SHAPE;
}

static void check_inputs(Builder *b, const Node *node) {
    const OpDef *op = node->op;
    for (int i = 0; i < op->inputs.least; i++)
        if (!node_input(node, i))
            build_fail(b, "%s lacks input %d", op->type, i);
    const Value *first = node_input(node, 0);
    if (first && op->types && !type_in(first->type, op->types))
        build_unsupported(b, "%s does not take %s", op->type, weft_type_name(first->type));
}

/* The type of the first float input, if that has 16 bits. A later input never narrows the result. */
static WeftType narrow_type(const Node *node) {
    for (int i = 0; i < node->n_in; i++)
        if (node->in[i] && type_in(node->in[i]->type, TYPES_FLOAT))
            return type_in(node->in[i]->type, TYPES_HALF) ? node->in[i]->type : WEFT_UNDEFINED;
    return WEFT_UNDEFINED;
}

static void add_primitive(Builder *b, Node *node, Value *out[]) {
    for (int i = 0; i < node->n_out; i++) {
        node->out[i] = graph_new_value(b->graph, VALUE_TEMPORARY);
        if (!build_check_memory(b, node->out[i]))
            return;
    }
    node->op->infer(b, node);
    for (int i = 0; i < node->n_out && check_shape(b, &node->out[i]->shape); i++) {
        if (node->out[i]->type == WEFT_UNDEFINED)
            build_unsupported(b, "%s does not give an output %d", node->type, i);
        out[i] = node->out[i];
    }
    if (build_failed(b))
        return;
    for (int i = 0; i < node->n_in; i++)
        if (node->in[i] && node->in[i]->known_as)
            node->in[i] = node->in[i]->known_as;
    if (!node_can_fold(node) || !fold_node(b, node))
        graph_insert(b->graph, node, b->before);
}

/* False if the node can only run on the host. */
static bool expand_or_add(Builder *b, Node *node, Value *out[]) {
    const OpDef *op = node->op;
    if (op->expand) {
        for (int i = 0; i < node->n_out; i++) {
            node->out[i] = build_nothing(b); /* only says that the output is wanted */
            out[i] = NULL;
        }
        op->expand(b, node, out);
        if (build_failed(b) || (node->n_out && out[0]) || (!op->infer && !op->host))
            return true;
    }
    if (!op->infer || (op->needs_host && op->needs_host(node)))
        return false;
    add_primitive(b, node, out);
    return true;
}

static bool add_widened(Builder *b, Node *node, Value *out[]) {
    WeftType narrow = node->op->widens ? narrow_type(node) : WEFT_UNDEFINED;
    for (int i = 0; node->op->widens && i < node->n_in; i++)
        node->in[i] = op_widened(b, node->in[i]);
    bool is_built = build_failed(b) || expand_or_add(b, node, out);
    for (int i = 0; narrow && is_built && !build_failed(b) && i < node->n_out; i++)
        if (out[i] && out[i]->type == WEFT_FLOAT32)
            out[i] = op_cast(b, out[i], narrow);
    return is_built;
}

static Node *new_node(Builder *b, const Node *like, Values inputs, int n_out) {
    while (inputs.count > 0 && !inputs.items[inputs.count - 1])
        inputs.count--;
    Node *node = build_failed(b) ? NULL : graph_new_node(b->graph, inputs.count, n_out);
    if (!build_check_memory(b, node))
        return NULL;
    node->op = like->op;
    node->domain = like->op->domain ? like->op->domain : "";
    node->type = like->op->type;
    node->version = like->version;
    node->attrs = like->attrs;
    node->n_captured = like->n_captured;
    node->name = b->name;
    node->placement = b->placement;
    node->tags = b->tags;
    node->origins = b->origins;
    node->made_by = b->made_by;
    copy_bytes(node->in, inputs.items, (size_t)inputs.count * sizeof *node->in);
    return node;
}

bool build_unless_host(Builder *b, const Node *like, Values inputs, int n_out, Value *out[]) {
    Node *node = new_node(b, like, inputs, n_out);
    const Node *outer = b->building;
    bool is_built = true;
    b->building = node;
    if (++b->nesting > DEEPEST_EXPANSION)
        build_unsupported(b, "operators are nested more than %d deep", DEEPEST_EXPANSION);
    if (node)
        check_inputs(b, node);
    if (!build_failed(b))
        is_built = add_widened(b, node, out);
    b->nesting--;
    b->building = outer;
    for (int i = 0; build_failed(b) && i < n_out; i++)
        out[i] = build_nothing(b);
    return is_built;
}

static void build_node(Builder *b, const Node *like, Values inputs, int n_out, Value *out[]) {
    if (build_unless_host(b, like, inputs, n_out, out))
        return;
    for (int i = 0; i < n_out; i++)
        out[i] = build_unsupported(b, "the shape that %s gives depends on data", like->op->type);
}

void build_like(Builder *b, const Node *like, Values inputs, Value *out[]) {
    build_node(b, like, inputs, like->n_out, out);
}

void build_many(Builder *b, const char *op, Values inputs, Attrs attrs, int n_out, Value *out[]) {
    Node like = {.op = op_named(op), .version = LATEST_VERSION};
    if (!like.op)
        build_unsupported(b, "it needs the operator %s, which weft does not have", op);
    else
        build_check_memory(b, attrs_copy(b->graph->arena, attrs, &like.attrs));
    build_node(b, &like, inputs, n_out, out);
}

Value *build(Builder *b, const char *op, Values inputs, Attrs attrs) {
    Value *out = NULL;
    build_many(b, op, inputs, attrs, 1, &out);
    return out ? out : build_fail(b, "%s gives no output", op);
}
