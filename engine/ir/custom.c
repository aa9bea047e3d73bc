/* A gradient's node reads the inputs, then the outputs, then their gradients, each padded to a fixed count.
 */
#include "ir/custom.h"

#include "ir/axes.h"
#include "ir/formulas.h"
#include "ir/lowering/lower.h"
#include "ir/numbers.h"

#define WANTED_INPUT "__input" /* of a gradient's node */

/* A node as its operator sees it, but for the data. It is the node's `params`. */
typedef struct {
    const WeftKernel *kernel;
    WeftCall call;
    Tensor *operands; /* the node's inputs, padded, and then its outputs */
    int n_in, n_padded, n_out;
} Site;

static const CustomOperator *custom_of(const Node *node) {
    return node->op->data;
}

static size_t count_inputs(const WeftOperator *user) {
    return user->inputs + user->optional_inputs;
}

/* A function may fail without a word, and its message may lack an end. */
static const char *complaint_in(WeftError *error) {
    error->message[sizeof error->message - 1] = '\0';
    return *error->message ? error->message : "the operator has failed";
}

/* ---- Shapes ---- */

static WeftOperatorAttribute describe_attribute(Builder *b, const Attr *attr) {
    WeftOperatorAttribute out = {attr->name, attr->kind <= ATTR_TEXT ? 1 : (size_t)attr->count};
    float *single = attr->kind == ATTR_FLOAT ? BUILD_NEW(b, float, 1) : NULL;
    if (single)
        *single = (float)attr->f;
    out.ints = attr->kind == ATTR_INT ? &attr->i : attr->kind == ATTR_INTS ? attr->ints : NULL;
    out.floats = attr->kind == ATTR_FLOATS ? attr->floats : single;
    out.texts = attr->kind == ATTR_TEXT ? &attr->text : attr->kind == ATTR_TEXTS ? attr->texts : NULL;
    return out;
}

static Site *new_site(Builder *b, Node *node, const WeftKernel *kernel, int n_padded) {
    const WeftOperator *user = &custom_of(node)->user;
    Site *site = node->params = BUILD_NEW(b, Site, 1);
    Tensor *operands = BUILD_NEW(b, Tensor, (size_t)(n_padded + node->n_out));
    WeftOperatorAttribute *attributes = BUILD_NEW(b, WeftOperatorAttribute, (size_t)node->attrs.count);
    if (build_failed(b))
        return NULL;
    *site = (Site){.kernel = kernel,
                   .operands = operands,
                   .n_in = node->n_in,
                   .n_padded = n_padded,
                   .n_out = node->n_out};
    site->call = (WeftCall){.inputs = operands,
                            .outputs = operands + count_inputs(user),
                            .n_inputs = count_inputs(user),
                            .attributes = attributes,
                            .version = node->version,
                            .context = user->context};
    for (int i = 0; i < node->attrs.count; i++)
        if (!starts_with(node->attrs.items[i].name, "__"))
            attributes[site->call.n_attributes++] = describe_attribute(b, &node->attrs.items[i]);
    for (int i = 0; i < node->n_in; i++) {
        if (node->in[i] && !type_is_numeric(node->in[i]->type))
            build_unsupported(b, "custom operators take numbers, not %s", weft_type_name(node->in[i]->type));
        if (node->in[i])
            operands[i] = (Tensor){node->in[i]->type, node->in[i]->shape};
    }
    return build_failed(b) ? NULL : site;
}

static void forward_infer(Builder *b, Node *node) {
    const WeftOperator *user = &custom_of(node)->user;
    Site *site = new_site(b, node, &user->kernel, (int)count_inputs(user));
    for (int i = 0; site && i < node->n_in; i++)
        if (node->in[i] && user->shape_inputs & INPUT_BIT(i))
            site->operands[i].data = (void *)known_data(b, node->in[i]);
    if (!site || build_failed(b))
        return;
    site->call.n_outputs = (size_t)node->n_out;
    Tensor *outputs = site->operands + site->n_padded;
    WeftError error = {0};
    WeftStatus status = user->shape(&site->call, outputs, &error);
    if (status != WEFT_OK)
        (status == WEFT_UNSUPPORTED ? build_unsupported : build_fail)(b, "%s", complaint_in(&error));
    for (int i = 0; i < node->n_out && !build_failed(b); i++)
        if (build_require(b,
                          outputs[i].type > 0 && outputs[i].type < WEFT_SEQUENCE &&
                              type_is_numeric(outputs[i].type) && outputs[i].shape.rank >= 0,
                          "its shape function gives output %d no numeric type or no rank", i))
            set_output(node, i, outputs[i].type, outputs[i].shape);
}

static void gradient_infer(Builder *b, Node *node) {
    const WeftOperator *user = &custom_of(node)->user;
    Site *site = new_site(b, node, &user->gradient, node->n_in);
    if (!site)
        return;
    WeftCall *call = &site->call;
    call->n_outputs = ((size_t)node->n_in - call->n_inputs) / 2;
    call->input = (size_t)attr_int(node, WANTED_INPUT, 0);
    call->output_gradients = call->outputs + call->n_outputs;
    call->input_gradient = &site->operands[site->n_padded];
    for (size_t i = 0; i < call->n_outputs; i++)
        site->operands[call->n_inputs + i] = call->output_gradients[i];
    site->operands[site->n_padded] = call->inputs[call->input];
    set_output(node, 0, call->input_gradient->type, call->input_gradient->shape);
}

static int carry_batch(const Node *node, const AxisQuestion *q) {
    bool is_batched = custom_of(node)->user.batched_inputs & INPUT_BIT(q->input);
    return is_batched && q->axis == 0 && node->out[q->output]->shape.rank > 0 &&
                   value_dim(node->out[q->output], 0) == value_dim(node->in[q->input], 0)
               ? 0
               : AXIS_MIXED;
}

/* ---- Kernels ---- */

static void custom_tile(const Tile *tile) {
    const Site *site = tile->args;
    Tensor operands[3 * WEFT_MOST_OPERANDS + 1];
    copy_bytes(operands, site->operands, (size_t)(site->n_padded + site->n_out) * sizeof *operands);
    for (int i = 0; i < site->n_in; i++)
        operands[i].data = (void *)tile->in[i];
    for (int i = 0; i < site->n_out; i++)
        operands[site->n_padded + i].data = tile->out[i];
    WeftCall call = site->call;
    call.inputs = operands;
    call.outputs = operands + call.n_inputs;
    if (call.input_gradient) {
        call.output_gradients = call.outputs + call.n_outputs;
        call.input_gradient = operands + site->n_padded;
    }
    WeftError error;
    *error.message = '\0';
    if (site->kernel->run(&call, tile->index, tile->scratch, &error) != WEFT_OK)
        tile_fail(tile, "%s", complaint_in(&error));
}

static WeftStatus custom_lower(Lowering *l, const Node *node) {
    const Site *site = node->params;
    size_t tiles = site->kernel->tiles ? site->kernel->tiles(&site->call) : 1;
    if (!tiles)
        return error_set(l->error, WEFT_INVALID, "its kernel has no tile, though it has elements to write");
    return emit(
        l, (Task){custom_tile, tiles, ARGS(*site),
                  .scratch_bytes = site->kernel->scratch_bytes ? site->kernel->scratch_bytes(&site->call) : 0,
                  .flops = (double)value_elements(node->out[0])});
}

static Value *custom_grad(Builder *b, const Node *node, Value *const dy[], int input) {
    const CustomOperator *custom = custom_of(node);
    int n_in = (int)count_inputs(&custom->user);
    Value *operands[3 * WEFT_MOST_OPERANDS] = {0}, *dx;
    copy_bytes(operands, node->in, (size_t)node->n_in * sizeof *operands);
    for (int i = 0; i < node->n_out; i++) {
        Value *y = node->out[i];
        operands[n_in + i] = custom->user.gradient_reads_outputs ? y : NULL;
        operands[n_in + node->n_out + i] = dy[i] ? dy[i] : op_full(b, y->type, y->shape, 0);
    }
    Attr *attrs = BUILD_NEW(b, Attr, (size_t)node->attrs.count + 1);
    if (!attrs)
        return build_nothing(b);
    attrs[0] = int_attr(WANTED_INPUT, input);
    copy_bytes(attrs + 1, node->attrs.items, (size_t)node->attrs.count * sizeof *attrs);
    Node like = {.op = &custom->gradient,
                 .version = node->version,
                 .attrs = {attrs, node->attrs.count + 1},
                 .n_out = 1};
    build_like(b, &like, (Values){operands, n_in + 2 * node->n_out}, &dx);
    return dx;
}

/* ---- The entries ---- */

const CustomOperator *custom_operator_new(Arena *arena, const WeftOperator *user) {
    CustomOperator *custom = ARENA_NEW(arena, CustomOperator, 1);
    const char *domain = arena_text(arena, user->domain), *type = arena_text(arena, user->type);
    const char *attributes = arena_text(arena, user->attributes ? user->attributes : "");
    const char *name = arena_printf(arena, "%s:%s", user->domain, user->type);
    const char *gradient_name = arena_printf(arena, "%s:%sGrad", user->domain, user->type);
    if (!custom || !domain || !type || !attributes || !name || !gradient_name)
        return NULL;
    custom->user = *user;
    custom->user.domain = domain;
    custom->user.type = type;
    custom->user.attributes = attributes;
    custom->forward = (OpDef){name,
                              domain,
                              .inputs = {(int)user->inputs, (int)count_inputs(user)},
                              .outputs = (int)user->outputs,
                              .attributes = attributes,
                              .infer = forward_infer,
                              .lower = custom_lower,
                              .grad = user->gradient.run ? custom_grad : NULL,
                              .no_grad = user->no_gradient,
                              .carry_axis = user->batched_inputs ? carry_batch : NULL,
                              .widens = true,
                              .data = custom};
    custom->gradient =
        (OpDef){gradient_name,         domain,        .inputs = {0, MANY}, .infer = gradient_infer,
                .lower = custom_lower, .data = custom};
    return custom;
}
