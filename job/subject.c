#include "job/subject.h"

#include "job/data/kinds.h"
#include "job/tables/reader.h"

/* A table has nothing to fill a cache with. */
static bool is_table_for_decoder(const WeftJobSpec *spec) {
    const WeftPort *port;
    bool has_table = spec->data.n_inputs && is_table_name(spec->data.inputs[0]);
    for (size_t i = 0; has_table && spec->model && (port = weft_model_input(spec->model, i)); i++)
        if (starts_with(port->name, "past_key_values"))
            return true;
    return false;
}

const char *job_loss(const WeftJobSpec *spec) {
    return spec->loss                                                   ? spec->loss
           : is_for_language(&spec->data) || is_table_for_decoder(spec) ? WEFT_NEXT_TOKEN
                                                                        : "cross-entropy";
}

static WeftData for_loss(const Subject *subject, WeftData data) {
    data.loss = subject->spec.loss;
    data.prediction = subject->spec.prediction;
    return data;
}

WeftStatus subject_prepare(Subject *subject, const WeftJobSpec *spec, WeftPurpose purpose, WeftError *error) {
    *subject = (Subject){.spec = *spec};
    if (!spec->model)
        return error_set(error, WEFT_INVALID, "the job has no model");
    if (!spec->options) {
        TRY(weft_options_new(&subject->own_options, error));
        subject->spec.options = subject->own_options;
    }
    subject->spec.loss = job_loss(spec);
    weft_options_set_loss(subject->spec.options, subject->spec.loss, spec->prediction);
    subject->model = weft_model_retain(spec->model);
    WeftData data = for_loss(subject, spec->data);
    return spec->dataset ? WEFT_OK : weft_data_prepare(&data, purpose, &subject->model, spec->notes, error);
}

void subject_close(Subject *subject) {
    for (size_t i = 0; i < COUNT(subject->opened); i++)
        weft_dataset_free(subject->opened[i]);
    weft_trainer_free(subject->trainer);
    weft_options_free(subject->own_options);
    weft_model_free(subject->model);
}

WeftStatus subject_compile(Subject *subject, WeftError *error) {
    weft_trainer_free(subject->trainer);
    return weft_trainer_new(subject->model, subject->spec.options, &subject->trainer, error);
}

WeftStatus subject_samples(Subject *subject, const WeftData *data, WeftDataset *own, Samples *out,
                           WeftError *error) {
    WeftDataset **slot = &subject->opened[subject->opened[0] != NULL];
    WeftData whole = for_loss(subject, *data);
    if (!own)
        TRY(weft_dataset_open(&whole, subject->model, weft_trainer_program(subject->trainer),
                              subject->spec.notes, slot, error));
    *out = all_samples(own ? own : *slot);
    return out->count ? WEFT_OK : error_set(error, WEFT_INVALID, "the data has no samples");
}

WeftStatus subject_follow(Subject *subject, const WeftDataset *dataset, WeftError *error) {
    if (set_sample_axes(subject->spec.options, dataset))
        TRY(subject_compile(subject, error));
    return weft_program_follow_samples(weft_trainer_program(subject->trainer), dataset->columns,
                                       dataset->n_columns, dataset->sample_axes, NULL, &subject->report,
                                       error);
}

void note_logits(const WeftProgram *program, WeftNotes notes) {
    const char *logits = weft_program_hidden_logits(program);
    if (logits)
        notes_say(notes, "the loss takes the logits '%s', from before the model's final softmax or sigmoid",
                  name_label(logits).text);
}
