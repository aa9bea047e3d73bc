/* Which operands are cut into slices: a language model's logits, what a model's annotations name, whatever
 * is too large for a memory limit, and the update of a spilled weight. */
#include "compile/memory/memory.h"
#include "compile/memory/slices.h"
#include "compile/passes.h"
#include "ops/linear/product.h"

static void tidy_up(Compilation *c) {
    if (!build_failed(&c->builder) && graph_sort(c->graph, &c->builder.error) == WEFT_OK)
        remove_dead_nodes(c->graph);
}

/* ---- Logits ---- */

/* A product reads all of a packed weight for every 192 rows anyway, and packs a trained one for every 512.
 * So slices of that many cost no time. */
static void slice_logits(Compilation *c, const Node *loss) {
    enum { LEAST_CLASSES = 1024, LEAST_SLICE_BYTES = 4 << 20, FROZEN_ROWS = 192, TRAINED_ROWS = 512 };
    Value *logits = unviewed(loss->in[0]);
    int64_t rows = value_elements(loss->in[1]);
    SCOPED_SLICED(s, &c->builder, rows, value_bytes(logits) / 2);
    if (rows <= FROZEN_ROWS || value_dim(loss->in[0], -1) < LEAST_CLASSES || !cut_value(&s, logits))
        return;
    size_t bytes = s.largest_bytes / (size_t)rows * (s.has_sum ? TRAINED_ROWS : FROZEN_ROWS);
    build_slices(&s, rows_within(&s, MAX(bytes, LEAST_SLICE_BYTES)));
    tidy_up(c);
}

void slice_output_layers(Compilation *c) {
    int n_nodes = c->graph->n_nodes;
    EACH_NODE (node, c->graph)
        if (node->id < n_nodes && node_is(node, "CrossEntropy"))
            slice_logits(c, node);
}

/* ---- Frozen weights ---- */

/* The model's own tensor that is a product's right-hand side, packed or not; or NULL. */
static Value *frozen_weight(const Node *product) {
    const Node *packing = producer_if(product->in[PRODUCT_B], "PackFactor");
    Value *weight = unviewed(packing ? packing->in[0] : product->in[PRODUCT_B]);
    return value_is_constant(weight) && weight->stored && weight->type == WEFT_FLOAT32 ? weight : NULL;
}

/* Slices a product along the rows in which that weight is stored: into so many slices or, with a `factor` of
 * 0, into slices of that size. They are yet to be packed. */
static void slice_frozen_weight(Builder *b, Node *node, int64_t factor, size_t slice_bytes) {
    Value *weight = frozen_weight(node);
    if (!weight || value_bytes(weight) <= slice_bytes || node->is_ordered)
        return;
    FusedProduct f = fused_product_of(node);
    f.in[PRODUCT_B] = weight;
    f.product.b_is_packed = false;
    f.product.b.method = METHOD_PLAIN;
    builder_replace(b, node);
    Value *unpacked = op_fused_product(b, &f);
    if (build_failed(b))
        return;
    value_replace(b->graph, node->out[0], unpacked);
    graph_remove(b->graph, node);
    SCOPED_SLICED(s, b, value_dim(weight, 0), SIZE_MAX);
    if (cut_node(&s, unpacked->producer, PRODUCT_B))
        build_slices(&s, factor ? CEIL_DIV(s.rows, factor) : rows_within(&s, slice_bytes));
}

/* ---- PopART's serialisation ---- */

static const Node *serialised_origin(const Node *node) {
    for (int i = 0; node_is(node, "FusedMatMul") && i < node->origins.count; i++) {
        const Node *origin = node->origins.items[i];
        if (!same_text(attr_text(origin, SERIALISATION_MODE, "none"), "none") &&
            attr_int(origin, SERIALISATION_FACTOR, 1) > 1)
            return origin;
    }
    return NULL;
}

/* The products of the backward pass have the same rows, as their own or as their depth. */
static void serialise_rows(Builder *b, const Node *forward, int64_t factor) {
    static const int operands[] = {PRODUCT_A, PRODUCT_B, FIRST_OUTPUT};
    const Node *origin = serialised_origin(forward);
    int64_t rows = (int64_t)fused_product_of(forward).product.rows;
    int n_nodes = b->graph->n_nodes;
    EACH_NODE (node, b->graph) {
        for (size_t i = 0; i < COUNT(operands) && node->id < n_nodes && serialised_origin(node) == origin;
             i++) {
            SCOPED_SLICED(s, b, rows, SIZE_MAX);
            if (!node->is_removed && cut_node(&s, node, operands[i]))
                build_slices(&s, CEIL_DIV(rows, factor));
        }
    }
}

static void serialise(Builder *b, Node *node, const Node *origin) {
    int64_t factor = attr_int(origin, SERIALISATION_FACTOR, 1);
    Value *right = unviewed(node->in[PRODUCT_B]);
    if (same_text(attr_text(origin, SERIALISATION_MODE, ""), "input_channels")) {
        serialise_rows(b, node, factor);
    } else if (frozen_weight(node)) {
        slice_frozen_weight(b, node, factor, 0);
    } else {
        int64_t rows = value_dim(node->in[PRODUCT_B], -2);
        SCOPED_SLICED(s, b, rows, value_bytes(right));
        if (cut_node(&s, node, PRODUCT_B))
            build_slices(&s, CEIL_DIV(rows, factor));
    }
}

void serialise_products(Compilation *c) {
    int n_nodes = c->graph->n_nodes;
    EACH_NODE (node, c->graph) {
        const Node *origin = node->id < n_nodes ? serialised_origin(node) : NULL;
        if (origin && node->placement.role == ROLE_FORWARD && !build_failed(&c->builder)) {
            serialise(&c->builder, node, origin);
            tidy_up(c);
        }
    }
    if (c->graph->n_nodes > n_nodes)
        pack_factors(c);
}

/* ---- Under a limit ---- */

typedef struct {
    int64_t items[4 * MAX_RANK];
    size_t count;
} RowCounts;

/* What the value and its views have along their first axes, from the fewest up. */
static void list_row_counts(const Value *value, RowCounts *counts) {
    for (int end = 1; end < MAX(value->shape.rank, 2) && counts->count < COUNT(counts->items); end++) {
        size_t at = counts->count++;
        counts->items[at] = shape_product(&value->shape, 0, MIN(end, value->shape.rank));
        for (; at > 0 && counts->items[at - 1] > counts->items[at]; at--)
            SWAP(counts->items[at - 1], counts->items[at]);
    }
    EACH_USE (use, value)
        if (use->node->op->is_view)
            list_row_counts(use->node->out[0], counts);
}

/* Fewer rows pass through more operators, as whole samples do through convolutions. So it takes the fewest
 * that make the slices small enough, or else the most that it can. */
static void slice_value(Compilation *c, Value *value, size_t most_bytes) {
    RowCounts counts = {.count = 0};
    list_row_counts(value, &counts);
    int64_t rows = 0;
    for (size_t i = 0; i < counts.count && (size_t)rows * most_bytes < value_bytes(value); i++) {
        SCOPED_SLICED(s, &c->builder, counts.items[i], SIZE_MAX);
        rows = cut_value(&s, value) ? s.rows : rows;
    }
    SCOPED_SLICED(s, &c->builder, rows, most_bytes + 1);
    if (!cut_value(&s, value))
        return;
    /* An update holds a slice of each of its tensors, and the next as well. */
    build_slices(&s, rows_within(&s, s.has_update ? MIN(most_bytes / 2, UPDATE_SLICE_BYTES) : most_bytes));
    tidy_up(c);
}

void slice_large_operands(Compilation *c, size_t most_bytes) {
    Builder *b = &c->builder;
    int n_nodes = c->graph->n_nodes;
    EACH_NODE (node, c->graph)
        for (int i = 0; i < node->n_out && node->id < n_nodes && !node->is_removed && !node->op->is_view; i++)
            if (node->out[i]->kind == VALUE_TEMPORARY && value_bytes(node->out[i]) > most_bytes)
                slice_value(c, node->out[i], most_bytes);
    SCOPED_ARENA(scratch);
    ValueList weights = list_weights(b, &scratch);
    EACH (weight, weights)
        if ((*weight)->variable && value_bytes(*weight) > most_bytes)
            slice_value(c, *weight, most_bytes);
    n_nodes = c->graph->n_nodes;
    EACH_NODE (node, c->graph)
        if (node->id < n_nodes && node_is(node, "FusedMatMul"))
            slice_frozen_weight(b, node, 0, most_bytes);
    if (c->graph->n_nodes > n_nodes)
        pack_factors(c);
    tidy_up(c);
}

/* ---- Updates ---- */

/* Not one that also gives a new tensor, as Lamb's does for its norm: that would exist twice while it is
 * joined. */
static bool cut_update(Sliced *s, Node *update, const Value *operand) {
    for (int i = __builtin_popcount(update->op->overwrites); i < update->n_out; i++)
        if (update->out[i] && value_is_used(update->out[i]))
            return false;
    return value_bytes(operand) > 2 * UPDATE_SLICE_BYTES && cut_node(s, update, FIRST_OUTPUT);
}

size_t bytes_updated_at_once(Builder *b, Node *update, const Value *operand) {
    SCOPED_SLICED(s, b, value_dim(operand, 0), SIZE_MAX);
    return cut_update(&s, update, operand) ? 2 * UPDATE_SLICE_BYTES
                                           : value_bytes(operand); /* one slice ahead */
}

void slice_update(Builder *b, Node *update, const Value *operand) {
    SCOPED_SLICED(s, b, value_dim(operand, 0), SIZE_MAX);
    if (cut_update(&s, update, operand))
        build_slices(&s, rows_within(&s, UPDATE_SLICE_BYTES));
}
