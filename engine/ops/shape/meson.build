engine_sources += files(
  'concat.c',
  'constant.c',
  'copy.c',
  'expand.c',
  'gather.c',
  'indexing.c',
  'module.c',
  'pad.c',
  'reshape.c',
  'scatter.c',
  'shape.c',
  'simplify.c',
  'slice.c',
  'transpose.c',
)
simd_sources += files('kernels/move.c')
