/* Finding operators, and checking nodes against their signatures. */
#include "ir/op.h"

#include <pthread.h>

enum { MOST_OPS = 1024, BUCKETS = 2 * MOST_OPS };

static pthread_once_t indexed = PTHREAD_ONCE_INIT;
static const OpDef *all_ops[MOST_OPS + 1];
static const OpDef *by_type[BUCKETS]; /* open addressing, so one type's entries lie in one run */

static size_t bucket_of(const char *type) {
    return hash_text((Hash){0}, type).low % BUCKETS;
}

static void index_ops(void) {
    size_t count = 0;
    for (const OpDef *const *table = operator_tables; *table; table++) {
        for (const OpDef *op = *table; op->type; op++) {
            assert(count < MOST_OPS);
            all_ops[count++] = op;
            size_t at = bucket_of(op->type);
            while (by_type[at])
                at = (at + 1) % BUCKETS;
            by_type[at] = op;
        }
    }
}

static const OpDef *look_up(const char *domain, size_t domain_length, const char *type) {
    pthread_once(&indexed, index_ops);
    for (size_t at = bucket_of(type); by_type[at]; at = (at + 1) % BUCKETS) {
        const char *own = by_type[at]->domain ? by_type[at]->domain : "";
        if (same_text(by_type[at]->type, type) && strlen(own) == domain_length &&
            !memcmp(own, domain, domain_length))
            return by_type[at];
    }
    return NULL;
}

const OpDef *op_find(const char *domain, const char *type) {
    if (!domain || same_text(domain, "ai.onnx"))
        domain = "";
    return same_text(domain, DOMAIN_WEFT) ? NULL : look_up(domain, strlen(domain), type);
}

const OpDef *op_named(const char *name) {
    const char *colon = strchr(name, ':');
    if (colon)
        return look_up(name, (size_t)(colon - name), colon + 1);
    static const char *const domains[] = {"", DOMAIN_WEFT, DOMAIN_GRAPHCORE};
    const OpDef *op = NULL;
    for (size_t i = 0; i < COUNT(domains) && !op; i++)
        op = look_up(domains[i], strlen(domains[i]), name);
    return op;
}

const OpDef *op_at(size_t index) {
    pthread_once(&indexed, index_ops);
    return index < MOST_OPS ? all_ops[index] : NULL;
}

static const struct {
    const char *code, *words;
} attr_kinds[] = {
    [ATTR_INT] = {"i", "an integer"},
    [ATTR_FLOAT] = {"f", "a float"},
    [ATTR_TEXT] = {"s", "a string"},
    [ATTR_INTS] = {"ints", "a list of integers"},
    [ATTR_FLOATS] = {"floats", "a list of floats"},
    [ATTR_TEXTS] = {"texts", "a list of strings"},
    [ATTR_TENSOR] = {"t", "a tensor"},
    [ATTR_GRAPH] = {"g", "a graph"},
    [ATTR_BYTES] = {"bytes", "bytes"},
};

static bool is_word(const char *start, size_t length, const char *word) {
    return strlen(word) == length && !memcmp(start, word, length);
}

typedef enum { ATTR_UNKNOWN, ATTR_OF_OTHER_KIND, ATTR_UNDERSTOOD } AttrVerdict;

static AttrVerdict judge_attr(const OpDef *op, const Attr *attr) {
    /* The second is a hint of the first opsets that never changed a result. */
    if (starts_with(attr->name, "__") || same_text(attr->name, "consumed_inputs"))
        return ATTR_UNDERSTOOD;
    AttrVerdict verdict = ATTR_UNKNOWN;
    for (const char *entry = op->attributes; entry && *entry; entry += strspn(entry, " ")) {
        size_t name_length = strcspn(entry, ": "), length = strcspn(entry, " ");
        if (name_length < length && is_word(entry, name_length, attr->name)) {
            if (is_word(entry + name_length + 1, length - name_length - 1, attr_kinds[attr->kind].code))
                return ATTR_UNDERSTOOD;
            verdict = ATTR_OF_OTHER_KIND;
        }
        entry += length;
    }
    return verdict;
}

PRINTF_LIKE(4, 5)
static WeftStatus add_fault(const Node *node, WeftStatus status, WeftError *error, const char *format, ...) {
    WeftError fault;
    va_list args;
    va_start(args, format);
    node_blame(node, error_vset(&fault, status, format, args), &fault);
    va_end(args);
    error_append(error, status, "%s", fault.message);
    return status;
}

WeftStatus op_check_signature(const Node *node, WeftError *error) {
    const OpDef *op = node->op;
    WeftStatus status = WEFT_OK;
    int n_in = node->n_in - node->n_captured, n_out = node->n_out;
    while (n_in > 0 && !node->in[n_in - 1])
        n_in--;
    while (n_out > 0 && !node->out[n_out - 1])
        n_out--;
    int most = MAX(op->inputs.most, op->inputs.least);
    if (n_in > most)
        status = add_fault(node, WEFT_INVALID, error, "it has %d inputs, but takes at most %d", n_in, most);
    for (int i = 0; i < op->inputs.least && status == WEFT_OK; i++)
        if (i >= n_in || !node->in[i])
            status =
                add_fault(node, WEFT_INVALID, error, "input %d is missing; it needs %d", i, op->inputs.least);
    if (n_out > MAX(op->outputs, 1))
        status = add_fault(node, WEFT_INVALID, error, "it has %d outputs, but gives at most %d", n_out,
                           MAX(op->outputs, 1));
    for (const Attr *attr = node->attrs.items; attr && attr < node->attrs.items + node->attrs.count; attr++) {
        AttrVerdict verdict = judge_attr(op, attr);
        if (verdict == ATTR_UNKNOWN)
            status = add_fault(node, WEFT_UNSUPPORTED, error, "unknown attribute '%.100s'", attr->name);
        if (verdict == ATTR_OF_OTHER_KIND)
            status = add_fault(node, WEFT_INVALID, error, "the attribute '%s' cannot be %s", attr->name,
                               attr_kinds[attr->kind].words);
    }
    return status;
}
