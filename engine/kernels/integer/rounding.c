#include "kernels/integer/rounding.h"

void prepare_finisher(Finisher *f, const SumsOutput *out, size_t columns) {
    const Finish *finish = out->finish;
    bool gives_bytes = type_in(finish->type, TYPES_BYTE);
    f->out = *out;
    f->columns = columns;
    f->is_direct = gives_bytes && finish->activation.kind == ACTIVATION_NONE;
    float per_step = f->is_direct ? 1 / finish->first.scale : 1, factor = out->factor * per_step;
    for (size_t v = 0, at = 0; v < ROW_VECTORS; v++, at += LANES) {
        bool is_inside = at < columns;
        Vec scales = is_inside && out->scales ? vec_load_upto(out->scales + at, columns - at) : vec_splat(1);
        Vec biases = is_inside && out->biases ? vec_load_upto(out->biases + at, columns - at) : (Vec){0};
        f->scales[v] = scales * factor;
        f->biases[v] = biases * per_step;
    }
    if (!gives_bytes)
        return;
    f->last = rounder_for(finish->last);
    if (!finish->rounds_again)
        return;
    float addend_weight = out->addend ? finish->addend.scale / finish->last.scale : 0;
    f->least = vec_splat((float)(finish->first.low - finish->first.zero));
    f->most = vec_splat((float)(finish->first.high - finish->first.zero));
    f->own_weight = vec_splat(finish->first.scale / finish->last.scale);
    f->addend_weight = vec_splat(addend_weight);
    f->shift = vec_splat((float)-finish->addend.zero * addend_weight);
    f->addend_flip = finish->addend.flip + (IntVec){0};
}

INLINE void finish_each_directly(const Finisher *f, const Sums *sums, size_t at, size_t rows, int vectors,
                                 size_t columns, bool rounds_again) {
    for (size_t stride = f->out.stride; rows > 0; rows--, sums += ROW_VECTORS, at += stride)
        finish_directly(f, sums, vectors, at, columns, rounds_again);
}

INLINE void finish_bytes(const Finisher *f, const Sums *sums, size_t at, size_t rows, int vectors) {
    bool rounds_again = f->out.finish->rounds_again;
    size_t whole = (size_t)vectors * LANES;
    if (f->is_direct && rounds_again && f->columns == whole) {
        finish_each_directly(f, sums, at, rows, vectors, whole, true);
    } else if (f->is_direct) {
        finish_each_directly(f, sums, at, rows, vectors, f->columns, rounds_again);
    } else {
        for (float scale = f->out.finish->first.scale; rows > 0;
             rows--, sums += ROW_VECTORS, at += f->out.stride) {
            Vec steps[ROW_VECTORS];
            UNROLL for (int v = 0; v < vectors; v++) steps[v] = (Vec)sums[v] / scale;
            store_steps(f, steps, vectors, at, f->columns, rounds_again);
        }
    }
}

/* In place. */
INLINE void make_real(const Finisher *f, Sums *sums, const float *residual, size_t rows, int vectors) {
    size_t columns = f->columns;
    for (size_t r = 0; r < rows; r++)
        UNROLL for (int v = 0; v < vectors; v++) {
            Vec real = to_floats((IntVec)sums[r * ROW_VECTORS + v]) * f->scales[v] + f->biases[v];
            if (residual)
                real += vec_load_upto(residual + r * f->out.stride + v * LANES, columns - v * LANES);
            sums[r * ROW_VECTORS + v] = (Sums)real;
        }
    if (f->out.finish->activation.kind != ACTIVATION_NONE)
        activate_rows(f->out.finish->activation, (float *)sums, rows, vectors * LANES, ROW_VECTORS * LANES);
}

INLINE void finish_as(const Finisher *f, Sums *sums, size_t at, size_t rows, int vectors) {
    WeftType type = f->out.finish->type;
    const float *residual = type == WEFT_FLOAT32 && f->out.addend ? (const float *)f->out.addend + at : NULL;
    if (type != WEFT_INT32 && !f->is_direct)
        make_real(f, sums, residual, rows, vectors);
    if (type_in(type, TYPES_BYTE)) {
        finish_bytes(f, sums, at, rows, vectors);
        return;
    }
    size_t columns = f->columns, stride = f->out.stride;
    for (float *y = (float *)f->out.y + at; rows > 0; rows--, y += stride, sums += ROW_VECTORS)
        UNROLL for (int v = 0; v < vectors; v++) {
            vec_store_upto(y + v * LANES, (Vec)bytes_load(sums + v), columns - v * LANES);
        }
}

void finish_rows(const Finisher *f, Sums *sums, size_t first, size_t rows) {
    size_t at = first * f->out.stride;
    switch (CEIL_DIV(f->columns, LANES)) {
    case 1:
        finish_as(f, sums, at, rows, 1);
        break;
    case 2:
        finish_as(f, sums, at, rows, 2);
        break;
    case 3:
        finish_as(f, sums, at, rows, 3);
        break;
    default:
        finish_as(f, sums, at, rows, ROW_VECTORS);
    }
}
