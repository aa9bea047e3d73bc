/* Quantizing a model, and judging the result on data. This is part of libweft-job. */
#ifndef WEFT_QUANTIZE_H
#define WEFT_QUANTIZE_H

#include <weft/data.h>
#include <weft/quantizer.h>

/* Zero is the default of every field but `model`. */
typedef struct {
    const WeftModel *model; /* it stays as it is */
    WeftOptions *options;   /* the job adds its own settings to them. May be NULL */
    WeftQuantizerSettings settings;

    /* The static form needs data. Without it, the others are not judged. Labels are not read. */
    WeftData data;
    WeftDataset *dataset; /* the caller's own, in place of `data` */
    size_t samples; /* so many, from all over the data, calibrate; as many others judge. 0: 256, or 16 of a
                       text */
    size_t batch;   /* 0: what the model declares, or else 8, or 1 of a text */

    /* The layers that hurt most stay in float32: so many, and as many more as the two limits take. If that
     * would be all of them, the job fails with WEFT_CHECK_FAILED. With none of the three, but with data, the
     * first output's cosine must reach 0.9. */
    size_t float_layers;
    double min_agreement; /* of the first output that has floats */
    double min_cosine;    /* of every output that has floats */

    WeftNotes notes;

    /* After each run of a model. A failure ends the job. May be NULL. */
    WeftStatus (*on_run)(void *context, WeftError *error);
    void *context;
} WeftQuantizationSpec;

typedef struct {
    WeftLayer layer; /* its `why_float` says how it ended up */
    double harm; /* the outputs' relative error when it alone is quantized; NaN if that was not measured */
} WeftJudgedLayer;

/* One output against the original's. */
typedef struct {
    const char *name;
    double cosine, furthest, peak; /* the last two: the largest difference, and the largest original value */
    size_t rows, agreeing;         /* in their top class, on the last axis */
} WeftJudgedOutput;

/* All of it is freed together. Each pair is the original's figure, and then the result's. */
typedef struct {
    WeftModel *model; /* weft_model_retain() keeps it longer */
    uint64_t bytes[2];
    const WeftJudgedLayer *layers;
    size_t n_layers;

    /* Zero without data. */
    size_t calibrated, judged;       /* samples */
    bool judged_calibration;         /* the data was too small to keep the two apart */
    const WeftJudgedOutput *outputs; /* those that have floats */
    size_t n_outputs;
    size_t batch;
    double seconds[2]; /* of the quickest run on one batch */
} WeftQuantization;

/* `spec` is borrowed for this call only. The caller owns `*out`. */
WEFT_API WEFT_NODISCARD WeftStatus weft_quantize(const WeftQuantizationSpec *spec, WeftQuantization **out,
                                                 WeftError *error);
WEFT_API void weft_quantization_free(WeftQuantization *quantization);

#endif
