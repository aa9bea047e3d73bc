/* What a document learns by running its model again: one tensor whole, or the statistics of all. */
#include "model/document.h"

#include <math.h>

static void forget(Question *question) {
    g_cancellable_cancel(question->running);
    g_clear_object(&question->running);
    g_clear_pointer(&question->answer, answer_free);
    g_clear_pointer(&question->subject, g_free);
    g_clear_pointer(&question->problem, g_free);
}

void weft_document_forget_answers(WeftDocument *self) {
    forget(&self->values);
    forget(&self->numbers);
    self->changes |= CHANGED_VALUES | CHANGED_NUMBERS;
}

static void on_answered(GObject *source, GAsyncResult *result, gpointer data) {
    WeftDocument *self = WEFT_DOCUMENT(source);
    Question *question = data;
    g_autoptr(GError) error = NULL;
    self->pending--;
    if (g_task_get_cancellable(G_TASK(result)) != question->running)
        return;
    g_clear_object(&question->running);
    question->answer = errand_finish(result, &error);
    question->problem = error ? g_strdup(error->message) : NULL;
    self->changes |= question == &self->values ? CHANGED_VALUES : CHANGED_NUMBERS;
    if (question == &self->values)
        weft_document_read_contents(self, 0);
    else if (error)
        weft_document_set_problem(self, "The numbers could not be computed", error->message);
    else
        weft_document_announce(self, 0);
}

static void ask(WeftDocument *self, Question *question, const char *subject, const char *flag) {
    if (g_strcmp0(question->subject, subject) == 0 || self->is_closed)
        return;
    forget(question);
    question->subject = g_strdup(subject), question->running = g_cancellable_new();
    self->pending++;
    self->changes |= question == &self->values ? CHANGED_VALUES : 0;
    errand_start(self, &self->recipe, self->path, (const char *[]){*subject ? flag : NULL, subject, NULL},
                 question == &self->values, question->running, on_answered, question);
}

void weft_document_ask_values(WeftDocument *self, const char *tensor) {
    ask(self, &self->values, tensor, "--tensor");
}

void weft_document_ask_numbers(WeftDocument *self, const char *against) {
    if (self->numbers.problem)
        forget(&self->numbers);
    ask(self, &self->numbers, against, "--against");
}

WeftStatus weft_document_give_numbers(const WeftDocument *self, WeftView *view, WeftColouring colouring,
                                      WeftError *error) {
    static const char *const keys[] = {[WEFT_COLOUR_BY_RANGE] = "range", "dead_units", "gradient", "error"};
    const json_t *rows = json_object_get(self->numbers.answer->json, "tensors");
    WeftStatus status = WEFT_OK;
    for (size_t i = 0; status == WEFT_OK && i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i), *number = json_object_get(row, keys[colouring]);
        if (!json_is_null(number))
            status =
                weft_view_set_number(view, json_string_value(json_object_get(row, "name")),
                                     json_is_number(number) ? json_number_value(number) : INFINITY, error);
    }
    return status;
}

void weft_document_save_values(WeftDocument *self, const char *path, GAsyncReadyCallback done,
                               gpointer data) {
    errand_start(self, &self->recipe, self->path,
                 (const char *[]){"--tensor", self->values.subject, "--output", path, NULL}, false, NULL,
                 done, data);
}

const char *weft_document_basis(const WeftDocument *self) {
    return !self->recipe.values[SETTING_INPUT] ? "on made-up inputs"
           : self->recipe.trains               ? "before training"
                                               : "on your inputs";
}
