#include "kernels/linear/cells.h"
#include "kernels/linear/real.h"

/* The vector being worked on: it starts at unit `first`, and `left` units remain. */
typedef struct {
    size_t first, left;
} Units;

INLINE Vec get(Units u, const void *from, size_t offset) {
    return vec_load_upto((const Real *)from + offset + u.first, u.left);
}

INLINE void put(Units u, void *to, size_t offset, Vec v) {
    vec_store_upto((Real *)to + offset + u.first, v, u.left);
}

INLINE void put_parts(Units u, void *to, size_t stride, const Vec parts[], size_t count) {
    if (to) {
        UNROLL for (size_t i = 0; i < count; i++) put(u, to, i * stride, parts[i]);
    }
}

INLINE void get_parts(Units u, const void *from, size_t stride, Vec parts[], size_t count) {
    UNROLL for (size_t i = 0; i < count; i++) parts[i] = get(u, from, i * stride);
}

INLINE Vec gate_sum(const CellStep *s, Units u, size_t gate) {
    return get(u, s->input, gate * s->hidden) + get(u, s->recurrent, gate * s->units);
}

INLINE Vec sigmoid_slope(Vec y) {
    return y * (1 - y);
}

INLINE Vec tanh_slope(Vec y) {
    return 1 - y * y;
}

#define EACH_UNITS(u, count) for (Units u = {0, count}; u.first < (count); u.first += LANES, u.left -= LANES)

static void rnn_forward(const CellStep *s) {
    EACH_UNITS(u, s->units) {
        Vec h = vec_tanh(gate_sum(s, u, 0));
        put_parts(u, s->saved, s->hidden, (Vec[]){get(u, s->h_before, 0), h}, 2);
        put(u, s->h, 0, h);
    }
}

static void rnn_backward(const CellStepBackward *s) {
    EACH_UNITS(u, s->hidden) {
        put(u, s->d_input, 0,
            (get(u, s->dh, 0) + get(u, s->dy, 0)) * tanh_slope(get(u, s->saved, s->hidden)));
        put(u, s->dh, 0, vec_splat(0));
    }
}

enum { GRU_BEFORE, GRU_UPDATE, GRU_RESET, GRU_CANDIDATE, GRU_RECURRENT, GRU_SAVED };

static void gru_forward(const CellStep *s) {
    EACH_UNITS(u, s->units) {
        Vec v[GRU_SAVED] = {get(u, s->h_before, 0), vec_sigmoid(gate_sum(s, u, 0)),
                            vec_sigmoid(gate_sum(s, u, 1))};
        v[GRU_RECURRENT] = get(u, s->recurrent, 2 * s->units) + get(u, s->extra, 0);
        v[GRU_CANDIDATE] = vec_tanh(get(u, s->input, 2 * s->hidden) + v[GRU_RESET] * v[GRU_RECURRENT]);
        put_parts(u, s->saved, s->hidden, v, GRU_SAVED);
        put(u, s->h, 0, (1 - v[GRU_UPDATE]) * v[GRU_CANDIDATE] + v[GRU_UPDATE] * v[GRU_BEFORE]);
    }
}

static void gru_backward(const CellStepBackward *s) {
    EACH_UNITS(u, s->hidden) {
        Vec v[GRU_SAVED], dh = get(u, s->dh, 0) + get(u, s->dy, 0);
        get_parts(u, s->saved, s->hidden, v, GRU_SAVED);
        Vec d_candidate = dh * (1 - v[GRU_UPDATE]) * tanh_slope(v[GRU_CANDIDATE]);
        Vec d_update = dh * (v[GRU_BEFORE] - v[GRU_CANDIDATE]) * sigmoid_slope(v[GRU_UPDATE]);
        Vec d_reset = d_candidate * v[GRU_RECURRENT] * sigmoid_slope(v[GRU_RESET]);
        put_parts(u, s->d_input, s->hidden, (Vec[]){d_update, d_reset, d_candidate}, 3);
        put_parts(u, s->d_recurrent, s->hidden, (Vec[]){d_update, d_reset, d_candidate * v[GRU_RESET]}, 3);
        put(u, s->dh, 0, dh * v[GRU_UPDATE]);
    }
}

enum {
    LSTM_H_BEFORE,
    LSTM_IN,
    LSTM_OUT,
    LSTM_FORGET,
    LSTM_CANDIDATE,
    LSTM_C_BEFORE,
    LSTM_SQUASHED,
    LSTM_SAVED
};

static void lstm_forward(const CellStep *s) {
    EACH_UNITS(u, s->units) {
        Vec v[LSTM_SAVED] = {
            get(u, s->h_before, 0),         vec_sigmoid(gate_sum(s, u, 0)), vec_sigmoid(gate_sum(s, u, 1)),
            vec_sigmoid(gate_sum(s, u, 2)), vec_tanh(gate_sum(s, u, 3)),    get(u, s->extra, 0),
        };
        Vec c = v[LSTM_FORGET] * v[LSTM_C_BEFORE] + v[LSTM_IN] * v[LSTM_CANDIDATE];
        v[LSTM_SQUASHED] = vec_tanh(c);
        put_parts(u, s->saved, s->hidden, v, LSTM_SAVED);
        put(u, s->c, 0, c);
        put(u, s->h, 0, v[LSTM_OUT] * v[LSTM_SQUASHED]);
    }
}

static void lstm_backward(const CellStepBackward *s) {
    EACH_UNITS(u, s->hidden) {
        Vec v[LSTM_SAVED], dh = get(u, s->dh, 0) + get(u, s->dy, 0);
        get_parts(u, s->saved, s->hidden, v, LSTM_SAVED);
        Vec dc = get(u, s->dc, 0) + dh * v[LSTM_OUT] * tanh_slope(v[LSTM_SQUASHED]);
        Vec d_gates[] = {
            dc * v[LSTM_CANDIDATE] * sigmoid_slope(v[LSTM_IN]),
            dh * v[LSTM_SQUASHED] * sigmoid_slope(v[LSTM_OUT]),
            dc * v[LSTM_C_BEFORE] * sigmoid_slope(v[LSTM_FORGET]),
            dc * v[LSTM_IN] * tanh_slope(v[LSTM_CANDIDATE]),
        };
        put_parts(u, s->d_input, s->hidden, d_gates, COUNT(d_gates));
        put(u, s->dc, 0, dc * v[LSTM_FORGET]);
        put(u, s->dh, 0, vec_splat(0));
    }
}

const CellKernels KERNELS(cell_kernels) = {
    {rnn_forward, gru_forward, lstm_forward},
    {rnn_backward, gru_backward, lstm_backward},
};
