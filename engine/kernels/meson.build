engine_sources += files('linear/float64.c', 'math/block.c', 'math/step.c')
byte_dot_sources += files('integer/product.c', 'integer/windows.c')
byte_dot_sources += files('linear/rounded.c')
simd_sources += files(
  'activation.c',
  'blend.c',
  'integer/maps.c',
  'integer/rounding.c',
  'linear/bfloat.c',
  'linear/cached.c',
  'linear/cells.c',
  'linear/decode.c',
  'linear/doubles.c',
  'linear/gemm.c',
  'linear/halved.c',
  'linear/narrow.c',
  'linear/rows.c',
  'math/blocks.c',
  'math/random.c',
  'math/reduce.c',
  'move.c',
  'training.c',
  'vision/channel.c',
  'vision/depthwise.c',
  'vision/direct.c',
  'vision/gather.c',
  'vision/winograd.c',
)
