/* The public functions, and calibration. */
#include "quantize/quantizer.h"

#include "compile/program.h"
#include <stdlib.h>
#include <weft/operator.h>

enum { USUAL_BLOCK = 32 };

static const struct {
    const char *name;
    int opset; /* the first that has its operators */
} forms[] = {
    [WEFT_STATIC_INT8] = {"static", 13},
    [WEFT_DYNAMIC_INT8] = {"dynamic", 11},
    [WEFT_INT4_WEIGHTS] = {"int4", 7},
    [WEFT_FLOAT16_WEIGHTS] = {"float16", 6},
};

const char *weft_quantized_form_name(size_t form) {
    return form < COUNT(forms) ? forms[form].name : NULL;
}

/* ---- Starting ---- */

static WeftStatus check_settings(const WeftQuantizerSettings *settings, WeftError *error) {
    int block = settings->block;
    const char *fault = !weft_quantized_form_name(settings->form)      ? "there is no such form"
                        : block && settings->form != WEFT_INT4_WEIGHTS ? "only int4 has blocks"
                        : block && (block < 16 || block > 256 || block & (block - 1))
                            ? "a block has 16, 32, 64, 128 or 256 weights"
                        : settings->uses_full_range && settings->form > WEFT_DYNAMIC_INT8
                            ? "the full range is for static and dynamic"
                            : NULL;
    return fault ? error_set(error, WEFT_INVALID, "%s", fault) : WEFT_OK;
}

/* Has the quantizer's model give way to `*next`, if a rewrite has made one. */
static WeftStatus advance(WeftQuantizer *q, WeftStatus status, WeftModel *const *next) {
    if (status == WEFT_OK) {
        weft_model_free(q->model);
        q->model = *next;
    }
    return status;
}

static WeftStatus start(WeftQuantizer *q, const WeftModel *model, const WeftOptions *options,
                        WeftError *error) {
    WeftOptions *defaults = NULL;
    WeftModel *next = NULL;
    if (!options)
        TRY(weft_options_new(&defaults, error));
    options_copy(&q->options, options ? options : defaults);
    weft_options_free(defaults);
    TRY(weft_model_with_operators(model, &q->options, &q->model, error));
    TRY(weft_model_check(q->model, error));
    TRY(advance(q, inline_functions(q->model, &next, error), &next));
    TRY(advance(q, raise_opset(q->model, &q->options, forms[q->settings.form].opset, &next, error), &next));
    if (q->settings.form == WEFT_STATIC_INT8)
        TRY(advance(q, fold_into_layers(q->model, &q->options, &next, error), &next));
    return list_layers(q, error);
}

WeftStatus weft_quantizer_new(const WeftModel *model, const WeftOptions *options,
                              const WeftQuantizerSettings *settings, WeftQuantizer **out, WeftError *error) {
    *out = NULL;
    TRY(check_settings(settings, error));
    WeftQuantizer *q = calloc(1, sizeof *q);
    if (!q)
        return error_no_memory(error, sizeof *q);
    q->settings = *settings;
    q->settings.block = settings->block ? settings->block : USUAL_BLOCK;
    WeftStatus status = start(q, model, options, error);
    q->settings.n_kept = 0;
    if (status == WEFT_OK)
        *out = q;
    else
        weft_quantizer_free(q);
    return status;
}

static void end_calibration(WeftQuantizer *q) {
    weft_request_free(q->request);
    weft_program_free(q->program);
    q->request = NULL;
    q->program = NULL;
}

void weft_quantizer_free(WeftQuantizer *q) {
    if (!q)
        return;
    end_calibration(q);
    weft_model_free(q->model);
    options_release(&q->options);
    arena_free(&q->arena);
    free(q);
}

const WeftLayer *weft_quantizer_layer(const WeftQuantizer *q, size_t index) {
    return index < q->layers.count ? &q->layers.items[index]->about : NULL;
}

static WeftStatus choose_layers(Making *m, const bool stays_float[], WeftError *error) {
    for (size_t i = 0; i < m->q->layers.count; i++) {
        Layer *layer = m->q->layers.items[i];
        layer->is_chosen = !layer->about.why_float && !(stays_float && stays_float[i]);
    }
    return m->q->settings.form == WEFT_STATIC_INT8 ? place_levels(m, error) : WEFT_OK;
}

/* ---- Calibration. It watches the tensors that all layers together need, which serve any fewer too. ---- */

static bool watch(Making *m, const Value *value, WeftOptions *options, Histogram **histograms) {
    if (!needs_range(m, value))
        return true;
    return (histograms[value->id] || (histograms[value->id] = histogram_new(&m->q->arena))) &&
           ARRAY_PUSH(&m->q->arena, &options->anchors, value->name);
}

static WeftStatus begin_calibration(WeftQuantizer *q, WeftError *error) {
    SCOPED_ARENA(scratch);
    Making m = {q, &scratch};
    TRY(choose_layers(&m, NULL, error));
    const Graph *graph = q->model->graph;
    Histogram **histograms =
        q->histograms ? q->histograms : ARENA_NEW(&q->arena, Histogram *, (size_t)graph->n_values);
    WeftOptions options = q->options;
    options.anchors.capacity = options.anchors.count; /* the list is shared with the caller's options */
    bool fits = histograms;
    EACH (input, graph->inputs)
        fits = fits && watch(&m, *input, &options, histograms);
    EACH_NODE (node, graph)
        for (int i = 0; i < node->n_out; i++)
            fits = fits && watch(&m, node->out[i], &options, histograms);
    if (!fits)
        return arena_error(&q->arena, error);
    q->histograms = histograms;
    if (!q->program)
        TRY(weft_compile(q->model, &options, &q->program, error));
    return weft_request_new(q->program, &q->request, error);
}

static WeftStatus count_numbers(void *context, WeftTaskId task, uint32_t output, void *scratch,
                                unsigned worker) {
    const WeftQuantizer *q = context;
    const char *name = weft_program_output_name(q->program, output);
    const Value *value = graph_find(q->model->graph, name);
    const Tensor *tensor = weft_request_output(q->request, name);
    if (value && q->histograms[value->id] && tensor->type == WEFT_FLOAT32)
        histogram_add(q->histograms[value->id], tensor->data, weft_tensor_elements(tensor));
    return WEFT_OK;
}

static WeftStatus sum_channels(WeftQuantizer *q, Layer *layer, WeftError *error) {
    const Node *node = layer->node;
    if (!layer->is_chosen || layer->is_in_body || node->op->operands[2] != OPERAND_BIAS ||
        attr_int(node, "transA", 0))
        return WEFT_OK;
    const Tensor *x = weft_request_output(q->request, node->in[0]->name);
    size_t channels = (size_t)input_channels(layer),
           pixels = (size_t)shape_product(&x->shape, 2, x->shape.rank);
    if (!layer->input_sums && !(layer->input_sums = ARENA_NEW(&q->arena, double, channels)))
        return arena_error(&q->arena, error);
    const float *numbers = x->data;
    for (size_t run = 0; run < (size_t)x->shape.dims[0] * channels; run++, numbers += pixels) {
        float sums[8] = {0}; /* apart, so that they are added at once */
        for (size_t i = 0; i < pixels; i++)
            sums[i % COUNT(sums)] += numbers[i];
        for (size_t i = 0; i < COUNT(sums); i++)
            layer->input_sums[run % channels] += sums[i];
    }
    layer->n_summed += (double)x->shape.dims[0] * (double)pixels;
    return WEFT_OK;
}

WeftStatus weft_quantizer_observe(WeftQuantizer *q, const WeftFeed feeds[], size_t count, WeftError *error) {
    if (q->settings.form != WEFT_STATIC_INT8)
        return error_set(error, WEFT_INVALID, "only the static form is calibrated");
    if (!q->request)
        TRY(begin_calibration(q, error));
    for (size_t i = 0; i < count; i++)
        TRY(weft_request_set_input(q->request, feeds[i].name, &feeds[i].tensor, error));
    TRY(weft_request_run(q->request, error));
    q->is_calibrated = true;
    EACH (layer, q->layers)
        TRY(sum_channels(q, *layer, error));
    return weft_pool_for(q->program->pool, (uint32_t)q->program->results.count, 0, count_numbers, q, error);
}

/* ---- The result ---- */

WeftStatus weft_quantizer_make(WeftQuantizer *q, const bool stays_float[], WeftModel **out,
                               WeftError *error) {
    SCOPED_ARENA(scratch);
    Making m = {q, &scratch};
    *out = NULL;
    if (q->settings.form == WEFT_STATIC_INT8 && !q->is_calibrated)
        return error_set(error, WEFT_INVALID, "the static form needs calibration data");
    end_calibration(q);
    TRY(choose_layers(&m, stays_float, error));
    return rewrite_model(q->model, write_node, &m, 0, out, error);
}

uint64_t weft_model_file_bytes(const WeftModel *model) {
    SCOPED_ARENA(scratch);
    TensorList tensors = {0};
    ProtobufCMessage *message = &model->document->model->base;
    if (!list_tensors(&scratch, message, &tensors))
        return 0;
    uint64_t bytes = protobuf_c_message_get_packed_size(message);
    EACH (tensor, tensors)
        bytes += (*tensor)->has_blob ? stored_bytes(&model->document->blobs.items[(*tensor)->blob]) : 0;
    return bytes;
}
