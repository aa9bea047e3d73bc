/* The loss curve. Clients get a point each tick; the file, and late clients, get points that stand for ever
 * more updates, so that its size grows with the logarithm of their number. */
#include "inspect/recorder.h"

#include <math.h>

const char *weft_figure_name(WeftFigure figure) {
    static const char *const names[WEFT_N_FIGURES] = {"loss", "accuracy", "f1",        "auc",
                                                      "mae",  "r2",       "perplexity"};
    return (size_t)figure < COUNT(names) ? names[figure] : NULL;
}

bool weft_figure_is_error(WeftFigure figure) {
    return figure == WEFT_FIGURE_LOSS || figure == WEFT_FIGURE_MAE || figure == WEFT_FIGURE_PERPLEXITY;
}

/* `figures` may be NULL. */
static void batch_add(const WeftRecorder *r, LossBatch *batch, uint64_t step, double loss, bool is_held_out,
                      const double *figures) {
    Stream__Loss *m = &batch->message;
    if (!m->n_steps)
        *m = (Stream__Loss){PROTOBUF_C_MESSAGE_INIT(&stream__loss__descriptor), .least = loss, .most = loss,
                            .is_held_out = is_held_out};
    m->step = step, m->n_steps++;
    m->total_steps = r->total_steps, m->learning_rate = r->learning_rate;
    m->mean += loss, m->least = fmin(m->least, loss), m->most = fmax(m->most, loss);
    if (!is_held_out && isfinite(r->gradient_norm))
        batch->gradient_norm += r->gradient_norm, batch->n_norms++;
    m->figures = batch->figures;
    m->n_figures = figures ? WEFT_N_FIGURES : 0;
    copy_bytes(batch->figures, figures, m->n_figures * sizeof *figures);
}

static void batch_post(WeftRecorder *r, LossBatch *batch, Audience audience) {
    if (!batch->message.n_steps)
        return;
    batch->message.mean /= (double)batch->message.n_steps;
    batch->gradient_norm /= (double)MAX(batch->n_norms, 1);
    batch->message.gradient_norm = &batch->gradient_norm, batch->message.n_gradient_norm = batch->n_norms > 0;
    Packet packet = {PACKET_LOSS, .time_ns = recorder_time(r), .message = &batch->message.base};
    post_packet(r, with_room(r, audience), &packet);
    if (audience == TO_FILE && r->listener >= 0)
        queue_add_packet(&r->history, &packet);
    batch->message.n_steps = batch->n_norms = 0;
    batch->gradient_norm = 0;
    batch->events++;
}

static void add_point(WeftRecorder *r, uint64_t step, double loss, bool is_held_out, const double *figures) {
    if (!r)
        return;
    pthread_mutex_lock(&r->lock);
    LossBatch *kept = &r->kept_losses[is_held_out];
    batch_add(r, &r->live_losses[is_held_out], step, loss, is_held_out, figures);
    batch_add(r, kept, step, loss, is_held_out, figures);
    r->gradient_norm = is_held_out ? r->gradient_norm : NAN;
    uint64_t points_per_doubling = MIN(MAX(r->limit_bytes >> 15, 8), 4096);
    if (kept->message.n_steps >> MIN(kept->events / points_per_doubling, 63))
        batch_post(r, kept, TO_FILE);
    pthread_mutex_unlock(&r->lock);
}

void weft_recorder_add_loss(WeftRecorder *r, uint64_t step, double loss, bool is_held_out) {
    add_point(r, step, loss, is_held_out, NULL);
}

void weft_recorder_set_course(WeftRecorder *r, uint64_t total_steps, double learning_rate) {
    if (!r)
        return;
    pthread_mutex_lock(&r->lock);
    r->total_steps = total_steps, r->learning_rate = learning_rate;
    pthread_mutex_unlock(&r->lock);
}

/* NULL unless the plan has that result. */
static const double *find_gradient_norm(const Execution *execution) {
    const Plan *plan = execution->plan;
    EACH (result, plan->graph->results) {
        if (!same_text(result->name, WEFT_GRADIENT_NORM) || result->value->type != WEFT_FLOAT64)
            continue;
        EACH (region, plan->tasks.regions)
            if ((*region)->kind == REGION_RESULT && (*region)->port == result - plan->graph->results.items &&
                (*region)->bytes)
                return (const double *)execution->regions[(*region)->id];
    }
    return NULL;
}

void note_gradient_norm(WeftRecorder *r, const Execution *execution) {
    const double *norm = find_gradient_norm(execution);
    if (!norm || request_position(execution->request)->skips_update)
        return;
    pthread_mutex_lock(&r->lock);
    r->gradient_norm = *norm;
    pthread_mutex_unlock(&r->lock);
}

void weft_recorder_add_figures(WeftRecorder *r, uint64_t step, const double figures[WEFT_N_FIGURES]) {
    add_point(r, step, figures[WEFT_FIGURE_LOSS], true, figures);
}

void post_live_losses(WeftRecorder *r) {
    for (size_t i = 0; i < COUNT(r->live_losses); i++)
        batch_post(r, &r->live_losses[i], TO_CLIENTS);
}

void post_last_losses(WeftRecorder *r) {
    post_live_losses(r);
    for (size_t i = 0; i < COUNT(r->kept_losses); i++)
        batch_post(r, &r->kept_losses[i], TO_FILE);
}
