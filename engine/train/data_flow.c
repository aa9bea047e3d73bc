/* Many micro batches in one call: B batches of A micro batches on R replicas. */
#include "ir/numbers.h"
#include "train/trainer.h"

typedef struct {
    const WeftDataFlow *flow;
    const Runner *runner;
    size_t per_batch, replicas;
    char **broadcasts; /* for each such input, a copy for every replica */
    double **sums;     /* for each such anchor: FLOAT16 would soon stop growing */
} Flow;

/* ---- Inputs ---- */

static WeftStatus prepare_input(Flow *f, size_t index, Arena *scratch, WeftError *error) {
    const WeftInputStream *input = &f->flow->inputs[index];
    size_t parts = f->flow->batches * f->per_batch * (input->is_broadcast ? 1 : f->replicas);
    size_t bytes = weft_tensor_bytes(&input->tensor);
    if (input->bytes != parts * bytes)
        return error_set(error, WEFT_INVALID, "the input '%s' has %zu bytes, but %zu micro batches need %zu",
                         input->name, input->bytes, parts, parts * bytes);
    if (input->is_broadcast && !(f->broadcasts[index] = arena_alloc(scratch, f->replicas, bytes)))
        return arena_error(scratch, error);
    return WEFT_OK;
}

static WeftStatus feed_inputs(const Flow *f, size_t micro_batch, WeftError *error) {
    for (size_t i = 0; i < f->flow->n_inputs; i++) {
        const WeftInputStream *input = &f->flow->inputs[i];
        size_t bytes = weft_tensor_bytes(&input->tensor);
        const char *all = input->tensor.data;
        for (size_t replica = 0; input->is_broadcast && replica < f->replicas; replica++)
            copy_bytes(f->broadcasts[i] + replica * bytes, all + micro_batch * bytes, bytes);
        const char *data = input->is_broadcast ? f->broadcasts[i] : all + micro_batch * f->replicas * bytes;
        TRY(feed_replicas(f->runner, input->name, input->tensor.type, input->tensor.shape, data, error));
    }
    return WEFT_OK;
}

/* ---- Anchors ---- */

static WeftStatus check_period(const WeftAnchorStream *anchor, size_t batches, WeftError *error) {
    if ((unsigned)anchor->kind > WEFT_RETURN_SUM || (anchor->kind != WEFT_RETURN_EVERY_N && anchor->period))
        return error_set(error, WEFT_INVALID, "the anchor '%s' has a period, or an unknown kind",
                         anchor->name);
    if (anchor->kind == WEFT_RETURN_EVERY_N && (!anchor->period || batches % anchor->period))
        return error_set(error, WEFT_INVALID, "the period of '%s' is %zu, which does not divide %zu batches",
                         anchor->name, anchor->period, batches);
    return WEFT_OK;
}

static WeftStatus prepare_anchor(Flow *f, size_t index, Arena *scratch, WeftError *error) {
    const WeftAnchorStream *anchor = &f->flow->anchors[index];
    const WeftTensor *tensor = weft_request_output(f->runner->request, anchor->name);
    TRY(check_period(anchor, f->flow->batches, error));
    if (!tensor || !type_is_numeric(tensor->type))
        return error_set(error, WEFT_INVALID, "'%s' is no anchor of numbers whose shape is known",
                         anchor->name);
    bool keeps_one = anchor->kind == WEFT_RETURN_FINAL || anchor->kind == WEFT_RETURN_SUM;
    size_t kept = keeps_one ? 1 : f->flow->batches / MAX(anchor->period, 1) * f->per_batch;
    if (anchor->bytes != kept * weft_tensor_bytes(tensor))
        return error_set(error, WEFT_INVALID, "the anchor '%s' needs %zu bytes, not %zu", anchor->name,
                         kept * weft_tensor_bytes(tensor), anchor->bytes);
    if (anchor->kind == WEFT_RETURN_SUM &&
        !(f->sums[index] = ARENA_NEW(scratch, double, weft_tensor_elements(tensor))))
        return arena_error(scratch, error);
    return WEFT_OK;
}

static void return_anchor(const Flow *f, size_t index, size_t batch, size_t micro_batch) {
    const WeftAnchorStream *anchor = &f->flow->anchors[index];
    const WeftTensor *tensor = weft_request_output(f->runner->request, anchor->name);
    size_t bytes = weft_tensor_bytes(tensor), elements = weft_tensor_elements(tensor),
           period = MAX(anchor->period, 1);
    if (anchor->kind == WEFT_RETURN_SUM) {
        for (size_t i = 0; i < elements; i++)
            f->sums[index][i] += load_double(tensor->type, tensor->data, i);
        store_doubles(tensor->type, anchor->data, 0, elements, f->sums[index]);
    } else if (anchor->kind == WEFT_RETURN_FINAL) {
        copy_bytes(anchor->data, tensor->data, bytes);
    } else if ((batch + 1) % period == 0) {
        copy_bytes((char *)anchor->data + (batch / period * f->per_batch + micro_batch) * bytes, tensor->data,
                   bytes);
    }
}

/* Everything is checked before the first update. */
static WeftStatus prepare_flow(Flow *f, double *shares, Arena *scratch, WeftError *error) {
    for (size_t i = 0; i < f->flow->n_inputs; i++)
        TRY(prepare_input(f, i, scratch, error));
    TRY(feed_inputs(f, 0, error));
    TRY(feed_part_weights(f->runner, &(PartWeights){shares}, error));
    TRY(weft_request_plan(f->runner->request, error));
    for (size_t i = 0; i < f->flow->n_anchors; i++)
        TRY(prepare_anchor(f, i, scratch, error));
    return WEFT_OK;
}

WeftStatus weft_trainer_run(WeftTrainer *trainer, const WeftDataFlow *flow, WeftError *error) {
    SCOPED_ARENA(scratch);
    const Runner *runner = &trainer->runners[RUNNER_MAIN];
    trainer->stepping = RUNNER_MAIN;
    Flow f = {
        .flow = flow,
        .runner = runner,
        .per_batch = micro_batches(&runner->program->options),
        .replicas = (size_t)runner->program->replicas,
        .broadcasts = ARENA_NEW(&scratch, char *, flow->n_inputs),
        .sums = ARENA_NEW(&scratch, double *, flow->n_anchors),
    };
    double *shares = ARENA_NEW(&scratch, double, f.replicas);
    if (!f.broadcasts || !f.sums || !shares)
        return arena_error(&scratch, error);
    if (trainer->staging)
        return error_set(error, WEFT_UNSUPPORTED, "a trainer with stages takes steps, and no data flow");
    if (flow->batches == 0)
        return error_set(error, WEFT_INVALID, "a data flow needs at least one batch");
    for (size_t i = 0; i < f.replicas; i++)
        shares[i] = 1;
    TRY(prepare_flow(&f, shares, &scratch, error));
    for (size_t batch = 0; batch < flow->batches; batch++)
        for (size_t micro_batch = 0; micro_batch < f.per_batch; micro_batch++) {
            TRY(feed_inputs(&f, batch * f.per_batch + micro_batch, error));
            TRY(feed_part_weights(runner, &(PartWeights){shares}, error));
            TRY(run_micro_batch(trainer, runner, micro_batch, f.per_batch, error));
            for (size_t i = 0; i < flow->n_anchors; i++)
                return_anchor(&f, i, batch, micro_batch);
        }
    return WEFT_OK;
}
