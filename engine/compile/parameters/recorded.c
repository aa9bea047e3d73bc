/* What PyTorch's default exporter says of each read. It lists the module's parameters and buffers, the
 * arguments of the call behind each node, and what each folded initializer came from. But it also keeps just
 * one of equal initializers, so a read's tensor may bear the name of another member, or of a constant. */
#include "compile/parameters/analysis.h"

typedef ARRAY(const Member *) Members;

typedef struct {
    Analysis *a;
    Map present; /* the targets that some tensor of the file is, or was computed from */
    TorchCall call;
    Members open; /* the call's arguments that no read has claimed yet */
    Reads reads;  /* of all its nodes */
} Claimer;

Names folded_from(Analysis *a, const StoredTensor *tensor) {
    Names names;
    has_room(a, read_folded_from(a->arena, &a->record, tensor->name, &names));
    return names;
}

/* The members that the tensor is, or was computed from. Parameters hide the buffers among them. */
static Members sources_of(Analysis *a, const StoredTensor *tensor) {
    Members kinds[2] = {0};
    Names names = folded_from(a, tensor);
    if (!names.count)
        KEEP(a, &names, tensor->name);
    EACH (name, names) {
        const Member *member = map_get(&a->record.by_target, *name);
        if (member)
            KEEP(a, &kinds[member->is_parameter], member);
    }
    return kinds[kinds[true].count > 0];
}

static void claim(Analysis *a, Read *read, const Member *member) {
    read->claim.role = member->is_parameter ? WEFT_WEIGHT_TRAINED : WEFT_WEIGHT_CONSTANT;
    read->claim.reason = member->is_parameter ? "the exporter lists it as a parameter"
                                              : "the exporter lists it as a buffer or constant";
    KEEP(a, &read->claim.targets, member->target);
}

/* ---- Reads that stand for an argument of their call ---- */

static bool is_source(Claimer *c, const Read *read, const Member *member) {
    Members sources = sources_of(c->a, read->tensor);
    EACH (source, sources)
        if (*source == member)
            return true;
    return false;
}

static bool is_merged_away(Claimer *c, const Read *read, const Member *member) {
    return !read->claim.reason && !map_get(&c->present, member->target) && operand_of(read) != OPERAND_STATE;
}

/* A merged member most often lives on in its like of another module: "norm2.weight" in "norm1.weight". */
static bool is_like_source(Claimer *c, const Read *read, const Member *member) {
    Members sources = sources_of(c->a, read->tensor);
    EACH (source, sources)
        if (same_text(leaf_of((*source)->target), leaf_of(member->target)))
            return is_merged_away(c, read, member);
    return false;
}

static bool is_its_statistic(UNUSED Claimer *c, const Read *read, const Member *member) {
    return !read->claim.reason && !member->is_parameter && operand_of(read) == OPERAND_STATISTIC;
}

static bool is_unclaimed_source(Claimer *c, const Read *read, const Member *member) {
    return operand_of(read) != OPERAND_STATISTIC && is_source(c, read, member);
}

/* From the last, since an operator's formula applies its parameters after any constants of its own. */
static void pair_up(Claimer *c, bool fits(Claimer *, const Read *, const Member *)) {
    for (size_t i = c->open.count; i-- > 0;)
        for (size_t k = c->reads.count; c->open.items[i] && k-- > 0;)
            if (fits(c, c->reads.items[k], c->open.items[i])) {
                claim(c->a, c->reads.items[k], c->open.items[i]);
                c->open.items[i] = NULL;
            }
}

/* The exporter takes a bias of zeros out of its layer. The output's second axis has its length. */
static void restore_bias(Claimer *c, Site *site) {
    Analysis *a = c->a;
    const Node *node = site->node;
    const Member **bias = NULL;
    EACH (member, c->open)
        if (*member && (*member)->is_parameter && strstr(leaf_of((*member)->target), "bias"))
            bias = member;
    if (!bias || !site->reads.count || !is_without_bias(site->proto) ||
        operand_at(node, node->n_in) != OPERAND_BIAS || node->out[0]->shape.rank < 2)
        return;
    Read like = *site->reads.items[0];
    Stored zeros = {.type = like.tensor->stored->type, .shape = SHAPE(value_dim(node->out[0], 1))};
    if (!shape_is_valid(&zeros.shape) || zeros.shape.dims[0] > shape_elements(&like.tensor->stored->shape) ||
        !has_room(a, (zeros.data = arena_alloc(a->arena, stored_bytes(&zeros), 1))))
        return;
    like.use = analysis_copy(a, &(Use){(Node *)node, node->n_in}, sizeof(Use));
    like.index = node->n_in;
    like.tensor = restore_tensor(a, (*bias)->target, zeros);
    Read *read = analysis_copy(a, &like, sizeof like);
    if (has_failed(a) || !KEEP(a, &like.tensor->reads, read))
        return;
    claim(a, read, *bias);
    read->claim.reason = "the exporter dropped it as all zeros, and it is put back";
    *bias = NULL;
}

/* ---- Other reads ---- */

/* Whether the call took a tensor that the exporter has since folded or left out, such as `weight.float()`. */
static bool takes_vanished_tensor(Claimer *c, const Read *read) {
    static const char *const made_up[] = {"scalar_tensor", "zeros", "ones", "full", "new_"};
    int given = 0, computed = 0;
    bool has_vanished = false;
    EACH (argument, c->call.arguments) {
        bool is_other = map_get(&c->a->record.by_argument, *argument);
        for (size_t i = 0; i < COUNT(made_up); i++)
            is_other |= starts_with(*argument, made_up[i]);
        const Value *value = graph_find(read->node->graph, *argument);
        given += !is_other;
        has_vanished |= !is_other && (!value || value->stored);
    }
    for (int i = 0; i < read->node->n_in; i++)
        computed += read->node->in[i] && !value_is_constant(read->node->in[i]);
    return has_vanished && given > computed;
}

static bool is_argument(const Claimer *c, const char *name) {
    EACH (argument, c->call.arguments)
        if (same_text(*argument, name))
            return true;
    return false;
}

/* The tensor's name is then that of an argument, or else the argument is among what it was folded from. */
static bool is_folded_argument(Claimer *c, const Read *read) {
    const StoredTensor *tensor = read->tensor;
    Names steps = folded_from(c->a, tensor);
    bool found = steps.count && is_argument(c, tensor->name);
    EACH (step, steps) /* a lone number may have taken only its type or a length from there */
        found |= is_argument(c, *step) && shape_elements(&tensor->stored->shape) > 1;
    return found;
}

/* A parameter of the reader's own module that the file lacks, if the tensor is one of the same name
 * elsewhere. */
static const Member *like_in_module(Claimer *c, const Read *read, const Member *source) {
    const char *target =
        analysis_text(c->a, "%s%s%s", read->module, *read->module ? "." : "", leaf_of(source->target));
    const Member *like = map_get(&c->a->record.by_target, target);
    return like && (like == source || !map_get(&c->present, target)) ? like : NULL;
}

static void claim_indirectly(Claimer *c, Read *read) {
    Members sources = sources_of(c->a, read->tensor);
    bool is_uniform = read->tensor->pattern == PATTERN_UNIFORM, is_exact = is_folded_argument(c, read);
    bool may_be_member = is_exact || takes_vanished_tensor(c, read);
    EACH (source, sources) {
        const Member *like = may_be_member && !is_exact ? like_in_module(c, read, *source) : NULL;
        bool is_own = may_be_member && operand_of(read) != OPERAND_STATE &&
                      (lies_in((*source)->target, read->module) || is_layer_read(read));
        if (like || is_exact || is_own || !is_uniform)
            claim(c->a, read, like ? like : *source);
    }
    if (!read->claim.reason)
        read->claim = (struct Claim){WEFT_WEIGHT_CONSTANT, "the exporter lists no parameter for it"};
}

/* ---- Calls ---- */

bool is_folded_normalization(const TorchCall *call, const Node *node) {
    return call->text && strstr(call->function, "batch_norm") && operand_at(node, 1) == OPERAND_WEIGHT &&
           operand_at(node, 3) != OPERAND_STATISTIC;
}

/* weft puts those behind a layer's product, which may be in the middle of a call. */
static bool serves_later_adapter(Analysis *a, const Site *site) {
    return site->module && starts_with(leaf_of(site->module), "lora") && !call_of(a, site).text;
}

static void claim_call(Claimer *c, Site *first, Site *end) {
    Analysis *a = c->a;
    c->open = (Members){0};
    c->reads = (Reads){0};
    EACH (argument, c->call.arguments)
        if (map_get(&a->record.by_argument, *argument))
            KEEP(a, &c->open, map_get(&a->record.by_argument, *argument));
    for (Site *site = first; site < end; site++) {
        if (serves_later_adapter(a, site))
            continue;
        EACH (read, site->reads)
            KEEP(a, &c->reads, *read);
        if (site->proto)
            restore_bias(c, site);
    }
    pair_up(c, is_its_statistic);
    pair_up(c, is_unclaimed_source);
    pair_up(c, is_like_source);
    pair_up(c, is_merged_away);
    EACH (read, c->reads)
        if (!(*read)->claim.reason)
            claim_indirectly(c, *read);
}

/* The node's call is unknown, or says nothing of its operands. */
static void claim_by_name(Analysis *a, const Site *site) {
    EACH (read, site->reads) {
        Members sources = sources_of(a, (*read)->tensor);
        EACH (source, sources)
            claim(a, *read, *source);
    }
}

TorchCall call_of(Analysis *a, const Site *site) {
    TorchCall call = {0};
    if (site->proto)
        has_room(a, read_torch_call(a->arena, site->proto, &call));
    return has_failed(a) ? (TorchCall){0} : call;
}

void claim_by_record(Analysis *a) {
    Claimer c = {a};
    if (!a->record.members.count || a->options->listed.count)
        return;
    EACH (tensor, a->tensors) {
        Members sources = sources_of(a, *tensor);
        EACH (source, sources)
            has_room(a, map_put(a->arena, &c.present, (*source)->target, *source));
    }
    Site *last = a->sites.items + a->sites.count;
    for (Site *site = a->sites.items, *end; site < last && !has_failed(a); site = end) {
        c.call = call_of(a, site);
        end = site + 1;
        if (!c.call.text || is_folded_normalization(&c.call, site->node)) {
            claim_by_name(a, site);
            continue;
        }
        /* The nodes of a call follow each other, but for those that a rewrite has left without a record. */
        for (Site *next = end; next < last; next++) {
            const char *text = call_of(a, next).text;
            if (text && !same_text(text, c.call.text))
                break;
            end = text ? next + 1 : end;
        }
        claim_call(&c, site, end);
    }
}
