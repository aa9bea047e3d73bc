/* PopART's layers. The wanted numbers are from PyTorch, and for the decoder from summing over all paths. */
#include "support/text_model.h"

/* clang-format off */
static const ModelCase cases[] = {
    {"groups and their statistics",
     "input x f32[2,4,2]; input s f32[4]; input b f32[4]; "
     "y, m, d = ai.graphcore:GroupNormalization(x, s, b) num_groups=2; output y m d",
     .outputs = {"f32[2,4,2] = -0.458608 0.60957 0.091595 1.24215 1.41684 0.256105 -0.185708 -0.70831 0.314158 "
                 "-0.846292 0.916585 1.56465 1.309 0.376667 0.165555 -1.08124",
                 "f32[4] = 0.358324 -0.365302 -0.176446 0.22032",
                 "f32[4] = 2.12902 1.75809 1.55523 2.92862"}},
    {"an unbiased running variance",
     "input x f32[2,2,2]; input s f32[2]; input b f32[2]; input m f32[2]; weight v f32[2] = 1 2; "
     "y, nm, nv = ai.graphcore:BatchNormalization(x, s, b, m, v) momentum=0.75; output y nm nv",
     .outputs = {"f32[2,2,2] = -0.953839 0.344118 0.54455 -0.33908 -0.778276 0.688385 -1.29561 -1.70732",
                 "f32[2] = 0.573969 0.087066",
                 "f32[2] = 0.860508 1.65053"}},
    {"LSTM",
     "input x f32[3,1,1]; input w f32[4,3,2]; input b f32[4,2]; input s f32[2,1,2]; "
     "h, c = ai.graphcore:LSTM(x, w, b, s); output h c",
     .outputs = {"f32[3,1,2] = 0.215477 -0.016792 0.092486 -0.108831 -0.003895 -0.2603",
                 "f32[1,2] = -0.005172 -0.501854"}},
    {"its last step",
     "input x f32[3,1,1]; input w f32[4,3,2]; h, c = ai.graphcore:LSTM(x, w) output_full_sequence=0; "
     "output h c",
     .outputs = {"f32[1,2] = -0.099645 -0.113004",
                 "f32[1,2] = -0.146242 -0.188734"}},
    {"its weights in another shape",
     "input x f32[3,1,1]; input w f32[4,2,2]; h = ai.graphcore:LSTM(x, w); output h",
     .outputs = {"error: the weights must be [4,3,2], not [4,2,2]"}},
    {"two convolutions",
     "input x f32[1,1,2,3]; input w f32[2,1,2,2]; input b f32[2]; input u f32[1,2,3]; input k f32[2,1,2]; "
     "y, z = ai.graphcore:MultiConv(x, w, b, u, k) numConvs=2 strides=[1,2,1] pads=[0,1,0,0,0,0] dilations=[1,1,2] inDilations=[1,1,2] outPads=[0,0,0,0,1,0]; "
     "output y z",
     .outputs = {"f32[1,2,1,2] = -0.284256 -1.28835 -0.720128 -0.420641",
                 "f32[1,2,4] = 0 -0.349355 0 -0.302716 0 -0.632838 0 -0.707943"}},
    {"a short list",
     "input x f32[1,1,2,3]; input w f32[2,1,2,2]; input b f32[2]; "
     "y = ai.graphcore:MultiConv(x, w) numConvs=1 strides=[1]; output y",
     .outputs = {"error: strides is too short"}},
    {"the likeliest labels",
     "input x f32[4,2,3]; weight n u32[2] = 4 2; p = LogSoftmax(x); "
     "s, m, l = ai.graphcore:CtcBeamSearchDecoder(p, n) blank=1 top_paths=4; output s m l",
     .outputs = {"f32[2,4] = -1.3389 -1.97034 -1.97651 -2.2414 -0.481847 -2.09103 -2.16055 -2.31126",
                 "u32[2,4] = 2 1 2 3 1 1 0 2",
                 "u32[2,4,4] = 2 0 0 0 0 0 0 0 0 2 0 0 0 2 0 0 0 0 0 0 2 0 0 0 0 0 0 0 2 0 0 0"}},
    {"a sample that is too long",
     "input x f32[4,1,3]; weight n u32[1] = 5; s = ai.graphcore:CtcBeamSearchDecoder(x, n); output s",
     .outputs = {"error: a length is 5"}},
};
/* clang-format on */

TEST_EACH(gives_what_the_reference_does, cases) {
    check_model_case(&cases[row]);
}
